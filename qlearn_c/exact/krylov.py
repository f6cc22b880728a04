"""Linear equations and policy iteration for large problems that mix fast, where sweeps crawl."""

from __future__ import annotations

import numpy as np

from .._support.native import Array, Struct, ffi, lib, pointer
from .._support.progress import Tick
from ..problems.models.graph import Graph
from ..problems.outcomes import Outcomes

LARGE = 50_000
"""With fewer outcomes than this, sweeps are quick enough."""
_MOST_POLICIES, _MOST_SWEEPS = 40, 1000


def _dot(a: Array, b: Array) -> np.float64:
    """BLAS would add in an order that depends on the machine."""
    return np.float64(np.einsum("i,i", a, b))


class Chain:
    """The equations x = b + P x, where each row of P sums to less than 1."""

    def __init__(self, source: Array, to: Array, share: Array, states: int) -> None:
        """The links are sorted by their `source`."""
        loops = source == to
        stay = 1 / (1 - np.bincount(source[loops], share[loops], states))
        source, to, share = (each[~loops & (share > 0)] for each in (source, to, share))
        new = np.flatnonzero(np.diff(source, prepend=-1) | np.diff(to, prepend=-1))
        self._struct = Struct(
            "ql_chain",
            states=states,
            first=np.append(0, np.bincount(source[new], minlength=states).cumsum()).astype("u4"),
            to=to[new].astype("u4"),
            share=np.add.reduceat(share, new) if len(new) else share,
            stay=stay,
        )
        self.sweeps = 0

    def relaxed(self, x: Array, b: Array | None = None) -> Array:
        self.sweeps, x = self.sweeps + 1, x.copy()
        given = ffi.NULL if b is None else pointer("double", b, self._struct.c.states)
        lib.ql_relax(self._struct.c, given, pointer("double", x, self._struct.c.states))
        return x

    def solve(self, b: Array, precision: float, most_sweeps: int) -> tuple[Array, bool]:
        """Returns the best x that it finds, and whether its residual fell by that factor.

        This is van der Vorst's BiCGSTAB, on the equations of a symmetric Gauss-Seidel sweep.
        """
        best = x = p = v = np.zeros(len(b))
        r = self.relaxed(x, b)
        least = np.abs(r).max()
        shadow, enough = np.arange(len(b)) * 0.6180339887 % 1 - 0.3, precision * least
        rho = alpha = omega = np.float64(1)
        with np.errstate(all="ignore"):
            while least > enough and self.sweeps < most_sweeps:
                rho, last = _dot(shadow, r), rho
                p = r + rho / last * alpha / omega * (p - omega * v)
                alpha = rho / _dot(shadow, v := p - self.relaxed(p))
                r = r - alpha * v
                t = r - self.relaxed(r)
                omega = _dot(t, r) / _dot(t, t) if t.any() else np.float64(1)
                x, r = x + alpha * p + omega * r, r - omega * t
                if (miss := np.abs(r).max()) < least:
                    best, least = x, miss
                elif not miss < 1e8 * least:  # It has broken down, and starts again.
                    x, p, v = (best := self.relaxed(best, b)), 0 * best, 0 * best
                    r, rho, alpha, omega = self.relaxed(x, b) - x, *np.ones(3)
        return best, bool(least <= enough)


def ranges(low: Array, sizes: Array) -> Array:
    """Returns the numbers of all those ranges, one after another."""
    return np.asarray(np.arange(sizes.sum()) + np.repeat(low - sizes.cumsum() + sizes, sizes))


def iterate_policies(
    outcomes: Outcomes, reward: Array, gamma: float, v: Array, enough: float, tick: Tick
) -> tuple[Array, Array, float] | None:
    """Starts from `v`, and returns values, their greedy actions and the most that a sweep would
    change one by. Returns None if that does not fall to `enough` soon.

    `reward` is (states, actions), with -inf for a masked pair.
    """
    states, actions = reward.shape
    graph, first = Graph(outcomes, actions), outcomes.first.astype(np.int64)
    onward, left = gamma * outcomes.probability * ~outcomes.terminated, _MOST_SWEEPS
    for count in range(_MOST_POLICIES):
        best, policy = graph.back_up(reward, gamma, v)
        miss = float(np.abs(best - v).max())
        if miss <= max(enough, 8 * np.spacing(np.abs(v).max())):
            return v, policy, miss
        pairs = np.arange(states) * actions + policy
        links = ranges(first[pairs], sizes := first[pairs + 1] - first[pairs])
        chain = Chain(
            np.repeat(np.arange(states), sizes), outcomes.next_state[links], onward[links], states
        )
        change, solved = chain.solve(best - v, 0.01, left)
        if not solved:
            return None
        left -= chain.sweeps
        v = v + change
        tick(0, count * len(onward))
    return None
