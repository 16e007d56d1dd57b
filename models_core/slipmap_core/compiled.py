"""The options that every numba kernel shares."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function on first use, keep the result on disk, and run it without the GIL.

    Arithmetic rounds as it is written. With fast math, its last bits would depend on whether a
    kernel's callees were just compiled or came from the cache, and so would a map's pixels.
    """
    jit: Any = numba.njit(cache=True, nogil=True, error_model="numpy")
    compiled = jit(function)
    # numba recompiles only if the kernel's own file changes, and has no public way to say more. An
    # upgrade to code that it inlines from another file would go on running the old code.
    if index := getattr(getattr(compiled, "_cache", None), "_cache_file", None):
        index._source_stamp = index._source_stamp, _kernels_digest()
    return cast("Function", compiled)


@cache
def _kernels_digest() -> str:
    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    ours = b"slipmap_core.compiled", b"slipmap_core.lanes"
    return hashlib.sha256(b"".join(s for s in sources if any(n in s for n in ours))).hexdigest()
