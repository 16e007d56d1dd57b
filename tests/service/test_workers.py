"""What a supervisor does with real jobs in real child processes."""

import subprocess
import sys

import psutil
import pytest
from sqlalchemy import select

from slipmap.service.tables import jobs
from tests.service.programs import eventually
from tests.service.sending import ENDLESS, QUICK, refusal, upload_area


def started(api, job, attempt=1):
    """Wait until an attempt is well under way."""

    def look():
        seen = api.json(job["url"])
        assert not seen["error"]
        return seen["attempt"] == attempt and seen["progress"] > 0

    eventually(look, seconds=240)
    return job


def failures(stack, job):
    with stack.database.connect() as connection:
        return connection.scalar(select(jobs.c.failures).where(jobs.c.id == job["id"]))


def test_a_job_outlives_its_child_and_its_worker(new_stack, area):
    stack = new_stack("production").start(workers=0)
    api, worker = stack.api, stack.add_worker("--lane", "long")
    layers = upload_area(api, area)
    job = started(api, api.start("experiments", **layers, **ENDLESS))

    (child,) = psutil.Process(worker.process.pid).children()
    assert not {"SLIPMAP_DATABASE_URL", "SLIPMAP_BROKER_URL"} & child.environ().keys()
    child.kill()
    started(api, job, attempt=2)
    assert failures(stack, job) == 1

    (child,) = psutil.Process(worker.process.pid).children()
    assert worker.stop() == 0
    assert not child.is_running()
    waiting = api.json(job["url"])
    assert (waiting["status"], failures(stack, job)) == ("queued", 1)
    assert "no worker is alive" in waiting["warnings"][0]
    assert stack.cli("worker", "--check").returncode == 1

    worker.start()
    started(api, job, attempt=3)
    (child,) = psutil.Process(worker.process.pid).children()
    assert api.post(f"{job['url']}/cancel").json()["status"] == "cancelled"
    eventually(lambda: not child.is_running(), seconds=10)
    done = api.finish(api.start("experiments", **layers, **QUICK))
    assert "already succeeded" in refusal(api.post(f"{done['url']}/cancel"), 409)


def test_long_jobs_do_not_starve_imports(new_stack, area):
    api = new_stack(quick_seconds=5, threads=1).start().api
    layers = upload_area(api, area)
    endless = [api.start("experiments", **layers, **ENDLESS) for _ in range(2)]
    for job in endless:
        started(api, job)
    api.finish(api.upload(area.rainfall))
    assert sorted(api.json(job["url"])["status"] for job in endless) == ["queued", "running"]


@pytest.mark.parametrize(
    ("limit", "code"),
    [({"job_seconds": 0.2}, "time_limit"), ({"job_memory_gb": 0.01}, "memory_limit")],
)
def test_a_job_says_which_limit_it_hit(new_stack, area, limit, code):
    api = new_stack(**limit).start().api
    job = api.wait(api.upload(area.dem))
    assert (job["status"], job["error_code"], job["attempt"]) == ("failed", code, 1)
    assert f"SLIPMAP_{next(iter(limit)).upper()}" in job["error"]


def test_warming_up_loads_the_kernels_that_a_job_has_compiled(embedded, area):
    embedded.api.finish(
        embedded.api.start("experiments", **upload_area(embedded.api, area), **QUICK)
    )
    script = "from slipmap_worker.warming import *; print(len(list(load_kernels())))"
    assert int(subprocess.check_output([sys.executable, "-c", script])) > 0
