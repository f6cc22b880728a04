"""The defaults for what a call leaves out. docs/training.md gives their reasons."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from .._support import checks
from .._support.native import Array
from ..problems.games.players import Player
from ..problems.problem import Problem
from .features import Sparse, Tiles, coding_of
from .options import NEARLY_ONE, Settings
from .schedules import SMALL_ALPHA, Schedule, exponential, visits

_NOT_THE_LEARNERS = {
    "gamma",
    "time_limit",
    "restart_after",
    "exploring_starts",
    "parameters",
    "record",
}


MOST_DENSE_PAIRS = 2**24
"""Past this, 64 MB for each table, a problem without a model rarely meets most of its states."""


def is_vast(problem: Problem) -> bool:
    """Returns whether a dense table would be wasteful."""
    tabled = problem.model is not None or problem.rules is not None
    return not tabled and problem.n_states * problem.n_actions > MOST_DENSE_PAIRS


def rough_steps(unit: str, budget: int) -> int:
    """Returns a guess at a budget's steps, before any episode has been seen."""
    return budget if unit == "steps" else 30 * budget


def clipped(low: int, value: float, high: int) -> int:
    return int(min(max(low, value), high))


def default_algorithm(problem: Problem, given: Mapping[str, object]) -> str:
    """A call that only describes a finite problem gets the method that needs the fewest steps."""
    alone = problem.has_environment and not isinstance(problem, Player)
    named = given.keys() - (() if isinstance(given.get("features"), Tiles) else ["features"])
    fits = problem.steps_in_python or not is_vast(problem)  # Its counts take 20 times Q's memory.
    counts = alone and problem.n_states and fits and named <= _NOT_THE_LEARNERS
    return "certainty_equivalence" if counts else "q_learning"


