"""Chen et al. (2019), Applied Sciences 9(18), 3755: Anyuan County, China."""

from typing import Literal

from slipmap_core.models.anfis import Anfis
from slipmap_core.models.classes import GivenBreaks, Schemes
from slipmap_core.models.encoding import Inputs
from slipmap_core.models.model import Model
from slipmap_core.models.swara import Judgement, Swara
from slipmap_core.presets.preset import Preset

STEPS = {
    "slope": None,
    "rainfall": 0.05,
    "lithology": 0.1,
    "soil": 0.06,
    "land_use": 0.06,
    "ndvi": 0.07,
    "distance_to_rivers": 0.07,
    "distance_to_faults": 0.03,
    "twi": 0.05,
    "spi": 0.08,
    "elevation": 0.1,
    "sti": 0.1,
    "aspect": 0.3,
    "profile_curvature": 0.3,
    "plan_curvature": 0.5,
}
"""The experts' ranking: how much the factor before outranks each one."""

BREAKS = {
    "elevation": (282, 432, 582, 732, 882, 1032),
    "slope": (20, 24.6, 29.2, 33.8, 38.4, 43, 47.6),
    "plan_curvature": (-0.001, 0.001),
    "profile_curvature": (-0.001, 0.001),
    "spi": (50, 100, 200, 400, 800, 1000),
    "sti": (10, 20, 30, 40, 50, 60),
    "twi": (3, 5, 7, 9),
    "ndvi": (-0.05, 0.05, 0.15, 0.25, 0.35, 0.45),
    "rainfall": (1100, 1200, 1300, 1400, 1500, 1600, 1700),
    "distance_to_faults": (500, 1000, 1500, 2000, 2500),
    "distance_to_rivers": (150, 300, 450, 600, 750, 900),
}


class Chen2019(Preset):
    """The SWARA index, and ANFIS on SWARA weights: plain, and tuned by PSO, WOA and GWO."""

    kind: Literal["chen2019"] = "chen2019"
    factors = tuple(STEPS)

    def models(self, factors: list[str]) -> tuple[Model, ...]:
        found = self.found(factors)
        classes = Schemes(
            factors={
                found[name]: GivenBreaks(breaks=breaks, fall_back=True)
                for name, breaks in BREAKS.items()
                if name in found
            }
        )
        # The experts ranked these fifteen against each other, so their steps fit no other set.
        ranking = None
        if len(found) == len(factors) == len(STEPS):
            ranking = tuple(Judgement(name=found[name], step=step) for name, step in STEPS.items())
        swarms = [{"kind": k, "population": 50, "iterations": 500} for k in ("pso", "woa", "gwo")]
        inputs = Inputs(kind="swara", classes=classes)
        return (
            Swara(classes=classes, factor_ranking=ranking),
            *(Anfis(form="paper", inputs=inputs, optimizer=swarm) for swarm in (None, *swarms)),
        )
