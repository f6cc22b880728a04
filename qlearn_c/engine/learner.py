"""The learner's parts: features, table, step sizes, exploration, Double Q, average reward."""

from __future__ import annotations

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


def _schedule(name: str, given: Any, draft: Draft) -> Schedule:
    high = checks.MAX_FLOAT32 if name in ("temperature", "ucb") else 1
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


def _exploration(name: str, given: Any, draft: Draft) -> Schedule:
    ways = {"epsilon": "ε-greedy", "temperature": "softmax", "ucb": "upper confidence bounds"}
    if len(both := [f"{n} for {way}" for n, way in ways.items() if n in draft.given]) > 1:
        raise ValueError(f"give {both[0]} or {both[1]}, not both")
    if draft.kind.predicts and (name != "epsilon" or as_schedule(name, given).extremes[1]):
        raise ValueError(f"a prediction follows its policy, and does not explore: leave {name} out")
    if name != "epsilon" and getattr(draft.values["algorithm"], "chooses", False):
        raise ValueError(f"the rule makes its own choice, by t.epsilon if any: leave {name} out")
    if name == "ucb" and draft.tilings > 1:
        raise ValueError("ucb needs separate states: use ql.Tiles(tilings=1), or epsilon")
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
            _exploration,
            methodcaller("epsilon"),
        ),
        Option("temperature", "explore by softmax instead", "schedule", _exploration),
        Option("ucb", "explore by upper confidence bounds instead: c", "schedule", _exploration),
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

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        explore = settings.exploration
        return {"alpha": settings.alpha, "explore": explore, "gamma": settings.gamma}

    def step_cost(self, plan: Plan) -> int:
        return plan.problem.n_actions * plan.tilings

    def verify(self, batch: Batch) -> None:
        batch.check_schedules()


@dataclass(eq=False)
class Softmax(Part):
    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.temperature is not None

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"softmax": True}


@dataclass(eq=False)
class UpperBounds(Part):
    """It goes by the counts that `VisitCounts` keeps."""

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.first.ucb is not None

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"ucb": True}


@dataclass(eq=False)
class GivenPolicy(Part):
    """The policy whose values are learned."""

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.predicts

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        shares = plan.first.policy.probabilities
        stride = shares.shape[1] * (len(shares) > 1)
        return {"policy": shares, "policy_actions": shares.shape[1], "policy_stride": stride}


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

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"power": settings.alpha.start}


@dataclass(eq=False)
class Residues(Part):
    """What rounding to float32 took from each cell."""

    residue: Array = per_run("float", _learning_cells)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        low, high = plan.first.alpha.extremes
        small = Visits.applies(plan) or (low < SMALL_ALPHA and high > 0)
        return small and plan.first.kind.rule != lib.QL_OWN

    def accept_edits(self, batch: Batch) -> None:
        """A residue larger than its cell's last digit belonged to an older value."""
        pair = batch.part(TablePair)
        cells = batch.q if pair is None else pair.table_pair
        self.residue[np.abs(self.residue) > np.abs(cells) * np.float32(2**-23)] = 0


@dataclass(eq=False)
class Differential(Part):
    """The estimate of the average reward, which takes the place of discounting."""

    options = (
        Option(
            "eta",
            "the average reward's step size is eta × alpha",
            "real",
            lambda name, given, _: checks.real(name, given, 0, 100),
            0.1,
        ),
    )

    average_reward: Array = per_run("double")

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"by_lane": True}

    def setting_fields(self, plan: Plan, settings: Settings) -> dict[str, Any]:
        return {"eta": settings.eta}

    def verify(self, batch: Batch) -> None:
        if batch.problem.path == "compiled" and batch.ended().any():
            raise ValueError(must_continue(batch))


def must_continue(batch: Batch) -> str:
    return (
        f"{batch.plan.first.algorithm} is for problems that never end, and an episode of "
        f"{batch.problem.name} terminated: use q_learning, or go on from a start in its place"
    )
