"""A policy's worth on a Markov chain, and how it changes with each of the chain's probabilities."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array
from ..problems.interface import DEFAULT_CAP
from ..problems.models.graph import Graph
from ..problems.outcomes import Outcomes
from .krylov import Chain

_MOST_STEPS = 10_000
"""A longer time limit counts only where an episode cannot end."""
_DENSE_STATES = 800
_MOST_SWEEPS, _MOST_PRODUCTS = 5000, 10**7
_AVERAGE_HORIZON = 1e7
"""A reward per step is the mean over about so many steps."""


class Links(NamedTuple):
    """Each is an array by link. They are sorted by pair, and a pair's probabilities sum to 1."""

    pair: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Array


class Sensitivity(NamedTuple):
    worth: float
    visits: Array
    """By link, how often its pair is taken."""
    ahead: Array
    """By link, its reward and what follows. Times `visits`, that is the worth's derivative."""
    v: Array
    """Each state's value as a start."""


def _solved(source: Array, to: Array, share: Array, b: Array) -> Array:
    """Solves x = b + P x."""
    if (states := len(b)) <= _DENSE_STATES:
        moves = np.bincount(source * states + to, share, states**2).reshape(states, states)
        return np.linalg.solve(np.eye(states) - moves, b)
    order = np.argsort(source, kind="stable")
    chain = Chain(source[order], to[order], share[order], states)
    return chain.solve(b, 1e-7, _MOST_SWEEPS)[0]


def _can_end(links: Links, source: Array, states: int) -> Array:
    """A state without links is an end."""
    used = links.probability > 0
    first = np.searchsorted(source[used], np.arange(states + 1)).astype(np.uint32)
    columns = links.next_state[used].astype(np.int32), links.reward[used], links.terminated[used]
    graph = Graph(Outcomes(first, links.probability[used], *columns), 1)
    return graph.way_out(np.ones(states, bool), np.diff(first) == 0).exists


def _in_the_long_run(
    links: Links, source: Array, start: Array, cap: int | None, doubt: Array | float, brief: bool
) -> Sensitivity:
    """Each step may be the last by a small chance, which stands for the cap."""
    states, to = len(start), links.next_state.astype(np.int64)
    if cap is None:
        scale = 1 / (_AVERAGE_HORIZON if states <= _DENSE_STATES else DEFAULT_CAP)
        leak = np.full(states, scale)
    else:
        trapped, scale = ~_can_end(links, source, states), 1
        leak = np.where(trapped, np.maximum(1 / cap, doubt), 1e-13)
    onward = ~links.terminated * (1 - leak[source])
    share = links.probability * onward
    v = _solved(source, to, share, np.bincount(source, links.probability * links.reward, states))
    visits = start if brief else scale * _solved(to, source, share, start)[source]
    return Sensitivity(scale * float(start @ v), visits, links.reward + onward * v[to], scale * v)


def _powers(step: Callable[[Array], Array], x: Array, count: int) -> Iterator[Array]:
    """Yields x, step(x), and so on. Once a step only scales it, the rest are found by scaling."""
    factor, first = None, np.abs(x).max()
    for _ in range(count):
        yield x
        if factor is not None:
            x = factor * x
            continue
        before, x = x, step(x)
        size, at = np.abs(before).max(), np.abs(before).argmax()
        if size <= 1e-15 * first:
            factor = 0.0
        elif np.abs(x - x[at] / before[at] * before).max() <= 1e-10 * size:
            factor = x[at] / before[at]


def _within_a_limit(
    links: Links, source: Array, start: Array, cap: int, brief: bool
) -> Sensitivity:
    """For the derivatives of a large chain, the steps are taken together in blocks."""
    states, to, goes_on = len(start), links.next_state, ~links.terminated
    share, blocks = links.probability * goes_on, min(cap, max(16, _MOST_PRODUCTS // len(source)))
    block = np.arange(cap) * blocks // cap
    masses, values = np.zeros((2, blocks, states))
    v, reward = np.zeros(states), np.bincount(source, links.probability * links.reward, states)
    gains = _powers(lambda x: np.bincount(source, share * x[to], states), reward, cap)
    for k, gain in zip(block[::-1], gains, strict=True):
        values[k] += v
        v += gain
    if brief:
        return Sensitivity(float(start @ v), start, links.reward, v)
    spreads = _powers(lambda x: np.bincount(to, share * x[source], states), start, cap)
    for k, mass in zip(block, spreads, strict=True):
        masses[k] += mass
    visits, ahead = masses.sum(axis=0)[source], np.zeros(len(source))
    for mass, total, size in zip(masses, values, np.bincount(block), strict=True):
        ahead += mass[source] * total[to] / size
    ahead = links.reward + goes_on * ahead / np.where(visits > 0, visits, 1)
    return Sensitivity(float(start @ v), visits, ahead, v)


def _by_step(links: Links, actions: int, start: Array, policy: Array) -> Sensitivity:
    states, (source, action) = len(start), np.divmod(links.pair.astype(np.int64), actions)
    checks.memory("this estimate", 8 * policy.size, "use a shorter horizon")
    to, goes_on, masses = links.next_state, ~links.terminated, [start]
    for own in policy[:-1]:
        flow = masses[-1][source] * links.probability * (goes_on & (own[source] == action))
        masses.append(np.bincount(to, flow, states))
    v: Array = np.zeros(states)
    visits, weighted = np.zeros((2, len(source)))
    for own, mass in zip(policy[::-1], masses[::-1], strict=True):
        ahead, active = links.reward + goes_on * v[to], own[source] == action
        visits += (taken := mass[source] * active)
        weighted += taken * ahead
        v = np.bincount(source, links.probability * ahead * active, states)
    return Sensitivity(float(start @ v), visits, weighted / np.where(visits > 0, visits, 1), v)


def sensitivity(
    links: Links,
    actions: int,
    start: Array,
    cap: int | None,
    by_step: Array | None = None,
    doubt: Array | float = 0,
    brief: bool = False,
) -> Sensitivity:
    """Each state has the links of one pair at most, unless `by_step` has its action at each step.

    An episode stops at the cap. Without one, the worth is the reward per step. A loop may only
    seem endless: `doubt` is each state's probability of ending after all. If `brief`, `visits` need
    not be found.
    """
    if by_step is not None:
        return _by_step(links, actions, start, by_step)
    source = links.pair.astype(np.int64) // actions
    if cap is not None and cap <= _MOST_STEPS:
        return _within_a_limit(links, source, start, cap, brief)
    return _in_the_long_run(links, source, start, cap, doubt, brief)
