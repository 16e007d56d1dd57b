from dataclasses import dataclass
from functools import cache

import pytest

from slipmap_core.synthetic import SyntheticArea, generate
from tests.service.sending import QUICK, upload_area
from tests.service.stacks import Stack


@dataclass(frozen=True)
class Site:
    """A stack with one finished experiment."""

    stack: Stack
    area: SyntheticArea
    spec: dict
    job: dict

    @property
    def api(self):
        return self.stack.api

    def share(self, **settings):
        reply = self.api.post("/v1/shares", json=settings or {"job": self.job["id"]})
        assert reply.status_code == 201, reply.text
        return reply.json()


@pytest.fixture(scope="session")
def site_on(tmp_path_factory):
    area = generate(tmp_path_factory.mktemp("area"), rows=120, columns=120, landslides=120)

    @cache
    def site_on(stack):
        spec = upload_area(stack.api, area) | QUICK
        spec["boundary"] = stack.api.upload(area.boundary)["id"]
        job = stack.api.start("experiments", **spec, publish_factors=True, map_every_model=True)
        return Site(stack, area, spec, stack.api.finish(job))

    return site_on


@pytest.fixture
def site(site_on, stack):
    """On a local folder, and then on S3."""
    return site_on(stack)


@pytest.fixture
def local_site(site_on, embedded):
    return site_on(embedded)
