"""Importing, resampling and inventories beside GDAL, and tables beside pandas."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio.raw
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling

from benchmarks.harness import WORK, Row, best_of, measure, measure_peer
from slipmap_core.grid import Grid
from slipmap_core.inputs.importing import import_layer
from slipmap_core.inputs.inventory import InventoryFilter
from slipmap_core.inputs.layer import Layer
from slipmap_core.inputs.reference import LayerReference
from slipmap_core.inputs.sources import Sources
from slipmap_core.spreadsheet import write_csv

FOLDER = WORK / "inputs"
DEM, DEGREES, SLIDES, TABLE = (
    FOLDER / name for name in ("dem.tif", "degrees.tif", "slides.gpkg", "samples.csv")
)
GRID = Grid(
    crs="EPSG:32633",
    west=450_000,
    north=5_200_000,
    cell_width_m=20,
    cell_height_m=20,
    rows=8832,
    columns=8832,
)
CORNER = GRID.model_copy(update={"rows": 4096, "columns": 4096})
POLYGONS, ROWS = 100_000, 300_000
REFERENCE = LayerReference(layer="layer")

Timed = tuple[float, Any]


def rows() -> Iterator[Row]:
    if not TABLE.exists():
        measure(_generate)
    ours, peer = measure(_import_raster), measure(_translate)
    assert ours.value == peer.value
    name = f"Import {GRID.size / 1e6:.0f}M synthetic cells from deflate"
    yield Row(
        name, ours, "GDAL copy + statistics", peer, note="ours also hashes, and starts a process"
    )

    ours, peer = measure(_warp), measure(_warp_with_gdal)
    apart = np.abs(ours.value - peer.value).max()
    assert apart < 0.5
    name = f"Reproject {CORNER.size / 1e6:.1f}M synthetic cells, bilinear"
    yield Row(name, ours, "GDAL, at its looser default", peer, 2, f"within {apart:.2f} m")

    ours, peer = measure(_inventory), measure(_inventory_with_gdal)
    apart = len(np.setxor1d(ours.value, peer.value))
    assert apart < len(peer.value) / 1000
    name = f"Place {POLYGONS:,} imported synthetic polygons"
    note = f"footprints differ in {apart} of {len(peer.value):,} cells"
    yield Row(name, ours, "shapely + rasterize", peer, 2, note)

    ours, peer = measure(_import_table), measure_peer("tables_pandas.py", "read", TABLE)
    assert np.isclose(ours.value, peer.value)
    name = f"a CSV of {ROWS:,} x 17 synthetic numbers"
    yield Row(f"Import {name}", ours, "pandas", peer, note="ours also hashes, and starts a process")

    with tempfile.TemporaryDirectory() as scratch:
        mine, theirs = Path(scratch, "ours.csv"), Path(scratch, "theirs.csv")
        ours = measure(_write_table, mine)
        peer = measure_peer("tables_pandas.py", "write", TABLE, theirs)
        assert np.array_equal(*(np.loadtxt(f, delimiter=",", skiprows=1) for f in (mine, theirs)))
    yield Row(f"Write {name}", ours, "pandas", peer, 2, "the same numbers")


def _generate() -> Timed:
    FOLDER.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    _write_hills(DEM, GRID.shape, GRID.crs, GRID.transform)
    _write_hills(DEGREES, (3000, 4200), "EPSG:4326", Affine(1 / 3600, 0, 14.3, 0, -1 / 3600, 47))
    west, south, east, north = GRID.bounds
    centres = rng.uniform((west, south), (east, north), (POLYGONS, 1, 2))
    turn = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    radii = rng.lognormal(3, 0.7, (POLYGONS, 1, 1)) * rng.uniform(0.6, 1, (POLYGONS, 20, 1))
    wkb = shapely.to_wkb(shapely.polygons(centres + radii * np.c_[np.cos(turn), np.sin(turn)]))
    pyogrio.raw.write(SLIDES, wkb, [], [], crs=GRID.crs, geometry_type="Polygon")
    write_csv(TABLE, _columns())
    return 0, None


def _write_hills(path: Path, shape: tuple[int, int], crs: str, transform: Affine) -> None:
    row, column = (np.arange(side, dtype=np.float32) for side in shape)
    heights = 900 + 300 * np.outer(np.sin(row / 170), np.cos(column / 230))
    profile = {"height": shape[0], "width": shape[1], "count": 1, "dtype": "float32"}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "nodata": -9999}
    with rasterio.open(path, "w", crs=crs, transform=transform, **profile, **layout) as file:
        file.write(heights, 1)


def _columns() -> dict[str, Any]:
    values = np.random.default_rng(0).normal(0, 500, (16, ROWS)).round(4)
    names = ["x", "y", *(f"factor{index}" for index in range(14))]
    return {"label": np.arange(ROWS) % 2, **dict(zip(names, values, strict=True))}


def _imported(path: Path, scratch: str) -> Sources:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    import_layer(path, folder)
    return Sources({"layer": Layer.open(folder)})


def _import_raster() -> Timed:
    with tempfile.TemporaryDirectory() as scratch:
        seconds, sources = best_of(2, lambda: _imported(DEM, scratch))
    info = sources.layer(REFERENCE).info
    return seconds, (info.min, info.max)


def _translate() -> Timed:
    def copy(target: Path) -> tuple[float, float]:
        rasterio.shutil.copy(DEM, target, tiled=True)
        with rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.open(target) as file:
            (statistics,) = file.stats()
        return statistics.min, statistics.max

    with tempfile.TemporaryDirectory() as scratch:
        return best_of(2, lambda: copy(Path(tempfile.mkdtemp(dir=scratch), "copy.tif")))


def _warp() -> Timed:
    with tempfile.TemporaryDirectory() as scratch:
        raster = _imported(DEGREES, scratch).raster(REFERENCE)
        return _by_window(lambda window: raster.warp(CORNER.within(window), "bilinear"))


def _warp_with_gdal() -> Timed:
    target = {"crs": GRID.crs, "transform": GRID.transform, "height": 4096, "width": 4096}
    with tempfile.TemporaryDirectory() as scratch:
        rasterio.shutil.copy(DEGREES, plain := Path(scratch, "plain.tif"), tiled=True)

        def warp(window: Any) -> Any:
            with WarpedVRT(file, resampling=Resampling.bilinear, **target) as warped:
                return warped.read(1, window=window.ranges)

        with rasterio.open(plain) as file:
            return _by_window(warp)


def _by_window(warp: Any) -> Timed:
    return best_of(2, lambda: np.array([warp(w)[::37, ::37].copy() for w in CORNER.windows()]))


def _inventory() -> Timed:
    with tempfile.TemporaryDirectory() as scratch:
        sources = _imported(SLIDES, scratch)
        return best_of(2, lambda: sources.inventory(REFERENCE, GRID, InventoryFilter()).footprint)


def _inventory_with_gdal() -> Timed:
    wkb = pyogrio.raw.read(SLIDES)[2]

    def place() -> Any:
        polygons = shapely.from_wkb(wkb)
        shapely.get_coordinates(shapely.point_on_surface(polygons))
        burnt = rasterize(
            polygons, GRID.shape, transform=GRID.transform, all_touched=True, dtype="uint8"
        )
        return np.flatnonzero(burnt)

    return best_of(1, place)


def _import_table() -> Timed:
    with tempfile.TemporaryDirectory() as scratch:
        seconds, sources = best_of(2, lambda: _imported(TABLE, scratch))
        return seconds, sources.table(REFERENCE).numbers("factor0").sum()


def _write_table(path: Path) -> Timed:
    columns = _columns()
    return best_of(2, lambda: write_csv(path, columns))
