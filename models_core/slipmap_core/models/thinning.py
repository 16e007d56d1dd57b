"""Keep the cost of a fit bounded, however many rows there are."""

import numpy as np

from slipmap_core.arrays import Doubles, Ints, Mask
from slipmap_core.models.training import Rows

MEMBER_ROWS = 40_000
"""The most rows that a member learns from. Each draws its own, so five can see 200,000."""


def draw_rows(
    landslide: Mask, limit: int, rng: np.random.Generator, *, replace: bool = False
) -> tuple[Ints, Doubles | None]:
    """Draw at most `limit` rows. If that thins them, also say how many rows each stands for.

    The rarer label gets up to half of the draw. In a table with one landslide to a thousand
    absences, an even draw would leave hardly any to learn from.
    """
    if len(landslide) <= limit:
        every = np.arange(len(landslide))
        return rng.choice(every, len(every)) if replace else every, None
    rare, common = sorted((np.flatnonzero(landslide), np.flatnonzero(~landslide)), key=len)
    few = min(len(rare), limit // 2)
    drawn = np.r_[rng.choice(rare, few, replace), rng.choice(common, limit - few, replace)]
    return drawn, np.repeat(
        [len(rare) / max(few, 1), len(common) / (limit - few)], [few, limit - few]
    )


def thinned(rows: Rows, limit: int, rng: np.random.Generator) -> tuple[Rows, Doubles]:
    """Return at most `limit` of the rows, and how many rows each stands for."""
    drawn, stands_for = draw_rows(rows.landslide, limit, rng)
    if stands_for is None:
        return rows, np.ones(len(drawn))
    return Rows(rows.values.take(drawn, axis=1), rows.landslide[drawn]), stands_for
