"""Playing a run's greedy policy: the engine's own loop, with α = 0 and ε = 0."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from .._support import checks
from .._support.native import Array
from .._support.progress import Tick
from ..engine.batch import Batch
from ..engine.curve import MAX_BINS, per_step
from ..engine.segments import worker_for
from ..engine.starting import Group, start_batch
from ..engine.threads import thread_count
from ..problems.problem import Problem
from ..settings.options import Settings
from ..settings.resolving import resolve

STRETCH = 1000
"""Steps that stand in for an episode where none ends. The first half is not counted."""
_CHUNK_BYTES = 2**26


def greedy_batch(
    problem: Problem,
    trained: Settings,
    tables: Array,
    runs: range,
    seed: int,
    bins: int,
    **budget: int,
) -> Batch:
    greedy: dict[str, object] = {
        "alpha": 0,
        "epsilon": 0,
        "gamma": 0,
        "ties": "first",
        "features": trained.features,
    }
    greedy["parameters"] = trained.parameters if problem.parameters else None
    if trained.agents:  # a fixed strategy stays as it is
        greedy["initial_q"] = tables
        greedy["agents"] = [each if each.policy else {} for each in trained.agents]
    group = Group(resolve(problem, greedy | budget), runs, tables)
    return start_batch(problem, [group], seed, bins, evaluating=True)


def play(batch: Batch, stop: int, tick: Tick, threads: int = 1) -> None:
    with contextlib.closing(worker_for(batch, threads, None)) as worker:
        for _ in worker.advance(stop):
            tick(batch.fraction, 0)


def rollout(
    trained: Batch, problem: Problem, episodes: object, seed: int, endless: bool, tick: Tick
) -> Array:
    """(runs, episodes) of returns; or if `endless`, of rewards per step."""
    episodes = checks.integer("episodes", episodes, 1, MAX_BINS // 2)
    checks.memory("these returns", 8 * len(trained) * episodes, "use fewer episodes")
    bins, budget = episodes, {"episodes": episodes, "time_limit": trained.settings.time_limit}
    if endless:
        bins, budget = 2 * episodes, {"steps": episodes * STRETCH, "time_limit": STRETCH}

    returns = np.empty((*trained.q.shape[:-2], episodes))
    chunk = math.ceil(
        _CHUNK_BYTES / (trained.q[0].nbytes + trained.curve.itemsize * bins * problem.n_agents)
    )
    for low in range(0, len(trained), chunk):
        runs = range(low, min(low + chunk, len(trained)))
        batch = greedy_batch(
            problem, trained.settings, trained.q[low : runs.stop], runs, seed, bins, **budget
        )

        def overall(done: float, effort: int, runs: range = runs) -> None:
            tick((runs.start + done * len(runs)) / len(trained), effort)

        play(batch, batch.budget, overall, thread_count(None))
        returns[low : runs.stop] = (
            per_step(batch.totals)[..., 1::2] if endless else batch.totals["returns"]
        )
    return returns
