"""The cells that geometries touch, however small they are."""

from collections.abc import Iterator

import numpy as np
import shapely

from slipmap_core.arrays import Doubles, Ints
from slipmap_core.grid import Grid
from slipmap_core.inputs.crs import apply
from slipmap_core.inputs.features import Geometries
from slipmap_core.inputs.geometries import single_parts

Runs = tuple[Ints, Ints]
"""The first cell of each stretch along a row, and the cell after its last."""

_GRAZING = 1e-4
"""An outline that only runs along a cell's edge, to this share of the cell, does not touch it."""


def touched_cells(geometries: Geometries, grid: Grid) -> Ints:
    """Return, sorted, each cell that any part of a point, line or polygon lies in."""
    parts, _ = single_parts(geometries)
    dimensions = shapely.get_dimensions(parts)
    cells = grid.cells_at(*shapely.get_coordinates(parts[dimensions == 0]).T)
    runs = [(cells[cells >= 0], cells[cells >= 0] + 1)]
    if (dimensions > 0).any():
        runs += _runs(parts[dimensions == 1], parts[dimensions == 2], grid)
    starts, stops = map(np.concatenate, zip(*runs, strict=True))
    order = np.argsort(starts)
    starts, stops = starts[order], np.maximum.accumulate(stops[order])
    # Each run keeps only what those before it have not covered.
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    lengths = stops - starts
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _runs(lines: Geometries, polygons: Geometries, grid: Grid) -> Iterator[Runs]:
    """A cell is touched if its centre is inside a polygon, or if an outline passes through it."""
    from slipmap_core.inputs.scanlines import Coverage, repeats, segments

    if len(polygons):
        row_and_part, column = np.divmod(Coverage.of(polygons, grid).crossings, grid.columns + 1)
        cells = row_and_part // len(polygons) * grid.columns + column
        yield cells[::2], cells[1::2]
    for _, start, end in segments(np.concatenate([lines, shapely.get_rings(polygons)])):
        (x0, y0), (x1, y1) = (apply(~grid.transform, *ends.T) for ends in (start, end))
        first, stop = _span(y0, y1, grid.rows)
        edge, step = repeats(stop - first)
        row, x0, y0, run, rise = (
            first[edge] + step,
            x0[edge],
            y0[edge],
            (x1 - x0)[edge],
            (y1 - y0)[edge],
        )
        with np.errstate(divide="ignore"):  # A level edge gets -inf and inf, so all its length.
            enters, leaves = (x0 + run * np.clip((y - y0) / rise, 0, 1) for y in (row, row + 1))
        left, right = _span(enters, leaves, grid.columns)
        yield row * grid.columns + left, row * grid.columns + right


def _span(one: Doubles, other: Doubles, cells: int) -> Runs:
    first = np.clip(np.floor(np.minimum(one, other) + _GRAZING), 0, cells)
    stop = np.clip(np.ceil(np.maximum(one, other) - _GRAZING), first, cells)
    return first.astype(np.int64), stop.astype(np.int64)
