"""What is recorded of a map. The API reads this too, so it imports nothing slow."""

from typing import Literal

from pydantic import Field

from slipmap_core.mapping.classes import ClassRow
from slipmap_core.settings import Record

Compression = Literal["deflate", "zstd"]
"""Every GIS reads deflate. ZSTD needs GDAL 2.3 or later."""


class MapSummary(Record):
    """A published map's classes and areas."""

    breaks: tuple[float, ...] = Field(description="The highest score of each class but the last.")
    classes: tuple[ClassRow, ...] = Field(description="The class table of the surveyed area.")
    mapped_cells: int
    mapped_km2: float
    surveyed_km2: float = Field(description="The part of the map that the class table covers.")
    outside_applicability: float | None = Field(
        description="The share of the map, from 0 to 1, on ground unlike the training samples."
    )
    mean_uncertainty: float | None = Field(description="None for a model with one member.")
    notes: tuple[str, ...] = ()
