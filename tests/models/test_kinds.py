import pytest
from pydantic import TypeAdapter, ValidationError

from slipmap_core.errors import InputError
from slipmap_core.models.forest import Forest
from slipmap_core.models.kinds import AnyModel, model_named, model_names

ANY_MODEL = TypeAdapter(AnyModel)


def test_the_public_names_are_all_there():
    swarms = ("pso", "gwo", "woa", "da", "bbo")
    hybrids = {f"{model}-{swarm}" for model in ("anfis", "mlp") for swarm in swarms}
    plain = {"slope_only", "frequency_ratio", "swara", "logistic", "gam", "forest", "boosting"}
    assert {*hybrids, *plain, "anfis", "mlp", "ensemble", "mlp-bbo-paper"} <= set(model_names())


def test_a_model_is_a_name_or_its_settings():
    assert ANY_MODEL.validate_json('"forest"') == Forest()
    assert ANY_MODEL.validate_python({"kind": "forest", "trees": 50}) == Forest(trees=50)
    settings = {"kind": "mlp", "optimizer": {"kind": "bbo"}, "form": "paper"}
    assert ANY_MODEL.validate_python("mlp-bbo-paper") == ANY_MODEL.validate_python(settings)


def test_every_model_survives_json():
    for model in map(model_named, model_names()):
        assert ANY_MODEL.validate_json(ANY_MODEL.dump_json(model)) == model


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"no model 'svm'; choose from anfis, .*forest"):
        model_named("svm")
    for wrong in ("svm", {"kind": "svm"}):
        with pytest.raises(ValidationError, match=r"svm.*anfis.*forest"):
            ANY_MODEL.validate_python(wrong)


def test_the_schema_offers_the_names_and_describes_every_setting():
    schema = ANY_MODEL.json_schema()
    assert schema["anyOf"][0]["enum"] == model_names()
    for owner, definition in schema["$defs"].items():
        for name, setting in definition["properties"].items():
            assert name == "kind" or setting.get("description"), f"{owner}.{name}"
