"""A generalised additive model: logistic regression that lets each factor's effect bend."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from slipmap_core.models.additive import TrainedAdditive, fit_additive
from slipmap_core.models.encoding import Inputs
from slipmap_core.models.model import Model
from slipmap_core.models.training import Training
from slipmap_core.progress import Tick

SplinePenalty = Annotated[
    float, Field(ge=0.001, le=1e6, description="The ridge penalty, 1/C. More gives gentler curves.")
]
SPLINE_PENALTY = 1 / 0.3


class Gam(Model):
    """Spline GAM: each input adds a smooth curve to the log-odds, level beyond the data's range."""

    kind: Literal["gam"] = "gam"
    penalty: SplinePenalty = SPLINE_PENALTY

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedAdditive:
        encoding = Inputs().fit(training)
        return fit_additive(training, encoding, rng, tick, curved=True, penalty=self.penalty)
