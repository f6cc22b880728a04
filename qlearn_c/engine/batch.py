"""The whole state of many runs: NumPy arrays, and the C job that points into them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array, Struct, dtype_of, ffi, lib, pointer
from ..problems.conversion import Problem
from ..problems.mdp import MDP
from . import curve
from .schedules import Schedule
from .settings import Settings

Layout = dict[str, tuple[tuple[int, ...], np.dtype[Any]]]

_FLOAT = dtype_of("float")


def layout(problem: Problem, settings: Sequence[Settings], bins: int) -> Layout:
    """The shape and type of one run's share of each array. Names are `struct ql_job`'s."""
    first, table = settings[0], (problem.n_states, problem.n_actions)
    cells = math.prod(table)
    shares: Layout = {
        "runs": ((), dtype_of("struct ql_run")),
        "curve": ((bins,), dtype_of("struct ql_bin")),
        "q": (table, _FLOAT),
    }
    learning: tuple[int, ...] = table
    if first.kind.rule == lib.QL_DOUBLE:
        learning = (table[0], 2, table[1])
        shares["twins"] = learning, _FLOAT
    if first.carries_residue:
        shares["residue"] = learning, _FLOAT
    if first.counts_visits:
        shares["visits"] = learning, dtype_of("uint64_t")
    if first.kind.traces:
        room = max(each.trace_room(cells) for each in settings)
        shares["traces"] = (room,), dtype_of("struct ql_trace")
    if first.recall:
        shares["memory"] = (cells, first.recall), dtype_of("struct ql_outcome")
        shares["seen"] = shares["known"] = (cells,), dtype_of("uint32_t")
    if not isinstance(problem, MDP) and problem.masked:
        shares["ceiling"] = table, _FLOAT  # each run's own: the masks that it last saw
    return shares


def bytes_per_run(shares: Layout) -> int:
    return sum(math.prod(shape) * dtype.itemsize for shape, dtype in shares.values())


def _check_room(shares: Layout, runs: int) -> None:
    mend = "use fewer runs or bins, or ql.sweep, which keeps only statistics"
    checks.memory("these runs", runs * bytes_per_run(shares), mend)


class Batch:
    """Runs of one family of settings. Each run names its own by index."""

    def __init__(
        self, problem: Problem, settings: Sequence[Settings], edges: Array, arrays: dict[str, Array]
    ) -> None:
        self.problem, self.settings, self.edges = problem, settings, edges
        # Unpickling can hand over read-only memory, as joblib's does, and C must write.
        self.arrays = {
            name: array if array.flags.carray else np.array(array, order="C")
            for name, array in arrays.items()
        }

    @classmethod
    def start(
        cls,
        problem: Problem,
        groups: Sequence[tuple[Settings, Any, range]],
        seed: int,
        bins: int,
    ) -> Batch:
        """Untrained runs, from groups of (settings, starting values, run numbers)."""
        settings = [group[0] for group in groups]
        count = sum(len(group[2]) for group in groups)
        edges = curve.even_edges(settings[0].budget, bins)
        shares = layout(problem, settings, len(edges) - 1)
        _check_room(shares, count)
        arrays = {name: np.zeros((count, *shape), dtype) for name, (shape, dtype) in shares.items()}

        numbers, at = np.empty(count, np.uint64), 0
        for index, (_, initial, runs) in enumerate(groups):
            part = slice(at, at := at + len(runs))
            numbers[part] = np.arange(runs.start, runs.stop)
            arrays["runs"]["setting"][part] = index
            if initial.ndim or initial:
                arrays["q"][part] = initial
        if isinstance(problem, MDP) and problem.mask is not None:
            np.copyto(arrays["q"], -np.inf, where=~problem.mask)
        if "twins" in arrays:
            arrays["twins"][:] = arrays["q"][:, :, None]
        if "ceiling" in arrays:
            arrays["ceiling"][:] = np.inf

        batch = cls(problem, settings, edges, arrays)
        key = np.random.SeedSequence(seed).generate_state(4, np.uint64)
        lib.ql_seed(batch.job.c, pointer("uint64_t", key), pointer("uint64_t", numbers), count)
        return batch

    def __len__(self) -> int:
        return len(self.arrays["runs"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (self.problem, self.settings, self.edges, self.arrays)

    def copy(self) -> Batch:
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        return Batch(self.problem, self.settings, self.edges, arrays)

    @property
    def budget(self) -> int:
        return int(self.edges[-1])

    @property
    def progress(self) -> Array:
        """How much of the budget each run has spent."""
        return self.arrays["runs"][self.settings[0].unit]

    @property
    def fraction(self) -> float:
        return float(self.progress.sum(dtype=float)) / (self.budget * len(self))

    @cached_property
    def job(self) -> Struct:
        first, actions = self.settings[0], self.problem.n_actions
        if isinstance(self.problem, MDP):
            model = self.problem._model
        else:
            cells, row = self.problem.n_states * actions, np.zeros(1, np.uint32)
            model = Struct("ql_model", actions=actions, cells=cells, starts=1, start_rows=row)

        self._stages: list[Any] = []
        self._settings = ffi.new("struct ql_setting[]", list(map(self._setting, self.settings)))
        room = self.arrays["traces"].shape[1] if "traces" in self.arrays else 0
        planning = max(each.planning_steps or 0 for each in self.settings)
        return Struct(
            "ql_job",
            model=model,
            settings=self._settings,
            rule=first.kind.rule,
            softmax=first.temperature is not None,
            cap=first.time_limit,
            by_episodes=first.unit == "episodes",
            bins=len(self.edges) - 1,
            edges=self.edges,
            trace_room=room,
            accumulate=first.traces == "accumulating",
            recall=first.recall,
            step_cost=actions * (1 + planning) + room,
            **{name: array for name, array in self.arrays.items() if name != "ceiling"},
        )

    def _setting(self, settings: Settings) -> dict[str, Any]:
        return {
            "alpha": self._schedule(settings.alpha),
            "explore": self._schedule(settings.exploration),
            "power": settings.alpha.start,
            "gamma": settings.gamma,
            "trace_decay": settings.lam or 0,
            "planning": settings.planning_steps or 0,
        }

    def _schedule(self, schedule: Schedule) -> tuple[Any, ...]:
        values, every = schedule.stages()
        self._stages.append(pointer("float", values))
        return self._stages[-1], every, len(values) - 1, schedule.unit == "episodes"

    def extend(self, amount: int, bins: int) -> None:
        """Sets the budget to `amount` past the furthest run."""
        reached = int(self.progress.max())
        budget = checks.integer("the whole budget", reached + amount, 1)
        if budget != self.budget:
            edges = curve.stretched_edges(self.edges, reached, budget, bins)
            _check_room(layout(self.problem, self.settings, len(edges) - 1), len(self))
            totals = curve.rebinned(self.arrays["curve"], self.edges, edges)
            self.__dict__.pop("job", None)
            self.edges, self.arrays["curve"] = edges, totals

    def values(self, at: tuple[int, ...] = ()) -> Array:
        """The tables, or those at (run,) or (run, state), with -inf for masked actions."""
        q: Array = self.arrays["q"][at]
        if "ceiling" in self.arrays:
            return np.where(self.arrays["ceiling"][at] > 0, q, -np.inf)
        if isinstance(self.problem, MDP) and self.problem.mask is not None:
            return np.where(self.problem.mask[at[1:]], q, -np.inf)
        return q

    def policy(self) -> Array:
        return np.asarray(self.values().argmax(axis=2))

    def _unsound(self) -> Array:
        """Where `q` is NaN or infinite: shaped like `q`, or one False a run if nowhere."""
        q = self.arrays["q"]
        mask = self.problem.mask if isinstance(self.problem, MDP) else None
        if mask is None and math.isfinite(q.min()) and math.isfinite(q.max()):
            return np.zeros((len(self), 1, 1), bool)
        return np.asarray(~np.isfinite(q) & (True if mask is None else mask))

    def _unsound_cell(self) -> str | None:
        if (at := checks.first_where(self._unsound())) is None:
            return None
        return f"Q({at[1]}, {at[2]}) of run {at[0]} is {self.arrays['q'][at]}"

    def retire_diverged(self) -> Array:
        """Counts the runs whose values have overflowed as finished, and says which they are."""
        runs, diverged = self.arrays["runs"], np.asarray(self._unsound().any(axis=(1, 2)))
        for count in ("steps", "episodes", "episode_start"):
            runs[count][diverged] = self.budget
        return diverged

    def check_overflow(self) -> None:
        """After training. A value that once overflowed stays infinite or NaN."""
        if cell := self._unsound_cell():
            raise OverflowError(
                f"{cell}, because values overflowed float32 or were written so: scale the "
                "rewards down, or lower alpha, gamma or lam"
            )

    def check_values(self) -> None:
        if cell := self._unsound_cell():
            raise ValueError(f"{cell}: write a finite number there")

    def accept_edits(self) -> None:
        """Before training goes on, since the user may have written to `q`."""
        self.check_values()
        q, twins = self.arrays["q"], self.arrays.get("twins")
        if twins is not None:
            edited = q != np.float32(0.5) * (twins[:, :, 0] + twins[:, :, 1])
            np.copyto(twins, q[:, :, None], where=edited[:, :, None])
        if "residue" in self.arrays:
            # A residue larger than its cell's last digit belonged to an older value.
            residue, cells = self.arrays["residue"], q if twins is None else twins
            residue[np.abs(residue) > np.abs(cells) * np.float32(2**-23)] = 0
