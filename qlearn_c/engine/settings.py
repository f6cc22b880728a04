"""A call's options, checked and with every default filled in."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .._support import checks
from .._support.labels import aligned
from ..article.table import QTable
from ..problems.players import players_of
from ..problems.problem import Problem
from .agents import GAME_WIDE, options_by_agent, own_names
from .algorithms import ALGORITHMS, Algorithm, checked_algorithm, kind_of_algorithm
from .defaults import NEARLY_ONE, draft_for
from .environments import (
    ChangingMasks,
    CompiledEnvironment,
    FixedMask,
    OpenEpisodes,
    OwnProblems,
    TableEnvironment,
)
from .learner import (
    Differential,
    Features,
    GivenPolicy,
    Residues,
    Softmax,
    Table,
    TablePair,
    UpperBounds,
    Visits,
)
from .multistep import DutchTraces, FirstVisits, MonteCarlo, NSteps, Traces
from .parts import Option, Part, Plan
from .planning import Dyna, Planning, Sweeping
from .players import Repeated, Turns
from .recording import ActionCounts, Errors, OptimalCounts, Snapshots, VisitCounts
from .rule import OwnRule
from .runs import Runs, Tally
from .schedules import Schedule
from .stability import Stability

Taker = TypeVar("Taker")

PARTS: tuple[type[Part], ...] = (
    *(Features, Runs, Tally),
    *(TableEnvironment, OwnProblems, CompiledEnvironment, FixedMask, ChangingMasks, OpenEpisodes),
    *(Table, Softmax, UpperBounds, GivenPolicy, TablePair, Visits, Residues, Differential),
    *(Traces, DutchTraces, NSteps, MonteCarlo, FirstVisits, Planning, Dyna, Sweeping, OwnRule),
    *(Repeated, Turns, Stability),
    *(VisitCounts, ActionCounts, Snapshots, Errors, OptimalCounts),
)
"""In the order in which their options are settled, and their arrays follow `q`."""

_ALGORITHM = Option(
    "algorithm",
    ", ".join(ALGORITHMS),
    "name",
    lambda name, given, _: given,
    "q_learning",
    shared=True,
)
OPTIONS = {each.name: each for each in (_ALGORITHM, *(o for part in PARTS for o in part.options))}

TAKERS = {
    option.name: takers
    for part in PARTS
    if (takers := [name for name, kind in ALGORITHMS.items() if part in kind.parts])
    for option in part.options
}
"""The options that only some algorithms take, and those algorithms."""

PARAMETER = "parameters."
"""Before a name, it says that the problem's parameter is meant, and not an option of that name."""

_OTHER_NAMES = {
    **dict.fromkeys(["learning_rate", "lr", "step_size"], "alpha"),
    **dict.fromkeys(["discount", "discount_factor"], "gamma"),
}


