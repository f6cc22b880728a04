"""Backward induction, and value and policy iteration as Sutton and Barto give them (4.3, 4.4)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._support import checks
from .._support.native import Array
from .._support.progress import Tick
from ..problems.models.mdp import MDP
from ..problems.models.structure import ROUNDING
from .chains import reward_process
from .optimum import optimum
from .solution import Iteration, Solution

MAX_ITERATIONS = 100_000


def backward_induction(mdp: MDP, gamma: float, horizon: int, tick: Tick) -> Solution:
    checks.memory("this solution", 16 * horizon * mdp.n_states, "use a shorter horizon")
    v, policy = np.zeros((horizon + 1, mdp.n_states)), np.empty((horizon, mdp.n_states), np.intp)
    q, reward = np.empty((mdp.n_states, mdp.n_actions)), mdp.structure.allowed_reward
    for step in reversed(range(horizon)):
        v[step], policy[step] = mdp.graph.back_up(reward, gamma, v[step + 1], None if step else q)
        tick(1 - step / horizon, 0)
    return Solution(mdp, gamma, q, v[:-1], policy, horizon=horizon)


def value_iteration(best: Solution, tolerance: float) -> Iterator[Iteration]:
    """Yields synchronous sweeps from zero, until they are within the tolerance of the optimum."""
    mdp, v = best.mdp, np.zeros(best.mdp.n_states)
    reward = mdp.structure.allowed_reward
    enough = tolerance * min(1, np.abs(mdp.structure.reward).max())
    for _ in range(MAX_ITERATIONS):
        before, (v, policy) = v, mdp.graph.back_up(reward, best.gamma, v)
        yield Iteration(v, policy.astype(np.intp))
        if (
            np.abs(v - best.v).max() <= enough
            or np.abs(v - before).max() <= ROUNDING * np.abs(v).max()
        ):
            return
    raise ValueError(
        f"value iteration takes over {MAX_ITERATIONS:,} sweeps here: raise the tolerance, or use "
        'method="policy_iteration"'
    )


def _first_policy(mdp: MDP, gamma: float) -> Array:
    """Returns each state's first allowed action; but at γ = 1 one that leads toward an end."""
    facts = mdp.structure
    first = facts.allowed.argmax(axis=1)
    if gamma < 1:
        return np.asarray(first)
    idling = mdp.graph.sustainable(facts.allowed & facts.unrewarded)
    way = mdp.graph.way_out(facts.allowed, np.asarray(idling.any(axis=1))).action
    return np.where(way >= 0, way, np.where(idling.any(axis=1), idling.argmax(axis=1), first))


def policy_iteration(best: Solution, tick: Tick) -> Iterator[Iteration]:
    """Yields each policy with its exact values. An action changes only for a strict gain."""
    mdp, gamma, states = best.mdp, best.gamma, np.arange(best.mdp.n_states)
    policy, q = _first_policy(mdp, gamma).astype(np.intp), np.empty_like(best.q)
    while True:
        chances = policy[:, None] == np.arange(mdp.n_actions)
        chain = reward_process(mdp, chances, mdp.start, np.zeros(mdp.n_states, bool))
        v = optimum(chain, gamma, tick, 1e-12).v
        yield Iteration(v, policy)
        most, greedy = mdp.graph.back_up(mdp.structure.allowed_reward, gamma, v, q)
        gains = most > q[states, policy] + 1e-11 * np.abs(most).max()
        if not gains.any():
            return
        policy = np.where(gains, greedy, policy)
