"""The defaults for what a call leaves out. docs/algorithms.md gives their reasons."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ..problems.problem import Problem
from .features import Tiles, coding_of
from .options import NEARLY_ONE, Settings
from .schedules import Schedule, exponential, linear, visits

SLIGHT_OPTIMISM = 1e-20
"""Above 0, so that untried actions come first until a reward is found, and below any reward."""

_LONG_ALPHA = exponential(0.5, 0.002)
_SHORT_ALPHA = linear(0.5, 0.005)
"""A short budget needs large steps for longer, or values have no time to spread."""
_LONG_EPSILON, _SHORT_EPSILON = linear(0.5, 0.1), linear(1, 0.1, fraction=0.5)
_ON_POLICY_EPSILON = exponential(0.3, 0.01)


def rough_steps(unit: str, budget: int) -> int:
    """Returns a guess at a budget's steps, before any episode has been seen."""
    return budget if unit == "steps" else 30 * budget


def clipped(low: int, value: float, high: int) -> int:
    return int(min(max(low, value), high))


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
        explores = "epsilon" in given or self.explores_otherwise or self.kind.predicts
        self.as_in_a_book = "alpha" in given and explores
        """A call that gives its own step size and exploration gets no help that a book lacks."""
        self._model_in_c = problem.model if problem.runs_in_c else None

    @cached_property
    def _states(self) -> int:
        """The number of states, or of the tiles of one tiling."""
        if tiles := self.settled.features:
            return coding_of(tiles, self.problem.numbering[0]).rows // self.settled.tilings
        return self.problem.n_states

    @property
    def pairs(self) -> int:
        return self._states * (1 if self.kind.predicts else self.problem.n_actions)

    @property
    def _deterministic(self) -> bool:
        if (model := self._model_in_c) is None or model.reward_noise is not None:
            return False
        return len(model.outcomes.reward) == model.n_states * model.n_actions

    @property
    def _horizon(self) -> float:
        gamma = self.settled.gamma
        return 100 if gamma > 0.999 else max(100, 1 / (1 - gamma))

    def _cannot_forget(self, gamma: float) -> bool:
        """Returns whether a loop that costs nothing may keep an overestimate for ever."""
        if gamma <= 0.999 or self.settled.features or not self.problem.has_environment:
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
        if self.settled.features:
            return self._fewer_if_costly(10**7)
        each, least = 1000 if self.as_in_a_book else round(20 * self._horizon), 10**7
        # Under noise, it takes many samples to tell close actions apart.
        if self.problem.model and not (self.as_in_a_book or self._deterministic):
            least = clipped(least, 40_000 * self.pairs, 4 * least)
        return self._fewer_if_costly(clipped(least, each * self.pairs, 10**9))

    def discount(self, gamma: float) -> float:
        """At γ = 1 a free loop ties with the way out, and a greedy policy may never leave it."""
        unsure = gamma == 1 and "alpha" not in self.given
        return NEARLY_ONE if unsure and self._cannot_forget(gamma) else gamma

    def features(self) -> Tiles | None:
        return None if self.problem.n_states else Tiles(1 if self.kind.needs_states else None)

    def steps(self) -> int | None:
        if "episodes" in self.given or not self.problem.has_environment:
            return None
        if self.problem.runs_in_c:
            return self.ample_steps
        return clipped(10**5, (100 if self.as_in_a_book else 1000) * self.pairs, 10**6)

    def time_limit(self) -> int:
        return self.problem.episode_cap

    def restart_after(self) -> int | None:
        """Restarts are for where nothing else brings the agent back to the start states."""
        limited = self.problem.time_limit or "time_limit" in self.given
        if self.as_in_a_book or limited or self.settled.steps is None:
            return None
        if (model := self.problem.model) is None:
            return max(1000, 10 * self._states)
        if not model.structure.has_traps:
            return None
        return max(50, (2 if model.structure.continuing else 20) * self._states)

    def exploring_starts(self) -> bool | None:
        """They are used only where there are no episodes, so that they change no return."""
        restarts = self.settled.restart_after and "restart_after" not in self.given
        return bool(restarts and self._model_in_c and self._model_in_c.structure.continuing) or None

    def parameters(self) -> Mapping[str, float] | None:
        return self.problem.parameters or None

    def alpha(self) -> Schedule | float:
        model = self.problem.model
        uneven = "ucb" in self.given and not (model and model.structure.continuing)
        if not self.planned_steps or self._cannot_forget(self.settled.gamma) or uneven:
            return visits(0.6)
        return _LONG_ALPHA if 2 * self.planned_steps >= self.ample_steps else _SHORT_ALPHA

    def epsilon(self) -> Schedule | float | None:
        if self.explores_otherwise:
            return None
        if not self.planned_steps:
            return 0.1
        # Off-policy, shared weights overestimate: by three times on CartPole, at ε = 0.1.
        if self.kind.on_policy or self.settled.tilings > 1:
            return _ON_POLICY_EPSILON
        return _LONG_EPSILON if 2 * self.planned_steps >= self.ample_steps else _SHORT_EPSILON

    def initial_q(self) -> float | None:
        if self.as_in_a_book or not self.problem.has_environment:
            return 0.0
        if (model := self.problem.model) is None:
            return SLIGHT_OPTIMISM
        # An optimistic value shrinks by α(1 - γ) an update, so unlearning it takes this long.
        needed, gamma = self._fewer_if_costly(10 * self._horizon * self.pairs), self.settled.gamma
        if self.planned_steps < needed or "alpha" in self.given or self._cannot_forget(gamma):
            return SLIGHT_OPTIMISM if model.outcomes.reward.max() > 0 else 0.0
        # Rewards on the way add up to a high bound. A state that is rarely reached would keep that
        # value, and lure the policy with it.
        if model.structure.pays_on_the_way and not self.settled.exploring_starts:
            return SLIGHT_OPTIMISM
        bound = model.structure.value_bound(gamma)
        return float(np.float32(bound)) if bound < 1e30 else SLIGHT_OPTIMISM

    def first_visit(self) -> bool:
        return False

    def recall(self) -> int:
        """The book keeps one outcome, which misleads unless a pair has only one."""
        return 1 if self._deterministic else clipped(1, 2**23 // self.pairs, 256)
