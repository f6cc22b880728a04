"""Observations and actions: their variables, and their numbering where they are finite."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._support import checks, plain
from .._support.extras import require
from .._support.labels import Axis, aligned, unknown_label
from .._support.native import Array, lib

_REMEMBERED = 2**16
_MOST_ITEMS = 2**15
"""Of an integer array that is observed."""
_UNLIMITED = 2**256
"""Stands for the size of a space of anything."""


class _Known(dict[Any, int]):
    """The numbers of the values met so far."""

    def __init__(self, number: Callable[[object], int]) -> None:
        self._number = number

    def __missing__(self, value: object) -> int:
        number = self._number(value)
        if len(self) < _REMEMBERED:
            self[value] = number
        return number


@dataclass(frozen=True)
class Space:
    """A space in plain data, usable without Gymnasium. The last part counts fastest."""

    kind: str
    """`number`, `real`, `label` or `any`; or a `tuple`, `dict` or `array` of parts."""
    count: int = 1
    start: int = 0
    parts: tuple[Space, ...] = ()
    keys: tuple[Any, ...] = ()
    """A dict's keys, an array's shape, or the labels."""
    dtype: str = "int64"
    low: float = 0
    high: float = 0
    """The bounds of a real variable."""
    label: str = field(default="", compare=False)

    @classmethod
    def of(cls, space: object, role: str) -> Space:
        spaces = require("gymnasium", "gymnasium").spaces
        if isinstance(space, spaces.Discrete):
            return cls("number", int(space.n), int(space.start))
        if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            low = np.broadcast_to(getattr(space, "start", 0), space.shape)
            return cls._array(space, role, low, low + (getattr(space, "nvec", 2) - 1))
        if isinstance(space, spaces.Box) and space.dtype.kind in "biu":
            return cls._array(space, role, space.low, space.high)
        if isinstance(space, spaces.Box) and role == "observation":
            checks.integer(
                "the number of continuous variables", space.low.size, 1, lib.QL_MAX_DIMENSIONS
            )
            bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
            parts = tuple(cls("real", low=low, high=high) for low, high in bounds)
            return cls("array", parts=parts, keys=space.shape, dtype=space.dtype.name)
        if role == "observation" and getattr(getattr(space, "dtype", None), "kind", "") == "U":
            return cls("any")  # Text, and such spaces as MiniGrid's missions
        if isinstance(space, spaces.Tuple):
            return cls("tuple", parts=tuple(cls.of(part, role) for part in space.spaces))
        if isinstance(space, spaces.Dict):
            parts = tuple(cls.of(part, role) for part in space.spaces.values())
            return cls("dict", parts=parts, keys=plain.decode(plain.encode(tuple(space.spaces))))
        raise TypeError(
            f"a table cannot take a {type(space).__name__} as its {role} space: use Discrete, "
            "for a Box of actions with gymnasium.wrappers.DiscretizeAction (from 1.2.1 on)"
        )

    @classmethod
    def labelled(cls, labels: Sequence[object]) -> Space:
        return cls("label", len(labels), keys=tuple(labels))

    @cached_property
    def places(self) -> dict[object, int]:
        """The labels' numbers."""
        return {label: k for k, label in enumerate(self.keys)}

    def axis(self, noun: str) -> Axis:
        """Returns the labels by which a pandas object is read."""
        return Axis(noun, self.size, True, self.keys if self.kind == "label" else None)

    @classmethod
    def _array(cls, space: Any, role: str, low: Array, high: Array) -> Space:
        if high.size > _MOST_ITEMS:
            raise ValueError(
                f"the {role} space {space} has over {_MOST_ITEMS:,} numbers, too many for a table: "
                "leave variables out"
            )
        bounds = zip(low.ravel().tolist(), high.ravel().tolist(), strict=True)
        parts = (cls("number", int(most) - int(least) + 1, int(least)) for least, most in bounds)
        return cls("array", parts=tuple(parts), keys=space.shape, dtype=space.dtype.name)

    @cached_property
    def size(self) -> int:
        """How many values it has; 0 if it is continuous."""
        leaves = {"number": self.count, "label": self.count, "real": 0, "any": _UNLIMITED}
        return leaves.get(self.kind, math.prod(part.size for part in self.parts))

    @property
    def finite(self) -> bool:
        return self.size > 0

    @property
    def numbered(self) -> bool:
        """Whether its values are few enough for each to have a number."""
        return 0 < self.size <= checks.MAX_STATES

    @cached_property
    def numeric(self) -> bool:
        """Whether it has no text, nor anything else but numbers."""
        return all(each.kind != "any" for each in self.variables)

    def size_in_words(self, noun: str = "states") -> str:
        if not self.finite or not self.numeric:
            return f"any number of {noun}" if self.finite else f"continuous {noun}"
        exponent = int(math.log10(self.size))
        return f"{self.size:,} {noun}" if exponent < 15 else f"10^{exponent} {noun} or more"

    def _leaves(self, label: str) -> Iterator[tuple[str, Space]]:
        if self.kind in ("number", "real", "label", "any"):
            yield self.label or label, self
        for k, part in enumerate(self.parts):
            own = f"{label}[{k}]" if len(self.parts) > 1 else label
            yield from part._leaves(str(self.keys[k]) if self.kind == "dict" else own)

    @cached_property
    def variables(self) -> list[Space]:
        return [leaf for _, leaf in self._leaves("")]

    @cached_property
    def labels(self) -> list[str]:
        return [label for label, _ in self._leaves("observation")]

    @property
    def bounds(self) -> tuple[float, float]:
        """A variable's bounds. An integer's upper bound is one past its last value."""
        whole = float(self.start), float(self.start + self.count)
        return whole if self.kind == "number" else (self.low, self.high)

    def nearest(self, value: Any) -> object:
        """The variable's own value that is nearest to this one."""
        if self.kind == "number":
            return min(max(int(value), self.start), self.start + self.count - 1)
        return np.asarray(np.clip(np.float64(value), self.low, self.high))

    def items_of(self, value: Any, noun: str) -> Any:
        """Those of a dict may also come in order, and a single one by itself."""
        if self.kind == "dict" and hasattr(value, "keys"):
            if not all(key in value for key in self.keys):
                raise ValueError(f"{noun} must have the keys {self.keys}, got {value!r}")
            return [value[key] for key in self.keys]
        if self.kind == "array" or (self.kind == "dict" and np.isscalar(value)):
            value = np.ravel(value).tolist()
        lone = self.kind == "dict" and [each.kind for each in self.parts] == ["array"]
        if lone and hasattr(value, "__len__") and len(value) > 1:
            value = [value]
        if not hasattr(value, "__len__") or len(value) != len(self.parts):
            raise ValueError(f"{noun} must have {len(self.parts)} parts, got {value!r}")
        return value

    def flatten(self, value: object, noun: str = "an observation") -> list[float]:
        """The value's variables. Continuous ones may lie past their bounds."""
        if self.kind == "number":
            return [self.start + self.number(value, noun)]
        if self.kind == "any":
            raise TypeError(f"{noun} may be anything, so it has no variables")
        if self.kind == "real":
            value = np.asarray(value).item() if isinstance(value, np.ndarray) else value
            number = checks.real(noun, value, -math.inf, math.inf)
            return [min(max(number, -checks.MAX_FLOAT32), checks.MAX_FLOAT32)]
        items = zip(self.parts, self.items_of(value, noun), strict=True)
        return [number for part, item in items for number in part.flatten(item, noun)]

    def flatten_all(self, values: Any, noun: str) -> Array:
        """`flatten` for each of a sequence, as float32."""
        if self.kind == "array" and all(part.kind == "real" for part in self.parts):
            table = np.clip(checks.numeric(noun, values), -checks.MAX_FLOAT32, checks.MAX_FLOAT32)
            if table.size == len(table) * len(self.parts) and not np.isnan(table).any():
                return np.ascontiguousarray(table.reshape(len(table), len(self.parts)), np.float32)
        rows = [self.flatten(each, noun) for each in values]
        return np.array(rows, np.float32).reshape(len(rows), len(self.variables))

    def assemble(self, variables: Iterable[Any]) -> object:
        """The inverse of `flatten`."""
        source = iter(variables)
        if self.kind in ("number", "real"):
            return next(source)
        return self._joined([part.assemble(source) for part in self.parts])

    def number(self, value: object, noun: str = "an observation") -> int:
        """The value's place in the space, from 0."""
        if self.kind == "number":
            if type(value) is not int and isinstance(value, np.ndarray | np.generic | bool):
                value = np.asarray(value).item() + 0
            last = self.start + self.count - 1
            return checks.integer(noun, value, self.start, last) - self.start
        if self.kind == "label":
            value = (
                tuple(np.asarray(value, object)) if isinstance(value, list | np.ndarray) else value
            )
            if value not in self.places and (value := plain.label(value)) not in self.places:
                raise ValueError(unknown_label(noun, value, self.keys))
            return self.places[value]
        number = 0
        for part, item in zip(self.parts, self.items_of(value, noun), strict=True):
            number = number * part.size + part.number(item, noun)
        return number

    def numbers(self, values: Any, noun: str) -> Array:
        """`number` for each of a sequence, as int32."""
        if self.kind == "number":
            given = checks.numeric(noun, values)
            shifted = given.astype(np.float64 if given.dtype.kind == "f" else np.int64) - self.start
            if given.ndim != 1 or not ((shifted >= 0) & (shifted < self.count)).all():
                for each in given.reshape(-1) if given.ndim == 1 else [given.tolist()]:
                    self.number(each, noun)
            return checks.indices(noun, shifted, self.count)
        if self.kind in ("tuple", "array") and all(part.kind == "number" for part in self.parts):
            table = checks.numeric(noun, values)
            if table.ndim and table.size == len(table) * len(self.parts):
                total, columns = np.zeros(len(table), np.int32), table.reshape(-1, len(self.parts))
                for part, column in zip(self.parts, columns.T, strict=True):
                    total = total * np.int32(part.count) + part.numbers(column, noun)
                return total
        return np.array([self.number(each, noun) for each in values], np.int32)

    def quick_number(self) -> Callable[[Any], int]:
        """A faster `number` for the usual types, which raises TypeError for some of the others.

        It may give a number that is out of range.
        """
        if self.kind == "number":
            start = self.start
            return (lambda value: operator.index(value) - start) if start else operator.index
        known = _Known(self.number)
        if self.kind == "array":
            return lambda value: known[tuple(np.ravel(value).tolist())]
        hashable = self.kind == "tuple" and all(part.kind == "number" for part in self.parts)
        return known.__getitem__ if hashable else self.number

    def allowed(self, mask: Any, name: str) -> Array:
        """Returns a flag for each value: from those flags, or from the mask that Gymnasium's
        `sample` takes for such a space, which has one for each of its parts."""
        if self.kind == "dict" and hasattr(mask, "keys"):
            mask = tuple(self.items_of(mask, name))
        elif self.kind == "array" and isinstance(mask, tuple):
            for _ in self.keys[1:]:
                mask = tuple(part for row in mask if np.iterable(row) for part in row) or mask
        elif (
            self.kind == "array"
            and np.shape(mask) == self.keys
            and self.size == 2 ** len(self.parts)
        ):
            fixed = checks.indices(name, np.ravel(mask), 3)  # MultiBinary's: 0, 1, or 2 for either
            mask = tuple([each != 1, each != 0] for each in fixed.tolist())
        if not self.parts or not isinstance(mask, tuple | list) or not all(map(np.iterable, mask)):
            return checks.flags(name, aligned(name, mask, self.axis("action")), (self.size,))
        if len(mask) != len(self.parts):
            raise ValueError(
                f"{name} has {len(mask)} parts: give a mask for each of {len(self.parts)}"
            )
        flags = np.ones(1, bool)
        for part, own in zip(self.parts, mask, strict=True):
            own = part.allowed(own, name).copy()
            own[0] |= not own.any()  # Gymnasium then takes the part's first value
            flags = np.outer(flags, own).ravel()
        return flags

    def value(self, number: int) -> Any:
        """The inverse of `number`."""
        if self.kind == "number":
            return self.start + number
        if self.kind == "label":
            return self.keys[number]
        items: list[Any] = []
        for part in reversed(self.parts):
            number, rest = divmod(number, part.size)
            items.insert(0, part.value(rest))
        return self._joined(items)

    def _joined(self, items: list[Any]) -> Any:
        if self.kind == "dict":
            return dict(zip(self.keys, items, strict=True))
        if self.kind == "array":
            return np.array(items, self.dtype).reshape(self.keys)
        return tuple(items)
