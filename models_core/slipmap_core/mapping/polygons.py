"""A class map as polygons, for planners who work with vectors."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from slipmap_core.arrays import Bytes, Ints
from slipmap_core.grid import Window
from slipmap_core.progress import Tick, silent
from slipmap_core.settings import Record

if TYPE_CHECKING:
    from slipmap_core.inputs.features import Geometries
    from slipmap_core.mapping.published import Published

SHEET = 1024
"""Polygons are cut into sheets of this many cells a side. One class can wind through a whole
region, and no GIS draws a polygon with a million holes."""


class ClassPolygons(Record):
    name: str
    polygons: int
    km2: float


class Polygons(Record):
    classes: tuple[ClassPolygons, ...] = Field(description="What the file holds of each class.")


def write_polygons(
    classes: Path, path: Path, *, smallest_cells: int = 1, tick: Tick = silent
) -> Polygons:
    """Trace a classes.tif along its cells' sides into a GeoPackage, with `value`, `name` and `km2`.

    A patch of fewer than `smallest_cells`, which is at most `SHEET`, joins its largest neighbour.
    """
    import shapely

    from slipmap_core.mapping.geopackage import write_geopackage
    from slipmap_core.mapping.published import Published

    raster = Published.open(classes)
    grid, names = raster.grid, np.array(["", *raster.labels], object)
    counts, areas = np.zeros(len(names), np.int64), np.zeros(len(names))
    sheets = grid.windows(SHEET, SHEET)
    path.parent.mkdir(parents=True, exist_ok=True)
    for done, sheet in enumerate(sheets):
        polygons, values = _trace(_sieved(raster, sheet, smallest_cells))
        km2 = shapely.area(polygons) * grid.cell_km2
        corner, cell = (
            (sheet.columns.start, sheet.rows.start),
            (grid.cell_width_m, -grid.cell_height_m),
        )
        points = (shapely.get_coordinates(polygons) + corner) * cell + (grid.west, grid.north)
        columns = {"value": values, "name": names[values], "km2": km2}
        placed = shapely.set_coordinates(polygons, points)
        write_geopackage(path, placed, columns, grid.crs, append=done > 0)
        counts += np.bincount(values, minlength=len(names))
        areas += np.bincount(values, km2, len(names))
        tick((done + 1) / len(sheets))
    rows = zip(names[1:], counts[1:], areas[1:], strict=True)
    return Polygons(classes=tuple(ClassPolygons(name=a, polygons=b, km2=c) for a, b, c in rows))


def _sieved(raster: "Published", sheet: Window, smallest_cells: int) -> Bytes:
    """Read a sheet, with margin enough that a patch on its edge is seen to be large if it is."""
    from rasterio.features import sieve

    margin = smallest_cells - 1
    around = Window(
        *(
            slice(max(side.start - margin, 0), min(side.stop + margin, cells))
            for side, cells in zip(sheet, raster.grid.shape, strict=True)
        )
    )
    values = raster.read(around)
    if margin:
        values = sieve(values, min(smallest_cells, values.size - 1) or 1, mask=values > 0)
    top, left = sheet.rows.start - around.rows.start, sheet.columns.start - around.columns.start
    return values[top : top + sheet.shape[0], left : left + sheet.shape[1]]


def _trace(values: Bytes) -> tuple["Geometries", Ints]:
    """Return each patch, in columns and rows, and its class."""
    import shapely
    from rasterio.features import shapes

    points: list[tuple[float, float]] = []
    ring_ends, polygon_ends, classes = [0], [0], []
    for shape, value in shapes(values, values > 0):
        for ring in shape["coordinates"]:
            points += ring
            ring_ends.append(len(points))
        polygon_ends.append(len(ring_ends) - 1)
        classes.append(value)
    offsets = np.array(ring_ends), np.array(polygon_ends)
    corners = np.array(points).reshape(-1, 2)
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, offsets)
    return polygons, np.array(classes, np.int64)
