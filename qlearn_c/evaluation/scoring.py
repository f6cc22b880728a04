"""How good a greedy policy is: exactly where there is a model, and otherwise by sampling."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array, lib
from .._support.progress import Tick, silently
from ..engine.batch import Batch
from ..exact import evaluation
from ..exact.optimum import optimum
from ..problems.interface import DEFAULT_CAP
from ..problems.learned import Learned
from ..problems.models.listed import ProblemList
from ..problems.models.mdp import MDP
from ..problems.problem import Problem
from .episodes import FIRST_HORIZON
from .match import Match, Plays
from .policies import of_learned

FEWEST_EPISODES, _MOST_EPISODES = 100, 2**20
_MOST_EFFORT = 2**28
"""About a second. A policy that lingers on a large problem takes far more, and is sampled."""
_SAMPLED_STEPS = 2**24
"""The steps for which a run's policy is sampled on a model."""


class Performance(NamedTuple):
    """How greedy policies perform. Each field has an entry for each run."""

    returns: Array
    rates: Array
    """The reward per step."""
    truncated: Array
    goals: Array
    efforts: Array
    """What it cost, in units of a few nanoseconds."""
    ended: Array
    """Whether the environment itself was seen to end an episode, if it was sampled."""
    error: Array
    """The standard error of `returns`: 0 if exact, NaN if unknown."""
    steps: Array
    """How many were sampled."""
    capped: Array
    """The fraction of episodes that reached our cap, and not the environment's own limit."""
    unknown: Array
    """The fraction of the sampled steps in states that a sparse table never met."""


def is_per_step(batch: Batch, found: Performance | None = None) -> bool:
    """Whether nothing ends an episode. Without a model, that is as far as has been seen."""
    if batch.problem.never_ends:
        return True
    if (model := batch.problem.model) is not None:
        return evaluation.is_per_step(model, batch.settings.limit_on(model))
    return batch.unlimited and not batch.ended().any() and not (found and found.ended.any())


def exact_performance(batch: Batch, runs: slice, tick: Tick, most: float = np.inf) -> Performance:
    models, policies = batch.problem.models, batch.learner().values(runs).argmax(axis=2)
    assert models is not None
    cap, which = batch.settings.time_limit, batch.learner().problem_index(runs)
    found = evaluation.evaluate_checked(models, policies, cap, tick, most, which)
    ended, error, steps, unknown = np.zeros((4, len(policies)))
    return Performance(*found, ended, error, steps, found.truncated.copy(), unknown)


def episodes_wanted(count: Any, taken: Any, steps: Any, episodes: int = FEWEST_EPISODES) -> Any:
    """Returns how many episodes to have played next, after `count` have taken so many steps.

    The aim is at least so many steps and whole episodes, unless those take three times the steps.
    """
    enough = taken >= np.where(count >= episodes, steps, 3 * steps)
    wanted = np.maximum(episodes, np.ceil(count * steps / taken)).astype(np.int64)
    return np.where(enough, count, np.minimum(np.minimum(wanted, 2 * count), _MOST_EPISODES))


def sample(match: Match, steps: int, episodes: int, tick: Tick) -> Plays:
    plays = match.play(range(1), tick)
    while True:
        count, taken = plays.lengths.size, int(plays.lengths.sum())
        if not (more := range(count, int(episodes_wanted(count, taken, steps, episodes)))):
            return plays
        plays = plays.followed_by(match.play(more, tick))


