"""The whole state of many runs: their parts' arrays, and the C job that points into them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._support import checks
from .._support.native import Array, Struct, copied, dtype_of, ffi, lib, padded, pointer
from ..problems.mdp import MDP
from ..problems.problem import Problem
from . import curve
from .environments import ChangingMasks, CompiledEnvironment, OwnProblems
from .learner import Table
from .parts import Declaration, Part, Plan
from .recording import MAX_BYTES
from .runs import Runs
from .schedules import Schedule, laid_out
from .settings import Settings, parts_of, resolve, starting_values
from .stability import Stability

AGAINST_DIVERGENCE = "lower alpha, or use sarsa, since off-policy methods can diverge on tiles"

_PLAIN = frozenset([int, float, str, type(None)])

P = TypeVar("P", bound=Part)


class Group(NamedTuple):
    """Runs that have the same settings."""

    settings: Settings
    runs: range
    """Their numbers, which choose their random numbers."""
    initial_q: Any = None
    """From `starting_values`."""


def _resolved(problem: Problem, options: Mapping[str, Any]) -> Settings:
    """A loop over seeds repeats its call, and a short run takes less time than settling it."""
    kinds = tuple(map(type, options.values()))
    if not isinstance(problem, MDP) or not _PLAIN.issuperset(kinds):
        return resolve(problem, options)
    key, last = (kinds, *options.items()), problem.answers.get("settings")
    if last is None or last[0] != key:
        last = problem.answers["settings"] = key, resolve(problem, options)
    settings: Settings = last[1]
    return settings


def group_of(problem: Problem, options: Mapping[str, Any], runs: int | None = None) -> Group:
    """From a call's options."""
    settings, given = _resolved(problem, options), options.get("initial_q")
    table = None if given is None else starting_values(Plan(problem, [settings], 1), given, runs)
    return Group(settings, range(runs or 1), table)


def declarations(plan: Plan) -> dict[str, Declaration]:
    return {name: each for part in parts_of(plan) for name, each in part.declarations().items()}


def _shares(plan: Plan) -> dict[str, tuple[tuple[int, ...], Any]]:
    """The shape and type of one run's share of each array."""
    return {name: (a.shape(plan), dtype_of(a.ctype)) for name, a in declarations(plan).items()}


def _bytes(shares: Mapping[str, tuple[tuple[int, ...], Any]]) -> int:
    return sum([math.prod(shape) * dtype.itemsize for shape, dtype in shares.values()])


def bytes_per_run(plan: Plan) -> int:
    return sum(_bytes(_shares(each)) for each in plan.learners)


def check_room(size: int) -> None:
    checks.memory(
        "these runs", size, "use fewer runs or bins, or ql.sweep, which keeps only statistics"
    )


def _check_records(plan: Plan, count: int) -> None:
    if plan.first.record:
        by_bin = [name for name, each in declarations(plan).items() if each.merge]
        if (size := count * _bytes({name: _shares(plan)[name] for name in by_bin})) > MAX_BYTES:
            raise ValueError(
                f"these records would take {size / 2**30:,.1f} GiB, and {MAX_BYTES // 2**30} is "
                "the most: use fewer bins or runs, or record less"
            )


def _key(seed: int, evaluating: bool, player: int) -> Array:
    """The first half is the learner's own. A game's agents share the second, for its starts."""
    purpose = (1,) if evaluating else ()
    key = np.random.SeedSequence(seed, spawn_key=purpose).generate_state(8, np.uint64)
    if player:
        own = np.random.SeedSequence(seed, spawn_key=(*purpose, 2, player))
        key[:4] = own.generate_state(4, np.uint64)
    return key


def _initial_q(plan: Plan, group: Group, problems: Array | int) -> Any:
    if group.initial_q is not None:
        return group.initial_q
    value, model = np.float32(group.settings.initial_q / plan.tilings), plan.problem.model
    if value and model is not None and (plan.predicts or "initial_q" in group.settings.defaults):
        # It is for the states in which there is something to learn.
        facts = model.structure
        learns = ~facts.terminal if plan.predicts else facts.reached & ~facts.absorbing
        return np.where(learns.reshape(-1, plan.table[0], 1)[problems], value, np.float32(0))
    return value


