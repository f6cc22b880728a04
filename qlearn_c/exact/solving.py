"""The optimal values and policy.

Values rise from a lower bound by Gauss-Seidel sweeps. Each state has a choice, which changes only
for a strict gain; at first it is to stop and keep the bound. So at γ = 1 the choices can close a
loop only if that loop pays, and this is how unbounded values show.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.grid import show_policy
from .._support.native import SLICE, Array, Struct, lib
from ..problems.conversion import as_mdp
from ..problems.mdp import MDP
from .elimination import MAX_STATES, eliminate

_MARGIN = 2.0**-45
"""Differences below this share of the values are taken for rounding."""
_HORIZON = 1e9
"""The most steps to an end that the tolerance allows for."""


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    mdp: MDP
    gamma: float
    q: NDArray[np.float64]
    """(states, actions), with -inf for masked actions."""
    v: NDArray[np.float64]
    policy: NDArray[np.intp]

    def __repr__(self) -> str:
        title = f"optimum of {self.mdp.name} at gamma {self.gamma:g}"
        body = show_policy(self.mdp.grid, self.policy, whole=False)
        return f"{title}: value {self.mdp.start @ self.v:.6g} at the start\n{body}"


def _by_pair(mdp: MDP, values: Array) -> Array:
    """The expectation of a figure given by outcome, as (states, actions)."""
    sums = np.add.reduceat(mdp.outcomes.probability * values, mdp.outcomes.first[:-1])
    return sums.reshape(mdp.n_states, mdp.n_actions)


def _unbounded(bad: Any, why: str) -> None:
    if (at := checks.first_where(bad)) is not None:
        raise ValueError(
            f"at gamma 1, state {at[0]} has no finite value: {why}. Use a gamma below 1"
        )


class _Solver:
    def __init__(self, mdp: MDP, gamma: float, tolerance: float) -> None:
        shape = (mdp.n_states, mdp.n_actions)
        self.mdp, self.gamma = mdp, gamma
        self.allowed = np.ones(shape, bool) if mdp.mask is None else mdp.mask
        self.reward = _by_pair(mdp, mdp.outcomes.reward)
        self.constant, self.leak = np.empty(shape), np.empty(shape)
        self.weight = np.empty(len(mdp.outcomes.reward))
        self.v, self.choice = np.empty(shape[0]), np.empty(shape[0], np.int32)
        self.enough = tolerance * max(1 - gamma, 1 / _HORIZON)
        self.system = Struct(
            "ql_system",
            problem=mdp._graph.struct,
            constant=self.constant,
            leak=self.leak,
            weight=self.weight,
            v=self.v,
            choice=self.choice,
            margin=_MARGIN if gamma == 1 else 0,
        )
        lib.ql_prepare(self.system.c, gamma)
        self.constant[~self.allowed] = -np.inf

    def chosen(self) -> Array:
        return np.asarray(np.arange(self.mdp.n_actions) == self.choice[:, None])

    def rise_from(self, bound: Array | float) -> None:
        self.v[:], self.choice[:] = bound, -1
        self.system.set(scale=np.abs(self.v).max(), sweeps=0)
        due = 256
        while True:
            done = lib.ql_sweep(self.system.c, self.enough, due - self.system.c.sweeps, SLICE)
            if not done and self.system.c.sweeps < due:
                continue
            if self.gamma == 1:
                ends, _ = self.mdp._graph.way_out(self.chosen(), self.choice < 0)
                _unbounded(~ends, "a loop from there earns more on every round")
            if done:
                return
            # Sweeps crawl where episodes are very long. A small problem can jump instead.
            if self.mdp.n_states <= MAX_STATES:
                np.maximum(self.v, self.value_of_choices(), out=self.v)
            due += 256

    def value_of_choices(self) -> Array:
        outcomes, (states, actions) = self.mdp.outcomes, self.allowed.shape
        pair = np.repeat(np.arange(states * actions), np.diff(outcomes.first))
        used = self.chosen().ravel()[pair]
        weights = np.zeros((states, states))
        np.add.at(weights, (pair[used] // actions, outcomes.next_state[used]), self.weight[used])
        at, stops = (np.arange(states), self.choice), self.choice < 0
        return eliminate(
            weights, np.where(stops, 1, self.leak[at]), np.where(stops, self.v, self.constant[at])
        )

    def solve_discounted(self) -> Array:
        """Returns an optimal action for each state."""
        safest = np.where(self.allowed, self.reward, -np.inf)
        self.rise_from(min(0, safest.max(axis=1).min()) / (1 - self.gamma))
        return np.where(self.choice < 0, safest.argmax(axis=1), self.choice)

    def solve_undiscounted(self) -> Array:
        """Returns an optimal action for each state."""
        graph = self.mdp._graph
        nil = np.abs(self.reward) <= _MARGIN * _by_pair(self.mdp, np.abs(self.mdp.outcomes.reward))
        stays = self.allowed & np.isneginf(self.constant)
        _unbounded((stays & ~nil & (self.reward > 0)).any(axis=1), "staying there pays for ever")

        # Where one can go on for nothing, stopping is worth 0. Elsewhere it must never be best.
        idling = graph.sustainable(self.allowed & nil)
        rests = np.asarray(idling.any(axis=1))
        ends, _ = graph.way_out(self.allowed, rests)
        _unbounded(~ends, "no episode from there ends, and its rewards never stop")

        penalty = 1e3 * self.mdp.n_states * np.abs(self.reward).max()
        while penalty < 1e300:
            self.rise_from(np.where(rests, 0, -penalty))
            if (rests | (self.choice >= 0)).all():
                break
            penalty *= 1e12
        _unbounded(~rests & (self.choice < 0), "its episodes are too long for float64")
        return np.where(self.choice < 0, idling.argmax(axis=1), self.choice)


def solve(mdp: Any, gamma: float = 0.99, *, tolerance: float = 1e-9) -> Solution:
    """The optimal values of an MDP, a Game or a Gymnasium environment with a model.

    Values are within `tolerance` of the truth, or within float64's rounding (3e-14 of the
    largest value for each step of the horizon) where that is more. The time limit plays no part.
    Among tied actions the policy takes one that leads toward an end. At γ = 1, a value without
    bound raises ValueError.
    """
    problem, gamma = as_mdp(mdp), checks.real("gamma", gamma, 0, 1)
    solver = _Solver(problem, gamma, checks.real("tolerance", tolerance, 0))
    policy = solver.solve_undiscounted() if gamma == 1 else solver.solve_discounted()

    outcomes, v = problem.outcomes, solver.v + 0.0
    ahead = np.where(outcomes.terminated, 0, v[outcomes.next_state])
    q = np.where(solver.allowed, solver.reward + gamma * _by_pair(problem, ahead), -np.inf)

    # A step's loss adds up over repeats, so ties are judged with pairs repeated until they leave.
    worth = np.add.reduceat(solver.weight * ahead, outcomes.first[:-1]).reshape(q.shape)
    worth += solver.constant
    best = np.maximum(worth.max(axis=1), v)
    tied = worth >= (best - _MARGIN * np.abs(best))[:, None]
    tied[np.arange(len(v)), policy] |= solver.choice >= 0
    leads_out, way = problem._graph.way_out(tied)
    return Solution(problem, gamma, q, v, np.where(leads_out, way, policy).astype(np.intp))
