"""Where a repeated game's greedy strategies lead, exactly."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array
from ..problems.games.repeated import RepeatedGame

_TOLERANCE = 1e-9
"""A deviation must gain more than this share of the largest value."""


class LimitPlay(NamedTuple):
    """The cycle that greedy play enters from the last state. Each field is by run."""

    cycle_length: Any
    """Its number of periods: 1 for a fixed point."""
    payoffs: Any
    """Each agent's mean over the cycle."""
    gain: Any
    """0 at the mean Nash payoff and 1 at the monopoly's; NaN if there is no gap between them."""
    equilibrium: Any
    """Whether, in every state of the cycle, no agent gains by deviating for one period."""
    actions: Any
    """Each agent's mean action value over the cycle, such as its price."""


class Play:
    """Some runs' strategies, (runs, agents, S). A *point* is run × S + state."""

    def __init__(self, game: RepeatedGame, policies: Array, last: Array) -> None:
        self._game, self._states, self._runs = game, game.n_states, len(policies)
        self._payoffs = game.payoffs.reshape(-1, game.n_agents)
        self._actions = np.moveaxis(policies, 1, 2).reshape(-1, game.n_agents)
        self._joint: Array = self._actions @ game.strides
        self._next = self._after(np.arange(len(self._joint)), self._joint)
        self._last = np.arange(self._runs) * self._states + last.astype(np.intp)

    def _after(self, points: Array, joint: Array) -> Array:
        state = points % self._states
        return np.asarray(points - state + self._game.next_state(state, joint))

    @cached_property
    def _cycles(self) -> Array:
        """The points on them, in order."""
        at, jump = self._last, self._next
        for _ in range(self._states.bit_length()):
            at, jump = jump[at], jump[jump]
        seen = np.zeros(len(jump), bool)
        while len(at):
            seen[at], at = True, self._next[at]
            at = at[~seen[at]]
        return np.flatnonzero(seen)

    @cached_property
    def _lengths(self) -> Array:
        return np.bincount(self._cycles // self._states)

    def _mean(self, by_point: Array) -> Array:
        """Returns each run's mean of an array of shape (points on the cycles, agents)."""
        sums = np.add.reduceat(by_point, np.cumsum(self._lengths) - self._lengths)
        return np.asarray(sums / self._lengths[:, None])

    def _mean_values(self, actions: Array) -> Array:
        columns = zip(self._game.action_values, actions.T, strict=True)
        return self._mean(np.stack([values[own] for values, own in columns], axis=1))

    def _deviations(self, points: Array, agent: int) -> Array:
        """(points, its actions): the joint action if it takes each, and no other deviates."""
        change = np.arange(self._game.action_counts[agent]) - self._actions[points, agent, None]
        return np.asarray(self._joint[points, None] + change * self._game.strides[agent])

    def _in_equilibrium(self, gammas: Array) -> Array:
        # Each pass doubles the number of periods whose discounted payoffs `values` adds up.
        values, jump = self._payoffs[self._joint], self._next
        discount = np.repeat(gammas, self._states, axis=0)
        scale = np.abs(self._payoffs).max() / (1 - discount[self._cycles])
        powers = gammas[:, None, :]
        while powers.max() > 1e-17:
            values += (powers * values[jump].reshape(self._runs, self._states, -1)).reshape(
                values.shape
            )
            jump, powers = jump[jump], powers**2
        points, tempted = self._cycles, []
        for k in range(self._game.n_agents):
            joint = self._deviations(points, k)
            ahead = discount[points, k, None] * values[self._after(points[:, None], joint), k]
            best = (self._payoffs[joint, k] + ahead).max(axis=1)
            tempted.append(best > values[points, k] + _TOLERANCE * scale[:, k])
        return np.asarray(~self._mean(np.stack(tempted, axis=1).astype(float)).any(axis=1))

    def payoffs(self) -> Array:
        return self._mean(self._payoffs[self._joint[self._cycles]])

    def limit(self, gammas: Array) -> LimitPlay:
        """`gammas` is (runs, agents)."""
        payoffs, actions = self.payoffs(), self._mean_values(self._actions[self._cycles])
        gain = self._game.gain(payoffs)
        return LimitPlay(self._lengths, payoffs, gain, self._in_equilibrium(gammas), actions)

    def impulse_response(self, agent: int, periods: int, action: int | None) -> Array:
        """(runs, periods + 1, agents), as a mean over the states of the cycle that it begins in."""
        points, path = self._cycles, []
        for period in range(periods + 1):
            actions = self._actions[points]
            if period == 1:
                best = self._payoffs[self._deviations(points, agent), agent].argmax(axis=1)
                actions[:, agent] = best if action is None else action
            path.append(self._mean_values(actions))
            points = self._after(points, actions @ self._game.strides)
        return np.stack(path, axis=1)
