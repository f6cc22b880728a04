"""What a model keeps of its log, by which a policy's worth is estimated."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._support import checks
from ..._support.native import Array, frozen

FOLDS = 5
_FEWEST_EPISODES = 50
"""With fewer, the folds are made of single steps."""


class Evidence(NamedTuple):
    """The logged steps, merged where pair, outcome and fold agree, and sorted by those."""

    pair: Array
    next_state: Array
    terminated: Array
    fold: Array
    times: Array
    total: Array
    """The sum of the rewards."""
    weight: Array
    """The sum of the steps' weights, which are 1 / propensity."""
    squared_weight: Array
    reward: Array
    """Their weighted mean."""
    spread: Array
    """The weighted variance of the rewards."""
    episodes: Array
    """How many episodes the starts were counted from, and the variance of their returns. Each is 0
    if it is unknown."""

    def checked(self, states: int, actions: int) -> Evidence:
        """Returns a frozen copy whose indices are in range."""
        columns = {name: checks.numeric(name, each) for name, each in self._asdict().items()}
        if {each.shape for each in self[:-1]} != {(len(self.pair),)} or self.episodes.shape != (2,):
            raise ValueError("the log's arrays do not fit each other")
        for name, count in (("pair", states * actions), ("next_state", states), ("fold", FOLDS)):
            columns[name] = checks.indices(name, columns[name], count)
        positive = all((each > 0).all() for each in (self.times, self.weight, self.squared_weight))
        if not positive or (np.diff(columns["pair"]) < 0).any() or not len(self.pair):
            raise ValueError("the log's steps must be sorted, and have positive weights")
        return Evidence(*map(frozen, columns.values()))

    def outcome_starts(self) -> Array:
        """Returns the first row of each distinct outcome."""
        changes = [each[1:] != each[:-1] for each in self[:3]]
        return np.flatnonzero(np.append(True, changes[0] | changes[1] | changes[2]))

    def outcomes(self, weight: Array) -> tuple[Array, list[Array]]:
        """Returns the pair and the columns of each outcome, given a weight for each row."""
        first = self.outcome_starts()
        weights = np.add.reduceat(weight, first)
        rewards = np.add.reduceat(weight * self.reward, first)[weights > 0] / weights[weights > 0]
        first, weights = first[weights > 0], weights[weights > 0]
        pairs = self.pair[first]
        shares = weights / np.bincount(pairs, weights)[pairs]
        return pairs, [shares, self.next_state[first], rewards, self.terminated[first]]


def folds_of(episode: Array) -> Array:
    """Returns each row's fold. A hash keeps a pattern in the rows' order from showing in them."""
    episode = episode if episode.max() + 1 >= _FEWEST_EPISODES else np.arange(len(episode))
    block, place = np.divmod(episode.astype(np.uint64), np.uint64(FOLDS))
    mixed = (block + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(((mixed >> np.uint64(33)) + place) % np.uint64(FOLDS), np.int64)


def gather(keys: Array, states: int, reward: Array, weight: Array | None) -> Evidence:
    """`keys` has the digits of each row's pair, next state, termination and fold."""
    order = np.argsort(keys, kind="stable")
    keys, reward = keys[order], reward[order]
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    count, total = np.diff(first, append=len(keys)), np.add.reduceat(reward, first)
    weight = np.ones(len(keys)) if weight is None else weight[order]
    weights = np.add.reduceat(weight, first)
    mean = np.add.reduceat(weight * reward, first) / weights
    spread = np.add.reduceat(weight * (reward - np.repeat(mean, count)) ** 2, first) / weights
    rest, fold = np.divmod(keys[first], FOLDS)
    pair, following = np.divmod(rest // 2, states)
    sums = count.astype(np.float64), total, weights, np.add.reduceat(weight**2, first)
    return Evidence(pair, following, rest % 2 == 1, fold, *sums, mean, spread, np.zeros(2))
