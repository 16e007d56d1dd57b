from hypothesis import given
from hypothesis import strategies as st

from slipmap_core.report.axis import Axis

numbers = st.floats(-(2**20), 2**20, width=32).map(lambda value: round(value, 4))


@given(st.lists(numbers, min_size=1, max_size=5))
def test_an_axis_holds_its_values(values):
    places = Axis.around(values).at(values)
    assert 0 <= places.min() <= places.max() <= 100


@given(st.lists(numbers, min_size=2, max_size=2, unique=True))
def test_a_range_has_a_few_ticks_that_read_differently(ends):
    places, labels = zip(*Axis.between(*sorted(ends)).marks, strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 6
    assert 0 <= min(places) < max(places) <= 100


def test_a_heavy_tail_is_marked_by_powers_of_ten():
    assert Axis.by_tens(0.1, 100).marks == [(0, "0.1"), (33.33, "1"), (66.67, "10"), (100, "100")]
    assert Axis.by_tens(0, 99, offset=1).at([0, 9, 99]).tolist() == [0, 50, 100]
