"""`backend="cuda"` beside JAX on the same GPU, and the pricing heat map. It prints Markdown."""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Otherwise JAX takes most of the memory.

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from games import ALPHA, BASELINE, GAMMA, MARKET, RATE
from peers import EPSILON, Work, jax_loop
from simulators import CAR, CAR_ALPHA, TILES, TILINGS
from timing import race, table

import qlearn_c as ql

RUNS = 1000, 10_000, 100_000
JAX_STEPS, UNROLLS = 2000, (1, 8)


def _scanned(step: Any, start: Any, draws: int, runs: int, unroll: int) -> Work:
    @jax.jit
    def train(key: Any) -> Any:
        u = jax.random.uniform(key, (JAX_STEPS + 1, draws, runs))
        return jax.lax.scan(lambda c, x: (step(c, x), None), start(u[0]), u[1:], unroll=unroll)[0]

    return lambda: jax.block_until_ready(train(jax.random.key(0))) and JAX_STEPS * runs


def jax_car(runs: int, unroll: int) -> Work:
    """Sarsa on tiles, with the physics in float32."""
    run, tiling, side = jnp.arange(runs)[:, None], jnp.arange(TILINGS), TILES + 1

    def look(w: Any, x: Any, v: Any, u: Any) -> Any:
        i = ((x[:, None] + 1.2) * (TILES / 1.7) + tiling / TILINGS).astype(int)
        j = ((v[:, None] + 0.07) * (TILES / 0.14) + 3 * tiling % TILINGS / TILINGS).astype(int)
        rows = (tiling * side + i) * side + j
        values = w[run, rows].sum(1)
        a = jnp.where(u < EPSILON, (u * (3 / EPSILON)).astype(int), values.argmax(1))
        return rows, a, jnp.take_along_axis(values, a[:, None], 1)[:, 0]

    def start(u: Any) -> Any:
        w, x, v = jnp.zeros((runs, TILINGS * side**2, 3)), 0.2 * u[1] - 0.6, jnp.zeros(runs)
        return w, x, v, *look(w, x, v, u[0])[:2]

    def step(carry: Any, u: Any) -> Any:
        w, x, v, rows, a = carry
        v = jnp.clip(v + 0.001 * (a - 1) - 0.0025 * jnp.cos(3 * x), -0.07, 0.07)
        x = jnp.maximum(x + v, -1.2)
        ended = x >= 0.5
        x, v = jnp.where(ended, 0.2 * u[1] - 0.6, x), jnp.where(ended | (x == -1.2), 0, v)
        ahead, following, value = look(w, x, v, u[0])
        error = jnp.where(ended, 0, value) - 1 - w[run, rows, a[:, None]].sum(1)
        change = CAR_ALPHA / TILINGS * error[:, None]
        return w.at[run, rows, a[:, None]].add(change, unique_indices=True), x, v, ahead, following

    return _scanned(step, start, 2, runs, unroll)


def jax_duopoly(runs: int, unroll: int) -> Work:
    """It follows the greedy prices, as the stopping rule must. No run stops, so no lane idles."""
    profits, prices = jnp.asarray(MARKET.payoffs, jnp.float32), MARKET.n_actions
    run, firm = jnp.arange(runs)[:, None], jnp.arange(2)

    def start(u: Any) -> Any:
        first = profits[..., 0].mean(1) / (1 - GAMMA)
        q = jnp.broadcast_to(first, (runs, 2, prices**2, prices))
        return q, (u[0] * prices**2).astype(int), jnp.zeros(runs, int), 0

    def step(carry: Any, u: Any) -> Any:
        q, s, since, t = carry
        row = q[run, firm, s[:, None]]
        greedy = row.argmax(2)
        a = jnp.where(jnp.exp(-RATE * t) > u[:2].T, (u[2:].T * prices).astype(int), greedy)
        sp, taken = a[:, 0] * prices + a[:, 1], a[..., None] == jnp.arange(prices)
        target = profits[a[:, 0], a[:, 1]] + GAMMA * q[run, firm, sp[:, None]].max(2)
        row += ALPHA * taken * (target[..., None] - row)
        since = jnp.where((row.argmax(2) != greedy).any(1), t, since)
        value = (row * taken).sum(2)
        return q.at[run, firm, s[:, None], a].set(value, unique_indices=True), sp, since, t + 1

    return _scanned(step, start, 4, runs, unroll)


def our_speed(problem: Any, runs: int, **options: Any) -> float:
    """Returns the steps per second of the whole call, once its kernel is compiled."""
    call = functools.partial(ql.train, problem, runs=runs, seed=0, progress=False, backend="cuda")
    call(**options | {"steps": 100})
    began = time.perf_counter()
    return int(call(**options).steps.sum()) / (time.perf_counter() - began)


def against_jax() -> None:
    lake, taxi = (ql.MDP.from_gymnasium(gymnasium.make(n)) for n in ("FrozenLake8x8-v1", "Taxi-v4"))
    plain = {"alpha": 0.1, "epsilon": EPSILON, "steps": 10**6}
    car = CAR | {"epsilon": EPSILON, "steps": 200_000, "time_limit": 10**9}
    jobs: list[tuple[str, Any, dict[str, Any], Callable[[int, int], Work]]] = [
        ("FrozenLake8x8", lake, plain, functools.partial(jax_loop, lake, JAX_STEPS)),
        ("Taxi", taxi, plain, functools.partial(jax_loop, taxi, JAX_STEPS)),
        ("mountain car", ql.envs.mountain_car(), car, jax_car),
        ("pricing duopoly", MARKET, BASELINE, jax_duopoly),
    ]
    rows = []
    for name, problem, options, peer in jobs:
        peers = {runs: {str(n): peer(runs, n) for n in UNROLLS} for runs in RUNS}
        with ThreadPoolExecutor() as compilers:
            list(
                compilers.map(lambda work: work(), [w for p in peers.values() for w in p.values()])
            )
        for runs in RUNS:
            theirs = max(race(peers[runs], 3).values())
            speed = our_speed(problem, runs, **options)
            rates = f"{theirs / 1e9:.3g} | {speed / 1e9:.3g}"
            rows.append(f"{name} | {runs:,} | {rates} | {speed / theirs:.1f}×")
    table("problem | runs | JAX, G steps/s | ours | against JAX", rows)


def heat_map() -> None:
    """The figure of examples/pricing_heat_map.py, at the paper's 1,000 runs a cell."""
    decays = [ql.decay(rate) for rate in np.linspace(1e-6, 2e-5, 20)]
    grid = {"alpha": np.linspace(0.025, 0.25, 20), "epsilon": decays}
    fixed = {"gamma": GAMMA, "ties": "first", "until_stable": 100_000, "steps": 10**9}
    began = time.perf_counter()
    study = ql.sweep(MARKET, grid, metric="gain", runs=1000, seed=0, backend="cuda", **fixed)
    seconds, gains = time.perf_counter() - began, study.per_run("gain").mean(axis=1)
    steps, span = study.per_run("steps").sum(), f"{gains.min():.2f} to {gains.max():.2f}"
    table(
        "runs | steps | seconds | mean gains", [f"400,000 | {steps:.3g} | {seconds:.0f} | {span}"]
    )


if __name__ == "__main__":
    print(f"{jax.devices('gpu')[0].device_kind}, JAX {jax.__version__}")
    for each in sys.argv[1:] or ["against_jax", "heat_map"]:
        globals()[each]()
