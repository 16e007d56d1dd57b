"""The order in which a window's cells are scored: any run of them is a compact patch of ground.

Neighbours have similar factors, so trees can be pruned, and applicability settled, for a whole run.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from slipmap_core.arrays import Floats, Ints, Mask
from slipmap_core.compiled import kernel
from slipmap_core.factors.stack import Stack
from slipmap_core.grid import Window

_PATCH = 64
_HELD = 2**23
"""Values read at once. With many factors, a window is read in strips."""
_CHUNK = 2**15
"""Cells scored at once: few enough to stay in the processor's cache."""


def in_patches(stack: Stack, window: Window, wanted: Mask) -> Iterator[tuple[Ints, Floats]]:
    """Yield a window's wanted cells, a chunk at a time.

    A chunk is its cells' numbers within the window, and their (factors, cells) values.
    """
    depth = _PATCH * max(1, _HELD // (len(stack.variables) * _PATCH * wanted.shape[1]))
    for top in range(0, len(wanted), depth):
        first = window.rows.start + top
        strip = Window(slice(first, min(first + depth, window.rows.stop)), window.columns)
        for cells, values in _chunks(stack.read(strip), wanted[top : top + depth]):
            yield cells + top * wanted.shape[1] if top else cells, values


def _chunks(values: Floats, wanted: Mask) -> Iterator[tuple[Ints, Floats]]:
    order, whole = _z_order(*wanted.shape), wanted.all()
    if not whole:
        order = order[wanted.take(order)]
    by_fours = bool(whole) and wanted.shape[1] % 4 == 0
    for start in range(0, len(order), _CHUNK):
        cells = order[start : start + _CHUNK]
        chunk = np.empty((len(values), len(cells)), np.float32)
        _gather(values.reshape(len(values), -1), cells.view(np.uint64), by_fours, chunk)
        yield cells, chunk


@lru_cache(maxsize=4)
def _z_order(rows: int, columns: int) -> Ints:
    """Return a window's cells, as blocks of 4 x 4 in Z-order."""
    levels = (max(rows, columns, 4) - 1).bit_length()
    side = np.arange(2**levels)
    cells = np.where((side[:, None] < rows) & (side < columns), side[:, None] * columns + side, -1)
    # One axis for each bit of the row, then of the column; Z-order takes them in turns.
    cells = cells.reshape(2 * ([2] * (levels - 2) + [4]))
    order = cells.transpose(np.arange(cells.ndim).reshape(2, -1).T.ravel()).ravel()
    return order[order >= 0]


@kernel
def _gather(values: Floats, cells: NDArray[np.uint64], by_fours: bool, chunk: Floats) -> None:
    """Copy the cells' values, four at a time if each four lie side by side.

    Unsigned indices spare numba a test for counting from the end, which would prevent that.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for factor in range(len(values)):
        source, row = values[factor], chunk[factor]
        if by_fours:
            for four in range(len(cells) // 4):
                at, cell = np.uint64(4 * four), cells[4 * four]
                taken = source[cell], source[cell + one], source[cell + two], source[cell + three]
                row[at], row[at + one], row[at + two], row[at + three] = taken
        else:
            for index in range(len(cells)):
                row[index] = source[cells[index]]
