"""Fit every model to the training side of each fold, and score the other side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slipmap_core.arrays import Floats, Ints, Mask
from slipmap_core.evaluation.auc import Placements, share_below
from slipmap_core.evaluation.folds import Fold, Validation
from slipmap_core.evaluation.samples import Samples
from slipmap_core.models.model import Model, Trained
from slipmap_core.progress import Tick, part
from slipmap_core.seeds import generator
from slipmap_core.threads import in_parallel

GROUND_CELLS = 20_000
"""How much of the area's sample is scored for rate curves: enough for a third of a percent."""


@dataclass(frozen=True)
class Round:
    """One pass over a set of folds."""

    folds: list[Fold]
    scores: dict[str, Floats]
    """Each model's held-out score at every point; NaN where it gave none."""

    @property
    def numbers(self) -> Ints:
        """The fold that tests each point, from 1; 0 for a point that only ever trains."""
        return np.arange(1, len(self.folds) + 1) @ [fold.test for fold in self.folds]

    def tested(self, among: Mask) -> list[Mask]:
        return [fold.test & among for fold in self.folds]

    def placements(self, model: str, samples: Samples, among: Mask) -> list[Placements]:
        scores = self.scores[model]
        return [Placements.of(scores[rows], samples.landslide[rows]) for rows in self.tested(among)]


@dataclass(frozen=True)
class Fit:
    """Every model, trained on one set of points."""

    train: Mask
    models: dict[str, Trained]
    ground: dict[str, Floats]
    """Each one's scores over the whole area's sample or, for a table, over its rows."""


@dataclass(frozen=True)
class Trials:
    rounds: list[Round]
    """One per repeat of the validation. The first gives the headline figures."""
    second: Round | None
    """The same models under the second kind of validation."""
    by_fold: list[Fit]
    """The first round's."""
    final: Fit
    """The one that is kept and mapped."""
    seconds: dict[str, float]
    """Each model's median time for one fit. The first fit also loads its kernels and libraries."""

    def held_out_landslides(self, model: str, samples: Samples) -> Floats:
        """Return the held-out landslides' scores, on the final model's scale.

        Each fold's model has its own scale, so a score is carried over by its rank in the area.
        """
        headline = self.rounds[0]
        ranks = [
            share_below(headline.scores[model][rows], fit.ground[model])
            for rows, fit in zip(headline.tested(samples.landslide), self.by_fold, strict=True)
        ]
        return np.quantile(self.final.ground[model], np.concatenate(ranks), method="nearest")


def run_trials(
    samples: Samples,
    models: Sequence[Model],
    validation: Validation,
    second: list[Fold] | None,
    *,
    seed: int,
    leak: bool,
    tick: Tick,
) -> Trials:
    """Run every fold of every round, and the final fit, side by side on threads."""
    cuts = [validation.cut(samples, generator(seed, "folds", n)) for n in range(validation.rounds)]
    cuts += [second] if second else []
    everything = Fold(np.ones_like(samples.area), np.zeros_like(samples.area))
    # The final fit has no place in the list of rounds, so that its seed does not depend on them.
    tasks = [(-1, 0, everything)] if validation.refits else []
    tasks += [(n, place, fold) for n, cut in enumerate(cuts) for place, fold in enumerate(cut)]
    blank, done = np.full(len(samples.area), np.nan, np.float32), np.zeros(len(tasks))
    rounds = [Round(cut, {model.name: blank.copy() for model in models}) for cut in cuts]
    some_area = samples.area & (samples.area.cumsum() <= GROUND_CELLS)
    ground = samples.take(some_area if some_area.any() else samples.scored)

    def trial(index: int) -> Fit:
        def advance(share: float) -> None:
            done[index] = share
            tick(done.mean())

        number, place, fold = tasks[index]
        own_seed = int(generator(seed, "fit", number, place).integers(2**32))
        training, tested = (
            samples.training(fold.train, own_seed, leak=leak),
            fold.test & samples.scored,
        )
        fit = Fit(fold.train, {}, {})
        for step, model in enumerate(models):
            own_tick = part(advance, step / len(models), (step + 1) / len(models))
            trained = fit.models[model.name] = model.fit(training, own_tick)
            if number >= 0:
                rounds[number].scores[model.name][tested] = trained.predict(samples.take(tested))
            if number <= 0:
                fit.ground[model.name] = trained.predict(ground)
            own_tick(1)
        return fit

    kept, seconds = [], []
    for fit in in_parallel(trial, range(len(tasks))):
        seconds.append([trained.seconds for trained in fit.models.values()])
        kept += [fit] if fit.ground else []
    return Trials(
        rounds=rounds[: validation.rounds],
        second=rounds[-1] if second else None,
        by_fold=kept[-len(cuts[0]) :],
        final=kept[0],
        seconds=dict(zip(kept[0].models, np.median(seconds, axis=0), strict=True)),
    )
