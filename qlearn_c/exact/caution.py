"""Fitting a policy to a log, with a penalty on the actions that were seldom taken."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._support.native import Array
from .._support.progress import silently
from ..problems.models.mdp import MDP
from ..problems.outcomes import Outcomes, tabulate
from .held_out import Log, effective_steps, shrunk_variances
from .krylov import LARGE, iterate_policies
from .solution import Solution
from .worth import Worth

STANDARD_ERRORS = 2.0
"""The penalty at caution=1."""
_ROUGH, _NEARLY_ONE, _TINY = 1e-2, 0.9999, 1e-300

Solver = Callable[[MDP, bool], Solution]
"""Its second argument says whether a rough answer will do."""


def _weights_without(log: Log, fold: int | None) -> tuple[Array, Array]:
    """Returns each row's weight, and the states of which the other folds know nothing.

    Those states keep all their steps, so that a model has no dead end.
    """
    kept = (log.steps.fold != fold) & log.mdp.structure.allowed.ravel()[log.steps.pair]
    lacking = np.bincount(log.state, kept, log.mdp.n_states) == 0
    return log.steps.weight * (kept | lacking[log.state]), lacking


def model_without(log: Log, fold: int | None, penalty: Array | None = None) -> tuple[MDP, Array]:
    """Returns the model of the other folds, and those same states."""
    mdp, (weight, lacking) = log.mdp, _weights_without(log, fold)
    allowed, (pairs, columns) = mdp.structure.allowed, log.steps.outcomes(weight)
    if penalty is not None:
        columns[2] = columns[2] - penalty.ravel()[pairs]
    seen = allowed & (np.bincount(pairs, minlength=allowed.size) > 0).reshape(allowed.shape)
    idle = np.asarray(~seen.any(axis=1))
    mask = np.where(idle[:, None], allowed, seen)
    outcomes = tabulate(pairs, columns, idle, mask)
    model = MDP(
        outcomes, mdp.n_actions, mdp.start, mask, None, mdp.time_limit, mdp.name, spaces=mdp.spaces
    )
    return model, lacking


def _penalty(log: Log, fold: int | None, ahead: Array, caution: float) -> Array:
    """Returns by how much each pair's standard error exceeds that of its state's most logged."""
    mdp, steps = log.mdp, log.steps
    shape, kept = (mdp.n_states, mdp.n_actions), steps.fold != fold
    weight = steps.weight * kept
    seen = effective_steps(steps.pair, weight, steps.squared_weight * kept, shape[0] * shape[1])
    shares = weight / np.maximum(np.bincount(steps.pair, weight)[steps.pair], _TINY)
    variances = shrunk_variances(steps.pair, shares, ahead, steps.spread, seen, seen).reshape(shape)
    seen = np.maximum(seen, 1).reshape(shape)
    deviation = np.sqrt(
        np.maximum(variances, (variances * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True))
    )
    excess = seen**-0.5 - seen.max(axis=1, keepdims=True) ** -0.5
    return np.asarray(STANDARD_ERRORS * caution * deviation * excess)


class Fit:
    def __init__(
        self, mdp: MDP, solver: Solver, gamma: float | None, horizon: int | None, caution: float
    ) -> None:
        self._log, self._solver, self._caution = Log(mdp, horizon), solver, caution
        self._gamma = 1.0 if gamma is None else gamma
        self._iterates = horizon is None and len(mdp.outcomes.reward) >= LARGE
        self._v: Array = np.zeros(mdp.n_states)
        """The latest values on the whole log, by which a step's outcome is measured."""

    def _penalty(self, fold: int | None) -> Array | None:
        if not self._caution:
            return None
        steps = self._log.steps
        ahead = steps.reward + self._gamma * ~steps.terminated * self._v[steps.next_state]
        return _penalty(self._log, fold, ahead, self._caution)

    def _rough(self, fold: int | None, penalty: Array | None) -> tuple[Array, Array]:
        """Returns the values and the policy without that fold, with -1 where it has no action."""
        log, steps = self._log, self._log.steps
        weight, lacking = _weights_without(log, fold)
        if self._iterates:
            totals = np.bincount(steps.pair, weight, log.first.size - 1)
            shares = weight / np.maximum(totals, _TINY)[steps.pair]
            reward = np.bincount(steps.pair, shares * steps.reward, len(totals))
            reward = np.where(totals > 0, reward, -np.inf).reshape(len(lacking), -1)
            reward -= 0 if penalty is None else penalty
            reward[np.isneginf(reward).all(axis=1), 0] = 0
            columns = steps.next_state, steps.reward, steps.terminated
            outcomes = Outcomes(log.first.astype(np.uint32), shares, *columns)
            enough, gamma = _ROUGH * np.abs(steps.reward).mean(), min(self._gamma, _NEARLY_ONE)
            if found := iterate_policies(outcomes, reward, gamma, self._v, enough, silently):
                return found[0], np.where(lacking, -1, found[1])
        solution = self._solver(model_without(log, fold, penalty)[0], True)
        v = solution.v[len(solution.v) // 2] if solution.horizon else solution.v
        return v, np.where(lacking, -1, solution.policy)

    def solution(self) -> Solution:
        mdp = model = self._log.mdp
        if self._caution:
            self._v = self._rough(None, None)[0]
            self._v = self._rough(None, self._penalty(None))[0]
            model = model_without(self._log, None, self._penalty(None))[0]
        found = self._solver(model, False)
        assert mdp.counts is not None and mdp.unknown is not None
        usual = mdp.counts.sum(axis=0).argmax() if self._caution else found.policy
        self._policy = np.where(mdp.unknown, usual, found.policy)
        return replace(found, mdp=mdp, policy=self._policy.copy(), assess=self.worth)

    def worth(self) -> Worth:
        by_fold = self._log.for_each_fold(lambda k: self._rough(k, self._penalty(k))[1])
        return self._log.held_out(np.array(by_fold), self._policy[None])
