"""The dragonfly algorithm."""

from typing import Literal

import numpy as np

from slipmap_core.arrays import Doubles, Floats
from slipmap_core.compiled import kernel
from slipmap_core.lanes import (
    LANES,
    any_lane,
    clip,
    exp,
    inlined,
    load_some,
    log,
    maximum,
    minimum,
    splat,
    store_some,
    total,
)
from slipmap_core.optimizers.draws import keys, normal, uniform
from slipmap_core.optimizers.optimizer import BOX, Leaders, Loss, Optimizer
from slipmap_core.optimizers.steps import Steps

LONGEST_STEP = 0.1 * BOX
LEVY_SCALE = 0.01 * 0.6966
"""A hundredth of Mantegna's sigma for a Levy index of 1.5."""


class Dragonfly(Optimizer):
    """Dragonfly algorithm (Mirjalili, 2016): flock with neighbours, seek food, flee the enemy.

    The food is the best point so far and the enemy the worst. A dragonfly on its own makes a Levy
    flight.
    """

    kind: Literal["da"] = "da"

    def search(self, loss: Loss, start: Floats, iterations: int, rng: np.random.Generator) -> Steps:
        state = np.stack([start, np.zeros_like(start)])
        swarm, near = state[0], np.empty((len(start), len(start)), np.float32)
        costs = loss(swarm)
        food, enemy = Leaders(1, swarm, costs), Leaders(1, swarm, -costs)
        for iteration, key in enumerate(keys(rng, iterations), 1):
            elapsed = iteration / iterations
            radius = BOX * (0.25 + 2 * elapsed)
            flocks = near[: find_flocks(swarm, radius, near)]
            sums, chances = flocks @ state, rng.random(4)
            dart(state, flocks, sums, food.points, enemy.points, radius, elapsed, chances, key)
            food.admit(swarm, costs := loss(swarm))
            enemy.admit(swarm, -costs)
            yield food.best


@inlined
def _is_near(swarm: Floats, fly: int, others: Floats, other: int, radius: float) -> bool:
    if radius < BOX:
        for first in range(0, swarm.shape[1], LANES):
            gap = load_some(swarm, (fly, first)) - load_some(others, (other, first))
            if any_lane(abs(gap) > radius):
                return False
    return True


@inlined
def _is_one_flock(swarm: Floats, radius: float) -> bool:
    for first in range(0, swarm.shape[1], LANES):
        low = high = load_some(swarm, (0, first))
        for fly in range(len(swarm)):
            x = load_some(swarm, (fly, first))
            low, high = minimum(low, x), maximum(high, x)
        if any_lane(high - low > radius):
            return False
    return True


@kernel
def find_flocks(swarm: Floats, radius: float, near: Floats) -> int:
    """Mark with 1 in each row of `near` a dragonfly and its neighbours; return the rows written.

    Mostly all are neighbours of all. One row then serves everyone, and no pairs are compared.
    """
    if radius >= BOX or _is_one_flock(swarm, radius):
        for fly in range(len(swarm)):
            near[0, fly] = 1
        return 1
    for fly in range(len(swarm)):
        for other in range(fly + 1):
            near[fly, other] = near[other, fly] = _is_near(swarm, fly, swarm, other, radius)
    return len(swarm)


@kernel
def dart(
    state: Floats,
    flocks: Floats,
    sums: Floats,
    food: Floats,
    enemy: Floats,
    radius: float,
    elapsed: float,
    chances: Doubles,
    key: int,
) -> None:
    """Move every dragonfly. `state` stacks their places and steps, and `sums` each flock's."""
    swarm, steps = state[0], state[1]
    flies, coordinates = swarm.shape
    inertia, social = 0.9 - 0.5 * elapsed, max(0.0, 0.1 - 0.2 * elapsed)
    separating, aligning = 2 * social * chances[0], 2 * social * chances[1]
    cohering, feeding = 2 * social * chances[2], 2 * chances[3]
    for fly in range(flies):
        flock, members = min(fly, len(flocks) - 1), splat(0.0)
        for first in range(0, flies, LANES):
            members += load_some(flocks, (flock, first))
        neighbours = total(members) - 1
        sees_food = _is_near(swarm, fly, food, 0, radius)
        fleeing = social if _is_near(swarm, fly, enemy, 0, radius) else 0.0
        for first in range(0, coordinates, LANES):
            here, site = (fly, first), fly * coordinates + first
            x, step = load_some(swarm, here), load_some(steps, here)
            separation, alignment, cohesion = splat(0.0), step, splat(0.0)
            if neighbours >= 2:
                separation = (neighbours + 1) * x - load_some(sums, (0, flock, first))
                alignment = (load_some(sums, (1, flock, first)) - step) * (1 / neighbours)
                cohesion = separation * (-1 / neighbours)
            step *= inertia
            if sees_food:
                step += separating * separation + aligning * alignment + cohering * cohesion
                step += feeding * (load_some(food, (0, first)) - x)
                step += fleeing * (load_some(enemy, (0, first)) + x)  # the plus is Mirjalili's
            elif neighbours >= 2:
                step += uniform(key, site, 0) * separation + uniform(key, site, 1) * alignment
                step += uniform(key, site, 2) * cohesion
            else:
                tail = exp(log(abs(normal(key, site, 2))) * (-2 / 3))
                x += x * LEVY_SCALE * normal(key, site, 0) * tail
                step = splat(0.0)
            step = clip(step, -LONGEST_STEP, LONGEST_STEP)
            store_some(steps, here, step)
            store_some(swarm, here, clip(x + step, -1.0, 1.0))
