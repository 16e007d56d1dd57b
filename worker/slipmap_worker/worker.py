"""A worker: its slots, what feeds them, and its sign of life."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from slipmap.service.backend import Backend
from slipmap.service.queue import Lane, TableQueue
from slipmap.service.slots import announce_slots, withdraw_slots
from slipmap.service.sweeper import repeating, surviving
from slipmap.service.tables import new_id
from slipmap_worker.runner import run_from_table, run_overdue
from slipmap_worker.supervisor import Slot


@contextmanager
def working(backend: Backend, lanes: Sequence[Lane] = ("long", "quick")) -> Iterator[None]:
    """Run jobs in one slot per entry of `lanes`. Leaving the block hands the running ones back."""
    stopping = threading.Event()
    lanes_by_id = {new_id(): lane for lane in lanes}

    def announce(backend: Backend) -> None:
        announce_slots(backend, lanes_by_id)

    def withdraw() -> None:
        with surviving("signing off"):
            withdraw_slots(backend.database, lanes_by_id)

    with ExitStack() as stack:
        announce(backend)
        stack.callback(withdraw)
        stack.enter_context(repeating(announce, backend, backend.settings.lease_seconds / 6))
        for lane in lanes:
            slot = Slot(backend, lane, stopping)
            stack.callback(slot.close)
            stack.callback(stopping.set)
            threading.Thread(target=_feed, args=(slot,), name=f"{lane} slot", daemon=True).start()
        yield


def _feed(slot: Slot) -> None:
    match slot.backend.queue, slot.backend.settings.broker_url:
        case TableQueue() as queue, _:
            run_from_table(slot, queue)
        case _, broker_url if broker_url:
            from slipmap_worker.consumer import run_from_broker

            threading.Thread(target=run_overdue, args=(slot,), daemon=True).start()
            run_from_broker(slot, broker_url.get_secret_value())
