"""A log's columns, checked and with the meaning of each settled."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.native import Array
from ..columns import ALIASES, Columns, is_index, read_columns
from ..numbering import MISSING, coded, flags_of, labels_of, reals_of

_ORDER = ("state", "action", "reward", "next_state", "terminated", "truncated")
FORM = "(state, action, reward, next_state), with or without terminated"
_FLAGS = ("terminated", "done", "truncated", "first")
_ALIASES = {name: each for name, each in ALIASES.items() if name != "probability"} | {
    "first": {"isfirst", "isinit", "episodestart", "episodestarts"},
    "episode": {
        *("episode", "episodeid", "episodeindex", "episodenumber", "ep", "epsid"),
        *("trajectory", "trajectoryid", "trajid", "trajids"),
    },
    "step": {"step", "stepid", "stepindex", "stepnumber", "stepcount", "timestep", "t"},
    "propensity": {
        *("propensity", "propensities", "propensityscore", "pscore"),
        *("actionprob", "actionprobs", "actionprobability", "behaviorprob", "behaviourprob"),
    },
}


def _holds_flags(column: Any) -> bool:
    """Returns whether it is true in some rows, and false or blank in all others.

    A column of nothing but the number 1 is more likely a weight or an id.
    """
    with contextlib.suppress(TypeError, ValueError, LookupError):
        flags_of("", column[:100])  # it raises for most other columns, and sooner
        flags, values = flags_of("", column), coded("", column).values
        return bool((flags == 1).any() and ((flags != 1).any() or type(values[0]) is not int))
    return False


def _can_mean(meaning: str, column: Any) -> bool:
    """A column may have one of the usual names, and still hold something else."""
    with contextlib.suppress(TypeError, ValueError):
        (flags_of if meaning in _FLAGS else coded)(meaning, column[:1000])
        return True
    return False


def _refuse_spare_flags(columns: Columns) -> None:
    spare = {name: columns.read(name) for name in columns.others or () if not is_index(name)}
    if (
        str(columns.names.get("step")).lower() == "t" and "episode" not in columns.found
    ):  # it may stand for "terminal" instead
        spare[columns.names["step"]] = columns.found["step"]
    for name, column in spare.items():
        if _holds_flags(column):
            raise ValueError(
                f"the log's column {name!r} holds flags, and none is named terminated: if it is "
                f"true where an episode terminates, give columns={{'terminated': {name!r}}}; if "
                "it is false there, add a column terminated with its opposite; and otherwise "
                "give columns={'terminated': None}"
            )


def _read(log: object, names: Mapping[str, object] | None) -> Columns:
    """A list of names makes one column of tuples."""
    lists = {m: own for m, own in (names or {}).items() if isinstance(own, list) and own}
    firsts = {**(names or {}), **{meaning: own[0] for meaning, own in lists.items()}}
    columns = read_columns(log, _ORDER, 4, FORM, firsts, _ALIASES)
    for meaning, own in lists.items():
        for name in own[1:]:
            if name not in (columns.others or ()):
                raise ValueError(
                    f"there is no column {name!r} for {meaning}: choose from {columns.others}"
                )
        if own[1:]:
            parts = [coded(meaning, columns.read(name)) for name in own]
            values = (map([*each.values, None].__getitem__, each.codes.tolist()) for each in parts)
            columns.found[meaning] = [
                None if None in row else row for row in zip(*values, strict=True)
            ]
    used = [name for own in lists.values() for name in own]
    return columns._replace(others=columns.others and [n for n in columns.others if n not in used])


class Steps:
    """All rows of a log. Those that have every value that a model needs are `usable`."""

    def __init__(
        self,
        log: object,
        names: Mapping[str, object] | None,
        has_terminal: bool,
        exact_labels: bool,
    ) -> None:
        columns = _read(log, names)
        found, self.unused = columns.found, columns.others or []
        for meaning in found.keys() & {*_FLAGS, "episode", "step"} - set(names or ()):
            name, is_end = columns.names.get(meaning, meaning), meaning in _FLAGS[:3]
            needed = is_end and (name == meaning or not found.keys() & {*_FLAGS[:2]} - {meaning})
            if not needed and not _can_mean(meaning, found[meaning]):
                del found[meaning]
                self.unused.append(name)
        if missing := [each for each in _ORDER[:4] if each not in found]:
            hint = ", or add it from each episode's next row" * (missing == ["next_state"])
            if len(missing) == 4:
                hint = ". For another separator or a title, pandas.read_csv has sep and skiprows"
            if own := [n for n in self.unused if f"next_{n}" in self.unused]:
                both = {"state": own, "next_state": [f"next_{name}" for name in own]}
                hint += f". If the state has several parts, list them: columns={both}"
            raise ValueError(
                f"the log has no {missing[0]} among its other columns, {columns.others}: say which "
                f"it is, with columns={{{missing[0]!r}: ...}}{hint}"
            )
        self.has_end_column = bool(found.keys() & {"terminated", "done"})
        if not (self.has_end_column or has_terminal or "terminated" in (names or ())):
            _refuse_spare_flags(columns)

        self.reward = reals_of("reward", found["reward"])
        self.state, self.action, self.following = labels_of(found, exact_labels)
        never = np.zeros(len(self.reward), np.int8)
        flags = {
            n: flags_of(columns.names.get(n, n), found[n]) if n in found else never for n in _FLAGS
        }
        truncated, ends = flags["truncated"] == 1, flags["terminated"]
        if "terminated" not in found:  # the old Gym's `done` is also set by a time limit
            ends = np.where(truncated, np.int8(0), flags["done"])
        self.terminated, self.first = ends == 1, flags["first"] == 1
        self.over = self.terminated | truncated | (flags["done"] == 1)
        """Whether the row is its episode's last, by the flags."""
        self.episode, self.step = (
            coded(name, found[name]) if name in found else None for name in ("episode", "step")
        )
        self.usable = self._usable(ends)
        self.weight = None
        """The inverse of each row's propensity, if the log has those."""
        if "propensity" in found:
            self.weight = self._weights(columns.names["propensity"], found["propensity"])

    def _weights(self, name: object, column: object) -> Array:
        chances = np.where(self.usable, reals_of(str(name), column), 1)
        if (at := checks.first_where(~((chances >= 1e-12) & (chances <= 1 + 1e-6)))) is not None:
            raise ValueError(
                f"row {at[0]} has {chances[at]} as its {name}, the probability of the action that "
                "was taken: make it above 0 and at most 1, or give columns={'propensity': None}"
            )
        return np.asarray(1 / chances)

    def _usable(self, ends: Array) -> Array:
        usable = ~np.isnan(self.reward)
        nowhere = (self.following.codes == MISSING) & ~self.terminated
        for name, column in (("state", self.state), ("action", self.action)):
            blank = column.codes == MISSING
            if (count := int((blank & usable & ~nowhere).sum())) >= max(10, len(blank) / 10):
                raise ValueError(
                    f"{count:,} rows have no {name}, and dropping so many would bias the model. "
                    "If it is a label such as None or NA, give pandas.read_csv "
                    "keep_default_na=False; otherwise fill it in, or drop those rows yourself"
                )
            usable &= ~blank
        if nowhere.any() and not self.following.values:
            raise ValueError("the log's next_state is blank in every row: fill it in")
        if not self.has_end_column and (at := checks.first_where(usable & nowhere)) is not None:
            raise ValueError(
                f"row {at[0]} has no next_state, which may or may not end an episode: add the "
                "column terminated, or drop such rows"
            )
        usable &= ~nowhere & (ends != MISSING)
        if not usable.any():
            raise ValueError(f"every row of the log lacks a value: each needs {FORM}")
        if (at := checks.first_where(usable & ~checks.fits_float32(self.reward))) is not None:
            raise ValueError(
                f"row {at[0]} has a reward of {self.reward[at]}: use finite ones, below 3e38"
            )
        return np.asarray(usable)
