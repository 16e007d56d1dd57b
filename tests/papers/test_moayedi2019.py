"""Moayedi et al. (2019), Geomatics, Natural Hazards and Risk 10(1), 2429-2453."""

import numpy as np
import pytest

from slipmap_core.evaluation.folds import Split
from slipmap_core.evaluation.metrics import ranking_scores
from tests.models.areas import samples_of
from tests.papers.tables import column, printed, table_of

MODELS = printed("moayedi2019_ranking")
METRICS = ("mse", "mae", "auc")


def points(side):
    return ranking_scores(*(column(MODELS, f"{metric}_{side}") for metric in METRICS))


@pytest.mark.parametrize("side", ["train", "test"])
def test_points_on_each_metric(side):
    assert points(side).tolist() == [column(MODELS, f"score_{m}_{side}_printed") for m in METRICS]


def test_total_ranking_score_and_rank():
    total = (points("train") + points("test")).sum(axis=0)
    assert total.tolist() == column(MODELS, "trs_printed")
    assert (np.argsort(np.argsort(-total)) + 1).tolist() == column(MODELS, "rank_printed")


def test_held_out_points_alone_reverse_the_winner():
    assert points("test").sum(axis=0).tolist() == [3, 8, 7]


@pytest.mark.parametrize("model", ["MLP", "DA-MLP", "BBO-MLP"])
def test_class_table_with_its_high_and_very_high_row(model):
    rows = [row for row in printed("moayedi2019_class_areas") if row["model"] == model]
    cell_km2 = 0.01**2
    cells = np.rint(np.array(column(rows[:5], "area_km2_printed")) / cell_km2)
    for ours, row in zip(table_of(cells, cell_km2), rows, strict=True):
        tolerance = float(row["tolerance"])
        assert ours.name == row["susceptibility_class"].replace("plus", "and").replace("_", " ")
        assert ours.area_percent == pytest.approx(float(row["pct_printed"]), abs=tolerance)
        assert ours.km2 == pytest.approx(float(row["area_km2_printed"]), abs=tolerance)


@pytest.mark.parametrize(
    ("error", "quoted"),
    # The text gives the last pair the other way round.
    [("mse_train", [16, 40]), ("mae_train", [12, 29]), ("mse_test", [16, 11])],
)
def test_percent_gains_of_da_and_bbo_quoted_in_the_text(error, quoted):
    plain, *tuned = column(MODELS, error)
    assert 100 * (1 - np.array(tuned) / plain) == pytest.approx(quoted, abs=0.5)


def test_seventy_percent_of_208_landslides_is_146():
    landslide = np.arange(416) < 208
    samples = samples_of((), np.empty((0, 416), np.float32), landslide)
    (fold,) = Split().cut(samples, np.random.default_rng(0))
    assert ((fold.train & landslide).sum(), (fold.test & landslide).sum()) == (146, 62)
