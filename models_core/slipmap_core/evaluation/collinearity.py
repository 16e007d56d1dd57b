"""Which continuous factors say the same thing."""

import numpy as np
from pydantic import Field

from slipmap_core.evaluation.samples import Samples
from slipmap_core.settings import Record

MAX_VIF = 1e6
"""Stands for the infinite VIF of a factor that the others determine exactly."""


class Collinearity(Record):
    """Over the landslides and scored absences; heavy-tailed factors as ln(1 + x)."""

    factors: tuple[str, ...] = Field(description="The continuous factors that vary.")
    correlation: tuple[tuple[float, ...], ...] = Field(description="Pearson's r for each pair.")
    vif: tuple[float, ...] = Field(description="Variance inflation: 1 / (1 - R2) on the others.")


def collinearity(samples: Samples) -> Collinearity:
    columns = {
        variable.name: np.log1p(values.clip(0)) if variable.heavy_tailed else values
        for variable, values in zip(samples.variables, samples.take(samples.scored), strict=True)
        if variable.scale == "continuous" and np.ptp(values) > 0
    }
    if not columns:
        return Collinearity(factors=(), correlation=(), vif=())
    correlation = np.atleast_2d(np.corrcoef(list(columns.values())))
    # The VIFs are the diagonal of the inverse, taken through eigenvalues in case it is singular.
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    vif = eigenvectors**2 @ (1 / eigenvalues.clip(1e-12))
    return Collinearity(
        factors=tuple(columns),
        correlation=correlation.round(4).tolist(),
        vif=vif.clip(1, MAX_VIF).tolist(),
    )
