"""Job status beside Flower, lists of 100,000 jobs, and the service while a map is running."""

import base64
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import httpx
import psutil
from celery import Celery
from sqlalchemy import Column, Double, MetaData, Table, Text, case, select

from benchmarks.deployments import KINDS, deployed, synthetic_layers
from benchmarks.harness import HERE
from benchmarks.load import Load, send_load
from slipmap.service.tables import jobs, new_id
from tests.service.programs import Program, eventually, free_port
from tests.service.sending import QUICK
from tests.service.stacks import Api, Stack

Line = dict[str, str]

TARGET = 3
POLLED = 2000
CONNECTIONS = 64
FLOWER_LOGIN = "bench:mark"


def rows(job_count: int = 100_000, seconds: int = 3, side: int = 2000) -> Iterator[Line]:
    status, lists, busy = [], [], []
    for kind in KINDS:
        # The small area's jobs are quick ones, and the large area's are not.
        with deployed(kind, quick_input_mb=1) as stack:
            api = stack.start().api
            small, large = (
                api.finish(api.start("experiments", **synthetic_layers(stack, cells), **QUICK))
                for cells in (100, side)
            )
            ids = _copy(stack, api.finish(api.start("maps", experiment=small["id"])), job_count)
            polled = random.Random(0).sample(ids, min(POLLED, job_count))
            lists += [{"Stack": kind} | line for line in _lists(api, ids)]
            busy += [{"Stack": kind} | line for line in _busy(stack, small, large, polled, seconds)]
            for workload, some in ("one hot job", polled[:1]), (f"{len(polled):,} jobs", polled):
                status.append((kind, workload, len(some), _poll(stack, some, CONNECTIONS, seconds)))
            if stack.servers:
                with _flower(stack, polled) as ask_flower:
                    peer = {n: ask_flower(polled[:n], seconds) for n in (1, len(polled))}
    for kind, workload, how_many, load in status:
        assert load.errors == peer[how_many].errors == 0
        ratio = load.per_second / peer[how_many].per_second
        yield {
            "Stack": kind,
            "Status of": workload,
            "Requests a second": f"{load.per_second:,.0f}",
            "Flower's": f"{peer[how_many].per_second:,.0f}",
            "Ratio": f"{ratio:.1f}x",
            "Target": f"{TARGET}x, {'met' if ratio >= TARGET else 'missed'}",
            "CPU µs a request": f"{load.cpu_microseconds:.0f}",
            "Flower's µs": f"{peer[how_many].cpu_microseconds:.0f}",
        }
    yield from (*busy, *lists)


def _poll(stack: Stack, ids: list[str], connections: int, seconds: int) -> Load:
    server, paths = psutil.Process(stack.server.process.pid), [f"/v1/jobs/{one}" for one in ids]
    return send_load(server, stack.url, paths, f"Bearer {stack.key}", connections, seconds)


def _copy(stack: Stack, job: dict[str, Any], times: int) -> list[str]:
    """Fill the table with copies of a finished map, a minute apart. One in 1,000 has failed."""
    ids = sorted(new_id() for _ in range(times))
    columns = Column("id", Text), Column("age", Double)
    copies = Table("copies", MetaData(), *columns, prefixes=["TEMPORARY"])
    has_failed = copies.c.id.in_(ids[::1000])
    values = dict(jobs.c) | {
        "id": copies.c.id,
        "updated_at": jobs.c.updated_at - copies.c.age,
        "status": case((has_failed, "failed"), else_=jobs.c.status),
    }
    rows = select(*values.values()).join_from(jobs, copies, jobs.c.id == job["id"])
    with stack.database.transaction() as connection:
        copies.create(connection)
        ages = [{"id": job_id, "age": 60 * age} for age, job_id in enumerate(reversed(ids))]
        connection.execute(copies.insert(), ages)
        connection.execute(jobs.insert().from_select(list(values), rows))
        if stack.servers:  # Postgres would do this by itself within a minute.
            connection.exec_driver_sql("ANALYZE")
    return ids


