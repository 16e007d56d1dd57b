from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from PIL import Image

from slipmap_core.mapping import cog
from slipmap_core.mapping.legends import SUSCEPTIBILITY, Legend, class_legend
from tests.mapping.stacks import BREAKS, class_map, grid_of, read_cog


def noise(shape):
    values = np.random.default_rng(0).normal(0, 1e3, shape).astype(np.float32)
    values[values > 2e3] = np.nan
    return values


@pytest.mark.parametrize("compression", ["deflate", "zstd"])
@pytest.mark.parametrize("shape", [(1, 1), (512, 512), (513, 30), (3, 2100)])
def test_gdal_reads_back_every_bit_on_the_same_grid(tmp_path, shape, compression):
    values, grid, path = noise(shape), grid_of(shape), tmp_path / "map.tif"
    cog.write_cog(path, grid, values.__getitem__, SUSCEPTIBILITY, compression=compression)
    np.testing.assert_array_equal(read_cog(path), values)
    with rasterio.open(path) as raster:
        assert (raster.crs, raster.transform) == (grid.crs, grid.transform)
        assert np.isnan(raster.nodata)
        assert raster.compression.name == compression
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert {file.name for file in tmp_path.iterdir()} == {"map.tif", "map.qml"}


def test_overviews_hold_only_cells_of_the_raster(tmp_path):
    classes = np.random.default_rng(0).choice([0, 1, 5], (1100, 1301))
    path = class_map(tmp_path / "classes.tif", classes)
    for level, step in enumerate([2, 4]):
        np.testing.assert_array_equal(read_cog(path, overview_level=level), classes[::step, ::step])


def test_a_reader_other_than_gdal_sees_the_classes_in_colour(tmp_path):
    classes = np.random.default_rng(0).integers(1, 6, (600, 40))
    with Image.open(class_map(tmp_path / "classes.tif", classes)) as image:
        np.testing.assert_array_equal(
            image.convert("RGB"), class_legend(BREAKS).paint(classes)[..., :3]
        )


def test_a_file_too_large_for_classic_tiff_becomes_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(cog, "_CLASSIC_LIMIT", 1000)
    values, path = noise((600, 700)), tmp_path / "big.tif"
    cog.write_cog(path, grid_of(values.shape), values.__getitem__, SUSCEPTIBILITY)
    assert path.read_bytes()[:3] == b"II+"
    np.testing.assert_array_equal(read_cog(path), values)
    np.testing.assert_array_equal(read_cog(path, overview_level=0), values[::2, ::2])


def test_a_custom_crs_and_any_text_survive(tmp_path):
    crs = rasterio.CRS.from_proj4("+proj=laea +lat_0=46.5 +lon_0=8.25 +ellps=GRS80 +units=m")
    labels = ["Évora/2", '<b>"x" & y</b>', "花崗岩"]
    legend = Legend.listing("Géologie & <sols>", labels, ["#102030"] * 3, first=1)
    path, values = tmp_path / "geology.tif", np.ones((2, 2), np.uint8)
    cog.write_cog(path, grid_of((2, 2), crs=crs.to_wkt()), values.__getitem__, legend, nodata=0)
    with rasterio.open(path) as raster:
        assert raster.crs.to_dict() == crs.to_dict()
        assert Legend.from_tags(raster.tags()) == legend
    entries = ElementTree.parse(path.with_suffix(".qml")).iter("paletteEntry")
    assert [entry.get("label") for entry in entries] == labels
