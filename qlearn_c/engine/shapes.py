"""What the shapes of a batch's arrays depend on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._support.labels import Axis, numbered_axes
from ..problems.games.players import players_of
from ..problems.problem import Problem
from ..settings.features import coding_of
from ..settings.options import Settings


@dataclass(eq=False)
class Shapes:
    problem: Problem
    by_group: Sequence[Settings]
    """The settings of each group of runs."""
    bins: int = 1

    def __post_init__(self) -> None:
        self.settings = settings = self.by_group[0]
        """The first group's, for the options on which all runs of a batch agree."""
        self.problem = self.problem.at(settings.parameters)
        tiles, problem = settings.features, self.problem
        self.coding = coding_of(tiles, problem.numbering[0]) if tiles else None
        self.tilings, self.predicts = settings.tilings, settings.kind.predicts
        slots = self.coding.rows if self.coding else problem.n_states
        self.table = slots, 1 if self.predicts else problem.n_actions
        """The slots and the columns of one agent's table. A prediction's has one column."""
        self.cells = self.table[0] * self.table[1]

    @property
    def q(self) -> tuple[int, ...]:
        """The shape of one run's `q`, which in a game has an axis of agents."""
        return (self.problem.n_agents, *self.table) if self.problem.n_agents > 1 else self.table

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """The labels by which a pandas object is read as a table."""
        return self.problem.axes if self.problem.labelled else numbered_axes(*self.table)

    @property
    def by_agent(self) -> list[Shapes]:
        """Each agent's shapes, with the problem as that agent sees it."""
        if self.problem.n_agents == 1:
            return [self]
        return [
            replace(self, problem=player, by_group=[each.learners[k] for each in self.by_group])
            for k, player in enumerate(players_of(self.problem))
        ]

    def prefix_of(self, agent: int) -> str:
        """Returns what the names of an agent's arrays begin with, in a file."""
        return f"agent{agent}." if self.problem.n_agents > 1 else ""
