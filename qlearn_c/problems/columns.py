"""Rows or columns, in any of the forms that people have them in, as columns by meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.labels import is_labelled, match_columns

ALIASES = {
    "state": {"state", "s", "from", "fromstate", "currentstate", "observation", "obs"},
    "action": {"action", "a"},
    "probability": {"probability", "prob", "p"},
    "next_state": {
        *("nextstate", "next", "sp", "s'", "s′", "s2", "snext", "nexts", "sprime", "newstate"),
        *("to", "tostate", "nextobservation", "nextobs", "statenext"),
    },
    "reward": {"reward", "r"},
    "terminated": {"terminated", "terminal", "isterminated", "isterminal"},
    "done": {"done", "isdone"},
    "truncated": {"truncated", "istruncated", "timeout"},
}
_PLURALS = {"states", "actions", "rewards", "nextstates", "observations", "nextobservations"}
_PLURALS |= {"dones", "terminals", "timeouts"}


class Columns(NamedTuple):
    found: dict[str, Any]
    """By meaning."""
    others: list[Any] | None
    """The names that mean nothing; or None if the columns were known by position."""


def _names(thing: Any) -> list[Any] | None:
    """The names of a table's columns or of a row's fields, unless they are mere positions."""
    if isinstance(thing, Mapping):
        names = list(thing)
    elif is_labelled(thing):
        names = thing.axes[-1].tolist()
    else:
        fields = getattr(thing, "_fields", getattr(getattr(thing, "dtype", None), "names", None))
        names = list(fields or getattr(thing, "columns", ()))
    return None if names == list(range(len(names))) else names


def _meanings(names: list[Any], given: Mapping[str, Any]) -> dict[str, Any]:
    for meaning, name in given.items():
        checks.one_of("meaning of a column", meaning, ALIASES)
        if name not in names:
            raise ValueError(f"there is no column {name!r} for {meaning}: choose from {names}")
    aliases = {
        meaning: spellings | {f"{each}s" for each in spellings} & _PLURALS
        for meaning, spellings in ALIASES.items()
        if meaning not in given
    }
    found = match_columns([name for name in names if name not in given.values()], aliases)
    if twice := [name for name in found.values() if names.count(name) > 1]:
        raise ValueError(f"there are two columns {twice[0]!r}: keep one")
    return found | dict(given)


def _by_position(rows: Any, order: Sequence[str], least: int, form: str) -> dict[str, Any]:
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and least <= rows.shape[1] <= len(order):
        return dict(zip(order, rows.T, strict=False))
    widths = (
        set(map(len, rows)) if all(hasattr(t, "__len__") for t in set(map(type, rows))) else {0}
    )
    if min(widths) < least or max(widths) > len(order) or isinstance(rows[0], str):
        k, row = next(
            (k, row)
            for k, row in enumerate(rows)
            if isinstance(row, str)
            or not hasattr(row, "__len__")
            or not least <= len(row) <= len(order)
        )
        raise ValueError(f"row {k} is {row!r}: write it as {form}")
    if len(widths) > 1:
        rows = [(*row, False, False) for row in rows]
    return {order[k]: list(map(itemgetter(k), rows)) for k in range(max(widths))}


def _as_sequences(columns: dict[str, Any]) -> dict[str, Any]:
    """A dict by row, as `DataFrame.to_dict` makes, or a DataFrame would iterate over its keys."""
    dicts = (each for each in columns.values() if isinstance(each, Mapping))
    rows = dict.fromkeys(row for each in dicts for row in each)

    def sequence(column: Any) -> Any:
        if isinstance(column, Mapping):
            return list(map(column.get, rows))
        return column.to_numpy() if is_labelled(column) and column.ndim == 2 else column

    return {meaning: sequence(each) for meaning, each in columns.items()}


def read_columns(
    data: Any, order: Sequence[str], least: int, form: str, given: Mapping[str, Any] | None = None
) -> Columns:
    """Plain rows have the first `least` or more of `order`. `given` names columns by meaning."""
    if isinstance(data, str | bytes) or not hasattr(data, "__iter__"):
        raise TypeError(
            f"expected a DataFrame, a dict of columns or rows, got {type(data).__name__}: read a "
            "file with pandas first"
        )
    if names := _names(data):
        found = _meanings(names, given or {})
        columns = _as_sequences({meaning: data[name] for meaning, name in found.items()})
    else:
        rows = data.to_numpy(object) if is_labelled(data) else data
        rows = rows if isinstance(rows, list | np.ndarray) else list(rows)
        if not len(rows):
            raise ValueError(f"there are no rows: list them as {form}")
        if not (names := _names(rows[0])):
            if given:
                raise ValueError(f"these rows have no names: leave columns out, and write {form}")
            return Columns(_by_position(rows, order, least, form), None)
        if isinstance(rows[0], Mapping):
            names = list(dict.fromkeys(name for row in rows for name in row))
        found = _meanings(names, given or {})
        getter: Any = attrgetter if hasattr(rows[0], "_fields") else itemgetter
        columns = {
            meaning: [row.get(name) for row in rows]
            if isinstance(rows[0], Mapping)
            else list(map(getter(name), rows))
            for meaning, name in found.items()
        }
    lengths = {len(each) if hasattr(each, "__len__") else -1 for each in columns.values()}
    if len(lengths) > 1 or -1 in lengths:
        raise ValueError("the columns differ in length: give each an entry for every row")
    if lengths == {0}:
        raise ValueError(f"there are no rows: list them as {form}")
    return Columns(columns, [name for name in names if name not in found.values()])
