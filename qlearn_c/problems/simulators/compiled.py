"""A problem whose steps a compiled function takes, each on its run's record."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from ..._support import checks
from ..._support.extras import require
from ..._support.native import Array, lib
from ...compiling.records import MAX_RECORD_WORDS
from ..games.terms import Terms
from ..parameters import checked_parameters
from ..problem import Problem
from ..spaces import Space

RESET = lib.QL_NO_ACTION
MAX_PLAYERS = 10_000
Action = int | tuple[int, ...]
"""Where players move at once, each one's; or else RESET."""
PYTHON = "(Python {}.{})".format(*sys.version_info)
"""It ends the name of a trait that is taken from bytecode, which each version has its own of."""


class Step(NamedTuple):
    reward: Any
    """In a game, a tuple with each player's."""
    terminated: bool
    observation: list[Any]
    """The observation's variables. A private one has every player's."""
    mask: Array | None
    """Where players move at once, (players, actions)."""


class Program(Protocol):
    def address(self) -> int:
        """Returns the address of its `ql_advance`."""

    def record(self, parameters: Mapping[str, object]) -> Array:
        """A run's words before its first reset."""

    def step(self, record: Array, action: Any) -> Step:
        """Changes the record, as the compiled function would. It raises where that fails."""

    def carries_over(self, record: Array) -> bool:
        """Whether an episode may depend on the one before it."""

    def failure(self, record: Array) -> BaseException:
        """Why the compiled function failed on this record."""


