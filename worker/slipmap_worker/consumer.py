"""Feed a slot from Celery."""

from slipmap.service.broker import TASK, celery_app, queue_name
from slipmap.service.queue import LANES_SERVED
from slipmap.service.sweeper import surviving
from slipmap_worker.supervisor import Slot


def run_from_broker(slot: Slot, broker_url: str) -> None:
    """Be a Celery worker for one slot. It takes no message while busy, so an idle worker does."""
    app = celery_app(broker_url)
    app.set_current()  # For this thread only. Celery looks for a task in the current app.

    def execute(job_id: str) -> None:
        with surviving("running a job"):
            slot.execute(job_id, found_in="broker")

    app.task(execute, name=TASK, shared=False)
    while not slot.stopping.is_set():
        with surviving("consuming"):
            app.WorkController(
                queues=[queue_name(lane) for lane in LANES_SERVED[slot.lane]],
                pool="solo",
                concurrency=1,
                use_eventloop=False,  # Celery has one event loop per process, and we have slots.
                without_gossip=True,
                without_heartbeat=True,
                without_mingle=True,
            ).start()
        slot.stopping.wait(1)
