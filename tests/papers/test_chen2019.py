"""Chen et al. (2019), Applied Sciences 9(18), 3755."""

from itertools import groupby

import numpy as np
import pytest

from slipmap_core.models.classes import GivenBreaks, Schemes
from slipmap_core.models.swara import Swara
from slipmap_core.models.training import Rows, Training
from slipmap_core.variables import Variable
from tests.papers.tables import column, printed, table_of

CLASSES = {
    factor: list(rows)
    for factor, rows in groupby(printed("chen2019_class_weights"), lambda row: row["factor"])
}


def anyuan(factor):
    """Rebuild one factor of the study area from its printed counts, and weigh its classes."""
    rows, schemes = CLASSES[factor], {}
    if factor == "aspect":
        variable, typical = Variable(name=factor, scale="circular"), [-1, *range(0, 360, 45)]
    elif rows[0]["upper"]:
        breaks = column(rows[:-1], "upper")
        variable, typical = Variable(name=factor), [*breaks, breaks[-1] + 1]
        schemes = {factor: GivenBreaks(breaks=breaks)}
    else:
        names = [row["class_label"] for row in rows]
        variable = Variable(name=factor, scale="categorical", categories=names)
        typical = range(len(rows))
    area, slides = (
        np.repeat(np.array(typical, np.float32), np.int64(column(rows, count)))[None]
        for count in ("pixels", "landslides")
    )
    values = np.c_[slides, area[:, ::10_000]]
    sample = Rows(values, np.arange(values.shape[1]) < slides.shape[1])
    trained = Swara(classes=Schemes(factors=schemes)).fit(
        Training((variable,), sample, (), area, 0)
    )
    return trained.table([variable])[0].classes


@pytest.mark.parametrize("factor", CLASSES)
def test_class_weights_follow_from_the_printed_counts(factor):
    for ours, row in zip(anyuan(factor), CLASSES[factor], strict=True):
        assert (ours.cells, ours.landslides) == (int(row["pixels"]), int(row["landslides"]))
        assert abs(ours.weight - float(row["weight_printed"])) <= float(row["tolerance"]), row


def test_factor_weights_follow_from_the_experts_steps():
    rows = printed("chen2019_factor_swara")
    ranking = [{"name": row["factor"], "step": row["s"] or None} for row in rows]
    variables = tuple(Variable(name=name) for name in CLASSES)
    sample = Rows(np.zeros((len(variables), 2), np.float32), np.array([True, False]))
    trained = Swara(factor_ranking=ranking).fit(Training(variables, sample, (), None, 0))
    ours = {factor.factor: factor.weight for factor in trained.table(variables)}
    weights = np.array([ours[row["factor"]] for row in rows])
    np.testing.assert_allclose(weights, column(rows, "weight_printed"), atol=0.0005, rtol=0)
    np.testing.assert_allclose(weights / weights[0], column(rows, "q_printed"), atol=0.0005, rtol=0)


@pytest.mark.parametrize("row", printed("chen2019_class_areas"), ids=lambda row: row["model"])
def test_class_areas_are_shares_of_one_whole_but_for_a_misprint(row):
    shares = np.array([float(share) for name, share in row.items() if name.endswith("_pct")])
    ours = [own.area_percent for own in table_of(np.rint(shares * 100))[:5]]
    assert (np.abs(ours - shares).max() <= float(row["tolerance"])) == (row["reproduces"] == "yes")


@pytest.mark.parametrize(
    ("factor", "label", "share", "quoted", "tolerance"),
    [
        ("elevation", "432 to 582", "area_percent", 22.87, 0.005),
        ("elevation", "882 to 1032", "area_percent", 1.46, 0.005),
        ("twi", "3 to 5", "landslide_percent", 63.49, 0.005),
        ("twi", "3 to 5", "area_percent", 36.93, 0.01),
        ("distance_to_faults", "up to 500", "area_percent", 13.63, 0.005),
        ("distance_to_faults", "up to 500", "landslide_percent", 19, 0.5),
        ("land_use", "forest", "landslide_percent", 77.14, 0.005),
        ("land_use", "forest", "area_percent", 48.52, 0.005),
    ],
)
def test_shares_quoted_in_the_text(factor, label, share, quoted, tolerance):
    count = "cells" if share == "area_percent" else "landslides"
    counts = {own.label: getattr(own, count) for own in anyuan(factor)}
    assert 100 * counts[label] / sum(counts.values()) == pytest.approx(quoted, abs=tolerance)


def test_the_cells_add_up_to_the_quoted_study_area():
    (whole,) = table_of([sum(column(CLASSES["slope"], "pixels"))], cell_km2=0.025**2)
    assert whole.km2 == pytest.approx(2374.59, abs=5)
