"""Postgres, Redis and S3 go away during a job."""

import time
from contextlib import contextmanager

import psutil
import pytest

from tests.service.production import SECRETS
from tests.service.programs import eventually
from tests.service.rig import LEASE_SECONDS
from tests.service.sending import refusal

pytestmark = pytest.mark.xdist_group("faults")


@pytest.fixture
def rig(production_rig):
    """Outages are when addresses get into messages, so each test ends with a search for secrets."""
    replies = []
    production_rig.api.event_hooks["response"] = [replies.append]
    yield production_rig
    production_rig.api.event_hooks["response"] = []
    shown = production_rig.whole_log() + "".join(reply.text for reply in replies)
    assert not [name for name, secret in SECRETS.items() if secret in shown]


@contextmanager
def stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def frozen(server):
    """Keep its connections open, but have it answer nothing, like a server whose disk hangs."""
    (first := psutil.Process(server.process.pid)).suspend()
    for process in (processes := first.children()):
        process.suspend()
    try:
        yield
    finally:
        for process in *processes, first:
            process.resume()


def check_unavailable(reply, part):
    assert f"the {part} is unavailable" in refusal(reply, 503)
    assert int(reply.headers["retry-after"]) > 0


def broker_brings_a_job(rig):
    job = rig.api.finish(rig.start_map())
    return rig.events(job, "job started")[0]["found_in"] == "broker"


def test_a_job_is_published_when_postgres_is_back(rig, area):
    job, held = rig.hold("mapping")
    with stopped(rig.servers.postgres):
        held.release()
        check_unavailable(rig.api.get(job["url"]), "database")
        check_unavailable(rig.api.post("/v1/layers?filename=a.csv", content=b"x"), "database")
        check_unavailable(rig.api.get("/readyz"), "database")
        assert rig.api.json("/healthz")["status"] == "ok"
        assert "slipmap_database_up 0" in rig.api.get("/metrics").text
        time.sleep(LEASE_SECONDS)
    rig.check_published_once(job, attempts=1, failures=0)


def test_a_job_keeps_its_lease_while_postgres_hangs(rig):
    job, held = rig.hold("mapping")
    with frozen(rig.servers.postgres):
        check_unavailable(rig.api.get(job["url"]), "database")
    held.release()
    rig.check_published_once(job, attempts=1, failures=0)


def test_a_job_waits_for_s3(rig):
    job, held = rig.hold("storing")
    with rig.s3_line.cut():
        held.release()
        check_unavailable(rig.api.get(rig.experiment["files"]["scores.json"]), "store")
        check_unavailable(rig.api.post("/v1/layers?filename=a.csv", content=b"x"), "store")
        check_unavailable(rig.api.get("/readyz"), "store")
        assert rig.api.json(job["url"])["status"] == "running"
    rig.check_published_once(job, attempts=1, failures=0)


def test_jobs_run_once_while_redis_is_away_and_after_it_restarts_empty(rig):
    running, held = rig.hold("mapping")
    message_lost = rig.start_map()
    with stopped(rig.servers.redis):
        never_sent = rig.start_map()
        check_unavailable(rig.api.get("/readyz"), "broker")
        held.release()
        for job in running, message_lost, never_sent:
            rig.check_published_once(job, attempts=1, failures=0)
    eventually(lambda: broker_brings_a_job(rig))
