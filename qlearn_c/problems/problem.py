"""What the learner needs to know of any problem."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from .._support.grid import Grid
from .._support.labels import Axis
from .._support.native import Array
from .spaces import Space

if TYPE_CHECKING:
    from .listed import ProblemList
    from .mdp import MDP

DEFAULT_CAP = 100_000
"""Steps after which an episode is truncated, where neither problem nor caller sets a limit."""


class Problem:
    path: ClassVar[str]
    """How its steps are taken, as `Result.path` tells it."""

    name: str
    n_actions: int
    time_limit: int | None
    grid: Grid | None
    spaces: tuple[Space, Space] | None
    mask: Array | None
    """(states, actions), true where allowed, if that is known ahead."""

    player = 0
    """Which of a game's agents sees it."""

    @property
    def n_agents(self) -> int:
        return 1

    @property
    def n_states(self) -> int:
        """0 if they are continuous."""
        raise NotImplementedError

    @property
    def model(self) -> MDP | None:
        """What gives it exact answers, if anything does."""
        return None

    @property
    def n_problems(self) -> int:
        """More than 1 where each run has its own."""
        return 1

    @property
    def models(self) -> MDP | ProblemList | None:
        """The model, or the list of which that is the union."""
        return self.model

    def grid_of(self, run: int) -> Grid | None:
        return self.grid

    @property
    def labelled(self) -> bool:
        return any(space.kind == "label" for space in self.spaces or ())

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """By which a pandas object is read."""
        return self.numbering[0].axis("state"), self.numbering[1].axis("action")

    @property
    def changing_masks(self) -> bool:
        """Whether each observation comes with a mask."""
        return False

    @property
    def episode_cap(self) -> int:
        """The time limit, or 100,000 steps where there is none."""
        return self.time_limit or DEFAULT_CAP

    @property
    def numbering(self) -> tuple[Space, Space]:
        """Of the observations and of the actions."""
        return self.spaces or (Space("number", self.n_states), Space("number", self.n_actions))

    @property
    def parameters(self) -> Mapping[str, Any]:
        """Its own numbers that a call may set, with their defaults."""
        return {}

    @property
    def code(self) -> Any:
        """The user's object that takes its steps. It is never saved, and so may be missing."""
        return None

    @property
    def runnable(self) -> bool:
        return True

    def with_code(self, code: Any) -> Problem:
        return self

    def apart(self) -> Problem:
        """The same problem, such that playing it does not disturb this one."""
        return self

    def difference(self, other: Problem) -> str | None:
        """What tells the other from this one, or None if nothing does."""
        raise NotImplementedError

    def remarks(self) -> list[str]:
        """What a summary should say of it."""
        return []
