"""Logistic regression, the usual baseline of landslide studies."""

from typing import Literal

import numpy as np
from pydantic import Field

from slipmap_core.models.additive import TrainedAdditive, fit_additive
from slipmap_core.models.encoding import Inputs
from slipmap_core.models.model import Model
from slipmap_core.models.training import Training
from slipmap_core.progress import Tick


class Logistic(Model):
    """Logistic regression: each input adds a straight line to the log-odds."""

    kind: Literal["logistic"] = "logistic"
    inputs: Inputs = Field(Inputs(), description="How the factors are encoded.")
    penalty: float = Field(1, ge=0.001, le=1e6, description="The ridge penalty, 1/C.")

    def check_factors(self, names: list[str]) -> None:
        self.inputs.check_factors(names)

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedAdditive:
        encoding = self.inputs.fit(training)
        return fit_additive(training, encoding, rng, tick, curved=False, penalty=self.penalty)
