"""Synthetic samples, with no raster behind them."""

import numpy as np

from slipmap_core.evaluation.samples import Samples
from slipmap_core.models.training import MEMBERS
from slipmap_core.variables import Variable


def scattered(landslides=100, area=500, place=None, seed=0):
    """Landslides, five draws of absences and the area. The one factor is each point's number."""
    rng, count = np.random.default_rng(seed), landslides * (1 + MEMBERS) + area
    block, xy = np.arange(count) // landslides, rng.uniform(0, 10_000, (count, 2))
    if place:
        xy[:landslides] = place(rng)
    return Samples(
        variables=(Variable(name="number"),),
        values=np.arange(count, dtype=np.float32)[None],
        xy=xy,
        landslide=block == 0,
        draws=block == np.arange(1, MEMBERS + 1)[:, None],
        area=block > MEMBERS,
        later=np.zeros(count, bool),
    )
