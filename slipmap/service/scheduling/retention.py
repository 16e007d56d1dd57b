"""Delete versions, and the oldest records of ticks that made none."""

from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, select

from slipmap.service.errors import ConflictError
from slipmap.service.items import remove_item
from slipmap.service.scheduling.records import IS_KEPT, IS_RUNNING, IS_VERSION, RUNS, update_run
from slipmap.service.tables import schedule_needs, schedule_runs

KEPT_TICKS = 1000
"""How many skipped and failed runs a schedule remembers."""


def remove_version(connection: Connection, version: Row[Any]) -> None:
    """Delete a version's jobs and files, all or none. Its run stays in the history."""
    if version.published:
        raise ConflictError(f"version {version.version} is published; publish another first")
    with connection.begin_nested():
        connection.execute(schedule_needs.delete().where(schedule_needs.c.run_id == version.id))
        for job_id in *version.analyses.values(), version.job_id:
            remove_item(connection, job_id)
        update_run(connection, version.id, analyses={}, files={})


def apply_retention(connection: Connection, schedule_id: str, keep_versions: int | None) -> None:
    its, newest_first = schedule_runs.c.schedule_id == schedule_id, schedule_runs.c.id.desc()
    if keep_versions:
        older = RUNS.where(its, IS_KEPT).order_by(newest_first).offset(keep_versions)
        for version in connection.execute(older).all():
            with suppress(ConflictError):  # It is published, or something else still uses it.
                remove_version(connection, version)
    ticks = select(*schedule_runs.c["id", "job_id"]).where(its, ~IS_VERSION, ~IS_RUNNING)
    for tick in connection.execute(ticks.order_by(newest_first).offset(KEPT_TICKS)).all():
        connection.execute(schedule_runs.delete().filter_by(id=tick.id))
        if tick.job_id:  # It failed, so it has no files, but it keeps its layers from deletion.
            with suppress(ConflictError):
                remove_item(connection, tick.job_id)
