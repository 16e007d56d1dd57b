"""The only source of parallelism.

Work is cut into pieces that do not depend on the number of threads, and results come back in
order, so the same seed gives the same pixels on one core or on sixty.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import psutil

from slipmap_core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_POOL = "slipmap"


def thread_count() -> int:
    """Return `SLIPMAP_THREADS`, or else the number of cores this process may use."""
    if chosen := os.environ.get("SLIPMAP_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise InputError(f"SLIPMAP_THREADS is {chosen!r}; set it to a whole number above 0")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return psutil.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map `work` over `items` on threads, in order, holding two results per thread at most.

    Called from inside another `in_parallel`, it runs serially: the cores are already taken.
    """
    threads = thread_count()
    if threads == 1 or threading.current_thread().name.startswith(_POOL):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix=_POOL)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
