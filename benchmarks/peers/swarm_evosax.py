# /// script
# requires-python = ">=3.11"
# dependencies = ["evosax==0.3.2"]
# ///
"""Tune a network with evosax's PSO: PROBLEM.npz pso POPULATION ITERATIONS SEEDS.

The whole search is one compiled scan, with Chen's coefficients, and compiling it is not timed.
"""

import ctypes
import json
import math
import os
import sys
import time

if hasattr(os, "sched_setaffinity"):  # XLA has no setting that holds it to one thread
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    # glibc would hand XLA's buffers back to the kernel at every step, which costs it up to 4 times.
    trim_threshold, top_pad, mmap_threshold = -1, -2, -3
    for option, size in (trim_threshold, 10**9), (top_pad, 2**26), (mmap_threshold, 2**25):
        ctypes.CDLL(None).mallopt(option, size)

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import PSO
from networks import mean_squared_error

problem = {name: jnp.asarray(array) for name, array in np.load(sys.argv[1]).items()}
population, iterations, seeds = map(int, sys.argv[3:])
errors = jax.vmap(mean_squared_error(jnp, problem))
start = problem["starts"][:seeds, :population]
swarm = PSO(population, start[0, 0])
pull = 0.5 + math.log(2)
settings = swarm.default_params.replace(
    inertia_coeff=1 / (2 * math.log(2)), cognitive_coeff=pull, social_coeff=pull
)


def step(state, key):
    agents, state = swarm.ask(key, state, settings)
    agents = jnp.clip(agents, -1, 1)
    return swarm.tell(key, agents, errors(agents), state, settings)[0], None


def search(key, agents):
    state = swarm.init(key, agents, errors(agents), settings)
    return jax.lax.scan(step, state, jax.random.split(key, iterations))[0].best_fitness


compiled = jax.jit(search).lower(jax.random.key(0), start[0]).compile()
seconds, losses = [], []
for seed, agents in enumerate(start):
    key, began = jax.random.key(seed), time.perf_counter()
    losses.append(float(compiled(key, agents)))
    seconds.append(time.perf_counter() - began)
value = {"losses": losses, "first": float(errors(start[0])[1])}
print(json.dumps({"seconds": min(seconds), "value": value}))
