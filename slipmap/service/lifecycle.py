"""Every change of a job's status after it is queued.

A worker holds a job by a lease on one attempt. All that it does is conditional on still holding
that attempt, so a job is published once however many workers believe that they are running it.
"""

import time
from collections.abc import Collection, Mapping
from typing import Any, cast

import structlog
from sqlalchemy import ColumnElement, Connection, case, select

from slipmap.schemas import JobStatus
from slipmap.schemas.webhooks import EventType
from slipmap.service.backend import Backend
from slipmap.service.database import NOW, Database
from slipmap.service.leftovers import note_leftovers
from slipmap.service.links import Links
from slipmap.service.metrics import tally
from slipmap.service.queue import Lane
from slipmap.service.store import attempt_prefix
from slipmap.service.tables import jobs, needs
from slipmap.service.tasks import Advance, Failure, Published, Success, Task
from slipmap.service.webhooks.events import emit

MOST_FAILURES = 3
UNFINISHED = jobs.c.status.in_(("queued", "running"))
_TOLD = jobs.c["id", "kind", "status", "error", "error_code", "warnings"]
"""What a webhook hears of a job's end."""

log = structlog.get_logger(__name__)


def claim(backend: Backend, job_id: str, lanes: Collection[Lane]) -> Task | None:
    """Start a new attempt, unless the job is not waiting in one of these lanes."""
    start = (
        jobs.update()
        .where(jobs.c.id == job_id, is_ready_in(lanes))
        .values(
            status="running",
            stage="starting",
            attempt=jobs.c.attempt + 1,
            lease_expires_at=NOW + backend.settings.lease_seconds,
            started_at=NOW,
            updated_at=NOW,
        )
        .returning(jobs.c.attempt, jobs.c.kind, jobs.c.spec)
    )
    with backend.database.transaction() as connection:
        if (job := connection.execute(start).first()) is None:
            return None
        note_leftovers(connection, job_id, job.attempt)
        # A worker that is cut off may go on writing, and die before it can say so.
        note_leftovers(connection, job_id, job.attempt, backend.settings.job_seconds)
        return Task(job_id=job_id, needs=_all_needs(connection, job_id), **job._mapping)


def is_ready_in(lanes: Collection[Lane]) -> ColumnElement[bool]:
    return (jobs.c.status == "queued") & jobs.c.ready_at.is_not(None) & jobs.c.lane.in_(lanes)


def renew(backend: Backend, task: Task, advance: Advance) -> bool:
    """Extend the lease and record progress. False means that the job is no longer ours."""
    unchanged = (jobs.c.stage == advance.stage) & (jobs.c.progress == advance.progress)
    update = jobs.update().values(
        stage=advance.stage,
        progress=advance.progress,
        lease_expires_at=NOW + backend.settings.lease_seconds,
        updated_at=case((unchanged, jobs.c.updated_at), else_=NOW),
    )
    with backend.database.connect() as connection:
        return connection.execute(update.where(_held(task))).rowcount == 1


def publish(
    database: Database, task: Task, success: Success, stage_seconds: Mapping[str, float]
) -> bool:
    values = success.model_dump(mode="json", include={"files", "result", "warnings"})
    if task.kind == "layer":
        values["layer_bytes"] = sum(file.size_bytes for file in success.files.values())
    with database.transaction() as connection:
        if held := end(connection, _held(task), "succeeded", progress=1, **values):
            for stage in sorted(stage_seconds):  # In one order, so that workers cannot deadlock.
                tally(connection, "stage", task.kind, stage, stage_seconds[stage])
        return held


def fail(database: Database, task: Task, failure: Failure) -> bool:
    with database.transaction() as connection:
        return fail_or_retry(connection, _held(task), failure)


def hand_back(database: Database, task: Task, lane: Lane | None = None) -> bool:
    """Queue the job again, in another lane if one is given, without counting a failure."""
    with database.connect() as connection:
        return _requeue(connection, _held(task), lane=lane or jobs.c.lane)


def expire_leases(database: Database, grace_seconds: float = 1.5) -> None:
    """Count a failure against each job whose worker has gone silent.

    A lease also lapses while the database is away or a laptop sleeps. The grace lets a worker
    that is still at the job renew it, so that its work is not thrown away.
    """
    expired = (jobs.c.status == "running") & (jobs.c.lease_expires_at < NOW)
    silence = Failure(code="interrupted", message="its worker stopped answering")
    with database.connect() as connection:
        job_ids = connection.scalars(select(jobs.c.id).where(expired)).all()
    time.sleep(grace_seconds if job_ids else 0)
    for job_id in job_ids:
        with database.transaction() as connection:
            if fail_or_retry(connection, (jobs.c.id == job_id) & expired, silence):
                log.warning("lease expired", job_id=job_id)


def fail_or_retry(connection: Connection, which: ColumnElement[bool], failure: Failure) -> bool:
    """Count a failure of one job, and queue it again if that may help."""
    counted = jobs.update().where(which).values(failures=jobs.c.failures + 1)
    job = connection.execute(counted.returning(jobs.c.id, jobs.c.kind, jobs.c.failures)).first()
    if job is None:
        return False
    tally(connection, "failure", job.kind, failure.code)
    this, error = jobs.c.id == job.id, failure.message
    if failure.is_transient:
        if job.failures < MOST_FAILURES:
            return _requeue(connection, this)
        error = f"the job was given up after {job.failures} tries; the last time, {error}"
    return end(connection, this, "failed", error=error, error_code=failure.code)


def end(
    connection: Connection, which: ColumnElement[bool], status: JobStatus, **values: Any
) -> bool:
    """End one job, inside a transaction. Every job that ends passes through here, exactly once."""
    update = jobs.update().where(which, UNFINISHED)
    update = update.values(status=status, stage=status, finished_at=NOW, updated_at=NOW, **values)
    if (job := connection.execute(update.returning(*_TOLD)).first()) is None:
        return False
    tally(connection, "ended", job.kind, status)

    def describe(links: Links) -> dict[str, Any]:
        return job._asdict() | {"url": links.job(job.id), "item_url": links.item(job.kind, job.id)}

    emit(connection, cast(EventType, f"job.{status}"), describe)
    return True


def _requeue(connection: Connection, which: ColumnElement[bool], **values: Any) -> bool:
    update = jobs.update().values(
        status="queued", stage="queued", progress=0, ready_at=None, updated_at=NOW, **values
    )
    return connection.execute(update.where(which)).rowcount == 1


def _held(task: Task) -> ColumnElement[bool]:
    this_attempt = (jobs.c.id == task.job_id) & (jobs.c.attempt == task.attempt)
    return this_attempt & (jobs.c.status == "running")


def _all_needs(connection: Connection, job_id: str) -> dict[str, Published]:
    """Return what a job needs, what those need, and so on: a map reads its experiment's layers."""
    query = select(jobs.c.id, jobs.c.kind, jobs.c.attempt, jobs.c.files, needs.c.layer_name)
    query = query.join(needs, needs.c.needed_id == jobs.c.id)
    found: dict[str, Published] = {}
    nearest = [job_id]
    while nearest:
        rows = connection.execute(query.where(needs.c.job_id.in_(nearest))).all()
        further = {row.id: row for row in rows if row.id not in found}
        for row in further.values():
            found[row.id] = Published(prefix=attempt_prefix(row.id, row.attempt), **row._mapping)
        nearest = list(further)
    return found
