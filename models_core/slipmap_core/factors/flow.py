"""Route water over a DEM, and count the cells that drain through each cell.

Arrays here have a margin of one missing cell. A cell's receivers are a byte with one bit for each
neighbour, in the order of `NEIGHBOURS`; 0 means that its water leaves the DEM.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from slipmap_core.arrays import Bytes, Floats, Ints
from slipmap_core.compiled import kernel
from slipmap_core.factors.depressions import Cells, fill_depressions
from slipmap_core.threads import in_parallel

NEIGHBOURS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1)])
"""Steps south and east. The four sides come first, so that they win ties against corners."""

BYTES_PER_CELL = 14
"""About the most memory that filling and routing take."""

_STRIP_ROWS = 256
_BATCH = 256
_DONE = 255


@dataclass(frozen=True)
class Drainage:
    """A filled DEM in which every cell has a way out."""

    filled: Floats
    steepest: Bytes
    """Each cell's one D8 receiver. On a flat, it is the next cell towards the nearest outlet."""
    nearness: Floats
    """One over the distance to each neighbour."""

    @classmethod
    def of(cls, elevation: Floats, cell_width_m: float, cell_height_m: float) -> Self:
        """Fill `elevation`, whose outermost cells must be NaN, in place, and route over it."""
        fill_depressions(elevation)
        distance = np.hypot(*(NEIGHBOURS * (cell_height_m, cell_width_m)).T)
        self = cls(
            elevation, np.zeros(elevation.shape, np.uint8), np.float32(1) / distance.astype("f4")
        )
        flat = np.zeros(elevation.shape, np.uint8)
        self._each_strip(_steepest_descent, elevation, self.nearness, self.steepest, flat)
        queue = np.empty(np.count_nonzero(flat), np.uint32)
        _drain_flats(elevation.ravel(), flat.ravel(), self.offsets, self.steepest.ravel(), queue)
        return self

    @cached_property
    def offsets(self) -> Ints:
        """How far along the flattened grid each neighbour is."""
        return NEIGHBOURS @ (self.filled.shape[1], 1)

    @cached_property
    def steps(self) -> Ints:
        """The offset for each value of `steepest`."""
        steps = np.zeros(256, np.int64)
        steps[1 << np.arange(8)] = self.offsets
        return steps

    def d8_cells(self) -> Cells:
        """Return each cell's upslope cells, itself included, when all water takes the steepest way."""
        cells = np.ones(self.filled.shape, np.uint32)
        self._route(self.steepest, _follow_steepest, self.steps, cells.ravel())
        return cells

    def multiple_flow_cells(self) -> Floats:
        """Like `d8_cells`, with water shared in proportion to slope^1.1 (Freeman, 1991)."""
        receivers = np.zeros_like(self.steepest)
        self._each_strip(_lower_neighbours, self.filled, self.steepest, receivers)
        cells = np.ones(self.filled.shape, np.float32)
        self._route(
            receivers, _spread, self.offsets, self.filled.ravel(), self.nearness, cells.ravel()
        )
        return cells

    @cached_property
    def _strips(self) -> list[tuple[int, int]]:
        last = len(self.filled) - 1
        return [(top, min(top + _STRIP_ROWS, last)) for top in range(1, last, _STRIP_ROWS)]

    def _each_strip(self, work: Callable[..., None], *arrays: object) -> None:
        list(in_parallel(lambda strip: work(*arrays, *strip), self._strips))

    def _route(self, receivers: Bytes, pass_on: Callable[..., bool], *arrays: object) -> None:
        """Have each cell pass its water on once all of its donors have.

        Even and odd strips take turns, so no two threads touch the same cell and sums never depend
        on the number of threads. After its first turn, a strip only takes up what crossed its edges.
        """
        waiting = np.zeros_like(receivers)
        self._each_strip(_count_donors, receivers, waiting)
        width = receivers.shape[1]
        fresh = set(range(len(self._strips)))

        def turn(strip: int) -> bool:
            start, stop = (row * width for row in self._strips[strip])
            edges = [(start, start + width), (stop - width, stop)]
            moved = [
                pass_on(receivers.ravel(), waiting.ravel(), *arrays, start, stop, *scan)
                for scan in ([(start, stop)] if strip in fresh else edges)
            ]
            return any(moved)

        due, parity = set(fresh), 0
        while due:
            strips = sorted(strip for strip in due if strip % 2 == parity)
            for strip, moved in zip(strips, list(in_parallel(turn, strips)), strict=True):
                due.remove(strip)
                fresh.discard(strip)
                if moved:
                    due |= {n for n in (strip - 1, strip + 1) if 0 <= n < len(self._strips)}
            parity = 1 - parity


@kernel
def _around(above: Floats, here: Floats, below: Floats, west: int) -> tuple[np.float32, ...]:
    """Return the neighbours of `here[west + 1]`, in the order of `NEIGHBOURS`."""
    centre, east = west + 1, west + 2
    sides = here[east], below[centre], here[west], above[centre]
    return (*sides, below[east], below[west], above[west], above[east])


@kernel
def _steepest_descent(
    filled: Floats, nearness: Floats, steepest: Bytes, flat: Bytes, top: int, bottom: int
) -> None:
    """Find each cell's steepest way down. Mark as flat those with neither that nor a way out."""
    for row in range(top, bottom):
        above, here, below = filled[row - 1], filled[row], filled[row + 1]
        ways, level = steepest[row], flat[row]
        for column in range(len(here) - 2):
            heights = _around(above, here, below, column)
            best, way, enclosed = np.float32(0), 0, True
            for k in range(8):
                slope = (here[column + 1] - heights[k]) * nearness[k]
                way, best = (1 << k, slope) if slope > best else (way, best)
                enclosed &= slope == slope
            ways[column + 1], level[column + 1] = way, enclosed & (way == 0)


