"""Every hyperparameter of a run: its meaning, its default and its limits."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.native import lib
from ..problems.conversion import Problem
from ..problems.mdp import MDP
from .schedules import UNITS, Schedule, exponential, linear


class Algorithm(NamedTuple):
    rule: int
    """Its bootstrap, from csrc/engine/rules.h."""
    on_policy: bool = False
    traces: bool = False
    plans: bool = False


ALGORITHMS = {
    "q_learning": Algorithm(lib.QL_MAX),
    "sarsa": Algorithm(lib.QL_SARSA, on_policy=True),
    "expected_sarsa": Algorithm(lib.QL_EXPECTED, on_policy=True),
    "double_q": Algorithm(lib.QL_DOUBLE),
    "q_lambda": Algorithm(lib.QL_MAX, traces=True),
    "sarsa_lambda": Algorithm(lib.QL_SARSA, on_policy=True, traces=True),
    "dyna_q": Algorithm(lib.QL_MAX, plans=True),
}

SMALL_ALPHA = 1e-3
"""Below this, a step can vanish in float32's rounding, so each cell carries its residue."""
MAX_PLANNING_CELLS = 4_000_000
"""Planning steps × actions. C cannot be interrupted within a step."""

_LONG_ALPHA = exponential(0.5, 0.005)
_SHORT_ALPHA = linear(0.5, 0.005)
"""A short budget needs large steps for longer, or values have no time to spread."""
_OFF_POLICY_EPSILON = linear(1, 0.2, fraction=0.5)
_ON_POLICY_EPSILON = exponential(0.3, 0.01)


