"""Giving numbers to the labels in columns of states or actions."""

from __future__ import annotations

import itertools
import numbers
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array
from .spaces import Space

MISSING = -1
_CHUNK = 2**16


class Coded(NamedTuple):
    """A column, as an index into its distinct values for each row; or MISSING."""

    codes: Array
    values: list[Any]

    def mapped(self, to: Sequence[Any], missing: Any, dtype: Any) -> Array:
        return np.asarray(np.array([*to, missing], dtype)[self.codes])


def _plain(label: Any) -> Any:
    """A column of whole numbers becomes floats as soon as one is missing."""
    if isinstance(label, np.generic) and label.dtype.kind not in "mM":
        label = label.item()
    if type(label) is tuple:
        return tuple(map(_plain, label))
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _is_missing(label: Any) -> bool:
    try:
        return (
            label is None or bool(label != label) or (isinstance(label, str) and not label.strip())
        )
    except TypeError:  # pandas' NA is neither true nor false
        return True


def _entries(column: Any) -> Any:
    if not isinstance(column, np.ndarray) or column.dtype.kind in "mM":
        return iter(column)
    chunks = (column[k : k + _CHUNK].tolist() for k in range(0, len(column), _CHUNK))
    entries = itertools.chain.from_iterable(chunks)
    return map(tuple, entries) if column.ndim == 2 else entries


def coded(name: str, column: Any) -> Coded:
    try:
        if hasattr(column, "factorize"):
            codes, values = column.factorize()
        else:
            values = defaultdict(itertools.count().__next__)
            codes = np.fromiter(map(values.__getitem__, _entries(column)), np.int32, len(column))
    except TypeError as error:
        raise TypeError(
            f"{name} must hold labels such as numbers, text or tuples ({error}): make each a tuple"
        ) from None
    values = list(values)
    present = np.array([not _is_missing(each) for each in values], bool)
    places = np.append(np.where(present, present.cumsum() - 1, MISSING), MISSING).astype(np.int32)
    return Coded(places[codes], list(map(_plain, itertools.compress(values, present))))


def _in_order(labels: list[Any]) -> list[Any]:
    """So that the order of the rows does not count."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, repr(label)))


def numbered(columns: Sequence[Coded], below: float) -> tuple[Space, list[Array]]:
    """The space of the columns' values, and their numbers in it.

    Whole numbers from 0 to under `below` stand for themselves.
    """
    used = [np.bincount(each.codes + 1, minlength=len(each.values) + 1)[1:] for each in columns]
    kept = (
        itertools.compress(each.values, flags) for each, flags in zip(columns, used, strict=True)
    )
    labels = list(dict.fromkeys(itertools.chain(*kept)))
    if all(
        isinstance(each, numbers.Integral) and not isinstance(each, bool) and 0 <= int(each) < below
        for each in labels
    ):
        space, places = Space("number", int(max(labels)) + 1), {each: each for each in labels}
    else:
        space = Space.labelled(_in_order(labels))
        places = space.places
    return space, [
        each.mapped([places.get(value, MISSING) for value in each.values], MISSING, np.int32)
        for each in columns
    ]


def plain_text(label: Any) -> str:
    """What two spellings of one label have in common."""
    return str(label).strip().casefold().removesuffix(".0")


def refuse_other_spellings(states: Space, has_rows: Array) -> None:
    """A state that has no rows of its own may be another's, read with a space or as text."""
    if states.kind != "label" or has_rows.all():
        return
    known = {plain_text(each): each for each in itertools.compress(states.keys, has_rows)}
    for label in itertools.compress(states.keys, ~has_rows):
        if plain_text(label) in known:
            raise ValueError(
                f"the next state {label!r} has no rows of its own, but "
                f"{known[plain_text(label)]!r} has: spell them alike (pandas.read_csv has "
                "skipinitialspace and dtype), or name it in terminal"
            )


_FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1)
_FLAGS |= dict.fromkeys(["0", "false", "f", "no", "n"], 0)


def flags_of(name: str, column: Any) -> Array:
    """1, 0 or MISSING. In a column that is only ever true or blank, blank is false."""
    found = coded(name, column)
    if odd := [each for each in found.values if plain_text(each) not in _FLAGS]:
        raise ValueError(f"{name} must hold only true and false, or 1 and 0, got {odd[0]!r}")
    flags = [_FLAGS[plain_text(each)] for each in found.values]
    return found.mapped(flags, 0 if all(flags) else MISSING, np.int8)


def reals_of(name: str, column: Any) -> Array:
    """Float64, with NaN where one is missing."""
    try:
        values = np.asarray(column)
        if values.dtype.kind in "biuf" and values.ndim == 1:
            return values.astype(np.float64, copy=False)
    except ValueError:
        pass
    found = coded(name, column)
    try:
        return found.mapped(list(map(float, found.values)), np.nan, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold plain numbers ({error}): pandas.read_csv has decimal and thousands"
        ) from None
