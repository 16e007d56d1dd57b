"""Step-wise weight assessment ratio analysis, as Chen et al. (2019) apply it to landslides."""

from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from slipmap_core.arrays import Doubles
from slipmap_core.errors import InputError
from slipmap_core.evaluation.auc import Placements
from slipmap_core.models.classes import MAX_NAMED_FACTORS, Schemes, require_factors
from slipmap_core.models.index import TrainedIndex, class_encoding
from slipmap_core.models.model import Model
from slipmap_core.models.training import Training
from slipmap_core.models.weights import (
    Evidence,
    class_notes,
    gather_evidence,
    ratio_rule,
    swara,
)
from slipmap_core.progress import Tick
from slipmap_core.settings import Settings
from slipmap_core.variables import Variable

Step = Annotated[float, Field(ge=0, le=100)]


class Judgement(Settings):
    """The place of a factor or a class in the experts' ranking."""

    name: str = Field(
        max_length=200,
        coerce_numbers_to_str=True,
        description="A factor's name. For a class: its label, a category's code, or an interval's "
        "number, from 1 for the lowest.",
    )
    step: Step | Annotated[tuple[Step, ...], Field(min_length=1, max_length=1000)] | None = Field(
        None,
        description="How much the item before outranks this one: 0.1 is a tenth more important. "
        "Give a list, one figure per expert, to use their mean. The first item has none.",
    )


def _check_ranking(ranking: tuple[Judgement, ...]) -> tuple[Judgement, ...]:
    first, *rest = ranking
    if np.any(first.step):
        raise ValueError(f"'{first.name}' comes first, so nothing outranks it; remove its step")
    names = {first.name}
    for item in rest:
        if item.step is None:
            raise ValueError(f"'{item.name}' needs a step: how much the item before outranks it")
        if item.name in names:
            raise ValueError(f"'{item.name}' is ranked twice")
        names.add(item.name)
    return ranking


Ranking = Annotated[
    tuple[Judgement, ...], Field(min_length=1, max_length=1000), AfterValidator(_check_ranking)
]


def _weigh(ranking: Ranking) -> dict[str, float]:
    weights = swara([float(np.mean(item.step or 0)) for item in ranking[1:]])
    return {item.name: weight for item, weight in zip(ranking, weights.tolist(), strict=True)}


class Swara(Model):
    """The SWARA index: class weights times factor weights, from experts or else from the data."""

    kind: Literal["swara"] = "swara"
    classes: Schemes = Field(Schemes(), description="How the factors are cut into classes.")
    factor_ranking: Ranking | None = Field(
        None,
        description="Every factor, the most important first. Without it, factors rank by how well "
        "each alone parts landslides from absences.",
    )
    class_rankings: dict[str, Ranking] = Field(
        {},
        max_length=MAX_NAMED_FACTORS,
        description="By factor, its classes, the most prone first. The classes of other factors "
        "rank by frequency ratio.",
    )

    def check_factors(self, names: list[str]) -> None:
        self.classes.check_factors(names)
        require_factors("SWARA's class_rankings", self.class_rankings, names)
        if self.factor_ranking:
            ranked = [item.name for item in self.factor_ranking]
            require_factors("SWARA's factor_ranking", ranked, names)
            if left_out := [name for name in names if name not in ranked]:
                raise InputError(
                    f"SWARA's factor_ranking leaves out {', '.join(left_out)}; rank every factor, "
                    "or remove from the experiment those that the experts did not judge"
                )

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedIndex:
        variables = training.variables
        self.check_factors([variable.name for variable in variables])
        evidence = gather_evidence(training, self.classes)
        return TrainedIndex(
            variables=variables,
            evidence=evidence,
            class_weights=tuple(map(self._class_weights, variables, evidence)),
            factor_weights=self._factor_weights(training, evidence),
            notes=class_notes(evidence),
        )

    def _class_weights(self, variable: Variable, evidence: Evidence) -> tuple[float, ...]:
        if ranking := self.class_rankings.get(variable.name):
            return tuple(_judged_classes(variable, evidence, ranking))
        return tuple(evidence.weights())

    def _factor_weights(
        self, training: Training, evidence: tuple[Evidence, ...]
    ) -> tuple[float, ...]:
        if self.factor_ranking:
            weights = _weigh(self.factor_ranking)
            return tuple(weights[variable.name] for variable in training.variables)
        coding = class_encoding(training.variables, evidence, [own.ratios() for own in evidence])
        rows = training.rows
        aucs = [Placements.of(ratios, rows.landslide).auc for ratios in coding.encode(rows.values)]
        return tuple(ratio_rule((np.array(aucs) - 0.5).clip(0)))


def _judged_classes(variable: Variable, evidence: Evidence, ranking: Ranking) -> Doubles:
    """Return the experts' weight of each class. One absent from the data may go unranked."""
    labels = evidence.classes.labels
    codes = variable.categories or [str(number + 1) for number in range(len(labels))]
    places = {name: place for names in (labels, codes) for place, name in enumerate(names)}
    ranked = f"SWARA's ranking of the classes of '{variable.name}'"
    weights = np.full(len(labels), np.nan)
    for name, weight in _weigh(ranking).items():
        if name not in places:
            choices = ", ".join(labels[: len(codes)])
            raise InputError(f"{ranked} names '{name}', which is no class; choose from {choices}")
        if not np.isnan(weights[places[name]]):
            raise InputError(f"{ranked} has '{labels[places[name]]}' twice; rank it once")
        weights[places[name]] = weight
    # The last class of a categorical factor stands for codes that no one has met yet.
    unranked = (np.isnan(weights) & evidence.seen)[: len(codes)]
    if unranked.any():
        left_out = ", ".join(labels[place] for place in np.flatnonzero(unranked))
        raise InputError(f"{ranked} leaves out {left_out}; rank every class")
    return np.nan_to_num(weights, nan=1 / len(ranking))
