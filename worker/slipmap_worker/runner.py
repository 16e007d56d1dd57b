"""Feed a slot from the job table, with no broker."""

from slipmap.service.dispatching import oldest_ready
from slipmap.service.queue import LANES_SERVED, TableQueue
from slipmap.service.sweeper import surviving
from slipmap_worker.supervisor import Slot

_LOOK_SECONDS = 0.25
"""How soon it sees a job that another process has queued."""


def run_from_table(slot: Slot, queue: TableQueue) -> None:
    news = queue.listen()
    while not slot.stopping.is_set():
        news.clear()
        with surviving("running a job"):
            if job_id := oldest_ready(slot.backend.database, LANES_SERVED[slot.lane]):
                slot.execute(job_id)
                continue
        news.wait(_LOOK_SECONDS)
