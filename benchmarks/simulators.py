"""Simulators, each also inlined in the Numba loop that people write by hand."""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np
from peers import ALPHA, EPSILON, GAMMA, Work, best_value, epsilon_greedy, inlined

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


def _park(s: Any, rng: Any) -> None:
    s.x, s.v = rng.uniform(-0.6, -0.4), 0.0


def _drive(s: Any, action: int, rng: Any) -> tuple[float, bool]:
    s.v = min(max(s.v + 0.001 * (action - 1) - 0.0025 * math.cos(3 * s.x), -0.07), 0.07)
    s.x = min(max(s.x + s.v, -1.2), 0.5)
    s.v = 0.0 if s.x == -1.2 else s.v
    return -1.0, s.x == 0.5


OWN_CAR = ql.Simulator(_park, _drive, {"x": (-1.2, 0.5), "v": (-0.07, 0.07)}, 3)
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


def car_by_hand(tilings: int, tiles: int, sarsa: bool, falling: bool) -> Any:
    """Sarsa or Q-learning. With `falling`, α and ε fall as they do by default."""
    side, gamma = tiles + (tilings > 1), np.float32(1 if sarsa else GAMMA)

    @inlined
    def find(x: float, v: float, rows: Any) -> None:
        across = min(int((x + 1.2) * (tilings * tiles / 1.7)), tilings * tiles - 1)
        up = min(int((v + 0.07) * (tilings * tiles / 0.14)), tilings * tiles - 1)
        for k in range(tilings):
            i, j = (across + k) // tilings, (up + 3 * k % tilings) // tilings
            rows[k] = (k * side + i) * side + j

    @inlined
    def values(w: Any, rows: Any) -> tuple[Any, Any, Any]:
        left = none = right = np.float32(0)
        for k in range(tilings):
            left, none, right = left + w[rows[k], 0], none + w[rows[k], 1], right + w[rows[k], 2]
        return left, none, right

    @inlined
    def choose(worth: Any, epsilon: float) -> int:
        if np.random.random() < epsilon:
            return np.random.randint(3)
        return 0 if worth[0] >= max(worth[1], worth[2]) else 1 if worth[1] >= worth[2] else 2

    @numba.njit
    def run(steps: int, seed: int) -> Any:
        np.random.seed(seed)
        w = np.zeros((tilings * side**2, 3), np.float32)
        rows, ahead = np.zeros(tilings, np.uint64), np.zeros(tilings, np.uint64)
        alpha, epsilon = CAR_ALPHA / tilings, 0.3 if falling else EPSILON
        slower, rarer = (0.0042 ** (1 / steps), (1 / 30) ** (1 / steps)) if falling else (1.0, 1.0)
        x, v, a, following = 0.5, 0.0, 0, 0
        for _ in range(steps):
            starts = x == 0.5
            if starts:
                x, v = np.random.uniform(-0.6, -0.4), 0.0
                find(x, v, rows)
            if starts or not sarsa:
                worth = values(w, rows)
                a = choose(worth, epsilon)
            v = min(max(v + 0.001 * (a - 1) - 0.0025 * math.cos(3 * x), -0.07), 0.07)
            x = min(max(x + v, -1.2), 0.5)
            v = 0.0 if x == -1.2 else v
            find(x, v, ahead)
            later = values(w, ahead)
            if sarsa:
                following, best, own = (b := choose(later, epsilon)), later[b], np.float32(0)
                for k in range(tilings):
                    own += w[rows[k], a]
            else:
                best, own = max(later), worth[a]
            target = np.float32(-1) if x == 0.5 else gamma * best - np.float32(1)
            for k in range(tilings):
                w[rows[k], a] += np.float32(alpha) * (target - own)
            rows, ahead, a = ahead, rows, following
            alpha, epsilon = alpha * slower, epsilon * rarer
        return w

    return run


def by_hand(run: Any, steps: int) -> Work:
    return lambda: sum(steps for seed in range(4) if run(steps, seed) is not None)


CAR = {"algorithm": "sarsa", "features": ql.Tiles(TILINGS, TILES), "alpha": CAR_ALPHA, "gamma": 1}
RIVALS: dict[str, tuple[Any, dict[str, Any], Work]] = {
    "a corridor, 64 × 2": (CORRIDOR, {"steps": 500_000}, by_hand(_corridor_run, 500_000)),
    "the corridor, with `tabulate=False`": (
        CORRIDOR,
        {"steps": 500_000, "tabulate": False},
        by_hand(_corridor_run, 500_000),
    ),
    "the shop, 51 × 21": (SHOP, {"steps": 200_000}, by_hand(_shop_run, 200_000)),
    "the shop, with `tabulate=False`": (
        SHOP,
        {"steps": 200_000, "tabulate": False},
        by_hand(_shop_run, 200_000),
    ),
    "mountain car as a `Simulator`, Q-learning, 20 × 20 bins": (
        OWN_CAR,
        {"steps": 200_000, "features": ql.Tiles(1, 20), "alpha": CAR_ALPHA},
        by_hand(car_by_hand(1, 20, sarsa=False, falling=False), 200_000),
    ),
    **{
        f"{name}, Sarsa, 8 tilings": (
            car,
            {"steps": 200_000, **CAR},
            by_hand(car_by_hand(TILINGS, TILES, sarsa=True, falling=False), 200_000),
        )
        for name, car in (
            ("that `Simulator`", OWN_CAR),
            ("the built-in car", ql.envs.mountain_car()),
        )
    },
}
