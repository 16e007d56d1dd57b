"""Tiles of rasters whose every cell is known."""

from functools import partial

import numpy as np
import pytest
import rasterio
from pyproj import Transformer

from slipmap_core.grid import Grid, Window
from slipmap_core.mapping import cog
from slipmap_core.mapping.cog_reader import CogReader
from slipmap_core.mapping.legend_picture import legend_png
from slipmap_core.mapping.legends import (
    APPLICABILITY,
    HILLSHADE,
    PALETTE,
    SUSCEPTIBILITY,
    Legend,
    class_legend,
)
from slipmap_core.mapping.tiles import Tiles
from tests.tiles.drawing import colours, places, rgba, tile_at

CLASSES = class_legend([0.2, 0.4, 0.6, 0.8])
CODES = Legend.listing(
    "geology", ["Évora <b> " * 20] * 400, [f"#{40_000 * n:06x}" for n in range(1, 401)], first=1000
)
SHAPE = 700, 1100
NUMBERS = np.arange(np.prod(SHAPE), dtype=np.float32).reshape(SHAPE)


def grid_at(crs="EPSG:32717", lon=-79.1, lat=-4.0, cell_m=10):
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    rows, columns = SHAPE
    corner = {"west": x - cell_m * columns / 2, "north": y + cell_m * rows / 2}
    return Grid(
        crs=crs, **corner, cell_width_m=cell_m, cell_height_m=cell_m, rows=rows, columns=columns
    )


@pytest.fixture
def write(tmp_path):
    def write(values, legend=SUSCEPTIBILITY, nodata=np.nan, grid=None, **options):
        path = tmp_path / "raster.tif"
        cog.write_cog(path, grid or grid_at(), values.__getitem__, legend, nodata, **options)
        return Tiles(CogReader(partial(path.open, "rb", buffering=0)))

    return write


@pytest.mark.parametrize(
    ("nodata", "compression", "is_big"), [(np.nan, "deflate", False), (0, "zstd", True)]
)
def test_every_level_reads_as_gdal_reads_it(
    write, tmp_path, monkeypatch, nodata, compression, is_big
):
    if is_big:
        monkeypatch.setattr(cog, "_CLASSIC_LIMIT", 0)
    values = np.random.default_rng(0).uniform(0, 255, SHAPE)
    raster = write(values, nodata=nodata, compression=compression).raster
    assert raster.levels == 3
    for level in range(raster.levels):
        with rasterio.open(tmp_path / "raster.tif", overview_level=level - 1) as gdal:
            window = Window(slice(7, gdal.height), slice(100, gdal.width))
            expected = gdal.read(1, window=window.ranges)
        np.testing.assert_array_equal(raster.read(level, window), expected, strict=True)


@pytest.mark.parametrize(
    ("crs", "lon", "lat", "cell_m"),
    [
        ("EPSG:32717", -79.1, -4.0, 10),
        ("EPSG:23700", 18.5, 47.7, 1),  # Oblique, on another datum.
        ("EPSG:3035", 15.0, 52.0, 3000),  # A continent.
        ("EPSG:3413", 16.0, 78.5, 100),  # Turned far from north.
        ("EPSG:32760", 179.99, -16.8, 30),  # Across the 180th meridian.
    ],
)
def test_each_pixel_shows_the_ground_under_it_at_every_zoom(write, crs, lon, lat, cell_m):
    grid = grid_at(crs, lon, lat, cell_m)
    tiles = write(NUMBERS, grid=grid)
    full = tiles.full_zoom
    beyond = -lon if lon > 179 else lon
    for z, at in (full - 5, lon), (full - 2, beyond), (full, lon), (full + 3, beyond):
        tile = tile_at(at, lat, z)
        true, shown = grid.cells_at(*places(crs, *tile)), tiles.values(*tile)
        drawn = ~np.isnan(shown)
        assert (drawn != (true >= 0)).sum() <= 0.01 * drawn.sum()
        both = drawn & (true >= 0)
        apart = np.subtract(divmod(shown[both], SHAPE[1]), divmod(true[both], SHAPE[1]))
        assert np.abs(apart).max() <= max(2 ** (full - z), 1)
        if z >= full:
            assert (shown[both] == true[both]).mean() > 0.99


def test_the_bounds_and_zooms_frame_the_raster(write):
    tiles = write(NUMBERS)
    # 11 by 7 km, at 111 km a degree. A pixel is 19 m wide at zoom 13, and 9.5 m at 14.
    np.testing.assert_allclose(tiles.bounds, [-79.1496, -4.0317, -79.0504, -3.9683], atol=3e-4)
    assert tiles.full_zoom == 14
    np.testing.assert_allclose(tiles.centre, [-79.1, -4.0, 12], atol=1e-4)
    crossing = write(NUMBERS, grid=grid_at("EPSG:32760", -179.99, -16.8, 30))
    assert crossing.bounds[::2] == (-180, 180)
    assert crossing.centre[0] == pytest.approx(-179.99, abs=1e-3)


def test_a_class_map_seen_zoomed_out_shows_only_its_real_classes(write):
    tiles = write(np.random.default_rng(0).choice([1, 5], SHAPE), CLASSES, nodata=0)
    for z in range(8, 15):
        seen = colours(rgba(tiles.png(*tile_at(-79.1, -4.0, z))))
        assert seen == {PALETTE["very low"], PALETTE["very high"]}


def test_a_tile_off_the_map_is_transparent(write):
    tiles = write(NUMBERS)
    for tile in tile_at(-78.9, -4.0, 14), tile_at(100.9, 4.0, 5), (24, 0, 0), (0, 0, 0):
        pixels = rgba(tiles.png(*tile))
        assert pixels.shape == (256, 256, 4)
        assert not pixels[..., 3].any()


@pytest.mark.parametrize(
    ("legend", "nodata", "choices"),
    [
        (SUSCEPTIBILITY, np.nan, np.linspace(-0.1, 1.1, 999)),
        (CLASSES, 0, range(1, 6)),
        (APPLICABILITY, 255, [0, 1]),
        (HILLSHADE, 0, range(1, 256)),
        (CODES, np.nan, range(1000, 1400)),
    ],
)
def test_values_take_the_legends_colours_and_nodata_is_transparent(write, legend, nodata, choices):
    values = np.random.default_rng(0).choice([*choices], SHAPE).astype(np.float32)
    values[::3] = nodata
    tiles, tile = write(values, legend, nodata), tile_at(-79.1, -4.0, 15)
    shown, pixels = tiles.values(*tile), rgba(tiles.png(*tile))
    missing = np.isnan(shown) | (shown == nodata)
    assert 0.3 < missing.mean() < 0.37
    np.testing.assert_array_equal(pixels[..., 3], np.where(missing, 0, 255))
    # A PNG's palette has room for one shade fewer than a ramp has.
    slack = 3 if legend is SUSCEPTIBILITY else 0
    np.testing.assert_allclose(pixels[~missing], legend.paint(shown[~missing]) * 1.0, atol=slack)


@pytest.mark.parametrize("legend", [CLASSES, SUSCEPTIBILITY, CODES])
def test_a_legends_picture_has_its_colours_from_the_highest_down(legend):
    pixels = rgba(legend_png(legend))
    assert max(pixels.shape) < 1500
    bar = [tuple(one) for one in pixels[:, 20, :3].tolist()]
    ends = legend.swatches[0], legend.swatches[:60][-1]
    assert bar.index(ends[1].rgb) < bar.index(ends[0].rgb)
