"""Published files, against readings that were made with other programs."""

import numpy as np
import pytest
import shapely
from pyproj import CRS

from slipmap_core.errors import InputError
from slipmap_core.inputs.crs import LONLAT, apply, bounds_in
from slipmap_core.inputs.inventory import InventoryFilter
from slipmap_core.inputs.records import Records
from slipmap_core.inputs.sample_table import read_sample_table
from tests.inputs.files import grid_of, whole

# The shape, EPSG code (0 for a CRS with none), valid cells, minimum and maximum.
RASTERS = {
    "pixel_per_line_comma.asc": ((12, 15), None, 180, 0, 3450),
    "nodata_nan.asc": ((2, 3), None, 5, -1, 3),
    "float_nan.tif": ((2, 3), None, 5, -1.88, 1.41),
    "na.tif": ((10, 10), 4326, 99, 0.0101, 0.9907),
    "float_raster_with_nodata.tif": ((12, 13), 0, 98, 0, 0.25),
    "inverted_lat.tif": ((360, 720), 4326, 0, None, None),
    "made_south_up_dem.tif": ((100, 120), 32717, 12_000, 1928.318, 2416.515),
    "geomatrix.tif": ((20, 20), 32611, 400, 74, 255),
    "cog_scale.tif": ((256, 256), 0, 65_530, 999.9106, 1001.3413),
    "cog_uint8_rgb_mask.tif": ((256, 256), 4326, 49_152, 1, 1),
    "cog_uint8_rgba.tif": ((256, 256), 4326, 49_152, 1, 1),
    "lc.tif": ((46, 84), 5070, 3864, 0, 95),
    "cog_dateline.tif": ((2355, 2325), 32660, 5_475_375, 1, 63014),
    "olinda_dem_utm25s.tif": ((111, 111), 0, 12_321, -1, 88),
    "elev.tif": ((90, 95), 4326, 4608, 141, 547),
    "N10W110.hgt.zip": ((1201, 1201), 4326, 1_442_401, 0, 9),
}
VECTORS = {
    "nybb_16a.zip": (5, "EPSG:2263", [{"polygon": 5}]),
    "null_geom.geojson": (2, LONLAT, [{"line": 1}]),
    "curvepolygon.gpkg": (1, LONLAT, [{"polygon": 1}]),
    "multisurface.gpkg": (1, LONLAT, [{"polygon": 1}]),
    "made_two_layers.gpkg": (176, "EPSG:32717", [{"polygon": 1}, {"point": 175}]),
    "placemark_in_root_and_subfolder.kml": (2, LONLAT, [{"line": 1}, {"line": 1}]),
}


@pytest.fixture
def raster(source, real_data):
    def raster(name, **overrides):
        sources, reference = source(real_data / name, "EPSG:32633", **overrides)
        return sources.rasters(reference)[0]

    return raster


@pytest.mark.parametrize("name", RASTERS)
def test_awkward_rasters(source, real_data, name):
    shape, epsg, valid, low, high = RASTERS[name]
    sources, reference = source(real_data / "formats" / name, "EPSG:32633")
    info, values = sources.layer(reference).info, whole(sources.rasters(reference)[0])
    assert (info.shape, info.valid_cells, np.isfinite(values).sum()) == (shape, valid, valid)
    assert (info.min, info.max) == pytest.approx((low, high), abs=5e-4)
    if valid:
        assert (np.nanmin(values), np.nanmax(values)) == pytest.approx((low, high), abs=5e-4)
    assert (info.crs is None) == (epsg is None)
    if epsg:
        assert CRS(info.crs).to_epsg() == epsg


