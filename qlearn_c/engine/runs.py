"""The parts that count: each run's place in its budget and episode, and what it earned."""

from __future__ import annotations

from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.native import Array, lib
from .defaults import Draft
from .parts import Option, Part, Plan, per_run

if TYPE_CHECKING:
    from .batch import Batch


def _amount(name: str, given: Any, draft: Draft) -> int:
    if "steps" in draft.given and "episodes" in draft.given:
        raise ValueError("give steps or episodes, not both")
    if name == "episodes" and draft.problem.path == "game" and "time_limit" not in draft.given:
        raise ValueError(f"{draft.problem.name} never ends: give steps, or a time_limit too")
    return checks.integer(name, given, 1)


def _gamma(name: str, given: Any, draft: Draft) -> float:
    return draft.discount(checks.real(name, given, 0, 1))


def _time_limit(name: str, given: Any, draft: Draft) -> int:
    limit, problem = checks.integer(name, given, 1), draft.problem
    if problem.path == "stepped" and limit > (problem.time_limit or limit):
        raise ValueError(
            f"{problem.name} is stepped and truncates itself after {problem.time_limit} steps: "
            f"for more, use gymnasium.make(..., max_episode_steps={limit})"
        )
    return limit


def _first_cap(plan: Plan) -> int:
    """Without a model, default restarts wait until one episode has run to the time limit."""
    waits = plan.problem.model is None and "restart_after" in plan.first.defaults
    return plan.first.time_limit if waits else plan.first.training_cap


def _seeded(words: Array, plan: Plan) -> Any:
    return words.any(axis=1)


@dataclass(eq=False)
class Runs(Part):
    options = (
        Option(
            "gamma",
            "the discount, from 0 to 1 (default 0.99, or 0.95 in a repeated game)",
            "real",
            _gamma,
            methodcaller("gamma"),
        ),
        Option(
            "steps", "each run's budget, in steps", "count", _amount, methodcaller("steps"), True
        ),
        Option("episodes", "each run's budget, in episodes", "count", _amount, shared=True),
        Option(
            "time_limit",
            "steps after which an episode is truncated, in place of the problem's own",
            "count",
            _time_limit,
            lambda draft: draft.problem.episode_cap,
            shared=True,
        ),
        Option(
            "restart_after",
            "steps after which training goes back to a start state; scores take no notice",
            "count",
            lambda name, given, _: checks.integer(name, given, 1),
            methodcaller("restart_after"),
            shared=True,
        ),
    )

    runs: Array = per_run(
        "struct ql_run",
        step_random=_seeded,
        event_random=_seeded,
        steps=lambda steps, plan: steps <= checks.MAX_COUNT,
        state=lambda state, plan: state < plan.table[0],
        action=lambda a, plan: (a < plan.table[1]) | (a == lib.QL_NO_ACTION),
        setting=lambda index, plan: index < len(plan.settings),
    )
    curve: Array = per_run("struct ql_bin", lambda plan: (plan.bins,))

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return True

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {
            "states": plan.table[0],
            "actions": plan.table[1],
            "cap": _first_cap(plan),
            "later_cap": plan.first.training_cap,
            "by_episodes": plan.first.unit == "episodes",
            "bins": plan.bins,
        }

    def check(self, batch: Batch) -> dict[str, Any]:
        steps, start = self.runs["steps"], self.runs["episode_start"]
        later = (self.runs["episodes"] > 0) & (self.runs["ended"] == 0)
        cap = np.where(later, batch.plan.first.training_cap, _first_cap(batch.plan)).astype("u8")
        return {
            "a run is past its budget": batch.spent <= batch.edges[-1],
            "a run has more episodes than steps": self.runs["episodes"] <= steps,
            "an episode starts after its run's last step": start <= steps,
            "an episode is past its time limit": steps - start < cap,
        }


@dataclass(eq=False)
class Tally(Part):
    """What an evaluation needs beside the curve."""

    goals: Array = per_run("uint64_t")
    squares: Array = per_run("double")

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.evaluating

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        grid = plan.problem.grid
        return {"is_goal": grid and grid.goals}
