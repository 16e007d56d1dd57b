"""The report's maps: pictures of a run's rasters, embedded in the page."""

import base64
import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from slipmap_core.mapping.picture import Picture, draw_raster
from slipmap_core.report.axis import Axis
from slipmap_core.threads import in_parallel

MOST_DOTS = 5000
"""More would hide the map."""
_LARGE, _SMALL = 1000, 440
"""The longest side in pixels. The main map prints at about 180 dots an inch."""


class Dots(NamedTuple):
    path: str
    """SVG path data, in the picture's pixels."""
    shown: int
    total: int
    size: float


@dataclass(frozen=True)
class Plate:
    picture: Picture
    source: str
    """The picture as a data URL."""

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """Eastings and northings, in metres."""
        grid = self.picture.grid
        west, south, east, north = grid.bounds
        steps = [max(1, round(6 * side / max(grid.shape))) for side in grid.shape]
        return Axis.between(west, east, steps=steps[1]), Axis.between(south, north, steps=steps[0])

    def dots(self, folder: Path) -> Dots:
        """Place the landslides that were used, thinning them at random if there are too many."""
        rows: list[tuple[str, str]] = []
        for path in sorted(folder.glob("*inventory.csv")):
            with path.open(encoding="utf-8", newline="") as file:
                rows += [(row["x"], row["y"]) for row in csv.DictReader(file) if row["used"] == "1"]
        places = self.picture.pixels(*np.array(rows, np.float64).reshape(-1, 2).T)
        shown = np.random.default_rng(0).permutation(places)[:MOST_DOTS]
        path_data = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in shown.tolist())
        share = 0.16 * np.sqrt(self.picture.grid.size / max(len(shown), 1))
        return Dots(path_data, len(shown), len(places), round(float(np.clip(share, 3, 8)), 1))


def draw_plates(folder: Path, models: Iterable[str] = ()) -> dict[str, Plate]:
    """Draw those of a run's rasters that exist, keyed by file name without `.tif`."""
    names = ["classes", "uncertainty", "applicability", *(f"maps/{m}/classes" for m in models)]
    names = [name for name in names if (folder / f"{name}.tif").exists()]

    def draw(name: str) -> Plate:
        side = _LARGE if name == "classes" else _SMALL
        # Shadows would read as high values of a ramp that runs from light to dark.
        relief = None if name == "uncertainty" else folder / "hillshade.tif"
        picture = draw_raster(folder / f"{name}.tif", side, hillshade=relief, height=side)
        paper, encoded = Image.new("RGB", picture.image.size, "white"), io.BytesIO()
        paper.paste(picture.image, mask=picture.image)
        paper.save(encoded, "JPEG", quality=85, subsampling=0)
        return Plate(
            picture, "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
        )

    return dict(zip(names, in_parallel(draw, names), strict=True))
