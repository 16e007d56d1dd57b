"""The options that every numba kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Every shortcut but the two that assume NaN and infinity away: NaN is our missing data.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile a function on first use, keep the result on disk, and run it without the GIL."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    return cast("Function", jit(function))


def exact_kernel(function: Function) -> Function:
    """Like `kernel`, for arithmetic that must round as it is written."""
    return cast("Function", numba.njit(cache=True, nogil=True, error_model="numpy")(function))
