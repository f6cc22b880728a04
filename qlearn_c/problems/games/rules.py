"""What exact analysis needs to know of a finite game."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._support.native import Array


class Links(NamedTuple):
    """Where some pairs of a world and a joint action lead, in the order of those pairs."""

    next: Array
    counts: Array | None = None
    """How many links each pair has; None if each has one."""
    probability: Array | None = None
    """It is 0 where the episode ends; None if it is 1 throughout."""


class Rules:
    """A *world* is the whole state of a game, of which an agent may see only a part.

    Where agents take turns, the joint action is the mover's own.
    """

    name: str
    never_ends: bool
    views: Array | None = None
    """(agents, worlds): each agent's observation; None if that is the world itself."""
    turn: Array | None = None
    """Who moves in each world; None if all do."""
    masks: Array | None = None
    """(agents, observations, actions), true where allowed; None if all of an agent's own are."""

    @property
    def action_counts(self) -> tuple[int, ...]:
        """Each agent's number of actions."""
        raise NotImplementedError

    @property
    def strides(self) -> list[int]:
        """For each agent, the joint actions from one of its actions to the next."""
        counts = self.action_counts
        if self.turn is not None:
            return [1] * len(counts)
        return [math.prod(counts[k + 1 :]) for k in range(len(counts))]

    @property
    def start(self) -> Array:
        """The probability of starting in each world."""
        raise NotImplementedError

    @property
    def reached(self) -> Array:
        """Whether play can come to each world."""
        raise NotImplementedError

    @property
    def largest_payoff(self) -> float:
        """The largest size that any has."""
        raise NotImplementedError

    def links(self, worlds: Array, joint: Array) -> Links:
        raise NotImplementedError

    def mean_payoffs(self, agent: int, worlds: Array, joint: Array) -> Array:
        raise NotImplementedError

    def payoffs_against_chance(self, agent: int, observations: int) -> Array:
        """Returns each action's mean payoff, by observation or for all, against uniform rivals."""
        raise NotImplementedError

    def view(self, agent: int, worlds: Array) -> Array:
        return worlds if self.views is None else self.views[agent, worlds]

    def views_when_acting(self, agent: int) -> Array:
        """Returns its observation of each world in which play can have it act."""
        acts = self.reached if self.turn is None else self.reached & (self.turn == agent)
        return self.view(agent, np.flatnonzero(acts))

    def hides_from(self, agent: int) -> bool:
        """Returns whether the agent ever has to act alike in two worlds."""
        return False
