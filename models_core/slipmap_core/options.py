"""Make a spec from a file's text and a few options, as the CLI and the upload form both do."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from slipmap_core.errors import InputError
from slipmap_core.spec import ExperimentSpec

Layer = str | Mapping[str, Any]
Spec = TypeVar("Spec", bound=BaseModel)


def parse_spec(text: str | bytes) -> dict[str, Any]:
    """Read TOML, or JSON if it opens with a brace."""
    try:
        text = (text if isinstance(text, str) else text.decode()).removeprefix("\ufeff")
        return json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the spec is not valid TOML or JSON in UTF-8: {error}") from None


def spec_from_options(
    base: Mapping[str, Any] | None = None,
    *,
    factors: Sequence[Layer] = (),
    categorical: Sequence[Layer] = (),
    distance_to: Sequence[Layer] = (),
    label: str | None = None,
    **settings: Any,
) -> ExperimentSpec:
    """Add layers to the factors of `base`, and override its other settings with those given."""
    spec = {**(base or {}), **{key: value for key, value in settings.items() if _given(value)}}
    if (added := factors_from_options(factors, categorical, distance_to)) and isinstance(
        listed := spec.get("factors", []), list | tuple
    ):
        spec["factors"] = [*listed, *added]
    if label:
        role = "table" if "table" in spec else "inventory"
        if role in spec:
            spec[role] = _with_label(spec[role], label)
    return validated(ExperimentSpec, spec)


def factors_from_options(
    factors: Sequence[Layer], categorical: Sequence[Layer], distance_to: Sequence[Layer]
) -> list[dict[str, Any]]:
    kinds = {"raster": factors, "categorical": categorical, "distance": distance_to}
    return [{"kind": kind, "layer": layer} for kind, layers in kinds.items() for layer in layers]


def validated(shape: type[Spec], given: Any) -> Spec:
    """Check a spec, and word every fault in it as one `InputError`."""
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        raise InputError("; ".join(dict.fromkeys(_faults(error)))) from None


def _faults(error: ValidationError) -> Iterator[str]:
    for fault in error.errors():
        place, message = ".".join(map(str, fault["loc"])), fault["msg"]
        if fault["type"] == "extra_forbidden":
            message = "there is no such setting; `slipmap methods` lists them"
        message = message.removeprefix("Value error, ")
        yield f"{place}: {message}" if place else message


def _given(value: object) -> bool:
    return value not in (None, (), [])


def _with_label(layer: Any, label: str) -> Any:
    reference = layer if isinstance(layer, dict) else {"layer": layer}
    columns = reference.get("columns", {})
    return reference | {
        "columns": columns | {"label": label} if isinstance(columns, dict) else columns
    }
