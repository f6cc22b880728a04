"""The parts that `record=` asks for."""

from __future__ import annotations

from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._support import checks
from .._support.native import Array
from .._support.progress import silently
from ..exact.prediction import visited_values
from ..exact.solving import optimum
from .curve import per_episode
from .defaults import Draft
from .parts import Option, Part, Plan, per_run

if TYPE_CHECKING:
    from .batch import Batch
    from .settings import Settings

RECORDS = ("visits", "actions", "q", "error", "optimal")
MAX_BYTES = 2**31
"""Of all runs' records by bin."""
_TIE = 1e-7
"""An action is optimal if its value is within this share of the best, or `solve`'s tolerance."""


def _record(name: str, given: Any, draft: Draft) -> tuple[str, ...] | None:
    if not np.iterable(given):
        raise TypeError(f"record must be a list of names from {', '.join(RECORDS)}, got {given!r}")
    listed = given.replace(",", " ").split() if isinstance(given, str) else given
    asked, problem = {checks.one_of("record", each, RECORDS) for each in listed}, draft.problem
    obstacles = [
        (problem.path == "agent", RECORDS[1:], "is kept by bin, and an Agent has no curve"),
        (problem.model is None, RECORDS[3:], f"needs a model, and {problem.name} has none"),
        (draft.tilings > 1, ["visits"], "needs separate states, as under ql.Tiles(tilings=1)"),
        (draft.kind.predicts, ["actions", "optimal"], "is not learned by a prediction"),
    ]
    for holds, names, why in obstacles:
        if holds and (refused := asked.intersection(names)):
            raise ValueError(f"the record {min(refused)!r} {why}: leave it out")
    return tuple(each for each in RECORDS if each in asked) or None


def exact_values(plan: Plan, settings: Settings) -> Array:
    """What the table should come to, in all problems' states; NaN where it learns nothing."""
    model, problems = plan.problem.model, plan.problem.n_problems
    assert model is not None
    key = settings.discount, settings.policy, settings.policy and settings.exploring_starts
    if key not in model.answers:
        facts = model.structure
        if settings.policy is None:
            q = optimum(model, settings.discount, silently, problems=problems).q
            values = np.where(facts.usable & ~facts.absorbing[:, None], q, np.nan)
        else:
            start = facts.exploring_starts if settings.exploring_starts else model.start
            shares = settings.policy.shares
            shares = np.tile(shares, (problems if len(shares) > 1 else 1, 1))
            values = visited_values(model, shares, settings.gamma, start)
        if len(model.answers) >= 16:
            model.answers.clear()
        model.answers[key] = values
        return values
    return np.asarray(model.answers[key])


@dataclass(eq=False)
class _Recorded(Part):
    name: ClassVar[str]

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return cls.name in (plan.first.record or ())


@dataclass(eq=False)
class VisitCounts(_Recorded):
    name = "visits"
    options = (
        Option(
            "record",
            f"what to keep beside the curve: any of {', '.join(RECORDS)}",
            "names",
            _record,
            methodcaller("record"),
            shared=True,
        ),
    )

    counts: Array = per_run("uint64_t", lambda plan: plan.table)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return super().applies(plan) or plan.first.ucb is not None


@dataclass(eq=False)
class ActionCounts(_Recorded):
    name = "actions"
    actions_by_bin: Array = per_run("uint64_t", lambda p: (p.bins, p.table[1]), merge="sum")


@dataclass(eq=False)
class Snapshots(_Recorded):
    name = "q"
    q_by_bin: Array = per_run("float", lambda plan: (plan.bins, *plan.table), merge="last")

    def start(self, batch: Batch) -> None:
        self.q_by_bin[:] = np.nan


@dataclass(eq=False)
class Errors(_Recorded):
    name = "error"
    error_by_bin: Array = per_run("double", lambda plan: (plan.bins,), merge="last")

    def start(self, batch: Batch) -> None:
        self.error_by_bin[:] = np.nan

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"exact": exact_values(plan, settings)}


@dataclass(eq=False)
class OptimalCounts(_Recorded):
    name = "optimal"
    optimal_by_bin: Array = per_run("uint64_t", lambda plan: (plan.bins, 2), merge="sum")

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        q = exact_values(plan, settings)
        best = np.fmax.reduce(q, axis=1, keepdims=True)
        largest = np.fmax.reduce(np.abs(best), None)
        return {"is_optimal": ~(q < best - _TIE * np.abs(best) - 1e-9 * np.fmin(1, largest))}


def recorded_curves(batch: Batch) -> dict[str, Array]:
    """Those of one learner's records that are by bin, under their names."""
    found = {}
    for part in batch.parts:
        if isinstance(part, _Recorded) and not isinstance(part, VisitCounts):
            (found[part.name],) = vars(part).values()
    if (counts := found.get("optimal")) is not None:
        found["optimal"] = per_episode(counts[..., 1], counts.sum(axis=-1))
    if "actions" in found:
        found["actions"] = found["actions"].view(np.int64)
    return found
