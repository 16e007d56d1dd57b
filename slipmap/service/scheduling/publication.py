"""Move a schedule's `latest`, and say whether it is up to date."""

from typing import Any

from sqlalchemy import Connection, Row

from slipmap.schemas.webhooks import EventType
from slipmap.service.database import NOW
from slipmap.service.links import Links
from slipmap.service.scheduling.records import (
    IS_PUBLISHED,
    IS_RUNNING,
    IS_VERSION,
    newest_run,
    run_view,
    schedule_url,
    update_run,
    update_schedule,
)
from slipmap.service.tables import schedule_runs
from slipmap.service.webhooks.events import emit


def publish(connection: Connection, version: Row[Any], by: str | None) -> None:
    """Make a version the published one. Any newer one that was published is now rolled back."""
    newer = schedule_runs.update().where(
        schedule_runs.c.schedule_id == version.schedule_id,
        schedule_runs.c.version > version.version,
        schedule_runs.c.status == "accepted",
    )
    connection.execute(newer.values(status="rolled_back"))
    update_schedule(connection, version.schedule_id, published_version=version.version)
    run = update_run(connection, version.id, status="accepted", published_at=NOW, published_by=by)
    announce(connection, "map.published", run)


def announce(connection: Connection, event: EventType, run: Row[Any]) -> None:
    def describe(links: Links) -> dict[str, Any]:
        latest_url = f"{schedule_url(links, run.schedule_id)}/latest"
        return run_view(run, links).model_dump(mode="json") | {"latest_url": latest_url}

    emit(connection, event, describe, run.schedule_id)


def note_staleness(connection: Connection, schedule_id: str) -> None:
    update_schedule(connection, schedule_id, stale_reason=_why_stale(connection, schedule_id))


def _why_stale(connection: Connection, schedule_id: str) -> str | None:
    """A map is up to date if it was made from the inputs that the last run found."""
    last = newest_run(connection, schedule_id, ~IS_RUNNING)
    if last and last.status == "failed":
        return f"the last run failed: {'; '.join(last.reasons)}"
    published = newest_run(connection, schedule_id, IS_PUBLISHED)
    newest = newest_run(connection, schedule_id, IS_VERSION)
    if not (last and published and newest) or last.fingerprint == published.fingerprint:
        return None
    if newest.status == "held":
        return f"version {newest.version} is held for review: {'; '.join(newest.reasons)}"
    if newest.status == "rolled_back":
        return f"version {newest.version} was rolled back to version {published.version}"
    return f"version {published.version} was not made from the layers that the last run found"
