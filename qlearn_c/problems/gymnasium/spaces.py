"""Numbering the values of Gymnasium's discrete spaces."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.extras import require


@dataclass(frozen=True)
class Space:
    """A finite space in plain data, usable without Gymnasium. The last part counts fastest."""

    kind: str
    """`number`, or a `tuple`, `dict` or `array` of parts."""
    count: int = 1
    start: int = 0
    parts: tuple[Space, ...] = ()
    keys: tuple[Any, ...] = ()
    """A dict's keys, or an array's shape."""
    dtype: str = "int64"

    @classmethod
    def of(cls, space: Any, role: str) -> Space:
        spaces = require("gymnasium", "gymnasium").spaces
        if isinstance(space, spaces.Discrete):
            return cls("number", int(space.n), int(space.start))
        if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            counts = np.broadcast_to(getattr(space, "nvec", 2), space.shape)
            starts = np.broadcast_to(getattr(space, "start", 0), space.shape)
            numbers = zip(counts.ravel().tolist(), starts.ravel().tolist(), strict=True)
            parts = tuple(cls("number", count, start) for count, start in numbers)
            return cls("array", parts=parts, keys=counts.shape, dtype=space.dtype.name)
        if isinstance(space, spaces.Tuple):
            return cls("tuple", parts=tuple(cls.of(part, role) for part in space.spaces))
        if isinstance(space, spaces.Dict):
            parts = tuple(cls.of(part, role) for part in space.spaces.values())
            return cls("dict", parts=parts, keys=tuple(space.spaces))
        raise TypeError(
            f"a table needs a finite {role} space, and this has a {type(space).__name__}: cut it "
            f"into bins, for example with gymnasium.wrappers.Discretize{role.title()}"
        )

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Space:
        """The inverse of `dataclasses.asdict`."""
        return cls(
            checks.one_of("space", fields["kind"], ("number", "tuple", "dict", "array")),
            checks.integer("a space's size", fields["count"], 1),
            checks.integer("a space's start", fields["start"], -(2**63), 2**63),
            tuple(map(cls.from_dict, fields["parts"])),
            tuple(fields["keys"]),
            str(fields["dtype"]),
        )

    @cached_property
    def size(self) -> int:
        return self.count if self.kind == "number" else math.prod(p.size for p in self.parts)

    def number(self, value: Any) -> int:
        """The value's place in the space, from 0."""
        if self.kind == "number":
            if type(value) is not int and isinstance(value, np.ndarray | np.generic | bool):
                value = np.asarray(value).item() + 0
            last = self.start + self.count - 1
            return checks.integer("an observation", value, self.start, last) - self.start
        if self.kind == "dict":
            value = [value[key] for key in self.keys]
        elif self.kind == "array":
            value = np.ravel(value).tolist()
        if not hasattr(value, "__len__") or len(value) != len(self.parts):
            raise ValueError(f"an observation must have {len(self.parts)} parts, got {value!r}")
        number = 0
        for part, item in zip(self.parts, value, strict=True):
            number = number * part.size + part.number(item)
        return number

    def value(self, number: int) -> Any:
        """The inverse of `number`."""
        if self.kind == "number":
            return self.start + number
        items: list[Any] = []
        for part in reversed(self.parts):
            number, rest = divmod(number, part.size)
            items.insert(0, part.value(rest))
        if self.kind == "dict":
            return dict(zip(self.keys, items, strict=True))
        if self.kind == "array":
            return np.array(items, self.dtype).reshape(self.keys)
        return tuple(items)
