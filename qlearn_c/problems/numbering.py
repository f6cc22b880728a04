"""Giving numbers to the labels in columns of states or actions."""

from __future__ import annotations

import contextlib
import itertools
import numbers
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array
from .spaces import Space

MISSING = -1
_CHUNK = 2**16


class Coded(NamedTuple):
    """A column, as an index into its distinct values for each row; or MISSING."""

    codes: Array
    values: list[Any]

    def mapped(self, to: Sequence[Any], missing: object, dtype: Any) -> Array:
        return np.asarray(np.array([*to, missing], dtype)[self.codes])

    def ranks(self, rows: Any) -> Array | None:
        """Returns those rows' places among their sorted values, or None if any has no value."""
        codes, values = self.codes[rows], self.values
        if (codes == MISSING).any():
            return None
        with contextlib.suppress(TypeError, ValueError):  # as text, "10" would come before "2"
            values = [float(each) if isinstance(each, str) else each for each in values]
        used = _in_order(list({values[code] for code in np.flatnonzero(np.bincount(codes))}))
        places = {value: rank for rank, value in enumerate(used)}
        return Coded(codes, values).mapped([places.get(v, 0) for v in values], 0, np.int64)


def _plain(label: object) -> object:
    """A column of whole numbers becomes floats as soon as one is missing."""
    if hasattr(label, "as_py"):  # Arrow's scalar
        label = label.as_py()
    if isinstance(label, np.generic) and label.dtype.kind not in "mM":
        label = label.item()
    if type(label) is tuple:
        return tuple(map(_plain, label))
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _is_missing(label: object) -> bool:
    try:
        return (
            label is None or bool(label != label) or (isinstance(label, str) and not label.strip())
        )
    except TypeError:  # pandas' NA is neither true nor false
        return True


def _are_equally_long(labels: Sequence[object]) -> bool:
    """Returns whether they are texts such as boards, in which a space is an empty square."""
    lengths = {len(each) if isinstance(each, str) else 0 for each in labels}
    return len(labels) > 1 and len(lengths) == 1 and min(lengths) >= 3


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
    values = list(map(_plain, values))
    present = np.array([not _is_missing(each) for each in values], bool)
    if name.endswith("state") and not present.all():
        is_text = np.array([isinstance(each, str) and each != "" for each in values])
        present |= is_text & _are_equally_long(list(itertools.compress(values, is_text)))
    places = np.append(np.where(present, present.cumsum() - 1, MISSING), MISSING).astype(np.int32)
    return Coded(places[codes], list(itertools.compress(values, present)))


def _in_order(labels: list[Any]) -> list[Any]:
    """Sorts the labels, so that the order of the rows does not count."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, repr(label)))


def labels_of(columns: Mapping[str, object], exact: bool) -> list[Coded]:
    """Returns the states, the actions and the next states.

    Unless `exact`, a space before all of a column's labels is taken for one after a file's commas.
    """
    state, action, following = (coded(n, columns[n]) for n in ("state", "action", "next_state"))
    places = [*state.values, *following.values]
    boards = _are_equally_long(places) and any(" " in each[1:] for each in places)

    def trimmed(column: Coded) -> Coded:
        spaced = all(isinstance(each, str) and each.startswith(" ") for each in column.values)
        if exact or not spaced or (boards and column is not action):
            return column
        return Coded(column.codes, [each[1:] for each in column.values])

    return [trimmed(each) for each in (state, action, following)]


def space_of(noun: str, columns: Sequence[Coded], count: int | None, below: int) -> Space:
    """Returns the space of the columns' values. With a count, they must be numbers below it.

    Otherwise whole numbers from 0 to under `below` stand for themselves.
    """
    used = [np.bincount(each.codes + 1, minlength=len(each.values) + 1)[1:] for each in columns]
    kept = (
        itertools.compress(each.values, flags) for each, flags in zip(columns, used, strict=True)
    )
    labels = list(dict.fromkeys(itertools.chain(*kept)))
    if count is not None:
        most = checks.MAX_STATES if noun == "state" else checks.MAX_ACTIONS
        below = count = checks.integer(f"n_{noun}s", count, 1, most)
    for each in labels:
        if isinstance(each, bool) or not (
            isinstance(each, numbers.Integral) and 0 <= int(each) < below
        ):
            if count is not None:
                raise ValueError(
                    f"{noun}s must be whole numbers from 0 to {count - 1}, got {each!r}: for "
                    f"labels, leave n_{noun}s out"
                )
            return Space.labelled(_in_order(labels))
    return Space("number", count or int(max(labels)) + 1)


def numbers_in(space: Space, column: Coded) -> Array:
    """Returns each row's number in the space, or MISSING."""
    if space.kind == "label":
        places = [space.places.get(each, MISSING) for each in column.values]
    else:
        whole = (int(v) if isinstance(v, numbers.Integral) else MISSING for v in column.values)
        places = [each if 0 <= each < space.size else MISSING for each in whole]
    return column.mapped(places, MISSING, np.int32)


_MARKUP = re.compile(
    r"\x1b\[[\d;]*m|</?(?:[biu]|em|strong|code|span)>|[\0\u200b\ufeff]|^\*\*(?=.+\*\*$)|(?<=\w)(\*\*|\.0?)$"
)
"""Colour codes, tags, unseen characters, bold type, a full stop, and a float's ending."""


def plain_text(label: object) -> str:
    """Returns what two spellings of one label have in common."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    return " ".join(_MARKUP.sub("", text.strip()).split())


def _are_boards(first: object, second: object) -> bool:
    """Returns whether they are equally long texts with their spaces in different places."""
    if not isinstance(first, str) or not isinstance(second, str) or len(first) != len(second):
        return False
    return list(map(str.isspace, first)) != list(map(str.isspace, second))


def refuse_other_spellings(noun: str, space: Space) -> None:
    """Refuses two labels that differ only in case, spaces or markup, or as text and number."""
    if space.kind != "label" or not any(isinstance(each, str) for each in space.keys):
        return
    known: dict[str, Any] = {}
    for label in (each for each in space.keys if isinstance(each, str | numbers.Number)):
        other = known.setdefault(plain_text(label), label)
        if other is not label and not _are_boards(other, label):
            raise ValueError(
                f"{other!r} and {label!r} look like one {noun}: spell them alike (pandas has "
                "str.strip, and read_csv has skipinitialspace and dtype), or if they do differ, "
                "give exact_labels=True"
            )


_FLAGS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1)
_FLAGS |= dict.fromkeys(["0", "false", "f", "no", "n"], 0)


def flags_of(name: str, column: object) -> Array:
    """1, 0 or MISSING. In a column that is only ever true or blank, blank is false."""
    found = coded(name, column)
    if odd := [each for each in found.values if plain_text(each) not in _FLAGS]:
        raise ValueError(f"{name} must hold only true and false, or 1 and 0, got {odd[0]!r}")
    flags = [_FLAGS[plain_text(each)] for each in found.values]
    return found.mapped(flags, 0 if all(flags) else MISSING, np.int8)


def reals_of(name: str, column: object) -> Array:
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
