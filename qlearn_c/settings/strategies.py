"""A given policy: a prediction's, or the fixed strategy that an agent with α = 0 follows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._support import checks
from .._support.native import Array, lib
from ..problems.games.players import Player
from ..problems.policies import observation_at, read_policy
from ..problems.problem import Problem

_NEVER = -1e30
"""Stands in for log 0, since -inf would be a mask."""


@dataclass(frozen=True, repr=False)
class Strategy:
    rows: bytes
    """Float32 probabilities, by state or for all states alike."""
    actions: int

    @classmethod
    def of(cls, given: object, player: Player) -> Strategy:
        """Reads an action or its probabilities, once or by state; or a function of the state."""
        states, actions, space = player.n_numbered, player.own_actions, player.numbering[0]
        if isinstance(given, Strategy):
            given = given.probabilities.squeeze(0) if given.states == 1 else given.probabilities
        elif callable(given) and not states:
            raise ValueError(
                f"{player.name}'s states are too many to ask a function about each: write that "
                "player's moves into step"
            )
        elif callable(given):
            given = [given(observation_at(player, state)) for state in range(states)]
        values, by_variable = checks.numeric("policy", given), [v.count for v in space.variables]
        shapes = ((), (states,), tuple(by_variable))
        if values.dtype.kind != "f" and values.shape in shapes:
            chosen = checks.indices("policy's actions", values.reshape(-1), actions)
            rows = chosen[:, None] == np.arange(actions)
        elif values.dtype.kind == "f" and values.shape in [(*each, actions) for each in shapes]:
            rows = values.reshape(-1, actions)
            if not ((rows >= 0).all() and (np.abs(rows.sum(axis=1) - 1) < 1e-5).all()):
                raise ValueError("policy's probabilities must add up to 1, and none be negative")
        else:
            raise ValueError(
                f"policy has {values.dtype} of shape {values.shape}: give an integer action, or "
                f"{actions} float probabilities; once, or for each of {states:,} states"
            )
        return cls(rows.astype(np.float32).tobytes(), actions)

    @classmethod
    def to_predict(cls, given: object, problem: Problem, tiled: bool) -> Strategy:
        if not isinstance(given, Strategy):
            rows = read_policy(given, problem)
            rows = rows[:1] if (rows == rows[0]).all() else rows
            given = cls(rows.astype(np.float32).tobytes(), problem.n_actions)
        if given.actions != problem.n_actions or given.states not in (1, problem.n_states):
            raise ValueError("the policy is for a problem of another size")
        if not (given.probabilities >= 0).all() or not np.allclose(
            given.probabilities.sum(1), 1, 1e-3
        ):
            raise ValueError("policy's probabilities must add up to 1, and none be negative")
        if tiled and given.states > 1:
            raise ValueError(
                "under tiles a policy must be the same in all states: leave features out, or "
                "write it into a Simulator that has one action"
            )
        strategy: Strategy = given
        return strategy

    @property
    def shares(self) -> Array:
        """The probabilities in float64, where they sum to 1."""
        rows = self.probabilities.astype(np.float64)
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))

    @property
    def probabilities(self) -> Array:
        return np.frombuffer(self.rows, np.float32).reshape(-1, self.actions)

    @property
    def states(self) -> int:
        return len(self.probabilities)

    @property
    def mixed(self) -> bool:
        return bool((self.probabilities.max(axis=1) < 1).any())

    def table(self, width: int) -> Array:
        """The probabilities; or if it is mixed their logarithms, for softmax at temperature 1."""
        values = self.probabilities
        if self.mixed:
            distinct, places = np.unique(values, return_inverse=True)
            logs = [lib.ql_log(each) if each else _NEVER for each in distinct.tolist()]
            values = np.array(logs, np.float32)[places].reshape(values.shape)
        return np.pad(values, ((0, 0), (0, width - self.actions)))

    def __repr__(self) -> str:
        return f"a fixed {'mixed ' * self.mixed}strategy"
