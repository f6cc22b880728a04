"""What a study has found so far, and the batches that it is in the middle of."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace

import numpy as np

from .._support.intervals import Estimate, estimate, moments, pooled, skewed_estimate
from .._support.native import Array
from ..exact.evaluation import is_per_step
from ..training.summary import bounds_of
from .design import ERRORS, METRICS, Design, Piece
from .game_metrics import RESPONSES
from .task import COLUMNS, CURVES, Findings, Task, Underway

_TIE = 1e-9
"""Means that differ by less than this share are tied."""


@dataclass(eq=False)
class StudyState:
    design: Design
    batches: list[list[Piece]]
    """The grid's and, once those are done, the winner's on fresh seeds. A task is an index."""
    columns: dict[str, Array]
    """Each (configurations + 1, runs), NaN until known. The last is the winner's fresh runs."""
    curves: Array
    """(configurations, 3, CURVES, bins): the pooled moments of the first `merged` tasks."""
    tables: Array | None
    merged: int = 0
    waiting: dict[int, list[Array]] = field(default_factory=dict)
    """Curves of tasks that finished early. Pooling them in order keeps the sums reproducible."""
    underway: dict[int, Underway] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Lines for the summary. They are not saved."""

    failed = False
    """Tasks work on copies, so none that fails leaves a trace here."""

    def __post_init__(self) -> None:
        self.grid_tasks = sum(each[0].runs.start < self.design.runs for each in self.batches)

    @staticmethod
    def shapes(design: Design) -> tuple[tuple[int, ...], ...]:
        """Returns the shapes of a column, of the curves and of the tables."""
        count = len(design.settings)
        bins = min(design.bins, max(each.budget for each in design.settings))
        return (
            (count + 1, design.runs),
            (count, 3, len(CURVES) + len(design.records), bins),
            (count, design.runs, *design.table),
        )

    @classmethod
    def blank(cls, design: Design) -> StudyState:
        column, curves, tables = cls.shapes(design)
        columns = {name: np.full(column, np.nan) for name in (*COLUMNS, *design.extra_metrics)}
        kept = np.zeros(tables, np.float32) if design.keep_tables else None
        return cls(design, design.grid_batches(), columns, np.zeros(curves), kept)

    @property
    def per_step(self) -> bool:
        """Whether nothing ends an episode. Without a model, that is as far as has been seen."""
        problem = self.design.problem
        if problem.never_ends:
            return True
        if any(each.limit_on(problem) for each in self.design.settings):
            return False
        if problem.model is not None:
            return all(
                each.model and is_per_step(each.model, None) for each in self.design.problems
            )
        return not (self.columns["ended"] == 1).any()

    def metric(self, name: str) -> Array:
        if name in METRICS and self.per_step:
            name = name.replace("return", "rate")
        return self.columns[name]

    def estimate(self, name: str, values: Array, paired: bool = False) -> Estimate:
        """Estimates the mean over the first axis, of a metric's values or their differences."""
        if name == "final_return" and self.design.problem.n_agents == 1:
            cap = max(each.time_limit for each in self.design.settings)
            bounds = [bounds_of(each, cap, self.per_step) for each in self.design.problems]
            low, high = min(each[0] for each in bounds), max(each[1] for each in bounds)
        elif name in ("final_truncated", "diverged", "equilibrium", "stable"):
            low, high = 0, 1
        else:
            return estimate(values)
        return skewed_estimate(values, (low - high, high - low) if paired else (low, high))

    def _leaders(self, name: str, among: Array) -> Array:
        """A mean that leaves out some runs cannot beat one that has them all."""
        count, mean, _ = moments(
            self.metric(name)[:-1].T * (-1 if name in (*ERRORS, *RESPONSES) else 1)
        )
        whole, some = among & (count == self.design.runs), among & (count > 0)
        among = whole if whole.any() else some
        best = mean[among].max(initial=-np.inf)
        return np.asarray(among & (mean >= best - _TIE * abs(best)))

    def _sound(self) -> Array:
        return np.asarray((self.columns["diverged"][:-1] == 0).all(axis=1))

    def tied(self) -> Array:
        """Whether each configuration has the best mean of the metric."""
        return self._leaders(self.design.metric, self._sound())

    @property
    def tie_breaker(self) -> str:
        pair = ERRORS if self.design.metric in ERRORS else METRICS
        return pair[self.design.metric != pair[1]]

    def finalists(self) -> Array:
        """Returns which of the tied configurations also lead in the other metric."""
        tied = self.tied()
        if not tied.any() and not self.design.chosen:  # no final policy could be played
            return self._leaders(self.tie_breaker, self._sound())
        leaders = self._leaders(self.tie_breaker, tied)
        return leaders if leaders.any() else tied

    def winner(self) -> int | None:
        """Once the grid is done, and if it has one."""
        return self.batches[-1][0].configuration if len(self.batches) > self.grid_tasks else None

    def open_tasks(self) -> list[int]:
        return [k for k in range(self.merged, len(self.batches)) if k not in self.waiting]

    def task(self, index: int, backend: str | None = None) -> Task:
        design = self.design
        groups = [(design.settings[k], runs) for k, runs in self.batches[index]]
        keep = design.keep_tables and index < self.grid_tasks
        return Task(groups, design.seed, design.bins, keep, backend, self.underway.get(index))

    def largest_batch(self) -> int:
        """Returns the bytes of the largest batch."""
        return max(
            sum(len(runs) for _, runs in each) * self.design.bytes_of(k for k, _ in each)
            for each in self.batches
        )

    def fraction(self) -> float:
        """Returns roughly how much of all the work is done."""
        partial = sum(each.fraction for each in self.underway.values())
        total = self.grid_tasks * (1 + 1 / len(self.design.settings))
        return float(self.merged + len(self.waiting) + partial) / total

    def record(self, index: int, outcome: Underway | Findings) -> None:
        if isinstance(outcome, Underway):
            self.underway[index] = outcome
            return
        at, runs = 0, self.design.runs
        for configuration, numbers in self.batches[index]:
            source = slice(at, at := at + len(numbers))
            fresh, first = divmod(numbers.start, runs)
            place = -1 if fresh else configuration, slice(first, first + len(numbers))
            for name in outcome.columns.keys() & self.columns.keys():
                self.columns[name][place] = outcome.columns[name][source]
            if self.tables is not None and outcome.tables is not None:
                self.tables[place] = outcome.tables[source]
        self.underway.pop(index, None)
        self.waiting[index] = outcome.curves
        while self.merged in self.waiting:
            curves = self.waiting.pop(self.merged)
            if self.merged < self.grid_tasks:
                for piece, part in zip(self.batches[self.merged], curves, strict=True):
                    whole = self.curves[piece.configuration, ..., : part.shape[-1]]
                    whole[:] = pooled(np.array([whole, part]))
            self.merged += 1
            if self.merged == self.grid_tasks and (finalists := self.finalists()).any():
                self.batches = self.batches + self.design.fresh_batches(int(finalists.argmax()))

    def copy(self) -> StudyState:
        """The design and the batches underway are never changed, only replaced."""
        named = {
            name: copy.deepcopy(getattr(self, name)) for name in ("columns", "curves", "tables")
        }
        return replace(
            self, **named, waiting=dict(self.waiting), underway=dict(self.underway), notes=[]
        )
