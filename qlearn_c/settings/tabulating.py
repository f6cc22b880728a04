"""Turning a schedule's function into a table, since C cannot call it and a file holds no code.

Where the function is smooth, one value serves for 0.1% of the count. Where it is not, every count
gets its own value.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._support import checks
from .._support.native import Array

_ALL_KEPT = 2**16
"""Up to this count, every value is kept."""
_ALL_SEEN = 2**20
"""Up to this count, every value within the budget is looked at. After it, some in each stretch."""
MAX_IRREGULAR = 2**25
"""The largest budget for a function that rises and falls, since it is called for every count."""
_BEYOND_BUDGET = 64
"""A function is followed to this many times the budget, for the sake of resumes."""
_PROBES = 5


class Table(NamedTuple):
    counts: Array
    values: Array
    known: int | None
    """The count at which the table of an irregular function ends. None if the last value stays."""


class _Ended(Exception):
    """The function has stopped giving usable values, at a count that need not be reached."""


class _Irregular(Exception):
    """The function rises and falls within 0.1% of the count."""


def _stretches(last: int) -> Iterator[range]:
    count = _ALL_KEPT
    while count < last:
        yield range(count, count := count + (count >> 10))


def _roundest(counts: range) -> int:
    """Returns the count with the most trailing zeros, which is where people put a change."""
    rounded = (counts[-1] // 10**digits * 10**digits for digits in range(19, -1, -1))
    return int(next(each for each in rounded if each in counts))


class _Tabulator:
    def __init__(self, function: Callable[[int], object], budget: int | None, high: float) -> None:
        self._function, self._budget, self._high = function, budget, high
        self._last = min(checks.MAX_COUNT, _BEYOND_BUDGET * budget if budget else 2**32)
        self._counts: list[Any] = []
        self._values: list[Any] = []
        self._random, self._largest = random.Random(0), 0.0

    def _value(self, count: int) -> float:
        try:
            value = self._function(count)
            if type(value) is float and 0 <= value <= self._high:
                return value
            value = value.item() if isinstance(value, np.ndarray) else value
            return checks.real("its value", value, 0, self._high)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            wrong_kind = not self._budget and isinstance(error, TypeError | ValueError)
            if count >= (self._budget or 1) and not wrong_kind:
                raise _Ended from error
            raise ValueError(
                f"the schedule's function fails at the count {count:,} ({error}): make it "
                "take one count, from 0 on, and return a number"
            ) from error

    def _keep(self, counts: ArrayLike, values: ArrayLike) -> None:
        self._counts.append(np.asarray(counts, np.uint64))
        self._values.append(np.asarray(values, np.float32))

    def _keep_each(self, first: int, end: int) -> None:
        for low in range(first, end, _ALL_KEPT):
            values: list[float] = []
            try:
                values.extend(map(self._value, range(low, min(low + _ALL_KEPT, end))))
            finally:
                changes = np.flatnonzero(np.diff(values, prepend=-1))
                self._keep(low + changes, np.array(values)[changes])

    def _probes(self, counts: range) -> Sequence[int]:
        if len(counts) <= 2 * _PROBES or counts.start < min(self._budget or _ALL_SEEN, _ALL_SEEN):
            return counts
        roundest = _roundest(counts)
        near = (each for each in range(roundest - 1, roundest + 2) if each in counts)
        return sorted([counts.start, *near, *self._random.choices(counts, k=_PROBES), counts[-1]])

    def _follow(self, counts: range) -> None:
        """Keeps one value for the counts if the function hardly changes, and else halves them."""
        try:
            values = list(map(self._value, self._probes(counts)))
        except _Ended:
            self._keep(counts[:1], [self._value(counts.start)])
            raise
        least, most = min(values), max(values)
        self._largest = max(self._largest, most)
        if most - least > abs(values[-1] - values[0]) + 1e-3 * most:
            raise _Irregular
        if most - least <= max(0.01 * most, 0.002 * self._largest):
            self._keep(counts[:1], values[:1])
        else:
            self._follow(counts[: len(counts) // 2])
            self._follow(counts[len(counts) // 2 :])

    def _fill(self) -> int | None:
        self._keep_each(0, min(_ALL_KEPT, self._last))
        kept, self._largest = len(self._values), float(max(each.max() for each in self._values))
        reached, budget = _ALL_KEPT, self._budget or 0
        try:
            for counts in _stretches(self._last):
                reached = counts.start
                self._follow(counts)
        except _Irregular:
            if reached >= max(budget, _ALL_SEEN):
                return reached
            if budget > MAX_IRREGULAR:
                raise ValueError(
                    f"the schedule's function rises and falls around the count {reached:,}, so it "
                    f"must be called for every count, and {MAX_IRREGULAR:,} is the most: count "
                    'episodes with ql.schedule(function, "episodes"), or give an array'
                ) from None
            del self._counts[kept:], self._values[kept:]
            self._keep_each(_ALL_KEPT, known := min(max(budget, _ALL_SEEN), self._last))
            return known
        return None

    def table(self) -> Table:
        try:
            with np.errstate(all="ignore"):
                known = self._fill()
        except _Ended:
            known = None
        return Table(np.concatenate(self._counts), np.concatenate(self._values), known)


def tabulate(function: Callable[[int], object], budget: int | None, high: float) -> Table:
    """Past the budget, the table ends where the function stops giving values from 0 to `high`."""
    return _Tabulator(function, budget, high).table()
