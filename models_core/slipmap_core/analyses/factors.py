"""Factors on their own, with no inventory and no model."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from slipmap_core.analyses.analysis import Analysis, Answer
from slipmap_core.factors.layout import choose_grid
from slipmap_core.factors.prepare import prepare
from slipmap_core.grid import Grid
from slipmap_core.ground import Ground, Workspace, with_named_factors
from slipmap_core.progress import Tick, part
from slipmap_core.scores import FactorSummary
from slipmap_core.spec import FactorSpec


class FactorsAnswer(Answer):
    grid: Grid
    factors: tuple[FactorSummary, ...]
    files: dict[str, str] = Field(description="Each factor's file, by its name.")


class WriteFactors(Analysis, FactorSpec):
    """Each factor as a GeoTIFF on one grid, with a value wherever it has one."""

    kind: Literal["factors"] = "factors"
    run_fields = ()

    def answer(self, space: Workspace, folder: Path, tick: Tick) -> FactorsAnswer:
        from slipmap_core.mapping.export import write_factors

        sources = space.sources(self, self.crs)
        factors = with_named_factors(self, sources).factors
        grid = choose_grid(self.grid, self.dem, factors, sources)
        stack = prepare(factors, self.dem, grid, sources, space.cache, part(tick, 0, 0.6))
        paths = write_factors(stack, folder, part(tick, 0.6, 1))
        return FactorsAnswer(
            grid=grid,
            factors=Ground(stack, None, stack.complete).factors(),
            files={name: path.name for name, path in paths.items()},
            warnings=stack.warnings,
        )
