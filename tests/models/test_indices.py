"""Frequency ratio and SWARA."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from slipmap_core.errors import InputError
from slipmap_core.models.frequency_ratio import FrequencyRatio
from slipmap_core.models.swara import Swara
from slipmap_core.models.weights import ratio_rule
from slipmap_core.variables import Variable
from tests.models.areas import GEOLOGY, NAMES, SLOPE, VARIABLES, counted, ground, training

ROCK = VARIABLES[GEOLOGY]


def classes_of(model, data, factor=0):
    return model.fit(data).table(data.variables)[factor].classes


def ranking(*names, step=0.5):
    return [{"name": names[0]}, *({"name": name, "step": step} for name in names[1:])]


def test_a_ratio_is_the_share_of_landslides_over_the_share_of_area():
    data = counted(ROCK, [0] * 50 + [1] * 20 + [2] * 30, [0] * 4 + [1] * 6)
    rows = [
        (own.label, own.cells, own.landslides, own.ratio, own.few_landslides)
        for own in classes_of(FrequencyRatio(), data)
    ]
    assert rows == [
        ("granite", 50, 4, 0.8, True),
        ("shale", 20, 6, 3, False),
        ("chalk", 30, 0, 0, True),
    ]


def test_ratios_average_one_over_the_area():
    for factor in FrequencyRatio().fit(training()).table(VARIABLES):
        ratios, cells = zip(*((own.ratio, own.cells) for own in factor.classes), strict=True)
        assert np.average(ratios, weights=cells) == pytest.approx(1)


def test_breaks_come_from_the_area_and_for_a_table_from_its_absences():
    model = FrequencyRatio(classes={"default": {"kind": "quantile", "classes": 2}})
    table = counted(Variable(name="slope"), [1, 2, 3, 4], [40, 41, 42])
    assert classes_of(model, replace(table, area=None))[0].label == "up to 2"
    assert classes_of(model, replace(table, area=np.float32([[7, 9]])))[0].label == "up to 7"


def test_a_landslide_in_a_class_that_the_sample_missed_counts_one_cell():
    rare = classes_of(FrequencyRatio(), counted(ROCK, [0] * 9, [0, 1]))[1]
    assert (rare.cells, rare.ratio) == (1, 5)


def test_the_papers_leak_takes_the_weights_from_all_landslides():
    data = counted(ROCK, [0, 1], [0], leaked=[0, 1, 1, 1])
    assert [own.ratio for own in classes_of(FrequencyRatio(), data)] == [0.5, 1.5]


@pytest.mark.parametrize("model", [FrequencyRatio(), Swara()], ids=lambda model: model.name)
def test_a_fall_back_to_quantiles_is_noted(model):
    scheme = {"kind": "breaks", "breaks": [80], "fall_back": True}
    (note,) = type(model)(classes={"factors": {"Slope": scheme}}).fit(training()).notes
    assert "'Slope'" in note


@pytest.mark.parametrize("model", [FrequencyRatio, Swara])
def test_the_index_is_the_weighted_sum_between_its_attainable_ends(model):
    schemes = {"default": {"kind": "breaks", "breaks": [10, 30]}}
    trained, (values, _) = model(classes=schemes).fit(training()), ground(500, seed=1)
    slope, aspect, spi, rock, _ = values
    sector = np.where(aspect < 0, 0, (aspect + 22.5) // 45 % 8 + 1)
    numbers = [
        np.searchsorted([10, 30], slope),
        sector,
        np.searchsorted([10, 30], spi),
        rock,
        0 * rock,
    ]
    total = lowest = highest = 0
    for factor, number in zip(trained.table(VARIABLES), numbers, strict=True):
        weights = (factor.weight or 1) * np.array([own.weight for own in factor.classes])
        total = total + weights[number.astype(int)]
        lowest, highest = lowest + weights.min(), highest + weights.max()
    np.testing.assert_allclose(
        trained.predict(values), (total - lowest) / (highest - lowest), atol=1e-6
    )


@pytest.mark.parametrize(
    ("ratios", "weights"),
    [
        ([2, 1, 0], [0.64, 0.32, 0.04]),
        ([0, 3, 0], [0.1, 0.8, 0.1]),
        ([1, 100], [1 / 9, 8 / 9]),
        ([0, 0], [0.5, 0.5]),
        ([5], [1]),
    ],
)
def test_the_ratio_rule(ratios, weights):
    np.testing.assert_allclose(ratio_rule(np.array(ratios, float)), weights)


def test_without_experts_a_factor_weighs_as_its_own_auc_above_chance():
    data = training()
    weights = [factor.weight for factor in Swara().fit(data).table(VARIABLES)]

    def skill(factor):
        rows = replace(data.rows, values=data.rows.values[factor, None])
        alone = replace(data, variables=VARIABLES[factor : factor + 1], rows=rows)
        return roc_auc_score(rows.landslide, FrequencyRatio().fit(alone).predict(rows.values)) - 0.5

    assert weights[SLOPE] / weights[GEOLOGY] == pytest.approx(skill(SLOPE) / skill(GEOLOGY))
    assert sum(weights) == pytest.approx(1)


def test_several_experts_count_by_their_mean():
    model = Swara(factor_ranking=ranking(*NAMES[::-1], step=[0.5, 1, 1.5]))
    weights = [factor.weight for factor in model.fit(training()).table(VARIABLES)]
    assert weights == pytest.approx(np.array([1, 2, 4, 8, 16]) / 31)


def test_experts_rank_categories_by_title_or_code_and_intervals_by_number_or_label():
    model = Swara(
        classes={"factors": {"Slope": {"kind": "breaks", "breaks": [20]}}},
        class_rankings={
            "geology": ranking("chalk", 10, "20", step=1),
            "Slope": ranking(2, "up to 20"),
        },
    )
    rocks, slopes = (classes_of(model, training(), factor) for factor in (GEOLOGY, SLOPE))
    assert [own.weight for own in rocks] == pytest.approx([2 / 7, 1 / 7, 4 / 7])
    assert [own.weight for own in slopes] == pytest.approx([0.4, 0.6])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factor_ranking": ranking(*NAMES, "soil")}, r"'soil'.*choose from Slope, aspect"),
        ({"factor_ranking": ranking(*NAMES[:3])}, "leaves out geology, rainfall"),
        ({"class_rankings": {"soil": ranking("clay")}}, r"'soil'.*choose from Slope, aspect"),
    ],
)
def test_judgements_must_match_the_factors(settings, message):
    with pytest.raises(InputError, match=message):
        Swara(**settings).check_factors(NAMES)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["granite", "slate"], r"'slate'.*choose from granite, shale, chalk, gabbro"),
        (["granite", "shale"], "leaves out chalk"),
        (["granite", "10"], "'granite' twice"),
    ],
)
def test_judgements_must_match_the_classes(names, message):
    with pytest.raises(InputError, match=message):
        Swara(class_rankings={"geology": ranking(*names)}).fit(training())


@pytest.mark.parametrize(
    ("judgements", "message"),
    [
        ([{"name": "a", "step": 0.1}], "comes first"),
        ([{"name": "a"}, {"name": "b"}], "needs a step"),
        (ranking("a", "b", "a"), "ranked twice"),
        (ranking("a", "b", step=-0.1), "greater than or equal to 0"),
    ],
)
def test_a_ranking_that_makes_no_sense_is_refused(judgements, message):
    with pytest.raises(ValidationError, match=message):
        Swara(factor_ranking=judgements)
