"""The optimal values and policy.

Values rise from a lower bound by Gauss-Seidel sweeps. Each state has a choice, which changes only
for a strict gain; at first it is to stop and keep the bound. So at γ = 1 the choices can close a
loop only if that loop pays, and this is how unbounded values show.
"""

from __future__ import annotations

import itertools

import numpy as np

from .._support import checks
from .._support.native import SLICE, Array, Struct, lib
from .._support.progress import Tick
from ..problems.models.mdp import MDP
from ..problems.models.structure import ROUNDING
from ..problems.outcomes import Outcomes
from .average import best_average
from .elimination import MAX_STATES, eliminate
from .krylov import LARGE, iterate_policies
from .solution import Solution

_HORIZON = 1e9
"""The most steps to an end that the tolerance allows for."""


class _Solver:
    def __init__(self, mdp: MDP, gamma: float, tolerance: float, tick: Tick) -> None:
        shape = (mdp.n_states, mdp.n_actions)
        self.mdp, self.gamma, self.tick = mdp, gamma, tick
        self.allowed, self.reward = mdp.structure.allowed, mdp.structure.reward
        self.constant, self.leak = np.empty(shape), np.empty(shape)
        self.weight = np.empty(len(mdp.outcomes.reward))
        self.v, self.choice = np.empty(shape[0]), np.empty(shape[0], np.int32)
        scale = min(1, np.abs(self.reward[self.allowed]).max())
        self.enough = tolerance * scale * max(1 - gamma, 1 / _HORIZON)
        self.system = Struct(
            "ql_system",
            problem=mdp.graph.struct,
            constant=self.constant,
            leak=self.leak,
            weight=self.weight,
            v=self.v,
            choice=self.choice,
            margin=ROUNDING if gamma == 1 else 0,
        )
        lib.ql_prepare(self.system.c, gamma)
        self.constant[~self.allowed] = -np.inf

    def _unbounded(self, bad: object, why: str) -> None:
        if (at := checks.first_where(bad)) is not None:
            raise ValueError(
                f"at gamma 1, state {self.mdp.states[at[0]]!r} has no finite value: {why}. Use a "
                "gamma below 1"
            )

    def chosen(self) -> Array:
        return np.asarray(np.arange(self.mdp.n_actions) == self.choice[:, None])

    def rise_from(self, bound: Array | float) -> None:
        self.v[:], self.choice[:] = bound, -1
        self.system.set(scale=np.abs(self.v).max(), sweeps=0)
        due = 256
        while True:
            done = lib.ql_sweep(self.system.c, self.enough, due - self.system.c.sweeps, SLICE)
            self.tick(0, self.system.c.sweeps * len(self.weight))
            if not done and self.system.c.sweeps < due:
                continue
            if self.gamma == 1:
                ends = self.mdp.graph.way_out(self.chosen(), self.choice < 0).exists
                self._unbounded(~ends, "a loop from there earns more on every round")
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

    def by_policy_iteration(self, floor: float) -> Array | float:
        """Returns a close lower bound, if the problem is large and its pairs have many outcomes."""
        outcomes, reward = self.mdp.outcomes, self.mdp.structure.allowed_reward
        if len(outcomes.reward) < max(LARGE, 2 * self.allowed.sum()) or self.mdp.grid:
            return floor
        start, enough = np.zeros(len(reward)), self.enough * (1 - self.gamma) / 4
        if not (found := iterate_policies(outcomes, reward, self.gamma, start, enough, self.tick)):
            return floor
        v, _, miss = found
        slack = miss + 4 * np.spacing(np.abs(v).max())
        return np.asarray(np.maximum(v - slack / (1 - self.gamma), floor))

    def lower_bound(self, floor: float) -> Array | float:
        """Where nothing ends, the least rise of a synchronous sweep will repeat for ever (MacQueen,
        1966). That bound closes in as fast as the problem mixes, however near to 1 γ is."""
        mdp, gamma, lasting = self.mdp, self.gamma, ~self.mdp.structure.terminal
        ends = np.logical_or.reduceat(
            mdp.outcomes.terminated, mdp.outcomes.first[: -1 : mdp.n_actions]
        )
        if gamma < 0.9 or not lasting.any():
            return floor
        if (ends & lasting).any():
            return self.by_policy_iteration(floor)
        v, reward, earlier = np.zeros(mdp.n_states), mdp.structure.allowed_reward, np.inf
        for sweep in itertools.count(1):
            before, (v, _) = v, mdp.graph.back_up(reward, gamma, v)
            low, high = (each((v - before)[lasting]) for each in (np.min, np.max))
            if high - low <= self.enough / 2 or (
                sweep % 16 == 0 and high - low > earlier * gamma**64
            ):
                break
            if sweep % 16 == 0:
                earlier = high - low
                self.tick(0, sweep * len(self.weight))
        bound = v + gamma * (low - 4 * np.spacing(np.abs(v).max())) / (1 - gamma)
        return np.where(lasting, np.maximum(bound - self.enough, floor), floor)

    def solve_discounted(self) -> Array:
        """Returns an optimal action for each state."""
        safest = self.mdp.structure.allowed_reward
        self.rise_from(self.lower_bound(min(0, safest.max(axis=1).min()) / (1 - self.gamma)))
        if (self.choice >= 0).all():
            return self.choice
        greedy = self.mdp.graph.back_up(safest, self.gamma, self.v)[1]
        return np.where(self.choice < 0, greedy, self.choice)

    def solve_undiscounted(self) -> Array:
        """Returns an optimal action for each state."""
        graph = self.mdp.graph
        nil = self.mdp.structure.unrewarded
        stays = self.allowed & np.isneginf(self.constant)
        self._unbounded(
            (stays & ~nil & (self.reward > 0)).any(axis=1), "staying there pays for ever"
        )

        # Where one can go on for nothing, stopping is worth 0. Elsewhere it must never be best.
        idling = graph.sustainable(self.allowed & nil)
        absorbed = np.asarray(idling.any(axis=1))
        ends = graph.way_out(self.allowed, absorbed).exists
        self._unbounded(~ends, "no episode from there ends, and its rewards never stop")

        penalty = 1e3 * self.mdp.n_states * np.abs(self.reward).max()
        while penalty < 1e300:
            self.rise_from(np.where(absorbed, 0, -penalty))
            if (absorbed | (self.choice >= 0)).all():
                break
            penalty *= 1e12
        self._unbounded(~absorbed & (self.choice < 0), "its episodes are too long for float64")
        return np.where(self.choice < 0, idling.argmax(axis=1), self.choice)


