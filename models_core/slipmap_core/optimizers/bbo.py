"""Biogeography-based optimization."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field

from slipmap_core.arrays import Doubles, Floats
from slipmap_core.compiled import kernel
from slipmap_core.lanes import LANES, clip, load_some, pick, sqrt, store_some, where
from slipmap_core.optimizers.draws import keys, normal, uniform
from slipmap_core.optimizers.optimizer import BOX, Loss, Optimizer
from slipmap_core.optimizers.steps import Steps

BLEND = 0.9
NOISE = 0.02 * BOX


class Biogeography(Optimizer):
    """Biogeography-based optimization (Simon, 2008): poor habitats take values from good ones."""

    kind: Literal["bbo"] = "bbo"
    variant: Literal["classic", "blended"] | None = Field(
        None,
        description="classic copies values, redraws mutants and keeps 2 elites. blended moves 90% "
        "of the way, adds noise to mutants and keeps the best fifth. By default, classic in a "
        "paper's form and blended otherwise.",
    )
    mutation: Literal["constant", "species"] = Field(
        "constant",
        description="constant: every habitat mutates alike. species: only the worse half does, "
        "the more so the less likely its count of species.",
    )

    def for_form(self, paper: bool) -> Self:
        return self.model_copy(update={"variant": self.variant or ("classic" if paper else None)})

    def search(self, loss: Loss, start: Floats, iterations: int, rng: np.random.Generator) -> Steps:
        count, blended = len(start), self.variant != "classic"
        elites = max(round(0.2 * count), 1) if blended else 2
        rates = np.full(count, 0.1 if blended else 0.01)
        if self.mutation == "species":
            rates = species_mutation_rates(count)
        # The pool holds the elites, then the children, so that one reordering picks the survivors.
        pool, pool_costs = np.concatenate([start[:elites], start]), np.empty(elites + count)
        order = (costs := loss(start)).argsort(kind="stable")
        habitats, costs, children = start[order], costs[order], pool[elites:]
        for key in keys(rng, iterations):
            migrate(habitats, rates, blended, key, children)
            pool[:elites], pool_costs[:elites] = habitats[:elites], costs[:elites]
            pool_costs[elites:] = loss(children)
            order = pool_costs.argsort(kind="stable")[:count]
            habitats, costs = pool.take(order, axis=0), pool_costs[order]
            yield habitats[0], float(costs[0])


def species_mutation_rates(count: int) -> Doubles:
    """Return each rank's chance of mutation, from the steady state of the species counts.

    That state is binomial, so the middle count is the likeliest and the extremes are rare.
    """
    ways = [math.comb(count - 1, rank) for rank in range(count)]
    likeliest = max(ways)
    rates = np.array([0.01 * (1 - own / likeliest) for own in ways])
    rates[: count // 2] = 0
    return rates


@kernel
def migrate(habitats: Floats, rates: Doubles, blended: bool, key: int, children: Floats) -> None:
    """Write to `children` what migration and mutation make of `habitats`, which are best first."""
    count, coordinates = habitats.shape
    last = count - 1
    for first in range(0, coordinates, LANES):  # outermost, so that the sources stay in the cache
        for rank in range(count):
            x, site = load_some(habitats, (rank, first)), rank * coordinates + first
            # Emigration falls in a straight line with rank, so the roulette solves a quadratic.
            sources = last + 0.5 - sqrt(0.25 + last * count * uniform(key, site, 0))
            arrival = pick(habitats, sources, first)
            if blended:
                arrival = x + BLEND * (arrival - x)
            x = where(uniform(key, site, 1) < rank / last, arrival, x)
            if blended:
                mutant = clip(x + NOISE * normal(key, site, 3), -1.0, 1.0)
            else:
                mutant = BOX * uniform(key, site, 3) - 1.0
            x = where(uniform(key, site, 2) < rates[rank], mutant, x)
            store_some(children, (rank, first), x)
