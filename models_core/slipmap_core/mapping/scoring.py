"""The mapping pass: every cell is read and scored once, and its rasters leave tile by tile."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slipmap_core.arrays import Bytes, Floats, Ints, Mask
from slipmap_core.compiled import kernel
from slipmap_core.errors import InputError
from slipmap_core.factors.area import Area
from slipmap_core.factors.stack import Stack
from slipmap_core.factors.surface import TILE
from slipmap_core.grid import Window
from slipmap_core.mapping import legends
from slipmap_core.mapping.applicability import Applicability
from slipmap_core.mapping.classes import (
    SCORES,
    STEPS,
    ClassScheme,
    NaturalClasses,
    class_table,
    classify,
)
from slipmap_core.mapping.cog import Cog, open_cog, write_cog
from slipmap_core.mapping.patches import in_patches
from slipmap_core.mapping.spool import Spool
from slipmap_core.mapping.summary import Compression, MapSummary
from slipmap_core.models.model import Trained
from slipmap_core.progress import Tick, part, silent
from slipmap_core.threads import in_parallel

Steps = NDArray[np.uint16]
"""Scores in whole 1/STEPS, with `_NO_SCORE` off the map."""

_NO_SCORE = STEPS + 1
_SCORE_OF_STEP = np.r_[SCORES, np.nan].astype(np.float32)
_NO_APPLICABILITY = 255
_NATURAL = NaturalClasses()


def write_map(
    stack: Stack,
    mapped: Area,
    surveyed: Area,
    trained: Trained,
    folder: Path,
    *,
    classes: ClassScheme = _NATURAL,
    landslide_cells: Ints | None = None,
    held_out_scores: Floats | None = None,
    applicability: Applicability | None = None,
    compression: Compression = "deflate",
    tick: Tick = silent,
) -> MapSummary:
    """Score the `mapped` cells that have every factor, and publish the rasters in `folder`.

    Breaks come from all mapped cells; the class table counts only the `surveyed` ones, and the
    `landslide_cells` among them. `held_out_scores` are those of the landslides alone.
    uncertainty.tif needs a model with several members, and applicability.tif an `applicability`.
    """
    grid, mapped = stack.grid, mapped & stack.complete
    if not mapped.bits.any():
        raise InputError(
            "no cell of the area to map has a value for every factor; "
            "check that the layers and the boundary cover the same ground"
        )
    slides = np.empty(0, np.int64) if landslide_cells is None else landslide_cells
    with ExitStack() as held:
        cogs = [
            held.enter_context(open_cog(folder, grid, nodata, compression))
            for nodata in (np.nan, np.nan, _NO_APPLICABILITY)
        ]
        spool = held.enter_context(closing(Spool(folder)))
        scoring = _Pass(stack, mapped, surveyed, trained, applicability, spool, *cogs)
        total, slide_scores = scoring.run(slides, part(tick, 0, 0.85))

        held_out = np.empty(0, np.float32) if held_out_scores is None else held_out_scores
        breaks = tuple(classes.cut(total.histograms.sum(axis=0), held_out).tolist())
        class_of_step = classify(_SCORE_OF_STEP, breaks)
        write_cog(
            folder / "classes.tif",
            grid,
            lambda window: class_of_step.take(scoring.steps(window), mode="clip"),
            legends.class_legend(breaks),
            nodata=0,
            compression=compression,
            tick=part(tick, 0.85, 0.92),
        )
        scoring.susceptibility.save(folder / "susceptibility.tif", legends.SUSCEPTIBILITY)
        if total.members > 1:
            scoring.uncertainty.save(folder / "uncertainty.tif", legends.UNCERTAINTY)
        if applicability:
            scoring.applicable.save(folder / "applicability.tif", legends.APPLICABILITY)
    tick(1)

    cells, histogram = int(total.histograms.sum()), total.histograms[1]
    slide_scores[~surveyed.at(slides)] = np.nan
    fewer = (
        f"The map has {len(breaks) + 1} of the {classes.wanted} classes asked for, "
        "because too many of the scores are equal."
    )
    return MapSummary(
        breaks=breaks,
        classes=class_table(breaks, histogram, slide_scores, grid.cell_km2),
        mapped_cells=cells,
        mapped_km2=cells * grid.cell_km2,
        surveyed_km2=histogram.sum() * grid.cell_km2,
        outside_applicability=total.outside / cells if applicability else None,
        mean_uncertainty=total.spread / cells if total.members > 1 else None,
        notes=(fewer,) if len(breaks) + 1 < classes.wanted else (),
    )


class _Tally(NamedTuple):
    histograms: Ints
    """Shape (2, scores): of the cells outside the surveyed area, and inside it."""
    members: int = 0
    spread: float = 0
    outside: int = 0

    def plus(self, other: "_Tally") -> "_Tally":
        return _Tally(
            self.histograms + other.histograms,
            max(self.members, other.members),
            self.spread + other.spread,
            self.outside + other.outside,
        )


@dataclass(frozen=True)
class _Pass:
    stack: Stack
    mapped: Area
    surveyed: Area
    trained: Trained
    applicability: Applicability | None
    spool: Spool
    """Each window's `Steps`, kept until the breaks are known."""
    susceptibility: Cog
    uncertainty: Cog
    applicable: Cog

    def run(self, slides: Ints, tick: Tick) -> tuple[_Tally, Floats]:
        """Score every window; return the totals, and the score at each landslide's cell."""
        grid = self.stack.grid
        windows = [at for at in grid.windows(TILE, TILE) if self.mapped.read(at).any()]
        rows, columns = np.divmod(slides, grid.columns)
        corners = rows // TILE * TILE * grid.columns + columns // TILE * TILE
        total = _Tally(np.zeros((2, len(SCORES)), np.int64))
        slide_scores = np.full(len(slides), np.nan, np.float32)
        for done, (tally, scores) in enumerate(in_parallel(self._score, windows)):
            total, (top, left) = total.plus(tally), (side.start for side in windows[done])
            here = np.flatnonzero(corners == top * grid.columns + left)
            slide_scores[here] = scores[rows[here] - top, columns[here] - left]
            tick((done + 1) / len(windows))
        return total, slide_scores

    def steps(self, window: Window) -> Steps:
        if window.ranges not in self.spool:
            return np.full(window.shape, _NO_SCORE, np.uint16)
        return np.frombuffer(self.spool.get(window.ranges), np.uint16).reshape(window.shape)

    def _score(self, window: Window) -> tuple[_Tally, Floats]:
        wanted, surveyed = self.mapped.read(window), self.surveyed.read(window).ravel()
        steps = np.full(wanted.size, _NO_SCORE, np.uint16)
        scores, spread = np.full((2, wanted.size), np.nan, np.float32)
        inside: Bytes = np.full(wanted.size, _NO_APPLICABILITY, np.uint8)
        histograms, total_spread = np.zeros((2, len(SCORES)), np.int64), 0.0
        for cells, values in in_patches(self.stack, window, wanted):
            members = np.ascontiguousarray(self.trained.member_scores(values), np.float32)
            total_spread += _publish(members, cells, surveyed, steps, scores, spread, histograms)
            if self.applicability:
                inside[cells] = self.applicability.inside(values).view(np.uint8)
        if histograms.sum() != np.count_nonzero(wanted):
            raise FloatingPointError(f"{self.trained.kind} gave a score that is not a number")

        self.spool.put(window.ranges, steps.tobytes())
        self.susceptibility.put(window, scores.reshape(window.shape))
        if len(members) > 1:
            self.uncertainty.put(window, spread.reshape(window.shape))
        if self.applicability:
            self.applicable.put(window, inside.reshape(window.shape))
        outside = int(np.count_nonzero(inside == 0))
        return _Tally(histograms, len(members), total_spread, outside), scores.reshape(window.shape)


