"""Write small inputs into the current folder, as other programs would."""

import zipfile
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from pyproj import Transformer

from slipmap_core.grid import Grid, Window

GRID = Grid(
    crs="EPSG:32633",
    west=500_000,
    north=5_001_000,
    cell_width_m=25,
    cell_height_m=25,
    rows=40,
    columns=60,
)


def at(row, column):
    """The x and y at a place on `GRID`, measured in cells: (0.5, 0.5) is the first centre."""
    return GRID.west + 25 * column, GRID.north - 25 * row


def lonlat(x, y):
    return Transformer.from_crs(GRID.crs, "EPSG:4326", always_xy=True).transform(x, y)


def box(top, left, bottom, right):
    return shapely.box(*at(bottom, left), *at(top, right))


def write_text(name, text, encoding="utf-8"):
    path = Path(name).absolute()
    path.write_bytes(text.encode(encoding))
    return path


def write_raster(name, values, prepare=None, **profile):
    values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    count, height, width = values.shape
    profile = {"crs": GRID.crs, "transform": GRID.transform, "dtype": values.dtype, **profile}
    with rasterio.open(name, "w", count=count, height=height, width=width, **profile) as file:
        if prepare:
            prepare(file)
        file.write(values)
    return Path(name).absolute()


def write_vector(name, geometries, columns=None, crs=GRID.crs, **options):
    columns = {title: np.asarray(values) for title, values in (columns or {}).items()}
    options = {"geometry_type": "Unknown", **options}
    if str(name).endswith(".gdb"):
        options["driver"] = "OpenFileGDB"
    wkb = shapely.to_wkb(np.array(geometries, object))
    pyogrio.raw.write(str(name), wkb, list(columns.values()), list(columns), crs=crs, **options)
    return Path(name).absolute()


def write_zip(name, entries):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content.read_bytes() if isinstance(content, Path) else content)
    return Path(name).absolute()


def whole(raster):
    return raster.read(Window(*(slice(0, side) for side in raster.shape)))


def grid_of(raster):
    west, _, _, north = raster.bounds
    return Grid(
        crs=raster.crs,
        west=west,
        north=north,
        cell_width_m=abs(raster.transform.a),
        cell_height_m=abs(raster.transform.e),
        rows=raster.shape[0],
        columns=raster.shape[1],
    )
