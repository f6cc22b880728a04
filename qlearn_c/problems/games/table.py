"""A finite game as a table, by world and joint action."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._support import checks
from ..._support.native import Array, frozen, lib
from ..models import sampler
from ..outcomes import Outcomes, checked, start_distribution
from .rules import Links, Rules


class GameTable(Rules):
    """Every index in it is checked, so that C can trust it.

    `outcomes.reward` has an axis of agents. Where no world's outcomes differ from another's, as in
    a repeated game with shocks, `outcomes` has only the joint actions of one.
    """

    def __init__(
        self,
        name: str,
        counts: Sequence[int],
        observations: int,
        limited: bool,
        outcomes: Outcomes,
        start: Array,
        reached: Array,
        views: Array,
        turn: Array | None = None,
        masks: Array | None = None,
    ) -> None:
        """`limited` says whether the game has a time limit."""
        self.name, self._counts, agents, worlds = name, tuple(counts), len(counts), len(start)
        checks.integer("the number of agents", agents, 2, lib.QL_MAX_AGENTS)
        self._joint = math.prod(counts) if turn is None else max(counts)
        payoffs, following = outcomes.reward, outcomes.next_state
        bare = outcomes._replace(next_state=0 * following, reward=np.zeros(len(payoffs)))
        self.outcomes = checked(bare, self._joint)._replace(
            next_state=frozen(checks.indices("next states", following, worlds)),
            reward=frozen(checks.finite("payoffs", payoffs).astype(np.float64)),
        )
        self._start = start_distribution(start, worlds)
        self._reached = frozen(checks.flags("reached", reached, (worlds,)))
        self.views = frozen(checks.indices("views", views, observations))
        self.turn = None if turn is None else frozen(checks.indices("turn", turn, agents))
        if masks is not None:
            self.masks = frozen(checks.flags("masks", masks, (agents, observations, max(counts))))
        rows = (len(outcomes.first) - 1) // self._joint
        self._stride = self._joint * (rows > 1)
        if (
            rows not in (1, worlds)
            or payoffs.shape[1:] != (agents,)
            or views.shape != (agents, worlds)
            or (turn is not None and turn.shape != (worlds,))
            or not self._masks_fit()
        ):
            raise ValueError("a game's arrays do not fit each other")
        ends = np.logical_or.reduceat(self.outcomes.terminated, outcomes.first[: -1 : self._joint])
        self.never_ends = not limited and not (ends & self._reached).any()

    def _masks_fit(self) -> bool:
        if self.masks is None:
            return len(set(self._counts)) == 1
        spare = (own[:, count:] for own, count in zip(self.masks, self._counts, strict=True))
        return bool(self.masks.any(axis=2).all()) and not any(each.any() for each in spare)

    def arrays(self) -> dict[str, Array]:
        named = {n: getattr(self, n) for n in ("start", "reached", "views", "turn", "masks")}
        return self.outcomes._asdict() | {n: a for n, a in named.items() if a is not None}

    @property
    def action_counts(self) -> tuple[int, ...]:
        return self._counts

    @property
    def start(self) -> Array:
        return self._start

    @property
    def reached(self) -> Array:
        return self._reached

    @cached_property
    def _merged(self) -> tuple[Array, Links]:
        """Each pair's first link, and the links, of which no two differ only in their payoffs."""
        first, probability, following, _, terminated = self.outcomes
        pair, worlds = np.repeat(np.arange(len(first) - 1), np.diff(first)), len(self.start)
        keys, places = np.unique(pair * worlds + following, return_inverse=True)
        counts, chances = (
            np.bincount(keys // worlds),
            np.bincount(places, probability * ~terminated),
        )
        return counts.cumsum() - counts, Links(keys % worlds, counts, chances)

    @cached_property
    def largest_payoff(self) -> float:
        return float(np.abs(self.outcomes.reward).max())

    def links(self, worlds: Array, joint: Array) -> Links:
        (first, whole), pairs = self._merged, worlds * self._stride + joint
        assert whole.counts is not None and whole.probability is not None
        if len(first) == len(whole.next):
            return Links(
                whole.next[pairs], None, None if self.never_ends else whole.probability[pairs]
            )
        counts = whole.counts[pairs]
        at = np.repeat(first[pairs] - counts.cumsum() + counts, counts)
        at += np.arange(len(at))
        return Links(whole.next[at], counts, whole.probability[at])

    @cached_property
    def _means(self) -> Array:
        return np.array([self.outcomes.expected(own, 1)[:, 0] for own in self.outcomes.reward.T])

    def mean_payoffs(self, agent: int, worlds: Array, joint: Array) -> Array:
        return np.asarray(self._means[agent][worlds * self._stride + joint])

    def hides_from(self, agent: int) -> bool:
        seen = self.views_when_acting(agent)
        return len(np.unique(seen)) < len(seen)

    def payoffs_against_chance(self, agent: int, observations: int) -> Array:
        worlds, counts = np.flatnonzero(self.reached), self._counts
        weights = np.ones((len(worlds), *counts))
        for k in range(len(counts) * (self.masks is not None)):
            assert self.masks is not None
            allowed = self.masks[k, self.view(k, worlds), : counts[k]]
            weights *= np.expand_dims(allowed, [1 + j for j in range(len(counts)) if j != k])
        payoffs = self.mean_payoffs(agent, worlds[:, None], np.arange(self._joint))
        cells = self.view(agent, worlds)[:, None] * counts[agent] + (
            np.arange(self._joint) // self.strides[agent] % counts[agent]
        )
        earned, tried = (
            np.bincount(cells.ravel(), each.ravel(), observations * counts[agent])
            for each in (payoffs.reshape(weights.shape) * weights, weights)
        )
        return np.asarray(earned / np.maximum(tried, 1)).reshape(observations, -1)

    @cached_property
    def fields_for_c(self) -> list[dict[str, object]]:
        """Each agent's fields of `struct ql_environment`."""
        outcomes, worlds, found = self.outcomes, np.arange(len(self.start)), []
        table = sampler.lay_out(
            outcomes._replace(reward=outcomes.reward[:, 0]), self.start[None], None
        )
        sees_all = bool(np.all(self.views == worlds))
        for k, count in enumerate(self._counts):
            views = self.view(k, worlds) | (
                0 if self.turn is None else lib.QL_TURN * (self.turn == k)
            )
            own = outcomes._replace(
                next_state=views[outcomes.next_state], reward=outcomes.reward[:, k]
            )
            fields = {"table": table, "own_outcomes": sampler.lay_outcomes(own)["outcomes"]}
            fields |= {"views": views.astype(np.uint32), "state_stride": self._stride}
            found.append(
                fields | {"own_actions": count, "stride": self.strides[k], "sees_all": sees_all}
            )
        return found

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "fields_for_c"}
