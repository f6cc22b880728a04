"""`solve`."""

from __future__ import annotations

import functools
from dataclasses import replace

from .._support import checks
from .._support.progress import ProgressBar, Tick, silently
from ..problems.conversion import as_mdp
from ..problems.models.mdp import MDP
from .caution import Fit
from .optimum import optimum
from .solution import Solution
from .textbook import backward_induction, policy_iteration, value_iteration

_METHODS = ("value_iteration", "policy_iteration")
_ROUGH = 1e-4


def _solved(
    gamma: float | None,
    horizon: int | None,
    tolerance: float,
    mdp: MDP,
    rough: bool,
    tick: Tick = silently,
) -> Solution:
    """A `rough` answer is for a part of a log, whose model may lack values at γ = 1 by chance."""
    if horizon is not None and gamma is not None:
        return backward_induction(mdp, gamma, horizon, tick)
    try:
        return optimum(mdp, gamma, tick, max(tolerance, _ROUGH * rough))
    except ValueError:
        if not rough:
            raise
    return optimum(mdp, 0.999, tick, _ROUGH)


def solve(
    mdp: object,
    gamma: float | None = None,
    *,
    average_reward: bool = False,
    horizon: int | None = None,
    method: str | None = None,
    record: bool = False,
    tolerance: float = 1e-9,
    caution: float | None = None,
) -> Solution:
    """The optimal values of an MDP, a Game, a Simulator or a Gymnasium environment with a model.

    Values are within `tolerance` of the truth, times the largest reward if that is below 1; or
    within float64's rounding (3e-14 of the largest value for each step of the horizon) where that
    is more. The time limit plays no part. Among tied actions the policy takes one that leads
    toward an end, and at γ = 1 one that ends soonest. There, a value without bound raises
    ValueError.

    Args:
        gamma: By default 0.99, or with a horizon 1.
        average_reward: Solves a problem that never ends for its reward per step instead.
        horizon: Solves for that many steps, by backward induction. The policy depends on the step.
        record: Keeps the values and the policy after each iteration of `method`, as `iterations`.
        method: What `record` shows: "value_iteration", the default, or "policy_iteration". The
            solution itself is the same.
        caution: For a log, how strongly to keep to the actions that it has most often. The default
            is 1, and 0 gives the optimum of the maximum-likelihood model.
    """
    if average_reward and (gamma is not None or horizon is not None):
        raise ValueError(
            "the average reward is not discounted, and has no end: leave gamma out, and horizon"
        )
    method = checks.one_of("method", method or _METHODS[0], _METHODS)
    if (record := checks.flag("record", record)) and (average_reward or horizon is not None):
        raise ValueError("record is for a discounted solution: with a horizon, v has every step")
    if not average_reward:
        usual = 0.99 if horizon is None else 1
        gamma = checks.real("gamma", usual if gamma is None else gamma, 0, 1)
    model, tolerance = as_mdp(mdp), checks.real("tolerance", tolerance, 0)
    horizon = None if horizon is None else checks.integer("horizon", horizon, 1)
    logged = model.evidence is not None
    caution = checks.real("caution", int(logged) if caution is None else caution, 0, 1e6)
    if caution and not logged:
        raise ValueError("caution is for a log: leave it out, or read the log with MDP.from_log")
    if caution and record:
        raise ValueError("record shows the plain optimum of a log's model: give caution=0 too")
    with ProgressBar(None if horizon else False, "solving") as bar:
        solver = functools.partial(_solved, gamma, horizon, tolerance)
        best = (
            Fit(model, solver, gamma, horizon, caution).solution()
            if logged
            else solver(model, False, bar.tick)
        )
        if not record:
            return best
        kept, by_value = [], method == _METHODS[0]
        for each in (
            value_iteration(best, tolerance) if by_value else policy_iteration(best, bar.tick)
        ):
            kept.append(each)
            checks.memory("this record", 32 * len(kept) * model.n_states, "raise the tolerance")
    return replace(best, iterations=kept)
