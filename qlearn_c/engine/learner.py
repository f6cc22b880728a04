"""The learner's parts: features, the table, step sizes, exploration, Double Q, traces, planning."""

from __future__ import annotations

import math
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.native import Array, lib
from .defaults import Draft
from .features import Tiles, coding_of
from .parts import Option, Part, Plan, per_run
from .schedules import Schedule, as_schedule

if TYPE_CHECKING:
    from .batch import Batch
    from .settings import Settings

SMALL_ALPHA = 1e-3
"""Below this, a step can vanish in float32's rounding, so each cell carries its residue."""
MAX_PLANNING_CELLS = 4_000_000
"""Planning steps × actions. C cannot be interrupted within a step."""


def _schedule(name: str, given: Any, draft: Draft) -> Schedule:
    high = checks.MAX_FLOAT32 if name == "temperature" else 1
    high = draft.tilings if name == "alpha" else high
    if isinstance(given, int | float):
        return as_schedule(name, given, high)
    schedule = as_schedule(name, given, high).fixed(*draft.budget, high)
    if schedule.kind == "visits" and name != "alpha":
        raise ValueError(f"only alpha can follow visits: give {name} another schedule")
    if schedule.spans_budget:
        raise ValueError(
            f"{name}={schedule} spans a budget, and there is none: give steps= or episodes= to "
            "the schedule, or to the agent"
        )
    checks.real(name, schedule.extremes[1], 0, high)
    return schedule


def _temperature(name: str, given: Any, draft: Draft) -> Schedule:
    if "epsilon" in draft.given:
        raise ValueError("give epsilon for ε-greedy or temperature for softmax, not both")
    return _schedule(name, given, draft)


def _initial_q(name: str, given: Any, draft: Draft) -> float | None:
    """A table is checked and kept apart, by `starting_values`."""
    return checks.real(name, given) if isinstance(given, int | float | np.number) else None


def _ties(name: str, given: Any, draft: Draft) -> str:
    return checks.one_of(name, given, ("random", "first"))


def _features(name: str, given: Any, draft: Draft) -> Tiles:
    if not isinstance(given, Tiles):
        raise TypeError(f"features must be ql.Tiles(...), got {given!r}")
    if draft.problem.model is not None or draft.problem.path == "game":
        raise ValueError(
            f"{draft.problem.name}'s states are mere numbers, which tiles cannot cover: "
            "leave features out"
        )
    space = draft.problem.numbering[0]
    tiles = given.fitted(space)
    weights = coding_of(tiles, space).rows * draft.problem.n_actions
    checks.integer("the number of weights", weights, 1, checks.MAX_PAIRS)
    if draft.kind.needs_states and tiles.tilings != 1:
        raise ValueError(
            f"{draft.values['algorithm']} needs separate states: use ql.Tiles(tilings=1)"
        )
    return tiles


@dataclass(eq=False)
class Features(Part):
    options = (
        Option(
            "features",
            "tile coding: ql.Tiles, or on the command line TILINGS:TILES",
            "tiles",
            _features,
            methodcaller("features"),
            True,
        ),
    )

    observation: Array = per_run("float", lambda plan: (len(plan.first.features.tiles),))

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.features is not None

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"tiles": plan.coding and plan.coding.struct}


@dataclass(eq=False)
class Table(Part):
    options = (
        Option(
            "alpha",
            "the step size: a number or a schedule",
            "schedule",
            _schedule,
            methodcaller("alpha"),
        ),
        Option(
            "epsilon",
            "the probability of a uniformly random action: a number or a schedule",
            "schedule",
            _schedule,
            methodcaller("epsilon"),
        ),
        Option("temperature", "explore by softmax instead", "schedule", _temperature),
        Option(
            "ties", "which of several best actions: random or first", "name", _ties, "random", True
        ),
        Option(
            "initial_q",
            "the starting values: a number, or from Python a table",
            "real",
            _initial_q,
            methodcaller("initial_q"),
        ),
    )

    q: Array = per_run("float", lambda plan: plan.table)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return True

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"rule": plan.first.kind.rule, "first_best": plan.first.ties == "first"}

    def setting_fields(self, settings: Settings) -> dict[str, Any]:
        explore = settings.exploration
        return {"alpha": settings.alpha, "explore": explore, "gamma": settings.gamma}

    def step_cost(self, plan: Plan) -> int:
        return plan.problem.n_actions * plan.tilings


@dataclass(eq=False)
class Softmax(Part):
    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.temperature is not None

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"softmax": True}


@dataclass(eq=False)
class TablePair(Part):
    """Double Q's two tables. `q` is their mean."""

    table_pair: Array = per_run("float", lambda plan: (plan.table[0], 2, plan.table[1]))

    def accept_edits(self, batch: Batch) -> None:
        pair = self.table_pair
        edited = batch.q != np.float32(0.5) * (pair[:, :, 0] + pair[:, :, 1])
        np.copyto(pair, batch.q[:, :, None], where=edited[:, :, None])


def _learning_cells(plan: Plan) -> tuple[int, ...]:
    paired = TablePair.applies(plan)
    return TablePair.declarations()["table_pair"].shape(plan) if paired else plan.table


@dataclass(eq=False)
class Visits(Part):
    visits: Array = per_run("uint64_t", _learning_cells)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.alpha.kind == "visits"

    def setting_fields(self, settings: Settings) -> dict[str, Any]:
        return {"power": settings.alpha.start}


@dataclass(eq=False)
class Residues(Part):
    """What rounding to float32 took from each cell."""

    residue: Array = per_run("float", _learning_cells)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        low, high = plan.first.alpha.extremes
        return Visits.applies(plan) or (low < SMALL_ALPHA and high > 0)

    def accept_edits(self, batch: Batch) -> None:
        """A residue larger than its cell's last digit belonged to an older value."""
        pair = batch.part(TablePair)
        cells = batch.q if pair is None else pair.table_pair
        self.residue[np.abs(self.residue) > np.abs(cells) * np.float32(2**-23)] = 0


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
            0.5,
        ),
        Option(
            "traces",
            "replacing or accumulating",
            "name",
            lambda name, given, _: checks.one_of(name, given, ("replacing", "accumulating")),
            "replacing",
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

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"trace_room": _trace_room(plan), "accumulate": plan.first.traces == "accumulating"}

    def setting_fields(self, settings: Settings) -> dict[str, Any]:
        return {"trace_decay": settings.lam}

    def step_cost(self, plan: Plan) -> int:
        return _trace_room(plan)


def _planning_steps(name: str, given: Any, draft: Draft) -> int:
    return checks.integer(name, given, 0, MAX_PLANNING_CELLS // draft.problem.n_actions)


@dataclass(eq=False)
class Planning(Part):
    """Dyna's model."""

    options = (
        Option("planning_steps", "updates from the model a step", "count", _planning_steps, 5),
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

    def setting_fields(self, settings: Settings) -> dict[str, Any]:
        return {"planning": settings.planning_steps}

    def step_cost(self, plan: Plan) -> int:
        return plan.problem.n_actions * int(max(each.planning_steps for each in plan.settings))
