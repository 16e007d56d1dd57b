"""The kernels that turn a factor's values into a model's input columns.

They round as written, so a cell gets the same input wherever it falls in a run of cells. The
library's logarithm and sine do not vectorise in numba, hence the two series.
"""

import numpy as np
from numpy.typing import NDArray

from slipmap_core.arrays import Floats
from slipmap_core.compiled import exact_kernel

FORMS = ("linear", "log", "sine", "cosine", "indicator", "intervals", "categories")
LINEAR, LOG, SINE, COSINE, INDICATOR, INTERVALS, CATEGORIES = range(len(FORMS))
CLIP = 4
"""Standard deviations beyond which a continuous input stops growing."""

COLUMN = np.dtype(
    [(name, np.int32) for name in ("factor", "form", "first", "last")]
    + [(name, np.float32) for name in ("centre", "gain")]
)
"""A column's recipe. Its edges and levels are the slice `first:last` of arrays that all share."""

single = np.float32


@exact_kernel
def _log_one_plus(value: np.float32) -> np.float32:
    bits = single(single(1) + max(value, single(0))).view(np.int32)
    # Split into a power of two and a factor between sqrt(1/2) and sqrt(2).
    power = np.int32(bits - 0x3F3504F3) >> 23
    near_one = np.int32(bits - (power << 23)).view(np.float32)
    ratio = (near_one - single(1)) / (near_one + single(1))
    square = ratio * ratio
    series = single(2 / 3) + square * (single(2 / 5) + square * single(2 / 7))
    return single(power) * single(0.6931471805599453) + ratio * (single(2) + square * series)


@exact_kernel
def _sine(degrees: np.float32) -> np.float32:
    angle = degrees - single(360) * np.rint(degrees * single(1 / 360))
    angle = max(min(angle, single(180) - angle), single(-180) - angle) * single(np.pi / 180)
    square = angle * angle
    series = single(1)
    for term in (single(1 / 110), single(1 / 72), single(1 / 42), single(1 / 20), single(1 / 6)):
        series = single(1) - square * term * series
    return angle * series


@exact_kernel
def fill_columns(
    values: Floats,
    start: int,
    recipes: NDArray[np.void],
    edges: Floats,
    levels: Floats,
    out: Floats,
) -> None:
    """Fill `out`, shaped (columns, cells), from the cells of `values` that begin at `start`."""
    cells = out.shape[1]
    for column in range(len(recipes)):
        recipe = recipes[column]
        form, first, last = recipe["form"], recipe["first"], recipe["last"]
        centre, gain = recipe["centre"], recipe["gain"]
        raw, filled = values[recipe["factor"], start : start + cells], out[column]
        if form == LINEAR:
            for cell in range(cells):
                filled[cell] = min(max((raw[cell] - centre) * gain, single(-CLIP)), single(CLIP))
        elif form == LOG:
            for cell in range(cells):
                scaled = (_log_one_plus(raw[cell]) - centre) * gain
                filled[cell] = min(max(scaled, single(-CLIP)), single(CLIP))
        elif form == INDICATOR:
            category = edges[first]
            for cell in range(cells):
                filled[cell] = (single(1) if raw[cell] == category else single(0)) - centre
        elif form == CATEGORIES:
            unseen = single(last - first - 1)
            for cell in range(cells):
                filled[cell] = levels[np.uint32(first + np.int32(min(raw[cell], unseen)))]
        elif form == INTERVALS:
            for interval in range(first, last):
                edge, level = edges[interval], levels[interval]
                for cell in range(cells):
                    filled[cell] = level if raw[cell] > edge else filled[cell]
        else:
            turn = single(90 if form == COSINE else 0)
            for cell in range(cells):
                wave = _sine(raw[cell] + turn) * gain
                filled[cell] = wave if raw[cell] >= 0 else single(0)
