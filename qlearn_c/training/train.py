"""`train` and `predict`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._support import checks
from .._support.files import PathLike
from .._support.progress import ProgressBar
from ..engine.crowd import bins_for
from ..engine.curve import MAX_BINS
from ..engine.starting import group_of
from ..engine.threads import check_backend, thread_count
from ..problems.conversion import as_problem
from ..problems.games.variants import made
from ..problems.models.listed import ProblemList
from ..settings.calls import (
    problem_to_train,
    refuse_ambiguous_names,
    refuse_endless_monte_carlo,
    split_arguments,
)
from ..settings.options import documented
from ..settings.rule import Rule
from ..settings.schedules import Schedule
from ..storage.checkpoint import Checkpoint
from .prediction import Prediction
from .result import Result
from .state import Training, digest_of
from .trained import Callback

Scheduled = float | Schedule | Callable[[int], float] | ArrayLike | None


@documented()
def train(
    env: object,
    algorithm: str | Rule | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    alpha: Scheduled = None,
    gamma: float | None = None,
    epsilon: Scheduled = None,
    runs: int | None = None,
    seed: int | None = None,
    bins: int = 100,
    threads: int | None = None,
    backend: str | None = None,
    *,
    action_mask: bool = False,
    reset_options: dict[str, Any] | None = None,
    tabulate: bool | None = None,
    exact_curve: bool = False,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 2,
    **settings: object,
) -> Result:
    """Learns an MDP, a Game, a Simulator, a RepeatedGame or a Gymnasium environment.

    `env` may also be a list of models of one shape, one for each run.

    Run i depends only on the problem, the settings, the seed and i. A setting that is left out
    gets a default that suits the problem; `result.settings` shows what was used. The default
    algorithm is "q_learning". But a finite problem gets "certainty_equivalence", if the call gives
    no budget and no setting of the learner's.

    Args:
        env: The problem.
        runs: How many independent runs. If given, the result's arrays have an axis of runs.
        seed: If None, one is drawn and kept in the result.
        bins: The most points that the learning curve has.
        threads: By default, one for each core.
        backend: By default, the fastest of `backends()` for the job. "cuda" is an NVIDIA GPU.
        action_mask: Keeps to a Gymnasium environment's `info["action_mask"]`.
        reset_options: The `options` of a Gymnasium environment's `reset`.
        tabulate: False trains on a simulator's functions, even where it has a table.
        exact_curve: Also records the greedy policy's exact return, as `curve.greedy`.
        callback: Called with the live result at each bin's end, and several times a second
            within long bins. Returning True, or True for every run, stops training.
        progress: True forces a progress bar. False silences all, in a callback and in the result's
            `score` and `rollout` too.
        checkpoint: A file to save to during the work, on Ctrl-C and at the end. If it exists, the
            same call continues from it.
        checkpoint_seconds: The time between two saves.
    """
    settings |= {"algorithm": algorithm, "steps": steps, "episodes": episodes}
    settings |= {"alpha": alpha, "gamma": gamma, "epsilon": epsilon}
    own, settings = split_arguments(env, settings)
    problem = as_problem(env := made(env, own), action_mask, reset_options)
    arguments = {"runs": runs, "seed": seed, "bins": None if bins == 100 else bins}
    refuse_ambiguous_names(
        problem, settings, arguments | {"threads": threads, "progress": progress}
    )
    runs = None if runs is None else checks.integer("runs", runs, 1, checks.MAX_RUNS)
    if isinstance(problem, ProblemList):
        if runs not in (None, len(problem)):
            raise ValueError(f"each of {len(problem):,} problems has one run: leave runs out")
        runs = len(problem)
    bins = bins_for(problem.n_agents, checks.integer("bins", bins, 1, MAX_BINS))
    threads, backend = thread_count(threads), check_backend(backend)

    saver = Checkpoint(checkpoint, checkpoint_seconds)
    predicts = algorithm in ("td", "monte_carlo_prediction") or settings.get("policy") is not None
    kind: Any = Prediction if predicts and problem.n_agents == 1 else Result
    if exact_curve and kind is Prediction:
        raise ValueError("a prediction has no greedy policy: use curve.error")
    with saver.opening(kind) as result, ProgressBar(progress and None, "training"):
        begun = None if result is None else result.internals.batch.problem
        if begun is not None and problem.runs_in_c and not begun.runs_in_c:
            problem = as_problem(env, action_mask, reset_options, stepped=True)
        problem = problem_to_train(problem, [settings], tabulate, begun)
        if exact_curve and problem.model is None:
            raise ValueError(
                f"exact_curve needs a model, and {problem.name} has none: use curve.returns, or "
                "vouch for its P with MDP.from_gymnasium(env, trust=True)"
            )
        group = group_of(problem, settings, runs)
        refuse_endless_monte_carlo(problem, group.settings)
        if result is None:
            state = Training.new(problem, group, seed, runs, bins)
            state.greedy = np.full(state.batch.curve.shape, np.nan) if exact_curve else None
            result = kind.of(state)
        else:
            state, old = result.internals, result.settings
            stored = old.to_compare(old) | {"initial_q": state.start}
            stored |= {"seed": state.seed, "runs": state.runs, "bins": state.bins}
            asked = group.settings.to_compare(old) | {"initial_q": digest_of(group)}
            asked |= {"seed": state.seed if seed is None else seed, "runs": runs, "bins": bins}
            stored["exact_curve"], asked["exact_curve"] = (
                state.greedy is not None,
                bool(exact_curve),
            )
            if "initial_q" in old.defaults & group.settings.defaults:
                asked["initial_q"] = state.start
            elif asked["initial_q"] != state.start and None not in (
                old.initial_q,
                group.settings.initial_q,
            ):
                stored["initial_q"], asked["initial_q"] = old.initial_q, group.settings.initial_q
            saver.check_same((state.batch.problem, problem), stored, asked)
            state.batch.problem = problem
            state.batch.accept_edits()
            if result.finished:
                state.notes.append(saver.merely_loaded())
                state.quiet = progress is False
                return cast(Result, result)
        return cast(Result, result.carry_on(threads, backend, callback, progress, saver))


def predict(
    env: object,
    policy: object = "random",
    algorithm: str = "td",
    *,
    lam: float | None = None,
    initial_v: object = None,
    **options: Any,
) -> Prediction:
    """Learns the state values of a given policy. `policy_values` is the exact answer.

    With a model, `curve.error` is the RMS error to that. The other arguments are `train`'s.

    Args:
        policy: "random"; an action or float probabilities, once or for each state; a dict by
            state; a function of the state; or a solution, result or agent, for its greedy policy.
        algorithm: "td", which takes `lam` and `traces`, or `n_step`; or "monte_carlo", which takes
            `first_visit`.
        lam: λ, by default 0.
        initial_v: The starting values: a number, or one for each state.
    """
    checks.one_of("algorithm", algorithm, ("td", "monte_carlo"))
    if policy is None or (initial_v is not None and "initial_q" in options):
        raise ValueError("give a policy, and at most one of initial_v and initial_q")
    options = {"initial_q": initial_v, **options, "lam": lam, "policy": policy}
    return cast(Prediction, train(env, algorithm, **options))
