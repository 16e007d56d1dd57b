"""Geometries on the grid's CRS, with their attributes."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from slipmap_core.inputs.table import Table

Geometries = NDArray[Any]
"""Two-dimensional shapely geometries."""


@dataclass(frozen=True)
class Features:
    name: str
    """The default name of its factor: the sub-layer's in a file of several, or else the file's."""
    geometries: Geometries
    """One per row of `table`; never None or empty. Polygons have been repaired."""
    table: Table
    warnings: tuple[str, ...]
