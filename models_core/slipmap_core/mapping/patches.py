"""The order in which a window's cells are scored: any run of them is a compact patch of ground.

Neighbours have similar factors, so trees can be pruned, and applicability settled, for a whole run.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from slipmap_core.arrays import Floats, Ints, Mask

_CHUNK = 2**15
"""Cells scored at once: few enough to stay in the processor's cache."""
_FOUR_FLOATS = np.complex128


def in_patches(values: Floats, wanted: Mask) -> Iterator[tuple[Ints, Floats]]:
    """Yield the wanted cells of (factors, rows, columns) values, a chunk at a time.

    A chunk is its cells' numbers within the window, and their (factors, cells) values.
    """
    values, (order, fours) = values.reshape(len(values), -1), _z_order(*wanted.shape)
    whole = wanted.all()
    if not whole:
        order = order[wanted.take(order)]
    for start in range(0, len(order), _CHUNK):
        cells = order[start : start + _CHUNK]
        if whole and wanted.shape[1] % 4 == 0:
            some = fours[start // 4 : (start + _CHUNK) // 4]
            yield cells, values.view(_FOUR_FLOATS).take(some, 1, mode="clip").view(np.float32)
        else:
            yield cells, values.take(cells, 1, mode="clip")


@lru_cache(maxsize=4)
def _z_order(rows: int, columns: int) -> tuple[Ints, Ints]:
    """Return a window's cells, as 4 x 4 blocks in Z-order, and the same order by fours."""
    levels = (max(rows, columns, 4) - 1).bit_length()
    side = np.arange(2**levels)
    cells = np.where(
        (side[:, None] < rows) & (side < columns), side[:, None] * columns + side, -1
    ).reshape([2] * (levels - 2) + [4] + [2] * (levels - 2) + [4])
    interleaved = np.arange(cells.ndim).reshape(2, -1).T.ravel()
    order = cells.transpose(interleaved).ravel()
    order = order[order >= 0]
    return order, order[::4] // 4
