"""A policy's worth on a Markov chain, and how it changes with each of the chain's probabilities."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array
from ..problems.interface import DEFAULT_CAP
from ..problems.models.graph import Graph
from ..problems.outcomes import Outcomes

_MOST_STEPS = 10_000
"""A longer time limit counts only where an episode cannot end."""
_DENSE_STATES = 800
_MOST_ITERATIONS = 3000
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


def _iterate(product: Callable[[Array], Array], b: Array) -> Array:
    """Solves product(x) = b by van der Vorst's BiCGSTAB, or else by plain sweeps."""
    x, r, p, v = np.zeros_like(b), b, np.zeros_like(b), np.zeros_like(b)
    shadow, enough = np.cos(np.arange(len(b))) + 0.5, 1e-9 * np.abs(b).max()
    rho = alpha = omega = 1.0
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ITERATIONS):
            if not np.abs(r).max() > enough:
                break
            rho, last = (shadow * r).sum(), rho
            p = r + rho / last * alpha / omega * (p - omega * v)
            alpha = rho / (shadow * (v := product(p))).sum()
            t = product(r := r - alpha * v)
            omega = (t * r).sum() / (t * t).sum() if t.any() else 1
            x, r = x + alpha * p + omega * r, r - omega * t
        if np.abs(b - product(x)).max() <= 1000 * enough:
            return x
    x = b.copy()
    for _ in range(DEFAULT_CAP):
        x += (r := b - product(x))
        if np.abs(r).max() <= enough:
            break
    return x


def _values_and_visits(
    source: Array, to: Array, share: Array, reward: Array, start: Array
) -> tuple[Array, Array]:
    """Solves v = reward + P v and d = start + d P."""
    states = len(start)
    if states <= _DENSE_STATES:
        system = np.eye(states) - np.bincount(source * states + to, share, states**2).reshape(
            states, -1
        )
        return np.linalg.solve(system, reward), np.linalg.solve(system.T, start)
    source, to, share = source[share > 0], to[share > 0], share[share > 0]

    def solved(rows: Array, columns: Array, shares: Array, b: Array) -> Array:
        first = np.searchsorted(rows, np.arange(states + 1)).astype(np.uint32)
        outcomes = Outcomes(
            first, shares, columns.astype(np.int32), shares, np.zeros(len(rows), bool)
        )
        graph, nothing = Graph(outcomes, 1), np.zeros(states)
        return _iterate(lambda x: x - graph.back_up(nothing, 1, x)[0], b)

    order = np.argsort(to, kind="stable")
    return solved(source, to, share, reward), solved(to[order], source[order], share[order], start)


def _can_end(links: Links, source: Array, states: int) -> Array:
    """A state without links is an end."""
    used = links.probability > 0
    first = np.searchsorted(source[used], np.arange(states + 1)).astype(np.uint32)
    columns = links.next_state[used].astype(np.int32), links.reward[used], links.terminated[used]
    graph = Graph(Outcomes(first, links.probability[used], *columns), 1)
    return graph.way_out(np.ones(states, bool), np.diff(first) == 0).exists


def _in_the_long_run(links: Links, source: Array, start: Array, cap: int | None) -> Sensitivity:
    """Without a cap, the worth is the reward per step."""
    states, goes_on = len(start), ~links.terminated
    if cap is None:
        kept, scale = np.full(states, 1 - 1 / _AVERAGE_HORIZON), 1 / _AVERAGE_HORIZON
    else:
        kept, scale = np.where(_can_end(links, source, states), 1 - 1e-13, 1 - 1 / cap), 1
    onward = goes_on * kept[source]
    reward = np.bincount(source, links.probability * links.reward, states)
    v, d = _values_and_visits(source, links.next_state, links.probability * onward, reward, start)
    ahead = links.reward + onward * v[links.next_state]
    return Sensitivity(scale * float(start @ v), scale * d[source], ahead, scale * v)


def _step_by_step(
    links: Links, source: Array, start: Array, taken: Callable[[int], Array], cap: int
) -> Sensitivity:
    states, onward = len(start), links.probability * ~links.terminated
    masses = [start]
    while len(masses) < cap and masses[-1].sum() > 1e-9:
        checks.memory("this estimate", 8 * states * len(masses), "use a shorter time limit")
        flow = masses[-1][source] * onward * taken(len(masses) - 1)
        masses.append(np.bincount(links.next_state, flow, states))
    v, (visits, weighted) = np.zeros(states), np.zeros((2, len(source)))
    for step in reversed(range(len(masses))):
        ahead, active = links.reward + ~links.terminated * v[links.next_state], taken(step)
        visits += (mass := masses[step][source] * active)
        weighted += mass * ahead
        v = np.bincount(source, links.probability * ahead * active, states)
    return Sensitivity(float(start @ v), visits, weighted / np.where(visits > 0, visits, 1), v)


def sensitivity(
    links: Links, actions: int, start: Array, cap: int | None, by_step: Array | None = None
) -> Sensitivity:
    """Each state has the links of one pair at most, unless `by_step` has its action at each step.

    An episode stops at the cap. Without one, the worth is the reward per step.
    """
    source, action = np.divmod(links.pair.astype(np.int64), actions)
    if by_step is not None:
        return _step_by_step(
            links, source, start, lambda t: by_step[t, source] == action, len(by_step)
        )
    if cap is not None and cap <= _MOST_STEPS:
        return _step_by_step(links, source, start, lambda _: np.ones(1), cap)
    return _in_the_long_run(links, source, start, cap)
