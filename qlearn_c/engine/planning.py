"""The parts that learn a model and plan with it: Dyna, and prioritized sweeping."""

from __future__ import annotations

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

MAX_PLANNING_CELLS = 4_000_000
"""Planning steps × actions. C cannot be interrupted within a step."""


def _planning_steps(name: str, given: Any, draft: Draft) -> int:
    return checks.integer(name, given, 0, MAX_PLANNING_CELLS // draft.problem.n_actions)


@dataclass(eq=False)
class Planning(Part):
    options = (
        Option("planning_steps", "updates from the model a step", "count", _planning_steps, 5),
    )

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"by_lane": True}

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"planning": settings.planning_steps}

    def step_cost(self, plan: Plan) -> int:
        return plan.problem.n_actions * int(max(each.planning_steps for each in plan.settings))


@dataclass(eq=False)
class Dyna(Part):
    """Its model: the latest outcomes of each pair."""

    options = (
        Option(
            "recall",
            "how many of each pair's latest outcomes the model keeps",
            "count",
            lambda name, given, _: checks.integer(name, given, 1, 2**20),
            methodcaller("recall"),
            shared=True,
        ),
    )

    memory: Array = per_run(
        "struct ql_outcome",
        lambda plan: (plan.cells, plan.first.recall),
        next=lambda state, plan: state % np.uint32(lib.QL_TERMINATED) < plan.table[0],
    )
    seen: Array = per_run(
        "uint32_t", lambda plan: (plan.cells,), values=lambda n, plan: n < 2 * plan.first.recall
    )
    known: Array = per_run(
        "uint32_t", lambda plan: (plan.cells,), values=lambda cell, plan: cell < plan.cells
    )
    known_pairs: Array = per_run("uint32_t", values=lambda count, plan: count <= plan.cells)

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"recall": plan.first.recall}


def _earlier(links: Array, plan: Plan) -> Any:
    return links <= np.arange(links.shape[1])


@dataclass(eq=False)
class Sweeping(Part):
    """Prioritized sweeping's model of counts, and its queue."""

    options = (
        Option(
            "theta",
            "the priority above which a pair is queued",
            "real",
            lambda name, given, _: checks.real(name, given, 0),
            0.0,
        ),
    )

    pairs: Array = per_run(
        "struct ql_pair", lambda plan: (plan.cells,), place=lambda k, plan: k <= plan.cells
    )
    links: Array = per_run(
        "struct ql_link",
        lambda plan: (0,),
        ragged=True,
        cell=lambda cell, plan: cell < plan.cells,
        state=lambda state, plan: state < plan.table[0],
        same_cell=_earlier,
        same_state=_earlier,
    )
    link_count: Array = per_run("uint32_t")
    last_into: Array = per_run("uint32_t", lambda plan: plan.table[:1])
    queue: Array = per_run(
        "uint32_t", lambda plan: (plan.cells,), values=lambda cell, plan: cell < plan.cells
    )
    queued: Array = per_run("uint32_t", values=lambda count, plan: count <= plan.cells)

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"link_room": self.links.shape[1]}

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"theta": settings.theta}

    def step_cost(self, plan: Plan) -> int:
        """An update may raise the priority of every pair."""
        return int(1 + max(each.planning_steps for each in plan.settings)) * min(plan.cells, 2**14)

    def make_room(self, batch: Batch) -> bool:
        """Ahead of need, since a run that is nearly full has to look at every step."""
        room = self.links.shape[1]
        if 4 * int(self.link_count.max()) < 3 * room:
            return False
        wanted = checks.integer("the model's size", max(256, 2 * room), 1, 2**31)
        self.links = grown(self.links, wanted)
        return True

    def check(self, batch: Batch) -> dict[str, Any]:
        last = np.maximum(self.pairs["last_link"].max(axis=1), self.last_into.max(axis=1))
        sound = (last <= self.link_count) & (self.link_count <= self.links.shape[1])
        return {"its model names links that it lacks": sound}
