import itertools

import pytest

from slipmap import Client
from slipmap.schemas import KeySpec
from slipmap.service.idempotency import Caller
from slipmap.service.keys import create_key
from slipmap.service.submission import submit_layer
from slipmap.service.uploads import Tray
from slipmap_core.synthetic import generate
from tests.schedules.agency import Agency
from tests.schedules.receiver import receiving
from tests.service.conftest import backend  # noqa: F401
from tests.service.stacks import Stack


@pytest.fixture(scope="session")
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def valley(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("valley"), rows=120, columns=120, landslides=150)


@pytest.fixture(scope="session")
def agencies(request, tmp_path_factory, valley, receiver):
    """Return the one agency on each kind of stack. These stacks are apart, as names are moved."""
    made = {}

    def agency(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp(kind)
            servers = request.getfixturevalue("servers") if kind == "production" else None
            stack = Stack(folder, servers, webhook_hosts=receiver.host)
            request.addfinalizer(stack.close)
            client = stack.enter_context(Client(stack.start().url, stack.key))
            made[kind] = Agency(client, valley, folder)
            made[kind].stack = stack
        return made[kind]

    return agency


@pytest.fixture
def agency(request, agencies):
    """An agency whose rainfall is the area's own again."""
    agency = agencies(getattr(request, "param", "embedded"))
    agency.rain()
    return agency


@pytest.fixture
def caller(backend):  # noqa: F811
    return Caller(create_key(backend.database, KeySpec(name="test")).id)


@pytest.fixture
def upload(backend, caller, tmp_path):  # noqa: F811
    """Queue the import of some bytes under a name, on a backend that has no worker."""
    numbers = itertools.count()

    def upload(name, content=b"cells"):
        tray = Tray(tmp_path / f"tray{next(numbers)}")
        with tray.receive(f"{name}.tif") as append:
            append(content)
        return submit_layer(backend, caller, tray.only_layer("the test"), name)

    return upload
