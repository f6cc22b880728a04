"""Three simulators, each also inlined in the Numba loop that people write by hand."""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np
from peers import ALPHA, GAMMA, Work, best_value, epsilon_greedy, inlined

import qlearn_c as ql

LENGTH, LIMIT = 64, 200
TILINGS, TILES, CAR_ALPHA = 8, 8, 0.5


def _start(s: Any, rng: Any) -> None:
    s.position = 0


def _walk(s: Any, action: int, rng: Any) -> tuple[float, bool]:
    """A corridor, in which one move in ten goes the other way."""
    move = 2 * action - 1 if rng.random() < 0.9 else 1 - 2 * action
    s.position = max(s.position + move, 0)
    return -1.0, s.position == LENGTH - 1


def _empty(s: Any, rng: Any) -> None:
    s.stock = 0


def _trade(s: Any, action: int, rng: Any) -> tuple[float, bool]:
    stock = min(s.stock + action, 50)
    sold = min(stock, rng.poisson(6.0))
    s.stock = stock - sold
    return s.price * sold - 2 * action - (10 if action else 0) - 0.1 * s.stock, False


CORRIDOR = ql.Simulator(_start, _walk, {"position": range(LENGTH)}, 2, time_limit=LIMIT)
SHOP = ql.Simulator(_empty, _trade, {"stock": range(51)}, 21, parameters={"price": 5.0})


@numba.njit
def _corridor_run(steps: int, seed: int) -> Any:
    np.random.seed(seed)
    q, s, age = np.zeros((LENGTH, 2), np.float32), 0, 0
    alpha, gamma = np.float32(ALPHA), np.float32(GAMMA)
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        sp = max(s + (2 * a - 1 if np.random.random() < 0.9 else 1 - 2 * a), 0)
        ended, age = sp == LENGTH - 1, age + 1
        target = np.float32(-1) if ended else np.float32(-1) + gamma * best_value(q, sp)
        q[s, a] += alpha * (target - q[s, a])
        s, age = (0, 0) if ended or age == LIMIT else (sp, age)
    return q


@numba.njit
def _shop_run(steps: int, seed: int) -> Any:
    np.random.seed(seed)
    q, s = np.zeros((51, 21), np.float32), 0
    alpha, gamma = np.float32(ALPHA), np.float32(GAMMA)
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        stock = min(s + a, 50)
        sold = min(stock, np.random.poisson(6.0))
        sp = stock - sold
        reward = np.float32(5.0 * sold - 2 * a - (10 if a else 0) - 0.1 * sp)
        q[s, a] += alpha * (reward + gamma * best_value(q, sp) - q[s, a])
        s = sp
    return q


@inlined
def _look(w: Any, x: float, v: float, rows: Any, values: Any) -> int:
    """Finds the tiles and the values, and chooses."""
    across, up = (
        int((x + 1.2) * (TILINGS * TILES / 1.7)),
        int((v + 0.07) * (TILINGS * TILES / 0.14)),
    )
    values[:] = 0
    for k in range(TILINGS):
        i, j = (across + k) // TILINGS, (up + 3 * k % TILINGS) // TILINGS
        rows[k] = (k * (TILES + 1) + i) * (TILES + 1) + j
        for a in range(3):
            values[0, a] += w[rows[k], a]
    return epsilon_greedy(values, 0)


@numba.njit
def _car_run(steps: int, seed: int) -> Any:
    np.random.seed(seed)
    w = np.zeros((TILINGS * (TILES + 1) ** 2, 3), np.float32)
    rows, ahead = np.zeros(TILINGS, np.int64), np.zeros(TILINGS, np.int64)
    values = np.zeros((1, 3), np.float32)
    x, v = np.random.uniform(-0.6, -0.4), 0.0
    a = _look(w, x, v, rows, values)
    for _ in range(steps):
        v = min(max(v + 0.001 * (a - 1) - 0.0025 * math.cos(3 * x), -0.07), 0.07)
        x = min(max(x + v, -1.2), 0.5)
        v = 0.0 if x == -1.2 else v
        following = _look(w, x, v, ahead, values)
        error = np.float32(-1) if x == 0.5 else values[0, following] - np.float32(1)
        for k in range(TILINGS):
            error -= w[rows[k], a]
        for k in range(TILINGS):
            w[rows[k], a] += np.float32(CAR_ALPHA / TILINGS) * error
        rows, ahead, a = ahead, rows, following
        if x == 0.5:
            x, v = np.random.uniform(-0.6, -0.4), 0.0
            a = _look(w, x, v, rows, values)
    return w


def _by_hand(run: Any, steps: int) -> Work:
    return lambda: sum(steps for seed in range(4) if run(steps, seed) is not None)


CAR = {"algorithm": "sarsa", "features": ql.Tiles(TILINGS, TILES), "alpha": CAR_ALPHA, "gamma": 1}
RIVALS: dict[str, tuple[Any, dict[str, Any], Work]] = {
    "a corridor, 64 × 2": (CORRIDOR, {"steps": 500_000}, _by_hand(_corridor_run, 500_000)),
    "the corridor, with `tabulate=False`": (
        CORRIDOR,
        {"steps": 500_000, "tabulate": False},
        _by_hand(_corridor_run, 500_000),
    ),
    "the shop, 51 × 21": (SHOP, {"steps": 200_000}, _by_hand(_shop_run, 200_000)),
    "the shop, with `tabulate=False`": (
        SHOP,
        {"steps": 200_000, "tabulate": False},
        _by_hand(_shop_run, 200_000),
    ),
    "mountain car, Sarsa, 8 tilings": (
        ql.envs.mountain_car(),
        {"steps": 200_000, **CAR},
        _by_hand(_car_run, 200_000),
    ),
}
