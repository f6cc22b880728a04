"""Given strategies in a finite game: where they lead, and the problem that they leave one agent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array, Struct, dtype_of, lib
from ..problems.games.rules import Rules

_TOLERANCE = 1e-13
_NEARLY_ONE = 0.9999


class Unsettled(ValueError):
    """Values or shares that do not converge."""


class Spread(NamedTuple):
    """A distribution for each case. The points are in order."""

    points: Array
    weights: Array

    @classmethod
    def of(cls, points: Array, weights: Array) -> Spread:
        distinct, places = np.unique(points, return_inverse=True)
        return cls(distinct, np.bincount(places, weights))


class Moves(NamedTuple):
    """The joint actions that are played at some points."""

    origin: Array
    """Which of those points each is played at, in order."""
    chance: Array
    actions: Array
    """(moves, agents). One who is not to move has 0."""


class Choices(NamedTuple):
    """One agent's problem at some points. The links are in the order of the pairs."""

    reward: Array
    """(points, actions); -inf where masked."""
    first: Array
    chance: Array
    discount: Array
    next: Array
    """A world of the same case."""

    def worths(self, offsets: Array, values: Array) -> Array:
        """Returns each pair's. `offsets` has, for each point, where its case's values begin."""
        begins = np.repeat(offsets.repeat(self.reward.shape[1]), np.diff(self.first))
        ahead = self.chance * self.discount * values[begins + self.next]
        return np.asarray(
            self.reward + np.add.reduceat(ahead, self.first[:-1]).reshape(self.reward.shape)
        )


