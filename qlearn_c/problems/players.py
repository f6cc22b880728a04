"""A game, as one of its agents sees it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._support.native import Array
from .problem import Problem
from .repeated import RepeatedGame


class Player(Problem):
    """Where players take turns in a compiled environment, the first has the environment."""

    grid = None

    def __init__(self, game: Problem, index: int) -> None:
        self.game, self.player = game, index
        self.repeated = game if isinstance(game, RepeatedGame) else None
        self.name, self.n_actions = game.name, game.n_actions
        self.time_limit, self.spaces = game.time_limit, game.spaces
        self.own_actions = self.repeated.action_counts[index] if self.repeated else game.n_actions

    @property
    def path(self) -> str:  # type: ignore[override]
        return self.game.path if self.repeated or self.player == 0 else "follower"

    @cached_property
    def mask(self) -> Array | None:  # type: ignore[override]
        """Tables are as wide as the most actions that any agent has."""
        if self.own_actions == self.n_actions:
            return None
        own = np.arange(self.n_actions) < self.own_actions
        return np.broadcast_to(own, (self.n_states, self.n_actions))

    @property
    def words(self) -> int:
        return int(getattr(self.game, "words", 0))

    @property
    def n_states(self) -> int:
        return self.game.n_states

    @property
    def changing_masks(self) -> bool:
        return self.game.changing_masks

    @property
    def episode_cap(self) -> int:
        return self.game.episode_cap

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.game.parameters

    @property
    def code(self) -> Any:
        return self.game.code


def players_of(game: Problem) -> list[Player]:
    return [Player(game, index) for index in range(game.n_agents)]
