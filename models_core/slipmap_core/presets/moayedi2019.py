"""Moayedi et al. (2019), Geomatics, Natural Hazards and Risk 10(1), 2429-2453: west Iran."""

from typing import Literal

from slipmap_core.models.mlp import Mlp
from slipmap_core.models.model import Model
from slipmap_core.presets.preset import Preset


class Moayedi2019(Preset):
    """An MLP on frequency ratios: trained by Levenberg-Marquardt, and tuned by DA and BBO."""

    kind: Literal["moayedi2019"] = "moayedi2019"
    factors = (
        *("elevation", "slope", "aspect", "plan_curvature", "profile_curvature", "spi", "twi"),
        *("lithology", "soil", "land_use", "rainfall"),
        *("distance_to_faults", "distance_to_rivers", "distance_to_roads"),
    )

    def models(self, factors: list[str]) -> tuple[Model, ...]:
        budget = {"population": 250, "iterations": 1000}
        swarms = (None, {"kind": "da", **budget}, {"kind": "bbo", "variant": "classic", **budget})
        return tuple(Mlp(form="paper", optimizer=swarm) for swarm in swarms)
