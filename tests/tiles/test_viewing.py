"""A finished job's tiles and readings, as viewers ask for them."""

import csv
import io

import numpy as np
import pytest
import rasterio
from owslib.wmts import WebMapTileService
from pyproj import Transformer
from rasterio.vrt import WarpedVRT

from slipmap import Client
from slipmap_core.mapping.legends import CHANGE, Legend
from tests.service.sending import pixels, refusal
from tests.tiles.drawing import EDGE_M, colours, middle_tile, rgba, tile_url

pytestmark = pytest.mark.xdist_group("tiles")


def warped_by_gdal(content, z, x, y):
    side_m = 2 * EDGE_M / 2**z
    onto = rasterio.Affine(
        side_m / 256, 0, x * side_m - EDGE_M, 0, -side_m / 256, EDGE_M - y * side_m
    )
    with (
        rasterio.MemoryFile(content) as file,
        file.open() as raster,
        WarpedVRT(raster, crs=3857, transform=onto, width=256, height=256, tolerance=1e-6) as tile,
    ):
        values = tile.read(1, masked=True).astype(np.float32).filled(np.nan)
        return Legend.from_tags(raster.tags()).paint(values)


def test_every_raster_is_drawn_as_gdal_warps_it(site):
    rasters = site.api.json(f"{site.job['url']}/tiles")["rasters"]
    assert rasters.keys() == {name[:-4] for name in site.job["files"] if name.endswith(".tif")}
    assert rasters.keys() > {"classes", "hillshade", "factors/slope", "maps/logistic/classes"}
    z, x, y = tile = middle_tile(site.area.grid)
    for name, links in rasters.items():
        drawn = rgba(site.api.get(links["tiles_url"].format(z=z, x=x, y=y)).content).astype(int)
        expected = warped_by_gdal(site.api.get(links["file_url"]).content, *tile)
        assert expected[..., 3].mean() > 50
        drawn[drawn[..., 3] == 0] = 0
        assert (np.abs(drawn - expected).max(axis=2) <= 3).mean() > 0.999, name


def test_a_finished_jobs_tiles_never_change(local_site):
    api, job, tile = local_site.api, local_site.job, middle_tile(local_site.area.grid)
    first = api.get(tile_url(job["url"], "classes", tile))
    assert first.headers["cache-control"] == "private, max-age=31536000, immutable"
    assert api.get(tile_url(job["url"], "classes.tif", tile)).content == first.content
    assert api.get(first.url, headers={"If-None-Match": first.headers["etag"]}).status_code == 304


def test_what_cannot_be_drawn_is_refused_with_the_reason(local_site):
    api, url = local_site.api, local_site.job["url"]
    for name in "nothing", "scores.json", "factors":
        assert "it has classes, " in refusal(api.get(tile_url(url, name, (0, 0, 0))), 404)
    for tile in (3, 8, 0), (3, 0, -1):
        assert "from 0 to 7" in refusal(api.get(tile_url(url, "classes", tile)), 404)
    assert "24" in refusal(api.get(tile_url(url, "classes", (25, 0, 0))), 422)
    assert "no job" in refusal(api.get("/v1/jobs/nothing/tiles"), 404)
    assert api.json(f"/v1/jobs/{local_site.spec['dem']}/tiles")["rasters"] == {}


def test_tilejson_behind_a_proxy_has_public_urls_and_the_maps_bounds(local_site):
    job, grid = local_site.job, local_site.area.grid
    proxy = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "maps.example"}
    proxy["X-Forwarded-Prefix"] = "/slides"
    reply = local_site.api.get(f"{job['url']}/tiles/factors/slope/tilejson.json", headers=proxy)
    described = reply.json()
    public = f"https://maps.example/slides/v1/jobs/{job['id']}"
    assert described["tiles"] == [public + "/tiles/factors/slope/{z}/{x}/{y}.png"]
    bounds = rasterio.warp.transform_bounds(grid.crs, 4326, *grid.bounds)
    np.testing.assert_allclose(described["bounds"], bounds, atol=1e-6)
    assert (described["tilejson"], described["maxzoom"]) == ("3.0.0", 13)
    wmts = local_site.api.get(f"{job['url']}/wmts/1.0.0/WMTSCapabilities.xml", headers=proxy).text
    assert f'template="{public}/tiles/classes/' in wmts
    assert "127.0.0.1" not in wmts


def test_owslib_reads_the_wmts_service_with_its_legend(site):
    share, (z, x, y) = site.share(), middle_tile(site.area.grid)
    service, nobody = WebMapTileService(share["wmts_url"]), site.stack.client()
    assert service.contents.keys() == nobody.json(share["url"])["rasters"].keys()
    for name in "maps/logistic/susceptibility", "classes":
        tile = service.gettile(layer=name, tilematrix=str(z), row=y, column=x).read()
        assert tile == site.api.get(tile_url(site.job["url"], name, (z, x, y))).content
    legend = nobody.json(f"{share['url']}/tiles/classes/legend.json")
    listed = {swatch["colour"] for swatch in legend["swatches"]}
    picture = nobody.get(service["classes"].styles["default"]["legend"]).content
    assert colours(rgba(tile)) <= listed <= colours(rgba(picture))


