"""From a call's options, or a file's, to checked settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._support import checks
from ..problems.games.players import players_of
from ..problems.games.variants import Variants
from ..problems.parameters import checked_parameters
from ..problems.problem import Problem
from .agents import OWN, options_by_agent, own_name
from .algorithms import ONLY_FOR, checked_algorithm
from .checking import Checker
from .defaults import default_algorithm
from .method_defaults import defaults_for
from .options import GAME_WIDE, OPTIONS, Settings

PARAMETER = "parameters."
"""Before a name, it says that the problem's parameter is meant, and not an option of that name."""

_OTHER_NAMES = {
    **dict.fromkeys(["learning_rate", "lr", "step_size"], "alpha"),
    "discount_factor": "gamma",
}


class Names(list[str]):
    """The names that a call may set. Of those for one agent, it lists only the first agents'."""

    def __init__(self, names: Iterable[str], agents: int) -> None:
        own = (f"agents[{k}].{name}" for k in range(min(agents, 2)) for name in OWN)
        super().__init__(dict.fromkeys([*names, *own]))
        self._agents = agents

    def __contains__(self, name: object) -> bool:
        own = own_name(name) if isinstance(name, str) else None
        return own[0] < self._agents if own else super().__contains__(name)


def names_for(problem: Problem, arguments: Iterable[str] = ()) -> Names:
    """Returns the names of the options, and of the problem's own parameters."""
    own = [*problem.parameters, *arguments]
    if isinstance(problem, Variants):
        own += dict.fromkeys(name for each in problem.arguments for name in each)
    own += [PARAMETER + name for name in own]
    return Names([*OPTIONS, *own], problem.n_agents if problem.n_agents > 1 else 0)


def means_parameter(problem: Problem, name: str, value: object) -> bool:
    """The option discount takes only words, so a number is for a parameter of that name."""
    return name == "discount" and name in problem.parameters and not isinstance(value, str)


def settle(problem: Problem, given: Mapping[str, object], fill_in: bool = True) -> Settings:
    """Checks one learner's options in their order, and may fill in those that are missing."""
    if problem.parameters:
        problem = problem.at(checked_parameters(problem, given.get("parameters")))
    algorithm = checked_algorithm(given.get("algorithm") or default_algorithm(problem, given))
    if algorithm == "monte_carlo" and "policy" in given:
        algorithm = "monte_carlo_prediction"
    settled = Settings(algorithm, defaults=frozenset(OPTIONS.keys() - given.keys()))
    defaults = defaults_for(problem, given, settled)
    checker = Checker(defaults)
    for name in list(OPTIONS)[1:]:
        value = given.get(name)
        if name in ONLY_FOR and name not in defaults.kind.options:
            if value is not None:
                takers = " or ".join(ONLY_FOR[name])
                raise ValueError(f"{name} applies only to {takers}: choose that, or leave it out")
        elif value is None and fill_in:
            default: object = getattr(defaults, name, None)
            value = default() if callable(default) else default
        if value is not None:
            vars(settled)[name] = getattr(checker, name)(name, value)
        elif name == "features":
            checker.features(name, "dense")
    return settled


def _settle_game(game: Problem, given: Mapping[str, object]) -> Settings:
    players = players_of(game)
    common, each = options_by_agent(players, given)
    by_state = (own["policy"].states > 1 for own in each if "policy" in own)
    if game.n_numbered and (any(by_state) or np.ndim(given.get("initial_q", 0))):  # type: ignore[arg-type]
        common = {"features": "dense"} | common
    whole = settle(players[0], common)
    agreed = {name: value for name, value in whole.options().items() if name in GAME_WIDE}
    agreed.setdefault("features", "dense")
    left_out, found = frozenset(GAME_WIDE) - given.keys(), {}
    for player, own in zip(players, each, strict=True):
        if id(own) not in found:
            settled = resolve(player, own | agreed)
            found[id(own)] = replace(settled, defaults=settled.defaults | left_out)
    return Settings.of_game([found[id(own)] for own in each])


def given_in(problem: Problem, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that are not None, with all of the problem's under `parameters`."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in (
        n for n, v in options.items() if n not in OPTIONS or means_parameter(problem, n, v)
    ):
        if name in _OTHER_NAMES and name not in problem.parameters:
            raise TypeError(f"unknown setting {name!r}: here it is called {_OTHER_NAMES[name]}")
        try:
            checks.one_of("setting", name, names_for(problem))
        except ValueError as error:
            raise TypeError(*error.args) from None
        if name in given and (own := name.removeprefix(PARAMETER)) in problem.parameters:
            given["parameters"] = {**given.get("parameters", {}), own: given.pop(name)}
    return given


def resolve(problem: Problem, options: Mapping[str, Any]) -> Settings:
    """Checks a call's options, and fills in those that are missing or None."""
    if isinstance(problem, Variants):
        assert problem.choose is not None
        index, rest = problem.choose(options)
        return replace(resolve(problem.games[index], rest), variant=index)
    given = given_in(problem, options)
    return _settle_game(problem, given) if problem.n_agents > 1 else settle(problem, given)


def value_of(settings: Settings, name: str) -> object:
    """Returns the value of an option, which may be one agent's, such as `agents[0].alpha`."""
    agent, option = own_name(name) or (None, name)
    return getattr(settings if agent is None else settings.learners[agent], option)
