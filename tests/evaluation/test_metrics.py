import numpy as np
import pytest
from sklearn import metrics

from slipmap_core.evaluation.metrics import CURVE_X, performance, ranking_scores, rate_curve


def test_errors_and_roc_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    label = rng.random(500) < 0.4
    scores = (0.3 * label + rng.normal(0.35, 0.3, 500)).round(1).astype(np.float32)
    found = performance([(scores, label)], 0.5, None)
    assert found.mse == pytest.approx(metrics.mean_squared_error(label, scores))
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(label, scores))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(label, scores))
    roc = np.interp(CURVE_X, *metrics.roc_curve(label, scores)[:2])
    assert found.roc == pytest.approx(roc, abs=1e-5)


def test_the_error_histogram_keeps_unclipped_outputs_in_its_end_bins():
    scores, label = np.array([-0.5, 0.75, 0.25, 1.7], np.float32), np.array([1, 1, 0, 0], bool)
    errors = performance([(scores, label)], 0.5, None).errors
    assert np.flatnonzero(errors).tolist() == [0, 7, 12, 19]


def test_a_rate_curve_follows_a_known_law():
    # With landslides in proportion to a uniform score, the top share a holds 1 - (1 - a)^2.
    area = np.linspace(0, 1, 10_001, dtype=np.float32)
    rate = rate_curve([np.sqrt(area)], [area])
    assert rate.area_under == pytest.approx(2 / 3, abs=1e-3)
    assert rate.captured == pytest.approx({5: 0.0975, 10: 0.19, 20: 0.36}, abs=1e-3)


def test_a_rate_curve_does_not_mind_that_each_fold_has_its_own_scale():
    area = np.linspace(0, 1, 1001, dtype=np.float32)
    rate = rate_curve([area[-30:] / 10, area[-10:] + 5], [area / 10, area + 5])
    assert rate.captured[5] == 1


def test_tied_cells_are_taken_together():
    rate = rate_curve([np.ones(10, np.float32)], [np.ones(100, np.float32)])
    assert rate.curve == pytest.approx(CURVE_X)
    assert rate.area_under == 0.5


def test_tied_models_share_their_ranking_points():
    points = ranking_scores(mse=[0.1, 0.1, 0.3], mae=[0.3, 0.2, 0.1], auc=[0.9, 0.7, 0.8])
    assert points.tolist() == [[2.5, 2.5, 1], [1, 2, 3], [3, 1, 2]]
