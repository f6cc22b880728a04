"""How a part of the engine declares its options, its arrays and their bounds.

Checking, allocating, saving, loading, sweeping and the command line follow from that.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from .._support import checks
from .._support.labels import Axis, numbered_axes
from .._support.native import Array, padded
from ..problems.players import players_of
from ..problems.problem import Problem
from .features import Coding, coding_of

if TYPE_CHECKING:
    from .batch import Batch
    from .defaults import Draft
    from .settings import Settings


class Option(NamedTuple):
    """A keyword of `train`, `sweep` and `Agent`, an attribute of `Settings`, and a flag."""

    name: str
    meaning: str
    kind: str
    """"count", "real", "name", "flag", "schedule", "tiles", "names"; or no typed one."""
    check: Callable[[str, Any, Draft], Any]
    """From the name, the value and the call, the value to keep."""
    default: Any = None
    """A value, or a function of the call. None means that it does not apply."""
    shared: bool = False
    """Whether all runs of a batch must agree on it."""


@dataclass(frozen=True)
class Plan:
    """What the shapes of a batch's arrays depend on."""

    problem: Problem
    settings: Sequence[Settings]
    bins: int
    evaluating: bool = False
    parts: list[type[Part]] = dataclasses.field(default_factory=list, init=False, compare=False)
    """Those that apply, once `parts_of` has found them."""

    @property
    def first(self) -> Settings:
        """For the shared options."""
        return self.settings[0]

    @functools.cached_property
    def coding(self) -> Coding | None:
        tiles = self.first.features
        return tiles and coding_of(tiles, self.problem.numbering[0])

    @property
    def tilings(self) -> int:
        """How many rows add up to a value."""
        return self.coding.tilings if self.coding else 1

    @functools.cached_property
    def table(self) -> tuple[int, int]:
        """A prediction's has one column."""
        rows = self.coding.rows if self.coding else self.problem.n_states
        return rows, 1 if self.predicts else self.problem.n_actions

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """By which a pandas object is read as a table."""
        return self.problem.axes if self.problem.labelled else numbered_axes(*self.table)

    @property
    def predicts(self) -> bool:
        return self.problem.n_agents == 1 and self.first.kind.predicts

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one run's `q`."""
        return (self.problem.n_agents, *self.table) if self.problem.n_agents > 1 else self.table

    @property
    def learners(self) -> list[Plan]:
        """Those that have parts: a game's agents' plans, or else itself."""
        if self.problem.n_agents == 1:
            return [self]
        return [
            Plan(
                player, [s.agents[player.player] for s in self.settings], self.bins, self.evaluating
            )
            for player in players_of(self.problem)
        ]

    @property
    def cells(self) -> int:
        return self.table[0] * self.table[1]


Bound = Callable[[Array, Plan], Any]
"""Says which of an array's values are in range."""


class Declaration(NamedTuple):
    ctype: str
    shape: Callable[[Plan], tuple[int, ...]]
    """Of one run's share."""
    bounds: Mapping[str, Bound]
    """For a struct by column, and otherwise under the name `values`."""
    ragged: bool
    """Whether the last axis is mere room, so that a file may have more or less of it."""
    merge: str | None
    """Where the first axis is the curve's bins, what merged ones keep: the "sum" or the "last"."""


def per_run(
    ctype: str,
    shape: Callable[[Plan], tuple[int, ...]] = lambda plan: (),
    *,
    ragged: bool = False,
    merge: str | None = None,
    **bounds: Bound,
) -> Any:
    """Declares an array with a share for each run. It starts as zeros."""
    return dataclasses.field(metadata={"array": Declaration(ctype, shape, bounds, ragged, merge)})


def grown(array: Array, room: int) -> Array:
    """A copy of a ragged array, with that much room for each run."""
    size = len(array) * (room + array.shape[1]) * array.itemsize
    checks.memory("what these runs remember", size, "use fewer runs, or shorter episodes")
    larger = padded((len(array), room), array.dtype)
    larger[:, : array.shape[1]] = array
    return larger


@dataclass(eq=False)
class Part:
    """Its fields are its arrays, named as in `struct ql_job`."""

    options: ClassVar[tuple[Option, ...]] = ()

    @classmethod
    @functools.cache
    def declarations(cls) -> dict[str, Declaration]:
        return {each.name: each.metadata["array"] for each in dataclasses.fields(cls)}

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        """By default, if the algorithm lists it."""
        return cls in plan.first.kind.parts

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        """Of `struct ql_job`, beside its arrays. None keeps an array from C."""
        return {}

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        """Of `struct ql_setting`."""
        return {}

    def step_cost(self, plan: Plan) -> int:
        """The table cells that it may touch in one step."""
        return 0

    def start(self, batch: Batch) -> None:
        """Fills in its arrays for untrained runs."""

    def accept_edits(self, batch: Batch) -> None:
        """Follows `q`, at the start and after the user may have written to it."""

    def make_room(self, batch: Batch) -> bool:
        """Replaces any array that has filled up by a larger one. Returns whether it did."""
        return False

    def verify(self, batch: Batch) -> None:
        """Raises if the training so far has shown that it cannot give a right answer."""

    @property
    def failed(self) -> bool:
        """Whether a call of the user's code has failed."""
        return False

    def failure(self, batch: Batch) -> BaseException:
        """Returns why it has."""
        raise NotImplementedError

    def check(self, batch: Batch) -> dict[str, Any]:
        """What must hold between its stored arrays, by what a failure is to be called."""
        return {}
