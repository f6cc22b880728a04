"""A policy's exact expected return."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import checks
from .._support.native import SLICE, Array, Struct, lib
from .._support.progress import ProgressBar
from ..problems.conversion import as_mdp
from ..problems.mdp import DEFAULT_CAP, MDP
from ..problems.outcomes import SUM_TOLERANCE


def _refuse_masked(at: tuple[int, ...] | None) -> None:
    if at is not None:
        raise ValueError(f"the policy takes a masked action in state {at[-1]}: take an allowed one")


def _actions(mdp: MDP, policy: Array) -> Array:
    actions = checks.indices("a policy's actions", policy, mdp.n_actions).copy()
    if mdp.mask is not None:
        _refuse_masked(checks.first_where(~mdp.mask[np.arange(mdp.n_states), actions]))
    return actions


def _odds(mdp: MDP, policy: Array) -> Array:
    odds = checks.finite("policy", policy).astype(np.float64, order="C")
    sums = odds.sum(axis=-1)
    bad = (np.abs(sums - 1) > SUM_TOLERANCE) | (odds < 0).any(axis=-1)
    if (at := checks.first_where(bad)) is not None:
        raise ValueError(
            f"the policy's probabilities in state {at[-1]} are {odds[at]}: they must be 0 or "
            "more and sum to 1. For a table of values, pass its argmax"
        )
    if mdp.mask is not None:
        _refuse_masked(checks.first_where(((odds > 0) & ~mdp.mask).any(axis=-1)))
    return np.asarray(odds / sums[..., None])


def evaluate(mdp: Any, policy: ArrayLike, *, time_limit: int | None = None) -> Any:
    """The expected undiscounted return of one episode from the start distribution.

    `policy` is integer actions, (S,) or (runs, S); or float probabilities, (S, A) or
    (runs, S, A). The answer is a float, or one for each run. As in training, an episode stops
    at `time_limit`, else at the problem's own, else after 100,000 steps.
    """
    returns = assess(as_mdp(mdp), policy, time_limit)[0]
    return returns if returns.ndim else float(returns)


def assess(problem: MDP, policy: ArrayLike, time_limit: int | None) -> tuple[Array, Array]:
    """`evaluate`'s returns, and beside each the chance that an episode is truncated."""
    given = checks.numeric("policy", policy)
    states, actions = problem.n_states, problem.n_actions
    cap = problem.episode_cap if time_limit is None else checks.integer("time_limit", time_limit, 1)
    if given.dtype.kind == "f" and given.shape[-2:] == (states, actions):
        shape, choices = given.shape[:-2], {"odds": _odds(problem, given)}
    elif given.shape[-1:] == (states,):
        shape, choices = given.shape[:-1], {"actions": _actions(problem, given)}
    else:
        raise ValueError(
            f"policy must be actions of shape (..., {states}) or float probabilities of shape "
            f"(..., {states}, {actions}), got {given.dtype} of shape {given.shape}"
        )

    returns, truncated = np.zeros(shape), np.zeros(shape)
    with contextlib.closing(ProgressBar(None, "scoring")) as bar:
        for done in evaluating(problem, cap, returns, truncated, **choices):
            if bar.due:
                bar.show(done)
    return returns, truncated


def lingering(truncated: Array, cap: int) -> str | None:
    """Explains returns that run to the default cap, which nobody chose."""
    count = int((truncated > 1e-6).sum())
    if cap != DEFAULT_CAP or not count:
        return None
    where = f" in {count:,} of {truncated.size:,} runs" if truncated.size > 1 else ""
    return (
        f"The greedy policy may never end{where}, so its return counts {cap:,} steps: "
        "train longer, or set a time limit."
    )


def evaluating(
    mdp: MDP, cap: int, returns: Array, truncated: Array, **choices: Array
) -> Iterator[float]:
    """Adds the answers for checked `actions` or `odds` to zeros. Yields the share done so far."""
    states, links, starts = mdp.n_states, len(mdp.outcomes.reward), np.flatnonzero(mdp.start)
    work = Struct(
        "ql_evaluation",
        problem=mdp._graph.struct,
        starts=len(starts),
        start_states=starts.astype(np.int32),
        start_odds=mdp.start[starts],
        cap=cap,
        policies=returns.size,
        returns=returns,
        truncated=truncated,
        **choices,
        states=np.zeros(states, np.int32),
        places=np.zeros(states, np.uint32),
        first=np.zeros(states + 1, np.uint32),
        to=np.zeros(links, np.uint32),
        share=np.zeros(links),
        reward=np.zeros(states),
        here=Struct("ql_spread", mass=np.zeros(states)),
        earlier=Struct("ql_spread", mass=np.zeros(states)),
        spare=np.zeros(states),
    )
    while not lib.ql_evaluate(work.c, SLICE):
        yield (work.c.policy + work.c.step / cap) / returns.size
