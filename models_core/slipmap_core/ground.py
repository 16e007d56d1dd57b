"""From a spec's layers to factors on one grid: the first half of every run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from slipmap_core.cache import Cache, open_cache
from slipmap_core.factors.area import Area, boundary_area
from slipmap_core.factors.layout import naming_the_grid
from slipmap_core.factors.prepare import prepare, resolve
from slipmap_core.factors.stack import Stack
from slipmap_core.grid import Grid
from slipmap_core.inputs.reference import referenced_layers
from slipmap_core.inputs.sources import Sources
from slipmap_core.library import Library
from slipmap_core.progress import Tick
from slipmap_core.scores import FactorSummary
from slipmap_core.spec import ExperimentSpec, FactorSpec
from slipmap_core.variables import Variable

Spec = TypeVar("Spec", bound=FactorSpec)

_SIZED_CELLS = 2003


@dataclass(frozen=True)
class Workspace:
    """What one run reads from."""

    library: Library
    cache: Cache

    def sources(self, spec: object, default_crs: str | None) -> Sources:
        """Open every layer that a spec, or part of one, refers to."""
        return Sources(self.library.layers(referenced_layers(spec), self.cache), default_crs)

    def file(self, run: str, name: str) -> Path:
        return self.library.file(run, name, self.cache)


@contextmanager
def workspace(library: Library) -> Iterator[Workspace]:
    # A threaded BLAS sums in an order that depends on the core count, and fights our own threads.
    with open_cache() as cache, threadpool_limits(1):
        yield Workspace(library, cache)


@dataclass(frozen=True)
class Ground:
    stack: Stack
    boundary: Area | None
    mapped: Area
    """The cells that get a score."""

    def factors(self) -> tuple[FactorSummary, ...]:
        """Describe each factor, with the ground that it costs the map."""
        stack = self.stack
        covered = self.boundary or reduce(or_, (one.area for one in stack.surfaces.values()))
        ranks = np.linspace(0, self.mapped.count - 1, min(self.mapped.count, _SIZED_CELLS))
        sample = np.abs(stack.at(self.mapped.select(ranks.astype(np.int64))), dtype=np.float64)
        return tuple(
            FactorSummary(
                name=variable.name,
                scale=variable.scale,
                unit=variable.unit,
                notes=stack.notes[variable.name],
                missing_km2=(covered - surface.area).count * stack.grid.cell_km2,
                magnitude=sizes.mean() if variable.scale == "continuous" and len(sizes) else None,
            )
            for variable, surface, sizes in zip(
                stack.variables, stack.surfaces.values(), sample, strict=True
            )
        )


def with_named_factors(spec: Spec, sources: Sources) -> Spec:
    """List and name every factor. A user's own `slope` or `twi` takes the place of the DEM's."""
    defaults = spec.dem_defaults()
    given = resolve(spec.factors, spec.dem, sources) if spec.factors or not defaults else ()
    taken = {(factor.name or "").lower() for factor in given}
    derived = [factor.named(factor.kind) for factor in defaults if factor.kind not in taken]
    return spec.model_copy(update={"factors": resolve([*derived, *given], spec.dem, sources)})


def read_boundary(spec: ExperimentSpec, sources: Sources, grid: Grid) -> Area | None:
    with naming_the_grid(spec.dem, spec.factors, sources):
        return boundary_area(spec.boundary, grid, sources) if spec.boundary else None


def lay_ground(
    spec: ExperimentSpec,
    sources: Sources,
    cache: Cache,
    grid: Grid,
    tick: Tick,
    known: Sequence[Variable] = (),
) -> Ground:
    """Prepare the factors of a spec whose factors are all named."""
    boundary = read_boundary(spec, sources, grid)
    stack = prepare(spec.factors, spec.dem, grid, sources, cache, tick, known)
    if boundary and not spec.map_beyond_boundary:
        return Ground(stack, boundary, stack.complete & boundary)
    return Ground(stack, boundary, stack.complete)
