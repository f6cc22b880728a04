"""The parts that carry a reward back over several steps: traces, n-step returns, Monte Carlo."""

from __future__ import annotations

import math
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.native import Array, lib
from .defaults import Draft
from .parts import Option, Part, Plan, grown, per_run

if TYPE_CHECKING:
    from .batch import Batch
    from .settings import Settings

MAX_STEPS = 100_000
"""Of an n-step return. Each step adds up all n rewards."""
_ENDLESS = 2**32 - 1


def _traces(name: str, given: Any, draft: Draft) -> str:
    return checks.one_of(name, given, ("replacing", "accumulating", "dutch"))


def _trace_room(plan: Plan) -> int:
    """At most this many traces are large enough for C to keep."""
    decay = max(each.gamma * each.lam for each in plan.settings)
    if decay > 0.9999:
        return plan.cells
    lifetime = math.log((1 - decay) / lib.QL_TRACE_RANGE) / math.log(decay) if decay else 0
    return min(plan.cells, plan.tilings * (int(1.01 * lifetime) + 2))


@dataclass(eq=False)
class Traces(Part):
    options = (
        Option(
            "lam",
            "λ: traces decay by γλ each step",
            "real",
            lambda name, given, _: checks.real(name, given, 0, 1),
            methodcaller("lam"),
        ),
        Option(
            "traces",
            "replacing, accumulating, or dutch for the true online update",
            "name",
            _traces,
            methodcaller("traces"),
            shared=True,
        ),
    )

    traces: Array = per_run(
        "struct ql_trace",
        lambda plan: (_trace_room(plan),),
        ragged=True,
        cell=lambda cell, plan: cell < plan.cells,
    )
    live_traces: Array = per_run("uint32_t", values=lambda live, plan: live <= _trace_room(plan))

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        """TD(0) does without them."""
        return cls in plan.first.kind.parts and bool(plan.first.lam or not plan.predicts)

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        accumulate = plan.first.traces != "replacing"
        return {"by_lane": True, "trace_room": _trace_room(plan), "accumulate": accumulate}

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"trace_decay": settings.lam}

    def step_cost(self, plan: Plan) -> int:
        return _trace_room(plan)


@dataclass(eq=False)
class DutchTraces(Part):
    last_bootstrap: Array = per_run("float")

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return Traces.applies(plan) and plan.first.traces == "dutch"


def _n_step(name: str, given: Any, draft: Draft) -> int:
    if draft.values["lam"]:
        raise ValueError("give lam for traces or n_step for n-step returns, not both")
    return checks.integer(name, given, 1, MAX_STEPS)


@dataclass(eq=False)
class _Returns(Part):
    """The steps that await their returns."""

    pending: Array = per_run(
        "struct ql_pending", lambda plan: (0,), ragged=True, cell=lambda c, plan: c < plan.cells
    )
    pending_steps: Array = per_run("uint32_t")
    last_target: Array = per_run("float")

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"by_lane": True, "pending_room": self.pending.shape[1] // plan.tilings}

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"n_step": settings.n_step or _ENDLESS}

    def step_cost(self, plan: Plan) -> int:
        return plan.tilings * max(each.n_step or 1 for each in plan.settings)

    def make_room(self, batch: Batch) -> bool:
        plan = batch.plan
        room, most = self.pending.shape[1] // plan.tilings, _ENDLESS
        if plan.first.n_step:
            most = max(each.n_step for each in plan.settings)
        if room >= most or self.pending_steps.max() < room:
            return False
        self.pending = grown(self.pending, plan.tilings * min(max(64, 2 * room), most))
        return True

    def check(self, batch: Batch) -> dict[str, Any]:
        room, spare = divmod(self.pending.shape[1], batch.plan.tilings)
        n = np.array([each.n_step or _ENDLESS for each in batch.plan.settings])
        fits = (self.pending_steps <= room) & (self.pending_steps < n[batch.runs["setting"]])
        return {"its pending steps do not fit their list": fits & (spare == 0)}


@dataclass(eq=False)
class NSteps(_Returns):
    options = (Option("n_step", "how many rewards a target adds up", "count", _n_step),)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.n_step is not None


def _first_visit(name: str, given: Any, draft: Draft) -> bool:
    if (wanted := checks.flag(name, given)) and draft.tilings > 1:
        raise ValueError(f"{name} needs separate states: use ql.Tiles(tilings=1), or leave it out")
    return wanted


@dataclass(eq=False)
class MonteCarlo(_Returns):
    options = (
        Option(
            "first_visit",
            "whether a pair learns from only its first visit in an episode",
            "flag",
            _first_visit,
            methodcaller("first_visit"),
            shared=True,
        ),
    )


@dataclass(eq=False)
class FirstVisits(Part):
    visited: Array = per_run("uint8_t", lambda plan: (plan.cells,))

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return bool(plan.first.first_visit)
