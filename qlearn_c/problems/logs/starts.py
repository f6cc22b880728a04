"""Where a log's episodes start: by its columns, by its order, or by what no order changes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._support.grid import counted
from ..._support.native import Array
from ..numbering import MISSING

_REMEDY = "add the columns episode and step, or give start="


class Rows(NamedTuple):
    """Each is an array by row. States are numbers, or MISSING."""

    state: Array
    following: Array
    over: Array
    """Whether the row is known to be its episode's last."""
    episode: Array | None
    step: Array | None

    def sorted_by(self, key: Array) -> Rows:
        order = np.argsort(key, kind="stable")
        return Rows(*(None if each is None else each[order] for each in self))  # type: ignore[arg-type]


def _by_balance(rows: Rows, states: int) -> Array | None:
    """Returns the starts in whatever order the rows are, or None if the rows do not settle them.

    A state is left as often as it is entered, but for the episodes that start or stop in it.
    That settles the starts if no more than one of each episode's stops is unmarked.
    """
    offset = np.zeros(len(rows.state), np.int64) if rows.episode is None else rows.episode * states
    left = (offset + rows.state)[rows.state != MISSING]
    entered = (offset + rows.following)[~rows.over & (rows.following != MISSING)]
    if rows.episode is None:
        keys = np.arange(states)
    else:
        keys, places = np.unique(np.concatenate([left, entered]), return_inverse=True)
        left, entered = np.split(places, [len(left)])
    balance = np.bincount(left, minlength=len(keys)) - np.bincount(entered, minlength=len(keys))
    episode, state = np.divmod(keys, states)
    starts, stops = (np.bincount(episode, np.maximum(sign * balance, 0)) for sign in (1, -1))
    if stops.max() > 1 or not starts[np.unique(episode)].all():
        return None
    return np.repeat(state, np.maximum(balance, 0))


def _chain(rows: Rows) -> tuple[Array, Array]:
    """Returns which rows begin an episode, and which others do not follow on from the last."""
    begins = np.append(True, rows.over[:-1])
    if rows.episode is not None:
        begins[1:] |= rows.episode[1:] != rows.episode[:-1]
    return begins, ~begins & (np.append(0, rows.following[:-1]) != rows.state)


def _counts_steps(rows: Rows) -> bool:
    """A column named t may be a temperature. Rows that are in order show whether it is."""
    rows = rows if rows.episode is None else rows.sorted_by(rows.episode)
    assert rows.step is not None
    (begins, breaks), first = _chain(rows), rows.step == 0
    rises = np.diff(rows.step, prepend=0) > 0
    return bool(breaks.any() or (first[begins].all() and (rises | first).all()))


def find_starts(rows: Rows, states: int) -> tuple[Array, str | None]:
    """Returns the first state of each episode, and a note if those are in doubt."""
    if rows.step is not None and not _counts_steps(rows):
        rows = rows._replace(step=None)
    if rows.step is not None and rows.episode is not None:
        least = np.full(rows.episode.max() + 1, rows.step.max())
        np.minimum.at(least, rows.episode, rows.step)
        return rows.state[rows.step == least[rows.episode]], None
    if rows.step is not None and rows.step.max() + 1 < len(rows.step):  # it counts within episodes
        return rows.state[rows.step == 0], None
    if (key := rows.episode if rows.step is None else rows.step) is not None:
        rows = rows.sorted_by(key)

    begins, breaks = _chain(rows)
    if not breaks.any():
        return rows.state[begins], None
    if (found := _by_balance(rows, states)) is not None:
        return found, None

    stretches = np.count_nonzero(np.diff(rows.state)) + 1
    is_sorted = stretches == len(np.unique(rows.state)) < len(rows.state) / 2
    if is_sorted or 2 * breaks.sum() > (~begins).sum():
        return rows.state, (
            "The rows are not in the order of their steps, so the starts are unknown, and each "
            f"state is taken for one as often as it was logged: {_REMEDY}."
        )
    taken = "" if rows.episode is not None else ", and each is taken for a new episode"
    return rows.state[begins if rows.episode is not None else begins | breaks], (
        f"The rows break off {counted(int(breaks.sum()), 'time')} with no end marked{taken}. If "
        f"they were sorted or shuffled, the starts are wrong: {_REMEDY}."
    )
