"""The columns of a table or of a vector layer, and which of them plays which part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from slipmap_core.arrays import Doubles, Ints

Column = NDArray[Any]
"""Numbers as float64 with NaN for missing, or text as `str` objects with "" for missing."""


@dataclass(frozen=True)
class Table:
    layer_name: str
    """What messages call it."""
    rows: int
    columns: Mapping[str, Column]
    warnings: tuple[str, ...] = ()

    def find(self, name: str) -> str:
        """Return the column that a user means, in any letter case, or list those there are."""
        raise NotImplementedError

    def is_numeric(self, name: str) -> bool:
        raise NotImplementedError

    def numbers(self, name: str) -> Doubles:
        """Return a column as numbers, NaN where empty; refuse it if it holds anything else."""
        raise NotImplementedError

    def texts(self, name: str) -> Column:
        """Return a column as `str` objects, "" where empty."""
        raise NotImplementedError

    def categories(self, name: str) -> tuple[tuple[str, ...], Ints]:
        """Return a column's distinct values in order, and each row's index; -1 where empty."""
        raise NotImplementedError

    def attributes(self) -> list[str]:
        """Return the columns that are neither coordinates, ids, nor a GIS's own measurements."""
        raise NotImplementedError
