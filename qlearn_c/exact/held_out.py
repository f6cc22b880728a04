"""What a policy that was fitted to a log is worth, by cross-fitting: see docs/logs.md."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from .._support import machine
from .._support.intervals import Estimate, Z
from .._support.native import Array
from ..problems.logs.evidence import FOLDS, Evidence
from ..problems.logs.model import THIN
from ..problems.models.mdp import MDP
from .evaluation import is_per_step
from .krylov import LARGE, ranges
from .sensitivity import Links, Sensitivity, sensitivity
from .worth import Worth

_PRIOR_STEPS = 2
"""A variance is shrunk toward that of similar pairs, as if they had added so many steps."""
_EXPECTED_ENDS = 5
_LONG_EPISODE = 1000
_ROUNDING = 1e-9

T = TypeVar("T")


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
        prior = mean[steps > 0].var() if steps.any() else 0
    return np.asarray((squares + _PRIOR_STEPS * prior) / (freedom + _PRIOR_STEPS))


def _shares(group: Array, weight: Array) -> Array:
    totals = np.bincount(group, weight)[group]
    return np.asarray(weight / np.where(totals > 0, totals, 1))


def _share(outcome: float, claim: float, otherwise: float) -> float:
    """Returns how much of a claimed gain came true, from 0 to 1."""
    return min(max(outcome / claim, 0), 1) if claim > 0 else otherwise


def effective_steps(group: Array, weight: Array, squared: Array, size: int) -> Array:
    """Returns Kish's effective sample size of each group."""
    squares = np.bincount(group, squared, size)
    return np.asarray(np.bincount(group, weight, size) ** 2 / np.where(squares > 0, squares, 1))


class _Taken(NamedTuple):
    """The pairs that a policy takes. One more action stands for the logged behaviour."""

    key: Array
    """Its number, with that action counted."""
    pair: Array
    """Its number in the model, or -1."""
    own: Array
    """Whether its own steps stand for it, and not all of its state's."""


class _Fold(NamedTuple):
    worth: float
    untested: float
    """What the fitted model would add, for the pairs that the fold lacks."""
    variance: Array
    """By state, from the fold's own steps."""
    shared_error: Array
    """By state, from the steps that stand in for those pairs in all folds."""
    start_variance: float
    thin: Array
    """For the seldom seen pairs that the fold does have: their gain over the logged behaviour as
    the other folds claim it, the same as the fold finds it, and the variance of that."""


