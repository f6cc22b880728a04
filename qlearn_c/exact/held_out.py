"""What a policy that was fitted to a log is worth, by cross-fitting. docs/logs.md has the method."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._support.intervals import Z, Estimate
from .._support.native import Array
from ..problems.logs.evidence import FOLDS, Evidence
from ..problems.models.mdp import MDP
from .evaluation import is_per_step
from .sensitivity import Links, Sensitivity, sensitivity
from .worth import Worth

_PRIOR_STEPS = 2
"""A variance is shrunk toward that of similar pairs, as if they had added so many steps."""
_LONG_EPISODE = 1000
_ROUNDING = 1e-9


def shrunk_variances(
    group: Array, share: Array, ahead: Array, spread: Array, steps: Array, importance: Array
) -> Array:
    """Returns the variance of one step's outcome in each group.

    By link, `share` is its probability, and `spread` its reward's variance. By group, `steps`
    is the effective number that were seen, and `importance` is its say in the prior.
    """
    size = len(steps)
    mean = np.bincount(group, share * ahead, size)
    squares = steps * np.bincount(group, share * ((ahead - mean[group]) ** 2 + spread), size)
    freedom = np.maximum(steps - 1, 0)
    say = importance / np.maximum(steps, 1)
    if (say * freedom).sum() > 0:
        prior = (say * squares).sum() / (say * freedom).sum()
    else:  # Nothing was seen twice, so the groups' own spread has to stand in.
        prior = mean[steps > 0].var()
    return np.asarray((squares + _PRIOR_STEPS * prior) / (freedom + _PRIOR_STEPS))


def _shares(group: Array, weight: Array) -> Array:
    totals = np.bincount(group, weight)[group]
    return np.asarray(weight / np.where(totals > 0, totals, 1))


def effective_steps(group: Array, weight: Array, squared: Array, size: int) -> Array:
    """Returns Kish's effective sample size of each group."""
    squares = np.bincount(group, squared, size)
    return np.asarray(np.bincount(group, weight, size) ** 2 / np.where(squares > 0, squares, 1))


class _Fold(NamedTuple):
    worth: float
    hope: float
    """The same, with the fitted model's word for the pairs that the fold lacks."""
    fitted: float
    variance: float
    shared: Array
    """By state, the standard error that comes from steps which all folds use."""


