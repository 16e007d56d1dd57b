"""Least squares over more rows than fit in memory at once, for the papers' own trainers."""

from collections.abc import Callable

import numpy as np

from slipmap_core.arrays import Doubles, Floats
from slipmap_core.errors import InputError

MAX_UNKNOWNS = 4000
_RUN = 2048


def normal_equations(
    design: Callable[[Doubles], Doubles], inputs: Floats, targets: Doubles
) -> tuple[Doubles, Doubles]:
    """Return A A' and A `targets`, where A, (unknowns, rows), is the `design` of the inputs.

    `design` receives a run of rows as (inputs + 1, rows), with ones last.
    """
    unknowns = len(design(np.empty((len(inputs) + 1, 0))))
    if unknowns > MAX_UNKNOWNS:
        raise InputError(
            f"the paper form would solve for {unknowns:,} weights at once, and can take "
            f"{MAX_UNKNOWNS:,}; use a smaller network, fr or swara inputs, or the default form"
        )
    products, moments = np.zeros((unknowns, unknowns)), np.zeros(unknowns)
    for start in range(0, len(targets), _RUN):
        run = inputs[:, start : start + _RUN]
        columns = design(np.vstack([run, np.ones(run.shape[1])]))
        products += columns @ columns.T
        moments += columns @ targets[start : start + _RUN]
    return products, moments


def solve_damped(products: Doubles, moments: Doubles, damping: float) -> Doubles:
    """Solve the normal equations with `damping` added to their diagonal."""
    return np.linalg.solve(products + damping * np.eye(len(moments)), moments).astype(np.float64)
