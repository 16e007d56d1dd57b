"""The options that every numba kernel shares."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Every shortcut but the two that assume NaN and infinity away: NaN is our missing data.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile a function on first use, keep the result on disk, and run it without the GIL."""
    return _compiled(function, _FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """Like `kernel`, for arithmetic that must round as it is written."""
    return _compiled(function, False)


def _compiled(function: Function, fast_math: set[str] | bool) -> Function:
    jit: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fast_math)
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
