"""The state of the jobs, for Prometheus. Every API process reports the same figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from slipmap.service.database import NOW, Database, upsert
from slipmap.service.errors import UnavailableError
from slipmap.service.queue import LANES_SERVED
from slipmap.service.slots import SLOT_IS_ALIVE
from slipmap.service.tables import jobs, slots, tallies


def tally(
    connection: Connection,
    metric: Literal["ended", "failure", "stage"],
    kind: str,
    label: str,
    seconds: float = 0,
) -> None:
    connection.execute(
        upsert(connection, tallies)
        .values(metric=metric, kind=kind, label=label, times=1, seconds=seconds)
        .on_conflict_do_update(
            index_elements=list(tallies.primary_key),
            set_={"times": tallies.c.times + 1, "seconds": tallies.c.seconds + seconds},
        )
    )


@dataclass(frozen=True)
class JobMetrics(Collector):
    database: Database

    def collect(self) -> Iterator[Metric]:
        try:
            with self.database.connect() as connection:
                found = [*_present(connection), *_totals(connection)]
        except UnavailableError:
            found = []
        yield GaugeMetricFamily("slipmap_database_up", "1 if the database answers.", bool(found))
        yield from found


def _present(connection: Connection) -> Iterator[Metric]:
    queued, running = jobs.c.status == "queued", jobs.c.status == "running"
    lane = func.coalesce(jobs.c.lane, "undecided").label("job_lane")
    oldest = NOW - func.min(jobs.c.ready_at)
    for name, meaning, query in (
        ("queue_depth", "Queued jobs.", select(lane, func.count()).where(queued)),
        ("queue_wait_seconds", "The longest wait for a slot.", select(lane, oldest).where(queued)),
        ("jobs_running", "Running jobs.", select(lane, func.count()).where(running)),
        ("worker_slots", "Live slots.", select(slots.c.lane, func.count()).where(SLOT_IS_ALIVE)),
    ):
        values = dict.fromkeys(LANES_SERVED, 0.0)
        values.update(connection.execute(query.group_by(query.selected_columns[0])).all())
        gauge = GaugeMetricFamily(f"slipmap_{name}", meaning, labels=["lane"])
        for lane_name, value in values.items():
            gauge.add_metric([lane_name], value or 0)
        yield gauge


def _totals(connection: Connection) -> Iterator[Metric]:
    counters = {
        "ended": CounterMetricFamily(
            "slipmap_jobs_ended", "Jobs that have ended.", labels=["kind", "status"]
        ),
        "failure": CounterMetricFamily(
            "slipmap_job_failures", "Failures, retried ones included.", labels=["kind", "cause"]
        ),
    }
    stages = SummaryMetricFamily(
        "slipmap_job_stage_seconds",
        "Time in each stage of a finished job.",
        labels=["kind", "stage"],
    )
    for row in connection.execute(select(tallies)):
        if row.metric == "stage":
            stages.add_metric([row.kind, row.label], row.times, row.seconds)
        else:
            counters[row.metric].add_metric([row.kind, row.label], row.times)
    yield from (*counters.values(), stages)
