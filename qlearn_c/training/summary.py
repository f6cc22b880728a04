"""A few lines on what a batch has learned, and how its training went."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from .._support.grid import counted, learned_actions
from .._support.intervals import estimate, skewed_estimate
from .._support.native import Array
from .._support.progress import Tick, TooCostly, silently, within
from ..engine.batch import Batch
from ..engine.curve import per_step
from ..evaluation.episodes import is_fitted
from ..evaluation.scoring import (
    Optimum,
    Performance,
    falls_short,
    is_per_step,
    performance,
)
from ..problems.listing import policy_text
from ..problems.problem import Problem
from ..settings.calls import has_not_learned
from ..settings.options import NEARLY_ONE, Settings
from .diagnosis import cannot_converge, far_from_optimum, unfinished
from .state import Training

_EFFORT = 10**9
"""Operations for the optimum, and as many for the upper bound: about a second each."""
_MOST_RUNS = 10_000


def _performance(state: Training) -> Performance | str:
    """Returns the performance of as many runs as take about a second, or why there is none."""
    batch, parts, done, effort = state.batch, [], 0, 0.0
    if batch.problem.model is None and not batch.problem.runnable:
        return "it has no model, and its code is not saved; in Python, use score(env=...)"
    if (
        not batch.problem.runs_in_c
        and not batch.problem.model
        and batch.problem.apart() is batch.problem
    ):
        return "the environment cannot be copied; score() plays the environment itself"
    while done < min(len(batch), _MOST_RUNS) and effort < _EFFORT / 4:
        runs = range(done, min(2 * done + 1, len(batch), _MOST_RUNS))
        try:
            parts.append(performance(batch, runs, runs, state.seed, silently))
        except Exception as error:  # the user's code may raise anything, and printing must not
            if batch.problem.model is not None:
                raise
            return f"playing the policy raised {error!r}"
        done, effort = runs.stop, effort + parts[-1].efforts.sum() + len(runs) * batch.shapes.cells
    return Performance(*map(np.concatenate, zip(*parts, strict=True)))


def bounds_of(problem: Problem, cap: int, endless: bool) -> tuple[float, float]:
    """What a greedy policy's score is known to lie within."""
    if problem.model is None:
        return -math.inf, math.inf
    return problem.model.structure.return_range(None if endless else cap)


def optimum_words(best: Optimum, runs: int, tick: Tick) -> tuple[str, list[str]]:
    """What goes beside the mean return of the first `runs`, and any lines to add."""
    try:
        optimal = best.of_policy(tick)
    except TooCostly:
        return "", ["The optimum takes a while to find: score() gives it."]
    beside = "" if optimal is None else f", optimal {np.ravel(optimal)[:runs].mean():.5g}"
    lines = [f"There is no optimum: {best.unbounded}."] if optimal is None else []
    with contextlib.suppress(TooCostly):
        if falls_short(optimal, bound := best.upper_bound(tick)):
            beside += f", upper bound {np.ravel(bound)[:runs].mean():.5g}"
            lines += [
                "The optimal policy is the best at this gamma. The upper bound is the most that "
                "any policy earns undiscounted, and knowing the time left."
            ] * (optimal is not None)
    return beside, lines


def _percent(share: float) -> str:
    """Formats a fraction. One that is only near 0% or 100% is never shown as that."""
    rare = min(share, 1 - share)
    return f"{share:.0%}" if not 1e-6 < rare < 0.01 else f"{share:.{2 if rare > 1e-4 else 4}%}"


def _endings(batch: Batch, found: Performance) -> str:
    grid, cut, goal = batch.problem.grid, found.truncated.mean(), found.goals.mean()
    shares = {"in a terminal state": 1 - cut}
    if grid is not None:
        shares = {"at a goal": goal, "in a hole": 1 - cut - goal}
        if not (grid.cells == b"H").any():
            del shares["in a hole"]
    shares[f"at the limit of {batch.settings.time_limit:,} steps"] = cut
    if found.steps.any() and batch.problem.steps_in_python:
        shares["by truncation"] = shares.popitem()[1]
    return ", ".join(f"{_percent(max(0.0, share))} {where}" for where, share in shares.items())