class Log:
    def __init__(self, mdp: MDP, limit: int | None = None) -> None:
        """A policy's worth is its return within the limit, or its reward per step."""
        assert mdp.evidence is not None
        self.mdp, self.per_step = mdp, is_per_step(mdp, limit)
        self.cap = None if self.per_step else limit or mdp.episode_cap
        self.steps: Evidence = mdp.evidence
        self.state = self.steps.pair // mdp.n_actions
        self._pairs = mdp.n_states * mdp.n_actions
        self._first = np.searchsorted(self.steps.pair, np.arange(self._pairs + 1))

    def _start_variance(self, found: Sensitivity) -> float:
        episodes = self.steps.episodes[0]
        return float(self.mdp.start @ (found.v - found.worth) ** 2 / episodes) if episodes else 0

    def _estimate(self, mean: float, variance: float, down: float = 0, up: float = 0) -> Estimate:
        margin, rounded = Z * math.sqrt(variance), float(f"{mean:.11g}")
        margin, down, up = (x * (x > _ROUNDING * abs(mean)) for x in (margin, down, up))
        count = int(self.steps.episodes[0]) or int(self.steps.count.sum())
        return Estimate(
            rounded, rounded - float(margin + down), rounded + float(margin + up), count
        )

    @cached_property
    def behaviour(self) -> Links:
        """The logged behaviour's chain, with one action."""
        steps = self.steps
        shares = _shares(self.state, steps.count)
        return Links(
            self.state, shares, steps.next_state, steps.total / steps.count, steps.terminated
        )

    def _own_mean(self) -> float | None:
        """Returns the log's plain mean, if its episodes are measured as a policy's would be."""
        steps, episodes = self.steps, self.steps.episodes[0]
        count, total = steps.count.sum(), steps.total.sum()
        if self.cap is None:
            return float(total / count) if count >= _LONG_EPISODE * episodes else None
        cut = episodes - steps.count[steps.terminated].sum()
        return (
            float(total / episodes) if 0 <= cut * self.cap <= count <= episodes * self.cap else None
        )

    @cached_property
    def logged(self) -> Estimate:
        steps, states = self.steps, self.mdp.n_states
        found = sensitivity(self.behaviour, 1, self.mdp.start, self.cap)
        counts, visits = np.bincount(self.state, steps.count, states), np.zeros(states)
        visits[self.state] = found.visits
        each = shrunk_variances(
            self.state, self.behaviour.probability, found.ahead, steps.spread, counts, visits
        )
        variance = (visits**2 * each / np.maximum(counts, 1)).sum() + self._start_variance(found)
        own = self._own_mean()
        return self._estimate(found.worth if own is None else own, variance)

    @cached_property
    def _is_deterministic(self) -> bool:
        """Whether most steps were repeated, and no pair ever had two outcomes or rewards."""
        steps, same = self.steps, self.steps.pair[1:] == self.steps.pair[:-1]
        pairs, size = len(steps.pair) - same.sum(), _ROUNDING * np.abs(steps.reward).max()
        varies = (steps.spread > size**2).any() or (
            np.abs(np.diff(steps.reward))[same] > size
        ).any()
        return not varies and len(steps.outcome_starts()) == pairs <= steps.count.sum() / 2

    def _links(self, policy: Array, has_rows: Array) -> tuple[Array, Array, Array]:
        """Returns the pairs that a policy takes; and for each link, its place there and its row.

        A pair gets its own rows if it `has_rows`, and otherwise all of its state's. So does a state
        whose action is -1.
        """
        actions, states = self.mdp.n_actions, np.arange(self.mdp.n_states)
        taken = np.zeros((len(states), actions + 1), bool)
        taken[states, policy] = True
        state, action = np.nonzero(taken)
        pair = state * actions + np.minimum(action, actions - 1)
        own = has_rows[pair] & (action < actions)
        low = self._first[np.where(own, pair, state * actions)]
        sizes = self._first[np.where(own, pair + 1, (state + 1) * actions)] - low
        group = np.repeat(np.arange(len(pair)), sizes)
        rows = np.arange(len(group)) + (low - sizes.cumsum() + sizes)[group]
        return (
            np.stack([state * (actions + 1) + action, np.where(action < actions, pair, -1), own]),
            group,
            rows,
        )

    def _follow(self, policy: Array, pairs: Array, shares: Array, rows: Array) -> Sensitivity:
        steps, width = self.steps, self.mdp.n_actions + 1
        links = Links(
            pairs, shares, steps.next_state[rows], steps.reward[rows], steps.terminated[rows]
        )
        by_step = (policy % width)[: self.cap] if policy.ndim == 2 else None
        return sensitivity(links, width, self.mdp.start, self.cap, by_step)

    def fitted(self, policy: Array) -> float:
        """Returns its worth in the model of the whole log."""
        (keys, _, _), group, rows = self._links(policy, np.diff(self._first) > 0)
        return self._follow(
            policy, keys[group], _shares(group, self.steps.weight[rows]), rows
        ).worth

    def _on_fold(self, policy: Array, fold: int) -> tuple[_Fold, Sensitivity]:
        steps = self.steps
        tested = (steps.fold == fold) | self._is_deterministic
        (keys, pairs, own), group, rows = self._links(
            policy, np.bincount(steps.pair[tested], minlength=self._pairs) > 0
        )
        size, by_own = len(keys), own[group] == 1
        weight = np.where(by_own, steps.weight[rows], steps.count[rows])
        squared = np.where(by_own, steps.squared_weight[rows], steps.count[rows])
        counts = ~by_own | tested[rows]
        whole, test = _shares(group, weight), _shares(group, weight * counts)
        is_own = steps.pair[rows] == pairs[group]
        fitted = _shares(
            group, steps.weight[rows] * (is_own | (np.bincount(group, is_own) == 0)[group])
        )
        seen = effective_steps(group, weight * counts, squared * counts, size)

        # The fold alone may close a loop by chance. So the chain gets one more step, drawn from the
        # whole log, whose effect is then taken out again to the first order.
        mixed = (seen[group] * test + whole) / (seen[group] + 1)
        found = self._follow(policy, keys[group], mixed, rows)
        centred = found.ahead - np.bincount(group, mixed * found.ahead, size)[group]
        worth, hope, in_model = (
            found.worth + float((each * found.visits * centred).sum())
            for each in (test, np.where(by_own, test, fitted), fitted)
        )
        visits = np.zeros(size)
        visits[group] = found.visits
        all_seen = effective_steps(group, weight, squared, size)
        each = shrunk_variances(group, whole, centred, steps.spread[rows], all_seen, visits)
        errors = visits * np.sqrt(each / np.maximum(seen, 1))
        shared = np.bincount(
            keys // (self.mdp.n_actions + 1), errors * (own == 0), self.mdp.n_states
        )
        return _Fold(worth, hope, in_model, float((errors[own == 1] ** 2).sum()), shared), found

    def held_out(self, by_fold: Sequence[Array], policies: Sequence[Array]) -> Worth:
        """`by_fold` has a policy that was fitted without each fold, with -1 where it has no action.

        `policies` were fitted to the whole log, and the estimate is of their mean.
        """
        folds, found = zip(*map(self._on_fold, by_fold, range(FOLDS)), strict=True)
        worth, hope, fitted, variance, shared = (
            np.mean(each, axis=0) for each in zip(*folds, strict=True)
        )
        variance = (
            variance / FOLDS + (shared**2).sum() + np.mean(list(map(self._start_variance, found)))
        )
        # Each fold tests one policy and helps to choose the others, which ties their errors.
        disagree = np.mean([(one != other) for one in by_fold for other in by_fold], axis=0)
        stakes = np.zeros(self.mdp.n_states)
        more = np.mean([self.fitted(each) for each in policies]) - fitted
        if self._is_deterministic:
            return Worth(
                self._estimate(fitted + more, self._start_variance(found[0])),
                self.logged,
                self.per_step,
            )
        return Worth(
            self._estimate(
                worth,
                variance,
                max(0, -more) + max(0, worth - hope),
                max(0, more) + max(0, hope - worth),
            ),
            self.logged,
            self.per_step,
        )
