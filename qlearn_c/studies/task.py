"""One batch of a study, worked on for a while, here or on another machine."""

from __future__ import annotations

import contextlib
import copy
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._native import Array
from ..engine.batch import Batch
from ..engine.curve import per_episode
from ..engine.settings import Settings
from ..engine.stepping import worker_for
from ..exact.evaluation import evaluate
from ..problems.intake import Problem
from ..problems.mdp import MDP
from .statistics import moments

FIGURES = ("mean_return", "final_return", "steps", "episodes", "truncations")
CURVES = ("returns", "lengths")


class Findings(NamedTuple):
    """What is left of a batch once its tables are dropped."""

    figures: Array
    """(runs, FIGURES)."""
    curves: list[Array]
    """For each group, moments of shape (3, CURVES, bins)."""
    tables: Array | None


@dataclass(frozen=True)
class Task:
    problem: Problem
    groups: list[tuple[Settings, Any, range]]
    seed: int
    bins: int
    keep_tables: bool
    env: Any
    backend: str | None

    def start(self) -> Batch:
        return Batch.start(self.problem, self.groups, self.seed, self.bins)

    def findings(self, batch: Batch) -> Findings:
        runs, totals = batch.arrays["runs"], batch.arrays["curve"]
        final = np.full(len(batch), np.nan)
        if isinstance(self.problem, MDP):
            final = evaluate(self.problem, batch.policy(), time_limit=batch.settings[0].time_limit)
        mean = per_episode(totals["returns"].sum(axis=1), runs["episodes"])
        counts = runs["steps"], runs["episodes"], totals["truncated"].sum(axis=1)
        curves = [per_episode(totals[name], totals["episodes"]) for name in ("returns", "steps")]
        cuts = np.cumsum([len(group[2]) for group in self.groups[:-1]], dtype=int)
        return Findings(
            np.column_stack([mean, final, *counts]),
            [moments(part) for part in np.split(np.stack(curves, axis=1), cuts)],
            batch.arrays["q"] if self.keep_tables else None,
        )


def work(task: Task, batch: Batch | None, seconds: float, threads: int) -> Batch | Findings:
    """Trains the batch in place for about that long. Returns it, or its findings if it is done."""
    batch, pause = batch or task.start(), time.monotonic() + seconds
    with contextlib.closing(worker_for(batch, task.env, threads, task.backend)) as worker:
        for _ in worker.advance(batch.budget):
            if time.monotonic() >= pause:
                return batch
    batch.check_overflow()
    return task.findings(batch)


def work_apart(task: Task, batch: Batch | None, seconds: float) -> Batch | Findings:
    """`work` on copies, so that an executor may run it twice, or beside another in one process."""
    return work(copy.deepcopy(task) if task.env else task, batch and batch.copy(), seconds, 1)
