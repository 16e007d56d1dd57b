"""A landslide inventory on the grid, accounting for every record of its file."""

import datetime
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import Field

from slipmap_core.arrays import Doubles, Ints, Mask
from slipmap_core.inputs.reference import Text
from slipmap_core.inputs.table import Column
from slipmap_core.settings import Settings

Year = Annotated[int, Field(ge=1, le=9999)]
Choices = Annotated[tuple[Text | float, ...], Field(max_length=1000)]


class InventoryFilter(Settings):
    """Which of an inventory's landslides to use. By default, all."""

    types: Choices = Field((), description="Keep these types of landslide, in any letter case.")
    where: dict[Text, Choices] = Field(
        {}, max_length=100, description="For each column named, the values to keep."
    )
    since: Year | datetime.date | None = Field(None, description="The first year or day to keep.")
    until: Year | datetime.date | None = Field(None, description="The last year or day to keep.")


@dataclass(frozen=True)
class Inventory:
    """Arrays with one entry per record, in the file's order; a raster's records are its patches."""

    layer_name: str
    record: Ints
    """Counted from 1."""
    x: Doubles
    """A point inside the landslide, in the grid's CRS; NaN if it has no geometry."""
    y: Doubles
    cell: Ints
    """The cell under that point, or -1."""
    date: Column
    """Text, as the file has it."""
    type: Column
    reason: Column
    """Why the record is not used; empty if it is."""
    is_absence: Mask
    """The rows labelled as stable ground, which are not landslides at all."""
    absences: Ints
    """The cells of those rows, sorted, without any that a landslide touches."""
    footprint: Ints
    """Every cell that any landslide touches, used or not, sorted."""
    warnings: tuple[str, ...]

    @property
    def used(self) -> Mask:
        return self.reason == ""

    @property
    def cells(self) -> Ints:
        """One cell for each landslide that is used."""
        return self.cell[self.used]

    def drop(self, records: Mask, reason: str) -> Self:
        """Stop using some records, given a mask over all. One that is out keeps its first reason."""
        reasons = self.reason.copy()
        reasons[records & self.used] = reason
        return replace(self, reason=reasons)
