"""The recommended model: the mean of five that err in different ways."""

from typing import Literal

import numpy as np

from slipmap_core.arrays import Floats
from slipmap_core.models.anfis import Anfis
from slipmap_core.models.boosting import Boosting
from slipmap_core.models.forest import Forest
from slipmap_core.models.gam import Gam
from slipmap_core.models.mlp import Mlp
from slipmap_core.models.model import Model, Trained
from slipmap_core.models.storage import AnyTrained
from slipmap_core.models.training import Training
from slipmap_core.progress import Tick, part

PARTS = (Anfis, Mlp, Gam, Forest, Boosting)


class TrainedEnsemble(Trained):
    """Member i is the mean of the parts' members i, which all learned from the same rows."""

    kind: Literal["ensemble"] = "ensemble"
    parts: tuple[AnyTrained, ...]

    def member_scores(self, values: Floats) -> Floats:
        first, *others = self.parts
        total = first.member_scores(values)
        for other in others:
            total += other.member_scores(values)
        return np.divide(total, len(self.parts), out=total)


class Ensemble(Model):
    """The mean of the default ANFIS, MLP, GAM, forest and boosting. Map it when in doubt."""

    kind: Literal["ensemble"] = "ensemble"

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedEnsemble:
        parts = tuple(
            model().fit(training, part(tick, place / len(PARTS), (place + 1) / len(PARTS)))
            for place, model in enumerate(PARTS)
        )
        return TrainedEnsemble(parts=parts, seconds=sum(own.seconds for own in parts))
