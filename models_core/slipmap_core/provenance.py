"""`provenance.json`: what a run was made from, in enough detail to make it again."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, Field

from slipmap_core.cache import Cache
from slipmap_core.errors import InputError
from slipmap_core.factors.factor import LayerFactor
from slipmap_core.grid import Grid
from slipmap_core.inputs.formats import stem_of
from slipmap_core.inputs.layer import Layer
from slipmap_core.inputs.reference import LayerReference, rewrite_references
from slipmap_core.library import Library
from slipmap_core.settings import Record
from slipmap_core.spec import ExperimentSpec, MapSpec
from slipmap_core.variables import Variable

FILE = "provenance.json"
FORMAT_VERSION = 1

_ROLES = ("dem", "boundary", "inventory")
_LIBRARIES = ("slipmap", "numpy", "numba", "scipy", "scikit-learn", "rasterio", "pyproj")


class LayerRecord(Record):
    reference: str = Field(description="What the spec calls it: a path, or a layer's id.")
    name: str
    filename: str
    sha256: str

    @classmethod
    def of(cls, layers: Mapping[str, Layer]) -> tuple[Self, ...]:
        return tuple(
            cls(reference=key, name=one.name, filename=one.info.filename, sha256=one.info.sha256)
            for key, one in layers.items()
        )

    @property
    def aliases(self) -> set[str]:
        # A file that has sidecars is uploaded as NAME.zip.
        unzipped = self.filename.removesuffix(".zip")
        return {self.reference, self.name, self.filename, unzipped, stem_of(self.filename)}


class StoredModel(Record):
    auc: float = Field(description="Held out.")
    breaks: tuple[float, ...] = Field(description="The class breaks that every map of it uses.")


class _Versioned(Record):
    format_version: int = FORMAT_VERSION


class Provenance(_Versioned):
    created_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    versions: dict[str, str] = Field(default_factory=lambda: {n: version(n) for n in _LIBRARIES})
    experiment: str | None = Field(None, description="For a map, the experiment that trained it.")
    spec: ExperimentSpec = Field(description="With every default that shaped the run spelled out.")
    layers: tuple[LayerRecord, ...]
    grid: Grid | None = Field(description="None for a sample table.")
    variables: tuple[Variable, ...]
    mapped: str
    models: dict[str, StoredModel] = Field(description="Those in the run's `models` folder.")

    @classmethod
    def load(cls, library: Library, run: str, cache: Cache) -> Self:
        stored = library.file(run, FILE, cache).read_bytes()
        try:
            if _Versioned.model_validate_json(stored).format_version > FORMAT_VERSION:
                raise InputError(f"'{run}' was made by a newer slipmap; upgrade this one")
            return cls.model_validate_json(stored)
        except ValueError:
            raise InputError(
                f"the {FILE} of '{run}' is damaged or not slipmap's; restore it, or run it again"
            ) from None

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(self.model_dump_json(indent=2).encode())

    def model_named(self, name: str | None) -> str:
        """Return a stored model's name; by default the mapped one's."""
        if name and name not in self.models:
            raise InputError(
                f"the experiment has no model '{name}'; choose from {', '.join(self.models)}"
            )
        return name or self.mapped

    def changed(self, layers: Mapping[str, Layer]) -> list[str]:
        """Name the layers whose files have been edited since. Only local files can be."""
        return [
            then.name
            for then in self.layers
            if then.reference in layers and layers[then.reference].info.sha256 != then.sha256
        ]

    def check(self, spec: MapSpec) -> None:
        """Refuse a map that asks for a model or a layer that this experiment lacks."""
        self.model_named(spec.model)
        if spec.table and spec.replace:
            raise InputError("a table holds its own factors; give `table` or `replace`, not both")
        if not spec.table and not self.grid:
            raise InputError("the experiment learned from a table, so give it a `table` to score")
        self.replacing(spec.replace)

    def replacing(self, replace: Mapping[str, LayerReference]) -> ExperimentSpec:
        """Return the experiment's spec with new layers for old.

        A role or a factor's name changes only that use of a layer; a layer's name changes all.
        """
        spec = self.spec
        factors = {factor.name: factor for factor in spec.factors}
        layers: dict[str, LayerReference] = {}
        for key, new in replace.items():
            matches = [layer.reference for layer in self.layers if key in layer.aliases]
            if key in ("boundary", "inventory") or (key == "dem" and spec.dem):
                spec = spec.model_copy(update={key: _succeed(getattr(spec, key), new)})
            elif len(matches) == 1:
                layers[matches[0]] = new
            elif isinstance(factor := factors.get(key), LayerFactor):
                factors[key] = factor.model_copy(update={"layer": _succeed(factor.layer, new)})
            else:
                raise self._unknown(key, len(matches))
        return rewrite_references(
            spec.model_copy(update={"factors": tuple(factors.values())}),
            lambda old: _succeed(old, layers[old.layer]) if old.layer in layers else old,
        )

    def _unknown(self, key: str, matches: int) -> InputError:
        choices = [role for role in _ROLES if getattr(self.spec, role)]
        choices += [f.name or "" for f in self.spec.factors if isinstance(f, LayerFactor)]
        choices += [layer.name for layer in self.layers]
        fault = "names several layers" if matches else "is no layer or factor made from one"
        return InputError(
            f"'{key}' {fault} in the experiment, so it cannot be replaced; "
            f"choose from {', '.join(dict.fromkeys(choices))}"
        )


def _succeed(old: LayerReference | None, new: LayerReference) -> LayerReference:
    """Carry a reference's choices and overrides over to its new layer, unless that has its own."""
    kept = old.model_dump(exclude_defaults=True) if old else {}
    return LayerReference.model_validate(kept | new.model_dump(exclude_defaults=True))