class Defaults:
    """An option's default is the attribute or the method of its name, and otherwise None."""

    ties, planning_steps, theta, eta = "random", 5, 0.0, 0.1
    gamma, lam, traces = 0.99, 0.5, "replacing"

    minds_free_loops = True
    """Whether a loop that costs nothing can keep the method's overestimates for ever."""

    def __init__(self, problem: Problem, given: Mapping[str, object], settled: Settings) -> None:
        """`settled` has the options that have been settled so far."""
        self.problem, self.given, self.settled, self.kind = problem, given, settled, settled.kind
        self.explores_otherwise = "temperature" in given or "ucb" in given
        self._has_own_way = "epsilon" in given or self.explores_otherwise or self.kind.predicts
        self.as_in_a_book = "alpha" in given and self._has_own_way
        """A call that gives its own step size and exploration gets no help that a book lacks."""

    @cached_property
    def _states(self) -> int:
        """The number of states, or of the tiles of one tiling."""
        if tiles := self.settled.tiles:
            return coding_of(tiles, self.problem.numbering[0]).rows // self.settled.tilings
        return MOST_DENSE_PAIRS // self.problem.n_actions if self.vast else self.problem.n_states

    @property
    def vast(self) -> bool:
        """Whether the number of states that are declared says nothing of how many will be met."""
        return self.settled.sparse and is_vast(self.problem)

    @property
    def pairs(self) -> int:
        return self._states * (1 if self.kind.predicts else self.problem.n_actions)

    @property
    def _deterministic(self) -> bool:
        model = self.problem.model
        if model is None or not self.problem.runs_in_c or model.reward_noise is not None:
            return False
        return len(model.outcomes.reward) == model.n_states * model.n_actions

    @property
    def _horizon(self) -> float:
        gamma = self.settled.gamma
        return 100 if gamma > 0.999 else max(100, 1 / (1 - gamma))

    def _cannot_forget(self, gamma: float) -> bool:
        """Returns whether a loop that costs nothing may keep an overestimate for ever."""
        if gamma <= 0.999 or self.settled.tiles or not self.problem.has_environment:
            return False
        model = self.problem.model
        return self.minds_free_loops and (model is None or model.structure.has_free_loop)

    def _fewer_if_costly(self, steps: float) -> int:
        """A step that updates many cells takes longer, and teaches more."""
        costly = self.kind.plans or ("lam" in self.kind.options and not self.kind.predicts)
        return int(steps) // 4 if costly else int(steps)

    @property
    def planned_steps(self) -> int:
        return rough_steps(self.settled.unit, self.settled.episodes or self.settled.steps or 0)

    @cached_property
    def ample_steps(self) -> int:
        if self.settled.tiles or self.vast:
            return self._fewer_if_costly(2 * 10**7 if self.vast else 10**7)
        each = 1000 if self.as_in_a_book else round(20 * self._horizon)
        return self._fewer_if_costly(clipped(10**7, each * self.pairs, 10**9))

    def checked_gamma(self, gamma: float) -> float:
        """At γ = 1 a free loop ties with the way out, and a greedy policy may never leave it."""
        unsure = gamma == 1 and "alpha" not in self.given
        return NEARLY_ONE if unsure and self._cannot_forget(gamma) else gamma

    def features(self) -> Tiles | Sparse | None:
        if not self.problem.n_states:
            return Tiles(1 if self.kind.needs_states else None)
        by_state = self.problem.n_numbered and np.ndim(self.given.get("initial_q", 0))  # type: ignore[arg-type]
        # An agent's owner numbers its states, and may look them up in q.
        fits = 0 < self.problem.n_numbered * self.problem.n_actions <= checks.MAX_PAIRS
        by_state = by_state or (fits and not self.problem.has_environment)
        return Sparse() if is_vast(self.problem) and not by_state else None

    def steps(self) -> int | None:
        if "episodes" in self.given or not self.problem.has_environment:
            return None
        if not self.problem.steps_in_python:
            return self.ample_steps
        each = 100 if self.as_in_a_book else 1000
        return 2 * 10**5 if self.vast else clipped(10**5, each * self.pairs, 10**6)

    def time_limit(self) -> int:
        return self.problem.episode_cap

    def restart_after(self) -> int | None:
        """Restarts are for where nothing else brings the agent back to the start states."""
        limited = self.problem.time_limit or "time_limit" in self.given
        if self.as_in_a_book or limited or self.settled.steps is None:
            return None
        model = self.problem.model
        return max(100, 10 * self._states) if model is None or model.structure.has_traps else None

    def parameters(self) -> Mapping[str, float] | None:
        return self.problem.parameters or None

    @cached_property
    def _lasting_rewards(self) -> Array:
        """The rewards of a model that never ends, to which a constant can be added; or else 0."""
        model = self.problem.model
        if model is None or "alpha" in self.given or self.settled.gamma == 1:
            return np.zeros(1)
        facts = model.structure
        return facts.reward[facts.usable] if facts.continuing else np.zeros(1)

    def alpha(self) -> Schedule | float:
        """It falls to 0.3 / √n, where n is how often the budget can try each pair."""
        if not self.planned_steps or self._cannot_forget(self.settled.gamma):
            return visits(0.6)
        end = min(max(0.002, 0.3 * math.sqrt(self.pairs / self.planned_steps)), 0.1)
        # Below SMALL_ALPHA each value keeps its rounding error, which a large offset calls for.
        offset = abs(self.initial_q() or 0) > 10**4 * np.ptp(self._lasting_rewards)
        return exponential(0.5, 0.9 * SMALL_ALPHA if offset else round(end, 4))

    def epsilon(self) -> Schedule | float | None:
        if self.explores_otherwise:
            return None
        return exponential(0.3, 0.01) if self.planned_steps else 0.1

    def explore_for(self) -> int | None:
        rule, budget = self.settled.rule, self.settled.episodes or self.settled.steps or 0
        # Shared weights can diverge when they learn from actions so far off their policy.
        takes_none = isinstance(self.problem, Player) or self.settled.tilings > 1
        if self._has_own_way or takes_none or (rule and rule.chooses):
            return None
        # An on-policy method learns the explorer's own values, which it then has to unlearn.
        return budget // (10 if self.kind.on_policy else 3) or None

    def initial_q(self) -> float | None:
        """Where nothing ends, it is the worth of the mean reward, so that an offset cancels."""
        mean = math.fsum(self._lasting_rewards.flat) / len(self._lasting_rewards)
        value = mean and mean / (1 - self.settled.gamma)
        return float(np.float32(value)) if abs(value) < 1e30 else 0.0

    def first_visit(self) -> bool:
        return False

    def recall(self) -> int:
        """The book keeps one outcome, which misleads unless a pair has only one."""
        return (
            1 if self._deterministic else 8 if self.vast else clipped(1, 2**23 // self.pairs, 256)
        )
