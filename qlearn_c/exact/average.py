"""The best average reward of a problem that never ends (Sutton and Barto, 10.3).

The method is relative value iteration, at half steps so that periodic chains settle too. A large
problem first tries longer ones. The least and the largest rise of a value bound the best average
reward.
"""

from __future__ import annotations

import itertools

import numpy as np

from .._support.native import Array
from .._support.progress import Tick
from ..problems.models.listed import ProblemList
from ..problems.models.mdp import MDP
from ..problems.models.structure import ROUNDING
from .chains import gain_and_bias
from .elimination import MAX_STATES
from .krylov import LARGE

_MOST_IMPROVEMENTS = 100


def refuse_ends(mdp: MDP, what: str) -> None:
    if mdp.structure.can_terminate:
        why = ", as its notes say" * bool(mdp.notes)
        raise ValueError(
            f"{what} is for problems that never end, and {mdp.name} can terminate{why}: use a "
            "discounted method, or replace each termination by a transition to a start state"
        )


class _Solver:
    def __init__(self, mdp: MDP, problems: int) -> None:
        facts = mdp.structure
        self.mdp, self.reached, self.problems = mdp, facts.reached, problems
        self.reward = facts.allowed_reward
        self.scale = float(np.abs(facts.reward[facts.usable]).max())

    def ahead(self, values: Array) -> Array:
        outcomes = self.mdp.outcomes
        return outcomes.expected(values[outcomes.next_state], self.mdp.n_actions)

    def spread(self, rise: Array) -> float:
        """Returns the largest spread of the values' rises within one problem."""
        rise = np.where(self.reached, rise, np.nan).reshape(self.problems, -1)
        return float((np.nanmax(rise, axis=1) - np.nanmin(rise, axis=1)).max())

    def drift(self, rise: Array, policy: Array) -> float:
        """It is 0 once no action leads to a higher rise, and the policy's leads to no lower."""
        ahead = np.where(self.reward > -np.inf, self.ahead(rise), -np.inf)
        own = ahead[np.arange(len(rise)), policy]
        return float(np.maximum(ahead.max(axis=1) - rise, rise - own)[self.reached].max())

    def by_policy_iteration(self, v: Array, tick: Tick) -> Array:
        """Values that no further sweep need change: by the gain first, and then by the bias."""
        policy, states = (self.reward + self.ahead(v)).argmax(axis=1), np.arange(len(v))
        for _ in range(_MOST_IMPROVEMENTS):
            tick(0, int(self.reached.sum()) ** 3 // 15)
            gain, bias = gain_and_bias(self.mdp, policy)
            gains = np.where(self.reward > -np.inf, self.ahead(gain), -np.inf)
            loss, q = gains.max(axis=1, keepdims=True) - gains, self.reward + self.ahead(bias)
            worse = loss > ROUNDING * self.scale
            ranked = np.where(worse, -np.inf, q)
            slack = ROUNDING * (np.abs(bias).max() + self.scale)
            improves = self.reached & (ranked.max(axis=1) > ranked[states, policy] + slack)
            if not improves.any():
                break
            policy = np.where(improves, ranked.argmax(axis=1), policy)
        # After this many steps, a higher gain outweighs any bias.
        lures = worse & (self.reward > -np.inf) & self.reached[:, None]
        steps = ((q - q[states, policy, None])[lures] / loss[lures]).max(initial=0)
        return np.asarray(bias + (2 * steps + 1) * (gain - gain[self.reached].min()))


def best_average(mdp: MDP, tick: Tick, tolerance: float, problems: int = 1) -> tuple[Array, Array]:
    """Each state's best average reward, and the differential action values."""
    refuse_ends(mdp, "the average reward")
    solver, v = _Solver(mdp, problems), np.zeros(mdp.n_states)
    q, is_large = np.empty(solver.reward.shape), len(mdp.outcomes.reward) >= LARGE
    for sweep in itertools.count(1):
        rise = mdp.graph.back_up(solver.reward, 1, v, q)[0] - v
        if sweep % (4 if is_large else 16) == 0:
            tick(0, sweep * len(mdp.outcomes.reward))
            rounding = ROUNDING * (np.abs(v[solver.reached]).max() + solver.scale)
            spread = solver.spread(rise)
            if spread <= tolerance * min(1, solver.scale) + rounding:
                break
            # Otherwise the best average may differ by state, for good.
            if sweep > 256 and solver.drift(rise, q.argmax(axis=1)) <= rounding:
                break
            if sweep == 256 and problems > 1:
                starts = mdp.start.reshape(problems, -1)
                apart = ProblemList(mdp, starts / starts.sum(axis=1, keepdims=True))
                averages, values = zip(
                    *(best_average(m, tick, tolerance) for m in apart), strict=True
                )
                return np.concatenate(averages), np.concatenate(values)
            if sweep == 256 and solver.reached.sum() <= MAX_STATES:
                v = solver.by_policy_iteration(v, tick)
                continue
        each = (v + rise * (0.95 if is_large and sweep <= 64 else 0.5)).reshape(problems, -1)
        at_start = problems * (each * mdp.start.reshape(each.shape)).sum(axis=1, keepdims=True)
        v = (each - at_start).ravel()
    return rise, q - rise[:, None]
