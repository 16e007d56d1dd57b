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
    heavy_tailed: bool = False
    """Whether values are spaced as ln(1 + x)."""

    @classmethod
    def between(cls, low: float, high: float, title: str = "", steps: int = 4) -> Self:
        """Run exactly from `low` to `high`, with ticks at the round numbers on the way."""
        step = _round_step(low, high, steps)
        numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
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
    def by_tens(cls, low: float, high: float, title: str = "") -> Self:
        """Spread out values that are never negative and span several powers of ten."""
        ticks = [0, *(10**power for power in range(len(f"{high:.0f}")))]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) < 2:
            return cls.between(low, high, title)
        kept = ticks[:: math.ceil(len(ticks) / 4)]
        return cls(low, high, {tick: f"{tick:,}" for tick in kept}, title, heavy_tailed=True)

    def at(self, values: ArrayLike) -> Doubles:
        """Return places from 0 to 100. Values beyond the ends fall outside that range."""
        spaced = np.log1p if self.heavy_tailed else np.asarray
        low, high = spaced([self.low, self.high])
        return (100 * (spaced(values) - low) / (high - low or 1)).round(2)

    @property
    def marks(self) -> list[tuple[float, str]]:
        return [(float(self.at(tick)), label) for tick, label in self.ticks.items()]


def _round_step(low: float, high: float, steps: int) -> float:
    """Return the least 1, 2 or 5 times a power of ten that spans the range in so many steps."""
    least = (high - low or 1) / steps
    power = 10.0 ** math.floor(math.log10(least))
    return next(size * power for size in (1, 2, 5, 10) if size * power >= least * (1 - 1e-9))
