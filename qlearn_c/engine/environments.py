"""The environment's parts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.native import Array
from .parts import Part, Plan, per_run

if TYPE_CHECKING:
    from .batch import Batch


@dataclass(eq=False)
class TableEnvironment(Part):
    """An MDP, which C samples."""

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.path == "model"

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        assert plan.problem.model is not None
        return {"table": plan.problem.model.table}


@dataclass(eq=False)
class FixedMask(Part):
    """An action that a state never allows is worth -inf there, so the loop needs no mask."""

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.mask is not None

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"masked": True}

    def accept_edits(self, batch: Batch) -> None:
        assert batch.problem.mask is not None
        np.copyto(batch.q, -np.inf, where=~batch.problem.mask)


@dataclass(eq=False)
class ChangingMasks(Part):
    """The actions that were masked on the last visit to each state."""

    excluded: Array = per_run("uint8_t", lambda plan: plan.table)

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.changing_masks


@dataclass(eq=False)
class OpenEpisodes(Part):
    """A stepped environment cannot be saved, but its unfinished episode can be played again."""

    open_seed: Array = per_run("uint32_t")
    open_episode: Array = per_run("uint64_t")
    open_length: Array = per_run("uint64_t")
    open_actions: Array = per_run(
        "uint16_t", lambda plan: (0,), ragged=True, values=lambda a, plan: a < plan.table[1]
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
