"""Running a search to its end: the convergence curve, progress and cancellation."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from slipmap_core.arrays import Floats
from slipmap_core.progress import Tick

Steps = Iterator[tuple[Floats, float]]
"""The best point so far and its cost, once per iteration. A search may stop early."""

_TICK_SECONDS = 0.05


class Found(NamedTuple):
    """The best point of a search, and the best cost so far after each iteration."""

    point: Floats
    curve: list[float]


def follow(steps: Steps, iterations: int, tick: Tick) -> Found:
    """Take every step. An iteration can last microseconds, so `tick` is called by the clock."""
    curve: list[float] = []
    due = 0.0
    for step in steps:
        curve.append(step[1])
        if (now := time.monotonic()) >= due:
            tick(len(curve) / iterations)
            due = now + _TICK_SECONDS
    tick(1)
    return Found(step[0], curve)
