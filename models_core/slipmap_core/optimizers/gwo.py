"""The grey wolf optimizer."""

from typing import Literal

import numpy as np

from slipmap_core.arrays import Floats
from slipmap_core.compiled import kernel
from slipmap_core.lanes import LANES, clip, load_some, splat, store_some
from slipmap_core.optimizers.draws import keys, uniform
from slipmap_core.optimizers.optimizer import Leaders, Loss, Optimizer
from slipmap_core.optimizers.steps import Steps

LEADERS = 3
"""Alpha, beta and delta."""


class GreyWolf(Optimizer):
    """Grey wolf optimizer (Mirjalili et al., 2014): the pack follows its three best finds."""

    kind: Literal["gwo"] = "gwo"

    def search(self, loss: Loss, start: Floats, iterations: int, rng: np.random.Generator) -> Steps:
        pack, leaders = start, Leaders(LEADERS, start, loss(start))
        for iteration, key in enumerate(keys(rng, iterations)):
            encircle(pack, leaders.points, 2 - 2 * iteration / iterations, key)
            leaders.admit(pack, loss(pack))
            yield leaders.best


@kernel
def encircle(pack: Floats, leaders: Floats, reach: float, key: int) -> None:
    """Move each wolf to the mean of three random points, one about each leader."""
    wolves, coordinates = pack.shape
    for wolf in range(wolves):
        for first in range(0, coordinates, LANES):
            x, site = load_some(pack, (wolf, first)), wolf * coordinates + first
            aims = splat(0.0)
            for rank in range(LEADERS):
                leader = load_some(leaders, (rank, first))
                stride = 2 * reach * uniform(key, site, 2 * rank) - reach
                emphasis = 2.0 * uniform(key, site, 2 * rank + 1)
                aims += leader - stride * abs(emphasis * leader - x)
            store_some(pack, (wolf, first), clip(aims * (1 / LEADERS), -1.0, 1.0))
