import ckmeans
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slipmap_core.breaks import natural_breaks


def sum_of_squares(groups):
    return sum(((group - group.mean()) ** 2).sum() for group in groups)


@given(st.lists(st.integers(0, 60), min_size=1, max_size=200), st.integers(2, 9))
def test_no_partition_is_tighter_than_ours(values, classes):
    values = np.array(values, float)
    breaks = natural_breaks(*np.histogram(values, np.arange(62) - 0.5), classes)
    expected = min(classes, len(set(values)))
    assert len(breaks) == expected - 1
    ours = [values[np.digitize(values, breaks) == index] for index in range(expected)]
    best = ckmeans.ckmeans(values, expected)
    assert sum_of_squares(ours) == pytest.approx(sum_of_squares(best), abs=1e-6)


def test_many_bins_far_from_zero_give_the_classes_of_ckmeans():
    values = np.rint(np.random.default_rng(0).beta(0.6, 2, 50_000) * 4095) + 1e6
    breaks = natural_breaks(*np.histogram(values, np.arange(4097) - 0.5 + 1e6), 5)
    sizes = np.bincount(np.digitize(values, breaks))
    assert list(sizes) == [len(group) for group in ckmeans.ckmeans(values, 5)]


def test_a_break_lies_midway_across_a_gap():
    assert list(natural_breaks(np.array([4, 0, 0, 0, 0, 9]), np.arange(7.0), 5)) == [3]


def test_an_empty_histogram_has_no_breaks():
    assert len(natural_breaks(np.zeros(8, int), np.arange(9.0), 5)) == 0
