"""The tables about what went in: the landslides and the factors."""

from collections.abc import Iterator, Sequence

import numpy as np

from slipmap_core.evaluation.influence import Importance, Response
from slipmap_core.models.index import FactorWeights
from slipmap_core.report.axis import Axis
from slipmap_core.report.table import Column, Gauge, Table, listing
from slipmap_core.scores import Landslides, Scores

_RATIOS = Axis(0, 4, {1: "1", 4: "4+"})
"""One scale for every factor, so that their bars compare."""


def landslides(counts: Landslides) -> Table:
    rows = {"Read": counts.read}
    rows |= {f"Left out: {reason}": count for reason, count in counts.dropped.items()}
    rows["Used"] = counts.used
    columns = (
        Column("landslides", list(rows), "Landslides"),
        Column("count", list(rows.values()), "Count", ","),
    )
    return Table("landslides", columns, [*[""] * (len(rows) - 1), "total"])


def factors(scores: Scores, notes: dict[str, str]) -> Table:
    rows, screened = scores.factors, scores.collinearity
    vifs = dict(zip(screened.factors, screened.vif, strict=True))
    likest, correlations = {}, {}
    for name, row in zip(screened.factors, screened.correlation, strict=True):
        if others := [pair for pair in zip(screened.factors, row, strict=True) if pair[0] != name]:
            likest[name], correlations[name] = max(others, key=lambda pair: abs(pair[1]))
    columns = (
        Column("factor", [row.name for row in rows], "Factor"),
        Column("scale", [row.scale for row in rows]),
        Column("unit", [row.unit for row in rows]),
        Column("", [row.unit or row.scale for row in rows], "Unit or scale"),
        Column("missing_km2", [row.missing_km2 for row in rows], "Missing km²", ",.2f"),
        Column("vif", [vifs.get(row.name) for row in rows], "VIF", ",.1f"),
        Column("most_like", [likest.get(row.name) for row in rows], "Most like"),
        Column("correlation", [correlations.get(row.name) for row in rows], "Correlation", "z.2f"),
        Column("notes", [notes[row.name] for row in rows]),
    )
    return Table("factors", columns)


def class_weights(name: str, weights: Sequence[FactorWeights], most: int | None = None) -> Table:
    """Tabulate classes: all of them, or of each factor only the `most` that have most cells."""
    pairs = [
        (factor, factor.classes[at])
        for factor in weights
        for at in sorted(np.argsort([-row.cells for row in factor.classes], kind="stable")[:most])
    ]
    rows = [row for _, row in pairs]
    ratios = [row.ratio for row in rows]
    columns: list[Column | Gauge] = [
        Column("factor", [factor.factor for factor, _ in pairs]),
        Column("class", [row.label for row in rows], "Class"),
        Column("cells", [row.cells for row in rows], "Cells", ","),
        Column("landslides", [row.landslides for row in rows], "Slides", ","),
        Column("frequency_ratio", ratios, "Ratio", ".2f"),
        Gauge(np.minimum(ratios, _RATIOS.high).tolist(), _RATIOS, origin=1),
        Column("few_landslides", [row.few_landslides for row in rows]),
    ]
    if name == "swara_weights":
        columns.append(Column("class_weight", [row.weight for row in rows], "SWARA", ".3f"))
        columns.append(Column("factor_weight", [factor.weight for factor, _ in pairs]))
    return Table(name, columns, ["faint" if row.few_landslides else "" for row in rows])


def importance(rows: Sequence[Importance]) -> Table:
    drops = [row.auc_drop for row in rows]
    folds = [row.fold_drops if len(row.fold_drops) > 1 else () for row in rows]
    columns = (
        Column("factor", [row.factor for row in rows], "Factor"),
        Column("auc_drop", drops, "AUC lost", "z.3f"),
        Column("folds", [(min(row.fold_drops), max(row.fold_drops)) for row in rows]),
        Gauge(drops, Axis.around([0, *drops, *np.ravel(folds)], steps=6), folds=folds),
    )
    return Table("importance", columns)


def category_response(response: Response, axis: Axis, ends: int = 4) -> Table:
    """List the categories that score highest and lowest."""
    ranked = sorted(zip(response.scores, map(str, response.values), strict=True), reverse=True)
    values, names = zip(*ranked[:ends], *ranked[ends:][-ends:], strict=True)
    columns = (
        Column("", names, "Category"),
        Column("", values, "Mean index", ".2f"),
        Gauge(values, axis, axis.low),
    )
    return Table("responses", columns)


def chart_points(scores: Scores) -> Iterator[Table]:
    names, matrix = scores.collinearity.factors, scores.collinearity.correlation
    yield listing(
        "correlations",
        ("factor", "other", "correlation"),
        [
            (names[row], names[at], matrix[row][at])
            for row in range(len(names))
            for at in range(row)
        ],
    )
    yield listing(
        "responses",
        ("factor", "value", "mean_index"),
        [
            (r.factor, *point)
            for r in scores.responses
            for point in zip(r.values, r.scores, strict=True)
        ],
    )
