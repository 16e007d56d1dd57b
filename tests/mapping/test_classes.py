import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from slipmap_core.errors import InputError
from slipmap_core.mapping.classes import STEPS, AnyClassScheme, class_table, classify

SCHEME = TypeAdapter(AnyClassScheme)
SKEWED = np.rint(np.random.default_rng(0).beta(1, 4, 20_000) * STEPS) / STEPS


def histogram(scores):
    return np.bincount(np.rint(np.multiply(scores, STEPS)).astype(int), minlength=STEPS + 1)


def cut(scores, **settings):
    return SCHEME.validate_python(settings).cut(histogram(scores), np.float32(scores))


def test_quantiles_are_of_equal_area():
    sizes = np.bincount(classify(SKEWED, cut(SKEWED, kind="quantile", count=4)))[1:]
    np.testing.assert_allclose(sizes, 5000, atol=5)


@pytest.mark.parametrize("scores", [[0] * 98 + [1] * 2, [0] * 2 + [1] * 98])
def test_quantiles_still_part_a_rare_score_from_a_common_one(scores):
    assert list(classify(np.array([0.0, 1.0]), cut(scores, kind="quantile"))) == [1, 2]


def test_equal_intervals_span_the_scores():
    breaks = cut([0.25, 0.3, 0.75], kind="equal_interval")
    np.testing.assert_allclose(breaks, [0.35, 0.45, 0.55, 0.65], atol=1 / STEPS)


def test_landslide_shares_capture_the_held_out_landslides():
    scores = np.random.default_rng(0).choice(STEPS, 200, replace=False) / STEPS
    classes = classify(scores, cut(scores, kind="landslide_shares"))
    assert list(np.bincount(classes)[1:]) == [2, 8, 30, 60, 100]


def test_landslide_shares_need_held_out_landslides():
    scheme = SCHEME.validate_python({"kind": "landslide_shares"})
    with pytest.raises(InputError, match="held-out landslides"):
        scheme.cut(histogram(SKEWED), np.float32([np.nan]))


@pytest.mark.parametrize("kind", ["natural", "quantile", "equal_interval", "landslide_shares"])
@given(steps=st.lists(st.sampled_from([0, 1, 2, 900, STEPS - 1, STEPS]), min_size=1, max_size=12))
def test_any_breaks_that_we_choose_can_be_given_to_a_remap(kind, steps):
    breaks = cut(np.divide(steps, STEPS), kind=kind).tolist()
    assert cut([0], kind="given", breaks=breaks).tolist() == breaks


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"kind": "given", "breaks": [0.5, 0.5]}, "above the one before"),
        ({"kind": "given", "breaks": [20, 40]}, "less than 1"),
        ({"kind": "landslide_shares", "percents": [0.5, 0.5]}, "add up to 1, not 100"),
        ({"kind": "natural", "count": 6}, "less than or equal to 5"),
    ],
)
def test_faulty_settings_are_refused(settings, fault):
    with pytest.raises(ValidationError, match=fault):
        SCHEME.validate_python(settings)


def test_the_table_of_a_worked_example():
    cells = histogram([0.1] * 50 + [0.3] * 30 + [0.7] * 15 + [0.9] * 5)
    slides = np.float32([0.3, 0.7, 0.9, 0.9, np.nan])
    rows = class_table((0.2, 0.4, 0.6, 0.8), cells, slides, cell_km2=0.01)
    assert [row.frequency_ratio for row in rows] == pytest.approx([0, 5 / 6, None, 5 / 3, 10, 3.75])
    joint = rows[-1]
    assert (joint.name, joint.value, joint.lower, joint.upper) == (
        "high and very high",
        None,
        0.6,
        1,
    )
    assert (joint.km2, joint.area_percent, joint.landslide_percent) == pytest.approx((0.2, 20, 75))