def mask_words(actions: int) -> int:
    return -(-actions // 8)


def check_players(players: object, simultaneous: bool) -> int:
    if simultaneous:
        return checks.integer("players who move at once", players, 2, MAX_PLAYERS)
    return checks.integer("players, without simultaneous=True,", players, 1, lib.QL_MAX_AGENTS)


@dataclass(eq=False, repr=False)
class Compiled(Problem):
    name: str
    spaces: tuple[Space, Space]
    time_limit: int | None
    masked: bool
    record_words: int
    defaults: dict[str, object]
    """The parameters that a call may set."""
    traits: dict[str, str]
    """Two problems differ if a trait that both have differs."""
    program: Program | None = None
    players: int = 1
    tabulate: bool = False
    """Whether its table is to be used, if it has one that is small enough."""
    reason: str | None = None
    """Why its functions were trained on, and not a table."""
    simultaneous: bool = False
    own_terms: Terms | None = None
    """A game's, which also say how many actions each player has."""
    terms_at: Callable[[Mapping[str, object]], Terms] | None = None
    """Gives them for other parameters, where they are functions of those."""
    names: tuple[str, ...] = ()
    """A PettingZoo environment's agents."""

    path = "compiled"
    mask = grid = None

    def __post_init__(self) -> None:
        self.n_actions = checks.integer("actions", self.spaces[1].size, 1, checks.MAX_ACTIONS)
        self.environment = lib.QL_CROWD if self.simultaneous else lib.QL_COMPILED
        check_players(self.players, self.simultaneous)
        terms = self.own_terms = self.own_terms or Terms.of([self.n_actions] * self.players)
        self._counts = tuple(map(len, terms.action_values))
        least = lib.QL_HEADER_WORDS + self.masked * mask_words(self.n_actions * self.members)
        checks.integer("a record's words", self.record_words, least, MAX_RECORD_WORDS)
        if self.time_limit is not None:
            self.time_limit = checks.integer("time_limit", self.time_limit, 1)

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        fields = {"code": self.code.address(), "record_words": self.words}
        turns = {"player_word": self.code.player_word} if self.players > 1 else {}
        return fields | turns | {"masked_records": self.masked}

    @property
    def steps_in_python(self) -> bool:
        return bool(self.names)

    def look_away(self, longest: int) -> None:
        if self.names:
            self.code.look_away(longest)

    @property
    def agent_names(self) -> Sequence[str]:
        return self.names

    @property
    def words(self) -> int:
        return self.record_words

    @property
    def movers(self) -> int:
        several = lib.QL_TOGETHER if self.simultaneous else lib.QL_IN_TURN
        return int(several if self.players > 1 else lib.QL_ALONE)

    @property
    def action_counts(self) -> tuple[int, ...]:
        return self._counts

    @property
    def terms(self) -> Terms:
        assert self.own_terms is not None
        return self.own_terms

    def priced(self, parameters: Mapping[str, object]) -> Compiled:
        """Returns it with the terms that hold at those values, for good."""
        terms = self.terms_at(parameters) if self.terms_at else self.terms
        return replace(self, own_terms=terms, terms_at=None)

    def run_by(self, same: Compiled) -> Compiled:
        return replace(same, own_terms=self.terms, terms_at=None, reason=self.reason)

    @property
    def n_agents(self) -> int:
        return self.players

    @property
    def n_states(self) -> int:
        return self.spaces[0].size

    @property
    def changing_masks(self) -> bool:
        return self.masked

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.defaults

    @property
    def code(self) -> Any:
        return self.program

    @property
    def runnable(self) -> bool:
        return self.program is not None

    def with_code(self, code: Any) -> Compiled:
        return replace(self, program=code)

    def with_time_limit(self, time_limit: int | None) -> Compiled:
        return replace(self, time_limit=time_limit)

    def with_parameters(self, **parameters: object) -> Compiled:
        """The same problem, with other values of its parameters."""
        return replace(self, defaults=dict(checked_parameters(self, parameters)))

    def difference(self, other: object) -> str | None:
        if not isinstance(other, Compiled):
            return "its kind, wrappers or options"
        named = {"spaces": "variables or actions", "words": "variables", "defaults": "parameters"}
        named |= {"simultaneous": "order of moves", "action_counts": "actions", "names": "agents"}
        for name in (
            "spaces",
            "time_limit",
            "masked",
            "words",
            "defaults",
            "players",
            "simultaneous",
            "action_counts",
            "names",
        ):
            if getattr(self, name) != getattr(other, name):
                return f"its {named.get(name, name)}"
        ours, theirs = self.traits, other.traits
        if (outline := f"code {PYTHON}") in ours and hasattr(other.program, "outline"):
            theirs = theirs | {outline: other.code.outline()}
        if changed := [name for name in ours if theirs.get(name, ours[name]) != ours[name]]:
            return f"its {changed[0]}"
        telling = ("built-in", "code", "behaviour")
        if not any(name.startswith(telling) and name in theirs for name in ours):
            return "its kind, or the version of Python, without which its code cannot be compared"
        return None

    def remarks(self) -> list[str]:
        lack = "its scores are sampled" if self.players > 1 else "its optimum is unknown"
        said = f"It was trained on its functions, and {lack}, because {self.reason}."
        stepped = f"It was stepped from Python. Its agents are {', '.join(self.names[:8])}"
        return [said] * bool(self.reason) + [stepped + ("…" if self.names[8:] else ".")] * bool(
            self.names
        )

    def pilot(self, parameters: Mapping[str, float]) -> Array | None:
        return None if self.program is None else self.code.pilot(parameters, self.episode_cap)

    def masks_at(
        self, observations: Iterable[object], parameters: Mapping[str, float] | None, player: int
    ) -> Array | None:
        if not self.masked or self.program is None:
            return None
        variables = [self.spaces[0].flatten(each) for each in observations]
        masks: Array | None = self.code.masks_at(
            variables, self.code.record(parameters or {}), player
        )
        return masks

    def to_gymnasium(self) -> Any:
        """A Gymnasium environment that plays this problem."""
        if self.simultaneous:
            raise ValueError("Gymnasium has no players who move at once: use to_pettingzoo()")
        return require(f"{__package__}.env", "gymnasium").SimulatorEnv(self)

    def __repr__(self) -> str:
        limit = f"time limit {self.time_limit:,}" if self.time_limit else "no time limit"
        space = self.spaces[0]
        variables = (
            ", ".join(map(str, space.keys) if space.kind == "dict" else space.labels) or "no state"
        )
        if self.players > 1:
            order = "move at once" if self.simultaneous else "take turns"
            variables += f"; {self.players:,} players, who {order}"
        return f"{self.name}: {variables}; {self.n_actions:,} actions, {limit}; compiled"
