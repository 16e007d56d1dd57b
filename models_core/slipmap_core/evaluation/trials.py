"""Fit every model to the training side of each fold, and score the other side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from slipmap_core.arrays import Floats, Ints, Mask
from slipmap_core.evaluation.auc import Placements
from slipmap_core.evaluation.folds import Fold, Validation
from slipmap_core.evaluation.samples import Samples
from slipmap_core.models.model import Model, Trained
from slipmap_core.progress import Tick, part
from slipmap_core.seeds import generator
from slipmap_core.threads import in_parallel

RATED_CELLS = 20_000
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
class Trials:
    rounds: list[Round]
    """One per repeat of the validation. The first gives the headline figures."""
    second: Round | None
    """The same models under the second kind of validation."""
    by_fold: list[dict[str, Trained]]
    """The models of the first round."""
    final: dict[str, Trained]
    """The models that are kept and mapped."""
    final_train: Mask
    seconds: dict[str, float]
    """Each model's median time for one fit. The first fit also loads its kernels and libraries."""
    ground_scores: dict[str, Floats]
    """Each final model's scores over the area's sample or, for a table, over its rows."""


def rated_cells(samples: Samples) -> Mask:
    return samples.area & (samples.area.cumsum() <= RATED_CELLS)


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
    final_fold = everything if validation.refits else cuts[0][0]
    # The final fit has no place in the list of rounds, so that its seed does not depend on them.
    tasks = [(-1, 0, everything)] if validation.refits else []
    tasks += [(n, place, fold) for n, cut in enumerate(cuts) for place, fold in enumerate(cut)]
    done = np.zeros(len(tasks))

    def trial(index: int) -> tuple[dict[str, Trained], Mask, list[Floats]]:
        def advance(share: float) -> None:
            done[index] = share
            tick(done.mean())

        number, place, fold = tasks[index]
        own_seed = int(generator(seed, "fit", number, place).integers(2**32))
        trained = dict(_fit(models, samples, fold, own_seed, leak, advance))
        points = fold.test & (samples.scored | (rated_cells(samples) if number == 0 else False))
        values = samples.take(points)
        return trained, points, [fit.predict(values) for fit in trained.values() if points.any()]

    blank = np.full(len(samples.area), np.nan, np.float32)
    rounds = [Round(cut, {model.name: blank.copy() for model in models}) for cut in cuts]
    kept, seconds = [], []
    for (number, _, _), (trained, points, scores) in zip(
        tasks, in_parallel(trial, range(len(tasks))), strict=True
    ):
        seconds.append([fit.seconds for fit in trained.values()])
        if number <= 0:
            kept.append(trained)
        for name, scored in zip(trained, scores, strict=False):
            rounds[number].scores[name][points] = scored
    ground = samples.take(rated_cells(samples) if samples.area.any() else samples.scored)
    ground_scores = in_parallel(lambda trained: trained.predict(ground), kept[0].values())
    return Trials(
        rounds=rounds[: validation.rounds],
        second=rounds[-1] if second else None,
        by_fold=kept[-len(cuts[0]) :],
        final=kept[0],
        final_train=final_fold.train,
        seconds=dict(zip(kept[0], np.median(seconds, axis=0), strict=True)),
        ground_scores=dict(zip(kept[0], ground_scores, strict=True)),
    )


def _fit(
    models: Sequence[Model], samples: Samples, fold: Fold, seed: int, leak: bool, tick: Tick
) -> Iterator[tuple[str, Trained]]:
    training = samples.training(fold.train, seed, leak=leak)
    for place, model in enumerate(models):
        own_tick = part(tick, place / len(models), (place + 1) / len(models))
        yield model.name, model.fit(training, own_tick)
        own_tick(1)
