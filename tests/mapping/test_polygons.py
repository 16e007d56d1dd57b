import numpy as np
import pyogrio.raw
import pytest
import shapely
from rasterio.features import rasterize

from slipmap_core.mapping import polygons
from tests.mapping.stacks import class_map, grid_of


@pytest.fixture(autouse=True)
def small_sheets(monkeypatch):
    monkeypatch.setattr(polygons, "SHEET", 16)


def traced(folder, classes, **options):
    """Return the summary, and the polygons burnt back into a raster."""
    path, grid = folder / "classes.gpkg", grid_of(classes.shape)
    summary = polygons.write_polygons(class_map(folder / "classes.tif", classes), path, **options)
    _, _, wkb, (values, *_) = pyogrio.raw.read(path)
    shapes = shapely.from_wkb(wkb)
    assert shapely.is_valid(shapes).all()
    assert len(shapes) == sum(one.polygons for one in summary.classes)
    return summary, rasterize(
        zip(shapes, values, strict=True), grid.shape, transform=grid.transform
    )


def test_the_polygons_cover_exactly_the_cells_of_their_class(tmp_path):
    classes = np.random.default_rng(0).choice([0, 1, 2, 5], (30, 40), p=[0.1, 0.6, 0.2, 0.1])
    classes[:16, :16] = classes[16:, 32:] = 0
    for _ in range(2):  # The second replaces the first.
        summary, burnt = traced(tmp_path, classes)
    np.testing.assert_array_equal(burnt, classes)
    km2 = np.bincount(classes.ravel())[1:] / 1e4
    assert [one.km2 for one in summary.classes] == pytest.approx(km2)


def test_small_patches_join_their_neighbour_but_one_cut_by_a_sheet_does_not(tmp_path):
    expected = np.ones((20, 30), int)
    expected[3, 14:18], expected[10, 10] = 5, 0
    speckled = expected.copy()
    speckled[7, 15:18] = 4
    np.testing.assert_array_equal(traced(tmp_path, speckled, smallest_cells=4)[1], expected)