def test_gdal_finds_each_place_at_the_right_spot_of_the_wmts_service(local_site):
    grid, classes = local_site.area.grid, pixels(local_site.api, local_site.job, "classes.tif")
    legend = local_site.api.json(f"{local_site.job['url']}/tiles/classes/legend.json")
    cells = np.random.default_rng(0).choice(np.flatnonzero(classes), 20)
    spots = Transformer.from_crs(grid.crs, 3857, always_xy=True).transform(*grid.centres(cells))
    address = f"WMTS:{local_site.share()['wmts_url']},layer=classes,zoom_level=15"
    with rasterio.Env(GDAL_ENABLE_WMS_CACHE="NO"), rasterio.open(address) as service:
        seen = list(service.sample(np.transpose(spots)))
    np.testing.assert_array_equal(seen, Legend(**legend).paint(classes.flat[cells]))


def test_gdal_reads_a_cog_in_place_with_a_key_or_a_share_link(site):
    expected, shared = pixels(site.api, site.job), site.share()["url"]
    with_key = {"GDAL_HTTP_HEADERS": f"Authorization: Bearer {site.stack.key}"}
    for base, options in (site.job["url"], with_key), (shared, {}):
        with (
            rasterio.Env(**options),
            rasterio.open(f"/vsicurl/{base}/files/susceptibility.tif") as cog,
        ):
            np.testing.assert_array_equal(cog.read(1), expected)


def test_a_point_gives_the_cell_under_it_or_nulls(site):
    grid, names = site.area.grid, ("susceptibility", "classes", "uncertainty", "applicability")
    rasters = [pixels(site.api, site.job, f"{name}.tif").ravel() for name in names]
    scored, unscored = np.flatnonzero(rasters[1]), np.flatnonzero(rasters[1] == 0)
    cells = np.r_[np.random.default_rng(0).choice(scored, 10), unscored[0]]
    to_lonlat = Transformer.from_crs(grid.crs, 4326, always_xy=True)
    *places, outside_boundary = np.transpose(to_lonlat.transform(*grid.centres(cells))).tolist()
    labels = [None, "very low", "low", "moderate", "high", "very high"]
    with Client(site.stack.url, site.stack.key) as client:
        for cell, place in zip(cells, places, strict=False):
            point = client.point(site.job["id"], *place)
            read = [point.score, point.class_value, point.uncertainty, point.applicable]
            assert read == [raster[cell] for raster in rasters]
            assert point.class_name == labels[point.class_value]
        for place in outside_boundary, (-165, -46), (105, 0), (0, 90):
            assert set(dict(client.point(site.job["id"], *place)).values()) == {None}


def test_landslides_come_in_lonlat_and_are_thinned_to_the_limit(site):
    url = f"{site.job['url']}/landslides.geojson"
    rows = list(csv.DictReader(io.StringIO(site.api.get(site.job["files"]["inventory.csv"]).text)))
    whole, thinned = site.api.json(url), site.api.json(url, limit=50)
    to_grid = Transformer.from_crs(4326, site.area.grid.crs, always_xy=True)
    for row, feature in zip(rows, whole["features"], strict=True):
        place = to_grid.transform(*feature["geometry"]["coordinates"])
        assert place == pytest.approx((float(row["x"]), float(row["y"])), abs=0.02)
        assert (feature["properties"]["type"], feature["properties"]["used"]) == (row["type"], True)
    assert whole["total"] == thinned["total"] == 120
    assert thinned["features"] == whole["features"][::4]


def test_stable_ground_is_no_landslide_and_a_change_map_has_tiles(local_site, tmp_path):
    api, first = local_site.api, local_site.job
    features = api.json(f"{first['url']}/landslides.geojson")["features"]
    places = ["{},{}".format(*feature["geometry"]["coordinates"]) for feature in features]
    labelled = [f"{place},{int(row >= 30)}" for row, place in enumerate(places[:90])]
    (tmp_path / "mixed.csv").write_text("\n".join(["lon,lat,landslide", *labelled, ",,1"]))
    (tmp_path / "later.csv").write_text("\n".join(["lon,lat", *places[90:]]))
    mixed, later = (api.upload(tmp_path / name)["id"] for name in ("mixed.csv", "later.csv"))
    spec = {"inventory": mixed, "validation": {"kind": "independent", "inventory": later}}
    second = api.finish(api.start("experiments", **local_site.spec | spec))
    shown = api.json(f"{second['url']}/landslides.geojson")["features"]
    assert [one["geometry"] for one in shown] == [one["geometry"] for one in features[30:]]
    assert [one["properties"]["held_out_set"] for one in shown] == [False] * 60 + [True] * 30

    change = api.finish(
        api.start("analyses", kind="change", before=first["id"], after=second["id"])
    )
    z, x, y = middle_tile(local_site.area.grid)
    tile = api.get(local_site.share(job=change["id"])["tiles_url"].format(z=z, x=x, y=y))
    assert set() < colours(rgba(tile.content)) <= {swatch.colour for swatch in CHANGE.swatches}
    assert "it has change" in refusal(api.get(f"{change['url']}/point?lon=14&lat=46"), 404)
