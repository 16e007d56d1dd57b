from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import shapely

from slipmap_core.errors import InputError
from slipmap_core.evaluation.folds import ByDate, RandomFolds, SpatialFolds, Split
from tests.evaluation.points import scattered


def cut(validation, samples):
    return validation.cut(samples, np.random.default_rng(0))


@pytest.mark.parametrize("validation", [SpatialFolds(), RandomFolds(folds=4)])
def test_every_point_is_tested_once(validation):
    folds = cut(validation, scattered())
    assert len(folds) == validation.folds
    assert (sum(fold.test.astype(int) for fold in folds) == 1).all()


@pytest.mark.parametrize("validation", [SpatialFolds(), RandomFolds(), Split()])
def test_no_tested_row_reaches_any_member(validation):
    samples = scattered()
    for fold in cut(validation, samples):
        training = samples.training(fold.train, seed=0)
        learned = np.concatenate([rows.values[0] for rows in (training.rows, *training.members)])
        assert not np.isin(learned, np.flatnonzero(fold.test)).any()
        assert training.leaked is None


def test_spatial_folds_are_separate_regions_and_keep_their_ground_from_training():
    samples = scattered()
    folds = cut(SpatialFolds(), samples)
    hulls = [shapely.multipoints(samples.xy[fold.test]).convex_hull for fold in folds]
    assert not any(one.intersects(other) for one, other in combinations(hulls, 2))
    area = samples.training(folds[0].train, seed=0).area[0].astype(int)
    assert len(area)
    assert not folds[0].test[area].any()


def test_members_have_their_own_absences_and_each_leave_out_another_fifth():
    samples = scattered()
    members = samples.training(np.ones_like(samples.area), seed=0).members
    absences = np.concatenate([rows.values[0, ~rows.landslide] for rows in members])
    landslides = np.concatenate([rows.values[0, rows.landslide] for rows in members])
    assert len(np.unique(absences)) == len(absences) == 500
    assert np.bincount(landslides.astype(int)).tolist() == [4] * 100


@pytest.mark.parametrize(("landslides", "trained"), [(315, 221), (208, 146)])
def test_the_split_has_the_papers_counts(landslides, trained):
    samples = scattered(landslides)
    (fold,) = cut(Split(), samples)
    assert (fold.train & samples.landslide).sum() == trained
    assert (fold.train & samples.draws[0]).sum() == trained


def test_later_landslides_are_tested_against_as_many_absences():
    samples = scattered()
    samples = replace(samples, later=np.arange(len(samples.area)) < 30)
    (fold,) = cut(ByDate(test_from="2020-01-01"), samples)
    assert np.array_equal(fold.test & samples.landslide, samples.later)
    assert (fold.test & samples.draws[0]).sum() == 30


@pytest.mark.parametrize("seed", range(5))
def test_clustered_landslides_still_give_folds_with_both_labels(seed):
    samples = scattered(place=lambda rng: rng.normal(2000, 400, (100, 2)), seed=seed)
    for fold in cut(SpatialFolds(), samples):
        assert (fold.test & samples.landslide).sum() >= 3
        assert (fold.test & samples.draws[0]).sum() >= 3


def test_landslides_in_one_spot_are_refused():
    with pytest.raises(InputError, match="too close together"):
        cut(SpatialFolds(), scattered(place=lambda rng: 5000))


def test_too_many_folds_are_refused_with_the_count():
    with pytest.raises(InputError, match="only 2 landslides are left to test on"):
        cut(RandomFolds(folds=10), scattered(20))
