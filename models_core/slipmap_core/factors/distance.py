"""Distance to faults, rivers, roads or anything else that is mapped."""

import math
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from slipmap_core.arrays import Ints
from slipmap_core.errors import InputError
from slipmap_core.factors.area import Area, marked_area
from slipmap_core.factors.factor import Description, Factor, LayerFactor
from slipmap_core.factors.nearest import rim, rim_sites, sites_at, write_distances
from slipmap_core.factors.surface import TILE
from slipmap_core.factors.workbench import Workbench
from slipmap_core.grid import Grid, Window
from slipmap_core.inputs.crs import apply, transformer
from slipmap_core.inputs.features import Geometries
from slipmap_core.inputs.geometries import single_parts
from slipmap_core.inputs.layer import KINDS
from slipmap_core.inputs.raster import Raster
from slipmap_core.inputs.scanlines import repeats, segments
from slipmap_core.inputs.sources import Sources
from slipmap_core.progress import Tick
from slipmap_core.threads import in_parallel

REACH_M = 100_000
"""A layer with nothing this near to the grid is taken to have the wrong CRS."""


class Distance(LayerFactor):
    """Metres to the nearest point, line or polygon, or to a raster's nearest non-zero cell.

    Features beyond the grid count too. The distance is 0 inside a polygon.
    """

    kind: Literal["distance"] = "distance"

    effort = 2

    def expand(self, sources: Sources) -> list[Factor]:
        return [self.named(f"distance_to_{self.source_name(sources)}")]

    def write(self, path: Path, bench: Workbench, tick: Tick) -> Description:
        grid, layer = bench.grid, bench.sources.layer(self.layer)
        if layer.info.kind == "raster":
            raster = bench.sources.raster(self.layer)
            raster.require_overlap(grid)
            inside, warnings = marked_area(raster, grid), raster.warnings
            sites = np.r_[rim_sites(inside), _raster_sites(raster, grid)]
            measurements = inside.count > grid.size / 2 and not raster.looks_categorical
            if not len(sites) or inside.count == grid.size or measurements:
                raise InputError(
                    f"layer '{layer.name}' marks nothing to measure to, with {inside.count:,} of "
                    f"{grid.size:,} cells not zero; give features on a background of zero or "
                    "nodata, or, if it already holds distances, use it as a `raster`"
                )
        else:
            features = bench.sources.features(self.layer, grid, KINDS, REACH_M)
            parts, warnings = single_parts(features.geometries)[0], features.warnings
            solid = shapely.get_dimensions(parts) == 2
            inside = Area.of_polygons(parts[solid], grid)
            sites = _outline_sites(np.r_[parts[~solid], shapely.get_rings(parts[solid])], grid)
        write_distances(path, sites, inside, tick)
        return self.describe(warnings=warnings, unit="m")


def _outline_sites(outlines: Geometries, grid: Grid) -> Ints:
    """Return sites at points and half a cell apart along lines, wherever one may be nearest."""
    west, south, east, north = grid.bounds
    # A feature off the grid that is nearest to some cell is also nearest to a point on the edge.
    spacing = math.hypot(east - west, north - south) / 16
    edge = shapely.get_coordinates(shapely.segmentize(shapely.box(*grid.bounds), spacing))
    _, gaps = shapely.STRtree(outlines).query_nearest(shapely.points(edge), return_distance=True)
    reach = gaps.max() + spacing
    near = shapely.clip_by_rect(outlines, west - reach, south - reach, east + reach, north + reach)
    near, _ = single_parts(near)

    x, y = shapely.get_coordinates(near).T
    sites = [sites_at(x, y, grid)]
    step_m = min(grid.cell_width_m, grid.cell_height_m) / 2
    for _, start, end in segments(near):
        steps = np.ceil(np.hypot(*(end - start).T) / step_m).astype(np.int64)
        segment, step = repeats(np.maximum(steps - 1, 0))
        share = (step + 1) / steps[segment]
        x, y = (a[segment] + (b - a)[segment] * share for a, b in zip(start.T, end.T, strict=True))
        sites.append(sites_at(x, y, grid))
    return np.concatenate(sites)


def _raster_sites(raster: Raster, grid: Grid) -> Ints:
    """Return sites at a raster's own marked cells, since resampling loses thin and distant ones."""

    rows, columns = raster.shape
    west, south, east, north = grid.bounds
    reach = REACH_M + 2 * math.hypot(east - west, north - south)

    def sites(top: int) -> Ints:
        window = Window(slice(top, min(top + TILE, rows)), slice(0, columns))
        row, column = rim(abs(raster.read(window)) > 0)
        centres = apply(raster.transform, column + 0.5, row + top + 0.5)
        x, y = transformer(raster.crs, grid.crs).transform(*centres)
        near = np.hypot(x - west, y - north) < reach
        return sites_at(x[near], y[near], grid)

    return np.concatenate(list(in_parallel(sites, range(0, rows, TILE))))