def test_what_is_special_about_each(raster, load, real_data):
    commas = raster("formats/pixel_per_line_comma.asc")
    assert commas.bounds == (100_000, 650_000, 100_750, 650_600)
    assert whole(commas).sum() == pytest.approx(62487.71)
    south_up = raster("formats/made_south_up_dem.tif")
    cell = grid_of(south_up).cells_at(np.array([712967.73]), np.array([9559016.76]))
    assert south_up.warp(grid_of(south_up), "bilinear").flat[cell] == pytest.approx([2118.76])
    ends = np.array([0.5, 19.5])
    x, y = apply(raster("formats/geomatrix.tif").transform, ends, ends)
    assert [*x, *y] == pytest.approx([1841000, 1840933.5, 1144000, 1143876.5], abs=0.01)
    second = whole(raster("formats/cog_scale.tif", band=2))
    assert (np.nanmin(second), np.nanmax(second)) == pytest.approx((1999.106, 2013.413))
    assert len(load(real_data / "formats/cog_uint8_rgba.tif").info.bands) == 3
    cover = raster("formats/lc.tif", nodata=0)
    assert (np.isfinite(whole(cover)).sum(), len(cover.categories)) == (1249, 13)
    assert (cover.categories[0], cover.titles[0], cover.categories[-1]) == (
        "11",
        "Open Water",
        "95",
    )
    across = raster("formats/cog_dateline.tif")
    expected = (177.9986, 50.5819, 360 - 178.5138, 52.7737)
    assert bounds_in(LONLAT, across.bounds, across.crs) == pytest.approx(expected, abs=1e-3)
    assert (whole(raster("formats/N10W110.hgt.zip")) > 0).sum() == 474
    with pytest.raises(InputError, match="ground control points"):
        raster("formats/cog_gcps_ovr.tif")


@pytest.mark.parametrize("name", VECTORS)
def test_awkward_vectors(load, real_data, name):
    info = load(real_data / "formats" / name).info
    assert (info.features, info.crs, [one.geometries for one in info.sublayers]) == VECTORS[name]


def test_curves_and_feet(source, load, real_data):
    curve, surface = (
        load(real_data / f"formats/{n}.gpkg") for n in ("curvepolygon", "multisurface")
    )
    assert curve.info.bounds == pytest.approx((-128.968, 51.414, -122.033, 55.364), abs=1e-3)
    assert surface.info.bounds == pytest.approx((-95.297, 53.070, -73.707, 63.366), abs=1e-3)
    sources, reference = source(real_data / "formats/nybb_16a.zip")
    boroughs = Records.choose(sources.layer(reference), reference, ["polygon"]).geometries()
    assert shapely.area(boroughs).sum() == pytest.approx(8_429_911_573)


@pytest.mark.parametrize(
    ("area", "dem", "slides", "read", "used", "footprint"),
    [
        ("ecuador_rbsf", "dem.tif", "lsl.csv", 350, 175, 175),
        ("korea_dem_points", "DEM.zip", "Landslides_updated.shp", 842, 842, 842),
        ("hungary_gerecse", "SRTM31_EG_GF_m.sdat", "scarps.sdat", 41, 41, 4997),
        (
            "pakistan_balakot",
            "AW3D30.tif",
            "landslides.shp",
            3820,
            3700,
            pytest.approx(26_387, abs=5),
        ),
    ],
)
def test_inventories(source, raster, real_data, area, dem, slides, read, used, footprint):
    sources, reference = source(real_data / area / slides)
    inventory = sources.inventory(reference, grid_of(raster(f"{area}/{dem}")), InventoryFilter())
    assert (len(inventory.record), len(inventory.footprint)) == (read, footprint)
    assert len(inventory.cells) >= used


def test_a_malformed_prj_is_found_out_by_a_sound_one(raster):
    grid = grid_of(raster("hungary_gerecse/fdt100_14k.sdat"))
    with pytest.raises(InputError, match=r"0\.39°N 18\.69°E.* 47\.71°N 18\.51°E"):
        raster("hungary_gerecse/scarps.sdat").require_overlap(grid)
    righted = raster("hungary_gerecse/scarps.sdat", crs="EPSG:23700")
    assert (righted.warp(grid, "nearest") > 0).sum() == 4997


def test_the_hong_kong_table(source, real_data):
    table = read_sample_table(*source(real_data / "table_hongkong/samples_HK_noTS.csv"))
    assert (table.values.shape, table.label.sum()) == ((14, 17_093), 8459)
    special = {one.name: one.scale for one in table.variables if one.scale != "continuous"}
    assert special == {"land use": "categorical", "lithology": "categorical", "aspect": "circular"}