@kernel
def _publish(
    members: Floats,
    cells: Ints,
    surveyed: Mask,
    steps: Steps,
    scores: Floats,
    spread: Floats,
    histograms: Ints,
) -> float:
    """Round the members' mean and standard deviation into their cells, and count the scores.

    Return the sum of the deviations.
    """
    count, whole = np.float32(len(members)), np.float32(STEPS)
    mean, squares, total = members[0].copy(), np.zeros(len(cells), np.float32), 0.0
    if len(members) > 1:
        for member in range(1, len(members)):
            for index in range(len(cells)):
                mean[index] += members[member, index]
        for index in range(len(cells)):
            mean[index] /= count
        for member in range(len(members)):
            for index in range(len(cells)):
                gap = members[member, index] - mean[index]
                squares[index] += gap * gap
        for index in range(len(cells)):
            deviation = np.rint(np.sqrt(squares[index] / count) * whole) / whole
            spread[np.uint64(cells[index])] = deviation
            total += deviation
    for index in range(len(cells)):
        cell, score = np.uint64(cells[index]), mean[index]
        if score == score:
            step = np.rint(min(max(score, np.float32(0)), np.float32(1)) * whole)
            steps[cell], scores[cell] = np.uint16(step), step / whole
            histograms[np.uint8(surveyed[cell]), np.uint16(step)] += 1
    return total
