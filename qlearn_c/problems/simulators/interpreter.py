"""A simulator's functions, uncompiled: the same steps and checks, with messages."""

from __future__ import annotations

import copy
import numbers
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.native import Array, lib
from ...compiling.distributions import Generator
from ...compiling.records import State
from .compiled import RESET, Action, Step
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
            f"step paid {answer[0]!r}: pay a tuple or an array, with a reward for each of "
            f"{players:,} players"
        )
    return tuple(map(_reward, answer[0])), bool(answer[1])


class Interpreter:
    def __init__(self, layout: Layout, reset: Any, step: Any, mask: Any) -> None:
        self._layout, self._reset, self._step, self._mask = layout, reset, step, mask

    def flags(self, s: State, player: int) -> Array:
        """Returns whether each action is the player's own, and allowed."""
        mask, actions, own = self._mask, self._layout.actions, self._layout.counts[player]
        if mask is not None and mask.__code__.co_argcount == 1:
            if np.shape(given := mask(s)) != (actions,):
                raise ValueError(
                    f"mask returned {given!r}: make it return a flag for each of {actions} actions"
                )
            return np.asarray(np.logical_and(given, np.arange(actions) < own))
        who = [player] * (mask is not None and mask.__code__.co_argcount == 3)
        return np.array([a < own and (not mask or bool(mask(s, *who, a))) for a in range(actions)])

    def _masks(self, s: State) -> Array:
        layout = self._layout
        movers = [s.player] if layout.player_word else range(layout.movers)
        masks: Array = np.array([self.flags(s, k) for k in movers])
        if at := checks.first_where(~masks.any(axis=1)):
            whom = f" for player {movers[at[0]]}" * (layout.players > 1)
            raise ValueError(f"mask allows no action{whom} at {s!r}: allow one there, or terminate")
        return np.asarray(masks if layout.simultaneous else masks[0])

    def step(
        self, record: Array, action: Action, rng: Generator | None = None, s: State | None = None
    ) -> Step:
        layout, reward, terminated, mask = self._layout, 0.0, False, None
        s, rng = s or State(layout.fields, record), rng or Generator(record)
        if action == RESET and layout.player_word:
            s.player = 0
        if action != RESET:
            taken = np.array(action, np.int64) if layout.simultaneous else action
            reward, terminated = _outcome(self._step(s, taken, rng), layout.players)
        elif (answer := self._reset(s, rng)) is not None:
            raise TypeError(
                f"reset returned {answer!r}: make it set s's variables, and return nothing"
            )

        for field in () if terminated else layout.fields:
            if (holds := field.holds(value := getattr(s, field.name))) is True or np.all(holds):
                continue
            at = np.unravel_index(np.argmin(holds), field.initial.shape)
            item, each = str(list(map(int, at))) * bool(at), field.item_bounds
            raise ValueError(
                f"s.{field.name}{item} became {np.ravel(value)[np.argmin(holds)]}, outside "
                f"{each[np.argmin(holds) % len(each)]}: keep it within that, widen it, or terminate"
            )
        if layout.masked and not terminated:
            mask = self._masks(s)
            record[lib.QL_HEADER_WORDS :].view(bool)[: mask.size] = mask.ravel()
        seen = [copy.copy(getattr(s, each.name)) for each in layout.state]
        return Step(reward, terminated, seen, mask)
