"""What the shapes of a batch's arrays depend on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .._support.labels import Axis, numbered_axes
from ..problems.games.players import Player
from ..problems.games.variants import Variants
from ..problems.problem import Problem
from ..settings.features import coding_of
from ..settings.options import Settings
from .crowd import Crowd


@dataclass(eq=False)
class Shapes:
    problem: Problem
    by_group: Sequence[Settings]
    """The settings of each group of runs."""
    bins: int = 1
    crowd: Crowd | None = None
    """For one of a crowd's teams, that crowd. `by_group` then has its list of settings."""
    slots: int = 128
    """The rows that a sparse table has room for."""

    def __post_init__(self) -> None:
        self.settings = settings = self.by_group[0]
        """The first group's, for the options on which all runs of a batch agree."""
        if isinstance(self.problem, Variants):
            self.problem = self.problem.games[settings.variant]
        self.problem = self.problem.at(settings.parameters)
        tiles, problem = settings.tiles, self.problem
        self.coding = coding_of(tiles, problem.numbering[0]) if tiles else None
        self.tilings, self.predicts = settings.tilings, settings.kind.predicts
        self.sparse = settings.sparse
        slots = self.coding.rows if self.coding else self.slots if self.sparse else problem.n_states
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

    def of_agent(self, agent: int) -> Shapes:
        """Returns one agent's shapes, with the problem as that agent sees it."""
        own = [each.learners[agent] for each in self.by_group]
        return Shapes(Player(self.problem, agent), own, self.bins, slots=self.slots)

    @property
    def by_job(self) -> list[Shapes]:
        """Each agent's shapes; or in a crowd, each team's."""
        return [self] if self.problem.n_agents == 1 else self._of_players

    @cached_property
    def _of_players(self) -> list[Shapes]:
        if self.problem.members == 1:
            return list(map(self.of_agent, range(self.problem.n_agents)))
        crowd = Crowd(self.by_group)
        return [
            Shapes(Player(self.problem, k), crowd.settings_of(k), self.bins, crowd, self.slots)
            for k in crowd.leaders
        ]

    def prefix_of(self, job: int) -> str:
        """Returns what the names of a job's arrays begin with, in a file."""
        noun = "team" if self.problem.members > 1 else "agent"
        return f"{noun}{job}." if self.problem.n_agents > 1 else ""
