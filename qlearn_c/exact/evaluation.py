"""A policy's exact expected return, and the most that any policy's can be."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.labels import Axis, aligned, is_labelled
from .._support.native import SLICE, Array, Struct, lib
from .._support.progress import ProgressBar, Tick
from ..problems.conversion import as_mdp
from ..problems.interface import DEFAULT_CAP
from ..problems.models.listed import ProblemList
from ..problems.models.mdp import MDP
from ..problems.outcomes import SUM_TOLERANCE
from ..problems.policies import read_policy, unless_sparse
from .average import best_average
from .chains import gain_and_bias
from .elimination import MAX_STATES


class Evaluation(NamedTuple):
    """Each field has an entry for each policy."""

    returns: Array
    rates: Array
    """The reward per step, in the long run."""
    truncated: Array
    """The probability that an episode reaches the cap."""
    goals: Array
    """The probability that it terminates in a goal of the board."""
    efforts: Array
    """The states passed over, step by step."""


def is_per_step(mdp: MDP, limit: int | None) -> bool:
    """Whether nothing ends an episode, so that a return would measure only the default cap."""
    return (limit or mdp.time_limit) is None and mdp.structure.continuing


def _has_exact_averages(models: MDP | ProblemList) -> bool:
    """Otherwise a reward per step that has not settled by the cap is the mean until then."""
    return is_per_step(models.model, None) and models.n_states <= MAX_STATES


def _refuse_masked(mdp: MDP, bad: object) -> None:
    if (at := checks.first_where(bad & mdp.structure.reached)) is not None:
        raise ValueError(
            f"the policy takes a masked action in state {mdp.states[at[-1]]!r}: take an allowed one"
        )


def _actions(mdp: MDP, policy: Array) -> Array:
    actions = checks.indices("a policy's actions", policy, mdp.n_actions).copy()
    if mdp.mask is not None:
        _refuse_masked(mdp, ~mdp.mask[np.arange(mdp.n_states), actions])
    return actions


def _probabilities(mdp: MDP, policy: Array) -> Array:
    """A row may be all zero where there is nothing to decide, as in a terminal state."""
    shares = checks.finite("policy", policy).astype(np.float64, order="C")
    idle = ~shares.any(axis=-1) & (~mdp.structure.reached | mdp.structure.absorbing)
    shares = np.where(idle[..., None], mdp.structure.allowed, shares)
    sums = shares.sum(axis=-1)
    bad = ((np.abs(sums - 1) > SUM_TOLERANCE) & ~idle) | (shares < 0).any(axis=-1)
    if (at := checks.first_where(bad)) is not None:
        raise ValueError(
            f"the policy's probabilities in state {at[-1]} are {shares[at]}: they must be 0 or "
            "more and sum to 1. For a table of values, pass its argmax"
        )
    if mdp.mask is not None:
        _refuse_masked(mdp, ((shares > 0) & ~mdp.mask).any(axis=-1))
    return np.ascontiguousarray(shares / sums[..., None])


def evaluate(
    mdp: object, policy: Any, *, time_limit: int | None = None, progress: bool | None = None
) -> Any:
    """The expected undiscounted return of one episode from the start distribution.

    `policy` is integer actions, (S,) or (runs, S); or float probabilities, (S, A) or
    (runs, S, A); or any other form that `predict` takes. The answer is a float, or one for each
    run. As in training, an episode stops at `time_limit`, else at the problem's own, else after
    100,000 steps. For a problem that never ends and has no time limit, the answer is the reward
    per step. `progress` forces the progress bar on or off.
    """
    problem = as_mdp(mdp)
    states, actions = problem.n_states, problem.n_actions
    cap = problem.episode_cap if time_limit is None else checks.integer("time_limit", time_limit, 1)
    axes, policy = problem.axes, unless_sparse(policy, problem)
    named = problem.labelled and is_labelled(policy) and np.ndim(policy) == 1
    if np.ndim(getattr(policy, "policy", 0)) > 1 and not getattr(policy, "horizon", None):
        policy = policy.policy
    once = np.isscalar(policy) or hasattr(policy, "policy")
    if named or once or isinstance(policy, Mapping) or callable(policy):
        policy = np.broadcast_to(read_policy(policy, problem), (states, actions))
    if is_labelled(policy) and np.ndim(policy) == 2 and np.shape(policy) != (states, actions):
        policy = aligned("policy", policy.T, axes[0], Axis("run")).T
    policy = aligned("policy", policy, *axes)
    given = checks.numeric("policy", policy)
    if given.dtype.kind == "f" and given.shape[-2:] == (states, actions):
        choices = _probabilities(problem, given)
    elif given.shape[-1:] == (states,):
        choices = _actions(problem, given)
    else:
        raise ValueError(
            f"policy must be actions of shape (..., {states}) or float probabilities of shape "
            f"(..., {states}, {actions}), got {given.dtype} of shape {given.shape}"
        )
    with ProgressBar(progress, "scoring") as bar:
        found = evaluate_checked(problem, choices, cap, bar.tick)
    answer = found.rates if is_per_step(problem, time_limit) else found.returns
    return answer if answer.ndim else float(answer)


def evaluate_checked(
    models: MDP | ProblemList,
    policies: Array,
    cap: int,
    tick: Tick,
    most_effort: float = np.inf,
    which: Array | int = 0,
) -> Evaluation:
    """For checked actions or probabilities, each on the problem that `which` gives it.

    A policy that takes more effort gets NaN.
    """
    mdp = models.model
    states, links = mdp.n_states, len(mdp.outcomes.reward)
    stochastic = policies.dtype.kind == "f"
    shape = policies.shape[: -1 - stochastic]
    found = Evaluation(
        np.zeros(shape), np.full(shape, np.nan), *(np.zeros(shape) for _ in range(3))
    )
    work = Struct(
        "ql_evaluation",
        problem=mdp.graph.struct,
        own_states=models.n_states,
        problem_index=np.full(shape, which, np.uint32),
        start=models.starts,
        cap=cap,
        most_effort=most_effort,
        policies=found.returns.size,
        actions=None if stochastic else np.ascontiguousarray(policies, np.int32),
        probability=policies if stochastic else None,
        is_goal=models.goals,
        **found._asdict(),
        states=np.zeros(states, np.int32),
        places=np.zeros(states, np.uint32),
        first=np.zeros(states + 1, np.uint32),
        to=np.zeros(links, np.uint32),
        share=np.zeros(links),
        reward=np.zeros(states),
        goal=np.zeros(states),
        here=Struct("ql_spread", mass=np.zeros(states)),
        earlier=Struct("ql_spread", mass=np.zeros(states)),
        spare=np.zeros(states),
    )
    while not lib.ql_evaluate(work.c, SLICE):
        tick(
            (work.c.policy + work.c.step / cap) / found.returns.size,
            3 * int(found.efforts.flat[work.c.policy]),
        )
    unsettled = np.isnan(found.rates) & ~np.isnan(found.returns)
    if cap == DEFAULT_CAP and _has_exact_averages(models) and unsettled.any():
        for at in map(tuple, np.argwhere(unsettled)):
            own = models[np.full(shape, which)[at]] if isinstance(models, ProblemList) else mdp
            found.rates[at] = own.start @ gain_and_bias(own, policies[at])[0]
            tick(1, own.n_states**3 // 15)
    np.copyto(found.rates, found.returns / cap, where=np.isnan(found.rates))
    return found


def upper_bounds(models: MDP | ProblemList, limit: int | None, tick: Tick) -> Array:
    """Returns the most that any policy earns in each problem: within the limit, or per step."""
    mdp = models.model
    facts, cap = mdp.structure, limit or mdp.episode_cap
    v, rates = mdp.graph.best_totals(facts.reward, facts.usable, cap, facts.can_terminate, tick)
    if is_per_step(mdp, limit):
        if np.isnan(rates[facts.reached]).any() and _has_exact_averages(models):
            rates = best_average(mdp, tick, 1e-9, models.n_problems)[0]
        v = np.where(np.isnan(rates), v / cap, rates)
    return np.asarray((models.starts * v.reshape(models.starts.shape)).sum(axis=1))
