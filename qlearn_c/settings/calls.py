"""Checks of a new call of `train` or `sweep`. The settings in a file do not pass through them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .._support import checks
from .._support.native import Array
from ..problems.parameters import checked_parameters
from ..problems.problem import Problem
from ..problems.simulators.compiled import Compiled
from ..problems.simulators.program import SimulatorProgram
from ..problems.simulators.tabulated import tabulated
from .options import OPTIONS, Settings
from .resolving import PARAMETER, given_in


def problem_to_train(
    problem: Problem,
    calls: Iterable[Mapping[str, object]],
    tabulate: bool | None,
    begun: Problem | None,
) -> Problem:
    """Returns a simulator as tables, if it can be one under each call's options.

    Work that was `begun` goes on as it began.
    """
    if not isinstance(problem, Compiled) or not isinstance(problem.code, SimulatorProgram):
        return problem
    if isinstance(begun, Compiled):
        return replace(problem, reason=begun.reason)
    if begun is not None:
        tabulate = True
    if problem.players > 1:
        return problem
    if not (problem.tabulate if tabulate is None else checks.flag("tabulate", tabulate)):
        return replace(problem, reason="tabulate is False")
    given = [given_in(problem, options) for options in calls]
    if problem.n_states and any("features" in each for each in given):
        return replace(problem, reason="it is under tiles")
    limits = [checks.integer("time_limit", e["time_limit"], 1) for e in given if "time_limit" in e]
    values = [checked_parameters(problem, each.get("parameters")) for each in given]
    return tabulated(problem, values, max(limits, default=None))


def refuse_ambiguous_names(
    problem: Problem, options: Mapping[str, object], arguments: Mapping[str, object]
) -> None:
    """Refuses a name that is both the problem's parameter, and an option or another argument.

    It means the option once the call gives the parameter in another way.
    """
    given = {name for name, value in options.items() if value is not None and name in OPTIONS}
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
    return any(each.kind.is_monte_carlo for each in settings.learners)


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
