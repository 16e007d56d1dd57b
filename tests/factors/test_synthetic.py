import numpy as np
import pyogrio
import rasterio
import shapely

from slipmap_core.factors.flow import Drainage
from slipmap_core.synthetic import generate


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


def geometries(path):
    return shapely.from_wkb(pyogrio.raw.read(path)[2])


def test_every_file_says_that_it_is_synthetic(valleys):
    for path in valleys.dem.parent.glob("*.tif"):
        with rasterio.open(path) as file:
            assert "SYNTHETIC" in file.tags()
    for path in valleys.dem.parent.glob("*.gpkg"):
        assert "SYNTHETIC" in pyogrio.read_info(path)["layer_metadata"]


def test_the_seed_alone_decides_the_area(tmp_path):
    first, again, other = (generate(tmp_path / str(n), 40, 70, n // 2, 25) for n in range(3))
    np.testing.assert_array_equal(read(first.law), read(again.law))
    assert shapely.equals(geometries(first.inventory), geometries(again.inventory)).all()
    assert (read(first.dem) != read(other.dem)).any()


def test_the_ground_drains_through_long_valleys(heights):
    drainage = Drainage.of(np.pad(heights, 1, constant_values=np.nan), 20, 20)
    assert (drainage.filled[1:-1, 1:-1] > heights + 1).mean() < 0.03
    assert drainage.d8_cells().max() > heights.size / 4


def test_landslides_follow_the_law_inside_the_boundary(valleys):
    points, law = geometries(valleys.inventory), read(valleys.law)
    cells = valleys.grid.cells_at(*shapely.get_coordinates(points).T)
    assert len(set(cells)) == 300
    assert shapely.contains(geometries(valleys.boundary)[0], points).all()
    # Cells drawn in proportion to the law have this mean.
    expected = (law**2).sum() / law.sum()
    assert abs(law.flat[cells].mean() / expected - 1) < 0.2
    assert read(valleys.geology_raster).all()
