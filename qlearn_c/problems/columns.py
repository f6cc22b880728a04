"""Rows or columns, in any of the forms that people have them in, as columns by meaning."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.labels import is_labelled, match_columns

Aliases = Mapping[str, Collection[str]]

ALIASES: Aliases = {
    "state": {"state", "states", "s", "from", "fromstate", "currentstate"}
    | {"observation", "observations", "obs"},
    "action": {"action", "actions", "a"},
    "probability": {"probability", "prob", "p"},
    "next_state": {
        *("nextstate", "nextstates", "next", "sp", "s'", "s′", "s2", "snext", "nexts", "sprime"),
        *("newstate", "to", "tostate", "statenext"),
        *("nextobservation", "nextobservations", "nextobs"),
    },
    "reward": {"reward", "rewards", "r"},
    "terminated": {
        *("terminated", "terminateds", "terminal", "terminals", "termination", "terminations"),
        *("isterminated", "isterminal"),
    },
    "done": {"done", "dones", "isdone", "islast", "episodeterminal", "episodeterminals"},
    "truncated": {
        *("truncated", "truncateds", "truncation", "truncations", "istruncated"),
        *("timeout", "timeouts", "timelimittruncated"),
    },
}
"""By meaning, a column's names without case or separators. They include those of Minari, D4RL,
d3rlpy and RLDS."""

_REPEATABLE = {"terminated", "done", "truncated", "first", "episode", "step"}


class Columns(NamedTuple):
    found: dict[str, Any]
    """The columns, by their meanings."""
    others: list[Any] | None
    """The names that mean nothing; or None if the columns were known by position."""
    names: dict[str, Any]
    """The names of the columns that were found, by their meanings."""
    read: Callable[[Any], Any]
    """Returns the column of a name."""


def is_index(name: object) -> bool:
    """Returns whether it is what pandas calls a frame's index, once that has become a column."""
    return bool(re.fullmatch(r"index|unnamed: 0|", str(name), re.IGNORECASE))


def _names(thing: Any) -> list[object] | None:
    """The names of a table's columns or of a row's fields, unless they are mere positions."""
    if isinstance(thing, Mapping):
        names = list(thing)
    elif is_labelled(thing):
        names = thing.axes[-1].tolist()
    elif hasattr(thing, "column_names"):  # Arrow's table, whose `columns` are the data
        names = list(thing.column_names)
    else:
        fields = getattr(thing, "_fields", getattr(getattr(thing, "dtype", None), "names", None))
        names = list(fields or getattr(thing, "columns", ()))
    return None if names == list(range(len(names))) else names


def _meanings(
    names: list[object], given: Mapping[str, object], aliases: Aliases
) -> dict[str, object]:
    """A meaning that is given as None has no column."""
    for meaning, name in given.items():
        if meaning not in aliases and isinstance(name, str) and name in aliases:
            raise ValueError(f"columns goes by meaning: write {{{name!r}: {meaning!r}}}")
        checks.one_of("meaning of a column", meaning, aliases)
        if name is not None and name not in names:
            raise ValueError(f"there is no column {name!r} for {meaning}: choose from {names}")
    open_meanings = {meaning: each for meaning, each in aliases.items() if meaning not in given}
    free = [name for name in names if name not in given.values()]
    # Logs often have a flag or a counter twice. The one with the meaning's own name counts.
    open_meanings |= {each: {each} for each in open_meanings.keys() & _REPEATABLE & set(free)}
    found = match_columns(free, open_meanings)
    found |= {meaning: name for meaning, name in given.items() if name is not None}
    if twice := [name for name in found.values() if names.count(name) > 1]:
        raise ValueError(f"there are two columns {twice[0]!r}: keep one")
    return found


def _by_position(rows: Any, order: Sequence[str], least: int, form: str) -> dict[str, object]:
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


