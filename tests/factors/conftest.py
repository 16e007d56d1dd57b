import pytest
import rasterio

from slipmap_core.synthetic import generate


@pytest.fixture(scope="session")
def valleys(tmp_path_factory):
    """A synthetic area of several tiles and strips, none of them whole at the edges."""
    return generate(tmp_path_factory.mktemp("valleys"), 600, 530, seed=1)


@pytest.fixture
def heights(valleys):
    with rasterio.open(valleys.dem) as dem:
        return dem.read(1)
