"""The frequency-ratio index."""

from typing import Literal

import numpy as np
from pydantic import Field

from slipmap_core.models.classes import Schemes
from slipmap_core.models.index import TrainedIndex
from slipmap_core.models.model import Model
from slipmap_core.models.training import Training
from slipmap_core.models.weights import class_notes, gather_evidence
from slipmap_core.progress import Tick


class FrequencyRatio(Model):
    """The sum, over factors, of how much more often the cell's class fails than the whole area."""

    kind: Literal["frequency_ratio"] = "frequency_ratio"
    classes: Schemes = Field(Schemes(), description="How the factors are cut into classes.")

    def check_factors(self, names: list[str]) -> None:
        self.classes.check_factors(names)

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedIndex:
        evidence = gather_evidence(training, self.classes)
        return TrainedIndex(
            variables=training.variables,
            evidence=evidence,
            class_weights=tuple(tuple(found.ratios()) for found in evidence),
            notes=class_notes(evidence),
        )
