"""What a study has found so far, and the batches that it is in the middle of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array
from ..engine.batch import Batch
from ..engine.curve import MAX_BINS, even_edges
from ..engine.settings import starting_values
from ..storage import archive, parts
from .design import Design, Piece, combinations
from .statistics import moments, pooled
from .task import CURVES, FIGURES, Findings, Task


@dataclass(eq=False)
class Ledger:
    """Tasks are the grid's batches and, once those are done, the winner's on fresh seeds."""

    design: Design
    figures: Array
    """(configurations + 1, runs, FIGURES), NaN until known. The last is the winner's fresh runs."""
    curves: Array
    """(configurations, 3, CURVES, bins): the pooled moments of the first `merged` tasks."""
    tables: Array | None
    merged: int = 0
    waiting: dict[int, list[Array]] = field(default_factory=dict)
    """Curves of tasks that finished early. Pooling them in order keeps the sums reproducible."""
    underway: dict[int, Batch] = field(default_factory=dict)
    _fresh: list[list[Piece]] | None = None

    @staticmethod
    def _shapes(design: Design) -> tuple[tuple[int, ...], ...]:
        count, problem = len(design.settings), design.problem
        bins = min(design.bins, max(each.budget for each in design.settings))
        return (
            (count + 1, design.runs, len(FIGURES)),
            (count, 3, len(CURVES), bins),
            (count, design.runs, problem.n_states, problem.n_actions),
        )

    @classmethod
    def blank(cls, design: Design) -> Ledger:
        figures, curves, tables = cls._shapes(design)
        kept = np.zeros(tables, np.float32) if design.keep_tables else None
        return cls(design, np.full(figures, np.nan), np.zeros(curves), kept)

    def figure(self, name: str) -> Array:
        return self.figures[..., FIGURES.index(name)]

    def winner(self) -> int | None:
        """The configuration with the highest mean, once the grid is done and has one."""
        count, mean, _ = moments(self.figure(self.design.metric)[:-1].T)
        eligible = (count > 0) & (self.figure("diverged")[:-1] == 0).all(axis=1)
        if self.merged < len(self.design.tasks) or not eligible.any():
            return None
        return int(np.where(eligible, mean, -np.inf).argmax())

    def _fresh_tasks(self) -> list[list[Piece]]:
        if self._fresh is None and self.merged >= len(self.design.tasks):
            winner = self.winner()
            self._fresh = [] if winner is None else self.design.fresh_tasks(winner)
        return self._fresh or []

    def pieces(self, index: int) -> list[Piece]:
        grid = self.design.tasks
        return grid[index] if index < len(grid) else self._fresh_tasks()[index - len(grid)]

    def open_tasks(self) -> list[int]:
        count = len(self.design.tasks) + len(self._fresh_tasks())
        return [index for index in range(self.merged, count) if index not in self.waiting]

    def task(self, index: int, env: Any = None, backend: str | None = None) -> Task:
        design = self.design
        groups = [(design.settings[c], design.initial(c), runs) for c, runs in self.pieces(index)]
        keep = design.keep_tables and index < len(design.tasks)
        return Task(design.problem, groups, design.seed, design.bins, keep, env, backend)

    def fraction(self) -> float:
        """Roughly how much of all the work is done."""
        partial = sum(batch.fraction for batch in self.underway.values())
        total = len(self.design.tasks) * (1 + 1 / len(self.design.settings))
        return float(self.merged + len(self.waiting) + partial) / total

    def record(self, index: int, outcome: Batch | Findings) -> None:
        if isinstance(outcome, Batch):
            self.underway[index] = outcome
            return
        at, runs = 0, self.design.runs
        for configuration, numbers in self.pieces(index):
            source = slice(at, at := at + len(numbers))
            fresh, first = divmod(numbers.start, runs)
            place = -1 if fresh else configuration, slice(first, first + len(numbers))
            self.figures[place] = outcome.figures[source]
            if self.tables is not None and outcome.tables is not None:
                self.tables[place] = outcome.tables[source]
        self.underway.pop(index, None)
        self.waiting[index] = outcome.curves
        while self.merged in self.waiting:
            curves = self.waiting.pop(self.merged)
            if self.merged < len(self.design.tasks):
                for piece, part in zip(self.pieces(self.merged), curves, strict=True):
                    whole = self.curves[piece.configuration, ..., : part.shape[-1]]
                    whole[:] = pooled(np.array([whole, part]))
            self.merged += 1

    def pack(self) -> tuple[archive.Header, archive.Arrays]:
        design = self.design
        problem, arrays = parts.pack_problem(design.problem)
        arrays |= {"figures": self.figures, "curves": self.curves, "initial_q": design.initial_q}
        if self.tables is not None:
            arrays["tables"] = self.tables
        for index, curves in self.waiting.items():
            arrays[f"waiting.{index}"] = np.array(curves)
        for index, batch in self.underway.items():
            arrays |= archive.under(f"underway.{index}.", parts.pack_batch(batch))
        return {
            "problem": problem,
            "configurations": [parts.pack_options(each) for each in design.configurations],
            "settings": [parts.pack_options(each.options()) for each in design.settings],
            **{name: getattr(design, name) for name in ("runs", "seed", "bins", "metric")},
            "merged": self.merged,
            "waiting": list(self.waiting),
            "underway": list(self.underway),
        }, arrays

    @classmethod
    def unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Ledger:
        problem = parts.unpack_problem(header["problem"], arrays)
        design = Design(
            problem,
            combinations([parts.unpack_options(each) for each in header["configurations"]]),
            [parts.unpack_settings(each, problem) for each in header["settings"]],
            starting_values(problem, arrays["initial_q"]),
            checks.integer("runs", header["runs"], 1, checks.MAX_RUNS),
            checks.seed_or_entropy(int(header["seed"])),
            checks.integer("bins", header["bins"], 1, MAX_BINS),
            header["metric"],
            "tables" in arrays,
        )
        figures, curves, tables = cls._shapes(design)
        ledger = cls(
            design,
            archive.take(arrays, "figures", figures, np.float64),
            archive.take(arrays, "curves", curves, np.float64),
            archive.take(arrays, "tables", tables, np.float32) if design.keep_tables else None,
            checks.integer("merged", header["merged"], 0),
        )
        for number in header["waiting"]:
            index = checks.integer("a waiting task", number, ledger.merged + 1)
            groups = ledger.task(index).groups
            size = (len(groups), 3, len(CURVES), min(design.bins, groups[0][0].budget))
            ledger.waiting[index] = list(archive.take(arrays, f"waiting.{index}", size, np.float64))
        for number in header["underway"]:
            index = checks.integer("a task underway", number, ledger.merged)
            settings, _, runs = zip(*ledger.task(index).groups, strict=True)
            batch = parts.unpack_batch(
                archive.within(f"underway.{index}.", arrays), problem, settings
            )
            edges = even_edges(settings[0].budget, design.bins)
            if len(batch) != sum(map(len, runs)) or not np.array_equal(batch.edges, edges):
                raise ValueError(f"batch {index} does not fit the study")
            ledger.underway[index] = batch
        return ledger
