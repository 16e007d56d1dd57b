"""Keep the cost of a fit bounded, however many rows there are."""

import numpy as np

from slipmap_core.models.training import Rows

MEMBER_ROWS = 40_000
"""The most rows that a member learns from. Each draws its own, so five can see 200,000."""


def some_rows(rows: Rows, limit: int, rng: np.random.Generator) -> Rows:
    """Return the rows, or a random `limit` of them."""
    if len(rows.landslide) <= limit:
        return rows
    chosen = np.sort(rng.choice(len(rows.landslide), limit, replace=False))
    return Rows(rows.values.take(chosen, axis=1), rows.landslide[chosen])
