"""Natural breaks (Jenks, 1967), solved exactly by dynamic programming (Fisher, 1958)."""

import numpy as np

from slipmap_core.arrays import Doubles, Ints
from slipmap_core.compiled import kernel


def natural_breaks(counts: Ints, edges: Doubles, classes: int) -> Doubles:
    """Return the rising breaks that minimise the sum of squares within classes.

    `counts` and `edges` are a histogram, as from `np.histogram`; each bin's values are taken to lie
    at its centre. There are `classes - 1` breaks, or fewer if fewer bins are occupied. Each is an
    edge, the one midway between the two classes that it parts.
    """
    occupied = np.flatnonzero(counts)
    if min(classes, len(occupied)) < 2:
        return np.empty(0)
    edges, weights = np.asarray(edges, np.float64), counts[occupied].astype(np.float64)
    centres = (edges[occupied] + edges[occupied + 1]) / 2
    centres -= np.average(centres, weights=weights)  # Keeps the running sums small and precise.
    weight_below = np.r_[0, np.cumsum(weights)]
    sum_below = np.r_[0, np.cumsum(weights * centres)]

    # With the total sum of squares fixed, the least within classes is the most between them.
    between = sum_below**2 / np.maximum(weight_below, 1)
    starts = np.zeros((min(classes, len(occupied)) - 1, len(between)), np.int64)
    for classes_below, start in enumerate(starts, 1):
        fewer, between = between, np.zeros_like(between)
        _add_a_class(weight_below, sum_below, classes_below, fewer, between, start)

    firsts = [len(occupied)]
    for start in starts[::-1]:
        firsts.append(start[firsts[-1]])
    first = np.array(firsts[:0:-1])
    return edges[(occupied[first - 1] + 1 + occupied[first]) // 2]


@kernel
def _add_a_class(
    weight_below: Doubles,
    sum_below: Doubles,
    classes_below: int,
    fewer: Doubles,
    between: Doubles,
    start: Ints,
) -> None:
    """For each number of leading bins, find where the last class best starts, and what it gains.

    `fewer` is the best gain with one class less. The best start never falls as bins are added, so
    the ends are solved in halving strides, each between the answers on either side of it.
    """
    bins = len(between) - 1
    stride = 1
    while 2 * stride <= bins:
        stride *= 2
    while stride:
        for end in range(stride, bins + 1, 2 * stride):
            earliest = max(classes_below, start[end - stride])
            latest = min(end - 1, start[end + stride]) if end + stride <= bins else end - 1
            best, chosen = -1.0, 0
            for first in range(earliest, latest + 1):
                total = sum_below[end] - sum_below[first]
                gain = fewer[first] + total * total / (weight_below[end] - weight_below[first])
                if gain > best:
                    best, chosen = gain, first
            between[end], start[end] = best, chosen
        stride //= 2
