"""The one rule that fills in what a call leaves out. docs/algorithms.md gives its reasons."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from ..problems.players import Player
from ..problems.problem import Problem
from .features import Tiles, coding_of
from .schedules import Schedule, decay, exponential, linear, visits

if TYPE_CHECKING:
    from .algorithms import Algorithm

SLIGHT_OPTIMISM = 1e-20
"""Above 0, so that untried actions come first until a reward is found, and below any reward."""
NEARLY_ONE = 0.9999

_LONG_ALPHA = exponential(0.5, 0.002)
_SHORT_ALPHA = linear(0.5, 0.005)
"""A short budget needs large steps for longer, or values have no time to spread."""
_LONG_EPSILON, _SHORT_EPSILON = linear(0.5, 0.1), linear(1, 0.1, fraction=0.5)
_ON_POLICY_EPSILON = exponential(0.3, 0.01)
_SELF_PLAY_EPSILON = linear(1, 0.3, fraction=0.5)


def rough_steps(unit: str, budget: int) -> int:
    """A guess at a budget's steps, before any episode has been seen."""
    return budget if unit == "steps" else 30 * budget


def clipped(low: int, value: float, high: int) -> int:
    return int(min(max(low, value), high))


class Draft:
    """A call whose options are being settled, in order. Its methods are their defaults."""

    def __init__(self, problem: Problem, given: dict[str, Any], kind: Algorithm) -> None:
        self.problem, self.given, self.kind = problem, given, kind
        self.values: dict[str, Any] = {}
        self.explores_otherwise = "temperature" in given or "ucb" in given
        explores = "epsilon" in given or self.explores_otherwise or kind.predicts
        self.is_recipe = "alpha" in given and explores
        """Whether it gives its own step size and exploration, and so is left as a book has it."""
        self._in_c = problem.path not in ("stepped", "agent")
        self._is_agent = problem.path == "agent"

    @property
    def budget(self) -> tuple[str, int | None]:
        unit = "steps" if self.values["episodes"] is None else "episodes"
        return unit, self.values[unit]

    @property
    def tilings(self) -> int:
        return int(self.values["features"].tilings) if self.values["features"] else 1

    @cached_property
    def _states(self) -> int:
        """Or the tiles of one tiling."""
        tiles, space = self.values["features"], self.problem.numbering[0]
        return coding_of(tiles, space).rows // self.tilings if tiles else self.problem.n_states

    @property
    def pairs(self) -> int:
        return self._states * (1 if self.kind.predicts else self.problem.n_actions)

    def features(self) -> Tiles | None:
        states, actions = self.problem.n_states, self.problem.n_actions
        if not states:
            return Tiles(1 if self.kind.needs_states else None)
        if states > checks.MAX_STATES or states * actions > checks.MAX_PAIRS:
            raise ValueError(
                f"{states:,} states × {actions:,} actions are too many for a table, which takes "
                f"{checks.MAX_STATES:,} states and {checks.MAX_PAIRS:,} pairs: narrow the ranges, "
                "leave variables out, or use features=ql.Tiles()"
            )
        return None

    @property
    def _deterministic(self) -> bool:
        """As far as C can know."""
        model = self.problem.model if self._in_c else None
        if model is None or model.reward_noise is not None:
            return False
        return len(model.outcomes.reward) == model.n_states * model.n_actions

    @cached_property
    def _horizon(self) -> float:
        gamma = self.values["gamma"]
        return 100 if gamma > 0.999 else max(100, 1 / (1 - gamma))

    @cached_property
    def _cannot_forget(self) -> bool:
        """Whether a loop that costs nothing may keep any overestimate for ever."""
        model = self.problem.model
        if self.values["gamma"] <= 0.999 or self.values["features"] or self._is_agent:
            return False
        return model is None or model.structure.has_free_loop

    def _fewer_if_costly(self, steps: float) -> int:
        return int(steps) // 4 if self.kind.costly else int(steps)

    @cached_property
    def planned_steps(self) -> int:
        unit, budget = self.budget
        return rough_steps(unit, budget or 0)

    @cached_property
    def ample_steps(self) -> int:
        if self.values["features"]:
            return self._fewer_if_costly(10**7)
        each = 1000 if self.is_recipe else round(20 * self._horizon)
        least = 10**7
        if self.problem.model and not (
            self.is_recipe or self._deterministic
        ):  # close actions take many samples to tell apart
            least = clipped(least, 40_000 * self.pairs, 4 * least)
        return self._fewer_if_costly(clipped(least, each * self.pairs, 10**9))

    def gamma(self) -> float:
        return 0.99

    def until_stable(self) -> int | None:
        return None

    def discount(self, gamma: float) -> float:
        """At γ = 1 a free loop ties with the way out, and a greedy policy may never leave it."""
        self.values["gamma"] = gamma
        unsure = gamma == 1 and "alpha" not in self.given
        return NEARLY_ONE if unsure and self._cannot_forget else gamma

    def steps(self) -> int | None:
        if "episodes" in self.given or self._is_agent:
            return None
        if self._in_c:
            return self.ample_steps
        return clipped(10**5, (100 if self.is_recipe else 1000) * self.pairs, 10**6)

    def alpha(self) -> Schedule | float:
        model = self.problem.model
        uneven = "ucb" in self.given and not (model and model.structure.continuing)
        if not self.planned_steps or self._cannot_forget or uneven:
            return visits(0.6)
        return _LONG_ALPHA if 2 * self.planned_steps >= self.ample_steps else _SHORT_ALPHA

    def epsilon(self) -> Schedule | float | None:
        if self.explores_otherwise:
            return None
        if not self.planned_steps:
            return 0.1
        # Off-policy, shared weights overestimate: by three times on CartPole, at ε = 0.1.
        if self.kind.on_policy or self.tilings > 1:
            return _ON_POLICY_EPSILON
        return _LONG_EPSILON if 2 * self.planned_steps >= self.ample_steps else _SHORT_EPSILON

    def initial_q(self) -> float | None:
        if self.is_recipe or self._is_agent:
            return 0.0
        if (model := self.problem.model) is None:
            return SLIGHT_OPTIMISM
        # An optimistic value shrinks by α(1 - γ) an update, so unlearning it takes this long.
        needed = self._fewer_if_costly(10 * self._horizon * self.pairs)
        if self.planned_steps < needed or "alpha" in self.given or self._cannot_forget:
            return SLIGHT_OPTIMISM if model.outcomes.reward.max() > 0 else 0.0
        # Rewards on the way add up to a high bound, which a state that is rarely reached would
        # keep, and lure the policy with.
        if model.structure.pays_on_the_way and not self.values["exploring_starts"]:
            return SLIGHT_OPTIMISM
        bound = model.structure.value_bound(self.values["gamma"])
        return float(np.float32(bound)) if bound < 1e30 else SLIGHT_OPTIMISM

    def restart_after(self) -> int | None:
        """Where nothing else brings the agent back to the start states."""
        limited = self.problem.time_limit or "time_limit" in self.given
        if self.is_recipe or limited or self.values["steps"] is None or self._is_agent:
            return None
        states, model = self._states, self.problem.model
        if model is None:
            return max(1000, 10 * states)
        if not model.structure.has_traps:
            return None
        return max(50, 2 * states if model.structure.continuing else 20 * states)

    def exploring_starts(self) -> bool | None:
        """Where there are no episodes, so that no return is changed by them."""
        restarts = self.values["restart_after"] and "restart_after" not in self.given
        model = self.problem.model if self._in_c else None
        return bool(restarts and model and model.structure.continuing) or None

    def lam(self) -> float:
        return 0.5

    def traces(self) -> str:
        return "replacing"

    def first_visit(self) -> bool:
        return False

    def record(self) -> tuple[str, ...] | None:
        return None

    def recall(self) -> int:
        """The book's single outcome where that is all there is; otherwise one would mislead."""
        if self._deterministic:
            return 1
        return clipped(1, 2**23 // self.pairs, 256)


class TurnsDraft(Draft):
    """For a player who takes turns. Its rivals keep exploring, so that it meets all their moves."""

    _cannot_forget = False

    @cached_property
    def ample_steps(self) -> int:
        return clipped(10**7, 0 if self.values["features"] else 100 * self.pairs, 10**9)

    def epsilon(self) -> Schedule | float | None:
        if self.explores_otherwise or self.kind.on_policy:
            return super().epsilon()
        return _SELF_PLAY_EPSILON

    def restart_after(self) -> int | None:
        return None


class RepeatedDraft(Draft):
    """For a repeated game's agent: the settings of Calvano et al., scaled to the table."""

    @property
    def _rate(self) -> float:
        """Of ε's decay. It explores each pair about 74 times, and at least for 10,000 steps."""
        return min(1e-4, 1 / (self.pairs * 2000 / 27))

    def features(self) -> Tiles | None:
        return None

    def gamma(self) -> float:
        return 0.95

    def discount(self, gamma: float) -> float:
        if gamma == 1:
            raise ValueError(f"{self.problem.name} never ends, so gamma must be below 1")
        return gamma

    def steps(self) -> int | None:
        given = self.given.get("epsilon")
        rate = (given.rate if isinstance(given, Schedule) else 0) or self._rate
        return None if "episodes" in self.given else clipped(10**7, round(400 / rate), 10**9)

    def until_stable(self) -> int | None:
        return None if self.given.keys() & {"steps", "episodes"} else 100_000

    def alpha(self) -> Schedule | float:
        return 0.15

    def epsilon(self) -> Schedule | float | None:
        steps = self.values["steps"] or self.values["episodes"] * self.values["time_limit"]
        return None if self.explores_otherwise else decay(max(self._rate, 10 / steps))

    def initial_q(self) -> float | None:
        """They follow from the payoffs."""
        return None

    def restart_after(self) -> int | None:
        return None


def draft_for(problem: Problem, algorithm: Any, kind: Algorithm) -> type[Draft]:
    if kind.predicts and problem.path == "agent":
        raise ValueError(
            f"{algorithm} is for ql.predict: to predict here, give the agent one action"
        )
    if not isinstance(problem, Player):
        return kind.draft
    if kind.predicts or not kind.discounts:
        raise ValueError(f"{algorithm} is not for a game's agents: choose another algorithm")
    return RepeatedDraft if problem.repeated else TurnsDraft
