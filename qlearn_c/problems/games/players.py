"""A game, as one of its agents sees it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..problem import Problem
from .rules import Rules


class Player(Problem):
    grid = None

    def __init__(self, game: Problem, index: int) -> None:
        self.game, self.player, self.environment = game, index, game.environment
        self.name, self.time_limit, self.spaces = game.name, game.time_limit, game.spaces
        self.never_ends, self.has_payoffs = game.never_ends, game.has_payoffs
        self.n_actions, self.own_actions = game.n_actions, game.action_counts[index]
        self.mask, self.trims_policies = None, game.trims_policies
        if (rules := game.rules) is not None and rules.masks is not None:
            self.mask = rules.masks[index]
        elif self.own_actions < self.n_actions and not game.changing_masks:
            own = np.arange(self.n_actions) < self.own_actions  # All tables are equally wide.
            self.mask = np.broadcast_to(own, (self.n_states, self.n_actions))

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        return self.game.fields_for_c(exploring_starts, self.player)

    @property
    def steps_in_python(self) -> bool:
        return self.game.steps_in_python

    @property
    def words(self) -> int:
        return self.game.words

    @property
    def movers(self) -> int:
        return self.game.movers

    @property
    def members(self) -> int:
        return self.game.members

    @property
    def rules(self) -> Rules | None:
        return self.game.rules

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
    def parameters(self) -> Mapping[str, float]:
        return self.game.parameters

    @property
    def code(self) -> object:
        return self.game.code


def players_of(game: Problem) -> list[Player]:
    return [Player(game, index) for index in range(game.n_agents)]
