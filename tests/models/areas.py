"""Synthetic samples with a known law, and every awkward kind of factor."""

import numpy as np

from slipmap_core.evaluation.auc import Placements
from slipmap_core.evaluation.samples import Samples
from slipmap_core.models.training import MEMBERS, Rows, Training
from slipmap_core.variables import Variable

ROCKS = ("granite", "shale", "chalk", "gabbro")
VARIABLES = (
    Variable(name="Slope", unit="degrees"),
    Variable(name="aspect", scale="circular", unit="degrees"),
    Variable(name="spi", heavy_tailed=True),
    Variable(
        name="geology", scale="categorical", categories=("10", "20", "30", "40"), titles=ROCKS
    ),
    Variable(name="rainfall", unit="mm"),
)
NAMES = [variable.name for variable in VARIABLES]
SLOPE, ASPECT, SPI, GEOLOGY, RAINFALL = range(len(VARIABLES))


def ground(cells, seed=0):
    """Return values and landslides. Rainfall is constant, chalk never fails, gabbro is absent."""
    rng = np.random.default_rng(seed)
    slope, rock = rng.uniform(0, 50, cells), rng.choice(3, cells, p=[0.5, 0.4, 0.1])
    aspect = np.where(slope < 2, -1, rng.uniform(0, 360, cells))
    log_odds = (slope - 28) / 6 + 1.5 * (rock == 1) - np.cos(np.radians(aspect))
    landslide = (rng.logistic(size=cells) < log_odds) & (rock != 2)
    values = [slope, aspect, rng.lognormal(3, 2, cells), rock, np.full(cells, 1200)]
    return np.array(values, np.float32), landslide


def samples_of(variables, values, landslide):
    """Return a sample table."""
    nowhere, draws = np.zeros_like(landslide), np.tile(~landslide, (MEMBERS, 1))
    return Samples(
        variables=tuple(variables),
        values=np.ascontiguousarray(values, np.float32),
        xy=None,
        landslide=landslide,
        draws=draws,
        area=nowhere,
        later=nowhere,
    )


def training_of(variables, values, landslide, seed=0):
    return samples_of(variables, values, landslide).training(np.ones_like(landslide), seed)


def training(rows=300, seed=0):
    return training_of(VARIABLES, *ground(rows), seed)


def counted(variable, area, landslides, leaked=None):
    """Return one factor's training data: its values over the area and at the landslides."""
    area, leaked = (None if own is None else np.float32([own]) for own in (area, leaked))
    values = np.c_[np.float32([landslides]), area]
    rows = Rows(values, np.arange(values.shape[1]) < len(landslides))
    return Training((variable,), rows, (rows,) * MEMBERS, area, 0, leaked)


def auc(scores, landslide):
    return Placements.of(scores, landslide).auc
