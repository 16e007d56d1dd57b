"""Running services for any suite. The shared ones last the session, so leave them as found."""

from contextlib import ExitStack

import pytest

from tests.service.production import running_servers
from tests.service.stacks import Stack


@pytest.fixture(scope="session")
def servers():
    """Postgres, Redis and SeaweedFS. A test that stops one must start it again."""
    with running_servers() as servers:
        yield servers


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("embedded")) as stack:
        yield stack.start()


@pytest.fixture(scope="session")
def production(tmp_path_factory, servers):
    with Stack(tmp_path_factory.mktemp("production"), servers) as stack:
        yield stack.start()


@pytest.fixture(scope="session", params=["embedded", "production"])
def stack(request):
    """Each of the two shared stacks in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def new_stack(request, tmp_path_factory):
    """Make a stack for one test, not yet started: `new_stack("production", lease_seconds=3)`."""
    with ExitStack() as stacks:

        def make(kind="embedded", **settings):
            servers = request.getfixturevalue("servers") if kind == "production" else None
            return stacks.enter_context(Stack(tmp_path_factory.mktemp(kind), servers, **settings))

        yield make
