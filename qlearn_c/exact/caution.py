"""Fitting a policy to a log, with a penalty on the actions that were seldom taken."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._support.native import Array
from ..problems.logs.evidence import FOLDS
from ..problems.models.mdp import MDP
from ..problems.outcomes import tabulate
from .held_out import Log, effective_steps, shrunk_variances
from .solution import Solution
from .worth import Worth

STANDARD_ERRORS = 2.0
"""The penalty at caution=1."""

Solver = Callable[[MDP, bool], Solution]
"""Its second argument says whether a rough answer will do."""


def model_without(log: Log, fold: int | None, penalty: Array | None = None) -> tuple[MDP, Array]:
    """Returns the model of the other folds, and the states of which they know nothing.

    Those states keep all their steps, so that the model has no dead end.
    """
    mdp, steps = log.mdp, log.steps
    allowed = mdp.structure.allowed
    kept = (steps.fold != fold) & allowed.flat[steps.pair]
    lacking = np.bincount(log.state, kept, mdp.n_states) == 0
    pairs, columns = steps.outcomes(steps.weight * (kept | lacking[log.state]))
    if penalty is not None:
        columns[2] = columns[2] - penalty.flat[pairs]
    seen = allowed & (np.bincount(pairs, minlength=allowed.size) > 0).reshape(allowed.shape)
    idle = ~seen.any(axis=1)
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
    shares = weight / np.maximum(np.bincount(steps.pair, weight)[steps.pair], 1e-300)
    variances = shrunk_variances(steps.pair, shares, ahead, steps.spread, seen, seen).reshape(shape)
    seen = np.maximum(seen, 1).reshape(shape)
    deviation = np.sqrt(
        np.maximum(variances, (variances * seen).sum(1, keepdims=True) / seen.sum(1, keepdims=True))
    )
    excess = seen**-0.5 - seen.max(axis=1, keepdims=True) ** -0.5
    return np.asarray(STANDARD_ERRORS * caution * deviation * excess)


class Fit:
    def __init__(self, mdp: MDP, solver: Solver, caution: float, horizon: int | None) -> None:
        self._log, self._solver, self._caution = Log(mdp, horizon), solver, caution
        self._ahead = np.zeros(0)
        """For each row of the log, its reward and the value that follows."""

    def _look_ahead(self, solution: Solution) -> None:
        steps, v = self._log.steps, solution.v
        v = v[len(v) // 2] if solution.horizon else v
        self._ahead = steps.reward + solution.gamma * ~steps.terminated * v[steps.next_state]

    def _penalised(self, fold: int | None) -> tuple[MDP, Array]:
        penalty = _penalty(self._log, fold, self._ahead, self._caution) if self._caution else None
        return model_without(self._log, fold, penalty)

    def solution(self) -> Solution:
        mdp = self._log.mdp
        if not self._caution:
            found = self._solver(mdp, False)
        else:
            self._look_ahead(self._solver(mdp, True))
            self._look_ahead(self._solver(self._penalised(None)[0], True))
            found = self._solver(self._penalised(None)[0], False)
        assert mdp.counts is not None and mdp.unknown is not None
        usual = mdp.counts.sum(axis=0).argmax() if self._caution else found.policy
        self._policy = np.where(mdp.unknown, usual, found.policy)
        return replace(found, mdp=mdp, policy=self._policy, assess=self.worth)

    def worth(self) -> Worth:
        by_fold = []
        for fold in range(FOLDS):
            model, lacking = self._penalised(fold)
            by_fold.append(np.where(lacking, -1, self._solver(model, True).policy))
        return self._log.held_out(by_fold, [self._policy])