def _headline(state: Training, found: Performance, endless: bool) -> Iterator[str]:
    batch = state.batch
    values = found.rates if endless else found.returns
    learned = f"{values[0]:.5g}"
    if len(values) > 1:
        bounds = bounds_of(batch.problem, batch.settings.time_limit, endless)
        learned = f"{skewed_estimate(values, bounds)}, median {np.median(values):.5g}"
    elif not endless and found.error[0] > 0:
        learned += f" ± {float(f'{1.96 * found.error[0]:.2g}'):g}"
    beside, lines = (
        optimum_words(state.optimum, len(values), within(_EFFORT)) if state.optimum else ("", [])
    )
    how = [f"the first {counted(len(values), 'run')}"] * (len(values) < len(batch))
    how += [f"sampled in {int(found.steps.sum()):,} steps"] * bool(found.steps.any())
    measure = "reward per step" if endless else "return"
    if state.optimum and (worth := state.worth(silently)):
        yield from worth.lines()
        yield "Training trusts every pair of the log alike: ql.solve is more cautious, and faster."
        yield from far_from_optimum(batch, values, state.optimum, within(_EFFORT // 4))
        return
    how += ["in the fitted model"] * is_fitted(batch.problem)
    yield f"greedy {measure} {learned}{beside}" + f" ({', '.join(how)})" * bool(how)
    if state.optimum:
        yield from far_from_optimum(batch, values, state.optimum, within(_EFFORT // 4))
    else:
        yield from unfinished(batch, state.seed)
    if not endless and (batch.problem.model is None or batch.problem.model.structure.can_terminate):
        yield f"its episodes end {_endings(batch, found)}"
    yield from guessing_words(found.unknown)
    yield from lines


def settings_words(settings: Settings, restarts: bool = True) -> str:
    explore = next(n for n in ("temperature", "ucb", "epsilon") if getattr(settings, n))
    words = [f"alpha {settings.alpha}"] * (not settings.kind.counts)
    words += [f"explore_for {settings.explore_for or 0:,} {settings.unit}"] * bool(
        settings.explore_for
    )
    words += [f"{explore} {settings.exploration}"] * (not settings.kind.predicts)
    words += [f"gamma {settings.gamma:g}"] * settings.kind.discounts
    words += ["discounted by step"] * bool(settings.discount)
    for name in (
        "lam",
        "n_step",
        "planning_steps",
        "eta",
        "initial_q",
        *["restart_after"] * restarts,
    ):
        words += [f"{name} {value:g}"] if (value := getattr(settings, name)) else []
    words += [f"{settings.traces} traces"] * bool(settings.lam)
    words += [name for name in ("first_visit", "counterfactual") if getattr(settings, name)]
    return ", ".join(words)


NOT_LEARNED = (
    "Monte Carlo has learned nothing yet, since no episode has ended: train longer, or set a "
    "shorter time_limit."
)


def stopping_words(batch: Batch) -> Iterator[str]:
    if needed := batch.settings.until_stable:
        stable, since = batch.stable, batch.stable_since
        assert since is not None
        when = f", since step {since[stable].mean():,.0f} on average" if stable.any() else ""
        yield f"{stable.sum():,} of {counted(len(batch), 'run')} stable for {needed:,} steps{when}"
        if late := int((~stable & (batch.spent >= batch.budget)).sum()):
            yield f"The budget ran out first in {counted(late, 'run')}: all figures include those."
    if batch.progress.min() < batch.budget:
        yield f"Stopped at {batch.fraction:.0%} of the budget: it can be resumed."


def sparse_words(batch: Batch) -> Iterator[str]:
    if batch.shapes.sparse:
        met = batch.stacked(lambda each: each.arrays["met"])
        mean = " on average" * (met.size > 1)
        declared = batch.problem.numbering[0].size_in_words()
        yield f"its sparse table met {counted(round(met.mean()), 'state')}{mean}, of {declared}"


def guessing_words(unknown: Array) -> Iterator[str]:
    if unknown.any():
        yield f"{_percent(unknown.mean())} of the greedy moves were guesses, in states never met"


def training_words(batch: Batch, endless: bool | None) -> Iterator[str]:
    """Yields lines on the training. If `endless` is None, they leave the returns out."""
    runs, totals, settings = batch.runs, batch.curve, batch.settings
    waits = batch.problem.model is None and "restart_after" in settings.defaults
    yield settings_words(
        settings, not waits or bool(((runs["ended"] == 0) & (runs["episodes"] > 0)).any())
    )
    if settings.exploring_starts:
        yield "training episodes start in any state, at random"
    if settings.tiles or settings.parameters:
        own = [f"{name} {value:g}" for name, value in (settings.parameters or {}).items()]
        yield ", ".join([str(settings.tiles)] * bool(settings.tiles) + own)
    yield from sparse_words(batch)
    steps, episodes = (int(runs[name].sum()) for name in ("steps", "episodes"))
    yield f"{counted(steps, 'step')} and {counted(episodes, 'episode')} in all, " + (
        f"{int(totals['truncated'].sum()):,} truncated"
    )
    if endless is None:
        return
    if (estimates := batch.array("average_reward")) is not None:
        yield f"its own estimate of the average reward: {estimates.mean():.5g}"
    counts = totals["episodes"].sum(axis=0)
    means = totals["returns"].sum(axis=0)[counts > 0] / counts[counts > 0]
    if endless:
        means = estimate(per_step(totals)).mean
    if len(means := means[~np.isnan(means)]):
        measure = "reward per step" if endless else "return"
        ends = f"{means[0]:.4g} at first, {means[-1]:.4g} at last"
        where = " in the fitted model" * is_fitted(batch.problem)
        yield f"training {measure}{where}, including exploration: {ends}"


FREE_LOOP = (
    "With gamma 1, a loop that costs nothing is worth as much as the way to the end, so these "
    "settings cannot converge to a policy that ends: use a gamma below 1, or leave alpha out."
)


def _warnings(batch: Batch, found: Performance | None, endless: bool) -> Iterator[str]:
    runs, settings, model = batch.runs, batch.settings, batch.problem.model
    findings = [(runs["rewarded"] == 0, "No reward was ever seen", "train longer, or explore more")]
    all_cut = (runs["episodes"] > 0) & (batch.curve["truncated"].sum(axis=1) == runs["episodes"])
    if model is None and endless:
        yield (
            "No episode has ended, so the problem is taken for one that never ends. If it has a "
            "goal, that was never reached: train longer."
        )
    elif not endless:
        findings.append((runs["episodes"] == 0, "No episode ever ended", "train longer"))
        if model is None or model.structure.can_terminate:
            findings.append((all_cut, "No episode ever terminated", "each was truncated"))
    for affected, finding, advice in findings:
        if count := int((affected & (runs["steps"] > 0)).sum()):
            where = "" if len(batch) == 1 else f" in {count:,} of {len(batch):,} runs"
            yield f"{finding}{where}: {advice}."

    lingers = found.capped > 1e-6 if found and not endless else np.zeros(0, bool)
    idles = found and model is None and ((found.truncated == 1) & (found.returns == 0)).any()
    if cannot_converge(batch.problem, settings.discount_factor):
        yield FREE_LOOP
    elif idles and settings.gamma == 1:
        yield (
            "The greedy policy earns nothing and never terminates. With gamma 1, a loop that costs "
            "nothing is worth as much as the way to the end: use a gamma below 1."
        )
    elif batch.unlimited and lingers.any() and (model is None or model.structure.can_terminate):
        where = f" in {lingers.sum():,} of {len(lingers):,} runs" if len(lingers) > 1 else ""
        yield (
            f"The greedy policy may never end{where}, so its return counts "
            f"{settings.time_limit:,} steps: set a time limit; or if it should end, train "
            "longer or raise gamma."
        )
    if settings.gamma == NEARLY_ONE and "alpha" in settings.defaults:
        yield (
            f"gamma 1 was taken as {NEARLY_ONE:g}, so that a loop that costs nothing does not tie "
            "with the way to the end."
        )
    yield from stopping_words(batch)


def summarize(state: Training) -> str:
    batch, problem = state.batch, state.batch.problem
    scored = batch.non_finite_cell() or _performance(state)
    found = None if isinstance(scored, str) else scored
    endless = is_per_step(batch, found)
    where = f", in C ({state.backend})" * (not problem.steps_in_python)
    lines = [
        *[NOT_LEARNED] * has_not_learned(batch.settings, batch.runs["episodes"]),
        *(_headline(state, found, endless) if found else [f"greedy return unknown: {scored}"]),
        f"{batch.settings.algorithm} on {problem.name}, {counted(len(batch), 'run')}, "
        f"seed {state.seed}{where}",
        *training_words(batch, endless),
        *problem.remarks(),
        *_warnings(batch, found, endless),
        *state.notes,
    ]
    drawn = problem.grid_of(0) is not None or problem.spaces is None or problem.labelled
    if drawn and not batch.shapes.sparse:
        policy = learned_actions(batch.learner().values(0), batch.settings.initial_q or 0)
        lines += ["policy of run 0:"] * (len(batch) > 1)
        lines.append(policy_text(problem, policy))
    return "\n".join(lines)