def _lists(api: Api, ids: list[str]) -> Iterator[Line]:
    def ago(seconds: float) -> str:
        return datetime.fromtimestamp(time.time() - seconds, UTC).isoformat()

    queries = {
        "the first page": ("/v1/jobs", {}),
        "one of the last pages": ("/v1/jobs", {"cursor": ids[100]}),
        "50 ids": ("/v1/jobs", {"ids": ids[:: len(ids) // 50][:50]}),
        "a rare status": ("/v1/jobs", {"status": "failed"}),
        "common statuses": ("/v1/jobs", {"status": "succeeded,failed"}),
        "a rare kind with a common status": ("/v1/layers", {"status": "succeeded"}),
        "a common kind with a rare status": ("/v1/maps", {"status": "failed"}),
        "updated in the last hour": ("/v1/jobs", {"updated_since": ago(3600)}),
        "updated in the last year": ("/v1/jobs", {"updated_since": ago(365 * 86_400)}),
    }
    for name, (path, query) in queries.items():
        assert api.json(path, **query)["items"]
        times = [api.get(path, params=query).elapsed.total_seconds() for _ in range(15)]
        yield {f"List of {len(ids):,} jobs": name, "Median ms": _ms(statistics.median(times))}


def _busy(
    stack: Stack, small: dict[str, Any], large: dict[str, Any], polled: list[str], seconds: int
) -> Iterator[Line]:
    """Keep the long slot mapping on every core, and use the service meanwhile."""
    api = stack.api
    idle = _start_small_jobs(api, small)
    maps = [api.start("maps", experiment=large["id"]) for _ in range(30)]
    api.wait(maps[0], "running")
    load = _poll(stack, polled, 500, 2 * seconds)
    beside = _start_small_jobs(api, small)
    assert api.json(maps[-1]["url"])["status"] == "queued", "the maps ended too soon"
    for job in reversed(maps):
        api.post(f"{job['url']}/cancel")
    eventually(lambda: _is_at_rest(stack))

    yield {"Workload": "a small job starts", "Result": idle}
    yield {"Workload": "the same, while a map runs", "Result": beside}
    yield {
        "Workload": "500 connections poll while a map runs",
        "Result": f"{load.errors} errors; {load.per_second:,.0f} requests a second; "
        f"99% within {load.slowest_percent_ms:.0f} ms",
    }


def _start_small_jobs(api: Api, experiment: dict[str, Any]) -> str:
    starts, ends = [], []
    for _ in range(10):
        sent = time.time()
        job = api.finish(api.start("maps", experiment=experiment["id"]))
        starts.append(datetime.fromisoformat(job["started_at"]).timestamp() - sent)
        ends.append(datetime.fromisoformat(job["finished_at"]).timestamp() - sent)
    return (
        f"after {_ms(statistics.median(starts))} ms (median of 10; at most {_ms(max(starts))}), "
        f"and is published after {_ms(statistics.median(ends))} ms"
    )


def _is_at_rest(stack: Stack) -> bool:
    """A cancel replaces the job's process, and the new one takes seconds to warm up."""
    children = [
        child
        for program in (stack.server, *stack.workers)
        for child in psutil.Process(program.process.pid).children()
    ]
    with suppress(psutil.NoSuchProcess):
        return all(child.cpu_percent(0.6) < 5 for child in children)
    return False


@contextmanager
def _flower(stack: Stack, task_ids: list[str]) -> Iterator[Callable[[list[str], int], Load]]:
    """Run Flower on the stack's Redis, with a finished task for each id, and lend its load test."""
    broker_url, port = stack.environment["SLIPMAP_BROKER_URL"], free_port()
    url, login = (
        f"http://127.0.0.1:{port}",
        f"Basic {base64.b64encode(FLOWER_LOGIN.encode()).decode()}",
    )
    client = stack.enter_context(httpx.Client(base_url=url, trust_env=False))

    def learns_of(ids: list[str]) -> bool:
        with Celery(broker=broker_url).events.default_dispatcher() as events:
            for task_id in ids:
                events.send("task-received", uuid=task_id, name="map", args="()", kwargs="{}")
                events.send("task-succeeded", uuid=task_id, result="None", runtime=1)
        return knows(ids[0])

    def knows(task_id: str) -> bool:
        with suppress(httpx.TransportError):
            reply = client.get(f"/api/task/info/{task_id}", headers={"Authorization": login})
            return reply.is_success and reply.json()["state"] == "SUCCESS"
        return False

    def ask(ids: list[str], seconds: int) -> Load:
        (server,) = psutil.Process(flower.process.pid).children()  # The parent is uv.
        paths = [f"/api/task/info/{one}" for one in ids]
        return send_load(server, url, paths, login, CONNECTIONS, seconds)

    script = [os.environ.get("UV", "uv"), "run", "--quiet", "--script"]
    command = [*script, HERE / "peers/status_flower.py", broker_url, port, FLOWER_LOGIN]
    flower = Program(command, stack.folder / "flower.log", lambda _: learns_of(task_ids[:1]))
    try:
        flower.start()
        learns_of(task_ids)
        eventually(partial(knows, task_ids[-1]))
        assert client.get(f"/api/task/info/{task_ids[0]}").status_code == 401
        yield ask
    finally:
        flower.stop()


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f}"
