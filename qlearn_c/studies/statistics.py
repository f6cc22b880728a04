"""Means over runs, with Student's 95% intervals."""

from __future__ import annotations

import functools
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array

LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean over n runs, and its 95% confidence interval. Floats, or arrays along a curve."""

    mean: Any
    low: Any
    high: Any
    n: Any

    def __repr__(self) -> str:
        if np.ndim(self.mean):
            return f"Estimate(mean={self.mean!r}, low=…, high=…, n=…)"
        margin = self.high - self.mean
        return f"{self.mean:.5g}" + ("" if math.isnan(margin) else f" ± {margin:.2g}")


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
        z, f = NormalDist().inv_cdf((1 + LEVEL) / 2), freedom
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


def from_moments(of: Array) -> Estimate:
    count, mean, squares = of
    mean, n = np.where(count > 0, mean, np.nan), count.astype(np.int64)
    spread = np.sqrt(squares / np.maximum(count * (count - 1), 1))
    margin = np.reshape([t_quantile(int(each) - 1) for each in np.ravel(n)], np.shape(n)) * spread
    fields = (mean, mean - margin, mean + margin, n)
    return Estimate(*(field if np.ndim(field) else field.item() for field in fields))


def estimate(values: Array) -> Estimate:
    """Over the first axis."""
    return from_moments(moments(values))
