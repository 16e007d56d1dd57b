"""Pictures of a run's rasters. They are read through overviews, so size costs nothing."""

import math
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from rasterio.enums import Resampling
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT

from slipmap_core.arrays import Doubles
from slipmap_core.grid import Grid, Window
from slipmap_core.mapping.legends import Legend
from slipmap_core.mapping.published import Published

_FLAT = 0.5**0.5
"""The light on flat ground."""
_INK, _FAINT, _PAPER = "#1f2328", "#59636e", "#ffffff"
_MARGIN, _PANEL = 32, 300


class Picture(NamedTuple):
    image: Image.Image
    """RGBA; transparent where there is neither a value nor relief."""
    grid: Grid
    """One square cell for each pixel."""
    legend: Legend

    def pixels(self, x: Doubles, y: Doubles) -> Doubles:
        """Return the (points, 2) column and row of the points that are in the picture."""
        shown = self.grid.cells_at(x, y) >= 0
        return np.c_[x - self.grid.west, self.grid.north - y][shown] / self.grid.cell_width_m

    def scale_bar(self) -> tuple[float, str]:
        """Return the pixels and the label of a round length, at most a quarter of the width."""
        longest = self.grid.columns * self.grid.cell_width_m / 4
        power = 10.0 ** math.floor(math.log10(longest))
        metres = max(step * power for step in (1, 2, 5) if step * power <= longest)
        label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
        return metres / self.grid.cell_width_m, label


def draw_raster(
    path: Path, width: int, *, hillshade: Path | None = None, height: int | None = None
) -> Picture:
    """Draw the part of a raster that has values, over the relief if that file exists.

    The picture is `width` pixels wide, or narrower if it would be taller than `height`, which is
    twice the width unless given.
    """
    raster = Published.open(path)
    grid = _frame(raster, width, height or 2 * width)
    # Cells smaller than a pixel are drawn too large and reduced, which blends colours, not classes.
    finer = 2 if grid.cell_width_m > raster.grid.cell_width_m else 1
    colours = raster.legend.paint(_sample(raster, grid, finer, Resampling.nearest))
    image = Image.fromarray(colours).reduce(finer)
    if hillshade and hillshade.exists():
        shade = _sample(Published.open(hillshade), grid, 1, Resampling.bilinear)
        image = _over_relief(image, shade)
    return Picture(image, grid, raster.legend)


