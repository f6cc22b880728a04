"""What `train(problem)` does on each kind of problem, beside a Numba loop of the same method."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from games import BY_HAND, MARKET
from methods import LIMIT, random_mdp, sample
from peers import GAMMA, Work, best_value, inlined, tables
from simulators import CORRIDOR, LENGTH, OWN_CAR, SHOP, by_hand, car_by_hand

import qlearn_c as ql

STEPS = 4_000_000


@inlined
def _first_best(q: Any, s: int) -> int:
    best, most = 0, q[s, 0]
    for a in range(1, q.shape[1]):
        if q[s, a] > most:
            best, most = a, q[s, a]
    return best


def _counting(step: Any, model: Any, states: int, actions: int, limit: int) -> Work:
    """Certainty equivalence after an explorer, with dense counts and as many sweeps as ours."""

    @numba.njit
    def run(model: Any) -> Any:
        q, novelty = (
            np.zeros((states, actions), np.float32),
            np.zeros((states, actions), np.float32),
        )
        pairs, v = states * actions, np.zeros(states)
        counts, totals, rewards = np.zeros((pairs, states)), np.zeros(pairs), np.zeros(pairs)
        links, ahead = np.zeros((pairs * states, 2), np.uint32), np.zeros(pairs)
        s, age, linked, waited, epsilon, rarer = 0, 0, 0, 0, 0.3, (1 / 30) ** (1 / STEPS)
        for t in range(STEPS):
            if t < STEPS // 3:
                a = _first_best(novelty, s)
            else:
                a = (
                    np.random.randint(actions)
                    if np.random.random() < epsilon
                    else _first_best(q, s)
                )
            sp, reward, ended = step(model, s, a)
            if t < STEPS // 3:
                target = best_value(novelty, 0 if ended else sp) - np.float32(1)
                novelty[s, a] += np.float32(0.5) * (target - novelty[s, a])
            pair, waited, epsilon = s * actions + a, waited + 1, epsilon * rarer
            totals[pair], rewards[pair] = totals[pair] + 1, rewards[pair] + reward
            if not ended:
                if counts[pair, sp] == 0:
                    links[linked, 0], links[linked, 1], linked = pair, sp, linked + 1
                counts[pair, sp] += 1
            if 16 * waited >= linked + pairs and waited >= t // 2048:
                ahead[:], waited = 0, 0
                for k in range(linked):
                    ahead[links[k, 0]] += counts[links[k, 0], links[k, 1]] * v[links[k, 1]]
                for x in range(states):
                    for b in range(actions):
                        own = x * actions + b
                        if totals[own]:
                            q[x, b] = (rewards[own] + GAMMA * ahead[own]) / totals[own]
                    v[x] = best_value(q, x)
            s, age = (0, 0) if ended or age + 1 == limit else (sp, age + 1)
        return q

    return lambda: STEPS if run(model) is not None else 0


@inlined
def _corridor(model: Any, s: int, a: int) -> tuple[int, float, bool]:
    sp = max(s + (2 * a - 1 if np.random.random() < 0.9 else 1 - 2 * a), 0)
    return sp, -1.0, sp == LENGTH - 1


@inlined
def _shop(model: Any, s: int, a: int) -> tuple[int, float, bool]:
    stock = min(s + a, 50)
    sold = min(stock, np.random.poisson(6.0))
    return stock - sold, 5.0 * sold - 2 * a - (10 if a else 0) - 0.1 * (stock - sold), False


def rivals() -> dict[str, tuple[Any, dict[str, Any], Work]]:
    mdp, black_box = random_mdp(64, 4, 3), {"tabulate": False}
    corridor, shop = _counting(_corridor, 0, LENGTH, 2, LIMIT), _counting(_shop, 0, 51, 21, 510)
    car = by_hand(car_by_hand(16, 12, sarsa=False, falling=True), 2_500_000)
    return {
        "a table, 64 × 4 × 3": (mdp, {}, _counting(sample, tables(mdp), 64, 4, LIMIT)),
        "the corridor": (CORRIDOR, {}, corridor),
        "the corridor, with `tabulate=False`": (CORRIDOR, black_box, corridor),
        "the shop": (SHOP, {}, shop),
        "the shop, with `tabulate=False`": (SHOP, black_box, shop),
        "mountain car as a `Simulator`": (OWN_CAR, {}, car),
        "the built-in car": (ql.envs.mountain_car(), {}, car),
        "the duopoly": (MARKET, {}, BY_HAND["Numba, keeping the greedy prices"]),
    }