def _soonest(mdp: MDP, usable: Array, ends: Array, tick: Tick) -> Array:
    """The usable actions that leave the states `ends` in the fewest steps, on average."""
    first, probability, next_state, _, terminated = mdp.outcomes
    going_on = np.repeat(np.repeat(ends, mdp.n_actions), np.diff(first))
    costs = Outcomes(first, probability, next_state, -1.0 * going_on, terminated | ~going_on)
    race = MDP(costs, mdp.n_actions, mdp.start, usable | ~ends[:, None])
    return _Solver(race, 1, 1e-6, tick).solve_undiscounted()


def optimum(
    mdp: MDP, gamma: float | None, tick: Tick, tolerance: float = 1e-9, problems: int = 1
) -> Solution:
    """Without a gamma, for the average reward. The MDP may be the union of several problems."""
    if gamma is None:
        averages, q = best_average(mdp, tick, tolerance, problems)
        return Solution(mdp, 1.0, q, q.max(axis=1), q.argmax(axis=1), float(mdp.start @ averages))
    solver = _Solver(mdp, gamma, tolerance, tick)
    policy = solver.solve_undiscounted() if gamma == 1 else solver.solve_discounted()

    outcomes, v = mdp.outcomes, solver.v + 0.0
    ahead = np.where(outcomes.terminated, 0, v[outcomes.next_state])
    q = solver.reward + gamma * outcomes.expected(ahead, mdp.n_actions)
    q[~solver.allowed] = -np.inf

    # A step's loss adds up over repeats, so ties are judged with pairs repeated until they leave.
    worth = np.add.reduceat(solver.weight * ahead, outcomes.first[:-1]).reshape(q.shape)
    worth += solver.constant
    best = np.maximum(worth.max(axis=1), v)
    # At γ = 1 each choice may have stopped a rounding short of the best, and those add up.
    slack = (64 if gamma == 1 else 1) * ROUNDING * np.abs(best)
    tied = worth >= (best - slack)[:, None]
    tied[np.arange(len(v)), policy] |= solver.choice >= 0
    targets = None if gamma < 1 else mdp.structure.absorbing
    ends, way, _ = mdp.graph.way_out(tied, targets)
    ends &= way >= 0
    if gamma == 1 and (tied[ends].sum(axis=1) > 1).any():
        way = _soonest(mdp, tied, ends, tick)
    return Solution(mdp, gamma, q, v, np.where(ends, way, policy).astype(np.intp))
