import pytest

import slipmap
from slipmap_core.synthetic import generate


@pytest.fixture(scope="session")
def valley(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("valley"))


@pytest.fixture(scope="session")
def layers(valley):
    """The synthetic valley's files, as options of `slipmap.run`."""
    return {
        "dem": valley.dem,
        "inventory": valley.inventory,
        "boundary": valley.boundary,
        "factors": [valley.rainfall],
        "categorical": [valley.geology_raster],
    }


@pytest.fixture(scope="session")
def trained(layers, tmp_path_factory):
    """A quick experiment, which maps `gam`."""
    models = ["frequency_ratio", "gam"]
    return slipmap.run(**layers, models=models, mapped="gam", out=tmp_path_factory.mktemp("run"))


@pytest.fixture
def run(layers, tmp_path):
    """Run a logistic regression on the valley, with any option changed."""

    def run(out="out", **options):
        return slipmap.run(**{"models": ["logistic"], **layers, **options}, out=tmp_path / out)

    return run
