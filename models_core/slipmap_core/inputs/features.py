"""Geometries on the grid's CRS, with their attributes."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from slipmap_core.arrays import Mask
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


@dataclass(frozen=True)
class Placed:
    """Every record of a layer, with or without a place."""

    table: Table
    geometries: Geometries
    """None where the file has none, or one that is too far away to be shown in the grid's CRS."""
    drawn: Mask
    """Where the file has one."""
    warnings: tuple[str, ...]
    points: Geometries | None = None
    """A point inside each, if the layer has a better one than the geometry would give."""
