"""Where a simulator's variables and parameters lie in a run's record."""

from __future__ import annotations

import keyword
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._support import checks
from ..._support.native import Array, lib
from ..spaces import Space
from .compiled import MAX_RECORD_WORDS, mask_words


class Field(NamedTuple):
    """An attribute of `s`, or of a rule's `t`: int64 or float64, or an array of those."""

    name: str
    role: str
    """"state", "hidden" or "parameters"."""
    initial: Array
    bounds: Any
    """A range, a pair of floats, or None."""
    word: int
    byte: int = 0
    """Past that word, for the narrower types that the engine hands to a rule."""
    owner: str = "s"

    @property
    def integer(self) -> bool:
        return self.initial.dtype.kind == "i"

    def view(self, record: Array) -> Array:
        own = record[self.word :].view(np.uint8)[self.byte : self.byte + self.initial.nbytes]
        return own.view(self.initial.dtype).reshape(self.initial.shape)

    def holds(self, value: Any) -> bool:
        if isinstance(self.bounds, range):
            return value in self.bounds
        return self.bounds is None or bool(self.bounds[0] <= value <= self.bounds[1])


def _declared(name: str, role: str, given: Any) -> tuple[Array, Any]:
    """Its first value, and its bounds."""
    if role != "parameters" and isinstance(given, range):
        if given.step != 1 or not given or max(-given.start, given.stop) > 2**62:
            raise ValueError(f"{name} is {given}: use a range that is not empty, with a step of 1")
        return np.array(given.start, np.int64), given
    if role != "parameters" and isinstance(given, tuple) and len(given) == 2:
        low, high = (checks.real(f"{name}'s bound", each, -math.inf, math.inf) for each in given)
        if not low < high:
            raise ValueError(f"{name} is {given}: make (low, high) rise")
        return np.array(min(max(low, 0.0), high)), (low, high)
    if role == "state" or (role == "hidden" and isinstance(given, list | tuple)):
        also = ", or a number or NumPy array to start from" * (role == "hidden")
        raise TypeError(
            f"{name} is {given!r}: declare it as range(n) if it is an integer, or as (low, high) "
            f"if it is continuous{also}"
        )
    value = checks.numeric(name, given)
    return value.astype(np.float64 if value.dtype.kind == "f" else np.int64), None


def add_field(fields: list[Field], name: Any, role: str, given: Any, word: int, owner: str) -> int:
    """Returns the next free word."""
    usable = isinstance(name, str) and name.isidentifier() and name[0] != "_"
    if not usable or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot follow `{owner}.`: use letters, digits and _")
    if any(name == each.name for each in fields):
        raise ValueError(f"{name} is declared twice: give each its own name")
    fields.append(Field(name, role, *_declared(name, role, given), word, owner=owner))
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


class Layout:
    """The header, the mask, the variables and the parameters. Last comes a copy of the generator
    and the variables from before the step, by which a failure is explained."""

    def __init__(
        self, actions: int, masked: bool, players: int, **roles: Mapping[str, Any]
    ) -> None:
        self.actions, self.masked, self.fields = actions, masked, list[Field]()
        self.players = players
        self.first = word = lib.QL_HEADER_WORDS + masked * mask_words(actions)
        for role, declared in roles.items():
            if not isinstance(declared, Mapping):
                raise TypeError(f"{role} must be a dict by name, got {declared!r}")
            if role == "hidden" and players > 1 and "player" not in roles["state"]:
                declared = {"player": range(players), **declared}
            for name, given in declared.items():
                word = add_field(self.fields, name, role, given, word, "s")
        self.state = [each for each in self.fields if each.role == "state"]
        if not self.state:
            raise ValueError('state is empty: declare a variable, such as {"position": range(10)}')
        turn = next((each for each in self.fields if each.name == "player"), None)
        if players > 1 and (turn is None or turn.bounds != range(players)):
            raise ValueError(
                f"s.player says whose turn it is: leave it out, or make it range({players})"
            )
        self.player_word = turn.word if turn and players > 1 else 0
        self.changing = sum(f.initial.size for f in self.fields if f.role != "parameters")
        self.backup, self.words = word, word + 1 + self.changing
        checks.integer("the numbers in a simulator's record", self.words, 1, MAX_RECORD_WORDS)

    @property
    def space(self) -> Space:
        parts = tuple(
            Space("number", len(f.bounds), f.bounds.start, label=f.name)
            if f.integer
            else Space("real", low=f.bounds[0], high=f.bounds[1], label=f.name)
            for f in self.state
        )
        return Space("dict", parts=parts, keys=tuple(each.name for each in self.state))

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_with(self.fields, self.words)

    def record(self, parameters: Mapping[str, Any]) -> Array:
        record = np.zeros(self.words, np.uint64)
        for each in self.fields:
            each.view(record)[...] = parameters.get(each.name, each.initial)
        return record

    def before_failure(self, record: Array) -> Array:
        restored, backup = record.copy(), record[self.backup :]
        restored[lib.QL_GENERATOR], restored[lib.QL_FAILURE] = backup[0], 0
        restored[self.first : self.first + self.changing] = backup[1:]
        return restored
