"""What a model may learn from. Nothing that is held out is in it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from slipmap_core.arrays import Floats, Mask
from slipmap_core.variables import Variable

if TYPE_CHECKING:
    from slipmap_core.models.model import Trained

MEMBERS = 5


@dataclass(frozen=True)
class Rows:
    """Labelled samples with no missing value."""

    values: Floats
    """Shape (factors, rows)."""
    landslide: Mask


@dataclass(frozen=True)
class Training:
    """The training side of one fold, or all the data for the final fit."""

    variables: tuple[Variable, ...]
    rows: Rows
    """Every training landslide and one draw of absences, for a model that is fitted once."""
    members: tuple[Rows, ...]
    """`MEMBERS` samples, each with its own absences, for a model that averages its members."""
    area: Floats | None
    """Values (factors, cells) of an even sample of the training area, for class breaks and class
    areas. A sample table has no area; its absences stand in."""
    seed: int
    leaked: Floats | None = None
    """Values of all landslides, held-out ones too. Set only to repeat the papers' leak, in which
    class weights are taken from them."""
    fitted: dict[str, "Trained"] = field(default_factory=dict, init=False, repr=False)
    """Models already fitted to this data, so that the ensemble does not fit them again."""
