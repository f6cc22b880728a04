"""Exact keys for sparse states: words for C, and hashable values for Python."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._support.native import Array
from .spaces import Space

WORD_LIMIT = 2**63
"""No word of a key reaches this."""


def packing(counts: Sequence[int]) -> list[range]:
    """Returns which variables are the digits of each word. Keys sort as the states' numbers do."""
    starts, size = [0], 1
    for place, count in enumerate(counts):
        if (size := size * count) > WORD_LIMIT:
            starts.append(place)
            size = count
    return list(map(range, starts, [*starts[1:], len(counts)]))


class Packer:
    """The keys of a space of integers. Where the space is numbered, a key is that number."""

    def __init__(self, space: Space) -> None:
        self._space, counts = space, [each.count for each in space.variables]
        words = packing(counts)
        self.words = len(words)
        self._starts = np.array([each.start for each in space.variables], np.int64)
        self._counts = np.array(counts, np.uint64)
        self._word_of = np.repeat(np.arange(self.words), list(map(len, words)))
        self._firsts = [each.start for each in words]
        weights = [math.prod(counts[k + 1 : each.stop]) for each in words for k in each]
        self._weights = np.array(weights, np.uint64)

    def key_of(self, observation: object) -> Array:
        if not len(self._counts) or self._space.kind in ("number", "label"):
            return np.array([self._space.number(observation)], np.uint64)
        flat = self._space.kind == "array" and np.size(observation) == len(self._counts)  # type: ignore[arg-type]
        given = np.ravel(observation) if flat else np.zeros(0)  # type: ignore[call-overload]
        quick = given.dtype.kind in "biu" and given.dtype != np.uint64
        if not quick or ((given - self._starts).view(np.uint64) >= self._counts).any():
            given = np.array(self._space.flatten(observation))  # It names what is wrong.
        digits = (given - self._starts).view(np.uint64)
        return np.add.reduceat(digits * self._weights, self._firsts)

    def variables_of(self, keys: Array) -> Array:
        """Returns (keys, variables). A label counts as its number."""
        digits = keys.astype(np.uint64)[:, self._word_of] // self._weights % self._counts
        return np.asarray(digits.astype(np.int64) + self._starts)

    def observations_of(self, keys: Array) -> list[Any]:
        return _assembled(self._space, self.variables_of(keys))


packer_of = functools.lru_cache(maxsize=32)(Packer)


def _assembled(space: Space, variables: Array) -> list[Any]:
    """Does what `Space.assemble` does, for each row."""
    if space.kind == "array":
        return list(variables.astype(space.dtype).reshape(-1, *space.keys))
    if space.kind in ("number", "label"):
        return [space.value(each - space.start) for each in variables[:, 0].tolist()]
    ends = np.cumsum([len(part.variables) for part in space.parts], dtype=int)
    columns = map(_assembled, space.parts, np.split(variables, ends[:-1], axis=1))
    rows = zip(*columns, strict=True) if space.parts else [()] * len(variables)
    return [dict(zip(space.keys, row, strict=True)) for row in rows] if space.keys else list(rows)


class FrozenDict(dict[Any, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def hashable(value: Any) -> Any:
    """Returns the value with tuples for its arrays and lists, so that equal ones hash alike."""
    if type(value) in (int, str, float, bool, bytes):
        return value
    if hasattr(value, "tolist"):
        return (
            _tuples(value.tolist(), value.ndim) if _is_numeric(value) else hashable(value.tolist())
        )
    if isinstance(value, Mapping):
        return FrozenDict((hashable(name), hashable(item)) for name, item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(map(hashable, value))
    if isinstance(value, list) or type(value) is tuple:
        return tuple(map(hashable, value))
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"an observation must be hashable, or an array, list or dict, got {value!r}: make it "
            "a tuple"
        ) from None
    return value


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.dtype.kind in "biuf"


def _tuples(lists: list[Any], depth: int) -> tuple[Any, ...]:
    if depth <= 2:
        return tuple(lists if depth == 1 else map(tuple, lists))
    return tuple([_tuples(each, depth - 1) for each in lists])


class Hasher:
    """Between a space's observations and hashable keys. An array's key is its bytes."""

    def __init__(self, space: Space) -> None:
        self._space, self.takes_itself = space, _takes_itself(space)
        """Whether an observation that is hashable equals its key."""
        self._parts = [] if space.kind == "array" else list(map(Hasher, space.parts))
        simple: dict[str, Callable[[Any], Any]] = {"any": hashable, "array": self._bytes}
        usual: Callable[[Any], Any] = self._of_parts if self._parts else self._of_leaf
        self.key_of = simple.get(space.kind, usual)
        if space.kind == "array":
            bounds = [(each.start, each.start + each.count - 1) for each in space.parts]
            least, most = min(bounds)[0], max(high for _, high in bounds)
            self._type = np.min_scalar_type(most if least >= 0 else min(least, -1 - most))
            self._low, self._high = np.array(bounds, self._type).T

    def _of_leaf(self, value: Any) -> object:
        try:
            return operator.index(value)
        except TypeError:
            return self._space.value(self._space.number(value))

    def _of_parts(self, value: object) -> tuple[Any, ...]:
        items = zip(self._parts, self._space.items_of(value, "an observation"), strict=True)
        return tuple([part.key_of(item) for part, item in items])

    def _bytes(self, value: Any) -> bytes:
        given = np.asarray(value)
        if given.dtype != self._type:
            with np.errstate(invalid="ignore"):
                if ((cast := given.astype(self._type)) != given).any():
                    self._space.flatten(value)  # It names what is wrong.
            given = cast
        return given.tobytes()

    def observation_of(self, key: Any) -> Any:
        """It refuses the key of what lies outside the space."""
        space = self._space
        if space.kind == "any":
            return hashable(key)
        if space.kind == "array":
            values = np.frombuffer(key, self._type)
            if (
                len(values) != len(self._low)
                or ((values < self._low) | (values > self._high)).any()
            ):
                space.flatten(values)
            return values.astype(space.dtype).reshape(space.keys)
        if not self._parts:
            return space.value(space.number(key))
        pairs: Iterable[Any] = zip(self._parts, space.items_of(key, "an observation"), strict=True)
        items = [part.observation_of(item) for part, item in pairs]
        return dict(zip(space.keys, items, strict=True)) if space.keys else tuple(items)


def _takes_itself(space: Space) -> bool:
    return space.kind in ("any", "number") or (
        space.kind == "tuple" and all(map(_takes_itself, space.parts))
    )


hasher_of = functools.lru_cache(maxsize=32)(Hasher)
