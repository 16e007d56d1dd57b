from dataclasses import replace

import pytest

from slipmap.schemas.schedules import Gate
from slipmap.service.scheduling.gate import Figures, objections
from slipmap_core.mapping.change import Change

OLD = Figures(auc=0.8, outside_applicability=0.1, magnitudes={"slope": 20, "rain": 1400})
NO_CHANGE = Change(**dict.fromkeys(Change.model_fields, 0) | {"moves": (), "notes": ()})
OPEN = Gate(**dict.fromkeys(Gate.model_fields))


@pytest.mark.parametrize(
    ("figures", "change", "reason"),
    [
        ({"auc": 0.76}, {}, "fell from 0.800 to 0.760"),
        ({"auc": float("nan")}, {}, "AUC fell"),
        ({"outside_applicability": 0.3}, {}, "rose from 10% to 30%"),
        ({"outside_applicability": None}, {}, "cannot be compared"),
        ({"magnitudes": {"slope": 20, "rain": 140}}, {}, "'rain' averages 140, against 1400"),
        ({"magnitudes": {"slope": 20, "may": 0}}, {}, "'may' averages 0, against 1400"),
        ({"magnitudes": {"slope": 20}}, {}, "without rain"),
        ({}, {"changed_share": 0.31}, "31.0% of the area changed class"),
        ({}, {"lost_share": 0.06}, "6.0% of the published map is missing"),
    ],
)
def test_each_limit_holds_a_map_by_itself_unless_it_is_off(figures, change, reason):
    new, change = replace(OLD, **figures), NO_CHANGE.model_copy(update=change)
    (objection,) = objections(Gate(), OLD, new, change)
    assert reason in objection
    assert not list(objections(OPEN, OLD, new, change))


def test_a_map_at_every_limit_passes():
    new = Figures(auc=0.77, outside_applicability=0.25, magnitudes={"slope": 10, "may": 2800})
    change = NO_CHANGE.model_copy(update={"changed_share": 0.3, "lost_share": 0.05})
    assert not list(objections(Gate(), OLD, new, change))