class Settings:
    """What a run was asked to do: an attribute for each option, None where it does not apply.

    In a game, `agents` has each one's own, and an option on which they differ is None.
    """

    algorithm: Any
    """A name, or a `Rule` as it was."""
    alpha: Schedule
    gamma: float
    time_limit: int
    unit: str
    """What the budget counts: "steps" or "episodes"."""
    budget: int
    """For each run, as first given. A resume may go past it."""
    defaults: frozenset[str]
    """The options that the call left out."""

    def __init__(self, values: Mapping[str, Any], defaults: frozenset[str]) -> None:
        unit = "steps" if values["episodes"] is None else "episodes"
        budget = values[unit] or checks.MAX_COUNT
        vars(self).update(values, unit=unit, budget=budget, defaults=defaults)

    @classmethod
    def of_game(cls, agents: Sequence[Settings]) -> Settings:
        columns = {name: {vars(each)[name] for each in agents} for name in OPTIONS}
        if unlike := [name for name in GAME_WIDE if len(columns[name]) > 1]:
            raise ValueError(f"a game's agents must agree on {unlike[0]}")
        values = {name: found.pop() if len(found) == 1 else None for name, found in columns.items()}
        defaults = frozenset.intersection(*(each.defaults for each in agents)) - {"agents"}
        return cls(values | {"agents": tuple(agents)}, defaults)

    def __getattr__(self, name: str) -> Any:
        if (own := own_names(len(vars(self).get("agents") or ()), OPTIONS).get(name)) is not None:
            return getattr(self.agents[own[0]], own[1])
        raise AttributeError(f"there is no setting {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("settings cannot be changed: train again with others")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self.options() == other.options()

    def __hash__(self) -> int:
        return hash(tuple(self.options().items()))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{n}={v!r}' for n, v in self.options().items())})"

    @property
    def kind(self) -> Algorithm:
        return kind_of_algorithm(self.algorithm)

    @property
    def discount(self) -> float | None:
        """γ, or None where the average reward counts."""
        return self.gamma if self.kind.discounts else None

    @property
    def exploration(self) -> Schedule:
        schedule: Schedule = self.temperature or self.ucb or self.epsilon
        return schedule

    @property
    def training_cap(self) -> int:
        return min(self.time_limit, self.restart_after or self.time_limit)

    def limit_on(self, problem: Problem) -> int | None:
        """The time limit, or None if it is only the default cap."""
        chosen = problem.time_limit or "time_limit" not in self.defaults
        return self.time_limit if chosen else None

    def options(self) -> dict[str, Any]:
        """The arguments of `train` that give these settings, but for a table of starting values."""
        return {name: value for name in OPTIONS if (value := vars(self)[name]) is not None}

    def to_compare(self, stored: Settings) -> dict[str, Any]:
        """The options, as they count against a checkpoint's: a default matches any default."""
        both = self.defaults & stored.defaults
        if "alpha" in both and {self.gamma, stored.gamma} <= {1, NEARLY_ONE}:
            both |= {"gamma"}
        return {name: vars(stored if name in both else self)[name] for name in OPTIONS}


def documented(*left_out: str) -> Callable[[Taker], Taker]:
    """Adds the options to a docstring."""

    def add(taker: Taker) -> Taker:
        names = (name for name in OPTIONS if name not in left_out)
        lines = (f"    {name}: {OPTIONS[name].meaning}{only_for(name)}." for name in names)
        taker.__doc__ = "\n".join([inspect.getdoc(taker) or "", "", "Other Args:", *lines])
        return taker

    return add


def only_for(name: str) -> str:
    return f" (for {', '.join(TAKERS[name])})" if name in TAKERS else ""


def parts_of(plan: Plan) -> list[type[Part]]:
    if not plan.parts:
        plan.parts.extend([part for part in PARTS if part.applies(plan)])
    return plan.parts


def family(problem: Problem, settings: Settings) -> tuple[Any, ...]:
    """Runs can share a batch, and so a vector, if they agree on this."""
    if problem.n_agents > 1:
        return tuple(map(family, players_of(problem), settings.agents))
    shared = [getattr(settings, name) for name, option in OPTIONS.items() if option.shared]
    shared += [name in settings.defaults for name in ("time_limit", "restart_after")]
    shared += [settings.policy] * settings.kind.predicts
    return (*shared, *parts_of(Plan(problem, [settings], 1)))


def names_for(problem: Problem) -> list[str]:
    """The options, and the problem's own parameters."""
    agents = problem.n_agents if problem.n_agents > 1 else 0
    qualified = [PARAMETER + name for name in problem.parameters]
    return [*OPTIONS, *problem.parameters, *qualified, *own_names(agents, OPTIONS)]


def _resolve_game(game: Problem, given: dict[str, Any]) -> Settings:
    players = players_of(game)
    common, each = options_by_agent(players, given, OPTIONS, TAKERS)
    whole = resolve(players[0], common)
    agreed = {name: getattr(whole, name) for name in GAME_WIDE}
    agents = [resolve(player, own | agreed) for player, own in zip(players, each, strict=True)]
    left_out = whole.defaults & set(GAME_WIDE)
    return Settings.of_game(
        [Settings({n: vars(a)[n] for n in OPTIONS}, a.defaults | left_out) for a in agents]
    )


def resolve(problem: Problem, options: Mapping[str, Any]) -> Settings:
    """Checks the options, and fills in those that are missing or None."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in options.keys() - OPTIONS.keys():
        if name in _OTHER_NAMES and name not in problem.parameters:
            raise TypeError(f"unknown setting {name!r}: here it is called {_OTHER_NAMES[name]}")
        try:
            checks.one_of("setting", name, names_for(problem))
        except ValueError as error:
            raise TypeError(*error.args) from None
        if name in given and (own := name.removeprefix(PARAMETER)) in problem.parameters:
            given["parameters"] = {**given.get("parameters", {}), own: given.pop(name)}
    if problem.n_agents > 1:
        return _resolve_game(problem, given)
    algorithm = checked_algorithm(given.get("algorithm", _ALGORITHM.default))
    if algorithm == "monte_carlo" and "policy" in given:
        algorithm = "monte_carlo_prediction"
    kind, defaults = kind_of_algorithm(algorithm), frozenset(OPTIONS.keys() - given.keys())
    given["algorithm"] = algorithm
    draft = draft_for(problem, algorithm, kind)(problem, given, kind)
    for name, option in OPTIONS.items():
        value = given.get(name)
        if name in TAKERS and algorithm not in TAKERS[name]:
            if value is not None:
                takers = " or ".join(TAKERS[name])
                raise ValueError(f"{name} applies only to {takers}: choose that, or leave it out")
        elif value is None:
            value = option.default(draft) if callable(option.default) else option.default
        draft.values[name] = None if value is None else option.check(name, value, draft)
    return Settings(draft.values, defaults)


def starting_values(plan: Plan, given: Any, runs: int | None = None) -> Any:
    """`initial_q` as float32 if it is a table, or with `runs` a table for each run; else None."""
    if given is None or isinstance(given, int | float | np.number):
        return None
    problem, table = plan.problem, plan.table
    shapes = list(dict.fromkeys([(), table, plan.shape, *([(runs, *plan.shape)] if runs else [])]))
    given = given.values if isinstance(given, QTable) else given
    values = checks.numeric("initial_q", aligned("initial_q", given, *plan.axes))
    if plan.predicts and values.shape[-1:] == table[:1] and values.shape[-2:] != table:
        values = values[..., None]
    if values.shape not in shapes:
        allowed = " or ".join(map(str, shapes[1:]))
        raise ValueError(f"initial_q must be a number or have shape {allowed}, got {values.shape}")
    values = values if values.ndim else values / plan.tilings
    if problem.mask is not None and values.ndim and not plan.predicts:
        values = np.where(problem.mask, values, 0)
    return checks.finite("initial_q", values).astype(np.float32, order="C") + np.float32(0)
