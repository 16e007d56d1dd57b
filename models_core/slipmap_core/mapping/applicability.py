"""The area of applicability (Meyer and Pebesma, 2021): ground like that which the model has seen.

Factors are scaled and weighted by their importance. A cell is inside if its nearest training
sample is no further away than samples usually are from those of other folds.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from slipmap_core.arrays import Doubles, Floats, Ints, Mask
from slipmap_core.compiled import kernel
from slipmap_core.models.model import Array
from slipmap_core.settings import Record
from slipmap_core.variables import Variable

MOST_POINTS = 512
"""Training samples are thinned to this many, which bounds the cost of a cell."""
_MOST_ROWS = 20_000
_LEAST_WEIGHT = 0.05
"""Of the largest weight. Importance is noisy, and a model still uses a factor that scores none."""
_MARGIN = 0.25
"""Of a factor's training range. Further beyond it, a cell is outside whatever the weight."""
_RUN = 256


class Applicability(Record):
    """The training samples' place in factor space, and how far from them a cell may lie."""

    variables: tuple[Variable, ...]
    scales: Array
    """What each factor is multiplied by: its weight over its spread."""
    limits: Array
    """Shape (factors, 2): the lowest and highest value that is not plain extrapolation."""
    seen: tuple[tuple[int, ...], ...]
    """For each factor, the categories that the samples have."""
    points: Array
    """Shape (axes, points): the thinned samples."""
    reach: float = Field(description="The greatest distance to a point that is still inside.")
    mean_distance: float = Field(description="Between samples: the unit of dissimilarity.")

    @classmethod
    def fit(
        cls, variables: Sequence[Variable], values: Floats, folds: Ints, weights: Doubles
    ) -> Self:
        """Learn from (factors, rows) training values, each row's fold and each factor's importance.

        Rows of one fold are never each other's neighbours, unless there is only that fold.
        """
        weights = np.nan_to_num(np.asarray(weights, np.float64)).clip(0)
        weights = (weights / weights.max()).clip(_LEAST_WEIGHT) if weights.any() else weights + 1
        pairs = list(zip(variables, values, strict=True))
        scales = (weights / [_spread(*pair) or np.inf for pair in pairs]).astype(np.float32)
        step = -(-len(folds) // _MOST_ROWS)
        rows, caps = _place(variables, scales, values[:, ::step])
        kept, reach, mean_distance = _thin(rows, caps, folds[::step])
        return cls(
            variables=tuple(variables),
            scales=scales,
            limits=np.array([_limits(*pair) for pair in pairs], np.float32),
            seen=tuple(
                tuple(np.unique(row).astype(int)) if variable.scale == "categorical" else ()
                for variable, row in pairs
            ),
            points=rows.take(kept, axis=1),
            reach=reach,
            mean_distance=mean_distance,
        )

    @property
    def threshold(self) -> float:
        """The greatest dissimilarity that is inside."""
        return self.reach / self.mean_distance

    def inside(self, values: Floats) -> Mask:
        """Tell which of the (factors, cells) values are inside; fastest when neighbours follow."""
        cells, caps = _place(self.variables, self.scales, values)
        inside = self._familiar(values)
        _keep_near(cells, self.points, caps, np.float32(self.reach**2), inside)
        return inside

    def dissimilarity(self, values: Floats) -> Floats:
        """Return each cell's distance to the nearest sample, over the samples' mean distance.

        It is infinite for an unseen category, and for a value far beyond the training range.
        """
        cells, caps = _place(self.variables, self.scales, values)
        nearest = np.full(cells.shape[1], np.inf, np.float32)
        for index in range(self.points.shape[1]):
            np.minimum(nearest, _squares(cells, self.points, index, caps), out=nearest)
        return np.where(self._familiar(values), np.sqrt(nearest) / self.mean_distance, np.inf)

    def _familiar(self, values: Floats) -> Mask:
        familiar = np.ones(values.shape[1], np.bool_)
        for row, (low, high), seen in zip(values, self.limits, self.seen, strict=True):
            if seen:
                known = np.bincount(seen, minlength=seen[-1] + 2).astype(np.bool_)
                familiar &= known.take(row.astype(np.intp), mode="clip")
            else:
                familiar &= (row >= low) & (row <= high)
        return familiar


def _axes(variable: Variable, values: Floats) -> list[Floats]:
    """Return a factor's coordinates. Aspects lie on a circle, with flat ground at its centre."""
    if variable.scale == "circular":
        angle, sloping = values * np.float32(np.pi / 180), values >= 0
        return [np.sin(angle) * sloping, np.cos(angle) * sloping]
    return [np.log1p(np.maximum(values, 0)) if variable.heavy_tailed else values]


def _spread(variable: Variable, values: Floats) -> float:
    """Return the standard deviation, or its like: half the mean squared distance, rooted."""
    if variable.scale == "categorical":
        shares = np.bincount(values.astype(np.intp)) / len(values)
        return float(np.sqrt((1 - shares @ shares) / 2))
    return float(np.sqrt(np.var(_axes(variable, values), axis=1, dtype=np.float64).sum()))


def _limits(variable: Variable, values: Floats) -> tuple[float, float]:
    if variable.scale != "continuous":
        return -np.inf, np.inf
    (axis,) = _axes(variable, values)
    margin = max(_MARGIN * np.ptp(axis), 1e-4 * np.abs(axis).max())
    limits = axis.min() - margin, axis.max() + margin
    return tuple(np.expm1(limits)) if variable.heavy_tailed else limits


def _place(variables: Sequence[Variable], scales: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return weighted (axes, cells) coordinates, and the most that each axis adds to a square.

    A category is one axis, capped at one step, so that any two categories are equally far apart.
    """
    count = sum(1 + (variable.scale == "circular") for variable in variables)
    coordinates, caps = np.empty((count, values.shape[1]), np.float32), list[float]()
    for variable, scale, row in zip(variables, scales, values, strict=True):
        for axis in _axes(variable, row):
            np.multiply(axis, scale, out=coordinates[len(caps)])
            caps.append(scale**2 if variable.scale == "categorical" else np.inf)
    return coordinates, np.array(caps, np.float32)


def _thin(rows: Floats, caps: Floats, folds: Ints) -> tuple[list[int], float, float]:
    """Keep the rows that best cover the rest; return them, the reach and the mean distance.

    The reach is measured to the kept rows only, as a cell's distance will be.
    """
    folds = folds if np.ptp(folds) else np.arange(len(folds))
    to_kept = np.full(len(folds), np.inf, np.float32)
    to_other_fold = to_kept.copy()
    kept: list[int] = []
    for _ in range(min(MOST_POINTS, len(folds))):
        kept.append(int(to_kept.argmax()))
        squares = _squares(rows, rows, kept[-1], caps)
        np.minimum(to_kept, squares, out=to_kept)
        to_kept[kept[-1]] = -1
        np.minimum(to_other_fold, squares, out=to_other_fold, where=folds != folds[kept[-1]])
    distances = np.sqrt(to_other_fold[np.isfinite(to_other_fold)])
    lower, upper = np.percentile(distances, [25, 75])
    reach = min(upper + 1.5 * (upper - lower), distances.max()) * (1 + 1e-6)  # Ties are inside.
    some = range(0, len(folds), -(-len(folds) // MOST_POINTS))
    mean = np.mean([np.sqrt(_squares(rows, rows, row, caps)).sum() for row in some])
    return kept, float(reach), float(mean / (len(folds) - 1)) or 1.0


def _squares(many: Floats, others: Floats, index: int, caps: Floats) -> Floats:
    squares = np.empty(many.shape[1], np.float32)
    _measure(many, 0, others, index, caps, squares)
    return squares


@kernel
def _measure(
    many: Floats, start: int, others: Floats, index: int, caps: Floats, squares: Floats
) -> None:
    """Fill `squares` with the squared distances of `many`, from `start` on, to one of `others`."""
    for column in range(len(squares)):
        squares[column] = 0
    for axis in range(len(caps)):
        row, origin, cap = many[axis, start:], others[axis, index], caps[axis]
        for column in range(len(squares)):
            gap = row[column] - origin
            squares[column] += min(gap * gap, cap)


@kernel
def _keep_near(
    cells: Floats, points: Floats, caps: Floats, reach_squared: np.float32, inside: Mask
) -> None:
    """Clear `inside` for every cell that has no point within reach.

    The point nearest to one cell is within reach of most of its neighbours too. So it is tried on
    the rest of the run, and only the cells that it misses need a search of their own.
    """
    to_points, to_cells = np.empty(points.shape[1], np.float32), np.empty(_RUN, np.float32)
    covered = np.empty(_RUN, np.bool_)
    # Floats that are not negative sort as their bits do, and a minimum of integers vectorises.
    bits = to_points.view(np.int32)
    zero: Any = np.int64(0)  # numba would compile `_measure` once more for a literal 0.
    for start in range(0, len(inside), _RUN):
        size = min(_RUN, len(inside) - start)
        for cell in range(size):
            covered[cell] = False
        for cell in range(size):
            if covered[cell] or not inside[start + cell]:
                continue
            _measure(points, zero, cells, start + cell, caps, to_points)
            least, nearest = bits[0], zero
            for point in range(len(bits)):
                least = min(least, bits[point])
            while bits[nearest] != least:
                nearest += 1
            if to_points[nearest] > reach_squared:
                inside[start + cell] = False
                continue
            _measure(cells, start, points, nearest, caps, to_cells[:size])
            for other in range(size):
                covered[other] |= to_cells[other] <= reach_squared
