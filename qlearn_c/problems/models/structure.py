"""Facts about a model that decide its defaults, and how its scores are to be read."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._support.native import Array
from ..outcomes import Outcomes
from .graph import Graph

ROUNDING = 2.0**-45
"""Differences below this share of the values are taken for rounding."""


class Structure:
    def __init__(self, outcomes: Outcomes, graph: Graph, start: Array, mask: Array | None) -> None:
        self._outcomes, self._graph, self._start = outcomes, graph, start
        self._actions = graph.pairs // graph.states
        self.allowed: Array = np.ones((graph.states, self._actions), bool) if mask is None else mask

    def _expected(self, values: Array) -> Array:
        return self._outcomes.expected(values, self._actions)

    @cached_property
    def reward(self) -> Array:
        """Each pair's expected reward."""
        return self._expected(self._outcomes.reward)

    @cached_property
    def allowed_reward(self) -> Array:
        """The same, with -inf for a masked pair."""
        return np.where(self.allowed, self.reward, -np.inf)

    @cached_property
    def unrewarded(self) -> Array:
        """The pairs whose expected reward is 0."""
        scale = self._expected(np.abs(self._outcomes.reward))
        return np.asarray(np.abs(self.reward) <= ROUNDING * scale)

    @cached_property
    def reached(self) -> Array:
        """The states in which an episode can stand."""
        return self._graph.reachable(self._start > 0)

    @cached_property
    def usable(self) -> Array:
        """The pairs that an episode can take."""
        return np.asarray(self.allowed & self.reached[:, None])

    @cached_property
    def _can_terminate(self) -> Array:
        return self._graph.way_out(self.allowed).exists

    @cached_property
    def has_traps(self) -> bool:
        """Whether an episode can come to a state from which it cannot terminate."""
        return bool((self.reached & ~self._can_terminate).any())

    @cached_property
    def absorbing(self) -> Array:
        """The states of zero-reward absorbing sets: terminal in all but name."""
        rewarding = np.asarray((self.allowed & ~self.unrewarded).any(axis=1))
        return ~self._graph.way_out(self.allowed, rewarding).exists

    @cached_property
    def terminal(self) -> Array:
        """The states that no episode stands in, and whose actions would end it for nothing."""
        first, _, next_state, reward, terminated = self._outcomes
        own = first[:: self._actions].astype(np.intp)
        state = np.repeat(np.arange(len(own) - 1), np.diff(own))
        stops = terminated & (reward == 0) & (next_state == state)
        return np.asarray(np.logical_and.reduceat(stops, own[:-1]) & ~self.reached)

    @property
    def exploring_starts(self) -> Array:
        return np.asarray(self.reached & ~self.absorbing | (self._start > 0))

    @cached_property
    def can_terminate(self) -> bool:
        ends = np.logical_or.reduceat(self._outcomes.terminated, self._outcomes.first[:-1])
        return bool((self.usable.ravel() & ends).any())

    @cached_property
    def can_end(self) -> Array:
        """The reached states that can terminate, or lie in a zero-reward absorbing set."""
        return np.asarray(self.reached & (self._can_terminate | self.absorbing))

    @cached_property
    def continuing(self) -> bool:
        """Whether no episode can end, or reach a zero-reward absorbing set."""
        return not (self.can_terminate or self.can_end.any())

    @cached_property
    def has_free_loop(self) -> bool:
        """Whether an agent that could still earn or end can also go round for ever at no cost."""
        goes_on = self._expected(self._outcomes.terminated) == 0
        free = self.usable & self.unrewarded & goes_on & ~self.absorbing[:, None]
        return not self.continuing and bool(self._graph.sustainable(free).any())

    def return_range(self, cap: int | None) -> tuple[float, float]:
        """Bounds on any policy's return within `cap` steps, or with None on its reward per step."""
        if cap is None:
            return float(self.reward[self.usable].min()), float(self.reward[self.usable].max())
        first, _, _, reward, terminated = self._outcomes
        used = np.repeat(self.usable.ravel(), np.diff(first))
        steps, last = reward[used & ~terminated], reward[used & terminated]
        return (
            float(cap * steps.min(initial=0) + last.min(initial=0)),
            float(cap * steps.max(initial=0) + last.max(initial=0)),
        )
