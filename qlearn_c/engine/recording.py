"""The exact answers that `record=` compares with, and the curves that it gives."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .._support.native import Array
from .._support.progress import silently
from ..exact.optimum import optimum
from ..exact.prediction import visited_values
from ..problems.problem import Problem
from ..settings.options import Settings
from .curve import per_episode

_TIE = 1e-7
"""An action is optimal if its value is within this fraction of the best, or `solve`'s tolerance."""


def exact_values(problem: Problem, settings: Settings) -> Array:
    """Returns what the table should come to, for all problems; NaN where it learns nothing."""
    model, problems = problem.model, problem.n_problems
    assert model is not None
    key = settings.discount_factor, settings.policy, settings.policy and settings.exploring_starts
    if (known := model.answers.get(key)) is not None:
        return np.asarray(known)
    facts = model.structure
    if settings.policy is None:
        q = optimum(model, settings.discount_factor, silently, problems=problems).q
        values = np.where(facts.usable & ~facts.absorbing[:, None], q, np.nan)
    else:
        start = facts.exploring_starts if settings.exploring_starts else model.start
        policy = settings.policy.shares
        policy = np.tile(policy, (problems if len(policy) > 1 else 1, 1))
        values = visited_values(model, policy, settings.gamma, start)
    if len(model.answers) >= 16:
        model.answers.clear()
    model.answers[key] = values
    return values


def optimal_actions(problem: Problem, settings: Settings) -> Array:
    q = exact_values(problem, settings)
    best = np.fmax.reduce(q, axis=1, keepdims=True)
    largest = np.fmax.reduce(np.abs(best), None)
    return np.asarray(~(q < best - _TIE * np.abs(best) - 1e-9 * np.fmin(1, largest)))


def recorded_curves(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Returns those of a learner's arrays that are by bin, under the names that asked for them."""
    found = {n.removesuffix("_by_bin"): array for n, array in arrays.items() if "_by_bin" in n}
    if (counts := found.get("optimal")) is not None:
        found["optimal"] = per_episode(counts[..., 1], counts.sum(axis=-1))
    if "actions" in found:
        found["actions"] = found["actions"].view(np.int64)
    return found
