"""A finished table of factor values, one row per point or slope unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slipmap_core.arrays import Doubles, Floats, Ints, Mask
from slipmap_core.inputs.reference import LayerReference
from slipmap_core.inputs.sources import Sources
from slipmap_core.inputs.table import Column
from slipmap_core.variables import Scale, Variable


@dataclass(frozen=True)
class SampleTable:
    """The usable rows of a table. Only `reason` has an entry for every record of the file."""

    variables: tuple[Variable, ...]
    values: Floats
    """Shaped (factors, rows), with nothing missing."""
    label: Mask | None
    """True for a landslide. None only when a table without labels is scored."""
    x: Doubles | None
    """As the file has it."""
    y: Doubles | None
    in_degrees: bool
    record: Ints
    """Each row's place in the file, counted from 1."""
    reason: Column
    """Why each record of the file is not used; empty if it is."""
    warnings: tuple[str, ...]

    def metres(self) -> tuple[Doubles, Doubles] | None:
        """Return x and y in a form that distances can be measured in, if there are any."""
        raise NotImplementedError


def read_sample_table(
    sources: Sources,
    reference: LayerReference,
    factors: Sequence[str] = (),
    scales: Mapping[str, Scale] | None = None,
    variables: Sequence[Variable] | None = None,
) -> SampleTable:
    """Read a table to train on or, given a trained model's `variables`, one to score.

    The label is `reference.columns.label`, or a column named like one. `factors` names the columns
    to use, by default all that can be factors; `scales` overrules what their values suggest.
    """
    raise NotImplementedError
