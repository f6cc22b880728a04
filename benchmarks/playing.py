"""Policies for `simulate`, each also played by the Numba loop that people write by hand."""

from __future__ import annotations

from typing import Any

import gymnasium
import numba
import numpy as np
from peers import Work
from simulators import SHOP

import qlearn_c as ql

EPISODES, DAYS = 100_000, 30


@numba.njit
def _on_a_table(policy: Any, starts: Any, bounds: Any, outcomes: Any, limit: int) -> Any:
    np.random.seed(0)
    returns, (following, rewards, ends) = np.zeros(EPISODES), outcomes
    for episode in range(EPISODES):
        s, total = starts[np.random.randint(len(starts))], 0.0
        for _ in range(limit):
            a, k = policy[s], 0
            if bounds.shape[2] > 1:
                draw = np.random.random()
                while draw > bounds[s, a, k]:
                    k += 1
            total += rewards[s, a, k]
            if ends[s, a, k]:
                break
            s = following[s, a, k]
        returns[episode] = total
    return returns


def _table(name: str) -> tuple[Any, Any, int | None, Work]:
    env = gymnasium.make(name)
    mdp = ql.MDP.from_gymnasium(env)
    width = max(len(each) for row in env.unwrapped.P.values() for each in row.values())
    arrays = np.zeros((4, mdp.n_states, mdp.n_actions, width))
    for s, a in np.ndindex(mdp.n_states, mdp.n_actions):
        own = env.unwrapped.P[s][a]
        arrays[:, s, a, : len(own)] = np.transpose(own)
    bounds, policy = arrays[0].cumsum(axis=2) + 1e-12, ql.solve(mdp).policy
    outcomes = arrays[1].astype(np.int32), arrays[2], arrays[3] > 0
    given = policy, np.flatnonzero(mdp.start), bounds, outcomes, mdp.time_limit
    return mdp, policy, None, lambda: len(_on_a_table(*given))


@numba.njit
def _in_the_shop(policy: Any) -> Any:
    np.random.seed(0)
    returns = np.zeros(EPISODES)
    for episode in range(EPISODES):
        s, total = np.int64(0), 0.0
        for _ in range(DAYS):
            a = policy[s]
            stock = min(s + a, 50)
            sold = min(stock, np.random.poisson(6.0))
            s = stock - sold
            total += 5.0 * sold - 2 * a - (10 if a else 0) - 0.1 * s
        returns[episode] = total
    return returns


def _cool(s: Any, rng: Any) -> None:
    s.degrees = rng.uniform(15.0, 20.0)


def _heat(s: Any, action: int, rng: Any) -> tuple[float, bool]:
    s.degrees += 0.1 * (10 - s.degrees) + 2 * action + rng.normal(0.0, 0.5)
    return -abs(s.degrees - 20) - 0.2 * action, False


def _thermostat(s: Any) -> bool:
    return s["degrees"] < 20


@numba.njit
def _in_the_room() -> Any:
    np.random.seed(0)
    returns = np.zeros(EPISODES)
    for episode in range(EPISODES):
        degrees, total = np.random.uniform(15.0, 20.0), 0.0
        for _ in range(DAYS):
            action = degrees < 20
            degrees += 0.1 * (10 - degrees) + 2 * action + np.random.normal(0.0, 0.5)
            total += -abs(degrees - 20) - 0.2 * action
        returns[episode] = total
    return returns


def rivals() -> dict[str, tuple[Any, Any, int | None, Work]]:
    """Each has a problem, a policy, a time limit, and the loop by hand."""
    room = ql.Simulator(_cool, _heat, {"degrees": (-50.0, 90.0)}, 2)
    orders = ql.solve(SHOP).policy
    return {
        "FrozenLake8x8": _table("FrozenLake8x8-v1"),
        "Taxi": _table("Taxi-v4"),
        "the shop, for 30 days": (SHOP, orders, DAYS, lambda: len(_in_the_shop(orders))),
        "a thermostat, as a function": (room, _thermostat, DAYS, lambda: len(_in_the_room())),
    }
