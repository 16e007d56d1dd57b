"""Processes are killed, frozen and stopped during a job, and jobs are cancelled."""

import signal
import socket
import time

import psutil
import pytest
from sqlalchemy import func, select

from slipmap.service.broker import CeleryQueue, queue_name
from slipmap.service.database import NOW
from slipmap.service.tables import jobs, leftovers
from tests.service.programs import eventually
from tests.service.rig import LEASE_SECONDS
from tests.service.sending import refusal

pytestmark = pytest.mark.xdist_group("faults")

STAGES = ("starting", "reading layers", "preparing factors", "training", "mapping")
STAGES += ("writing the report", "more storing")


def runner(rig):
    return rig.workers[0] if rig.servers else rig.server


def hasten_leftovers(rig):
    """Let the day pass after which abandoned places are looked at."""
    with rig.database.connect() as connection:
        connection.execute(leftovers.update().values(due_at=NOW))


def test_a_job_whose_process_is_killed_runs_again(rig):
    job, held = rig.hold("more storing")
    assert rig.stored_keys(job["id"])
    assert not {"SLIPMAP_DATABASE_URL", "SLIPMAP_BROKER_URL"} & held.process.environ().keys()
    held.process.kill()
    rig.check_published_once(job, attempts=2, failures=1)
    assert rig.events(job, "job queued")[0]["request_id"]
    assert rig.events(job, "attempt failed")[0]["code"] == "interrupted"


def test_an_import_whose_reader_is_killed_runs_again(embedded_rig, area):
    api = embedded_rig.api
    job, held = embedded_rig.hold("reader", lambda: api.upload(area.rainfall))
    held.process.kill()
    assert api.finish(job)["attempt"] == 2


def test_a_job_that_is_killed_for_memory_every_time_fails_after_three(production_rig):
    rig = production_rig
    job, held = rig.hold("starting")
    for _ in range(2):
        rig.close_gate("starting")
        held.process.kill()  # As Linux does when memory runs out.
        held = rig.catch()
    held.process.kill()
    job = rig.api.wait(job)
    assert (job["status"], job["error_code"], job["attempt"]) == ("failed", "interrupted", 3)
    assert "3 tries" in job["error"]
    assert "out of memory" in job["error"]


def test_a_job_outlives_a_worker_that_is_stopped_and_then_killed(rig):
    job, held = rig.hold("mapping")
    assert runner(rig).stop() == 0
    assert held.is_dead()
    assert (rig.row(job).status, rig.row(job).failures) == ("queued", 0)
    if rig.servers:
        assert "no worker is alive" in rig.api.json(job["url"])["warnings"][0]
        assert rig.cli("worker", "--check").returncode == 1

    rig.close_gate("more storing")
    runner(rig).start()
    held = rig.catch()
    runner(rig).kill()
    eventually(held.is_dead)
    runner(rig).start()
    rig.check_published_once(job, attempts=3, failures=1)


def test_a_signal_to_all_of_a_service_is_left_to_the_supervisor(embedded_rig, area):
    """systemd sends SIGTERM to every process of a unit, in no promised order."""
    api = embedded_rig.api
    job, held = embedded_rig.hold("reader", lambda: api.upload(area.rainfall))
    for process in held.process.parent(), held.process:
        process.terminate()
    held.release()
    assert api.finish(job)["attempt"] == 1


def deliver_again(rig, job):
    """Send a job's message twice more, and wait until a worker has taken both."""
    queue = CeleryQueue(rig.environment["SLIPMAP_BROKER_URL"])
    with queue.app.connection_for_write(transport_options={"visibility_timeout": 0}) as connection:
        # What any Celery worker does about a job that has outlasted the visibility timeout.
        connection.default_channel.qos.restore_visible()
        queue.send("quick", [job["id"]] * 2)
        eventually(lambda: not connection.default_channel.client.llen(queue_name("quick")))


def test_a_second_worker_takes_a_job_only_from_a_frozen_one_which_then_drops_it(production_rig):
    rig, frozen = production_rig, production_rig.workers[0].process
    job, held = rig.hold("mapping")
    other_machine = rig.add_worker("--lane", "long")
    deliver_again(rig, job)
    eventually(lambda: rig.row(job).lease_expires_at > rig.row(job).started_at + 2 * LEASE_SECONDS)
    assert rig.row(job).attempt == 1

    frozen.send_signal(signal.SIGSTOP)
    try:
        rig.check_published_once(job, attempts=2, failures=1)
        other_machine.stop()

        # Its child was not frozen, and now stores a whole map where the sweeper has already been.
        held.release()
        files = rig.api.json(job["url"])["files"]
        eventually(lambda: len(rig.stored_keys(f"{job['id']}/1/")) == len(files))
        hasten_leftovers(rig)
        eventually(lambda: not rig.stored_keys(f"{job['id']}/1/"))
    finally:
        frozen.send_signal(signal.SIGCONT)
    eventually(lambda: rig.events(job, "job no longer ours"))
    rig.check_published_once(job, attempts=2, failures=1)


