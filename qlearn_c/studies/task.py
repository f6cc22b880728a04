"""One batch of a study, worked on for a while, here or on another machine."""

from __future__ import annotations

import contextlib
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._support.intervals import moments
from .._support.native import Array
from ..compiling.interrupts import Halt
from ..engine.batch import Batch
from ..engine.curve import per_episode, per_step
from ..engine.recording import recorded_curves
from ..engine.segments import worker_for
from ..engine.shapes import Shapes
from ..engine.starting import Group, start_batch
from ..evaluation.scoring import performance
from ..problems.problem import Problem
from ..settings.options import Settings
from .game_metrics import measured

METRICS = (
    *("mean_return", "final_return", "steps", "episodes", "truncations"),
    *("final_truncated", "diverged"),
)
COLUMNS = (*METRICS, "mean_rate", "final_rate", "ended")
"""What is kept of each run. If no episode `ended`, the rates stand in for the returns."""
CURVES = ("returns", "lengths", "rates")
"""The curves that every study keeps. The recorded ones follow them."""


class Common(NamedTuple):
    """What all of a study's tasks have in common. It may be large."""

    problem: Problem
    code: object
    """The problem's, which a pickle of the problem leaves out."""
    initial_q: Array | None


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

    def batch(self, problem: Problem, initial_q: Array | None) -> Batch:
        """A copy, if it was begun."""
        if self.begun is None:
            groups = [
                Group(s, runs, initial_q if s.initial_q is None else None)
                for s, runs in self.groups
            ]
            return start_batch(problem, groups, self.seed, self.bins)
        edges, arrays, _ = self.begun
        shapes = Shapes(problem, [settings for settings, _ in self.groups], len(edges) - 1)
        return Batch(shapes, edges, sum(len(runs) for _, runs in self.groups), arrays)

    @property
    def numbers(self) -> list[int]:
        return [number for _, runs in self.groups for number in runs]

    def conclude(
        self, batch: Batch, halt: threading.Event, scores: dict[str, Array] | None = None
    ) -> Findings:
        """Returns what the study keeps of a batch whose runs are all finished, and maybe scored."""
        diverged = batch.retire_diverged()
        if not diverged.any():
            batch.verify()
        with np.errstate(invalid="ignore"):
            return self.findings(batch, scores or self.score(batch, diverged, halt), diverged)

    def score(self, batch: Batch, diverged: Array, halt: threading.Event) -> dict[str, Array]:
        def tick(done: float, effort: int) -> None:
            if halt.is_set():
                raise CancelledError

        batch.q[diverged] = 0
        if batch.shapes.predicts:
            return {}
        numbers = self.numbers
        if batch.problem.n_agents > 1:
            return measured(batch, diverged, numbers, self.seed, tick)
        try:
            final = performance(batch, range(len(batch)), numbers, self.seed, tick)
        except Exception:  # a stepped environment may have no more to give, such as data
            if batch.problem.runs_in_c or halt.is_set():
                raise
            return {}
        return {
            "final_return": final.returns,
            "final_rate": final.rates,
            "final_truncated": final.truncated,
            "ended": np.logical_or(batch.ended(), final.ended),
        }

    def findings(self, batch: Batch, final: dict[str, Array], diverged: Array) -> Findings:
        runs, totals, agents = batch.runs, batch.curve.copy(), batch.learners
        by_agent = batch.totals.reshape(len(batch), -1, totals.shape[1])
        for name in ("returns", "open_return"):  # in a game, the mean over agents
            totals[name] = by_agent[name].mean(axis=1)
        open_returns = batch.stacked(lambda each: each.runs["episode_return"])
        open_return = open_returns.reshape(len(batch), -1).mean(axis=1)
        earned = totals["returns"].sum(axis=1)
        values = {
            "mean_return": per_episode(earned, runs["episodes"]),
            "mean_rate": (earned + open_return) / runs["steps"],
            "steps": runs["steps"],
            "episodes": runs["episodes"],
            "truncations": totals["truncated"].sum(axis=1),
            "ended": batch.ended(),
            **final,
        }
        if batch.settings.until_stable:
            values |= {"stable": batch.stable, "stable_since": batch.stable_since}
        recorded = recorded_curves(agents[0].arrays)
        if (errors := recorded.get("error")) is not None:
            values |= {"final_error": errors[:, -1], "mean_error": errors.mean(axis=1)}
        if (by_bin := batch.array("optimal_by_bin")) is not None:
            counts = by_bin.sum(axis=1)
            values["mean_optimal"] = per_episode(counts[:, 1], counts.sum(axis=1))
        columns = {name: np.where(diverged, np.nan, each) for name, each in values.items()}
        episodic = [per_episode(totals[name], totals["episodes"]) for name in ("returns", "steps")]
        curves = np.stack([*episodic, per_step(totals), *recorded.values()], 1)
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
    with Halt(halt).applied():
        return _work(task, common, seconds, threads, halt)


def _work(
    task: Task, common: Common, seconds: float, threads: int, halt: threading.Event
) -> Underway | Findings:
    began = time.monotonic()
    batch = task.batch(common.problem, common.initial_q)
    pause = began + max(seconds, 20 * (time.monotonic() - began))  # a large copy must pay off
    with contextlib.closing(worker_for(batch, threads, task.backend)) as worker:
        try:
            for turn, _ in enumerate(worker.advance(batch.budget)):
                if turn == 0:  # and so must playing an open episode again
                    pause = max(pause, began + 10 * (time.monotonic() - began) * bool(seconds))
                if halt.is_set() or time.monotonic() >= pause:
                    worker.sync()
                    batch.retire_diverged()
                    return Underway(batch.edges, batch.arrays(), batch.fraction)
        except OverflowError:  # a stepped run stops at its first
            if not batch.non_finite_cell():
                raise
    return task.conclude(batch, halt)