class Batch:
    """Runs of one family of settings. Each run names its own by index."""

    def __init__(self, plan: Plan, edges: Array, arrays: Mapping[str, Array]) -> None:
        """The arrays become its own. They must be from `padded`."""
        self.plan, self.edges = plan, edges
        self.parts = [
            part(**{n: arrays[n] for n in part.declarations()}) for part in parts_of(plan)
        ]
        self._by_kind = {type(each): each for each in self.parts}
        counts, table = self.part(Runs), self.part(Table)
        assert counts is not None and table is not None
        self._counts, self.runs, self.q = counts, counts.runs, table.q

    @classmethod
    def start(
        cls,
        problem: Problem,
        groups: Sequence[Group],
        seed: int,
        bins: int,
        evaluating: bool = False,
    ) -> Batch:
        """Untrained runs. An evaluation's random numbers are apart from any training's."""
        count = sum(len(group.runs) for group in groups)
        edges = curve.edges_for(groups[0].settings, bins)
        plan = Plan(problem, [group.settings for group in groups], len(edges) - 1, evaluating)
        shares = _shares(plan)
        _check_records(plan, count)
        check_room(count * _bytes(shares))
        arrays = {name: padded((count, *shape), dtype) for name, (shape, dtype) in shares.items()}
        batch = cls(plan, edges, arrays)

        numbers, at = np.empty(count, np.uint64), 0
        for index, group in enumerate(groups):
            part = slice(at, at := at + len(group.runs))
            numbers[part] = np.arange(group.runs.start, group.runs.stop)
            batch.runs["setting"][part] = index
            problems: Any = 0
            if own := batch.part(OwnProblems):
                problems = own.problem_index[part] = numbers[part] % np.uint64(problem.n_problems)
            if (initial := _initial_q(plan, group, problems)).ndim or initial:
                batch.q[part] = initial
        for each in batch.parts:
            each.start(batch)
            each.accept_edits(batch)

        key = _key(seed, evaluating, problem.player)
        lib.ql_seed(batch.job.c, pointer("uint64_t", key), pointer("uint64_t", numbers), count)
        if batch.failed:
            raise batch.failure()
        return batch

    def __len__(self) -> int:
        return len(self.runs)

    @classmethod
    def copy_of(cls, plan: Plan, edges: Array, arrays: Mapping[str, Array]) -> Batch:
        return cls(plan, edges, {name: copied(array) for name, array in arrays.items()})

    def part(self, kind: type[P]) -> P | None:
        return self._by_kind.get(kind)  # type: ignore[return-value]

    def arrays(self) -> dict[str, Array]:
        """All parts' arrays by name, for what treats them alike."""
        return {name: array for part in self.parts for name, array in vars(part).items()}

    def copy(self) -> Batch:
        return self.copy_of(self.plan, self.edges, self.arrays())

    @property
    def learners(self) -> list[Batch]:
        """A game's agents' batches, or else itself."""
        return [self]

    def stacked(self, of: Callable[[Batch], Array]) -> Array:
        """Something by run, which in a game gets a second axis of agents."""
        return of(self)

    def move_table(self, into: Array) -> None:
        table = self.part(Table)
        assert table is not None
        into[...] = self.q
        self.q = table.q = into
        self.__dict__.pop("job", None)

    @property
    def problem(self) -> Problem:
        return self.plan.problem

    @problem.setter
    def problem(self, same: Problem) -> None:
        if same is not self.problem:
            self.adopt_problem(same)

    def adopt_problem(self, same: Problem) -> None:
        """The job stays, since it takes the same steps, and another thread may be working on it."""
        self.plan = replace(self.plan, problem=same)

    def problem_index(self, runs: slice = slice(None)) -> Array | int:
        """Which of a list of problems those runs have."""
        return own.problem_index[runs] if (own := self.part(OwnProblems)) else 0

    @cached_property
    def mask(self) -> Array | None:
        """The problem's, shaped like `q`."""
        problem = self.problem
        if problem.mask is None or self.plan.predicts:
            return None
        masks = problem.masks[self.problem_index()] if hasattr(problem, "masks") else problem.mask
        return np.broadcast_to(masks, self.q.shape)

    @property
    def curve(self) -> Array:
        """(runs, bins) of `struct ql_bin`."""
        return self._counts.curve

    @property
    def totals(self) -> Array:
        """The same, by agent too."""
        return self.stacked(lambda each: each.curve)

    @property
    def budget(self) -> int:
        return int(self.edges[-1])

    @property
    def spent(self) -> Array:
        """How much of the budget each run has spent."""
        return self.runs[self.plan.first.unit]

    @property
    def stable_since(self) -> Array | None:
        """The step of each run's last change in any greedy policy, if that is followed."""
        parts = [part.stable_since for each in self.learners if (part := each.part(Stability))]
        return np.max(parts, axis=0) if parts else None

    @property
    def stable(self) -> Array:
        """Whether `until_stable` has stopped each run."""
        if (needed := self.plan.first.until_stable) is None:
            return np.zeros(len(self), bool)
        return np.asarray(self.runs["steps"] - self.stable_since >= needed)

    @property
    def progress(self) -> Array:
        """As `spent`, but a stable run has no more to go."""
        if self.plan.first.until_stable is None:
            return self.spent
        return np.where(self.stable, self.edges[-1], self.spent)

    @property
    def fraction(self) -> float:
        return float(self.progress.sum(dtype=float)) / (self.budget * len(self))

    @property
    def unlimited(self) -> bool:
        """Whether neither the problem nor the call has a time limit."""
        return self.plan.first.limit_on(self.problem) is None

    def ended(self, runs: int | slice = slice(None)) -> Array:
        """For each run, whether an environment without a model ever ended an episode itself."""
        return np.asarray(self.runs["ended"][runs] != 0)

    @cached_property
    def job(self) -> Struct:
        plan = self.plan
        fields: dict[str, Any] = {}
        for part in self.parts:
            fields |= vars(part) | part.job_fields(plan)
        stages: list[Any] = []
        settings = [self._setting(each, stages) for each in plan.settings]
        job = Struct(
            "ql_job",
            settings=ffi.new("struct ql_setting[]", settings),
            edges=self.edges,
            step_cost=sum(part.step_cost(plan) for part in self.parts),
            **fields,
        )
        job.kept |= {f"stages {k}": each for k, each in enumerate(stages)}
        return job

    def _setting(self, settings: Settings, stages: list[Any]) -> dict[str, Any]:
        """Adds what it points to to `stages`."""
        fields: dict[str, Any] = {}
        for part in self.parts:
            fields |= part.setting_fields(self.plan, settings)
        for name, value in fields.items():
            if isinstance(value, Schedule):
                fields[name] = laid_out(value)
                stages += fields[name][:2]
            elif isinstance(value, np.ndarray):
                fields[name] = pointer("uint8_t" if value.dtype == bool else "double", value)
                stages.append(fields[name])
        return fields

    def make_room(self) -> bool:
        """Enlarges the arrays that have filled up, and returns whether there were any."""
        grew = [part for part in self.parts if part.make_room(self)]
        for part in grew if "job" in vars(self) else ():
            self.job.set(**vars(part))
            self.job.set(**part.job_fields(self.plan))
        return bool(grew)

    @property
    def failed(self) -> bool:
        """Whether a call of the user's code has failed, which leaves its run unfit to go on."""
        return any(part.failed for each in self.learners for part in each.parts)

    def failure(self) -> BaseException:
        """Returns why the user's code failed."""
        return next(p.failure(each) for each in self.learners for p in each.parts if p.failed)

    def check_schedules(self, **more: int) -> None:
        """Refuses runs that have gone past a schedule's end, or would with `more` of a unit."""
        for each in self.learners:
            for index, settings in enumerate(each.plan.settings):
                for schedule in (settings.alpha, settings.exploration):
                    if schedule.known and (unit := schedule.unit):
                        counts = each.runs[unit][each.runs["setting"] == index]
                        schedule.check_covers(int(counts.max(initial=0)) + more.get(unit, 0))

    def extend(self, amount: int, bins: int) -> None:
        """Sets the budget to `amount` past the furthest run."""
        reached = int(self.spent.max())
        budget = checks.integer("the whole budget", reached + amount, 1)
        if budget != self.budget:
            edges = curve.stretched_edges(self.edges, reached, budget, bins)
            plan = replace(self.plan, bins=len(edges) - 1)
            _check_records(plan, len(self))
            check_room(len(self) * bytes_per_run(plan))
            merged = [
                (part, name, curve.merged_bins(vars(part)[name], each.merge, self.edges, edges))
                for part in self.parts
                for name, each in part.declarations().items()
                if each.merge
            ]
            totals = curve.rebinned(self.curve, self.spent, self.edges, edges)
            self.__dict__.pop("job", None)
            self.plan, self.edges, self._counts.curve = plan, edges, totals
            for part, name, values in merged:
                setattr(part, name, values)

    def values(self, *at: Any) -> Array:
        """The tables, or those at (run) or (run, state), with -inf for masked actions."""
        if self.plan.tilings > 1:
            raise ValueError(
                "overlapping tiles have no separate states: ask about an observation, with act or "
                "values, or use ql.Tiles(tilings=1)"
            )
        q: Array = self.q[at]
        if masks := self.part(ChangingMasks):
            return np.where(masks.excluded[at], -np.inf, q)
        return q if self.mask is None else np.where(self.mask[at], q, -np.inf)

    def rows_of(self, observations: Sequence[Any]) -> Array:
        """(observations, tilings): the rows of `q` that add up to each one's values."""
        space, coding = self.problem.numbering[0], self.plan.coding
        if coding is None:
            return np.array([[space.number(each)] for each in observations], np.intp)
        return coding.rows_of(space.flatten_all(observations, "an observation"))

    def state_of(self, observation: Any) -> int:
        self.learners[0].values(0, 0)
        return int(self.rows_of([observation])[0, 0])

    def sums_at(self, run: int | slice, rows: Array) -> Array:
        """Returns (observations, actions) of values with no mask, added up in C's order."""
        return np.asarray(functools.reduce(np.add, (self.q[run, each] for each in rows.T)))

    def values_at(self, run: int, rows: Array, masks: Array | None = None) -> Array:
        """The same with -inf for masked actions: by default, those of each state's last visit."""
        if masks is not None:
            return np.where(masks, self.sums_at(run, rows), -np.inf)
        return self.values(run, rows[:, 0]) if self.plan.tilings == 1 else self.sums_at(run, rows)

    def masks_at(self, run: int, observations: Sequence[Any], player: int = 0) -> Array | None:
        """Returns a simulator's own mask at each observation, if the observation settles that."""
        problem, part = self.problem, self.part(CompiledEnvironment)
        if part is None or not problem.changing_masks or problem.code is None:
            return None
        variables = [problem.numbering[0].flatten(each) for each in observations]
        masks: Array | None = problem.code.masks_at(variables, part.records[run], player)
        return masks

    def policy(self) -> Array:
        return np.asarray(self.values().argmax(axis=2))

    def _plausible(self) -> Array:
        """For each run, a size that no weight reaches unless it diverges.

        That is a million times the largest return, or starting value. A table cannot diverge for
        long before it overflows, but weights that are shared can.
        """
        returns = np.abs(curve.per_episode(self.curve["returns"], self.curve["episodes"]))
        largest = np.fmax(np.fmax.reduce(returns, axis=1), np.abs(self.runs["episode_return"]))
        initial = [each.initial_q for each in self.plan.settings]
        start = np.abs([np.inf if each is None else each for each in initial])[self.runs["setting"]]
        return np.asarray(np.minimum(1e6 * np.maximum(largest + start, 1), checks.MAX_FLOAT32))

    def _unsound(self) -> Array:
        """Where `q` is NaN or infinite, but for masked actions; or has diverged."""
        q, mask = self.q, self.mask
        if self.plan.tilings > 1:
            return np.asarray(~(np.abs(q) <= self._plausible()[:, None, None]))
        return np.asarray(~np.isfinite(q) & (True if mask is None else mask))

    def unsound_cell(self) -> str | None:
        quick = (
            self.mask is None
            and self.plan.tilings == 1
            and lib.ql_all_finite(pointer("float", self.q), self.q.size)
        )
        if quick or (at := checks.first_where(self._unsound())) is None:
            return None
        noun = "Q" if self.plan.tilings == 1 else "the weight "
        return f"{noun}({at[1]}, {at[2]}) of run {at[0]} is {self.q[at]}"

    def retire_diverged(self) -> Array:
        """Counts the runs whose values have overflowed as finished, and says which they are."""
        diverged = np.asarray(np.any([b._unsound().any(axis=(1, 2)) for b in self.learners], 0))
        for each in self.learners:
            for count in ("steps", "episodes", "episode_start"):
                each.runs[count][diverged] = self.budget
        return diverged

    def verify(self) -> None:
        for each in self.learners:
            for part in each.parts:
                part.verify(each)

    def check_overflow(self) -> None:
        """After training. A value that once overflowed stays infinite or NaN."""
        self.verify()
        if (cell := self.unsound_cell()) and self.plan.tilings > 1:
            raise OverflowError(f"{cell}, because the values diverged: {AGAINST_DIVERGENCE}")
        if cell:
            raise OverflowError(
                f"{cell}, because values overflowed float32 or were written so: scale the "
                "rewards down, or lower alpha, gamma or lam"
            )

    def check_values(self) -> None:
        if cell := self.unsound_cell():
            raise ValueError(f"{cell}: write a finite number there")

    def accept_edits(self) -> None:
        """Before training goes on, since the user may have written to `q`."""
        self.check_values()
        for part in self.parts:
            part.accept_edits(self)
