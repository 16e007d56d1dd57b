"""Run jobs under a lease and within their limits. The work itself happens in a child process."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import structlog

from slipmap.service.backend import Backend
from slipmap.service.dispatching import dispatch, oldest_overdue
from slipmap.service.errors import UnavailableError
from slipmap.service.leftovers import note_leftovers
from slipmap.service.lifecycle import claim, fail, hand_back, publish, renew
from slipmap.service.queue import LANES_SERVED, Lane
from slipmap.service.sweeper import surviving
from slipmap.service.tasks import Advance, Failure, Success, Task
from slipmap_worker.child import Child

_CHECK_SECONDS = 0.5
_IDLE_CHILD_BYTES = 1e9
"""A child that still holds more than this after a job is replaced."""

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class HandBack:
    lane: Lane | None = None


@dataclass(frozen=True)
class Lost:
    """The job was cancelled, deleted or given to another worker."""


Outcome = Success | Failure | HandBack | Lost


class Slot:
    """Room for one job at a time."""

    def __init__(self, backend: Backend, lane: Lane, stopping: threading.Event) -> None:
        self.backend = backend
        self.lane = lane
        self.stopping = stopping
        self._busy = threading.Lock()
        self._child = Child(self.backend.settings.store_location)

    def execute(self, job_id: str, found_in: Literal["broker", "database"]) -> None:
        """Run a job to its end, unless someone else has it: any message is safe to act on."""
        with self._busy, structlog.contextvars.bound_contextvars(job_id=job_id):
            if self.stopping.is_set():
                return
            if task := claim(self.backend, job_id, LANES_SERVED[self.lane]):
                log.info("job started", kind=task.kind, attempt=task.attempt, found_in=found_in)
                stage_seconds: dict[str, float] = defaultdict(float)
                self._settle(task, self._run(task, stage_seconds), stage_seconds)
                dispatch(self.backend)

    def close(self) -> None:
        """Wait, once `stopping` is set, for the job to be handed back."""
        with self._busy:
            self._child.kill()

    def _run(self, task: Task, stage_seconds: dict[str, float]) -> Outcome:
        if not self._child.is_alive():
            self._replace_child()
        is_reusable = False
        try:
            outcome = self._supervise(task, stage_seconds)
            ended_itself = isinstance(outcome, Success) or getattr(outcome, "code", "") == "input"
            most = min(_IDLE_CHILD_BYTES, self.backend.settings.job_memory_gb * 1e9 / 2)
            is_reusable = ended_itself and self._child.memory_bytes() < most
            return outcome
        finally:
            if not is_reusable:
                self._replace_child()

    def _supervise(self, task: Task, stage_seconds: dict[str, float]) -> Outcome:
        advance = Advance(stage="starting", progress=0)
        started = checked = counted = time.monotonic()
        self._child.start(task)
        while not self.stopping.is_set():
            event = self._child.next_event(timeout=0.1)
            now = time.monotonic()
            stage_seconds[advance.stage] += now - counted
            counted = now
            if isinstance(event, Success | Failure):
                return event
            advance = event or advance
            if now - checked >= _CHECK_SECONDS:
                if outcome := self._past_limit(now - started) or self._check_in(
                    task, advance, now - started
                ):
                    return outcome
                checked = time.monotonic()
        return HandBack()

    def _past_limit(self, seconds: float) -> Failure | None:
        settings = self.backend.settings
        if seconds > settings.job_seconds:
            return Failure(
                code="time_limit",
                message=f"the job passed its time limit of {settings.job_seconds:g} s; "
                "use a coarser grid or fewer models, or raise SLIPMAP_JOB_SECONDS",
            )
        if self._child.memory_bytes() > settings.job_memory_gb * 1e9:
            return Failure(
                code="memory_limit",
                message=f"the job passed its memory limit of {settings.job_memory_gb:.3g} GB; "
                "use a coarser grid, or raise SLIPMAP_JOB_MEMORY_GB",
            )
        return None

    def _check_in(self, task: Task, advance: Advance, seconds: float) -> Lost | HandBack | None:
        """Renew the lease. While the database is away, work goes on: it may still be wanted."""
        with surviving("renewing a lease"):
            if not renew(self.backend, task, advance):
                return Lost()
            overstays = self.lane == "quick" and seconds > self.backend.settings.quick_seconds
            if overstays and oldest_overdue(self.backend.database, ["quick"]):
                return HandBack("long")
        return None

    def _settle(self, task: Task, outcome: Outcome, stage_seconds: dict[str, float]) -> None:
        """Record the outcome, waiting for the database if need be."""
        while True:
            try:
                return self._record(task, outcome, stage_seconds)
            except UnavailableError:
                if self.stopping.wait(_CHECK_SECONDS):
                    raise

    def _record(self, task: Task, outcome: Outcome, stage_seconds: dict[str, float]) -> None:
        database, seconds = self.backend.database, round(sum(stage_seconds.values()), 3)
        match outcome:
            case Success() if publish(database, task, outcome, stage_seconds):
                log.info("job succeeded", seconds=seconds)
            case Failure() if fail(database, task, outcome):
                details = {"exception": outcome.traceback} if outcome.traceback else {}
                log.warning("attempt failed", code=outcome.code, error=outcome.message, **details)
            case HandBack() if hand_back(database, task, outcome.lane):
                log.info("job handed back", seconds=seconds)
            case _:
                # The child may have gone on writing after the sweeper cleaned up behind it.
                with database.connect() as connection:
                    note_leftovers(connection, task.job_id, task.attempt)
                log.info("job no longer ours", seconds=seconds)

    def _replace_child(self) -> None:
        self._child.kill()
        if not self.stopping.is_set():
            self._child = Child(self.backend.settings.store_location)
