"""A simulator's functions, uncompiled: the same steps and checks, with messages."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.native import Array, lib
from ...compiling.distributions import Generator
from ...compiling.records import State
from .compiled import RESET, Step
from .layout import Layout


def _reward(given: object) -> float:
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

    def flags(self, s: State) -> Array:
        """Returns whether the mask allows each action."""
        assert self._mask is not None
        actions = self._layout.actions
        by_action = self._mask.__code__.co_argcount == 2
        given = [bool(self._mask(s, a)) for a in range(actions)] if by_action else self._mask(s)
        if np.shape(given) != (actions,):
            raise ValueError(
                f"mask returned {given!r}: make it return a flag for each of {actions} actions"
            )
        return np.asarray(given, bool)

    def step(
        self, record: Array, action: int, rng: Generator | None = None, s: State | None = None
    ) -> Step:
        layout, reward, terminated, mask = self._layout, 0.0, False, None
        s, rng = s or State(layout.fields, record), rng or Generator(record)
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
            if not (mask := self.flags(s)).any():
                raise ValueError(f"mask allows no action at {s!r}: allow one there, or terminate")
            record[lib.QL_HEADER_WORDS :].view(bool)[: layout.actions] = mask
        return Step(reward, terminated, [getattr(s, each.name) for each in layout.state], mask)
