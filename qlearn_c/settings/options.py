"""`Settings`: every option of `train`, with its type and its meaning.

The keywords of `train`, `sweep` and `Agent`, their docs and the command line all follow from this.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from .._support import checks
from .._support.native import lib
from ..problems.parameters import Parameters
from ..problems.problem import Problem
from .algorithms import ALGORITHMS, ONLY_FOR, Algorithm, kind_of_algorithm
from .features import Sparse, Tiles
from .rule import FrozenRule
from .schedules import SMALL_ALPHA, Schedule
from .strategies import Strategy

Documented = TypeVar("Documented")
Item = TypeVar("Item")

RECORDS = ("visits", "actions", "q", "error", "optimal")
NEARLY_ONE = 0.9999
"""It stands in for γ = 1 where a loop that costs nothing would tie with the way out."""


class Option(NamedTuple):
    kind: str
    """How the command line reads it."""
    meaning: str
    scope: str
    """Who must agree on it: no one but the "run", the "batch", or the batch and a "game"."""


def _option(kind: str, meaning: str, scope: str = "run") -> Any:
    return dataclasses.field(default=None, metadata={"option": Option(kind, meaning, scope)})


def distinct(items: Iterable[Item]) -> list[Item]:
    """Returns each object once. Many of a crowd's agents have the very same settings."""
    return list({id(each): each for each in items}.values())


