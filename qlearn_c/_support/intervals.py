"""Means over runs, with 95% confidence intervals."""

from __future__ import annotations

import functools
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .console import printable
from .native import Array

LEVEL = 0.95
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
ENOUGH_RUNS = 100
"""From here on, a sample is trusted to show how far its metric can stray."""


class Estimate(NamedTuple):
    """A mean over n runs, and its 95% confidence interval. Floats, or arrays along a curve.

    `low` and `high` are NaN where no interval can be trusted.
    """

    mean: Any
    """The mean over the runs."""
    low: Any
    """The interval's lower end."""
    high: Any
    """The interval's upper end."""
    n: Any
    """The number of runs that count; or of episodes, where a policy was played or logged."""

    @printable
    def __repr__(self) -> str:
        if np.ndim(self.mean):
            return f"Estimate(mean={self.mean!r}, low=…, high=…, n=…)"
        up, down = self.high - self.mean, self.mean - self.low
        if math.isnan(up):
            return f"{self.mean:.5g}"
        if f"{up:.2g}" == f"{down:.2g}":
            return f"{self.mean:.5g} ± {float(f'{up:.2g}'):g}"
        return f"{self.mean:.5g} ({self.low:.4g} to {self.high:.4g})"


def _central_mass(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), by the finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, total = cosine**odd, 0.0
    for k in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (k + 1) / (k + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total


@functools.lru_cache(maxsize=1024)
def t_quantile(freedom: int) -> float:
    """The half-width of Student's central 95%."""
    if freedom < 1:
        return math.nan
    if freedom > 200:
        z, f = Z, freedom
        third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
        return (
            z + (z**3 + z) / (4 * f) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * f**2) + third / f**3
        )
    low, high = 0.0, math.pi / 2
    for _ in range(55):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, freedom) < LEVEL else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def moments(values: Array) -> Array:
    """The count, mean and sum of squared deviations along the first axis, leaving out NaN."""
    known = ~np.isnan(values)
    count = known.sum(axis=0)
    mean = np.where(known, values, 0).sum(axis=0) / np.maximum(count, 1)
    return np.array([count, mean, (np.where(known, values - mean, 0) ** 2).sum(axis=0)])


def pooled(parts: Array) -> Array:
    """The moments of a whole, from a stack of its parts' moments."""
    counts, means, squares = np.moveaxis(parts, 1, 0)
    count = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / np.maximum(count, 1)
    return np.array([count, mean, (squares + counts * (means - mean) ** 2).sum(axis=0)])


def _plain(*fields: Any) -> Estimate:
    if np.ndim(fields[0]):
        return Estimate(*fields)
    # One and the same NaN, so that equal estimates compare equal.
    return Estimate(*(math.nan if np.isnan(field) else field.item() for field in fields))


def from_moments(of: Array) -> Estimate:
    count, mean, squares = of
    mean, n = np.where(count > 0, mean, np.nan), count.astype(np.int64)
    spread = np.sqrt(squares / np.maximum(count * (count - 1), 1))
    margin = np.reshape([t_quantile(int(each) - 1) for each in np.ravel(n)], np.shape(n)) * spread
    return _plain(mean, mean - margin, mean + margin, n)


def estimate(values: Array) -> Estimate:
    """Returns the mean over the first axis, with Student's interval."""
    return from_moments(moments(values))


def _limit(values: Array, extreme: Array, side: int) -> Array:
    """A quantile of the mean of the values and one more, under flat Dirichlet weights.

    Its first three moments are exact, and Wilson and Hilferty's cube gives the quantile.
    """
    points = np.concatenate([values, extreme[None]])
    count, mean, squares = moments(points)
    variance = squares / np.maximum(count * (count + 1), 1)
    scaled = (points - mean) / np.sqrt(np.where(variance > 0, variance, 1))
    skew = 2 * np.nansum(scaled**3, axis=0) / np.maximum(count * (count + 1) * (count + 2), 1)
    shift = side * Z - skew / 6
    cube = shift + shift**2 * skew / 6 + shift**3 * skew**2 / 108
    return np.asarray(mean + cube * np.sqrt(variance))


def skewed_estimate(values: Array, bounds: tuple[float, float]) -> Estimate:
    """Estimates over the first axis a metric that a few runs can pull far from the rest.

    This is Gaffke's interval, which allows for one more run at the worst or at the best value.
    Those are the `bounds`, since a rare failure may not have shown. But if the runs are many and
    the bounds far, they lie twice as far from the mean as the sample's own extremes.
    """
    count, mean, _ = moments(values)
    seen = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    many, limits = count >= ENOUGH_RUNS, []
    usable = np.where(many, seen[1] - seen[0] > 1e-9 * np.abs(mean), count > 1)
    # Bounds far beyond all that was seen would give an interval that says nothing.
    span, size = bounds[1] - bounds[0], np.fmax(-seen[0], seen[1])
    usable &= many | (span <= 100 * size)
    by_sample = (many & (span > 10 * size)) | ~usable
    for side, bound, extreme in zip((-1, 1), bounds, seen, strict=True):
        beyond = np.where(by_sample, side * (2 * extreme - mean), np.inf)
        extreme = side * np.fmax(np.minimum(side * bound, beyond), side * extreme)
        limit = side * np.minimum(side * _limit(values, extreme, side), side * extreme)
        limits.append(np.where(usable, limit, np.nan))
    return _plain(np.where(count > 0, mean, np.nan), *limits, count.astype(np.int64))


def _margins(values: Array) -> Array:
    """Returns how far the mean's interval reaches down and up."""
    if len(values) > 1 and np.ptp(values) <= 1e-9 * abs(values.mean()):
        return np.zeros(2)
    many = len(values) >= ENOUGH_RUNS
    found = skewed_estimate(values, (-math.inf, math.inf)) if many else estimate(values)
    return np.array([found.mean - found.low, found.high - found.mean])


def crossed_estimate(values: Array, less: Array | None = None) -> Estimate:
    """Estimates the mean of (runs, episodes), in which all runs met the same episodes; or its
    difference from that of another such array.

    The runs' means and the episodes' means each give an interval, and the two add up as variances
    do. What is neither's own, the interaction, shows in both and is counted once.
    """
    parts = [values] if less is None else [values, -less]
    by_episode = np.sum([each.mean(axis=0) for each in parts], axis=0)
    squares, interaction, count = np.zeros(2), 0.0, len(by_episode)
    for own in parts:
        if (runs := len(own)) > 1:
            by_run = own.mean(axis=1)
            squares += _margins(by_run) ** 2
            rest = own - by_run[:, None] - own.mean(axis=0) + by_run.mean()
            interaction += (rest**2).sum() / (runs * (runs - 1) * max(1, count - 1))
    spread = by_episode.var(ddof=1) if count > 1 else 0
    squares += _margins(by_episode) ** 2 * (max(0, 1 - interaction / spread) if spread else 1)
    mean, (down, up) = by_episode.mean(), np.sqrt(squares)
    return _plain(mean, mean - down, mean + up, np.int64(count))


def stacked(estimates: list[Estimate]) -> Estimate:
    """Returns a lone estimate as it is, and several as one of arrays."""
    return Estimate(*map(np.array, zip(*estimates, strict=True))) if estimates[1:] else estimates[0]
