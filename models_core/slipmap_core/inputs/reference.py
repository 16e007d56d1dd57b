"""How a spec points at a layer."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

from slipmap_core.settings import Settings

Text = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Tree = TypeVar("Tree")


def _as_text(given: Any) -> Any:
    return str(given) if isinstance(given, PurePath) else given


class Columns(Settings):
    """The columns to use, where the layer's own names do not say."""

    x: Text | None = Field(None, description="Easting or longitude.")
    y: Text | None = Field(None, description="Northing or latitude.")
    label: Text | None = Field(None, description="Is 0 for absences; `none` if there are none.")
    value: Text | None = Field(None, description="The attribute that a factor is made from.")
    type: Text | None = Field(None, description="The type of landslide.")
    date: Text | None = Field(None, description="The date or year of the landslide.")


class LayerReference(Settings):
    """A layer, with anything that its file does not say or says wrongly."""

    layer: Annotated[Text, BeforeValidator(_as_text)] = Field(
        description="A path in a spec file; a layer's name or id in a request."
    )
    band: Annotated[int, Field(ge=1)] | Text | None = Field(None, description="Number or name.")
    sublayer: Text | None = Field(None, description="One layer or sheet of several, or `*`.")
    columns: Columns = Columns()
    crs: Text | None = Field(None, description="Overrides the file's CRS, as in `EPSG:23700`.")
    nodata: float | None = Field(None, description="Overrides the value that marks missing cells.")
    unit: Literal["m", "ft", "us-ft"] | None = Field(None, description="The unit of heights.")


def _as_reference(given: Any) -> Any:
    return given if isinstance(given, dict | LayerReference) else {"layer": given}


Reference = Annotated[
    LayerReference,
    BeforeValidator(
        _as_reference,
        json_schema_input_type=Text | LayerReference,
    ),
]
"""A `LayerReference` that may be written as a bare string or path."""


def rewrite_references(tree: Tree, change: Callable[[LayerReference], LayerReference]) -> Tree:
    """Return a spec, or any part of one, with every layer reference in it changed."""

    def visit(node: Any) -> Any:
        match node:
            case LayerReference():
                return change(node)
            case BaseModel():
                given = node.model_fields_set
                return node.model_copy(update={key: visit(getattr(node, key)) for key in given})
            case tuple() | list():
                return type(node)(map(visit, node))
            case dict():
                return {key: visit(value) for key, value in node.items()}
        return node

    return visit(tree)


def all_references(tree: object) -> list[LayerReference]:
    """Return every layer reference in a spec, or in any part of one."""
    found: list[LayerReference] = []

    def note(reference: LayerReference) -> LayerReference:
        found.append(reference)
        return reference

    rewrite_references(tree, note)
    return found


def referenced_layers(tree: object) -> list[str]:
    """Return each layer that a spec, or any part of one, refers to: once, in a stable order."""
    return sorted({reference.layer for reference in all_references(tree)})
