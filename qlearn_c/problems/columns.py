"""The rows or columns that `from_transitions` is given, as one array."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.labels import is_labelled, match_columns
from .._support.native import Array

_FORM = "(state, action, probability, next_state, reward), with or without terminated"
_ALIASES = {
    "state": {"state", "s", "from", "fromstate", "currentstate", "observation", "obs"},
    "action": {"action", "a"},
    "probability": {"probability", "prob", "p"},
    "next_state": {
        *("nextstate", "next", "sp", "s'", "s′", "s2", "snext", "nexts", "sprime", "newstate"),
        *("to", "tostate", "nextobservation", "nextobs"),
    },
    "reward": {"reward", "r"},
    "terminated": {"terminated", "terminal", "done", "isterminated", "isterminal", "isdone"},
}
_INDEX = re.compile(r"index|unnamed: 0|", re.IGNORECASE)
"""What pandas calls a frame's index, once it has become a column."""
_LOG = (
    "these look like logged steps (state, action, reward, next_state, done), and a model needs "
    f"each outcome's probability: write them as {_FORM}, or learn from the log with Agent.update"
)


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


def _by_name(thing: Any, names: list[Any]) -> list[Any]:
    found = match_columns(names, _ALIASES)
    if missing := [each for each in list(_ALIASES)[:5] if each not in found]:
        if missing == ["probability"]:
            raise ValueError(_LOG)
        raise ValueError(
            f"the transitions have no {missing[0]} among {names}: name them {_FORM}, or give "
            "plain rows in that order"
        )
    others = (n for n in names if n not in found.values() and not _INDEX.fullmatch(str(n)))
    if "terminated" not in found and (spare := next(others, None)) is not None:
        raise ValueError(f"the transitions' {spare!r} is unknown: name it terminated, or drop it")
    thing = thing._asdict() if hasattr(thing, "_asdict") else thing
    return [thing[found[each]] for each in _ALIASES if each in found]


def _rows(transitions: Any) -> list[Any]:
    if is_labelled(transitions):
        transitions = list(transitions.itertuples(index=False, name=None))
    rows: list[Any] = []
    for row in transitions:
        if type(row) not in (tuple, list) and (names := _names(row)):
            row = _by_name(row, names)
        if not hasattr(row, "__len__") or len(row) not in (5, 6):
            raise ValueError(f"transition {len(rows)} is {row!r}: write it as {_FORM}")
        if isinstance((row := (*row, False)[:6])[4], bool | np.bool_):
            raise ValueError(_LOG)
        rows.append(row)
    return rows


def _is_log(table: Array) -> bool:
    """Whether the rewards could be flags, while the probabilities could not be probabilities."""
    if table[:, 5].any() or not np.isin(table[:, 4], (0, 1)).all():
        return False
    pair = np.unique(table[:, :2], axis=0, return_inverse=True)[1].ravel()
    return bool(np.mean(np.abs(np.bincount(pair, table[:, 2]) - 1) > 0.05) >= 0.5)


def read_columns(transitions: Any) -> Array:
    """(outcomes, 6) of float64, in the order of `_ALIASES`."""
    if names := _names(transitions):
        columns = [np.asarray(column).tolist() for column in _by_name(transitions, names)]
        rows = checks.numeric("transitions", [*columns, np.zeros_like(columns[0])][:6]).T
    else:
        rows = checks.numeric("transitions", _rows(transitions))
    if not len(rows):
        raise ValueError(f"there are no transitions: list them as {_FORM}")
    if rows.ndim != 2:
        raise ValueError(f"transitions must hold plain numbers: write each as {_FORM}")
    table = rows.astype(np.float64)
    whole = bool((table[:, 2] == np.round(table[:, 2])).all())
    if not names and (whole or table[:, 2].min() < 0 or table[:, 2].max() > 1) and _is_log(table):
        raise ValueError(_LOG)
    return table
