"""How long work reports on itself. A callback that raises cancels the work."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Receives the stage's name and the share of the whole job that is done."""

Tick = Callable[[float], None]
"""Receives the share of one step that is done. It may be called from any thread."""


def silent(*_: object) -> None:
    """Stand in for a `Progress` or a `Tick` when nobody is watching."""


def stage(progress: Progress, name: str, start: float, end: float) -> Tick:
    """Announce a stage, and return the tick that moves the job from `start` to `end`."""
    progress(name, start)
    return lambda share: progress(name, start + (end - start) * share)


def part(tick: Tick, start: float, end: float) -> Tick:
    """Return the tick of a step that takes its parent from `start` to `end`."""
    return lambda share: tick(start + (end - start) * share)
