"""Every model, by its settings or by a short name such as `forest` or `mlp-bbo-paper`."""

from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator

from slipmap_core.errors import InputError
from slipmap_core.models.model import Model
from slipmap_core.optimizers.optimizer import Optimizer
from slipmap_core.settings import one_of


def _short_names() -> dict[str, tuple[type[Model], dict[str, Any]]]:
    """Return the class and the settings that each name stands for."""
    optimizers = [kind.model_fields["kind"].default for kind in Optimizer.kinds()]
    names = {}
    for model in Model.kinds():
        fields = model.model_fields
        tunings = {f"-{name}": {"optimizer": {"kind": name}} for name in optimizers}
        forms = {"-paper": {"form": "paper"}}
        for (form, in_form), (tuning, tuned) in product(
            ({"": {}} | (forms if "form" in fields else {})).items(),
            ({"": {}} | (tunings if "optimizer" in fields else {})).items(),
        ):
            names[fields["kind"].default + tuning + form] = model, {**tuned, **in_form}
    return names


_NAMES = _short_names()


def model_names() -> list[str]:
    """Return every name that `model_named` knows."""
    return list(_NAMES)


def model_named(name: str) -> Model:
    """Return the model that a short name stands for, with default settings."""
    if name not in _NAMES:
        raise InputError(f"there is no model '{name}'; choose from {', '.join(_NAMES)}")
    model, settings = _NAMES[name]
    return model.model_validate(settings)


def _expand(value: Any) -> Any:
    try:
        return model_named(value) if isinstance(value, str) else value
    except InputError as error:
        raise ValueError(str(error)) from None


if TYPE_CHECKING:
    AnyModel = Model
else:
    _Settings = one_of(Model)
    AnyModel = Annotated[
        _Settings, BeforeValidator(_expand, json_schema_input_type=Literal[*_NAMES] | _Settings)
    ]
