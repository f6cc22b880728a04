"""Checks of a new call of `train` or `sweep`. The settings in a file do not pass through them."""

from __future__ import annotations

from collections.abc import Mapping

from .._support.native import Array
from ..problems.problem import Problem
from .options import OPTIONS, Settings
from .resolving import PARAMETER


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
