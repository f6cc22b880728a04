"""`solve`."""

from __future__ import annotations

from dataclasses import replace

from .._support import checks
from .._support.progress import ProgressBar
from ..problems.conversion import as_mdp
from .optimum import optimum
from .solution import Solution
from .textbook import backward_induction, policy_iteration, value_iteration

_METHODS = ("value_iteration", "policy_iteration")


def solve(
    mdp: object,
    gamma: float | None = None,
    *,
    average_reward: bool = False,
    horizon: int | None = None,
    method: str | None = None,
    record: bool = False,
    tolerance: float = 1e-9,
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
    with ProgressBar(None if horizon else False, "solving") as bar:
        if horizon is not None and gamma is not None:
            return backward_induction(model, gamma, checks.integer("horizon", horizon, 1), bar.tick)
        best = optimum(model, gamma, bar.tick, tolerance)
        if not record:
            return best
        kept, by_value = [], method == _METHODS[0]
        for each in (
            value_iteration(best, tolerance) if by_value else policy_iteration(best, bar.tick)
        ):
            kept.append(each)
            checks.memory("this record", 32 * len(kept) * model.n_states, "raise the tolerance")
    return replace(best, iterations=kept)
