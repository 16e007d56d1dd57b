"""Exactly how much of each polygon, line or point lies on each class of a map."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import FeatureSource, JSONFeature
from exactextract.raster import NumPyRasterSource

from slipmap_core.arrays import Bytes, Doubles, Ints
from slipmap_core.compiled import kernel
from slipmap_core.grid import Window
from slipmap_core.inputs.features import Geometries
from slipmap_core.inputs.geometries import single_parts
from slipmap_core.mapping.classes import NAMES
from slipmap_core.mapping.published import Published
from slipmap_core.progress import Tick
from slipmap_core.threads import in_parallel

_WINDOW = 1024
_COLUMNS = 1 + len(NAMES)
_NUDGE = 0.71e-8, 1.13e-8
"""Of a cell. exactextract 0.3 can miss a whole cell when a vertex lies exactly on its corner, and
crashes on a hole that exactly touches the raster. Zones traced from a grid do both."""


class _Sheet(NamedTuple):
    """One window's classes."""

    values: Bytes
    corner: tuple[int, int]
    """Its first column and row."""
    cell_width_m: float
    cell_height_m: float


def measure(classes: Published, geometries: Geometries, tick: Tick) -> Doubles:
    """Return (geometries, 1 + classes) square metres, metres or points; column 0 is unmapped.

    A collection is measured by its parts of the highest dimension. A point or a line on the side
    of a cell belongs to the cell east or south of it.
    """
    grid = classes.grid
    parts, owners = _measured_parts(geometries)
    dimensions = shapely.get_dimensions(parts)
    lengths = shapely.length(parts)
    whole = np.choose(dimensions, [1, lengths, shapely.area(parts)])
    rounding = 1e-6 * np.choose(dimensions, [0, lengths, lengths * grid.cell_width_m])
    # In columns and rows, every window's sides are whole numbers, so nothing is counted twice.
    origin, cell = (grid.west, grid.north), (grid.cell_width_m, -grid.cell_height_m)
    parts = shapely.transform(parts, lambda points: (points - origin) / cell)
    index = shapely.STRtree(parts)

    def in_window(window: Window) -> tuple[Ints, Doubles]:
        (top, bottom), (left, right) = window.ranges
        near = np.sort(index.query(shapely.box(left, top, right, bottom)))
        found = np.zeros((len(near), _COLUMNS))
        if len(near):
            sheet = _Sheet(classes.read(window), (left, top), grid.cell_width_m, grid.cell_height_m)
            for dimension in np.unique(dimensions[near]):
                chosen, method = dimensions[near] == dimension, (_points, _lines, _areas)[dimension]
                found[chosen] = method(parts[near[chosen]], sheet)
        return near, found

    amounts, windows = np.zeros((len(geometries), _COLUMNS)), grid.windows(_WINDOW, _WINDOW)
    for done, (near, found) in enumerate(in_parallel(in_window, windows), 1):
        np.add.at(amounts, owners[near], found)
        tick(done / len(windows))
    totals, noise = (np.bincount(owners, sizes, len(geometries)) for sizes in (whole, rounding))
    amounts[:, 0] = totals - amounts[:, 1:].sum(axis=1)
    amounts[amounts < noise[:, None]] = 0  # Or a zone that only touches a class would be exposed.
    return amounts[:, : 1 + len(classes.labels)]


def _measured_parts(geometries: Geometries) -> tuple[Geometries, Ints]:
    parts, owners = single_parts(geometries)
    kept = shapely.get_dimensions(parts) == shapely.get_dimensions(geometries)[owners]
    kept &= ~shapely.is_empty(parts)
    return parts[kept], owners[kept]


def _points(points: Geometries, sheet: _Sheet) -> Doubles:
    column, row = (shapely.get_coordinates(points).astype(np.int64) - sheet.corner).T
    # A point on the window's far sides belongs to the next one.
    return np.eye(_COLUMNS)[np.pad(sheet.values, (0, 1))[row, column]]


def _lines(lines: Geometries, sheet: _Sheet) -> Doubles:
    vertices, owners = shapely.get_coordinates(lines, return_index=True)
    metres, sizes = np.zeros((len(lines), _COLUMNS)), (sheet.cell_width_m, sheet.cell_height_m)
    _walk(vertices - sheet.corner, owners, sheet.values, *sizes, metres)
    return metres


@kernel
def _walk(
    vertices: Doubles, owners: Ints, values: Bytes, width_m: float, height_m: float, metres: Doubles
) -> None:
    """Cut each segment where it crosses the side of a cell, and add each piece to its class."""
    rows, columns = values.shape
    for first in range(len(owners) - 1):
        if owners[first] != owners[first + 1]:
            continue
        x, y = vertices[first, 0], vertices[first, 1]
        across, down = vertices[first + 1, 0] - x, vertices[first + 1, 1] - y
        length = np.hypot(across * width_m, down * height_m)
        enter_x, leave_x, next_x, every_x = _crossings(x, across, columns)
        enter_y, leave_y, next_y, every_y = _crossings(y, down, rows)
        along, end = max(enter_x, enter_y), min(leave_x, leave_y)
        while along < end:
            until = min(next_x, next_y, end)
            if until > along:
                middle = (along + until) / 2
                column = min(int(x + middle * across), columns - 1)
                row = min(int(y + middle * down), rows - 1)
                metres[owners[first], values[row, column]] += (until - along) * length
                along = until
            if next_x <= next_y:
                next_x += every_x
            else:
                next_y += every_y


@kernel
def _crossings(start: float, move: float, cells: int) -> tuple[float, float, float, float]:
    """Return where, as shares of a segment, it enters and leaves the window along one axis, where
    it first crosses a cell's side, and how often it does so."""
    if move == 0:
        return 0.0, 1.0 if 0 <= start < cells else 0.0, np.inf, np.inf
    if move < 0:
        start, move = cells - start, -move
    side = np.floor(max(start, 0.0)) + 1
    return (
        max(-start / move, 0.0),
        min((cells - start) / move, 1.0),
        (side - start) / move,
        1 / move,
    )


def _areas(polygons: Geometries, sheet: _Sheet) -> Doubles:
    (left, top), (rows, columns) = np.add(sheet.corner, _NUDGE), sheet.values.shape
    # exactextract draws the first row at the greatest y, and here y counts rows.
    raster = NumPyRasterSource(sheet.values[::-1].copy(), left, top, left + columns, top + rows)
    cells = np.zeros((len(polygons), _COLUMNS))
    found = exact_extract(raster, _Polygons(polygons), ["unique", "frac", "count"])
    for row, feature in zip(cells, found, strict=True):
        if (cover := feature["properties"])["count"]:
            row[cover["unique"]] = cover["frac"] * cover["count"]
    return cells * sheet.cell_width_m * sheet.cell_height_m


class _Polygon(JSONFeature):  # type: ignore[misc]
    def geometry(self) -> bytes:
        return self.feature["wkb"]


class _Polygons(FeatureSource):  # type: ignore[misc]
    """Hands exactextract WKB, which its own sources do only through GDAL or GeoPandas."""

    def __init__(self, polygons: Geometries) -> None:
        super().__init__()
        self._polygons = shapely.to_wkb(polygons)

    def count(self) -> int:
        return len(self._polygons)

    def srs_wkt(self) -> None:
        return None

    def __iter__(self) -> Iterator[_Polygon]:
        return (_Polygon({"wkb": wkb}) for wkb in self._polygons)
