"""What strategies come to in a game that never ends, exactly."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array
from ..problems.games.terms import Terms
from .long_run import long_run
from .play import Moves, Play, Spread

_TOLERANCE = 1e-9
"""A deviation must gain more than this share of the largest value."""


class LimitPlay(NamedTuple):
    """Where greedy play ends up: a cycle or, with chance, a distribution. Each field is by run."""

    cycle_length: Any
    """The number of states that recur: 1 for a fixed point."""
    payoffs: Any
    """Each agent's mean per step, in the long run."""
    gain: Any
    """0 at the mean Nash payoff and 1 at the monopoly's; NaN if there is no gap between them."""
    equilibrium: Any
    """Whether, in every state that recurs, no agent gains by deviating for one period. That does
    not make the strategies best responses: see `Result.best_response`."""
    actions: Any
    """Each agent's mean action value in the long run, such as its price."""


class Limit:
    def __init__(self, play: Play, terms: Terms) -> None:
        self._play, self._terms, self._spread = play, terms, long_run(play)
        self._moves, self._agents = play.moves(self._spread.points), range(len(play.strategies))

    @cached_property
    def payoffs(self) -> Array:
        play, (points, weights), moves = self._play, self._spread, self._moves
        at, shares = points[moves.origin], weights[moves.origin] * moves.chance
        worlds, joint = at % play.worlds, play.joint(moves)
        earned = (play.rules.mean_payoffs(k, worlds, joint) for k in self._agents)
        return np.stack([play.total(at, shares * each) for each in earned], axis=1)

    def _action_sums(self, spread: Spread, moves: Moves) -> Array:
        """Returns (2, cases, agents): the sum of each one's action values, and of its moves."""
        play, at, sums = self._play, spread.points[moves.origin], []
        for k, values in enumerate(self._terms.action_values):
            shares = spread.weights[moves.origin] * moves.chance * play.is_to_move(k, at)
            sums.append(
                [play.total(at, shares * values[moves.actions[:, k]]), play.total(at, shares)]
            )
        return np.moveaxis(np.array(sums), 0, 2)

    def _is_tempted(self, agent: int) -> Array:
        play, points = self._play, self._spread.points
        values = play.values(agent)
        worths = play.choices(points, agent).worths(points - points % play.worlds, values)
        gains, places = play.by_observation(agent, self._spread, worths - values[points, None])
        return play.total(points, gains.max(axis=1)[places] > _TOLERANCE * play.scale(agent)) > 0

    def described(self) -> LimitPlay:
        payoffs, points = self.payoffs, self._spread.points
        return LimitPlay(
            np.bincount(points // self._play.worlds),
            payoffs,
            self._terms.gain(payoffs),
            ~np.any([self._is_tempted(k) for k in self._agents], axis=0),
            _ratio(self._action_sums(self._spread, self._moves)),
        )

    def _deviation(self, spread: Spread, agent: int, action: int | None) -> Moves:
        play, moves = self._play, self._play.moves(spread.points, agent)
        means, places = play.by_observation(
            agent, spread, play.choices(spread.points, agent).reward
        )
        taken = means.argmax(axis=1) if action is None else np.full(len(means), action)
        if np.isneginf(means[np.arange(len(means)), taken]).any():
            raise ValueError(
                f"agent {agent}'s action {action} is masked in the long run: take another"
            )
        moves.actions[:, agent] = taken[places[moves.origin]]
        return moves

    def impulse_response(self, agent: int, periods: int, action: int | None) -> Array:
        """(cases, periods + 1, agents). Where they take turns, a period has a step for each."""
        play, (points, weights) = self._play, self._spread
        steps = 1 if play.rules.turn is None else len(self._agents)
        own = play.is_to_move(agent, points)
        spread, path = (
            Spread(points[own], weights[own]),
            [self._action_sums(self._spread, self._moves)],
        )
        for step in range(periods * steps):
            moves = play.moves(spread.points) if step else self._deviation(spread, agent, action)
            sums = self._action_sums(spread, moves)
            path.append(sums + path.pop() if step % steps else sums)
            origin, chance, following = play.follow(spread.points, moves)
            spread = Spread.of(following, spread.weights[origin] * chance)
        return np.stack(list(map(_ratio, path)), axis=1)


def _ratio(sums: Array) -> Array:
    return np.asarray(sums[0] / np.where(sums[1] > 0, sums[1], np.nan))
