"""One batch of a study, worked on for a while, here or on another machine."""

from __future__ import annotations

import contextlib
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._support.intervals import moments
from .._support.native import Array
from ..engine.batch import Batch, Group
from ..engine.curve import per_episode, per_step
from ..engine.parts import Plan
from ..engine.segments import worker_for
from ..engine.settings import Settings
from ..problems.problem import Problem
from ..training.scoring import Performance, performance

METRICS = (
    *("mean_return", "final_return", "steps", "episodes", "truncations"),
    *("final_truncated", "diverged"),
)
COLUMNS = (*METRICS, "mean_rate", "final_rate", "ended")
"""What is kept of each run. If no episode `ended`, the rates stand in for the returns."""
CURVES = ("returns", "lengths", "rates")


class Common(NamedTuple):
    """What all of a study's tasks have in common. It may be large."""

    problem: Problem
    code: Any
    """The problem's, which a pickle of the problem leaves out."""
    initial_q: Any


class Underway(NamedTuple):
    """A batch without its problem."""

    edges: Array
    arrays: dict[str, Array]
    fraction: float


class Findings(NamedTuple):
    """What is left of a batch once its tables are dropped."""

    columns: dict[str, Array]
    curves: list[Array]
    """For each group, moments of shape (3, CURVES, bins)."""
    tables: Array | None


@dataclass(frozen=True)
class Task:
    groups: list[tuple[Settings, range]]
    seed: int
    bins: int
    keep_tables: bool
    backend: str | None
    begun: Underway | None

    def batch(self, problem: Problem, initial_q: Any) -> Batch:
        """A copy, if it was begun."""
        if self.begun is None:
            groups = [
                Group(s, runs, initial_q if s.initial_q is None else None)
                for s, runs in self.groups
            ]
            return Batch.start(problem, groups, self.seed, self.bins)
        edges, arrays, _ = self.begun
        plan = Plan(problem, [settings for settings, _ in self.groups], len(edges) - 1)
        return Batch.copy_of(plan, edges, arrays)

    def score(self, batch: Batch, diverged: Array, halt: threading.Event) -> Performance:
        def tick(done: float, effort: int) -> None:
            if halt.is_set():
                raise CancelledError

        batch.q[diverged] = 0
        numbers = [number for _, runs in self.groups for number in runs]
        try:
            return performance(batch, range(len(batch)), numbers, self.seed, tick)
        except Exception:  # a stepped environment may have no more to give, such as data
            if batch.problem.path != "stepped" or halt.is_set():
                raise
            unknown = Performance(*np.full((len(Performance._fields), len(batch)), np.nan))
            return unknown._replace(ended=np.zeros(len(batch)))

    def findings(self, batch: Batch, final: Performance, diverged: Array) -> Findings:
        runs, totals = batch.runs, batch.curve
        earned = totals["returns"].sum(axis=1)
        values = {
            "mean_return": per_episode(earned, runs["episodes"]),
            "mean_rate": (earned + runs["episode_return"]) / runs["steps"],
            "final_return": final.returns,
            "final_rate": final.rates,
            "final_truncated": final.truncated,
            "steps": runs["steps"],
            "episodes": runs["episodes"],
            "truncations": totals["truncated"].sum(axis=1),
            "ended": np.logical_or(batch.ended(), final.ended),
        }
        columns = {name: np.where(diverged, np.nan, each) for name, each in values.items()}
        episodic = [per_episode(totals[name], totals["episodes"]) for name in ("returns", "steps")]
        curves = np.stack([*episodic, per_step(totals)], 1)
        curves[diverged] = batch.q[diverged] = np.nan
        cuts = np.cumsum([len(runs) for _, runs in self.groups[:-1]], dtype=int)
        return Findings(
            columns | {"diverged": diverged},
            [moments(part) for part in np.split(curves, cuts)],
            batch.q if self.keep_tables else None,
        )


def work(
    task: Task, common: Common, seconds: float, threads: int, halt: threading.Event
) -> Underway | Findings:
    """Trains the task's batch for about that long. Returns it, or its findings once done."""
    began = time.monotonic()
    batch = task.batch(common.problem, common.initial_q)
    pause = began + max(seconds, 20 * (time.monotonic() - began))  # a large copy must pay off
    with contextlib.closing(worker_for(batch, threads, task.backend)) as worker:
        try:
            for turn, _ in enumerate(worker.advance(batch.budget)):
                if turn == 0:  # and so must playing an open episode again
                    pause = max(pause, began + 10 * (time.monotonic() - began) * bool(seconds))
                if halt.is_set() or time.monotonic() >= pause:
                    batch.retire_diverged()
                    return Underway(batch.edges, batch.arrays(), batch.fraction)
        except OverflowError:  # a stepped run stops at its first
            if not batch.unsound_cell():
                raise
    diverged = batch.retire_diverged()
    with np.errstate(invalid="ignore"):
        return task.findings(batch, task.score(batch, diverged, halt), diverged)
