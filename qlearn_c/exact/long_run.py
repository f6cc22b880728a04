"""The share of all time that play spends in each world."""

from __future__ import annotations

import numpy as np

from .._support.native import Array, Struct, lib
from .play import Play, Spread, Unsettled

_SETTLED = 1e-14
_RECURS = 1e-11
"""In a large chain, a world with a smaller share is taken to be left for good."""
_MOST_STEPS = 200_000
_MOST_DENSE = 1000
"""A chain with more states is followed step by step."""


def _cycles(play: Play) -> Spread:
    """Follows each start into its cycle by Floyd's method, and then once around that."""

    def after(points: Array) -> Array:
        return play.follow(points, play.moves(points))[2]

    slow, weights = play.start
    fast, open_ = slow.copy(), np.arange(len(slow))
    while len(open_):
        slow[open_], fast[open_] = after(slow[open_]), after(after(fast[open_]))
        open_ = open_[slow[open_] != fast[open_]]
    entries, weights = Spread.of(slow, weights)
    at, open_, steps = entries, np.arange(len(entries)), []
    while len(open_):
        steps.append((at, open_))
        goes_on = (at := after(at)) != entries[open_]
        at, open_ = at[goes_on], open_[goes_on]
    points, cycle = map(np.concatenate, zip(*steps, strict=True))
    return Spread.of(points, (weights / np.bincount(cycle))[cycle])


def _chain(play: Play) -> tuple[Array, Array, Array, Array]:
    """Returns the points that can be reached; and each link's origin, probability and end."""
    seen, fresh = np.zeros(play.cases * play.worlds, bool), play.start.points
    while len(fresh):
        seen[fresh], following = True, play.follow(fresh, play.moves(fresh))[2]
        fresh = np.sort(following[~seen[following]])
        fresh = fresh[np.diff(fresh, prepend=-1) > 0]
    points = np.flatnonzero(seen)
    origin, chance, following = play.follow(points, play.moves(points))
    return points, origin, chance, np.searchsorted(points, following)


def _iterate(
    shares: Array, open_: Array, case: Array, origin: Array, chance: Array, end: Array
) -> None:
    """The chains stay put half of the time, which keeps their shares and ends their periods."""
    for _ in range(_MOST_STEPS):
        if not open_.any():
            return
        change = (np.bincount(end, shares[origin] * chance, len(shares)) - shares) / 2 * open_[case]
        shares += change
        open_ &= np.bincount(case, np.abs(change)) > _SETTLED
    raise Unsettled("play mixes too slowly among too many states: use ql.simulate")


def long_run(play: Play) -> Spread:
    if play.is_certain:
        return _cycles(play)
    points, origin, chance, end = _chain(play)
    shares, case, start = np.zeros(len(points)), points // play.worlds, play.start
    shares[np.searchsorted(points, start.points)] = start.weights
    sizes = np.bincount(case)
    most = min(int(sizes.max()), _MOST_DENSE)
    chains = Struct("ql_chains", count=play.cases, sizes=sizes, shares=shares, most=most)
    chains.set(
        links=len(end), origin=origin, end=end, chance=chance, room=np.empty(most * (most + 3))
    )
    lib.ql_find_shares(chains.c)
    _iterate(shares, sizes > most, case, origin, chance, end)
    recurs = shares > _RECURS * (sizes > most)[case]
    return Spread(points[recurs], (shares / np.bincount(case, shares * recurs)[case])[recurs])
