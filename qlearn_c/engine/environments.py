"""The environment's parts."""

from __future__ import annotations

from collections.abc import Mapping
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


def _exploring_starts(name: str, given: Any, draft: Draft) -> bool | None:
    wanted = checks.flag(name, given)
    if wanted and draft.problem.path != "model":
        raise ValueError(f"{name} needs a model, and {draft.problem.name} starts by its own reset")
    return wanted or None


@dataclass(eq=False)
class TableEnvironment(Part):
    """An MDP, which C samples."""

    options = (
        Option(
            "exploring_starts",
            "whether training episodes start uniformly in any state that can be reached",
            "flag",
            _exploring_starts,
            methodcaller("exploring_starts"),
            shared=True,
        ),
    )

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.path == "model"

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        model = plan.problem.models
        assert model is not None
        return {"table": model.table_from_anywhere if plan.first.exploring_starts else model.table}


@dataclass(eq=False)
class OwnProblems(Part):
    """Which of a list of problems each run has."""

    problem_index: Array = per_run("uint32_t", values=lambda k, plan: k < plan.problem.n_problems)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.n_problems > 1


class Parameters(dict[str, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


def _parameters(name: str, given: Any, draft: Draft) -> Parameters:
    values = Parameters(draft.problem.parameters)
    if not isinstance(given, Mapping) or not values:
        raise TypeError(f"parameters must be a dict of {draft.problem.name}'s: {list(values)}")
    for key, value in given.items():
        if isinstance(values[checks.one_of("parameter", key, values)], float):
            values[key] = checks.real(key, value, -np.inf, np.inf)
            continue
        try:
            whole = int(value) if isinstance(value, bool | np.bool_) else value
            values[key] = checks.integer(key, whole, -(2**63), 2**63 - 1)
        except ValueError as error:
            raise ValueError(f"{error}: for fractions, declare it as {values[key]:.1f}") from None
    return values


@dataclass(eq=False)
class CompiledEnvironment(Part):
    """A function that C calls."""

    options = (
        Option(
            "parameters",
            "a simulator's own, as a dict; each can also be given by its name",
            "parameters",
            _parameters,
            lambda draft: draft.problem.parameters or None,
        ),
    )

    records: Array = per_run("uint64_t", lambda plan: (getattr(plan.problem, "words", 0),))

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.path == "compiled"

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {
            "advance": plan.problem.code.address(),
            "record_words": self.records.shape[1],
            "masked_records": plan.problem.changing_masks,
        }

    def step_cost(self, plan: Plan) -> int:
        """A step may take any time, so the clock is looked at often."""
        return 256

    def start(self, batch: Batch) -> None:
        records = [batch.problem.code.record(s.parameters or {}) for s in batch.plan.settings]
        np.take(records, batch.runs["setting"].astype(np.intp), axis=0, out=self.records)

    @property
    def failed(self) -> bool:
        return bool(self.records[:, lib.QL_FAILURE].any())

    def failure(self, batch: Batch) -> Any:
        return batch.problem.code.failure(self.records[self.records[:, lib.QL_FAILURE].argmax()])


@dataclass(eq=False)
class FixedMask(Part):
    """An action that a state never allows is worth -inf there, so the loop needs no mask."""

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.mask is not None and not plan.predicts

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"masked": True}

    def accept_edits(self, batch: Batch) -> None:
        assert batch.mask is not None
        np.copyto(batch.q, -np.inf, where=~batch.mask)


@dataclass(eq=False)
class ChangingMasks(Part):
    """The actions that were masked on the last visit to each state.

    Overlapping tiles have no states, so they keep those of the last two observations.
    """

    excluded: Array = per_run(
        "uint8_t", lambda plan: plan.table if plan.tilings == 1 else (2, plan.table[1])
    )

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.changing_masks and not plan.predicts


@dataclass(eq=False)
class OpenEpisodes(Part):
    """A stepped environment cannot be saved, but its unfinished episode can be played again."""

    open_seed: Array = per_run("uint32_t")
    open_episode: Array = per_run("uint64_t")
    open_length: Array = per_run("uint64_t")
    open_actions: Array = per_run(
        "uint16_t",
        lambda plan: (0,),
        ragged=True,
        values=lambda a, plan: a < plan.problem.n_actions,
    )

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.path == "stepped"

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"open_length": None, "open_actions": None}

    def check(self, batch: Batch) -> dict[str, Any]:
        return {"an open episode lacks actions": self.open_length <= self.open_actions.shape[1]}

    def keep(self, run: int, actions: list[int], have: int) -> None:
        """Stores the episode's actions, of which it has the first `have` already."""
        room = self.open_actions.shape[1]
        if len(actions) > room:
            self.open_actions = np.pad(self.open_actions, ((0, 0), (0, 2 * len(actions) - room)))
        self.open_actions[run, have : len(actions)] = actions[have:]
        self.open_length[run] = len(actions)
