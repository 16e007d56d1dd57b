"""How workers hear of a job. A message is only a hint: the job's row decides who runs it."""

import threading
from collections.abc import Sequence
from typing import Literal, Protocol

Lane = Literal["long", "quick"]

LANES_SERVED: dict[Lane, tuple[Lane, ...]] = {"long": ("long", "quick"), "quick": ("quick",)}
"""The lanes from which each kind of slot takes jobs. Long jobs can never fill a quick slot."""


class Queue(Protocol):
    """Each method raises `UnavailableError` while the broker is away."""

    def check(self) -> None: ...

    def send(self, lane: Lane, job_ids: Sequence[str]) -> None: ...


class TableQueue:
    """No broker: runners look in the job table, and those in this process are woken to do so."""

    def __init__(self) -> None:
        self._listeners: list[threading.Event] = []

    def listen(self) -> threading.Event:
        """Return an event that is set whenever there is a new job."""
        self._listeners.append(listener := threading.Event())
        return listener

    def check(self) -> None:
        pass

    def send(self, lane: Lane, job_ids: Sequence[str]) -> None:
        for listener in self._listeners:
            listener.set()
