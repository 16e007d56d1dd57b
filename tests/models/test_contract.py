"""What every model promises. A new model is tested here without touching this file."""

from functools import cache

import numpy as np
import pytest

from slipmap_core.models.kinds import model_named, model_names
from slipmap_core.models.storage import load_model, save_model
from slipmap_core.models.training import MEMBERS
from tests.models.areas import (
    ASPECT,
    GEOLOGY,
    NAMES,
    RAINFALL,
    ROCKS,
    SLOPE,
    SPI,
    auc,
    ground,
    training,
)

pytestmark = pytest.mark.parametrize("name", model_names())
VALUES, LANDSLIDE = ground(20_000, seed=1)


def quick(name):
    """Return the named model, with a short search if it has a swarm."""
    model = model_named(name)
    if optimizer := getattr(model, "optimizer", None):
        short = optimizer.model_copy(update={"population": 30, "iterations": 60})
        return model.model_copy(update={"optimizer": short})
    return model


@cache
def fitted(name):
    return quick(name).fit(training())


def test_it_goes_by_its_name_and_accepts_these_factors(name):
    model = model_named(name)
    model.check_factors(NAMES)
    assert model.name == name


def test_it_learns_the_law(name):
    assert auc(fitted(name).predict(VALUES), LANDSLIDE) > 0.78


def test_it_has_one_member_or_five_that_differ(name):
    scores = fitted(name).member_scores(VALUES)
    once = name.endswith("-paper") or name in ("frequency_ratio", "swara")
    assert scores.shape == (1 if once else MEMBERS, len(LANDSLIDE))
    assert scores.dtype == np.float32
    assert len({member.tobytes() for member in scores}) == len(scores)


def test_scores_are_finite_on_ground_it_never_saw(name):
    strange = np.repeat(VALUES[:, :40, None], 9, axis=2)
    strange[GEOLOGY, :, :3] = ROCKS.index("chalk"), ROCKS.index("gabbro"), len(ROCKS)
    strange[[SLOPE, SPI, RAINFALL], :, 3] = 3e38
    strange[[SLOPE, SPI, RAINFALL], :, 4] = -3e38
    strange[ASPECT, :, 5:8] = -1, 0, 360
    strange[SPI, :, 8] = 0
    scores = fitted(name).member_scores(strange.reshape(len(VALUES), -1))
    assert np.isfinite(scores).all()
    assert name.endswith("-paper") or (scores.min() >= 0 and scores.max() <= 1)


def test_a_cell_scores_the_same_whatever_its_neighbours(name):
    trained = fitted(name)
    scores = trained.member_scores(VALUES)
    by_slope = np.argsort(VALUES[SLOPE])
    for cells in (by_slope, by_slope[::-37], slice(7, 530), slice(3, 4), slice(0, 0)):
        np.testing.assert_array_equal(trained.member_scores(VALUES[:, cells]), scores[:, cells])


def test_scoring_leaves_the_values_alone(name):
    values = VALUES[:, :100].copy()
    fitted(name).predict(values)
    np.testing.assert_array_equal(values, VALUES[:, :100])


def test_a_saved_model_scores_exactly_the_same(name, tmp_path):
    save_model(tmp_path / "model.zip", fitted(name))
    loaded = load_model(tmp_path / "model.zip")
    assert (type(loaded), loaded.convergence) == (type(fitted(name)), fitted(name).convergence)
    np.testing.assert_array_equal(loaded.member_scores(VALUES), fitted(name).member_scores(VALUES))


def test_a_seed_repeats_to_the_byte_on_one_thread(name, tmp_path, monkeypatch):
    save_model(tmp_path / "first.zip", fitted(name))
    monkeypatch.setenv("SLIPMAP_THREADS", "1")
    shares = []
    save_model(tmp_path / "second.zip", quick(name).fit(training(), shares.append))
    assert (tmp_path / "first.zip").read_bytes() == (tmp_path / "second.zip").read_bytes()
    assert all(0 <= share <= 1 + 1e-9 for share in shares)
