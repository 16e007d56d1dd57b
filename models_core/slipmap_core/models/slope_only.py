"""Slope alone: what a model must beat to show that its other factors matter."""

from typing import Literal

import numpy as np

from slipmap_core.errors import InputError
from slipmap_core.models.additive import TrainedAdditive, fit_additive
from slipmap_core.models.encoding import Encoding, standard_columns
from slipmap_core.models.gam import SPLINE_PENALTY, SplinePenalty
from slipmap_core.models.model import Model
from slipmap_core.models.training import Training
from slipmap_core.progress import Tick


def _find_slope(names: list[str]) -> int:
    for place, name in enumerate(names):
        if name.casefold() == "slope":
            return place
    raise InputError(
        f"the model slope_only needs a factor named slope, and the factors are {', '.join(names)}; "
        "add a DEM, name a factor slope, or choose other models"
    )


class SlopeOnly(Model):
    """The spline GAM on the factor named slope, and on nothing else."""

    kind: Literal["slope_only"] = "slope_only"
    penalty: SplinePenalty = SPLINE_PENALTY

    def check_factors(self, names: list[str]) -> None:
        _find_slope(names)

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedAdditive:
        variables = training.variables
        slope = _find_slope([variable.name for variable in variables])
        columns = standard_columns(slope, variables[slope], training.rows.values[slope])
        encoding = Encoding(variables=variables, columns=tuple(columns))
        return fit_additive(training, encoding, rng, tick, curved=True, penalty=self.penalty)