def _frame(raster: Published, width: int, height: int) -> Grid:
    """Return pixels that cover the raster's values, with a little of their surroundings."""
    with rasterio.open(raster.path) as file:
        step = max(file.overviews(1), default=1)
        drawn = file.read_masks(1, out_shape=tuple(-(-side // step) for side in file.shape))
    sides = []
    for axis, cells in enumerate(raster.grid.shape):
        filled = drawn.max(axis=1 - axis) > 0
        first, stop = int(filled.argmax()), len(filled) - int(filled[::-1].argmax())
        margin, scale = 2 + 0.02 * (stop - first), cells / len(filled)
        first, stop = math.floor((first - margin) * scale), math.ceil((stop + margin) * scale)
        sides.append(slice(max(first, 0), min(stop, cells)))
    return _fit(raster.grid.within(Window(*sides)), width, height)


def _fit(grid: Grid, width: int, height: int) -> Grid:
    west, south, east, north = grid.bounds
    pixel_m = max((east - west) / width, (north - south) / height)
    rows, columns = (max(1, round(side / pixel_m)) for side in (north - south, east - west))
    return grid.model_copy(
        update={"cell_width_m": pixel_m, "cell_height_m": pixel_m, "rows": rows, "columns": columns}
    )


def _sample(raster: Published, grid: Grid, finer: int, resampling: Resampling) -> NDArray[Any]:
    """Read from the coarsest overview that still has a cell for each pixel."""
    with rasterio.open(raster.path) as full:
        cells = grid.cell_width_m / finer / raster.grid.cell_width_m
        levels = sum(factor <= cells for factor in full.overviews(1))
    onto = {"width": grid.columns * finer, "height": grid.rows * finer, "resampling": resampling}
    transform = from_bounds(*grid.bounds, grid.columns * finer, grid.rows * finer)
    with (
        rasterio.open(raster.path, **({"overview_level": levels - 1} if levels else {})) as source,
        WarpedVRT(source, transform=transform, **onto) as warped,
    ):
        return warped.read(1)


def _over_relief(image: Image.Image, shade: NDArray[Any]) -> Image.Image:
    """Darken slopes that face away from the light. Flat ground keeps the legend's colours."""
    light = np.where(shade > 0, shade / np.float32(255 * _FLAT), 1)
    ground = np.full((*shade.shape, 4), 224, np.uint8)
    ground[..., 3] = 255 * (shade > 0)
    colours = np.array(Image.alpha_composite(Image.fromarray(ground), image))
    colours[..., :3] = np.minimum(colours[..., :3] * (0.7 + 0.3 * light[..., None]), 255)
    return Image.fromarray(colours)


def write_preview(
    folder: Path, x: Doubles, y: Doubles, caption: str = "", hillshade: Path | None = None
) -> Path:
    """Draw classes.tif as map.png, with the landslides at `x`, `y`, a legend and a scale bar.

    The relief is the folder's hillshade.tif unless another is given.
    """
    relief = hillshade or folder / "hillshade.tif"
    picture = draw_raster(folder / "classes.tif", 1000, hillshade=relief, height=1000)
    width, height = picture.image.size
    page = Image.new("RGB", (width + _PANEL + 3 * _MARGIN, max(height, 520) + 2 * _MARGIN), _PAPER)
    page.paste(picture.image, (_MARGIN, _MARGIN), picture.image)
    slides = picture.pixels(x, y)
    radius = float(np.clip(0.1 * np.sqrt(width * height / max(len(slides), 1)), 1, 4))
    _mark(page, slides + _MARGIN, radius)
    _draw_key(page, picture, len(slides), caption)
    page.save(path := folder / "map.png", compress_level=1)
    return path


def _mark(page: Image.Image, places: Doubles, radius: float) -> None:
    """Stamp a dark dot with a light rim, which shows on every class."""
    side = 2 * math.ceil(radius + 1) + 1
    dot = Image.new("RGBA", (8 * side, 8 * side))
    for colour, size in ((_PAPER, radius + 1), (_INK, radius)):
        ImageDraw.Draw(dot).circle((4 * side, 4 * side), 8 * size, fill=colour)
    dot = dot.reduce(8)
    for column, row in np.unique(places.astype(int) - side // 2, axis=0).tolist():
        page.paste(dot, (column, row), dot)


def _draw_key(page: Image.Image, picture: Picture, landslides: int, caption: str) -> None:
    pen, left, top = ImageDraw.Draw(page), page.width - _PANEL - _MARGIN, _MARGIN
    large, plain, small = (ImageFont.load_default(size) for size in (26, 19, 15))
    pen.text((left, top), "Landslide susceptibility", _INK, large)
    pen.text((left, top + 38), "A relative index, not a probability", _FAINT, small)
    top += 100
    for swatch in reversed(picture.legend.swatches):
        pen.rectangle((left, top - 13, left + 36, top + 13), swatch.colour, "#8c959f")
        pen.text((left + 50, top), swatch.label.capitalize(), _INK, plain, "lm")
        pen.text((left + _PANEL, top), swatch.detail, _FAINT, small, "rm")
        top += 36
    if landslides:
        _mark(page, np.array([[left + 18, top + 6]]), 4)
        pen.text((left + 50, top + 6), f"Landslides ({landslides:,})", _INK, plain, "lm")
    pen.text((left, top + 48), textwrap.fill(caption, 40, max_lines=5), _FAINT, small, spacing=6)

    (length, label), bottom = picture.scale_bar(), page.height - _MARGIN
    pen.rectangle((left, bottom - 8, left + length, bottom), _PAPER, _INK)
    pen.rectangle((left, bottom - 8, left + length / 2, bottom), _INK)
    pen.text((left, bottom - 16), label, _INK, small, "ls")
    east = left + _PANEL - 10
    arrow = [(east, bottom - 32), (east + 10, bottom), (east, bottom - 8), (east - 10, bottom)]
    pen.polygon(arrow, _INK)
    pen.text((east, bottom - 38), "N", _INK, small, "ms")
