"""Every method and its settings, read from the classes that implement them."""

import inspect
from functools import cache
from typing import Any

from pydantic import Field

from slipmap_core.analyses.analysis import Analysis
from slipmap_core.evaluation.folds import Validation
from slipmap_core.factors.factor import Factor
from slipmap_core.mapping.classes import ClassScheme
from slipmap_core.models.kinds import model_names
from slipmap_core.models.model import Model
from slipmap_core.optimizers.optimizer import Optimizer
from slipmap_core.presets.preset import Preset
from slipmap_core.settings import Method, Record


class Entry(Record):
    kind: str
    summary: str
    settings: dict[str, Any] = Field(description="Their JSON Schema.")


class Catalogue(Record):
    factors: list[Entry]
    models: list[Entry]
    optimizers: list[Entry]
    presets: list[Entry]
    validations: list[Entry]
    classes: list[Entry]
    analyses: list[Entry]
    model_names: list[str] = Field(description="Each stands for a model with default settings.")


@cache
def catalogue() -> Catalogue:
    return Catalogue(
        factors=_entries(Factor),
        models=_entries(Model),
        optimizers=_entries(Optimizer),
        presets=_entries(Preset),
        validations=_entries(Validation),
        classes=_entries(ClassScheme),
        analyses=_entries(Analysis),
        model_names=model_names(),
    )


def _entries(family: type[Method]) -> list[Entry]:
    return [
        Entry(
            kind=method.model_fields["kind"].default,
            summary=" ".join((inspect.getdoc(method) or "").split("\n\n")[0].split()),
            settings=method.model_json_schema(),
        )
        for method in family.kinds()
    ]
