"""Signs that a run has plainly not learned, each with what to try."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from .._support.native import Array
from .._support.progress import Tick, TooCostly, silently
from ..engine.batch import Batch
from ..engine.segments import advance
from ..engine.starting import Group, start_batch
from ..evaluation.scoring import Optimum
from ..problems.problem import Problem
from ..settings.resolving import resolve

ENOUGH_OF_GAP = 0.9
_MOST_DRIFT = 0.2
"""The share of their size by which values may have yet to move."""
_PROBE_ALPHA, _PROBES = 2.0**-14, 8


def cannot_converge(problem: Problem, gamma: float | None) -> bool:
    return gamma == 1 and problem.model is not None and problem.model.structure.has_free_loop


def _remedy(batch: Batch) -> str:
    settings = batch.settings
    if cannot_converge(batch.problem, settings.discount_factor):
        return "use a gamma below 1"
    if settings.kind.counts or settings.tilings > 1 or not batch.problem.n_numbered:
        return "train longer"
    return 'train longer, or try the algorithm "certainty_equivalence" with no other setting'


def far_from_optimum(batch: Batch, learned: Array, best: Optimum, tick: Tick) -> Iterator[str]:
    with contextlib.suppress(TooCostly):
        if (optimal := best.of_policy(tick)) is None:
            return
        optimal, random = (
            np.ravel(each)[: len(learned)] for each in (optimal, best.of_random(tick))
        )
        gap = optimal - random
        if not (gap > 1e-9 * np.abs(optimal)).all():
            return
        if (closed := float(np.median((learned - random) / gap))) < ENOUGH_OF_GAP:
            who = "the median run" if len(learned) > 1 else "it"
            how = f"closes only {closed:.0%} of the gap from a random policy to the optimum"
            how = how if closed > 0 else "does no better than a random policy"
            yield f"Not learned: {who} {how}. To mend that, {_remedy(batch)}."


def _untried(batch: Batch) -> float:
    """Returns the share of the first run's allowed pairs that are untried, in the states it met."""
    learner = batch.learner()
    values = learner.values(0)
    allowed = values > -np.inf
    if "tallies" in learner.arrays:
        tried = learner.arrays["tallies"]["count"][0].reshape(values.shape) > 0
    else:
        tried = allowed & (values != np.float32(batch.settings.initial_q or 0))
        tried |= allowed & (learner.arrays.get("novelty", np.zeros(1))[0] != 0)
    met = tried.any(axis=1)
    return 1 - tried.sum() / allowed[met].sum() if met.any() else 0


def _moved(old: Array, new: Array) -> float:
    """A sparse table may have grown, with rows that began as its last."""
    return float(
        (new[: len(old)] - old).sum(dtype=float) + (new[len(old) :] - old[-1]).sum(dtype=float)
    )


def _drift(batch: Batch, seed: int) -> float:
    """Returns by what share of their size the first run's values surely have yet to move.

    A copy goes on greedily, with a small α. The mean of its TD errors adds up over the horizon.
    """
    problem, settings, taken = batch.problem.apart(), batch.settings, int(batch.runs["steps"][0])
    each = min(max(taken // 4, 2000), 5000 if problem.steps_in_python else 2**19) // _PROBES
    options = {name: getattr(settings, name) for name in ("gamma", "parameters")}
    options |= {"features": settings.features or "dense"}
    options |= {"alpha": _PROBE_ALPHA, "epsilon": 0, "steps": each * _PROBES, "record": ["visits"]}
    group = Group(
        resolve(problem, options | {"time_limit": settings.time_limit}), range(1), batch.q[0]
    )
    probe, sums = start_batch(problem, [group], seed, 1, batch), []
    for k in range(_PROBES + 1):
        advance(probe, k * each, silently)
        sums.append(_moved(batch.q[0], probe.q[0]) / _PROBE_ALPHA)
    errors, steps = np.diff(sums) / each, each * _PROBES
    sure = abs(errors.mean()) - 4 * errors.std(ddof=1) / np.sqrt(_PROBES)
    ends = (probe.runs["episodes"][0] - probe.curve["truncated"].sum()) / steps
    horizon = 1 / max(1 - settings.gamma * (1 - ends), 1 / steps)
    size = (probe.learner().arrays["counts"][0] * np.abs(probe.q[0])).sum() / steps
    size += errors.std() * np.sqrt(each) * horizon / 4  # Values near 0 are measured by their noise.
    return float(sure * horizon / size) if size else 0


def unfinished(batch: Batch, seed: int) -> Iterator[str]:
    """Yields what shows without a model, in the first run."""
    settings, who = batch.settings, "run 0" if len(batch) > 1 else "it"
    if settings.tilings > 1 or settings.rule:
        return
    if (untried := _untried(batch)) > 0.5:
        yield (
            f"Not learned: {who} knows nothing of {untried:.0%} of the actions in the states that "
            "it met. To mend that, train longer, or use fewer states."
        )
    elif settings.kind.discounts and not settings.kind.on_policy:
        with contextlib.suppress(Exception):  # the user's code may raise, and printing must not
            if _drift(batch, seed) > _MOST_DRIFT:
                yield f"Not learned: the values are still moving. To mend that, {_remedy(batch)}."
