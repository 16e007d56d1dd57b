import pytest

from slipmap.service.backend import open_backend
from slipmap.service.settings import load_settings
from slipmap_core.synthetic import generate


@pytest.fixture(scope="session")
def area(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("area"), rows=120, columns=120, landslides=120)


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request, tmp_path, monkeypatch):
    """A database, store and queue in this process, with no API, sweeper or worker."""
    if request.param == "postgres":
        for name, value in request.getfixturevalue("servers").fresh_settings().items():
            monkeypatch.setenv(name, value)
    with open_backend(load_settings(data_dir=tmp_path / "data")) as backend:
        yield backend
