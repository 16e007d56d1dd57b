"""What a factor's numbers mean, which is all that a model needs to know of it."""

from typing import Literal

from pydantic import Field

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

    def title(self, category: int) -> str:
        """Return what a reader calls a category."""
        names = self.titles or self.categories
        return names[category] if category < len(names) else "unseen category"
