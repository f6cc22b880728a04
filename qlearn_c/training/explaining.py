"""An agent's updates, as rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._support.native import Array, Struct, dtype_of, lib
from ..engine.batch import Batch
from ..problems.keys import hasher_of
from ..problems.listing import Rows


def _decimal(value: float) -> float:
    """Returns the shortest decimal that gives the same float32."""
    return float(str(np.float32(value)))


class Explainer:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._learner = batch, batch.learner()
        self._observed: dict[int, object] = {}
        """Under tiles, the observations of the steps that await their returns, by their count."""

    def _awaiting(self) -> list[tuple[int, float]]:
        """Returns the cell and the reward of each step that awaits its return, the oldest first."""
        arrays, tilings = self._learner.arrays, self._batch.shapes.tilings
        if "pending" not in arrays:
            return []
        count = int(arrays["pending_steps"][0])
        return list(arrays["pending"][0, : count * tilings : tilings].tolist())

    def _journal_of(self, update: Callable[[], None], room: int) -> Array:
        job, notes = self._batch.job.c[0], np.zeros(room, dtype_of("struct ql_note"))
        journal = Struct("ql_journal", notes=notes, room=room)
        job.recorder.journal = journal.c
        job.configuration.options |= lib.QL_JOURNAL
        try:
            update()
        finally:
            job.configuration.options &= ~lib.QL_JOURNAL
        return notes[: journal.c.count]

    def _state(self, slot: int) -> object:
        space, keys = self._batch.problem.numbering[0], self._learner.arrays.get("observations")
        return space.value(slot) if keys is None else hasher_of(space).observation_of(keys[0, slot])

    def _row(self, kind: str, state: object, action: int, *numbers: float | None) -> dict[str, Any]:
        shown = (None if each is None else _decimal(each) for each in numbers)
        return {
            "state": state,
            "action": self._batch.problem.numbering[1].value(action),
            **dict(zip(("reward", "old_value", "target", "new_value"), shown, strict=True)),
            "kind": kind,
        }

    def rows(self, update: Callable[[], None], observation: object, reward: float) -> Rows:
        """Calls `update`, which learns from one transition, and returns what it changed."""
        batch, settings = self._batch, self._batch.settings
        if settings.kind.counts:
            raise ValueError(
                f"{settings.algorithm} moves no single value toward a target, so there is nothing "
                "to explain: use update"
            )
        width, tiled = batch.problem.n_actions, batch.shapes.coding
        awaiting, count = self._awaiting(), int(batch.runs["steps"][0])
        rewards = [*(each for _, each in awaiting), reward]
        first, spreads = count + 1 - len(rewards), settings.rule or settings.update == lib.QL_TRACES
        self._observed = {k: v for k, v in self._observed.items() if k >= first} | {
            count: observation
        }
        batch.make_slots()
        before = batch.q[0].copy() if spreads and not tiled else None
        notes = self._journal_of(update, len(rewards) + 1 + (settings.planning_steps or 0))

        rows, waits = [], settings.update == lib.QL_RETURNS
        tables = 2 if "table_pair" in self._learner.arrays else 1
        firsts = {cell: k for k, (cell, _) in reversed(list(enumerate(awaiting)))}
        for k, (cell, earned, *values) in enumerate(notes.tolist()):
            slot, table, action = map(
                int, np.unravel_index(int(cell), (len(batch.q[0]), tables, width))
            )
            place = firsts.get(cell, len(awaiting)) if settings.first_visit else k
            state = (
                self._observed.get(first + place if waits else count)
                if tiled
                else self._state(slot)
            )
            kind = "return" if waits else "planning" if k else "step"
            row = self._row(kind, state, action, rewards[place] if waits else earned, *values)
            rows.append(row | ({"table": table} if tables > 1 else {}))
        if before is not None:
            changed = before != batch.q[0]
            changed.flat[notes["cell"].astype(np.intp)] = False
            for slot, action in np.argwhere(changed).tolist():
                values = [before[slot, action], None, batch.q[0, slot, action]]
                kind = "rule" if settings.rule else "trace"
                rows.append(self._row(kind, self._state(slot), action, reward, *values))
        return rows
