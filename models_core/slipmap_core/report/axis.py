"""The scale of a chart or a gauge. Places are percentages, so a drawing fits any width."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from slipmap_core.arrays import Doubles
from slipmap_core.models.classes import plain_number


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""
    log_offset: float | None = None
    """If given, values are spaced as ln(log_offset + x)."""

    @classmethod
    def between(cls, low: float, high: float, title: str = "", steps: int = 4) -> Self:
        """Run exactly from `low` to `high`, with ticks at the round numbers on the way."""
        step = _round_step(low, high, steps)
        numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        if len(numbers) < 2 <= steps and high > low:
            return cls.between(low, high, title, 2 * steps)
        return cls(low, high, {n * step: plain_number(n * step, 6) for n in numbers}, title)

    @classmethod
    def around(cls, values: ArrayLike, title: str = "", steps: int = 4) -> Self:
        """Run between round numbers that enclose the values."""
        low, high = float(np.min(values)), float(np.max(values))
        step = _round_step(low, high, steps)
        return cls.between(
            math.floor(low / step) * step, math.ceil(high / step) * step, title, steps + 2
        )

    @classmethod
    def by_tens(cls, low: float, high: float, title: str = "", offset: float = 0) -> Self:
        """Space values as ln(offset + x) if they span a power of ten, and evenly if not."""
        if not 0 < 10 * (low + offset) < high:
            return cls.between(low, high, title)
        powers = range(math.ceil(math.log10(low + offset)), math.floor(math.log10(high)) + 1)
        ticks = [10.0**power for power in powers[:: math.ceil(len(powers) / 4)]]
        if len(powers) < 3:
            ticks = [size * 10.0**power for power in (powers[0] - 1, *powers) for size in (1, 3)]
        labels = {tick: plain_number(tick) for tick in ticks if max(low, offset) <= tick <= high}
        return cls(low, high, labels, title, offset)

    def at(self, values: ArrayLike) -> Doubles:
        """Return places from 0 to 100."""

        def spaced(values: ArrayLike) -> Doubles:
            plain = np.asarray(values, np.float64)
            return plain if self.log_offset is None else np.log(plain + self.log_offset)

        low, high = spaced([self.low, self.high])
        return (100 * (spaced(values) - low) / (high - low or 1)).round(2)

    @property
    def marks(self) -> list[tuple[float, str]]:
        return [
            (float(self.at(tick)), label.replace("-", "\N{MINUS SIGN}"))
            for tick, label in self.ticks.items()
        ]


def _round_step(low: float, high: float, steps: int) -> float:
    """Return the least 1, 2 or 5 times a power of ten that spans the range in so many steps."""
    least = (high - low or 1) / steps
    power = 10.0 ** math.floor(math.log10(least))
    return next(size * power for size in (1, 2, 5, 10) if size * power >= least * (1 - 1e-9))
