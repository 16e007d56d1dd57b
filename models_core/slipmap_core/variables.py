"""What a factor's numbers mean, which is all that a model needs to know of it."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from slipmap_core.arrays import Floats
from slipmap_core.settings import Record

Scale = Literal["continuous", "circular", "categorical"]


class Variable(Record):
    """One row of a `(factors, cells)` array of float32 values.

    A circular value is degrees clockwise from north, or -1 where the ground is flat. A categorical
    value is an index into `categories`; one past their end is a category never seen before.
    """

    name: str
    scale: Scale = "continuous"
    unit: str = ""
    heavy_tailed: bool = Field(False, description="Never negative; modelled as ln(1 + x).")
    categories: tuple[str, ...] = Field((), description="Each code or name, as the file has it.")
    titles: tuple[str, ...] = Field((), description="A name for each code, if the file has any.")

    def raw(self, values: Floats) -> NDArray[Any]:
        """Return values as the user's file has them: numbers, or each category's code."""
        if self.scale != "categorical":
            return values
        return np.array([*self.categories, ""], object)[values.astype(np.intp)]

    def title(self, category: int) -> str:
        """Return what a reader calls a category."""
        names = self.titles or self.categories
        return names[category] if category < len(names) else "unseen category"
