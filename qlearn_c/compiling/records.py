"""The variables in a run's record, which a simulator sees as `s` and a rule as `t`."""

from __future__ import annotations

import keyword
import math
import numbers
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array
from .snapshot import calling_line

MAX_RECORD_WORDS = 2**20


class Ranges(NamedTuple):
    """The least and the greatest value of each of an array's items, as nested lists."""

    least: Any
    most: Any


class Field(NamedTuple):
    """An attribute of `s`, or of a rule's `t`: int64 or float64, or an array of those."""

    name: str
    role: str
    """"state", "private", "hidden" or "parameters"."""
    initial: Array
    bounds: Any
    """A range, a pair of floats, Ranges, or None."""
    word: int
    byte: int = 0
    """Past that word, for the narrower types that the engine hands to a rule."""
    owner: str = "s"

    @property
    def integer(self) -> bool:
        return self.initial.dtype.kind == "i"

    @property
    def seen_shape(self) -> tuple[int, ...]:
        """The shape of what one player has of it."""
        return self.initial.shape[self.role == "private" :]

    @property
    def stride(self) -> int:
        """The words from one player's items to the next player's."""
        return math.prod(self.seen_shape) * (self.role == "private")

    @property
    def item_bounds(self) -> list[Any]:
        """Those of each item that one player has."""
        if not isinstance(self.bounds, Ranges):
            return [self.bounds]
        least, most = (np.ravel(each).tolist() for each in self.bounds)
        return [range(low, high + 1) for low, high in zip(least, most, strict=True)]

    def view(self, record: Array) -> Array:
        own = record[self.word :].view(np.uint8)[self.byte : self.byte + self.initial.nbytes]
        return own.view(self.initial.dtype).reshape(self.initial.shape)

    def holds(self, value: Any) -> Any:
        """Returns whether the value is within the bounds, or whether each of an array's is."""
        if self.bounds is None:
            return True
        return (self.bounds[0] <= value) & (value <= self.bounds[-1])


def _has_a_range(given: object) -> bool:
    return isinstance(given, range) or (isinstance(given, list) and any(map(_has_a_range, given)))


def _of_ranges(name: str, role: str, given: list[Any]) -> tuple[Array, Ranges]:
    if not all(map(_has_a_range, given)):
        raise TypeError(
            f"{name} is {given!r}: declare an array as a list of ranges, such as [range(3)] * 9"
        )
    bounds = [_declared(name, role, each)[1] for each in given]
    if len({np.shape(each[0]) for each in bounds}) > 1:
        raise ValueError(f"{name}'s rows differ in length: make them equally long")
    ranges = Ranges([each[0] for each in bounds], [each[-1] for each in bounds])
    return np.array(ranges.least, np.int64), ranges


def _declared(name: str, role: str, given: object) -> tuple[Array, Any]:
    """Returns a variable's first value, and its bounds."""
    if role != "parameters" and isinstance(given, range):
        if given.step != 1 or not given or max(-given.start, given.stop) > 2**62:
            raise ValueError(f"{name} is {given}: use a range that is not empty, with a step of 1")
        return np.array(given.start, np.int64), given
    if role != "parameters" and isinstance(given, list) and _has_a_range(given):
        return _of_ranges(name, role, given)
    if role != "parameters" and isinstance(given, tuple) and len(given) == 2:
        low, high = (checks.real(f"{name}'s bound", each, -math.inf, math.inf) for each in given)
        if not low < high:
            raise ValueError(f"{name} is {given}: make (low, high) rise")
        return np.array(min(max(low, 0.0), high)), (low, high)
    if role in ("state", "private") or (role == "hidden" and isinstance(given, list | tuple)):
        also = ", or a number or NumPy array to start from" * (role == "hidden")
        raise TypeError(
            f"{name} is {given!r}: declare it as range(n) if it is an integer, as a list of "
            f"ranges if it is an array, or as (low, high) if it is continuous{also}"
        )
    value = checks.numeric(name, given)
    return value.astype(np.float64 if value.dtype.kind == "f" else np.int64), None


def add_field(
    fields: list[Field],
    name: Any,
    role: str,
    given: object,
    word: int,
    owner: str,
    players: int = 1,
) -> int:
    """Returns the next free word."""
    usable = isinstance(name, str) and name.isidentifier() and name[0] != "_"
    if not usable or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot follow `{owner}.`: use letters, digits and _")
    if any(name == each.name for each in fields):
        raise ValueError(f"{name} is declared twice: give each its own name")
    initial, bounds = _declared(name, role, given)
    initial = np.full((players, *initial.shape), initial) if role == "private" else initial
    fields.append(Field(name, role, initial, bounds, word, owner=owner))
    return word + fields[-1].initial.size


def dtype_with(fields: list[Field], words: int) -> np.dtype[Any]:
    return np.dtype(
        {
            "names": [each.name for each in fields],
            "formats": [(each.initial.dtype, each.initial.shape) for each in fields],
            "offsets": [8 * each.word + each.byte for each in fields],
            "itemsize": 8 * words,
        }
    )


def cannot_assign(field: Field) -> str:
    name, own = f"{field.owner}.{field.name}", field.owner == "s"
    if field.role == "parameters":
        what, where = ("a parameter", "hidden") if own else ("given", "variables")
        return f"{name} is {what}, and cannot change: declare it in {where}="
    if field.initial.ndim:
        return f"{name} is an array: assign to its items, or to {name}[:]"
    return f"{name} is an integer, and a float is assigned to it: use // or int(...), or " + (
        "declare it as (low, high)" if own else "start it at 0.0"
    )


class State:
    """`s`, or a rule's `t`."""

    def __init__(self, declared: list[Field], record: Array) -> None:
        fields = {each.name: (each, each.view(record)) for each in declared}
        for field, view in fields.values():
            view.flags.writeable = field.role != "parameters"
        vars(self)["_fields"] = fields

    def _find(self, name: str) -> tuple[Field, Array]:
        fields = vars(self).get("_fields", {})
        if name not in fields:
            raise AttributeError(
                f"s has no {name}, only {', '.join(fields)}: declare it in state, hidden or "
                "parameters"
            )
        found: tuple[Field, Array] = fields[name]
        return found

    def __getattr__(self, name: str) -> Any:
        view = self._find(name)[1]
        return view if view.ndim else view.item()

    def __setattr__(self, name: str, value: object) -> None:
        field, view = self._find(name)
        if value is view:  # as after `s.counts += 1`
            return
        whole = isinstance(value, numbers.Integral | np.bool_)
        if field.role == "parameters" or view.ndim or (field.integer and not whole):
            raise TypeError(cannot_assign(field))
        view[...] = value

    def __repr__(self) -> str:
        fields = vars(self)["_fields"].values()
        shown = [(f, v) for f, v in fields if v.size <= (400 if f.role == "state" else 20)]
        return ", ".join(f"{field.name}={view.tolist()}" for field, view in shown)


class Stale(Exception):
    """A variable was read before it was set. The arguments are its name and the line."""


class Watched(State):
    """Refuses to give the value of a variable that is `unset`, until it has been set."""

    def __init__(self, declared: list[Field], record: Array, unset: Collection[str]) -> None:
        super().__init__(declared, record)
        vars(self)["_unset"] = set(unset)

    def __getattr__(self, name: str) -> Any:
        if name in self._unset:
            raise Stale(name, calling_line())
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: object) -> None:
        self._unset.discard(name)
        super().__setattr__(name, value)
