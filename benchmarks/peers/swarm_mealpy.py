# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mealpy==3.0.3"]
# ///
"""Tune a network with mealpy: PROBLEM.npz OPTIMIZER POPULATION ITERATIONS SEEDS.

mealpy lets an agent move only if that improves it, which none of the published methods does. That
is switched off, so that both sides run the same method.
"""

import json
import sys
import time

import numpy as np
from mealpy import BBO, DO, GWO, WOA, FloatVar
from networks import mean_squared_error

METHODS = {
    "bbo": BBO.OriginalBBO,
    "da": DO.OriginalDO,
    "gwo": GWO.OriginalGWO,
    "woa": WOA.OriginalWOA,
}

problem, kind = dict(np.load(sys.argv[1])), sys.argv[2]
population, iterations, seeds = map(int, sys.argv[3:])


class Published(METHODS[kind]):
    @staticmethod
    def greedy_selection_population(_old, new, _minmax="min"):
        return new


error = mean_squared_error(np, problem)
start = problem["starts"][:seeds, :population].astype(float)
limits = np.ones(start.shape[-1])
task = {"obj_func": error, "bounds": FloatVar(-limits, limits), "minmax": "min", "log_to": None}
seconds, losses = [], []
for seed, agents in enumerate(start):
    began, method = time.perf_counter(), Published(epoch=iterations, pop_size=population)
    method.solve(task, mode="swarm", starting_solutions=agents, seed=seed)
    seconds.append(time.perf_counter() - began)
    losses.append(float(min(method.history.list_global_best_fit)))
value = {"losses": losses, "first": float(error(start[0, 1]))}
print(json.dumps({"seconds": min(seconds), "value": value}))
