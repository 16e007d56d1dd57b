"""The factors that follow from where water gathers."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from slipmap_core.arrays import Floats
from slipmap_core.factors.area import Area
from slipmap_core.factors.factor import DemFactor, Prepared
from slipmap_core.factors.nearest import rim_sites, write_distances
from slipmap_core.factors.surface import write_surfaces
from slipmap_core.factors.terrain import derivative
from slipmap_core.factors.workbench import Workbench
from slipmap_core.grid import Window
from slipmap_core.progress import Tick, part

INDICES = ("twi", "spi", "sti")


class FlowIndex(DemFactor):
    routing: Literal["multiple", "d8"] = Field(
        "multiple",
        description="Share water among all lower neighbours, or send it the steepest way.",
    )

    effort = 5
    unit: ClassVar[str] = ""

    def prepare(self, bench: Workbench, tick: Tick) -> Prepared:
        def build(paths: list[Path]) -> None:
            slope, drainage = derivative("slope", bench), bench.drainage
            tick(0.3)
            cells = drainage.d8_cells() if self.routing == "d8" else drainage.multiple_flow_cells()

            def values(window: Window) -> list[Floats]:
                # Upslope area over the cell's width, which leaves cells times the cell's height.
                upslope = cells[1:-1, 1:-1][window]
                catchment_m = np.multiply(upslope, bench.grid.cell_height_m, dtype=np.float32)
                return flow_indices(catchment_m, slope.read(window))

            write_surfaces(paths, bench.grid, values, part(tick, 0.8, 1))

        surfaces = bench.from_dem(("flow indices", self.routing), build, len(INDICES))
        description = self.describe(unit=self.unit, heavy_tailed=self.kind != "twi")
        return Prepared(surfaces[INDICES.index(self.kind)], description)


class Wetness(FlowIndex):
    """Topographic wetness index: ln(a / tan b), for specific catchment area a and slope b."""

    kind: Literal["twi"] = "twi"


class StreamPower(FlowIndex):
    """Stream power index: a tan b."""

    kind: Literal["spi"] = "spi"
    unit = "m"


class SedimentTransport(FlowIndex):
    """Sediment transport index: (a / 22.13)^0.6 (sin b / 0.0896)^1.3."""

    kind: Literal["sti"] = "sti"


class DistanceToStreams(DemFactor):
    """Metres to the nearest stream that the DEM itself implies."""

    kind: Literal["distance_to_streams"] = "distance_to_streams"
    threshold_km2: float = Field(
        0.5,
        gt=0,
        le=1e6,
        description="A cell is a stream if more than this area drains through it.",
    )

    effort = 3

    def prepare(self, bench: Workbench, tick: Tick) -> Prepared:
        grid = bench.grid

        def build(paths: list[Path]) -> None:
            ground, least = bench.elevation().area, int(self.threshold_km2 / grid.cell_km2 + 1e-9)
            cells = bench.drainage.d8_cells()[1:-1, 1:-1]
            streams = Area.of_strips(lambda strip: cells[strip] > least, grid) & ground
            if streams.count:
                write_distances(paths[0], rim_sites(streams), streams, part(tick, 0.5, 1), ground)

        (surface,) = bench.from_dem(("streams", self.threshold_km2), build)
        if surface.path.exists():
            note = f"Streams are the cells that drain more than {self.threshold_km2:g} km²."
            return Prepared(surface, self.describe(note, unit="m"))
        warning = (
            f"factor '{self.name}' was left out: no cell drains more than "
            f"{self.threshold_km2:g} km², so no stream forms; lower its `threshold_km2` to keep it"
        )
        return Prepared(None, self.describe(warnings=(warning,)))


def flow_indices(catchment_m: Floats, slope_degrees: Floats) -> list[Floats]:
    """Return the three `INDICES`. On level ground, TWI is finite and the others are 0."""
    # Only sin, cos, log and exp: NumPy vectorises tan and powers on few processors.
    slope = slope_degrees * np.float32(np.pi / 180)
    sine = np.sin(slope)
    tangent = sine / np.abs(np.cos(slope))
    with np.errstate(divide="ignore"):
        transport = np.exp(0.6 * np.log(catchment_m / 22.13) + 1.3 * np.log(sine / 0.0896))
    return [np.log(catchment_m / np.maximum(tangent, 0.001)), catchment_m * tangent, transport]
