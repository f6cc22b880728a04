"""The pricing duopoly of Calvano et al., in the Numba loop that people write by hand."""

from __future__ import annotations

import math
from typing import Any

import numba
import numpy as np
from peers import Work

import qlearn_c as ql

ALPHA, GAMMA, RATE, STABLE = 0.15, 0.95, 4e-6, 100_000
MARKET = ql.envs.logit_pricing()
BASELINE = {
    "alpha": ALPHA,
    "gamma": GAMMA,
    "epsilon": ql.decay(RATE),
    "until_stable": STABLE,
    "ties": "first",
}


@numba.njit(inline="always")
def first_best(q: Any, firm: int, s: int) -> int:
    best, most = 0, q[firm, s, 0]
    for a in range(1, q.shape[2]):
        if q[firm, s, a] > most:
            best, most = a, q[firm, s, a]
    return best


@numba.njit
def _run(profits: Any, start: Any, seed: int) -> int:
    """It keeps the greedy prices, which the stopping rule needs, and so searches one row a firm."""
    np.random.seed(seed)
    prices = len(profits)
    q, greedy = np.empty((2, prices**2, prices), np.float32), np.empty((2, prices**2), np.int64)
    for firm in range(2):
        for s in range(prices**2):
            q[firm, s] = start
            greedy[firm, s] = first_best(q, firm, s)
    alpha, gamma, shrink = np.float32(ALPHA), np.float32(GAMMA), math.exp(-RATE)
    s, epsilon, steps, since = np.random.randint(prices**2), 1.0, 0, 0
    while steps - since < STABLE:
        a = np.random.randint(prices) if np.random.random() < epsilon else greedy[0, s]
        b = np.random.randint(prices) if np.random.random() < epsilon else greedy[1, s]
        sp, steps, epsilon = a * prices + b, steps + 1, epsilon * shrink
        for firm in range(2):
            own = b if firm else a
            target = profits[a, b, firm] + gamma * q[firm, sp, greedy[firm, sp]]
            q[firm, s, own] += alpha * (target - q[firm, s, own])
            best = first_best(q, firm, s)
            if best != greedy[firm, s]:
                greedy[firm, s], since = best, steps
        s = sp
    return steps


@numba.njit
def _plain_run(profits: Any, start: Any, seed: int) -> int:
    """The algorithm as the paper states it: an argmax to act, and a max to update."""
    np.random.seed(seed)
    prices = len(profits)
    q, actions = np.empty((2, prices**2, prices), np.float32), np.zeros(2, np.int64)
    q[:, :] = start
    alpha, gamma = np.float32(ALPHA), np.float32(GAMMA)
    s, steps, since, before = np.random.randint(prices**2), 0, 0, np.zeros(2, np.int64)
    while steps - since < STABLE:
        epsilon, steps = math.exp(-RATE * steps), steps + 1
        for firm in range(2):
            before[firm] = first_best(q, firm, s)
            explores = np.random.random() < epsilon
            actions[firm] = np.random.randint(prices) if explores else before[firm]
        sp = actions[0] * prices + actions[1]
        for firm in range(2):
            ahead = q[firm, sp, first_best(q, firm, sp)]
            target = profits[actions[0], actions[1], firm] + gamma * ahead
            q[firm, s, actions[firm]] += alpha * (target - q[firm, s, actions[firm]])
            since = since if first_best(q, firm, s) == before[firm] else steps
        s = sp
    return steps


def _by_hand(run: Any) -> Work:
    profits = MARKET.payoffs.astype(np.float32)
    start = (profits[..., 0].mean(axis=1) / (1 - GAMMA)).astype(np.float32)
    return lambda: sum(run(profits, start, seed) for seed in range(3))


BY_HAND = {"Numba, plain": _by_hand(_plain_run), "Numba, keeping the greedy prices": _by_hand(_run)}
