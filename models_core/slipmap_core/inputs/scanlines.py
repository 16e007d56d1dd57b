"""Find the cells whose centres lie in polygons, one window at a time.

GDAL's rasteriser gives the same cells, but it copies every vertex through Python objects for each
window, and holds the interpreter while it does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from slipmap_core.arrays import Doubles, Floats, Ints
from slipmap_core.compiled import kernel
from slipmap_core.grid import Grid, Window
from slipmap_core.inputs.features import Geometries
from slipmap_core.inputs.geometries import single_parts

_VERTICES_AT_ONCE = 200_000


@dataclass(frozen=True)
class Coverage:
    """The runs of cells that polygons cover."""

    grid: Grid
    crossings: Ints
    """Where outlines cross rows, as sorted integers of row, part and column. Each pair is a run."""
    owners: Ints
    """The polygon that each part belongs to."""

    @classmethod
    def of(cls, polygons: Geometries, grid: Grid) -> Self:
        parts, owners = single_parts(polygons)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        crossings = [np.empty(0, np.int64)]
        for ring, start, end in segments(rings):
            (x0, y0), (x1, y1) = (_in_cells(points, grid) for points in (start, end))
            # Measured from the upper end, so that neighbours agree exactly on a shared edge.
            top, x_top = np.minimum(y0, y1), np.where(y0 < y1, x0, x1)
            first, stop = (_next_centre(y, grid.rows) for y in (top, np.maximum(y0, y1)))
            edge, step = repeats(stop - first)
            row = first[edge] + step
            x = x_top[edge] + (row + 0.5 - top[edge]) * ((x1 - x0)[edge] / (y1 - y0)[edge])
            line = row * len(parts) + part_of_ring[ring[edge]]
            crossings.append(line * (grid.columns + 1) + _next_centre(x, grid.columns))
        return cls(grid, np.sort(np.concatenate(crossings)), owners)

    def paint(self, window: Window, values: Doubles) -> Floats:
        """Return the value of the polygon over each cell, NaN for none. The last polygon wins."""
        out = np.full(window.shape, np.nan, np.float32)
        line = self.grid.columns + 1
        rows = np.array([window.rows.start, window.rows.stop])
        first, last = np.searchsorted(self.crossings, rows * len(self.owners) * line)
        runs, top, left = self.crossings[first:last], window.rows.start, window.columns.start
        _paint(runs, line, self.owners, values, top, left, out)
        return out


def segments(lines: Geometries) -> Iterator[tuple[Ints, Doubles, Doubles]]:
    """Yield, in batches, each segment's line, start and end."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    joined = np.flatnonzero(line[1:] == line[:-1])
    for first in range(0, len(joined), _VERTICES_AT_ONCE):
        batch = joined[first : first + _VERTICES_AT_ONCE]
        yield line[batch], points[batch], points[batch + 1]


def repeats(counts: Ints) -> tuple[Ints, Ints]:
    """Return each index as often as its count says, and beside it 0, 1, 2 and so on."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]


def _in_cells(points: Doubles, grid: Grid) -> tuple[Doubles, Doubles]:
    x, y = points.T
    return (x - grid.west) / grid.cell_width_m, (grid.north - y) / grid.cell_height_m


def _next_centre(place: Doubles, limit: int) -> Ints:
    return np.clip(np.floor(place + 0.5), 0, limit).astype(np.int64)


@kernel
def _paint(
    crossings: Ints, line: int, owners: Ints, values: Doubles, top: int, left: int, out: Floats
) -> None:
    for pair in range(0, len(crossings), 2):
        row_and_part, start = divmod(crossings[pair], line)
        row, part = divmod(row_and_part, len(owners))
        stop = start + crossings[pair + 1] - crossings[pair]
        out[row - top, max(start - left, 0) : max(stop - left, 0)] = values[owners[part]]