@dataclass(frozen=True)
class Settings:
    """What a run was asked to do, with all defaults filled in. None means "does not apply"."""

    algorithm: str
    unit: str
    """What the budget counts: "steps" or "episodes"."""
    budget: int
    """For each run, as first given. A resume may go past it."""
    alpha: Schedule
    """The step size."""
    gamma: float
    """The discount."""
    epsilon: Schedule | None
    """The chance of an evenly random action."""
    temperature: Schedule | None
    """Of softmax exploration, which then replaces epsilon."""
    time_limit: int
    """Steps after which an episode is truncated."""
    lam: float | None
    """λ: traces fade by γλ each step."""
    traces: str | None
    """ "replacing" or "accumulating"."""
    planning_steps: int | None
    """Dyna's updates from its model after each real step."""
    recall: int | None
    """How many of each pair's latest outcomes Dyna's model keeps and samples from."""

    @property
    def kind(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @property
    def exploration(self) -> Schedule:
        schedule = self.temperature or self.epsilon
        assert schedule is not None
        return schedule

    @property
    def counts_visits(self) -> bool:
        return self.alpha.kind == "visits"

    @property
    def carries_residue(self) -> bool:
        low, high = sorted((self.alpha.start, self.alpha.end))
        return self.counts_visits or (low < SMALL_ALPHA and high > 0)

    def trace_room(self, cells: int) -> int:
        """At most this many traces are heavy enough for C to keep."""
        fade = self.gamma * (self.lam or 0)
        if fade > 0.9999:
            return cells
        lifetime = math.log((1 - fade) / lib.QL_TRACE_RANGE) / math.log(fade) if fade else 0
        return min(cells, int(1.01 * lifetime) + 2)

    @property
    def family(self) -> tuple[Any, ...]:
        """Runs can share a batch, and so a vector, if they agree on this."""
        return (
            (self.algorithm, self.unit, self.budget, self.time_limit, self.traces, self.recall),
            (self.temperature is None, self.counts_visits, self.carries_residue),
        )

    def options(self) -> dict[str, Any]:
        """The arguments of `train` that give these settings."""
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        named = {named.pop("unit"): named.pop("budget"), **named}
        return {name: value for name, value in named.items() if value is not None}


def budget_of(steps: Any, episodes: Any) -> tuple[str, int] | None:
    if steps is not None and episodes is not None:
        raise ValueError("give steps or episodes, not both")
    for unit, amount in zip(UNITS, (steps, episodes), strict=True):
        if amount is not None:
            return unit, checks.integer(unit, amount, 1)
    return None


def rough_steps(unit: str, budget: int) -> int:
    """A guess at a budget's steps, before any episode has been seen."""
    return budget if unit == "steps" else 30 * budget


def _default_steps(problem: Problem, kind: Algorithm) -> int:
    pairs = problem.n_states * problem.n_actions
    if not isinstance(problem, MDP):
        return min(max(100_000, 100 * pairs), 1_000_000)
    steps = min(max(10_000_000, 1000 * pairs), 1_000_000_000)
    return steps // 4 if kind.traces or kind.plans else steps


def _default_recall(problem: Problem) -> int:
    """The book's single outcome where that is all there is; with chance, it would mislead."""
    cells = problem.n_states * problem.n_actions
    if isinstance(problem, MDP) and problem.reward_noise is None:
        chancy = len(problem.outcomes.reward) > cells
    else:
        chancy = True
    return max(1, min(256, 2**23 // cells)) if chancy else 1


def _schedule(name: str, given: Any, high: float, unit: str, budget: int) -> Schedule:
    if not isinstance(given, Schedule):
        if callable(given):
            raise TypeError(f"{name} must be a number or a schedule, such as ql.linear(1, 0.1)")
        value = checks.real(name, given, 0, high)
        return Schedule("constant", value, value)
    if given.kind == "visits" and name != "alpha":
        raise ValueError(f"only alpha can follow visits: give {name} another schedule")
    checks.real(name, max(given.start, given.end), 0, high)
    return given.fixed(unit, budget)


def _only_for(applies: bool, algorithms: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and not applies:
            raise ValueError(f"{name} applies only to {algorithms}: choose that, or leave it out")


def _time_limit(problem: Problem, given: Any) -> int:
    if given is None:
        return problem.episode_cap
    limit = checks.integer("time_limit", given, 1)
    if not isinstance(problem, MDP) and limit > (problem.time_limit or limit):
        raise ValueError(
            f"{problem.name} is stepped and truncates itself after {problem.time_limit} steps: "
            f"for more, use gymnasium.make(..., max_episode_steps={limit})"
        )
    return limit


def resolve(
    problem: Problem,
    *,
    algorithm: Any = "q_learning",
    steps: Any = None,
    episodes: Any = None,
    alpha: Any = None,
    gamma: Any = 0.99,
    epsilon: Any = None,
    temperature: Any = None,
    time_limit: Any = None,
    lam: Any = None,
    traces: Any = None,
    planning_steps: Any = None,
    recall: Any = None,
) -> Settings:
    """Checks `train`'s arguments and fills in the defaults."""
    kind = ALGORITHMS[checks.one_of("algorithm", algorithm, ALGORITHMS)]
    ample = _default_steps(problem, kind)
    budget = budget_of(steps, episodes) or ("steps", ample)
    if alpha is None:
        alpha = _SHORT_ALPHA if 2 * rough_steps(*budget) < ample else _LONG_ALPHA
    _only_for(kind.traces, "q_lambda and sarsa_lambda", lam=lam, traces=traces)
    _only_for(kind.plans, "dyna_q", planning_steps=planning_steps, recall=recall)

    if temperature is None:
        default = _ON_POLICY_EPSILON if kind.on_policy else _OFF_POLICY_EPSILON
        epsilon = _schedule("epsilon", default if epsilon is None else epsilon, 1, *budget)
    elif epsilon is not None:
        raise ValueError("give epsilon for ε-greedy or temperature for softmax, not both")
    else:
        temperature = _schedule("temperature", temperature, checks.MAX_FLOAT32, *budget)
    if kind.traces:
        lam = checks.real("lam", 0.5 if lam is None else lam, 0, 1)
        traces = "replacing" if traces is None else traces
        checks.one_of("traces", traces, ("replacing", "accumulating"))
    if kind.plans:
        planning_steps = 5 if planning_steps is None else planning_steps
        most = MAX_PLANNING_CELLS // problem.n_actions
        planning_steps = checks.integer("planning_steps", planning_steps, 0, most)
        recall = _default_recall(problem) if recall is None else recall
        recall = checks.integer("recall", recall, 1, 2**20)
    return Settings(
        str(algorithm),
        *budget,
        alpha=_schedule("alpha", alpha, 1, *budget),
        gamma=checks.real("gamma", gamma, 0, 1),
        epsilon=epsilon,
        temperature=temperature,
        time_limit=_time_limit(problem, time_limit),
        lam=lam,
        traces=traces,
        planning_steps=planning_steps,
        recall=recall,
    )


def starting_values(problem: Problem, given: Any, runs: int | None = None) -> Any:
    """`initial_q` as float32: one number, a table, or with `runs` a table for each run."""
    if isinstance(given, int | float):
        return np.float32(checks.real("initial_q", given))
    table = (problem.n_states, problem.n_actions)
    shapes = [(), table, *([(runs, *table)] if runs else [])]
    values = checks.numeric("initial_q", getattr(given, "values", given))
    if values.shape not in shapes:
        allowed = " or ".join(map(str, shapes[1:]))
        raise ValueError(f"initial_q must be a number or have shape {allowed}, got {values.shape}")
    if isinstance(problem, MDP) and problem.mask is not None and values.ndim:
        values = np.where(problem.mask, values, 0)
    return checks.finite("initial_q", values).astype(np.float32, order="C") + np.float32(0)
