"""The examples' games, beside the Numba loops that a researcher would tune by hand.

Each loop looks its payoffs up in a table, keeps its values in float32, shrinks ε by a product, and
remembers each state's greedy action where that pays.
"""

from __future__ import annotations

import math
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from games import first_best
from timing import race, table

import qlearn_c as ql

RUNS = 64
RATE, STEPS = 4e-6, 1_500_000
f32 = np.float32


def example(name: str) -> dict[str, Any]:
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


@numba.njit
def _duopoly(profits: Any, following: Any, states: int, seed: int) -> int:
    """The tables are by both actions and the shock."""
    np.random.seed(seed)
    actions, shocks = len(profits), profits.shape[2]
    q, greedy = np.empty((2, states, actions), f32), np.empty((2, states), np.int64)
    for a in range(actions):
        q[:, :, a] = profits[a, :, :, 0].mean() / 0.05
    greedy[:], s, epsilon, shrink = first_best(q, 0, 0), 0, 1.0, math.exp(-RATE)
    for _ in range(STEPS):
        a = np.random.randint(actions) if np.random.random() < epsilon else greedy[0, s]
        b = np.random.randint(actions) if np.random.random() < epsilon else greedy[1, s]
        shock, epsilon = int(np.random.random() * shocks), epsilon * shrink
        sp = following[a, b, shock]
        for firm in range(2):
            own, best = b if firm else a, greedy[firm, s]
            target = profits[a, b, shock, firm] + f32(0.95) * q[firm, sp, greedy[firm, sp]]
            change = f32(0.15) * (target - q[firm, s, own])
            q[firm, s, own] += change
            if own == best and change < 0:
                greedy[firm, s] = first_best(q, firm, s)
            elif q[firm, s, own] > q[firm, s, best]:
                greedy[firm, s] = own
        s = sp
    return STEPS


@numba.njit
def _klein(profits: Any, seed: int) -> int:
    np.random.seed(seed)
    q, price, seen = np.zeros((2, 7, 7), f32), np.zeros(2, np.int64), np.zeros(2, np.int64)
    epsilon, shrink = 1.0, 1e-6 ** (1 / 500_000)
    for t in range(500_000):
        firm, epsilon = t & 1, epsilon * shrink
        own, before, s = price[firm], seen[firm], price[1 - firm]
        best = first_best(q, firm, s)
        target = profits[own, before] + f32(0.95) * (profits[own, s] + f32(0.95) * q[firm, s, best])
        q[firm, before, own] += f32(0.3) * (target - q[firm, before, own])
        best = first_best(q, firm, s) if before == s else best
        price[firm], seen[firm] = np.random.randint(7) if np.random.random() < epsilon else best, s
    return 500_000


@numba.njit
def _braess(seed: int) -> int:
    np.random.seed(seed)
    q, routes = np.random.uniform(-2, 0, (100, 1, 3)).astype(f32), np.zeros(100, np.int64)
    shares, costs = np.zeros(3, np.int64), np.zeros(3, f32)
    for _ in range(10_000):
        shares[:] = 0
        for k in range(100):
            routes[k] = np.random.randint(3) if np.random.random() < 0.05 else first_best(q, k, 0)
            shares[routes[k]] += 1
        for route in range(3):
            costs[route] = 1 + 0.01 * (shares[2] + (shares[route] if route < 2 else 0))
        for k in range(100):
            q[k, 0, routes[k]] += f32(0.1) * (-costs[routes[k]] - q[k, 0, routes[k]])
    return 1_000_000


@numba.njit
def _lattice(neighbours: Any, seed: int) -> int:
    np.random.seed(seed)
    count = len(neighbours)
    q, seen, taken = (
        np.zeros((count, 5, 2), f32),
        np.zeros(count, np.int8),
        np.zeros(count, np.int8),
    )
    for _ in range(2000):
        for k in range(count):
            greedy = q[k, seen[k], 1] > q[k, seen[k], 0]
            taken[k] = np.random.randint(2) if np.random.random() < 0.05 else greedy
        for k in range(count):
            near = taken[neighbours[k, 0]] + taken[neighbours[k, 1]]
            near += taken[neighbours[k, 2]] + taken[neighbours[k, 3]]
            reward = f32(4 - near) * (f32(1.02) if taken[k] else f32(1))
            target = reward + f32(0.95) * max(q[k, near, 0], q[k, near, 1])
            q[k, seen[k], taken[k]] += f32(0.15) * (target - q[k, seen[k], taken[k]])
            seen[k] = near
    return 2000 * count


def _ours(game: Any, per_step: int, **options: Any) -> Callable[[], int]:
    common: Any = {"runs": RUNS, "threads": 1, "seed": 0, "ties": "first", "progress": False}
    return lambda: per_step * int(ql.train(game, **common, **options).steps.sum())


def rivals() -> dict[str, tuple[Callable[[], int], Callable[[int], int]]]:
    demand, cournot, klein = map(example, ("stochastic_demand", "cournot", "sequential_pricing"))
    lattice, first = example("lattice"), np.random.default_rng(0).uniform(-2, 0, (RUNS, 100, 1, 3))
    a, b, shock = np.indices((15, 15, 3))
    prices = demand["PRICES"][np.stack([a, b], axis=-1)]
    sold = np.exp((2 - prices) / 0.25)
    sold /= sold.sum(axis=-1, keepdims=True) + np.exp(shock - 1)[..., None]
    logit = ((prices - 1) * sold).astype(f32), 15 * a + b, 225
    price = (28 - a - b + 8 * shock)[..., :2]
    sold = cournot["QUANTITIES"][np.stack([a, b], axis=-1)[:, :, :2]]
    linear = ((80 + 2.5 * price[..., None]) * sold).astype(f32), price.copy(), 37
    profits = np.array([[klein["profit"](p, q) for q in range(7)] for p in range(7)], f32)
    long: Any = {"steps": STEPS, "epsilon": ql.decay(RATE)}
    driving: Any = {"alpha": 0.1, "gamma": 0, "epsilon": 0.05, "initial_q": first}
    return {
        "stochastic demand": (_ours(demand["market"], 1, **long), lambda k: _duopoly(*logit, k)),
        "Cournot": (_ours(cournot["market"], 1, **long), lambda k: _duopoly(*linear, k)),
        "Klein's game": (
            _ours(klein["market"], 1, steps=500_000, **klein["settings"]),
            lambda k: _klein(profits, k),
        ),
        "Braess's network": (
            _ours(example("braess")["network"], 100, steps=10_000, **driving),
            _braess,
        ),
        "the lattice": (
            _ours(lattice["lattice"], 2500, steps=2000, epsilon=0.05),
            lambda k: _lattice(lattice["NEIGHBOURS"], k),
        ),
    }


def main(rounds: int = 3) -> None:
    rows = []
    for name, (ours, by_hand) in rivals().items():
        peer = lambda run=by_hand: sum(map(run, range(4)))  # noqa: E731
        fast, slow = race({"ours": ours, "Numba": peer}, rounds).values()
        rows.append(f"{name} | {fast / 1e6:.3g} | {slow / 1e6:.3g} | {fast / slow:.2g}×")
    table(f"{RUNS} runs on one thread, in M steps/s | qlearn_c | Numba by hand | ratio", rows)


if __name__ == "__main__":
    main()
