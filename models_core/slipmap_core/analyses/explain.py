"""Why a place scores as it does."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from slipmap_core.analyses.analysis import Analysis, Answer, Run
from slipmap_core.arrays import Floats, Ints
from slipmap_core.errors import InputError
from slipmap_core.evaluation.influence import contributions
from slipmap_core.grid import Grid
from slipmap_core.ground import Workspace, lay_ground
from slipmap_core.inputs.crs import LONLAT, chosen_crs, transformer, whereabouts
from slipmap_core.inputs.reference import Text
from slipmap_core.mapping.classes import STEPS, class_names, classify
from slipmap_core.progress import Tick
from slipmap_core.seeds import generator
from slipmap_core.settings import Record
from slipmap_core.stored import Stored

_GROUND_CELLS = 256


class Reason(Record):
    factor: str
    value: float | str = Field(description="A number, or a category's name.")
    unit: str
    effect: float = Field(description="How far it raises the score above typical, or lowers it.")


class Place(Record):
    x: float = Field(description="The centre of its cell, in the map's CRS.")
    y: float
    score: float = Field(description="A relative index from 0 to 1, not a probability.")
    class_value: int
    class_name: str
    uncertainty: float | None = Field(description="The spread of the model's members.")
    applicable: bool = Field(description="Whether the model has learned from ground like this.")
    unfamiliarity: float | None = Field(
        description="Its distance from the training samples, where 1 is the edge of applicability; "
        "null if a factor is far out of range, or an unseen category."
    )
    reasons: tuple[Reason, ...] = Field(description="The largest effect first.")


class ExplainAnswer(Answer):
    model: str
    typical_score: float = Field(description="With a place's effects, it adds up to its score.")
    places: tuple[Place, ...] = Field(description="One for each point, in order.")


class Explain(Analysis):
    """The score, class and factor values at some points, and what raises or lowers each score."""

    kind: Literal["explain"] = "explain"
    map: Run
    points: tuple[tuple[float, float], ...] = Field(
        min_length=1, max_length=1000, description="Each is x and y, or longitude and latitude."
    )
    crs: Text | None = Field(None, description="By default the map's, or else lon/lat.")
    model: Text | None = Field(None, description="By default, the one that was mapped.")

    def answer(self, space: Workspace, folder: Path, tick: Tick) -> ExplainAnswer:
        stored = Stored.load(self.map, space, self.model)
        record, spec, grid = stored.record, stored.record.spec, stored.record.grid
        if not grid:
            raise InputError(f"'{self.map}' was made from a table, and has no map to point at")
        cells = self._cells(grid)
        sources = space.sources((spec.dem, spec.factors, spec.boundary), spec.crs)
        if changed := record.changed(sources.layers):
            raise InputError(f"'{changed[0]}' has changed since this map was made; map it again")
        ground = lay_ground(spec, sources, space.cache, grid, tick, record.variables)
        for point, mapped in zip(self.points, ground.mapped.at(cells), strict=True):
            if not mapped:
                raise InputError(
                    f"the point {point} has no score: it is outside the boundary, or a factor has "
                    "no value there; choose a point on the map"
                )
        ranks = generator(spec.seed, "explain").choice(ground.mapped.count, _GROUND_CELLS)
        typical = ground.stack.at(ground.mapped.select(ranks))
        return ExplainAnswer(
            model=stored.name,
            typical_score=stored.trained.predict(typical).clip(0, 1).mean(),
            places=[
                _place(stored, x, y, values, typical)
                for x, y, values in zip(*grid.centres(cells), ground.stack.at(cells).T, strict=True)
            ],
        )

    def _cells(self, grid: Grid) -> Ints:
        for crs in [chosen_crs(self.crs)] if self.crs else [grid.crs, LONLAT]:
            cells = grid.cells_at(*transformer(crs, grid.crs).transform(*np.transpose(self.points)))
            if cells.max() >= 0:
                break
        if cells.min() < 0:
            raise InputError(
                f"the point {self.points[cells.argmin()]} is off the map, which lies "
                f"{whereabouts(grid.bounds, grid.crs)}; give x then y, or longitude then latitude"
            )
        return cells


def _place(stored: Stored, x: float, y: float, values: Floats, typical: Floats) -> Place:
    cell = np.ascontiguousarray(values[:, None])
    members = stored.trained.member_scores(cell)
    score = np.rint(members.mean(axis=0).clip(0, 1) * STEPS) / STEPS
    (class_value,) = classify(score, stored.breaks)
    effects = contributions(stored.trained, values, typical, generator(0, "order"))
    reasons = [
        Reason(
            factor=variable.name,
            value=variable.title(int(value)) if variable.scale == "categorical" else value,
            unit=variable.unit,
            effect=effect,
        )
        for variable, value, effect in zip(
            stored.record.variables, values.tolist(), effects, strict=True
        )
    ]
    applicability = stored.experience.applicability
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = applicability.dissimilarity(cell)[0] / applicability.threshold
    return Place(
        x=x,
        y=y,
        score=score[0],
        class_value=class_value,
        class_name=class_names(len(stored.breaks) + 1)[class_value - 1],
        uncertainty=members.std() if len(members) > 1 else None,
        applicable=applicability.inside(cell)[0],
        unfamiliarity=distance if np.isfinite(distance) else None,
        reasons=sorted(reasons, key=lambda reason: -abs(reason.effect)),
    )
