"""How the agents of a crowd share jobs: see csrc/drivers/crowd.h."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._support.native import lib
from ..settings.options import Settings

_BINS_OF_ALL = 100_000
_FEWEST_BINS = 20


def bins_for(agents: int, asked: int) -> int:
    """Each agent has a curve of its own, so a large crowd's have fewer points."""
    return (
        asked
        if agents <= lib.QL_MAX_AGENTS
        else min(asked, max(_FEWEST_BINS, _BINS_OF_ALL // agents))
    )


class Crowd:
    """Agents whose methods agree are a team. All groups of a batch have the same teams."""

    def __init__(self, by_group: Sequence[Settings]) -> None:
        # The first agents' come first, so that their numbers are those of the groups.
        self.settings = [each.learners[0] for each in by_group]
        self.numbers = np.empty((len(by_group), len(by_group[0].learners)), np.uint32)
        """(groups, agents): where each one's settings are in that list."""
        for group, each in enumerate(by_group):
            places, numbers = {id(each.learners[0]): group}, []
            for own in each.learners:
                if id(own) not in places:
                    places[id(own)] = len(self.settings)
                    self.settings.append(own)
                numbers.append(places[id(own)])
            self.numbers[group] = numbers
        methods: dict[object, int] = {}
        first = self.numbers[0].tolist()
        team_of = {
            k: methods.setdefault(self.settings[k].method, len(methods))
            for k in dict.fromkeys(first)
        }
        if len(methods) > lib.QL_MAX_AGENTS:
            raise ValueError(
                f"these agents learn in {len(methods)} ways, and {lib.QL_MAX_AGENTS} is the most: "
                "let more of them differ only in numbers, such as alpha"
            )
        self.teams = np.array([team_of[k] for k in first], np.uint32)
        """Each agent's."""
        self.leaders: list[int] = np.unique(self.teams, return_index=True)[1].tolist()
        """Each team's first agent."""

    def settings_of(self, leader: int) -> list[Settings]:
        """Returns the list for the leader's team, with its own in place of the other teams'."""
        own = self.settings[self.numbers[0, leader]]
        return [each if each.method == own.method else own for each in self.settings]
