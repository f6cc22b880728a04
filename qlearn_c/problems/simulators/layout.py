"""Where a simulator's variables and parameters lie in a run's record."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._support import checks
from ..._support.native import Array, lib
from ...compiling.records import MAX_RECORD_WORDS, Field, add_field, dtype_with
from ..spaces import Space
from .compiled import RESET, Action, mask_words


class Item(NamedTuple):
    """One number that has bounds: a variable, or one of an array's items."""

    word: int
    bounds: Any
    stride: int
    """The words to the next player's own; 0 unless it is private."""

    @property
    def integer(self) -> bool:
        return isinstance(self.bounds, range)


def items_of(fields: Iterable[Field]) -> list[Item]:
    return [
        Item(f.word + k, bounds, f.stride)
        for f in fields
        if f.bounds is not None
        for k, bounds in enumerate(f.item_bounds)
    ]


def _space_of(field: Field) -> Space:
    if field.seen_shape:
        parts = tuple(Space("number", len(each), each.start) for each in field.item_bounds)
        return Space("array", parts=parts, keys=field.seen_shape)
    if field.integer:
        return Space("number", len(field.bounds), field.bounds.start, label=field.name)
    return Space("real", low=field.bounds[0], high=field.bounds[1], label=field.name)


class Layout:
    """The header, the masks, the variables and the parameters. Last comes a copy of the generator
    and the variables from before the step, by which a failure is explained; and where players move
    at once, their actions."""

    def __init__(
        self,
        counts: tuple[int, ...],
        masked: bool,
        simultaneous: bool,
        **roles: Mapping[str, object],
    ) -> None:
        """`counts` has each player's number of actions. Unequal ones need a mask too."""
        self.counts, self.actions, self.players = counts, max(counts), len(counts)
        self.masked, self.simultaneous = masked or min(counts) < self.actions, simultaneous
        self.movers, self.fields = self.players if simultaneous else 1, list[Field]()
        turns = self.players > self.movers
        word = lib.QL_HEADER_WORDS + self.masked * mask_words(self.movers * self.actions)
        self.first = word
        for role, declared in roles.items():
            if not isinstance(declared, Mapping):
                raise TypeError(f"{role} must be a dict by name, got {declared!r}")
            if role == "hidden" and turns and "player" not in roles["state"]:
                declared = {"player": range(self.players), **declared}
            for name, given in declared.items():
                word = add_field(self.fields, name, role, given, word, "s", self.players)
        self._variables = {role: dict(roles[role]) for role in ("state", "private", "hidden")}
        self.state = [each for each in self.fields if each.role in ("state", "private")]
        """What a player sees. Of a private variable, it sees its own item."""
        if roles["private"] and self.players == 1:
            raise ValueError("private is for several players: give players=, or use state")
        if not self.state and not simultaneous:
            raise ValueError('state is empty: declare a variable, such as {"position": range(10)}')
        turn = next((each for each in self.fields if each.name == "player" and turns), None)
        if turns and (turn is None or turn.bounds != range(self.players)):
            raise ValueError(
                f"s.player says whose turn it is: leave it out, or make it range({self.players})"
            )
        self.player_word = turn.word if turn else 0
        self.world = self.state + ([turn] if turn and turn.role == "hidden" else [])
        """The first variables, which number the rows of its table."""
        self.changing = sum(f.initial.size for f in self.fields if f.role != "parameters")
        self.backup, self.action_word = word, word + 1 + self.changing
        self.words = self.action_word + self.players * simultaneous
        checks.integer("the numbers in a simulator's record", self.words, 1, MAX_RECORD_WORDS)

    def with_parameters(self, given: Mapping[str, object]) -> Layout:
        """Each value takes the type of the one that it replaces."""
        values = {each.name: each.initial for each in self.fields if each.role == "parameters"}
        for name, value in given.items():
            if not values:
                raise ValueError(f"there is no parameter {name}: declare it in parameters=")
            old, new = values[checks.one_of("parameter", name, values)], checks.numeric(name, value)
            if new.ndim != old.ndim or (old.size and not new.size):
                form = f"an array of {old.ndim} dimensions" if old.ndim else "one number"
                raise ValueError(f"{name} is declared as {form}, got shape {new.shape}: give that")
            with np.errstate(invalid="ignore"):
                values[name] = new.astype(old.dtype)
            if old.dtype.kind == "i" and (values[name] != new).any():
                raise ValueError(
                    f"{name} is declared with whole numbers, and {new[values[name] != new][0]} is "
                    "none: for fractions, declare it with floats"
                )
        variables = self._variables
        return Layout(self.counts, self.masked, self.simultaneous, **variables, parameters=values)

    @cached_property
    def space(self) -> Space:
        parts = tuple(map(_space_of, self.state))
        return Space("dict", parts=parts, keys=tuple(each.name for each in self.state))

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_with(self.fields, self.words)

    def seen_by(self, player: int, observation: Iterable[Any]) -> list[Any]:
        """Returns one player's variables, from each of the state's fields."""
        pairs = zip(self.state, observation, strict=True)
        return [x for f, own in pairs for x in np.ravel(own[player] if f.stride else own).tolist()]

    def record(self, parameters: Mapping[str, object]) -> Array:
        record = np.zeros(self.words, np.uint64)
        for each in self.fields:
            each.view(record)[...] = parameters.get(each.name, each.initial)
        return record

    def failed_action(self, record: Array) -> Action:
        action = int(record[lib.QL_FAILURE]) - 1
        together = self.simultaneous and action != RESET
        return tuple(record[self.action_word :].tolist()) if together else action

    def before_failure(self, record: Array) -> Array:
        restored, backup = record.copy(), record[self.backup : self.action_word]
        restored[lib.QL_GENERATOR], restored[lib.QL_FAILURE] = backup[0], 0
        restored[self.first : self.first + self.changing] = backup[1:]
        return restored
