"""The problem as an `Agent` knows it: its spaces, and nothing of how it moves."""

from __future__ import annotations

from dataclasses import dataclass

from .._support import checks
from .._support.grid import Grid
from .problem import Problem
from .spaces import Space


@dataclass(eq=False)
class OwnLoop(Problem):
    spaces: tuple[Space, Space]
    name: str = "your own loop"
    grid: Grid | None = None

    path, has_environment = "agent", False
    mask = None
    time_limit = checks.MAX_COUNT

    def __post_init__(self) -> None:
        self.n_actions = self.spaces[1].size
        checks.integer("the number of actions", self.n_actions, 1, checks.MAX_ACTIONS)
        if self.grid is not None:
            self.grid.check_fits(self.n_states, self.n_actions)

    @property
    def n_states(self) -> int:
        return self.spaces[0].size

    @property
    def changing_masks(self) -> bool:
        return True
