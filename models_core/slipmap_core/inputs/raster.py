"""One band of an imported raster, read window by window on its own grid or on another."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from slipmap_core.arrays import Floats
from slipmap_core.errors import InputError
from slipmap_core.grid import Grid, Window
from slipmap_core.inputs.codes import MAX_CATEGORIES, code_text, look_like_codes
from slipmap_core.inputs.layer import Band, Bounds, HeightUnit

Resampling = Literal["nearest", "bilinear", "average", "mode"]

METRES_PER_UNIT: dict[HeightUnit, float] = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937}


@dataclass(frozen=True)
class Raster:
    """A band with the user's overrides applied. Its grid may be south-up or rotated."""

    name: str
    """The default name of its factor: the band's in a file of several, or else the file's."""
    layer_name: str
    """What messages call it."""
    crs: str
    transform: Affine
    shape: tuple[int, int]
    height_unit: HeightUnit | None
    """As the user or the file states it. Values are not converted."""
    warnings: tuple[str, ...]
    band: Band
    path: Path
    missing: tuple[float, ...]
    """The stored values that are read as NaN."""
    indexed: bool = False

    @property
    def bounds(self) -> Bounds:
        """West, south, east and north, in its own CRS."""
        return raster_bounds(self.transform, self.shape)

    @property
    def looks_categorical(self) -> bool:
        """Whether it has a palette, class names, or only a few whole values."""
        if self.band.codes is None:
            return False
        named = self.band.has_palette or bool(self.band.titles)
        return named or look_like_codes(self._scaled(self._codes.astype(np.float64)))

    @property
    def categories(self) -> tuple[str, ...]:
        """Its distinct values in rising order, spelled as `Variable.categories` wants them."""
        return tuple(map(code_text, self._scaled(self._codes)))

    @property
    def titles(self) -> tuple[str, ...]:
        """A name for each category, or nothing if the file names none."""
        if not self.band.titles:
            return ()
        named = dict(zip(self.band.codes or (), self.band.titles, strict=True))
        pairs = zip(self._codes.tolist(), self.categories, strict=True)
        return tuple(named[code] or category for code, category in pairs)

    def as_categories(self) -> Self:
        """Return this band reading as indexes into `categories`, which float32 holds exactly."""
        return replace(self, indexed=True)

    def read(self, window: Window) -> Floats:
        """Return a window of its own grid, NaN where data is missing. Any thread may call this."""
        import rasterio

        # Closing the file after each window frees GDAL's block cache, so memory stays flat.
        with rasterio.open(self.path, driver="GTiff") as file:
            stored = file.read(1, window=window.ranges)
        if self.indexed:
            values = np.searchsorted(self._codes, stored).astype(np.float32)
            values[np.isnan(stored)] = np.nan
        else:
            values = self._scaled(stored).astype(np.float32, copy=False)
        for mark in self.missing:
            np.copyto(values, np.nan, where=stored == mark)
        return values

    def warp(self, grid: Grid, resampling: Resampling) -> Floats:
        """Return the values on a window of another grid: `warp(grid.within(window), "nearest")`."""
        raise NotImplementedError

    def require_overlap(self, grid: Grid) -> None:
        """Raise an `InputError` that says where each lies, if this raster misses the grid."""
        raise NotImplementedError

    @cached_property
    def _codes(self) -> NDArray[Any]:
        if self.band.codes is None:
            raise InputError(
                f"layer '{self.layer_name}' has more than {MAX_CATEGORIES:,} distinct values, too "
                "many for categories; use it as a continuous factor, or merge its classes"
            )
        codes = np.array(self.band.codes, self.band.data_type)
        return codes[~np.isin(codes, self.missing)]

    def _scaled(self, stored: NDArray[Any]) -> NDArray[Any]:
        if (self.band.scale, self.band.offset) == (1, 0):
            return stored
        return stored * np.float64(self.band.scale) + self.band.offset


def raster_bounds(transform: Affine, shape: tuple[int, int]) -> Bounds:
    rows, columns = shape
    x, y = transform * (np.array([0, columns, 0, columns]), np.array([0, 0, rows, rows]))
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())
