"""The forest, boosting, and the ranks and the walk that they share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from slipmap_core.models.bins import HIGHEST, LOWEST, Bins
from slipmap_core.models.boosting import Boosting
from slipmap_core.models.forest import Forest
from slipmap_core.models.training import Rows
from slipmap_core.models.tree_walk import MAX_TREES, STEP, TILE, sum_leaves, tree_steps
from slipmap_core.variables import Variable
from tests.models.areas import VARIABLES, auc, ground, training, training_of

FRESH, LANDSLIDE = ground(3000, seed=1)


def walk(members, ranks):
    steps = np.array([step for member in members for step in member], STEP)
    starts = np.cumsum([0, *map(len, members)])
    return sum_leaves(np.ascontiguousarray(ranks), steps, starts, steps["depth"].max())


@given(
    seed=st.integers(0, 1000),
    leaves=st.sampled_from([2, 9, 64, 400]),
    cells=st.sampled_from([1, TILE - 1, TILE, 5 * TILE + 3]),
    smooth=st.booleans(),
)
def test_the_walk_ends_in_the_leaves_that_scikit_learn_finds(seed, leaves, cells, smooth):
    rng = np.random.default_rng(seed)
    known, ranks = (np.float32(rng.integers(LOWEST, HIGHEST + 1, (4, n))) for n in (500, cells))
    if smooth:  # Then a tile misses whole branches, which the walk skips.
        ranks.sort(axis=1)
    members, expected = [[], []], np.zeros((2, cells))
    for member in (0, 0, 0, 1, 1):
        peer = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0)
        peer.fit(known.T, rng.random(500))
        values = rng.integers(0, 256, peer.tree_.node_count, np.uint8)
        members[member] += tree_steps(peer.tree_, values)
        expected[member] += values[peer.apply(ranks.T)]
    np.testing.assert_array_equal(walk(members, ranks), expected)


def test_the_most_trees_of_one_full_leaf_each_do_not_overflow():
    stump = DecisionTreeRegressor().fit([[0]], [1]).tree_
    steps = tree_steps(stump, np.uint8([255])) * MAX_TREES
    assert walk([steps], np.zeros((1, 2), np.float32)).tolist() == [[255 * MAX_TREES] * 2]


def test_ranks_keep_the_order_and_spread_a_skewed_factor_over_the_bytes():
    distance = np.sort(np.random.default_rng(0).exponential(500, (1, 20_000)).astype(np.float32))
    bins = Bins.fit((Variable(name="distance"),), Rows(distance, distance[0] < 300))
    (ranks,) = bins.rank(bins.encoding.encode(np.c_[-1e30, distance, 1e30]))
    assert (ranks[0], ranks[-1]) == (LOWEST, HIGHEST)
    assert set(np.diff(ranks)) == {0, 1}
    assert np.unique(ranks, return_counts=True)[1].max() < 0.015 * len(ranks)


def test_the_forest_scores_as_scikit_learns_does():
    data = training(600)
    trained = Forest().fit(data)
    ranks = [
        trained.bins.rank(trained.bins.encoding.encode(v)).T for v in (data.rows.values, FRESH)
    ]
    peer = RandomForestClassifier(200, min_samples_leaf=5, max_leaf_nodes=32, random_state=0)
    expected = peer.fit(ranks[0], data.rows.landslide).predict_proba(ranks[1])[:, 1]
    assert np.abs(trained.predict(FRESH) - expected).mean() < 0.03


def test_boosting_scores_as_scikit_learns_does():
    # With one factor of few values and one split a tree, both grow the very same trees.
    rng = np.random.default_rng(0)
    slope = np.float32(rng.integers(0, 12, (1, 1000)))
    landslide = rng.logistic(size=1000) < np.where(slope[0] > 7, 1.5, -1)
    data = training_of(VARIABLES[:1], slope, landslide)
    members = Boosting(trees=5, depth=1).fit(data).member_scores(slope)
    for rows, ours in zip(data.members, members, strict=True):
        peer = HistGradientBoostingClassifier(
            learning_rate=0.2, max_iter=5, max_depth=1, min_samples_leaf=10, l2_regularization=3
        )
        expected = peer.fit(rows.values.T, rows.landslide).predict_proba(slope.T)[:, 1]
        np.testing.assert_allclose(ours, expected, atol=0.003)


@pytest.mark.parametrize("model", [Forest(), Boosting()], ids=lambda model: model.name)
class TestManyCategories:
    SOIL = Variable(name="soil", scale="categorical", categories=[*map(str, range(200))])

    def test_those_that_mean_nothing_cost_little(self, model):
        rng, (values, landslide) = np.random.default_rng(0), ground(400)
        known, fresh = (np.r_[v, rng.integers(0, 200, v[:1].shape)] for v in (values, FRESH))
        noisy = model.fit(training_of([*VARIABLES, self.SOIL], known, landslide)).predict(fresh)
        clean = model.fit(training(400)).predict(FRESH)
        assert auc(noisy, LANDSLIDE) > auc(clean, LANDSLIDE) - 0.01

    def test_those_that_matter_are_found_whatever_their_codes(self, model):
        soil = np.float32(np.random.default_rng(0).integers(0, 200, (1, 3000)))
        trained = model.fit(training_of([self.SOIL], soil, soil[0] % 2 == 1))
        assert auc(trained.predict(soil), soil[0] % 2 == 1) > 0.99


@pytest.mark.parametrize("model", [Forest(), Boosting()], ids=lambda model: model.name)
def test_a_tick_that_raises_stops_the_fit(model):
    def cancel(share):
        raise InterruptedError(share)

    with pytest.raises(InterruptedError) as stopped:
        model.fit(training(), cancel)
    assert stopped.value.args[0] < 0.01
