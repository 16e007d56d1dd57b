"""Which workers are alive. A slot runs one job at a time."""

import socket
from collections.abc import Collection, Mapping

from sqlalchemy import exists, or_, select

from slipmap.service.backend import Backend
from slipmap.service.database import NOW, Database, upsert
from slipmap.service.queue import Lane
from slipmap.service.tables import jobs, slots

SLOT_IS_ALIVE = slots.c.alive_until > NOW
JOB_HAS_WORKER = exists().where(
    SLOT_IS_ALIVE, or_(slots.c.lane == "long", slots.c.lane == jobs.c.lane, jobs.c.lane.is_(None))
)


def announce_slots(backend: Backend, lanes_by_id: Mapping[str, Lane]) -> None:
    alive_until = NOW + backend.settings.lease_seconds
    with backend.database.connect() as connection:
        connection.execute(slots.delete().where(~SLOT_IS_ALIVE))
        for slot_id, lane in lanes_by_id.items():
            connection.execute(
                upsert(connection, slots)
                .values(id=slot_id, host=socket.gethostname(), lane=lane, alive_until=alive_until)
                .on_conflict_do_update(index_elements=["id"], set_={"alive_until": alive_until})
            )


def host_has_worker(database: Database) -> bool:
    here = exists().where(SLOT_IS_ALIVE, slots.c.host == socket.gethostname())
    with database.connect() as connection:
        return bool(connection.scalar(select(here)))


def withdraw_slots(database: Database, slot_ids: Collection[str]) -> None:
    with database.connect() as connection:
        connection.execute(slots.delete().where(slots.c.id.in_(slot_ids)))
