"""Each compiled move against its published equations in float64, on the same random draws."""

import numpy as np
import pytest
from scipy import stats

from slipmap_core.compiled import kernel
from slipmap_core.lanes import LANES, store_some
from slipmap_core.optimizers import bbo, da, gwo, pso, woa
from slipmap_core.optimizers.draws import normal, uniform

AGENTS, COORDINATES, KEY = 40, 21, 2024


@kernel
def fill(key, uniforms, normals):
    for stream in range(len(uniforms)):
        for site in range(0, uniforms.shape[1], LANES):
            store_some(uniforms, (stream, site), uniform(key, site, stream))
            store_some(normals, (stream, site), normal(key, site, stream))


def draws(key=KEY, shape=(AGENTS, COORDINATES)):
    both = np.empty((2, 7, np.prod(shape)), np.float32)
    fill(key, *both)
    return both.reshape(2, 7, *shape).astype(float)


def points(seed, count=AGENTS, reach=1):
    return np.random.default_rng(seed).uniform(-reach, reach, (count, COORDINATES)).astype("f4")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_draws_have_the_right_distributions_and_no_correlation():
    uniforms, normals = draws(shape=(50_000,))
    assert 0 < uniforms.min() < uniforms.max() < 1
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(normals[::2].ravel(), "norm").pvalue > 0.01
    lagged = [np.roll(uniforms[0], lag) for lag in (1, 2, LANES, 97)]
    series = np.vstack([uniforms, *lagged, draws(KEY + 1, (50_000,))[0]])
    assert np.abs(np.corrcoef(series) - np.eye(len(series))).max() < 0.02


def test_particles_fly_as_chen_describes():
    x, velocity, own, best = points(0), points(1, reach=0.2), points(2), points(3, 1)
    (costs, own_costs), u = np.random.default_rng(4).random((2, AGENTS)), draws()[0]
    new_own, lowest = np.where((costs < own_costs)[:, None], x, own), np.minimum(costs, own_costs)
    v = 0.7213475 * velocity + 1.1931472 * (u[0] * (new_own - x) + u[1] * (best - x))
    target = x + (v := v.clip(-0.2, 0.2))
    pso.fly(x, costs, velocity, own, own_costs, best, KEY)
    assert (abs(target) > 1).any()
    assert_close(x, target.clip(-1, 1))
    assert_close(velocity, np.where(abs(target) > 1, 0, v))
    assert_close(own, new_own)
    assert_close(own_costs, lowest)


def test_wolves_go_to_the_mean_of_three_aims():
    x, leaders, a, u = points(0), points(1, 3), 1.3, draws()[0]
    aims = [
        leader - (2 * a * u[2 * rank] - a) * abs(2 * u[2 * rank + 1] * leader - x)
        for rank, leader in enumerate(leaders)
    ]
    gwo.encircle(x, leaders, a, KEY)
    assert_close(x, np.mean(aims, axis=0).clip(-1, 1))


def test_whales_circle_explore_or_spiral():
    x, best, elapsed, moved = points(0), points(1, 1), 0.1, points(2)
    chances, a = np.random.default_rng(3).random((AGENTS, 4)), 1.8
    u = chances.T[..., None]
    stride, turn = 2 * a * u[0] - a, 1 - (2 + elapsed) * u[3]
    others = np.take_along_axis(x, (AGENTS * draws()[0, 0]).astype(int), axis=0)
    prey = np.where(abs(stride) < 1, best, others)
    circled = prey - stride * abs(2 * u[1] * prey - x)
    spiralled = abs(best - x) * np.exp(turn) * np.cos(2 * np.pi * turn) + best
    woa.hunt(x, best, elapsed, chances, KEY, moved)
    assert_close(moved, np.where(u[2] < 0.5, circled, spiralled).clip(-1, 1))


def dragonflies(x, steps, food, enemy, elapsed, chances):
    """Yield each dragonfly's case, next place and step."""
    radius, inertia, m = 2 * (0.25 + 2 * elapsed), 0.9 - 0.5 * elapsed, max(0, 0.1 - 0.2 * elapsed)
    (s, a, c), f, (u, n) = 2 * m * chances[:3], 2 * chances[3], draws()
    for i, own in enumerate(x):
        near = (abs(x - own) <= radius).all(axis=1) & (np.arange(len(x)) != i)
        flocking, apart, along, together = near.sum() >= 2, 0, steps[i], 0
        if flocking:
            apart, along = (own - x[near]).sum(axis=0), steps[near].mean(axis=0)
            together = x[near].mean(axis=0) - own
        away = (enemy + own) * (abs(enemy - own) <= radius).all()
        if (abs(food - own) <= radius).all():
            case, pull = "feeds", s * apart + a * along + c * together + f * (food - own) + m * away
        elif flocking:
            case, pull = "flocks", u[0, i] * apart + u[1, i] * along + u[2, i] * together
        else:
            yield "flies", own + own * 0.01 * 0.6966 * n[0, i] / abs(n[2, i]) ** (2 / 3), 0 * own
            continue
        step = (inertia * steps[i] + pull).clip(-0.2, 0.2)
        yield case, own + step, step


@pytest.mark.parametrize(
    ("elapsed", "reach", "cases"),
    [(0.22, 1, {"feeds", "flocks", "flies"}), (0.1, 0.2, {"feeds"}), (0.7, 1, {"feeds"})],
)
def test_dragonflies_feed_flock_or_fly_alone(elapsed, reach, cases):
    state = np.stack([points(0, reach=reach), points(1, reach=0.1)])
    food, enemy, chances = state[0, :1].copy(), state[0, 1:2].copy(), np.array([0.2, 0.9, 0.5, 0.1])
    expected = dragonflies(*state.astype(float), food[0], enemy[0], elapsed, chances)
    seen, places, steps = zip(*expected, strict=True)
    radius, sizes, sums = 2 * (0.25 + 2 * elapsed), np.empty(AGENTS, int), np.empty_like(state)
    flocks = da.sum_flocks(state, radius, np.empty((AGENTS, AGENTS), bool), sizes, sums)
    da.dart(state, sizes[:flocks], sums, food, enemy, radius, elapsed, chances, KEY)
    assert set(seen) == cases
    assert_close(state, [np.clip(places, -1, 1), steps])


@pytest.mark.parametrize("blended", [False, True])
def test_habitats_migrate_by_roulette_and_mutate(blended):
    x, children, rates, (u, n) = points(0), points(1), np.linspace(0, 0.5, AGENTS), draws()
    immigration = np.linspace(0, 1, AGENTS)
    wheel = np.cumsum(1 - immigration) / np.sum(1 - immigration)
    arrivals = np.take_along_axis(x, np.searchsorted(wheel, 1 - u[0]), axis=0)
    arrivals = x + 0.9 * (arrivals - x) if blended else arrivals
    migrated = np.where(u[1] < immigration[:, None], arrivals, x)
    mutants = (migrated + 0.04 * n[3]).clip(-1, 1) if blended else 2 * u[3] - 1
    bbo.migrate(x, rates, blended, KEY, children)
    assert_close(children, np.where(u[2] < rates[:, None], mutants, migrated))


def test_species_mutation_follows_the_steady_state_of_simons_equation():
    arriving = np.linspace(1, 0, 12)
    change = np.diag(arriving[:-1], -1) + np.diag(1 - arriving[1:], 1) - np.eye(12)
    steady = abs(np.linalg.svd(change)[2][-1])
    expected = 0.01 * (1 - steady / steady.max()) * (np.arange(12) >= 6)
    np.testing.assert_allclose(bbo.species_mutation_rates(12), expected, atol=1e-12)
