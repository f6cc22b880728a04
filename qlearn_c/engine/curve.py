"""Learning curves: totals over a bounded number of stretches of the budget."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._support.native import Array, frozen, padded
from ..settings.options import Settings

MAX_BINS = 10**6


@dataclass(frozen=True, eq=False)
class Curve:
    """Arrays of shape (bins,) or (runs, bins). An episode belongs to the bin in which it ended.

    In a game, `returns` has an axis of agents before the bins.
    """

    unit: str
    """Whether the budget counts "steps" or "episodes"."""
    edges: NDArray[np.int64]
    """bins + 1 counts of the unit, from 0 to the budget."""
    returns: NDArray[np.float64]
    """The mean undiscounted return of an episode, exploration included; NaN where none ended.
    With `per_step`, the reward per step."""
    lengths: NDArray[np.float64]
    """The mean steps of an episode; NaN where none ended."""
    episodes: NDArray[np.int64]
    """How many ended in each bin."""
    truncated: NDArray[np.int64]
    """How many of those were truncated."""
    greedy: NDArray[np.float64] | None
    """With `exact_curve=True`, the greedy policy's exact return at the end of each bin."""
    per_step: bool = False
    """Whether the problem never ends, so that `returns` and `greedy` are rewards per step."""

    # These are there if `record=` named them.
    error: NDArray[np.float64] | None = None
    """The RMS error to the exact values, at the end of each bin."""
    optimal: NDArray[np.float64] | None = None
    """The share of each bin's actions that were optimal."""
    actions: NDArray[np.int64] | None = None
    """(bins, actions): how often each was taken."""
    q: NDArray[np.float32] | None = None
    """(bins, states, actions): the table at the end of each bin."""


def per_episode(total: Array, episodes: Array) -> Array:
    means = np.full(np.shape(total), np.nan)
    return np.asarray(np.divide(total, episodes, out=means, where=episodes > 0))


def per_step(totals: Array) -> Array:
    """Each bin's reward per step, whether or not an episode ended in it."""
    rewards, steps = (
        totals[ended] + np.diff(totals[open_].astype(np.float64), prepend=0)
        for ended, open_ in (("returns", "open_return"), ("steps", "open_steps"))
    )
    return per_episode(rewards, steps)


@functools.lru_cache(maxsize=1)
def even_edges(budget: int, bins: int) -> Array:
    """Edges of bins whose widths differ by at most 1. There are no more bins than the budget."""
    bins = min(bins, budget)
    width, rest = divmod(budget, bins)
    index = np.arange(bins + 1, dtype=np.uint64)
    return frozen(index * np.uint64(width) + index * np.uint64(rest) // np.uint64(bins))


def edges_for(settings: Settings, bins: int) -> Array:
    """Where runs may stop long before their budget, the edges grow as a cube."""
    if settings.until_stable is None:
        return even_edges(settings.budget, bins)
    bins = min(bins, settings.budget)
    edges = [k + (settings.budget - bins) * k**3 // bins**3 for k in range(bins + 1)]
    return frozen(np.array(edges, np.uint64))


def stretched_edges(old: Array, reached: int, budget: int, bins: int) -> Array:
    """Even edges for a new budget, except that what is already binned can merge but not split."""
    edges = even_edges(budget, bins).copy()
    cuts = np.append(old[old < reached], np.uint64(reached))
    past = edges[edges < reached]
    after = np.searchsorted(cuts, past)
    below, above = cuts[np.maximum(after - 1, 0)], cuts[after]
    edges[: len(past)] = np.where(past - below < above - past, below, above)
    return np.unique(edges)


def merged_bins(values: Array, merge: str, old: Array, new: Array) -> Array:
    """(runs, bins, ...) for new edges: by their "sum", or the "last" where an edge is in both."""
    merged = padded((len(values), len(new) - 1, *values.shape[2:]), values.dtype)
    if merge == "sum":
        homes, first = np.unique(_homes(old, new), return_index=True)
        merged[:, homes] = np.add.reduceat(values, first, axis=1)
    else:
        _, kept, into = np.intersect1d(old[1:], new[1:], return_indices=True)
        merged[:] = np.nan
        merged[:, into] = values[:, kept]
    return merged


def _homes(old: Array, new: Array) -> Array:
    return np.asarray(np.minimum(np.searchsorted(new, old[:-1], side="right") - 1, len(new) - 2))


def rebinned(totals: Array, progress: Array, old: Array, new: Array) -> Array:
    """Each run's totals, moved from bins with the old edges to those from `stretched_edges`."""
    merged = np.zeros((len(totals), len(new) - 1), totals.dtype)
    home = _homes(old, new)
    homes, first = np.unique(home, return_index=True)
    for name in ("returns", "episodes", "steps", "truncated"):
        merged[name] = merged_bins(totals[name], "sum", old, new)
    latest = np.searchsorted(old, progress)[:, None] - 1
    last = np.minimum(np.append(first[1:], len(home)) - 1, latest)
    for name in ("open_return", "open_steps"):
        merged[name][:, homes] = np.where(
            last < first, 0, np.take_along_axis(totals[name], last, 1)
        )
    return merged
