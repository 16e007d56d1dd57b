import tempfile
from pathlib import Path

import pytest

from slipmap_core.inputs.confinement import Order, Reader
from slipmap_core.inputs.formats import sidecars_of
from slipmap_core.inputs.layer import Layer
from slipmap_core.inputs.reference import LayerReference
from slipmap_core.inputs.sources import Sources


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Import a file through the real confined reader, which is started once for all tests."""
    scratch = tmp_path_factory.mktemp("layers")
    with Reader(scratch) as reader:

        def load(path):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            reader.read(Order(path, sidecars_of(path), sha256=""), folder)
            return Layer.open(folder)

        yield load


@pytest.fixture(scope="session")
def source(load):
    """Return `Sources` that hold one file, and a reference to it with the given overrides."""

    def source(path, default_crs=None, **overrides):
        sources = Sources({path.name: load(path)}, default_crs)
        return sources, LayerReference(layer=path.name, **overrides)

    return source


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
