"""Checks of a new call of `train` or `sweep`. The settings in a file do not pass through them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._support import checks
from .._support.native import Array
from ..problems.games.variants import Arguments, Variants, arguments_of, made
from ..problems.parameters import checked_parameters
from ..problems.problem import Problem
from ..problems.simulators.compiled import Compiled
from ..problems.simulators.games import TabulatedGame
from ..problems.simulators.obstacles import NoModel
from ..problems.simulators.program import SimulatorProgram
from ..problems.simulators.tables import size_of, small_game
from ..problems.simulators.tabulated import tabulated
from .features import Sparse
from .options import OPTIONS, Settings, distinct
from .resolving import PARAMETER, given_in, means_parameter


def _has_features(given: Mapping[str, object]) -> bool:
    return not isinstance(given.get("features"), str | None)


def problem_to_train(
    problem: Problem,
    calls: Iterable[Mapping[str, object]],
    tabulate: bool | None,
    begun: Problem | None,
) -> Problem:
    """Returns a simulator as tables, if it can be one under each call's options.

    Work that was `begun` goes on as it began. For a game, all calls have the same parameters.
    """
    if not isinstance(problem, Compiled) or not isinstance(problem.code, SimulatorProgram):
        return problem
    given = [given_in(problem, options) for options in calls]
    values = [checked_parameters(problem, each.get("parameters")) for each in given]
    problem = problem.priced(values[0])
    if isinstance(begun, Compiled):
        return replace(problem, reason=begun.reason)
    if begun is not None:
        tabulate = True
    if not (problem.tabulate if tabulate is None else checks.flag("tabulate", tabulate)):
        return replace(problem, reason="tabulate is False")
    if problem.n_states and (asked := [e["features"] for e in given if _has_features(e)]):
        sparse = isinstance(asked[0], Sparse)
        return replace(
            problem, reason="a sparse table was asked for" if sparse else "it is under tiles"
        )
    limits = [checks.integer("time_limit", e["time_limit"], 1) for e in given if "time_limit" in e]
    if problem.players == 1:
        return tabulated(problem, values, max(limits, default=None))
    try:
        return TabulatedGame(problem, small_game(problem, values[0], max(limits, default=None)))
    except NoModel as error:
        return replace(problem, reason=error.reason)


def split_arguments(env: object, options: Mapping[str, Any]) -> tuple[Arguments, dict[str, Any]]:
    """Returns the options that are for the function that makes the game, and the others."""
    own, rest = {}, dict(options)
    for name in arguments_of(env):
        if name in OPTIONS and rest.get(name) is not None and PARAMETER + name not in rest:
            raise ValueError(
                f"{name} names both a setting and an argument of the game's function: give the "
                f"argument as {PARAMETER + name!r}, and {name} alone then means the setting"
            )
        if (
            value := rest.pop(
                PARAMETER + name if PARAMETER + name in rest or name in OPTIONS else name, None
            )
        ) is not None:
            own[name] = value
    return own, rest


def games_to_train(
    env: object,
    read: Callable[[object], Problem],
    calls: Sequence[Mapping[str, Any]],
    tabulate: bool | None,
    begun: Problem | None,
) -> Problem:
    """Returns the game for each of a study's calls: several, if those vary its own parameters."""
    problems: dict[str, Problem] = {}

    def place(
        options: Mapping[str, Any],
    ) -> tuple[tuple[str, object, bool], Arguments, dict[str, Any]]:
        arguments, rest = split_arguments(env, options)
        if (label := repr(arguments)) not in problems:
            problems[label] = read(made(env, arguments))
        given = given_in(problems[label], rest)
        values = checked_parameters(problems[label], given.get("parameters"))
        return (label, values, _has_features(given)), arguments, rest

    cells: dict[Any, tuple[Arguments, list[dict[str, Any]]]] = {}
    for key, arguments, rest in map(place, calls):
        cells.setdefault(key, (arguments, []))[1].append(rest)
    alone = not any(arguments for arguments, _ in cells.values())
    if alone and (len(cells) == 1 or not isinstance(begun, Variants | None)):
        return problem_to_train(problems["{}"], calls, tabulate, begun)

    games, size = [], 0
    earlier = begun.games if isinstance(begun, Variants) else ()
    for (key, (_, own)), old in zip(cells.items(), [*earlier, *[None] * len(cells)], strict=False):
        games.append(game := problem_to_train(problems[key[0]], own, tabulate, old))
        size += 100 * size_of(game.table) if isinstance(game, TabulatedGame) else 0
        checks.memory("this grid's games", size, "use fewer cells, or tabulate=False")
    index = {key: k for k, key in enumerate(cells)}

    def choose(options: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
        key, _, rest = place(options)
        return index[key], rest

    return Variants(games, [arguments for arguments, _ in cells.values()], choose)


def refuse_ambiguous_names(
    problem: Problem, options: Mapping[str, object], arguments: Mapping[str, object]
) -> None:
    """Refuses a name that is both the problem's parameter, and an option or another argument.

    It means the option once the call gives the parameter in another way.
    """
    given = {name for name, value in options.items() if value is not None and name in OPTIONS}
    given -= {name for name in given if means_parameter(problem, name, options[name])}
    given |= {name for name, value in arguments.items() if value is not None}
    explicit = options.get("parameters")
    for name in given & problem.parameters.keys() - {"algorithm", "parameters"}:
        if (
            not (isinstance(explicit, Mapping) and name in explicit)
            and PARAMETER + name not in options
        ):
            raise ValueError(
                f"{name} names both a setting and a parameter of {problem.name}: give the "
                f"parameter as parameters={{{name!r}: ...}}, or in a grid as "
                f"{PARAMETER + name!r}, and {name} alone then means the setting"
            )


def _awaits_ends(settings: Settings) -> bool:
    return any(each.kind.is_monte_carlo for each in distinct(settings.learners))


def refuse_endless_monte_carlo(problem: Problem, settings: Settings) -> None:
    """Monte Carlo learns at an episode's end, and before that a policy only seems stable."""
    endless = problem.never_ends or (problem.model and problem.model.structure.continuing)
    if not endless or not _awaits_ends(settings):
        return
    if settings.training_cap > (settings.until_stable or settings.training_cap) or (
        problem.never_ends and settings.training_cap == problem.episode_cap
    ):
        raise ValueError(
            f"monte_carlo learns only when an episode ends, and {problem.name} never ends: give "
            "a time_limit, shorter than until_stable if there is one, or use sarsa"
        )


def has_not_learned(settings: Settings, episodes: Array) -> bool:
    """Returns whether Monte Carlo has yet to see the end of an episode, in any of the runs."""
    return _awaits_ends(settings) and bool((episodes == 0).any())