@dataclass(eq=False)
class Play:
    """Each *case* is one strategy for each agent. A *point* is case × worlds + world."""

    rules: Rules
    strategies: Sequence[Array]
    """Each agent's: (runs, observations) of allowed actions, or of rows of probabilities."""
    sources: Array
    """(cases, agents): the run that each strategy is taken from."""
    last: Array | None
    """The world in which each case starts; None for the game's own start."""
    gammas: Sequence[float]
    by_step: Sequence[bool]
    """Whether each agent discounts at every step, and not only at its own moves."""

    def __post_init__(self) -> None:
        self.worlds, self.cases = len(self.rules.reached), len(self.sources)

    def parts(self, room: int) -> Iterator[Play]:
        """Yields it in parts of about so many points."""
        for low in range(0, self.cases, size := max(1, room // self.worlds)):
            own = slice(low, low + size)
            last = None if self.last is None else self.last[own]
            yield replace(self, sources=self.sources[own], last=last)

    @property
    def start(self) -> Spread:
        offsets = np.arange(self.cases) * self.worlds
        if self.last is not None:
            return Spread(offsets + self.last, np.ones(self.cases))
        worlds = np.flatnonzero(shares := self.rules.start)
        return Spread((offsets[:, None] + worlds).ravel(), np.tile(shares[worlds], self.cases))

    @property
    def is_certain(self) -> bool:
        """Whether each point has one successor."""
        nowhere = np.zeros(0, np.intp)
        pure = all(each.ndim == 2 for each in self.strategies)
        return pure and self.rules.links(nowhere, nowhere).counts is None

    def is_to_move(self, agent: int, points: Array) -> Array:
        turn = self.rules.turn
        return np.ones(len(points), bool) if turn is None else turn[points % self.worlds] == agent

    def strategy_at(self, agent: int, points: Array) -> Array:
        case, world = np.divmod(points, self.worlds)
        return np.asarray(
            self.strategies[agent][self.sources[case, agent], self.rules.view(agent, world)]
        )

    def moves(self, points: Array, without: int | None = None) -> Moves:
        """The agent that is left out has the action 0."""
        at, origin, chance = points, np.arange(len(points)), np.ones(len(points))
        actions = np.zeros((len(points), len(self.strategies)), np.intp)
        for k in (each for each in range(len(self.strategies)) if each != without):
            chosen, moving = self.strategy_at(k, at), self.is_to_move(k, at)
            if chosen.ndim == 1:
                actions[:, k] = chosen * moving
                continue
            chosen[~moving] = np.arange(chosen.shape[1]) == 0
            checks.memory(
                "these mixed strategies", 100 * int(np.count_nonzero(chosen)), "use score()"
            )
            rows, taken = np.nonzero(chosen)
            origin, chance, actions = (
                origin[rows],
                chance[rows] * chosen[rows, taken],
                actions[rows],
            )
            actions[:, k], at = taken, at[rows]
        return Moves(origin, chance, actions)

    def joint(self, moves: Moves) -> Array:
        return np.asarray(
            sum(own * s for own, s in zip(moves.actions.T, self.rules.strides, strict=True))
        )

    def follow(self, points: Array, moves: Moves) -> tuple[Array, Array, Array]:
        """Returns each link's origin among the points, its probability, and its next point."""
        origin, chance, _ = moves
        links = self.rules.links(points[origin] % self.worlds, self.joint(moves))
        if links.counts is not None:
            origin, chance = origin.repeat(links.counts), chance.repeat(links.counts)
        chance = chance if links.probability is None else chance * links.probability
        return origin, chance, points[origin] // self.worlds * self.worlds + links.next

    def total(self, points: Array, values: Array) -> Array:
        """Returns each case's sum of values that are given by point."""
        return np.bincount(points // self.worlds, values, self.cases)

    def choices(self, points: Array, agent: int, free: bool = True) -> Choices:
        """Unless it is `free`, the agent has one choice, which is to follow its strategy."""
        rules, moves = self.rules, self.moves(points, agent if free else None)
        width, at = rules.action_counts[agent] if free else 1, points[moves.origin]
        checks.memory("an agent's problem", 80 * len(at) * width, "use a smaller game")
        stride = rules.strides[agent] * self.is_to_move(agent, at)
        joint = (self.joint(moves)[:, None] + stride[:, None] * np.arange(width)).ravel()
        worlds, first = (
            (at % self.worlds).repeat(width),
            np.arange(len(points) * width + 1, dtype="u4"),
        )
        reward, chance = rules.mean_payoffs(agent, worlds, joint), np.ones(1)
        if len(at) > len(points):
            pairs = (moves.origin[:, None] * width + np.arange(width)).ravel()
            order, chance = pairs.argsort(kind="stable"), moves.chance.repeat(width)
            reward, first[1:] = np.bincount(pairs, reward * chance), np.bincount(pairs).cumsum()
            worlds, joint, chance = worlds[order], joint[order], chance[order]
        links = rules.links(worlds, joint)
        if links.counts is not None:
            first[1:] = links.counts.cumsum()[first[1:] - 1]
            chance = np.broadcast_to(chance, len(joint)).repeat(links.counts)
        chance = chance if links.probability is None else chance * links.probability

        reward = reward.reshape(-1, width)
        if free and rules.masks is not None:
            reward[~rules.masks[agent, rules.view(agent, points % self.worlds), :width]] = -np.inf
        discount = np.array([min(self.gammas[agent], _NEARLY_ONE if rules.never_ends else 1)])
        if rules.turn is not None and not self.by_step[agent]:
            discount = np.where(rules.turn[links.next] == agent, discount, 1)
        return Choices(reward, first, chance, discount, links.next)

    def scale(self, agent: int) -> float:
        """Returns about the largest size that the agent's values can have."""
        return self.rules.largest_payoff / (1 - min(self.gammas[agent], _NEARLY_ONE))

    def solve(self, agent: int, choices: Choices, policy: Array) -> Array:
        """Improves the policy in place until it is optimal, and returns its values, by point.

        The choices are those at all points.
        """
        values, weight = np.zeros(len(policy)), choices.chance * choices.discount
        problems = Struct(
            "ql_responses",
            problems=self.cases,
            states=self.worlds,
            actions=choices.reward.shape[1],
            first=choices.first,
            reward=np.ascontiguousarray(choices.reward),
            weight=np.full(len(choices.next), weight[0]) if len(weight) == 1 else weight,
            next=choices.next.astype(np.int32),
            tolerance=_TOLERANCE * self.scale(agent),
            policy=policy,
            v=values,
            stretches=np.empty(2 * self.worlds, dtype_of("struct ql_stretch")),
        )
        if not lib.ql_respond(problems.c):
            raise Unsettled(
                f"agent {agent}'s values grow without end, since play can go on undiscounted: "
                "use a gamma below 1, and if the others can move for ever, discount='step'"
            )
        return values

    def values(self, agent: int) -> Array:
        """Returns the agent's at every point, when all follow their strategies."""
        points = np.arange(self.cases * self.worlds)
        return self.solve(
            agent, self.choices(points, agent, False), np.zeros(len(points), np.int32)
        )

    def by_observation(self, agent: int, spread: Spread, worths: Array) -> tuple[Array, Array]:
        """Returns the mean of rows that are given by point, over the points of a case that look
        alike to the agent; and for each point, which of those means is its own."""
        case, world = np.divmod(spread.points, self.worlds)
        seen = case * self.strategies[agent].shape[1] + self.rules.view(agent, world)
        places = np.unique(2 * seen + self.is_to_move(agent, spread.points), return_inverse=True)[1]
        shares = spread.weights / np.bincount(places, spread.weights)[places]
        return np.stack([np.bincount(places, shares * each) for each in worths.T], axis=1), places
