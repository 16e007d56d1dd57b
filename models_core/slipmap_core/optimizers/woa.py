"""The whale optimization algorithm."""

import math
from typing import Literal

import numpy as np

from slipmap_core.arrays import Doubles, Floats
from slipmap_core.compiled import kernel
from slipmap_core.lanes import LANES, clip, load_some, pick, store_some
from slipmap_core.optimizers.draws import keys, uniform
from slipmap_core.optimizers.optimizer import Leaders, Loss, Optimizer
from slipmap_core.optimizers.steps import Steps


class Whale(Optimizer):
    """Whale optimization (Mirjalili and Lewis, 2016): whales circle or spiral in on the prey."""

    kind: Literal["woa"] = "woa"

    def search(self, loss: Loss, start: Floats, iterations: int, rng: np.random.Generator) -> Steps:
        pod, moved, leaders = start, np.empty_like(start), Leaders(1, start, loss(start))
        for iteration, key in enumerate(keys(rng, iterations)):
            hunt(pod, leaders.points, iteration / iterations, rng.random((len(pod), 4)), key, moved)
            pod, moved = moved, pod
            leaders.admit(pod, loss(pod))
            yield leaders.best


@kernel
def hunt(
    pod: Floats, leaders: Floats, elapsed: float, chances: Doubles, key: int, moved: Floats
) -> None:
    """Write each whale's next place to `moved`. `chances` holds four uniform draws per whale."""
    whales, coordinates = pod.shape
    reach = 2 - 2 * elapsed
    for whale in range(whales):
        stride, emphasis = 2 * reach * chances[whale, 0] - reach, 2 * chances[whale, 1]
        spirals, turn = chances[whale, 2] >= 0.5, 1 - (2 + elapsed) * chances[whale, 3]
        spiral = math.exp(turn) * math.cos(2 * math.pi * turn)
        for first in range(0, coordinates, LANES):
            x, prey = load_some(pod, (whale, first)), load_some(leaders, (0, first))
            if spirals:
                x = prey + spiral * abs(prey - x)
            else:
                if abs(stride) >= 1:  # explore: each coordinate follows some other whale
                    prey = pick(pod, whales * uniform(key, whale * coordinates + first, 0), first)
                x = prey - stride * abs(emphasis * prey - x)
            store_some(moved, (whale, first), clip(x, -1.0, 1.0))
