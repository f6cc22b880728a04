"""The whole state of many runs, each of one environment with one or more agents."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._support import checks
from .._support.native import Array, dtype_of, padded
from .._support.signals import uninterrupted
from ..problems.problem import Problem
from . import curve
from .arrays import Declarations, declarations, size_of
from .growing import carry_over, enlarged, is_crowded, zeros
from .job import Job
from .learner import AGAINST_DIVERGENCE, Learner
from .shapes import Shapes

MAX_BYTES = 2**31
"""The most that all runs' records by bin may take, for one agent."""


def _check_room(runs: int, by_job: Sequence[Declarations]) -> None:
    by_bin = runs * sum([size_of(each) for each in by_job[0].values() if each.merge])
    if by_bin > MAX_BYTES:
        raise ValueError(
            f"these records would take {by_bin / 2**30:,.1f} GiB, and {MAX_BYTES // 2**30} is "
            "the most: use fewer bins or runs, or record less"
        )
    size = runs * sum([size_of(each) for own in by_job for each in own.values()])
    checks.memory(
        "these runs", size, "use fewer runs or bins, or ql.sweep, which keeps only statistics"
    )


class Batch:
    """Runs of one family of settings. Each run names its own settings by their index.

    In a game, `q` and `totals` have an axis of agents after that of runs. All agents have the same
    counts, so `runs` and `curve` are the first agent's.
    """

    loop: str | None = None
    """The loop that C last ran, as csrc/drivers/specialisations.h lists it."""

    def __init__(
        self, shapes: Shapes, edges: Array, count: int, given: Mapping[str, Array] | None = None
    ) -> None:
        """Its arrays are copies of those given, or else zeros."""
        if given and shapes.sparse:
            shapes = replace(shapes, slots=given[shapes.prefix_of(0) + "q"].shape[1])
        self.shapes, self.edges, self.settings = shapes, edges, shapes.settings
        by_job = shapes.by_job
        declared = list(map(declarations, by_job))
        _check_room(count, declared)
        self.members, rows = shapes.problem.members, count * shapes.problem.members
        if self.members > 1:
            checks.integer(
                "the number of all agents' values", self.members * shapes.cells, 1, 2**30
            )
        tables = padded((1 if self.members > 1 else len(by_job), rows, *shapes.table), np.float32)
        self.learners: list[Learner] = []
        """One for each agent; or in a crowd, for each team."""
        for k, own in enumerate(by_job):
            arrays = {}
            for name, each in declared[k].items():
                if not each.rows:
                    arrays[name] = self.learners[0].arrays[name]
                    continue
                source = given[shapes.prefix_of(k) + name] if given else None
                shape = (count * each.rows, *each.shape) if source is None else source.shape
                arrays[name] = tables[k] if name == "q" else padded(shape, dtype_of(each.ctype))
                if source is not None:
                    arrays[name][...] = source
            self.learners.append(Learner(own, declared[k], arrays))
        self.q = tables.swapaxes(0, 1).reshape(count, *shapes.q)
        self.runs = self.learners[0].runs[:: self.members]

    def __len__(self) -> int:
        return len(self.runs)

    def arrays(self) -> dict[str, Array]:
        """Returns all agents' arrays, under the names that they have in a file."""
        return {
            self.shapes.prefix_of(k) + name: array
            for k, own in enumerate(self.learners)
            for name, array in own.arrays.items()
            if own.declared[name].rows
        }

    def copy(self) -> Batch:
        return Batch(self.shapes, self.edges, len(self), self.arrays())

    def learner(self, agent: int | str | None = None) -> Learner:
        """Returns one agent's arrays. A crowd's agent gets views, which are only for reading."""
        count = self.problem.n_agents
        if agent is None and count > 1:
            raise ValueError(f"this game has {count:,} agents: say which, with agent=")
        agent = self.problem.agent_number(0 if agent is None else agent)
        if (crowd := self.learners[0].shapes.crowd) is None:
            return self.learners[agent]
        team = self.learners[crowd.teams[agent]]
        arrays = {n: a[agent::count] for n, a in team.arrays.items() if n != "records"}
        return Learner(self.shapes.of_agent(agent), team.declared, arrays)

    def stacked(self, of: Callable[[Learner], Array]) -> Array:
        """Returns an array by run, which in a game gets a second axis of agents."""
        found = list(map(of, self.learners))
        if (crowd := self.learners[0].shapes.crowd) is None:
            return np.stack(found, axis=1) if len(found) > 1 else found[0]
        whole, *others = (each.reshape(len(self), self.members, *each.shape[1:]) for each in found)
        for team, own in enumerate(others, 1):
            whole = whole.copy() if team == 1 else whole
            whole[:, crowd.teams == team] = own[:, crowd.teams == team]
        return whole

    def array(self, name: str) -> Array | None:
        """Returns the agents' arrays of that name, stacked, or None unless all have one."""
        present = all(name in each.arrays for each in self.learners)
        return self.stacked(lambda each: each.arrays[name]) if present else None

    @property
    def problem(self) -> Problem:
        return self.shapes.problem

    @problem.setter
    def problem(self, same: Problem) -> None:
        """The job stays, since it takes the same steps, and another thread may be working on it."""
        if same is not self.problem:
            self._reshape(replace(self.shapes, problem=same))

    def _reshape(self, shapes: Shapes) -> None:
        self.shapes = shapes
        for learner, own in zip(self.learners, shapes.by_job, strict=True):
            learner.shapes = own

    @cached_property
    def job(self) -> Job:
        return Job(self.learners, self.edges)

    @property
    def curve(self) -> Array:
        """(runs, bins) of `struct ql_bin`."""
        return self.learners[0].arrays["curve"][:: self.members]

    @property
    def totals(self) -> Array:
        """Every agent's curve."""
        return self.stacked(lambda each: each.arrays["curve"])

    @property
    def budget(self) -> int:
        return int(self.edges[-1])

    @property
    def spent(self) -> Array:
        """How much of the budget each run has spent."""
        return self.runs[self.settings.unit]

    @property
    def stable_since(self) -> Array | None:
        """The step of each run's last change in any greedy action, if those are kept."""
        since = self.array("stable_since")
        return None if since is None else since.reshape(len(self), -1).max(axis=1)

    @property
    def stable(self) -> Array:
        """Whether `until_stable` has stopped each run."""
        if (needed := self.settings.until_stable) is None:
            return np.zeros(len(self), bool)
        return np.asarray(self.runs["steps"] - self.stable_since >= needed)

    @property
    def progress(self) -> Array:
        """The same as `spent`, except that a stable run has reached the budget."""
        if self.settings.until_stable is None:
            return self.spent
        return np.where(self.stable, self.edges[-1], self.spent)

    @property
    def fraction(self) -> float:
        return float(self.progress.sum(dtype=float)) / (self.budget * len(self))

    @property
    def unlimited(self) -> bool:
        """Whether neither the problem nor the call has a time limit."""
        return self.settings.limit_on(self.problem) is None

    def ended(self, runs: int | slice = slice(None)) -> Array:
        """Returns whether an environment without a model ever ended an episode of each run."""
        return np.asarray(self.runs["ended"][runs] != 0)

    def make_room(self) -> bool:
        """Enlarges the arrays that have filled up, and returns whether any had."""
        if grown := sum(each.make_room() for each in self.learners) > 0:
            self.job.follow_arrays()
        return grown

    @property
    def owners(self) -> Sequence[Learner]:
        """The learners with tables of their own. A crowd's teams share the first one's."""
        return self.learners[: 1 if self.members > 1 else None]

    @property
    def met(self) -> int:
        """The rows that are in use: in a sparse table, the most that any run and agent has."""
        if not self.shapes.sparse:
            return self.shapes.table[0]
        return max(int(each.arrays["met"].max()) for each in self.learners)

    @property
    def lacks_slots(self) -> bool:
        return self.shapes.sparse and is_crowded(self.shapes, self.met)

    def make_slots(self) -> None:
        """Enlarges a sparse table that is filling up. Old views of `q` are then left behind."""
        if not self.lacks_slots:
            return
        shapes, count = enlarged(self.shapes, len(self), self.met), len(self)
        declared, sharers = list(map(declarations, shapes.by_job)), self.members > 1
        _check_room(count, declared)
        tables = zeros(
            (1 if sharers else len(declared), count * self.members, *shapes.table),
            dtype_of("float"),
        )
        longer = [
            (
                k,
                name,
                tables[k]
                if name == "q"
                else zeros((count * new.rows, *new.shape), dtype_of(new.ctype)),
            )
            for k, own in enumerate(declared)
            for name, new in own.items()
            if new.rows and new.shape != self.learners[k].declared[name].shape
        ]
        with uninterrupted(), contextlib.ExitStack() as locks:
            for known in self.learners[0].known.values():
                locks.enter_context(known.lock)
            self.q = tables.swapaxes(0, 1).reshape(count, *shapes.q)
            for k, name, new in sorted(longer, key=lambda each: each[1] != "buckets"):
                if name != "buckets":
                    carry_over(self.learners[k].arrays[name], new)
                for j, learner in enumerate(self.learners):
                    if j == k or (name in declared[j] and not declared[j][name].rows):
                        learner.arrays[name], learner.declared = new, declared[j]
                    learner.q = learner.arrays["q"]
                self.job.follow_arrays()  # It lets go of the old array before the next is copied.
            for known in self.learners[0].known.values():
                known.follow_arrays()
            self._reshape(shapes)
            self.build_indices()

    def build_indices(self) -> bool:
        """Fills a sparse table's empty buckets, and returns whether its states were distinct."""
        return all(index.build() for each in self.owners if (index := each.index))

    @property
    def failed(self) -> bool:
        """Whether a call of the user's code has failed, which leaves its run unfit to go on."""
        return any(each.failed for each in self.learners)

    def failure(self) -> BaseException:
        return next(each.failure() for each in self.learners if each.failed)

    def extend(self, amount: int, bins: int) -> None:
        """Sets the budget to `amount` past the furthest run."""
        reached, old = int(self.spent.max()), self.edges
        budget = checks.integer("the whole budget", reached + amount, 1)
        if budget == self.budget:
            return
        edges = curve.stretched_edges(old, reached, budget, bins)
        shapes = replace(self.shapes, bins=len(edges) - 1)
        _check_room(len(self), list(map(declarations, shapes.by_job)))
        merged = [
            {
                name: curve.merged_bins(own.arrays[name], each.merge, old, edges)
                for name, each in own.declared.items()
                if each.merge
            }
            | {
                "curve": curve.rebinned(
                    own.arrays["curve"], own.runs[self.settings.unit], old, edges
                )
            }
            for own in self.owners
        ]
        self.__dict__.pop("job", None)
        self.edges = edges
        self._reshape(shapes)
        for learner, arrays in zip(self.learners, itertools.cycle(merged)):
            learner.arrays |= arrays

    def masks_at(self, run: int, observations: Sequence[object], player: int = 0) -> Array | None:
        """Returns a simulator's own mask at each observation, if the observation settles that."""
        settings = self.shapes.by_group[int(self.runs["setting"][run])]
        return self.problem.masks_at(observations, settings.parameters, player)

    def non_finite_cell(self) -> str | None:
        """Returns words for a value that has overflowed or diverged, if any has."""
        for k, each in enumerate(self.learners):
            if cell := each.non_finite_cell():
                return f"agent {k}'s {cell}" if len(self.learners) > self.members == 1 else cell
        return None

    def retire_diverged(self) -> Array:
        """Counts the runs whose values have overflowed as finished, and returns which they are."""
        diverged = self.stacked(Learner.non_finite).reshape(len(self), -1).any(axis=1)
        for each in self.learners:
            for count in ("steps", "episodes", "episode_start"):
                each.runs[count][diverged.repeat(self.members)] = self.budget
        return np.asarray(diverged)

    def verify(self) -> None:
        for each in self.learners:
            each.verify()

    def check_overflow(self) -> None:
        """It is enough to check after training, since an overflow stays infinite or NaN."""
        self.verify()
        if (cell := self.non_finite_cell()) and self.shapes.tilings > 1:
            raise OverflowError(f"{cell}, because the values diverged: {AGAINST_DIVERGENCE}")
        if cell:
            raise OverflowError(
                f"{cell}, because values overflowed float32 or were written so: scale the "
                "rewards down, or lower alpha, gamma or lam"
            )

    def check_values(self) -> None:
        if cell := self.non_finite_cell():
            raise ValueError(f"{cell}: write a finite number there")

    def accept_edits(self) -> None:
        """Must come before training goes on, since the user may have written to `q`."""
        self.check_values()
        for each in self.learners:
            each.accept_edits()