@dataclasses.dataclass(frozen=True, repr=False)
class Settings:
    """What a run was asked to do: an attribute for each option, None where it does not apply.

    In a game, `agents` has each one's own, and an option on which they differ is None.
    """

    # Each option is settled after those above it, and its default may depend on them.
    algorithm: str | FrozenRule = _option("name", ", ".join(ALGORITHMS), "batch")
    features: Tiles | Sparse | None = _option(
        "tiles",
        'ql.Tiles, ql.Sparse() or "dense"; on the command line TILINGS:TILES, sparse or dense',
        "game",
    )
    gamma: float = _option(
        "real", "the discount, from 0 to 1 (default 0.99, or 0.95 where agents move at once)"
    )
    discount: str | None = _option(
        "word", "where players take turns: gamma applies by own move (default) or by step", "batch"
    )
    steps: int | None = _option("count", "each run's budget, in steps", "game")
    episodes: int | None = _option("count", "each run's budget, in episodes", "game")
    time_limit: int = _option(
        "count", "steps after which an episode is truncated, in place of the problem's own", "game"
    )
    restart_after: int | None = _option(
        "count", "steps after which training goes back to a start state; scores do not", "game"
    )
    exploring_starts: bool | None = _option(
        "flag", "whether training episodes start uniformly in any state that can be reached", "game"
    )
    parameters: Parameters | None = _option(
        "parameters", "a simulator's parameters, as a dict; each can also be given by its name"
    )
    alpha: Schedule = _option("schedule", "the step size: a number or a schedule")
    epsilon: Schedule | None = _option(
        "schedule", "the probability of a uniformly random action: a number or a schedule"
    )
    temperature: Schedule | None = _option(
        "schedule", "the temperature of softmax, which then explores in place of epsilon"
    )
    ucb: Schedule | None = _option(
        "schedule",
        "the factor c of upper confidence bounds, which then explore in place of epsilon",
    )
    explore_for: int | None = _option(
        "count",
        "for how many steps or episodes the agent first seeks the pairs that it has tried least",
    )
    ties: str = _option(
        "name", "how a tie among the best actions is broken: random or first", "batch"
    )
    initial_q: float | None = _option(
        "real", "the starting values: a number, or from Python a table"
    )
    eta: float | None = _option("real", "the average reward's step size is eta × alpha")
    lam: float | None = _option("real", "λ: traces decay by γλ each step")
    traces: str | None = _option(
        "name", "replacing, accumulating, or dutch for the true online update", "batch"
    )
    n_step: int | None = _option("count", "how many rewards a target adds up")
    first_visit: bool | None = _option(
        "flag", "whether a pair learns from only its first visit in an episode", "batch"
    )
    planning_steps: int | None = _option("count", "updates from the model in each step")
    recall: int | None = _option(
        "count", "how many of each pair's latest outcomes the model keeps", "batch"
    )
    theta: float | None = _option("real", "the priority above which a pair is queued")
    agents: tuple[Settings, ...] | None = _option(
        "agents", "for each of a game's agents, a dict of its own settings"
    )
    policy: Strategy | None = _option(
        "strategy", "the policy whose values are predicted; or for a game's agent, a fixed strategy"
    )
    counterfactual: bool | None = _option(
        "flag", "in a repeated game, whether every action learns what it would have earned", "batch"
    )
    until_stable: int | None = _option(
        "count", "stops a run once no greedy action has changed for so many steps", "game"
    )
    record: tuple[str, ...] | None = _option(
        "names", f"what to keep beside the curve: any of {', '.join(RECORDS)}", "game"
    )

    defaults: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)
    """The options that the call left out."""
    variant: int = 0
    """For the library's own use: which of a study's games these are for."""

    @classmethod
    def of_game(cls, agents: Sequence[Settings]) -> Settings:
        own = distinct(agents)
        columns = {name: {vars(each)[name] for each in own} for name in OPTIONS}
        if unlike := [name for name in GAME_WIDE if len(columns[name]) > 1]:
            raise ValueError(f"a game's agents must agree on {unlike[0]}")
        common = {name: found.pop() for name, found in columns.items() if len(found) == 1}
        defaults = frozenset.intersection(*(each.defaults for each in own)) - {"agents"}
        return dataclasses.replace(cls(**common), agents=tuple(agents), defaults=defaults)

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.options().items() if name != "agents"}
        if agents := self.agents:
            shown["agents"] = repr(agents) if len(agents) <= 16 else f"({len(agents):,} of them)"
        return f"Settings({', '.join(f'{name}={text}' for name, text in shown.items())})"

    @property
    def unit(self) -> str:
        """What the budget counts: "steps" or "episodes"."""
        return "steps" if self.episodes is None else "episodes"

    @property
    def budget(self) -> int:
        """Each run's budget, as first given. A resume may go past it."""
        return self.episodes or self.steps or checks.MAX_COUNT

    @property
    def learners(self) -> tuple[Settings, ...]:
        """Each agent's settings, which outside a game are these."""
        return self.agents or (self,)

    @functools.cached_property
    def kind(self) -> Algorithm:
        return kind_of_algorithm(self.algorithm)

    @functools.cached_property
    def rule(self) -> FrozenRule | None:
        return self.algorithm if isinstance(self.algorithm, FrozenRule) else None

    @functools.cached_property
    def update(self) -> int:
        """The update that C makes. TD(0) does without traces."""
        if self.n_step is not None:
            return int(lib.QL_RETURNS)
        return int(lib.QL_ONE_STEP if self.algorithm == "td" and not self.lam else self.kind.update)

    @property
    def keeps_residues(self) -> bool:
        """Whether each value keeps its rounding error, since its steps may be too small for it."""
        low, high = self.alpha.extremes
        return not self.rule and (self.alpha.kind == "visits" or (low < SMALL_ALPHA and high > 0))

    @functools.cached_property
    def method(self) -> tuple[object, ...]:
        """One loop can serve the learners that agree on this."""
        shared = [vars(self)[name] for name, option in OPTIONS.items() if option.scope != "run"]
        explores = self.temperature is None, self.ucb is None
        return *shared, *explores, self.update, self.alpha.kind == "visits", self.keeps_residues

    @property
    def tiles(self) -> Tiles | None:
        return self.features if isinstance(self.features, Tiles) else None

    @property
    def sparse(self) -> bool:
        return isinstance(self.features, Sparse)

    @property
    def tilings(self) -> int:
        """How many rows of the table add up to a value."""
        return (self.tiles and self.tiles.tilings) or 1

    @property
    def discount_factor(self) -> float | None:
        """γ, or None where the average reward counts."""
        return self.gamma if self.kind.discounts else None

    @property
    def exploration(self) -> Schedule:
        schedule = self.temperature or self.ucb or self.epsilon
        assert schedule is not None
        return schedule

    @property
    def training_cap(self) -> int:
        return min(self.time_limit, self.restart_after or self.time_limit)

    def limit_on(self, problem: Problem) -> int | None:
        """Returns the time limit, or None if it is only the default cap."""
        chosen = problem.time_limit or "time_limit" not in self.defaults
        return self.time_limit if chosen else None

    def options(self) -> dict[str, Any]:
        """The arguments of `train` that give these settings, but for a table of starting values."""
        named = {name: value for name in OPTIONS if (value := vars(self)[name]) is not None}
        return (
            named if self.features or "features" in self.defaults else named | {"features": "dense"}
        )

    def to_compare(self, stored: Settings) -> dict[str, object]:
        """The options, as they count against a checkpoint's: a default matches any default."""
        both = self.defaults & stored.defaults
        if "alpha" in both and {self.gamma, stored.gamma} <= {1, NEARLY_ONE}:
            both |= {"gamma"}
        if "algorithm" in self.defaults and stored.algorithm == "q_learning":
            both |= {"algorithm"}
        return {name: vars(stored if name in both else self)[name] for name in OPTIONS}


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in dataclasses.fields(Settings) if each.metadata
}
GAME_WIDE = ("parameters", *(name for name, each in OPTIONS.items() if each.scope == "game"))
"""The options that no agent can have for itself."""


def meaning_of(name: str) -> str:
    only = f" (for {', '.join(ONLY_FOR[name])})" if name in ONLY_FOR else ""
    return OPTIONS[name].meaning + only


def documented(*left_out: str) -> Callable[[Documented], Documented]:
    """Adds the options to a docstring."""

    def add(taker: Documented) -> Documented:
        lines = (f"    {name}: {meaning_of(name)}." for name in OPTIONS if name not in left_out)
        taker.__doc__ = "\n".join([inspect.getdoc(taker) or "", "", "Other Args:", *lines])
        return taker

    return add