def _joined_by_index(columns: dict[str, Any]) -> dict[str, Any]:
    """Puts pandas objects into the order of the first one's index."""
    indexed = {meaning: each for meaning, each in columns.items() if is_labelled(each)}
    index = next((each.index for each in indexed.values()), None)
    for meaning, each in indexed.items():
        if each.index.equals(index):
            continue
        same_rows = len(each) == len(index) and each.index.is_unique and index.is_unique  # type: ignore[arg-type, union-attr]
        if not (same_rows and each.index.isin(index).all() and len(indexed) == len(columns)):
            raise ValueError(
                f"the column {meaning} has another index than {next(iter(indexed))}, and their "
                "rows cannot be matched: give all one index, or pass .to_numpy() to go by position"
            )
        columns = columns | {meaning: each.reindex(index)}
    return columns


def _sequence(column: Any) -> Any:
    """Returns a column whose items are its rows' plain values."""
    if is_labelled(column):
        return column.to_numpy() if column.ndim == 2 else column
    if not hasattr(column, "__array__") or isinstance(column, np.ndarray):
        return column
    # Arrow and Polars would turn integers into floats where one is missing.
    missing = getattr(column, "null_count", 0)
    if missing() if callable(missing) else missing:
        return column.to_pylist() if hasattr(column, "to_pylist") else list(column)
    return np.asarray(column)


def _as_sequences(columns: dict[str, Any]) -> dict[str, Any]:
    """A dict by row, as `DataFrame.to_dict` makes, would iterate over its keys."""
    dicts = (each for each in columns.values() if isinstance(each, Mapping))
    rows = dict.fromkeys(row for each in dicts for row in each)
    return {
        meaning: list(map(each.get, rows)) if isinstance(each, Mapping) else _sequence(each)
        for meaning, each in _joined_by_index(columns).items()
    }


def _column_of_rows(rows: Any, name: object) -> list[Any]:
    if isinstance(rows[0], Mapping):
        return [row.get(name) for row in rows]
    getter: Any = attrgetter if hasattr(rows[0], "_fields") else itemgetter
    return list(map(getter(name), rows))


def read_columns(
    data: Any,
    order: Sequence[str],
    least: int,
    form: str,
    given: Mapping[str, object] | None = None,
    aliases: Aliases = ALIASES,
) -> Columns:
    """Plain rows have the first `least` or more of `order`. `given` names columns by meaning."""
    lazy, has_rows = hasattr(type(data), "collect"), hasattr(data, "__iter__")
    if lazy or isinstance(data, str | bytes) or not (has_rows or hasattr(data, "column_names")):
        remedy = "collect() it" if lazy else "read a file with pandas"
        raise TypeError(
            f"expected a DataFrame, a dict of columns or rows, got {type(data).__name__}: "
            f"{remedy} first"
        )
    read: Callable[[Any], Any]
    if names := _names(data):
        read = data.__getitem__
    else:
        rows = data.to_numpy(object) if is_labelled(data) else data
        rows = rows if isinstance(rows, list | np.ndarray) else list(rows)
        if not len(rows):
            raise ValueError(f"there are no rows: list them as {form}")
        if not (names := _names(rows[0])):
            if given:
                raise ValueError(f"these rows have no names: leave columns out, and write {form}")
            return Columns(_by_position(rows, order, least, form), None, {}, list)
        if isinstance(rows[0], Mapping):
            names = list(dict.fromkeys(name for row in rows for name in row))
        read = functools.partial(_column_of_rows, rows)
    found = _meanings(names, given or {}, aliases)
    columns = _as_sequences({meaning: read(name) for meaning, name in found.items()})
    lengths = {len(each) if hasattr(each, "__len__") else -1 for each in columns.values()}
    if len(lengths) > 1 or -1 in lengths:
        raise ValueError("the columns differ in length: give each an entry for every row")
    if lengths == {0}:
        raise ValueError(f"there are no rows: list them as {form}")
    others = [name for name in names if name not in found.values()]
    return Columns(columns, others, found, lambda name: _as_sequences({name: read(name)})[name])
