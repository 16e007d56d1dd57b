"""Score many trees on a tile of cells at once, with no branch that depends on a single cell.

A tree is stored as one step per leaf, from left to right. Every cell starts in the leftmost leaf.
Each later step is a right turn: the cells that reached its fork and exceed its threshold move to
the leftmost leaf beyond it. Inputs and leaves are bytes, so with AVX-512 a step moves 64 cells in
about one cycle, and the sums are whole numbers that no order of the cells can change.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import models, register_model
from numpy.typing import NDArray

from slipmap_core.arrays import Bytes, Floats, Ints
from slipmap_core.compiled import kernel
from slipmap_core.lanes import instruction, repeat

TILE = 512
MAX_TREES = 256
"""So many leaves of one byte add up within two."""
_CACHE_LINE = 64
_WORTH_SKIPPING = 3
"""Asking whether any cell took a turn pays only if so many steps lie beyond it."""

STEP = np.dtype(
    [("column", "<u2"), ("depth", "<u2"), ("beyond", "<u2"), ("threshold", "i1"), ("leaf", "u1")]
)
"""`depth` counts the right turns before this one, and `beyond` the steps that depend on it."""
Steps = NDArray[np.void]


def tree_steps(tree: Any, leaves: Bytes) -> list[tuple[int, ...]]:
    """Return the steps of a scikit-learn `Tree` on whole numbers, given a byte for each node."""
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    columns, thresholds = tree.feature.tolist(), np.floor(tree.threshold).astype(int).tolist()
    values = leaves.tolist()

    def turn(node: int, column: int, threshold: int, depth: int) -> list[tuple[int, ...]]:
        beyond: list[tuple[int, ...]] = []
        while left[node] >= 0:
            beyond[:0] = turn(right[node], columns[node], thresholds[node], depth + 1)
            node = left[node]
        return [(column, depth, len(beyond), threshold, values[node]), *beyond]

    return turn(0, 0, 0, 0)


_BYTES = ir.VectorType(ir.IntType(8), TILE)
_SUMS = ir.VectorType(ir.IntType(16), TILE)


class _Tile(types.Type):
    """numba's type for a byte per cell of a tile, which LLVM keeps in registers."""


@register_model(_Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Tile) -> None:
        super().__init__(manager, kind, _BYTES)  # type: ignore[no-untyped-call]


_TILE = _Tile(f"Tile{TILE}")


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any, vector: Any = _BYTES) -> Any:
    """Emit the address of a row of an array whose rows are tiles."""
    start = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(start, vector.as_pointer()), [row], source_etype=vector)


@instruction
def _same(_: Any, byte: Any) -> Any:
    return _TILE(types.uint8), lambda _, builder, __, values: repeat(builder, values[0], TILE)


@instruction
def _turn(_: Any, tiles: Any, column: Any, threshold: Any, fork: Any) -> Any:
    """Mark the cells that are marked in row `fork` and exceed the threshold in row `column`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, column, threshold, fork = values
        inputs, reached = (
            builder.load(_row(context, builder, tiles, array, row), align=1, typ=_BYTES)
            for row in (column, fork)
        )
        above = builder.icmp_signed(">", inputs, repeat(builder, threshold, TILE))
        return builder.select(above, reached, _BYTES(None))

    return _TILE(tiles, types.intp, types.int8, types.intp), emit


@instruction
def _keep(_: Any, tiles: Any, row: Any, marks: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, tiles, *values[:2]), align=1)

    return types.void(tiles, types.intp, _TILE), emit


@instruction
def _blend(_: Any, marks: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        marks, chosen, otherwise = values
        return builder.xor(otherwise, builder.and_(marks, builder.xor(chosen, otherwise)))

    return _TILE(_TILE, _TILE, _TILE), emit


@instruction
def _none(_: Any, marks: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        marks = values[0]
        while (half := marks.type.count // 2) >= _CACHE_LINE:
            orders = (
                ir.VectorType(ir.IntType(32), half)([*range(at, at + half)]) for at in (0, half)
            )
            marks = builder.or_(*(builder.shuffle_vector(marks, marks, order) for order in orders))
        bits = ir.IntType(_CACHE_LINE)
        flags = builder.icmp_signed("<", marks, marks.type(None))
        return builder.icmp_unsigned("==", builder.bitcast(flags, bits), bits(0))

    return types.boolean(_TILE), emit


@instruction
def _add(_: Any, sums: Any, leaves: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        row = _row(context, builder, sums, values[0], ir.IntType(32)(0), _SUMS)
        total = builder.add(builder.load(row, align=2, typ=_SUMS), builder.zext(values[1], _SUMS))
        builder.store(total, row, align=2)

    return types.void(sums, _TILE), emit


@kernel
def _walk(ranks: Floats, steps: Steps, starts: Ints, tiles: Any, sums: Any, out: Floats) -> None:
    width = len(ranks)
    for first in range(0, ranks.shape[1], TILE):
        cells = min(TILE, ranks.shape[1] - first)
        for column in range(width):
            own = ranks[column, first:]
            for cell in range(cells):
                tiles[column, cell] = np.int8(np.int32(own[cell]))
        for cell in range(TILE):
            tiles[width, cell] = -1 if cell < cells else 0
        for member in range(len(out)):
            at, end = np.uint64(starts[member]), np.uint64(starts[member + 1])
            while at < end:
                leaves, last = _same(steps[at]["leaf"]), at + steps[at]["beyond"]
                at += np.uint64(1)
                while at <= last:
                    step = steps[at]
                    fork = width + step["depth"] - 1
                    turned = _turn(tiles, step["column"], step["threshold"], fork)
                    leaves = _blend(turned, _same(step["leaf"]), leaves)
                    at += np.uint64(1)
                    if step["beyond"] >= _WORTH_SKIPPING and _none(turned):
                        at += step["beyond"]
                    elif step["beyond"]:
                        _keep(tiles, fork + 1, turned)
                _add(sums, leaves)
            total = out[member, first:]
            for cell in range(cells):
                total[cell], sums[cell] = sums[cell], 0


def sum_leaves(ranks: Floats, steps: Steps, starts: Ints, depth: int) -> Floats:
    """Return (members, cells) sums of the leaves that the (inputs, cells) `ranks` fall in.

    Member i has the steps from `starts[i]` to `starts[i + 1]`, none deeper than `depth`.
    """
    # A tile for each input, one for the cells that reached each depth, and two for the sums.
    size = (len(ranks) + depth + 3) * TILE
    memory = np.zeros(size + _CACHE_LINE, np.int8)
    tiles = memory[-memory.ctypes.data % _CACHE_LINE :][:size].reshape(-1, TILE)
    out = np.empty((len(starts) - 1, ranks.shape[1]), np.float32)
    _walk(ranks, steps, starts, tiles[:-2], tiles[-2:].ravel().view(np.uint16), out)
    return out
