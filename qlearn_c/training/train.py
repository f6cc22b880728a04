"""`train`."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import checks
from .._support.files import PathLike
from ..article.table import QTable
from ..engine.batch import Batch
from ..engine.curve import MAX_BINS
from ..engine.schedules import Schedule
from ..engine.settings import resolve, starting_values
from ..engine.threads import check_backend, thread_count
from ..problems.conversion import Stepped, as_problem
from ..storage.checkpoint import Checkpoint
from ..storage.loading import load_as
from .record import Record
from .result import Callback, Result


def train(
    env: Any,
    algorithm: str = "q_learning",
    steps: int | None = None,
    episodes: int | None = None,
    alpha: float | Schedule | None = None,
    gamma: float = 0.99,
    epsilon: float | Schedule | None = None,
    runs: int | None = None,
    seed: int | None = None,
    bins: int = 100,
    threads: int | None = None,
    backend: str | None = None,
    *,
    temperature: float | Schedule | None = None,
    lam: float | None = None,
    traces: str | None = None,
    planning_steps: int | None = None,
    recall: int | None = None,
    initial_q: ArrayLike | QTable = 0.0,
    time_limit: int | None = None,
    action_mask: bool = False,
    exact_curve: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 2,
) -> Result:
    """Learns an MDP, a Game or a Gymnasium environment.

    Run i depends only on the problem, the settings, the seed and i. Whatever is left as None
    gets a default that works on small problems; `result.settings` shows what was used.

    Args:
        algorithm: q_learning, sarsa, expected_sarsa, double_q, q_lambda, sarsa_lambda or dyna_q.
        steps, episodes: The budget of each run; give at most one.
        alpha, epsilon: The step size and the chance of a random action: a number or a schedule.
        gamma: The discount, from 0 to 1.
        runs: How many independent runs. If given, the result's arrays have an axis of runs.
        seed: If None, one is drawn and kept in the result.
        bins: The most points that the learning curve has.
        threads, backend: By default all cores and the fastest of `backends()`.
        temperature: Explores by softmax instead of epsilon: a number or a schedule.
        lam, traces: λ, and "replacing" or "accumulating", for the two trace algorithms.
        planning_steps, recall: Dyna's updates a step, and the outcomes it keeps for each pair.
        initial_q: The starting values: a number, a table, or a table for each run.
        time_limit: Steps after which an episode is truncated, in place of the problem's own.
        action_mask: Keeps to a Gymnasium environment's `info["action_mask"]`.
        exact_curve: Also records the greedy policy's exact return, as `curve.greedy`.
        callback: Called with the live result at each bin's end, and several times a second
            within long bins. Returning True, or True for every run, stops training.
        progress: Forces the progress bar on or off.
        checkpoint: A file to save to every `checkpoint_seconds`, on Ctrl-C and at the end.
            If it exists, the same call carries on from it.
    """
    problem = as_problem(env, action_mask)
    settings = resolve(
        problem,
        algorithm=algorithm,
        steps=steps,
        episodes=episodes,
        alpha=alpha,
        gamma=gamma,
        epsilon=epsilon,
        temperature=temperature,
        time_limit=time_limit,
        lam=lam,
        traces=traces,
        planning_steps=planning_steps,
        recall=recall,
    )
    runs = None if runs is None else checks.integer("runs", runs, 1, checks.MAX_RUNS)
    bins = checks.integer("bins", bins, 1, MAX_BINS)
    threads, backend = thread_count(threads), check_backend(backend)
    initial = starting_values(problem, initial_q, runs)
    start = hashlib.sha256(initial.data).hexdigest()
    saver = Checkpoint(checkpoint, checkpoint_seconds)

    if saver.path is not None and saver.exists:
        result = load_as(Result, saver.path)
        kept = result._record
        stored = {
            "problem": kept.batch.problem,
            "seed": kept.seed,
            "runs": kept.runs,
            "bins": kept.bins,
            "initial_q": kept.start,
            "exact_curve": kept.greedy is not None,
        }
        asked = problem, kept.seed if seed is None else seed, runs, bins, start, bool(exact_curve)
        saver.check_same(
            stored | result.settings.options(),
            dict(zip(stored, asked, strict=True)) | settings.options(),
        )
        result._batch.accept_edits()
    else:
        seed = checks.seed_or_entropy(seed)
        batch = Batch.start(problem, [(settings, initial, range(runs or 1))], seed, bins)
        greedy = np.full(batch.arrays["curve"].shape, np.nan) if exact_curve else None
        result = Result(Record(batch, seed, runs, bins, start, greedy))

    if exact_curve:
        result._record.model("exact_curve")
    result._env = env if isinstance(problem, Stepped) else None
    with result._guard.training():
        result._train(threads, backend, callback, progress, saver)
    return result
