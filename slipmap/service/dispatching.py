"""Offer queued jobs to the workers, once all that they need is ready."""

from collections.abc import Collection, Sequence
from typing import Any

import structlog
from sqlalchemy import Row, exists, select

from slipmap.service.backend import Backend
from slipmap.service.database import NOW, Database
from slipmap.service.errors import UnavailableError
from slipmap.service.lifecycle import end, is_ready_in
from slipmap.service.queue import LANES_SERVED, Lane
from slipmap.service.tables import jobs, needs

# A job that is still there after this long found no free slot, or its message was lost.
_OVERDUE = jobs.c.ready_at < NOW - 2

_needed = jobs.alias("needed")
_NEEDED = select(_needed).join(needs, needs.c.needed_id == _needed.c.id)
_WAITING = (jobs.c.status == "queued") & jobs.c.ready_at.is_(None)

log = structlog.get_logger(__name__)


def dispatch(backend: Backend) -> None:
    """Release each job whose wait is over. Call it after a commit that may have ended a wait.

    An outage here is no error: the rows are safe, and the sweeper calls this again.
    """
    its_needs = _NEEDED.where(needs.c.job_id == jobs.c.id)
    unfinished = its_needs.where(_needed.c.status != "succeeded").exists()
    broken = its_needs.where(_needed.c.status.in_(("failed", "cancelled"))).exists()
    decided = select(jobs.c.id, jobs.c.lane).where(_WAITING, broken | ~unfinished)
    try:
        with backend.database.connect() as connection:
            found = connection.execute(decided.order_by(jobs.c.id)).all()
        for job in found:
            if lane := _release(backend, job.id, job.lane):
                backend.queue.send(lane, [job.id])
    except UnavailableError as error:
        log.warning("dispatch put off", reason=str(error))


def resend_lost(backend: Backend) -> None:
    """Make up for failed sends and for a broker that restarted empty. Duplicates are harmless."""
    for lane in LANES_SERVED:
        with backend.database.connect() as connection:
            query = select(jobs.c.id).where(is_ready_in([lane]), _OVERDUE).order_by(jobs.c.id)
            job_ids = connection.scalars(query).all()
        if job_ids and backend.queue.has_lost(lane, len(job_ids)):
            backend.queue.send(lane, job_ids)


def oldest_ready(database: Database, lanes: Collection[Lane]) -> str | None:
    with database.connect() as connection:
        query = select(jobs.c.id).where(is_ready_in(lanes)).order_by(jobs.c.id).limit(1)
        return connection.scalar(query)


def quick_jobs_are_waiting(database: Database) -> bool:
    with database.connect() as connection:
        return bool(connection.scalar(select(exists().where(is_ready_in(["quick"]), _OVERDUE))))


def why_unusable(needed: Row[Any]) -> str:
    """Say why a job that failed or was cancelled is of no use to those that need it."""
    if needed.kind == "layer" and needed.error_code == "input":
        return needed.error
    what = f"layer '{needed.spec['filename']}'" if needed.kind == "layer" else f"the {needed.kind}"
    if needed.status == "cancelled":
        return f"{what} ({needed.id}) was cancelled; submit it again"
    return f"{what} ({needed.id}) failed: {needed.error}"


def _release(backend: Backend, job_id: str, lane: Lane | None) -> Lane | None:
    """Make one job ready and return its lane, or fail it because of something that it needs."""
    this = (jobs.c.id == job_id) & _WAITING
    with backend.database.transaction() as connection:
        query = _NEEDED.where(needs.c.job_id == job_id).order_by(_needed.c.id)
        needed: Sequence[Row[Any]] = connection.execute(query).all()
        for other in needed:
            if other.status in ("failed", "cancelled"):
                code = other.error_code or "input"
                end(connection, this, "failed", error=why_unusable(other), error_code=code)
                return None
        layer_bytes = sum(other.layer_bytes for other in needed)
        lane = lane or ("quick" if layer_bytes <= backend.settings.quick_input_mb * 1e6 else "long")
        ready = jobs.update().values(
            stage="queued", lane=lane, layer_bytes=layer_bytes, ready_at=NOW, updated_at=NOW
        )
        return lane if connection.execute(ready.where(this)).rowcount else None