def test_a_job_goes_on_after_the_whole_machine_has_slept_past_its_lease(embedded_rig):
    job, held = embedded_rig.hold("mapping")
    server = psutil.Process(embedded_rig.server.process.pid)
    server.suspend()
    time.sleep(LEASE_SECONDS + 0.2)
    server.resume()
    held.release()
    embedded_rig.check_published_once(job, attempts=1, failures=0)


def cancel(rig, job, held):
    assert rig.api.post(f"{job['url']}/cancel").json()["status"] == "cancelled"
    eventually(held.is_dead, seconds=2)


def test_a_cancel_stops_any_stage_within_two_seconds(rig, area):
    cancelled = []
    for stage in STAGES if rig.servers else STAGES[-1:]:
        is_of_maps_too = stage not in ("training", "writing the report")
        job, held = rig.hold(stage, rig.start_map if is_of_maps_too else rig.start_experiment)
        cancel(rig, job, held)
        cancelled.append(job["id"])
    job, reader = rig.hold("reader", lambda: rig.api.upload(area.rainfall))
    waiting = rig.api.start("experiments", **rig.spec | {"dem": job["id"]})
    assert waiting["stage"] == "waiting for its inputs"
    cancelled.append(rig.api.post(f"{waiting['url']}/cancel").json()["id"])
    if rig.servers:  # Its only slot is taken.
        queued = rig.start_map()
        cancelled.append(rig.api.post(f"{queued['url']}/cancel").json()["id"])
    cancel(rig, job, reader)

    done = rig.start_map()
    rig.check_published_once(done, attempts=1, failures=0)
    assert "already succeeded" in refusal(rig.api.post(f"{done['url']}/cancel"), 409)
    found = rig.api.json("/v1/jobs", ids=cancelled)["items"]
    assert [(job["status"], job["files"]) for job in found] == [("cancelled", {})] * len(cancelled)
    eventually(lambda: not any(rig.stored_keys(job_id) for job_id in cancelled))
    eventually(lambda: not list(rig.folder.glob("*/cache/runs/*")))


def test_deleting_a_running_job_stops_it_and_leaves_no_file(embedded_rig):
    job, held = embedded_rig.hold("more storing")
    assert embedded_rig.api.delete(job["item_url"]).status_code == 204
    eventually(held.is_dead, seconds=2)
    eventually(lambda: not embedded_rig.stored_keys(job["id"]))


def test_an_api_that_is_killed_during_uploads_leaves_nothing(production_rig):
    rig = production_rig
    newest, before = rig.api.json("/v1/jobs", limit=1), set(rig.stored_keys())

    def send(query, sent_bytes):
        connection = rig.enter_context(socket.create_connection(("127.0.0.1", rig.port)))
        head = f"POST /v1/layers?{query} HTTP/1.1\r\nHost: test\r\nContent-Length: 3000000\r\n"
        head += f"Authorization: Bearer {rig.key}\r\n\r\n"
        connection.sendall(head.encode() + bytes(sent_bytes))

    # One upload is still arriving. The other is stored, and waits to be recorded.
    send("filename=half.tif", 2_000_000)
    with rig.database.transaction() as connection:
        connection.exec_driver_sql("LOCK TABLE layer_names IN SHARE MODE")
        send("filename=whole.tif&name=whole", 3_000_000)
        (orphan,) = eventually(lambda: set(rig.stored_keys()) - before)
        eventually(lambda: list(rig.data_dir.rglob("half.tif")))
        rig.server.kill()
    # Had it been killed sooner, a large file would have been left in parts.
    parts = rig.place_of(f"{orphan}.ovr")
    rig.s3.create_multipart_upload(**parts)

    rig.server.start()
    assert not list(rig.data_dir.rglob("*.tif"))
    assert rig.api.json("/v1/jobs", limit=1) == newest
    hasten_leftovers(rig)
    with rig.database.connect() as connection:
        eventually(lambda: not connection.scalar(select(func.count()).select_from(leftovers)))
        assert orphan.partition("/")[0] not in connection.scalars(select(jobs.c.id)).all()
    assert set(rig.stored_keys()) == before
    unfinished = rig.s3.list_multipart_uploads(Bucket=parts["Bucket"]).get("Uploads", [])
    assert parts["Key"] not in [upload["Key"] for upload in unfinished]