@kernel
def _drain_flats(filled: Floats, flat: Bytes, offsets: Ints, steepest: Bytes, queue: Cells) -> None:
    """Point flat cells towards their nearest outlet, by a breadth-first search from the outlets."""
    count = 0
    for cell in range(len(flat)):
        if flat[cell]:
            for k in range(8):
                other = np.uint64(cell + offsets[k])
                if not flat[other] and filled[other] <= filled[cell]:
                    steepest[cell], queue[count] = 1 << k, cell
                    count += 1
                    break
    done = 0
    while done < count:
        for k in range(8):
            # Flat neighbours are level with each other, or the higher would not be flat.
            other = np.uint64(queue[done] - offsets[k])
            if flat[other] > steepest[other]:
                steepest[other], queue[count] = 1 << k, other
                count += 1
        done += 1


@kernel
def _lower_neighbours(
    filled: Floats, steepest: Bytes, receivers: Bytes, top: int, bottom: int
) -> None:
    for row in range(top, bottom):
        above, here, below = filled[row - 1], filled[row], filled[row + 1]
        ways, out = steepest[row], receivers[row]
        for column in range(len(here) - 2):
            heights = _around(above, here, below, column)
            lower = 0
            for k in range(8):
                lower |= (heights[k] < here[column + 1]) << k
            out[column + 1] = lower | ways[column + 1]


@kernel
def _count_donors(receivers: Bytes, donors: Bytes, top: int, bottom: int) -> None:
    for row in range(top, bottom):
        above, here, below = receivers[row - 1], receivers[row], receivers[row + 1]
        out = donors[row]
        for column in range(len(here) - 2):
            theirs = _around(above, here, below, column)
            count = 0
            for k in range(8):
                count += theirs[k] >> (k ^ 2) & 1  # k ^ 2 is the way back from neighbour k.
            out[column + 1] = count


@kernel
def _follow_steepest(
    steepest: Bytes, waiting: Bytes, steps: Ints, cells: Cells,
    start: int, stop: int, first: int, last: int,
) -> bool:  # fmt: skip
    """Pass on the water of ready cells in `first:last`, and follow it within `start:stop`."""
    moved = False
    for index in range(first, last):
        cell = np.uint64(index)
        while waiting[cell] == 0:
            waiting[cell], moved = _DONE, True
            if not steepest[cell]:
                break
            below = np.int64(cell) + steps[steepest[cell]]
            cells[np.uint64(below)] += cells[cell]
            cell = np.uint64(below)
            waiting[cell] -= 1
            if (below < start) | (below >= stop) | ((below > index) & (below < last)):
                break
    return moved


@kernel
def _spread(
    receivers: Bytes, waiting: Bytes, offsets: Ints, filled: Floats, nearness: Floats, cells: Floats,
    start: int, stop: int, first: int, last: int,
) -> bool:  # fmt: skip
    """Like `_follow_steepest`, for several receivers.

    Cells are put in order first and share their water a batch at a time, so the powers vectorise.
    """
    ready = np.empty(stop - start + 1, np.uint32)
    batch, shares = np.empty(_BATCH, np.uint32), np.empty((9, _BATCH), np.float32)
    size, moved = 0, False
    for index in range(first, last):
        ready[0] = index
        count = np.uint64(waiting[np.uint64(index)] == 0)
        while count:
            count -= np.uint64(1)
            cell = batch[size] = ready[count]
            waiting[cell], moved, size = _DONE, True, size + 1
            ways = receivers[cell]
            for k in range(8):
                below, gives = cell + offsets[k], ways >> k & 1
                left = waiting[np.uint64(below)] - gives
                waiting[np.uint64(below)], ready[count] = left, below
                ours = (below >= start) & ((below < index) | (below >= last) & (below < stop))
                count += np.uint64(gives & (left == 0) & ours)
            if size == _BATCH:
                _share(batch, size, receivers, offsets, filled, nearness, shares, cells)
                size = 0
    _share(batch, size, receivers, offsets, filled, nearness, shares, cells)
    return moved


@kernel
def _share(
    batch: Cells, size: int, receivers: Bytes, offsets: Ints, filled: Floats, nearness: Floats,
    shares: Floats, cells: Floats,
) -> None:  # fmt: skip
    for i in range(size):
        cell = batch[i]
        shares[8, i] = receivers[cell]
        for k in range(8):
            shares[k, i] = filled[cell] - filled[np.uint64(cell + offsets[k])]
    for k in range(8):
        for i in range(size):
            # The floor gives a flat cell's one receiver a share.
            slope = max(shares[k, i] * nearness[k], np.float32(1e-20))
            shares[k, i] = _power(slope) if np.int32(shares[8, i]) >> k & 1 else np.float32(0)
    for i in range(size):
        total = np.float32(1e-36)
        for k in range(8):
            total += shares[k, i]
        for k in range(8):
            shares[k, i] /= total
    for i in range(size):
        cell = batch[i]
        water = cells[cell]
        for k in range(8):
            cells[np.uint64(cell + offsets[k])] += water * shares[k, i]


@kernel
def _power(x: np.float32) -> np.float32:
    """Return x^1.1 to float32's precision, in arithmetic that vectorises, as `**` does not."""
    # A float's bits are roughly its logarithm, which gives a first guess at x^-0.1 for Newton.
    guess = np.int32(
        np.float32(1.17145e9) - np.float32(0.1) * np.float32(np.float32(x).view(np.int32))
    )
    root = np.int32(guess).view(np.float32)
    for _ in range(3):
        fifth = root * root * root * root * root
        root *= np.float32(1.1) - np.float32(0.1) * x * fifth * fifth
    cube = root * root * root
    return x * (x * cube * cube * cube)
