"""Feed a slot from the job table."""

from slipmap.service.dispatching import oldest_overdue, oldest_ready
from slipmap.service.queue import LANES_SERVED, TableQueue
from slipmap.service.sweeper import surviving
from slipmap_worker.supervisor import Slot

_LOOK_SECONDS = 0.25
"""How soon it sees a job that another process has queued."""


def run_from_table(slot: Slot, queue: TableQueue) -> None:
    """Take every job, where there is no broker."""
    news = queue.listen()
    while not slot.stopping.is_set():
        news.clear()
        with surviving("running a job"):
            if job_id := oldest_ready(slot.backend.database, LANES_SERVED[slot.lane]):
                slot.execute(job_id, found_in="database")
                continue
        news.wait(_LOOK_SECONDS)


def run_overdue(slot: Slot) -> None:
    """Take the jobs that the broker has not brought.

    Sending their messages again would not do: Redis may be away, and a consumer whose connection
    was cut without notice waits for ever, since kombu checks for that only in Celery's event loop.
    """
    while not slot.stopping.is_set():
        with surviving("running a job"):
            if job_id := oldest_overdue(slot.backend.database, LANES_SERVED[slot.lane]):
                slot.execute(job_id, found_in="database")
                continue
        slot.stopping.wait(1)
