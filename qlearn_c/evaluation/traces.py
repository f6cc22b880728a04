"""Each step of a match, as C records it and as rows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array, Struct, dtype_of, lib
from ..problems.keys import packer_of
from ..problems.listing import Rows
from ..problems.problem import Problem
from .callbacks import layout_of

_ROOM = 2**18
_MOST_KEPT_WORDS = 256
_BYTES_OF_A_CELL = 100
_OWN_COLUMNS = ("run", "episode", "step", "player", "action", "reward", "terminated", "truncated")


def _tidy(values: Array) -> list[float]:
    """Returns float32 values as the shortest decimals that stand for them, so -0.1 stays -0.1."""
    distinct, places = np.unique(values, return_inverse=True)
    tidied: list[float] = distinct.astype(str).astype(np.float64)[places].tolist()
    return tidied


class Trace:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._parts = problem, list[Array]()
        self.observations: list[Any] = []
        """One for each entry, where an environment in Python gives some that C cannot keep."""
        self._layout = layout = layout_of(problem)
        self._fields = [
            each
            for each in (layout.fields if layout else ())
            if each.role in ("state", "private")
            or (
                each.role == "hidden"
                and not each.initial.ndim
                and each.word != layout.player_word
                and each.word - layout.first < _MOST_KEPT_WORDS
            )
        ]

    def attach(self, match: Any, lanes: Struct) -> None:
        players, first = match.environment.players, self._layout.first if self._fields else 0
        kept = self._fields[-1].word + self._fields[-1].initial.size - first if self._fields else 0
        self._dtype = np.dtype(
            [
                ("head", dtype_of("struct ql_entry")),
                ("rewards", "f4", (players,)),
                ("actions", "u4", (players,)),
                ("variables", "f4", (match.dimensions,)),
                ("words", "i8", (kept,)),
            ],
            align=True,
        )
        self._buffer = np.zeros(room := max(_ROOM, self._dtype.itemsize), np.uint64)
        lanes.set(trace=self._buffer, trace_room=room, entry_words=self._dtype.itemsize // 8)
        lanes.set(first_kept_word=first, kept_words=kept)

    def collect(self, lanes: Struct) -> None:
        self._parts.append(self._buffer[: lanes.c.traced].copy())
        lanes.c.traced = 0

    def _observed(self, whole: Array, which: Array) -> dict[str, list[Any]]:
        """Returns each variable's values, by name."""
        if self.observations:
            return {"state": list(itertools.compress(self.observations, which))}
        entries = whole[which]
        space, variables = self._problem.numbering[0], entries["variables"]
        if self._layout is not None:
            words, first = entries["words"], self._layout.first
            return {
                each.name + f"_{k}" * bool(each.initial.ndim): words[:, each.word + k - first]
                .view(each.initial.dtype)
                .tolist()
                for each in self._fields
                for k in range(each.initial.size)
            }
        names = space.labels if space.parts else ["state"]
        if variables.shape[1]:
            return {
                name: own.astype(np.int64).tolist() if kind.finite else _tidy(own)
                for name, kind, own in zip(names, space.variables, variables.T, strict=True)
            }
        states = entries["head"]["next"] & ~np.uint32(lib.QL_TERMINATED)
        if space.parts:
            return dict(
                zip(names, packer_of(space).variables_of(states[:, None]).T.tolist(), strict=True)
            )
        return {"state": list(map(space.value, states.tolist()))}

    def _moves(self, steps: Array) -> dict[str, list[Any]]:
        problem, actions, rewards = self._problem, steps["actions"].T, steps["rewards"].T

        def named(numbers: Array) -> list[Any]:
            return list(map(problem.numbering[1].value, numbers.tolist()))

        if problem.n_agents == 1:
            return {"action": named(actions[0]), "reward": _tidy(rewards[0])}
        moves = {"player": steps["head"]["mover"].tolist(), "action": named(actions[0])}
        if problem.movers == lib.QL_TOGETHER:
            moves = {f"action_{k}": named(own) for k, own in enumerate(actions)}
        return moves | {f"reward_{k}": _tidy(own) for k, own in enumerate(rewards)}

    def rows(self, episodes: int, has_runs: bool) -> Rows:
        entries = np.concatenate(self._parts).view(self._dtype)
        counts = entries["head"]["step"].astype(np.int64)
        is_step, is_last = counts > 0, np.append(counts[1:] == 0, True)
        item = np.cumsum(~is_step)[is_step] - 1
        terminated = entries["head"]["next"][is_step] >= lib.QL_TERMINATED
        columns = {"run": (item // episodes).tolist()} if has_runs else {}
        columns |= {"episode": (item % episodes).tolist(), "step": (counts[is_step] - 1).tolist()}

        before, after = self._observed(entries, ~is_last), self._observed(entries, is_step)
        taken = {*_OWN_COLUMNS, *(f"next_{name}" for name in before)}
        names = {name: f"state.{name}" if name in taken else name for name in before}
        columns |= {names[name]: values for name, values in before.items()}
        columns |= self._moves(entries[is_step])
        columns |= {f"next_{names[name]}": values for name, values in after.items()}
        columns["terminated"] = terminated.tolist()
        columns["truncated"] = (is_last[is_step] & ~terminated).tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def check_room_for_rows(problem: Problem, steps: int) -> None:
    cells = steps * (4 + 2 * problem.n_agents * (1 + len(problem.numbering[0].variables)))
    checks.memory(f"{steps:,} rows", _BYTES_OF_A_CELL * cells, "simulate fewer episodes")
