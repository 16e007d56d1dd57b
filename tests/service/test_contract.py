"""Schemathesis makes requests, good and bad, from the OpenAPI document. No reply may stray from it.

The server is in this process, on loopback. It runs none of their jobs, and allows no webhook.
`SLIPMAP_TEST_EXAMPLES=50 pytest --timeout=0` searches for longer.
"""

import json
import os
from contextlib import ExitStack
from functools import cache

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from slipmap.service.backend import open_backend
from slipmap.service.keys import first_key
from slipmap.service.settings import load_settings
from slipmap.service.sweeper import sweeping
from slipmap_api.server import listen, serving
from slipmap_worker.worker import working
from tests.service.programs import eventually
from tests.service.sending import QUICK, upload_area
from tests.service.stacks import Api

pytestmark = pytest.mark.xdist_group("contract")

EXAMPLES = int(os.environ.get("SLIPMAP_TEST_EXAMPLES", 4))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


def populate(api, area):
    """Make one of everything, and return what leads to them: ids, other parts of paths, fields."""
    layers = upload_area(api, area)
    experiment = api.finish(api.start("experiments", **layers, **QUICK))["id"]
    work = {"cron": "0 0 1 1 *", "map": {"experiment": experiment}}
    schedule = api.post("/v1/schedules", json=work).raise_for_status().json()["id"]
    api.post(f"/v1/schedules/{schedule}/runs", json={})
    eventually(lambda: api.get(f"/v1/schedules/{schedule}/latest").is_success)
    remap = api.json("/v1/maps")["items"][0]["id"]
    analysis = api.finish(api.start("analyses", kind="change", before=experiment, after=remap))
    share = api.post("/v1/shares", json={"job": experiment}).raise_for_status().json()
    run = api.json(f"/v1/schedules/{schedule}/runs")["items"][0]["id"]
    ids = {"layers": layers["dem"], "experiments": experiment, "maps": remap, "jobs": experiment}
    ids |= {"analyses": analysis["id"], "schedules": schedule, "shares": share["id"]}
    ids |= {"keys": api.new_key("read")["id"], "webhooks": "0" * 32}
    others = {
        "token": share["url"].rpartition("/")[2],
        "name": "classes.tif",
        "run_id": run,
        "number": 1,
    }
    fields = dict.fromkeys(("experiment", "map", "job", "before", "after"), experiment)
    return (
        ids,
        others,
        fields | layers | {"schedule": schedule, "cron": work["cron"], "timezone": "UTC"},
    )


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def service(request, tmp_path_factory, area):
    with ExitStack() as held:
        if request.param == "postgres":
            environment = held.enter_context(pytest.MonkeyPatch.context())
            database_url = request.getfixturevalue("servers").fresh_settings()
            environment.setenv("SLIPMAP_DATABASE_URL", database_url["SLIPMAP_DATABASE_URL"])
        unlimited = {"creates_per_minute": 10**7, "max_queued_jobs": 10**6}
        chosen = load_settings(
            data_dir=tmp_path_factory.mktemp("data"), api_key="k" * 32, **unlimited
        )
        assert not chosen.webhook_hosts
        backend = held.enter_context(open_backend(chosen))
        url = held.enter_context(serving(backend, listen("127.0.0.1", 0)))
        api = held.enter_context(Api(url, first_key(backend.database, chosen)))
        with sweeping(backend), working(backend, ["long"]):
            real = populate(api, area)
        yield api, real


@cache
def cases_of(document):
    """Making the requests costs more than answering them, so both databases get the same ones."""
    found = []
    search = settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    for result in schemathesis.openapi.from_dict(json.loads(document)).get_all_operations():
        for mode in GenerationMode:

            @search
            @given(result.ok().as_strategy(generation_mode=mode))
            def collect(case):
                found.append(case)

            try:
                collect()
            except Unsatisfiable:  # Some routes take nothing that could be wrong.
                assert mode == GenerationMode.NEGATIVE
    # Deleting comes last, or the other requests would find nothing.
    return sorted(found, key=lambda case: case.method == "DELETE")


def aimed(case, ids, others, fields):
    """Point a request at items that exist. Random ids would get no further than 404."""
    known = others | {"id": ids.get(case.path.removeprefix("/v1/").partition("/")[0])}

    def with_fields(given):
        if not isinstance(given, dict):
            return given
        return given | {key: fields[key] for key in fields if isinstance(given.get(key), str)}

    return case.operation.Case(
        path_parameters={key: known.get(key, given) for key, given in case.path_parameters.items()},
        query=with_fields(case.query),
        body=with_fields(case.body) if case.media_type == "application/json" else case.body,
        media_type=case.media_type,
    )


def test_no_request_gets_a_500_or_a_reply_off_the_schema(service):
    api, real = service
    cases, answered = cases_of(api.get("/openapi.json").text), set()
    with requests.Session() as session:
        session.trust_env = False
        key = {"Authorization": api.headers["authorization"]}
        for made in cases:
            for case in made, aimed(made, *real):
                reply = case.call(str(api.base_url), session, key, allow_redirects=False)
                case.validate_response(reply, checks=CHECKS)
                if reply.status_code < 300:
                    answered.add(case.operation.label)
    reads = {case.operation.label for case in cases if case.method == "GET"}
    assert {label for label in reads - answered if "/webhooks/" not in label} == set()
