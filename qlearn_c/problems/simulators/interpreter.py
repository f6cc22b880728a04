"""A simulator's functions, uncompiled: the same steps and checks, with messages."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.native import Array, lib
from .compiled import RESET, Step
from .distributions import Generator
from .layout import Field, Layout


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

    def __setattr__(self, name: str, value: Any) -> None:
        field, view = self._find(name)
        if value is view:  # as after `s.counts += 1`
            return
        whole = isinstance(value, numbers.Integral | np.bool_)
        if field.role == "parameters" or view.ndim or (field.integer and not whole):
            raise TypeError(cannot_assign(field))
        view[...] = value

    def __repr__(self) -> str:
        shown = [(f, v) for f, v in vars(self)["_fields"].values() if v.size <= 20]
        return ", ".join(f"{field.name}={view.tolist()}" for field, view in shown)


def _reward(given: Any) -> float:
    reward = float(given) if isinstance(given, bool | np.bool_) else given
    if isinstance(reward, float) and not np.isfinite(reward):
        raise ValueError(f"the reward is {reward}: make it a finite number")
    return checks.real("the reward", reward)


def _outcome(answer: Any, players: int) -> tuple[Any, bool]:
    pair = isinstance(answer, tuple) and len(answer) == 2
    if (
        not pair
        or not isinstance(answer[1], numbers.Integral | np.bool_)
        or answer[1] not in (0, 1)
    ):
        raise TypeError(f"step returned {answer!r}: make it return (reward, terminated)")
    if players == 1:
        return _reward(answer[0]), bool(answer[1])
    if np.shape(answer[0]) != (players,):
        raise TypeError(
            f"step paid {answer[0]!r}: pay a tuple, with a reward for each of {players} players"
        )
    return tuple(map(_reward, answer[0])), bool(answer[1])


class Interpreter:
    def __init__(self, layout: Layout, reset: Any, step: Any, mask: Any) -> None:
        self._layout, self._reset, self._step, self._mask = layout, reset, step, mask

    def _allowed(self, s: State) -> Array:
        assert self._mask is not None
        actions = self._layout.actions
        by_action = self._mask.__code__.co_argcount == 2
        given = [bool(self._mask(s, a)) for a in range(actions)] if by_action else self._mask(s)
        if np.shape(given) != (actions,):
            raise ValueError(
                f"mask returned {given!r}: make it return a flag for each of {actions} actions"
            )
        if not np.any(given):
            raise ValueError(f"mask allows no action at {s!r}: allow one there, or terminate")
        return np.asarray(given, bool)

    def step(self, record: Array, action: int) -> Step:
        layout, reward, terminated, mask = self._layout, 0.0, False, None
        s, rng = State(layout.fields, record), Generator(record)
        if action == RESET and layout.players > 1:
            s.player = 0
        if action != RESET:
            reward, terminated = _outcome(self._step(s, action, rng), layout.players)
        elif (answer := self._reset(s, rng)) is not None:
            raise TypeError(
                f"reset returned {answer!r}: make it set s's variables, and return nothing"
            )

        for field in () if terminated else layout.fields:
            if not field.holds(value := getattr(s, field.name)):
                raise ValueError(
                    f"s.{field.name} became {value}, outside {field.bounds}: keep it within that, "
                    "widen it, or terminate"
                )
        if self._mask is not None and not terminated:
            mask = self._allowed(s)
            record[lib.QL_HEADER_WORDS :].view(bool)[: layout.actions] = mask
        return Step(reward, terminated, [getattr(s, each.name) for each in layout.state], mask)
