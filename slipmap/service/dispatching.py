"""Offer queued jobs to the workers, once all that they need is ready."""

from collections.abc import Collection, Sequence
from typing import Any

import structlog
from sqlalchemy import ColumnElement, Row, select

from slipmap.service.backend import Backend
from slipmap.service.database import NOW, Database
from slipmap.service.errors import UnavailableError
from slipmap.service.lifecycle import end, is_ready_in
from slipmap.service.queue import Lane
from slipmap.service.tables import jobs, needs

# A job that is still there after this long found no free slot, or its message was lost.
_OVERDUE = jobs.c.ready_at < NOW - 2

_needed = jobs.alias("needed")
_NEEDED = select(_needed).join(needs, needs.c.needed_id == _needed.c.id)
_WAITING = (jobs.c.status == "queued") & jobs.c.ready_at.is_(None)

log = structlog.get_logger(__name__)


def dispatch(backend: Backend) -> None:
    """Release each job whose wait is over. Call it after a commit that may have ended a wait.

    An outage here is no error: the sweeper calls this again, and workers find unsent jobs.
    """
    its_needs = _NEEDED.where(needs.c.job_id == jobs.c.id)
    unfinished = its_needs.where(_needed.c.status != "succeeded").exists()
    broken = its_needs.where(_needed.c.status.in_(("failed", "cancelled"))).exists()
    decided = select(jobs.c.id, jobs.c.lane).where(_WAITING, broken | ~unfinished)
    try:
        with backend.database.connect() as connection:
            found = connection.execute(decided.order_by(jobs.c.id)).all()
        # All are released before any is sent, so that a broker which is away holds up none.
        lanes = {job.id: lane for job in found if (lane := _release(backend, job.id, job.lane))}
        for lane in set(lanes.values()):
            backend.queue.send(lane, [job_id for job_id in lanes if lanes[job_id] == lane])
    except UnavailableError as error:
        log.warning("dispatch put off", reason=str(error))


def oldest_ready(database: Database, lanes: Collection[Lane]) -> str | None:
    return _oldest(database, is_ready_in(lanes))


def oldest_overdue(database: Database, lanes: Collection[Lane]) -> str | None:
    return _oldest(database, is_ready_in(lanes) & _OVERDUE)


def why_unusable(needed: Row[Any]) -> str:
    """Say why a job that failed or was cancelled is of no use to those that need it."""
    if needed.kind == "layer" and needed.error_code == "input":
        return needed.error
    what = f"layer '{needed.spec['filename']}'" if needed.kind == "layer" else f"the {needed.kind}"
    if needed.status == "cancelled":
        return f"{what} ({needed.id}) was cancelled; submit it again"
    return f"{what} ({needed.id}) failed: {needed.error}"


def _oldest(database: Database, which: ColumnElement[bool]) -> str | None:
    with database.connect() as connection:
        return connection.scalar(select(jobs.c.id).where(which).order_by(jobs.c.id).limit(1))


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
