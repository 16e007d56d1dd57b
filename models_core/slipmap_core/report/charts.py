"""Line charts, laid out here and drawn as SVG by the templates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slipmap_core.evaluation.comparison import ModelScores
from slipmap_core.evaluation.influence import Response
from slipmap_core.evaluation.metrics import CURVE_X, ERROR_EDGES, Performance
from slipmap_core.models.model import Convergence
from slipmap_core.report.axis import Axis
from slipmap_core.scores import Scores
from slipmap_core.variables import Variable

COLOURS = 5
"""How many lines a reader can tell apart. The style sheet has a class for each."""
_MOST_POINTS = 500
_LABEL_HEIGHT = 8
"""Of a label, as a percentage of a large chart."""

_PERCENTS = {0: "0", 0.25: "25", 0.5: "50", 0.75: "75", 1: "100"}
_ROC = Axis(0, 1, _PERCENTS, "Absences flagged, %"), Axis(0, 1, _PERCENTS, "Landslides found, %")
_RATE = Axis(0, 1, _PERCENTS, "Highest-ranked area, %"), _ROC[1]


class Line(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    style: str


class Label(NamedTuple):
    """Text at a place, given in percent from the lower left, with a leader to a point of a line."""

    text: str
    style: str
    place: tuple[float, float]
    point: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    labels: Sequence[Label] = ()

    def points(self, line: Line) -> str:
        places = zip(self.x.at(line.x).tolist(), self.y.at(line.y).tolist(), strict=True)
        return " ".join(f"{x:g},{100 - y:.4g}" for x, y in places)


_CHANCE = Line((0, 1), (0, 1), "chance")


def overlay(scores: Scores, title: str, side: str, *, rate: bool = False) -> Chart:
    """Draw every model's ROC or rate curve, on the `train` or the `test` side."""
    curves = {m.name: _curve(getattr(m, side), rate) for m in scores.models}
    named = _colours(scores) or {
        name: style
        for name, style in (("slope_only", "c1"), (scores.mapped, "c0"))
        if name in curves
    }
    lines = [Line(CURVE_X, curves[name][0], "other") for name in curves if name not in named]
    lines += [Line(CURVE_X, curves[name][0], style) for name, style in named.items()]
    labels = []
    # The lower right is empty, and leaders that start further left do not cross those above.
    for rank, name in enumerate(sorted(named, key=lambda name: -curves[name][1])):
        (curve, area), at = curves[name], 42 - 7 * rank
        place = (52, _LABEL_HEIGHT * (4.8 - rank))
        point = (at, 100 * curve[at])
        labels.append(Label(f"{name} {area:.3f}", named[name], place, point))
    if others := len(curves) - len(named):
        place = (52, _LABEL_HEIGHT * (4.8 - len(named)))
        labels.append(Label(f"{others} other models", "other", place))
    return Chart(title, *(_RATE if rate else _ROC), [_CHANCE, *lines], labels)


def roc_by_model(model: ModelScores) -> Chart:
    lines = Line(CURVE_X, model.train.roc, "training"), Line(CURVE_X, model.test.roc, "c0")
    labels = (
        Label(f"training {model.train.auc:.3f}", "training end", (97, 21)),
        Label(f"held out {model.test.auc:.3f}", "c0 end", (97, 9)),
    )
    return Chart(model.name, *_ROC, [_CHANCE, *lines], labels)


def error_histograms(models: Sequence[ModelScores]) -> Iterator[Chart]:
    """Draw shares of the rows, so that training and held-out errors have one scale."""
    counts = np.array([(model.test.errors, model.train.errors) for model in models])
    percents = 100 * counts / counts.sum(axis=2, keepdims=True)
    x, y = Axis.between(-1, 1, "Label minus index"), Axis.around([0, percents.max()], "Rows, %")
    for model, sides in zip(models, percents, strict=True):
        lines = [
            Line(ERROR_EDGES.repeat(2), np.pad(side.repeat(2), 1), style)
            for side, style in zip(sides, ("bars", "training"), strict=True)
        ]
        yield Chart(model.name, x, y, lines)


def convergence(scores: Scores) -> Iterator[Chart]:
    """Share a chart only among models that lowered the same cost."""
    by_cost: dict[str, list[tuple[str, Convergence]]] = defaultdict(list)
    for model in scores.models:
        if model.convergence and model.convergence.curve:
            by_cost[model.convergence.cost].append((model.name, model.convergence))
    for cost, runs in by_cost.items():
        for first in range(0, len(runs), COLOURS):
            yield _descent(cost, dict(runs[first : first + COLOURS]), _colours(scores))


def _descent(cost: str, runs: dict[str, Convergence], colours: dict[str, str]) -> Chart:
    ends = {
        name: run.curve[-1] if run.finished is None else run.finished for name, run in runs.items()
    }
    costs = [*ends.values(), *(cost for run in runs.values() for cost in run.curve)]
    x = Axis.between(0, max(len(run.curve) for run in runs.values()), "Iteration", steps=5)
    # A random start can cost a hundred times the end, and would flatten all that follows.
    y = Axis.by_tens(0.8 * min(costs), max(costs), "Lowest cost so far, on a log scale")
    if y.log_offset is None:
        y = Axis.around(costs, "Lowest cost so far")
    lines, labels, floor = [], [], 0.0
    for rank, name in enumerate(sorted(runs, key=ends.__getitem__)):
        curve, style = np.array(runs[name].curve), colours.get(name, f"c{list(runs).index(name)}")
        steps = np.unique(np.linspace(1, len(curve), _MOST_POINTS).round()).astype(np.int64)
        lines.append(Line(steps, curve[steps - 1], style))
        lines.append(Line([len(curve)] * 2, (curve[-1], ends[name]), f"{style} finish"))
        point = float(x.at(len(curve))), float(y.at(ends[name]))
        height = min(max(point[1], floor), 100 - _LABEL_HEIGHT * (len(runs) - 1 - rank))
        labels.append(Label(name, style, (103, height), point))
        floor = height + _LABEL_HEIGHT
    return Chart(cost[0].upper() + cost[1:], x, y, lines, labels)


def response(curve: Response, variable: Variable, y: Axis) -> Chart:
    values = np.array(curve.values, np.float64)
    if variable.scale == "circular":
        x = Axis(0, 360, {0: "N", 90: "E", 180: "S", 270: "W", 360: "N"})
    elif variable.heavy_tailed:
        x = Axis.by_tens(values[0], values[-1], variable.unit, offset=1)
    else:
        x = Axis.between(values[0], values[-1], variable.unit)
    return Chart(curve.factor, x, y, [Line(values, curve.scores, "c0")])


def _colours(scores: Scores) -> dict[str, str]:
    """Give each model one colour for the whole page, unless there are too many models."""
    names = dict.fromkeys([scores.mapped, *(model.name for model in scores.models)])
    return {name: f"c{n}" for n, name in enumerate(names)} if len(names) <= COLOURS else {}


def _curve(performance: Performance, rate: bool) -> tuple[Sequence[float], float]:
    """Return a curve, and the area under it."""
    if not rate:
        return performance.roc, performance.auc
    assert performance.rate
    return performance.rate.curve, performance.rate.area_under