def steps_to_sample(batch: Batch, runs: int | slice = slice(None)) -> Any:
    """Without a model, they are in proportion to each run's training."""
    in_c = not batch.problem.steps_in_python
    least, most = (20_000, 2**21 // batch.shapes.tilings) if in_c else (5000, 20_000)
    return np.clip(batch.runs["steps"][runs] // 4, least, most).astype(np.int64)


def standard_error(returns: Array) -> Array:
    """Returns that of the mean over the first axis."""
    count = len(returns)
    return np.asarray(np.sqrt(returns.var(axis=0) / (count - 1 if count > 1 else np.nan)))


def _sampled_performance(
    batch: Batch, problem: Problem, learned: Learned, index: int, number: int, seed: int, tick: Tick
) -> Performance:
    """Returns one run's performance, which depends on no other run."""
    settings = batch.shapes.by_group[int(batch.runs["setting"][index])]
    cap = settings.time_limit
    cost = 4000 if problem.steps_in_python else 4 * batch.shapes.tilings
    steps = int(steps_to_sample(batch, index)) if problem.model is None else _SAMPLED_STEPS
    if isinstance(problem, ProblemList):
        problem = problem[number % len(problem)]
    policy = of_learned(learned.of_runs(slice(index, index + 1)), problem)
    untested = problem.model is None and batch.unlimited and not batch.ended(index)
    for horizon in (FIRST_HORIZON, cap) if untested else (cap,):
        match = Match(problem, [policy], seed, [number], horizon, settings.parameters)
        plays = sample(match, steps, FEWEST_EPISODES, tick)
        if not (ended := (plays.terminated | (plays.lengths < horizon)).any()):
            break

    returns, taken, stopped = plays.returns[0, :, 0], plays.lengths.sum(), plays.terminated
    goals = problem.grid.goals[plays.last[stopped] - lib.QL_TERMINATED].sum() if problem.grid else 0
    return Performance(
        returns=returns.mean() * (cap / horizon),
        rates=returns.sum() / taken,
        truncated=1 - stopped.mean(),
        goals=np.asarray(goals / len(returns)),
        efforts=cost * taken,
        ended=np.asarray(ended and problem.model is None),
        error=standard_error(returns),
        steps=taken,
        capped=(~stopped & (plays.lengths == horizon)).mean(),
        unknown=plays.unknown_steps / taken,
    )


def performance(
    batch: Batch, runs: range, numbers: Sequence[int], seed: int, tick: Tick
) -> Performance:
    """Of some of the batch's runs, whose random numbers are chosen by `numbers`."""
    problem: Problem | None = batch.problem.models
    if problem is None:
        found = Performance(*np.full((len(Performance._fields), len(runs)), np.nan))
        problem = batch.problem.apart()
    else:
        found = exact_performance(batch, slice(runs.start, runs.stop), tick, _MOST_EFFORT)
    if not (unknown := np.flatnonzero(np.isnan(found.returns)).tolist()):
        return found
    learned = batch.learner().learned(True)
    for k in unknown:

        def overall(_: float, effort: int, k: int = k) -> None:
            tick(k / len(runs), effort)

        overall(0, 0)
        sampled = _sampled_performance(batch, problem, learned, runs[k], numbers[k], seed, overall)
        for column, value in zip(
            found,
            sampled._replace(efforts=np.nansum([found.efforts[k], sampled.efforts])),
            strict=True,
        ):
            column[k] = value
    return found


class Optimum:
    """What can be reached on a model, or on each of a list. Each figure is found once."""

    def __init__(self, models: MDP | ProblemList, gamma: float | None, limit: int | None) -> None:
        """Without a gamma, the policy that is optimal has the best average reward."""
        self._models, self._gamma, self._limit = models, gamma, limit
        self._found: dict[str, Any] = {}
        self.unbounded: str | None = None
        """Why no policy is optimal, once that is known."""

    def _by_problem(self, values: Array) -> object:
        return values if isinstance(self._models, ProblemList) else float(values[0])

    def of_policy(self, tick: Tick = silently) -> Any:
        """The return of the policy that is optimal at this γ, or None if none is."""
        mdp, count = self._models.model, self._models.n_problems
        if "policy" not in self._found:
            try:
                policy = optimum(mdp, self._gamma, tick, problems=count).policy.reshape(count, -1)
            except ValueError as error:
                self._found["policy"], self.unbounded = None, str(error)
            else:
                self._found["policy"] = self._worth(policy, tick)
        return self._found["policy"]

    def of_random(self, tick: Tick = silently) -> Any:
        """The return of the policy that takes every allowed action equally often."""
        if "random" not in self._found:
            allowed = self._models.model.structure.allowed
            chances = allowed / allowed.sum(axis=1, keepdims=True)
            shape = self._models.n_problems, -1, allowed.shape[1]
            self._found["random"] = self._worth(chances.reshape(shape), tick)
        return self._found["random"]

    def _worth(self, policies: Array, tick: Tick) -> object:
        cap, which = self._limit or DEFAULT_CAP, np.arange(len(policies))
        found = evaluation.evaluate_checked(self._models, policies, cap, tick, which=which)
        per_step = evaluation.is_per_step(self._models.model, self._limit)
        return self._by_problem(found.rates if per_step else found.returns)

    def upper_bound(self, tick: Tick = silently) -> Any:
        if "bound" not in self._found:
            self._found["bound"] = evaluation.upper_bounds(self._models, self._limit, tick)
        return self._by_problem(self._found["bound"])

    def __reduce__(self) -> tuple[object, ...]:
        return Optimum, (self._models, self._gamma, self._limit)


def falls_short(optimal: Any, bound: Any) -> bool:
    """Whether the optimal policy's return is more than 1% below the bound, on average."""
    if optimal is None:
        return True
    optimal, bound = np.mean(optimal), np.mean(bound)
    return bool(optimal < bound - 0.01 * abs(bound) - 1e-12 * abs(optimal))


class _Pair(NamedTuple):
    learned: Any
    """The greedy policy's return: a float, or one for each run."""
    optimal: Any
    """Of the policy that is optimal at the run's γ; None without a model, or if none is.
    For a list of problems, it has one for each."""


class Score(_Pair):
    """Expected returns of an episode, undiscounted and within the time limit."""

    per_step = False
    """Whether the problem never ends, so that these are rewards per step."""
    error: Any = 0.0
    """The standard error of `learned`: 0 where it is exact, and NaN where it is unknown."""
    unknown: Any = 0.0
    """The share of the steps in states that a sparse table never met, where it had to guess."""
    _best: Optimum | None = None

    @classmethod
    def of(
        cls,
        found: object,
        error: object,
        per_step: bool,
        best: Optimum | None,
        tick: Tick,
        unknown: object = 0.0,
    ) -> Score:
        score = cls(found, best and best.of_policy(tick))
        score.per_step, score.error, score._best = per_step, error, best
        score.unknown = unknown
        return score

    @cached_property
    def upper_bound(self) -> Any:
        """The most that any policy earns on this measure, whatever γ; None without a model."""
        return None if self._best is None else self._best.upper_bound()

    def __repr__(self) -> str:
        shown = {"learned": self.learned, "optimal": self.optimal}
        if self.upper_bound is not None and falls_short(self.optimal, self.upper_bound):
            shown["upper_bound"] = self.upper_bound
        if np.any(self.error):
            shown["error"] = self.error
        if np.any(self.unknown):
            shown["unknown"] = self.unknown
        if self.per_step:
            shown["per_step"] = True
        return f"Score({', '.join(f'{name}={value!r}' for name, value in shown.items())})"
