"""The part that follows the greedy policy, and stops a run once that no longer changes."""

from __future__ import annotations

from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from .._support import checks
from .._support.native import Array, Struct, lib
from .defaults import Draft
from .parts import Option, Part, Plan, per_run

if TYPE_CHECKING:
    from .batch import Batch


def _until_stable(name: str, given: Any, draft: Draft) -> int:
    if draft.problem.path == "agent":
        raise ValueError(
            f"{name} has no meaning for an Agent, since your loop decides when to stop"
        )
    if draft.tilings > 1:
        raise ValueError(f"{name} needs separate states: use ql.Tiles(tilings=1), or leave it out")
    return checks.integer(name, given, 1)


@dataclass(eq=False)
class Stability(Part):
    options = (
        Option(
            "until_stable",
            "stops a run once no greedy action has changed for so many steps",
            "count",
            _until_stable,
            methodcaller("until_stable"),
            shared=True,
        ),
    )

    best_actions: Array = per_run(
        "struct ql_greedy",
        lambda plan: plan.table[:1],
        action=lambda action, plan: (action >= 0) & (action < plan.table[1]),
    )
    stable_since: Array = per_run("uint64_t")

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.until_stable is not None or plan.problem.path == "game"

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"until_stable": None if plan.problem.player else plan.first.until_stable}

    def accept_edits(self, batch: Batch) -> None:
        """Where masks change, a state's greedy action is found only at its updates."""
        if not batch.problem.changing_masks:
            states, actions = batch.plan.table
            sizes = {"states": states, "actions": actions}
            job = Struct("ql_job", q=batch.q, runs=batch.runs, **sizes, **vars(self))
            lib.ql_find_policies(job.c, len(batch))

    def check(self, batch: Batch) -> dict[str, Any]:
        return {"a policy changes after its last step": self.stable_since <= batch.runs["steps"]}