class Log:
    def __init__(self, mdp: MDP, limit: int | None = None) -> None:
        """A policy's worth is its return within the limit, or its reward per step."""
        assert mdp.evidence is not None
        self.mdp, self.per_step = mdp, is_per_step(mdp, limit)
        self.cap = None if self.per_step else limit or mdp.episode_cap
        self.steps: Evidence = mdp.evidence
        self.state = self.steps.pair // mdp.n_actions
        self._pairs, self._width = mdp.n_states * mdp.n_actions, mdp.n_actions + 1
        self.first = np.searchsorted(self.steps.pair, np.arange(self._pairs + 1))

    def for_each_fold(self, work: Callable[[int], T]) -> list[T]:
        if len(self.steps.pair) < LARGE:
            return list(map(work, range(FOLDS)))
        with ThreadPoolExecutor(min(FOLDS, machine.cores()), "qlearn_c") as pool:
            return list(pool.map(work, range(FOLDS)))

    def _start_variance(self, found: Sensitivity) -> float:
        episodes = self.steps.episodes[0]
        return float(self.mdp.start @ (found.v - found.worth) ** 2 / episodes) if episodes else 0

    def _estimate(self, mean: float, variance: float, down: float = 0, up: float = 0) -> Estimate:
        margin, rounded = Z * math.sqrt(variance), float(f"{mean:.11g}")
        margin, down, up = (x * (x > _ROUNDING * abs(mean)) for x in (margin, down, up))
        count = int(self.steps.episodes[0]) or int(self.steps.times.sum())
        return Estimate(
            rounded, rounded - float(margin + down), rounded + float(margin + up), count
        )

    @cached_property
    def behaviour(self) -> Links:
        """The logged behaviour's chain, with one action."""
        steps = self.steps
        shares = _shares(self.state, steps.times)
        return Links(
            self.state, shares, steps.next_state, steps.total / steps.times, steps.terminated
        )

    def _own_mean(self) -> float | None:
        """Returns the log's plain mean, if its episodes are measured as a policy's would be."""
        steps, episodes = self.steps, self.steps.episodes[0]
        count, total = steps.times.sum(), steps.total.sum()
        if self.cap is None:
            return float(total / count) if count >= _LONG_EPISODE * episodes else None
        cut = episodes - steps.times[steps.terminated].sum()
        return (
            float(total / episodes) if 0 <= cut * self.cap <= count <= episodes * self.cap else None
        )

    @cached_property
    def logged(self) -> Estimate:
        mean, variance = self._by_chain
        own = self._own_mean()
        return self._estimate(mean if own is None else own, variance * self._design_effect)

    @cached_property
    def _design_effect(self) -> float:
        """How many times more the episodes' returns vary than the states account for."""
        (count, spread), expected = self.steps.episodes, self._by_chain[1]
        comparable = spread and expected and self.cap and self._own_mean() is not None
        return max(1, spread / count / expected) if comparable else 1

    @cached_property
    def _by_chain(self) -> tuple[float, float]:
        """The logged behaviour's worth on its chain, and the variance of that."""
        steps, states = self.steps, self.mdp.n_states
        found = sensitivity(self.behaviour, 1, self.mdp.start, self.cap)
        counts, visits = np.bincount(self.state, steps.times, states), np.zeros(states)
        visits[self.state] = found.visits
        each = shrunk_variances(
            self.state, self.behaviour.probability, found.ahead, steps.spread, counts, visits
        )
        variance = (visits**2 * each / np.maximum(counts, 1)).sum() + self._start_variance(found)
        return found.worth, variance

    @cached_property
    def _is_deterministic(self) -> bool:
        """Whether most steps were repeated, and no pair ever had two outcomes or rewards."""
        steps, same = self.steps, self.steps.pair[1:] == self.steps.pair[:-1]
        pairs, size = len(steps.pair) - same.sum(), _ROUNDING * np.abs(steps.reward).max()
        varies = (steps.spread > size**2).any() or (
            np.abs(np.diff(steps.reward))[same] > size
        ).any()
        return not varies and len(steps.outcome_starts()) == pairs <= steps.times.sum() / 2

    def _taken(self, policy: Array, has_steps: Array) -> _Taken:
        """Returns the pairs that a policy takes. The action -1 is the logged behaviour."""
        actions, states = self.mdp.n_actions, np.arange(self.mdp.n_states)
        taken = np.zeros((len(states), self._width), bool)
        taken[states, policy] = True
        state, action = np.nonzero(taken)
        pair = np.where(action < actions, state * actions + action, -1)
        return _Taken(state * self._width + action, pair, has_steps[pair] & (pair >= 0))

    def _links(self, taken: _Taken, alone: Array) -> tuple[Array, Array]:
        """Returns each link's place among the pairs, and its row of the log.

        A pair has its own rows if it stands `alone`, and otherwise all of its state's.
        """
        first = taken.key // self._width * self.mdp.n_actions
        low = self.first[np.where(alone, taken.pair, first)]
        sizes = self.first[np.where(alone, taken.pair + 1, first + self.mdp.n_actions)] - low
        return np.repeat(np.arange(len(low)), sizes), ranges(low, sizes)

    def _follow(
        self, policy: Array, pairs: Array, shares: Array, rows: Array, brief: bool = False
    ) -> Sensitivity:
        steps, width = self.steps, self._width
        outcomes = steps.next_state[rows], steps.reward[rows], steps.terminated[rows]
        by_step = (policy % width)[: self.cap] if policy.ndim == 2 else None
        seen = np.bincount(pairs // width, steps.times[rows], self.mdp.n_states)
        ending = steps.times[steps.terminated].sum() / steps.times.sum()
        pays = np.bincount(pairs // width, shares * outcomes[1], self.mdp.n_states) >= 0
        # A costly loop is believed once an end would surely have shown, and one that pays never.
        doubted = (pays | (ending * seen < _EXPECTED_ENDS)) & (not self._is_deterministic)
        doubt = np.minimum(ending, 1 / (seen + 1)) * doubted
        links = Links(pairs, shares, *outcomes)
        return sensitivity(links, width, self.mdp.start, self.cap, by_step, doubt, brief)

    def _fitted(self, policy: Array) -> Sensitivity:
        """Follows it in the model of the whole log."""
        taken = self._taken(policy, np.diff(self.first) > 0)
        group, rows = self._links(taken, taken.own)
        shares = _shares(group, self.steps.weight[rows])
        return self._follow(policy, taken.key[group], shares, rows, brief=True)

    def _on_fold(self, policy: Array, fold: int) -> _Fold:
        steps, states, counts = self.steps, self.mdp.n_states, self.mdp.counts
        assert counts is not None
        tested = steps.fold == fold
        taken = self._taken(policy, np.bincount(steps.pair[tested], minlength=self._pairs) > 0)
        group, rows = self._links(taken, taken.own & (counts.flat[taken.pair] >= THIN))
        size, by_own, is_own = (
            len(taken.key),
            taken.own[group],
            steps.pair[rows] == taken.pair[group],
        )
        times, weight = steps.times[rows], steps.weight[rows] * is_own
        squared = np.where(by_own, steps.squared_weight[rows] * is_own, times)
        in_all, in_fold = np.where(by_own, weight, times), ~by_own | tested[rows]
        test = _shares(group, in_all * in_fold)
        seen = effective_steps(group, in_all * in_fold, squared * in_fold, size)

        # The fold alone may close a loop by chance. So each pair gets one more step, drawn from all
        # its rows, whose effect is then taken out again to the first order.
        mixed = (seen[group] * test + _shares(group, times)) / (seen[group] + 1)
        found = self._follow(policy, taken.key[group], mixed, rows)
        centred = found.ahead - np.bincount(group, mixed * found.ahead, size)[group]
        untested = ~by_own & (np.bincount(group, is_own) > 0)[group]
        claimed, visits = _shares(group, weight), np.zeros(size)
        visits[group] = found.visits
        all_seen, whole = effective_steps(group, in_all, squared, size), _shares(group, in_all)
        each = shrunk_variances(group, whole, centred, steps.spread[rows], all_seen, visits)
        errors, state = visits * np.sqrt(each / np.maximum(seen, 1)), taken.key // self._width
        thin = taken.own & (counts.flat[taken.pair] < THIN) & (all_seen > seen)
        gains = thin[group] * found.visits * centred
        claim, outcome = (
            ((each - _shares(group, times)) * gains).sum()
            for each in (_shares(group, weight * ~in_fold), test)
        )
        return _Fold(
            found.worth + (test * found.visits * centred).sum(),
            (untested * (claimed - test) * found.visits * centred).sum(),
            np.bincount(state, errors**2 * taken.own, states),
            np.bincount(state, errors * ~taken.own, states),
            self._start_variance(found),
            np.array([claim, outcome, (errors[thin] ** 2).sum() / FOLDS]),
        )

    def held_out(self, by_fold: Array, policies: Array) -> Worth:
        """`by_fold` has a policy that was fitted without each fold, with -1 where it has no action.

        `policies` were fitted to the whole log, and the estimate is of their mean.
        """
        fitted = list(map(self._fitted, policies))
        whole = float(np.mean([each.worth for each in fitted]))
        if self._is_deterministic:
            found = self._estimate(whole, self._start_variance(fitted[0]))
            return Worth(found, self.logged, self.per_step)
        folds = self.for_each_fold(lambda k: self._on_fold(by_fold[k], k))
        mean = _Fold(*(np.mean(each, axis=0) for each in zip(*folds, strict=True)))
        # A fold tests one policy and helps to choose the others. That ties the folds' errors
        # wherever their choices differ.
        unsure = np.atleast_2d(np.ptp(by_fold, axis=0)).any(axis=0)
        variance = (mean.variance * (1 + unsure / 2)).sum() / FOLDS + (mean.shared_error**2).sum()
        variance = (variance + mean.start_variance) * self._design_effect

        # The fitted model claims more for the pairs that a fold lacks, and for the policy of the
        # whole log. Each claim is believed as far as those like it have come true.
        claim, outcome, error = mean.thin[0], mean.thin[1], Z * math.sqrt(mean.thin[2])
        least, most = _share(outcome - error, claim, 0), _share(outcome + error, claim, 1)
        in_part = float(np.median(self.for_each_fold(lambda k: self._fitted(by_fold[k]).worth)))
        gained = mean.worth + most * mean.untested + math.sqrt(variance) - self.logged.mean
        more = (whole - in_part) * _share(gained, in_part - self.logged.mean, 1)
        more = min(more, max(gained, 0))
        ends = np.array([[0, least, most]]).T * mean.untested + [0, more]
        shift = least * mean.untested
        found = self._estimate(mean.worth + shift, variance, shift - ends.min(), ends.max() - shift)
        return Worth(found, self.logged, self.per_step)
