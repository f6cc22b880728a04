"""One batch of a study, worked on for a while, here or on another machine."""

from __future__ import annotations

import contextlib
import copy
import threading
import time
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array
from ..engine.batch import Batch
from ..engine.curve import per_episode
from ..engine.segments import worker_for
from ..engine.settings import Settings
from ..exact.evaluation import evaluating
from ..problems.conversion import Problem
from ..problems.mdp import MDP
from .statistics import moments

FIGURES = (
    "mean_return",
    "final_return",
    "steps",
    "episodes",
    "truncations",
    "final_truncated",
    "diverged",
)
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

    def findings(self, batch: Batch, final: Array, diverged: Array) -> Findings:
        runs, totals = batch.arrays["runs"], batch.arrays["curve"]
        mean = per_episode(totals["returns"].sum(axis=1), runs["episodes"])
        counts = runs["steps"], runs["episodes"], totals["truncated"].sum(axis=1)
        figures = np.column_stack([mean, final[0], *counts, final[1], diverged])
        curves = np.stack(
            [per_episode(totals[n], totals["episodes"]) for n in ("returns", "steps")], 1
        )
        figures[diverged, :-1] = curves[diverged] = batch.arrays["q"][diverged] = np.nan
        cuts = np.cumsum([len(group[2]) for group in self.groups[:-1]], dtype=int)
        tables = batch.arrays["q"] if self.keep_tables else None
        return Findings(figures, [moments(part) for part in np.split(curves, cuts)], tables)


def work(
    task: Task, batch: Batch | None, seconds: float, threads: int, halt: threading.Event
) -> Batch | Findings:
    """Trains a copy of the batch for about that long. Returns it, or its findings once done."""
    began = time.monotonic()
    batch = batch.copy() if batch else task.start()
    pause = began + max(seconds, 20 * (time.monotonic() - began))  # a large copy must pay off
    with contextlib.closing(worker_for(batch, task.env, threads, task.backend)) as worker:
        for _ in worker.advance(batch.budget):
            if halt.is_set() or time.monotonic() >= pause:
                batch.retire_diverged()
                return batch

    diverged, final = batch.retire_diverged(), np.full((2, len(batch)), np.nan)
    if isinstance(task.problem, MDP):
        final[:], actions = 0, batch.policy().astype(np.int32)
        cap = batch.settings[0].time_limit
        for _ in evaluating(task.problem, cap, final[0], final[1], actions=actions):
            if halt.is_set():
                return batch
    return task.findings(batch, final, diverged)


def work_apart(task: Task, batch: Batch | None, seconds: float) -> Batch | Findings:
    """`work` for an executor, which may run several tasks in one process."""
    task = replace(task, env=copy.deepcopy(task.env))
    return work(task, batch, seconds, 1, threading.Event())
