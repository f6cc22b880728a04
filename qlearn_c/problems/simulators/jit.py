"""Compiling a simulator into a `ql_advance`. Importing this needs Numba."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher

from ..._support import checks
from ..._support.native import Array, lib
from ...compiling.jit import compile_checked
from ...compiling.jit_rng import Rng, Walker, words_at
from .compiled import RESET
from .layout import Layout
from .program import SimulatorProgram

_FAILURE, _MASK, _TERMINATED = lib.QL_FAILURE, 8 * lib.QL_HEADER_WORDS, lib.QL_TERMINATED
_MAX_FLOAT32 = checks.MAX_FLOAT32


def _mask_writer(layout: Layout, mask: Dispatcher, by_action: bool) -> Dispatcher:
    """A function of `s` and its record's bytes that writes the mask, and says if it is sound."""
    actions = layout.actions

    def none(s: object, record: Array) -> object:
        return True

    def one_by_one(s: object, record: Array) -> object:
        allowed = 0
        for action in range(actions):
            record[_MASK + action] = flag = 1 if mask(s, action) else 0
            allowed += flag
        return allowed > 0

    def at_once(s: object, record: Array) -> object:
        flags, allowed = mask(s), 0
        if len(flags) != actions:
            return False
        for action in range(actions):
            record[_MASK + action] = flag = 1 if flags[action] else 0
            allowed += flag
        return allowed > 0

    return numba.njit(none if mask is None else one_by_one if by_action else at_once)


def _payer(players: int, k: int = 0) -> Dispatcher:
    """A function that writes the later players' rewards, and returns k's; NaN if one is unsound."""

    def alone(earned: Any, rewards: Array) -> object:
        return earned * 1.0

    def last(earned: Any, rewards: Array) -> object:
        return earned[k] * 1.0 if len(earned) == players else np.nan

    def onward(earned: Any, rewards: Array) -> object:
        reward = later(earned, rewards)
        if not abs(reward) <= _MAX_FLOAT32:
            return np.nan
        rewards[k + 1] = reward
        return earned[k] * 1.0

    later: Dispatcher = _payer(players, k + 1) if k + 1 < players else None
    return numba.njit(onward if later else last if k else alone, forceinline=True)


def _advance(
    layout: Layout, reset: Dispatcher, step: Dispatcher, write_mask: Dispatcher, walks: bool
) -> CFunc:
    generator = Walker if walks else Rng
    dtype, size, first = layout.dtype, layout.words, layout.first
    backup, changing, observed = layout.backup, layout.changing, len(layout.state)
    # Numba takes these arrays for constants, so the loops over them compile to plain checks.
    bounded = [each for each in layout.fields if each.bounds is not None]
    slots, whole = np.array([f.word for f in bounded]), np.array([f.integer for f in bounded])
    starts = np.array([f.bounds.start if f.integer else 0 for f in bounded])
    counts = np.array([len(f.bounds) if f.integer else 1 for f in bounded])
    lows, highs = np.array([(0.0, 0.0) if f.integer else f.bounds for f in bounded]).T.copy()
    checked, pay, player_word = len(bounded), _payer(layout.players), layout.player_word

    @numba.njit(forceinline=True)  # type: ignore[untyped-decorator]
    def one(address: object, action: int, rewards: Array) -> object:
        """Whether all is well, the reward, and `next`."""
        s, rng = numba.carray(address, 1, dtype)[0], generator(words_at(address))
        reward, state = 0.0, 0
        if action == RESET:
            if player_word:
                rng.record[player_word] = 0
            reset(s, rng)
        else:
            earned, terminated = step(s, action, rng)
            reward = pay(earned, rewards)
            if terminated:
                return abs(reward) <= _MAX_FLOAT32 and terminated == 1, reward, _TERMINATED
        sound = abs(reward) <= _MAX_FLOAT32
        integers, reals = (
            numba.carray(address, size, np.int64),
            numba.carray(address, size, np.float64),
        )
        for k in range(checked):
            if whole[k]:
                place = integers[slots[k]] - starts[k]
                sound &= (place >= 0) & (place < counts[k])
                state = state * counts[k] + place if k < observed else state
            else:
                sound &= lows[k] <= reals[slots[k]] <= highs[k]
        return sound and write_mask(s, numba.carray(address, 8 * size, np.uint8)), reward, state

    @numba.njit(forceinline=True)  # type: ignore[untyped-decorator]
    def attempt(address: object, action: int, rewards: Array) -> object:
        """On Python 3.14, Numba's `try` catches nothing within a loop, so it stands apart."""
        try:
            answer = one(address, action, rewards)
        except Exception:
            answer = False, 0.0, 0
        return answer

    def advance(
        count: int,
        stride: int,
        records: Array,
        actions: Array,
        rewards: Array,
        following: Array,
        seen: Array,
    ) -> None:
        for lane in range(np.int64(count)):
            address, action = records[lane], np.int64(actions[lane])
            words, reals = (
                numba.carray(address, size, np.int64),
                numba.carray(address, size, np.float64),
            )
            words[backup] = words[0]
            for k in range(changing):
                words[backup + 1 + k] = words[first + k]
            sound, reward, state = attempt(address, action, rewards)
            if not sound:
                words[_FAILURE], reward, state = action + 1, 0.0, _TERMINATED
            rewards[lane] = reward
            following[lane] = state if stride == 0 or state == _TERMINATED else 0
            if stride:
                for d in range(observed):
                    seen[d * stride + lane] = words[first + d] if whole[d] else reals[first + d]

    floats, numbers = types.CPointer(types.float32), types.CPointer(types.uint32)
    records = types.CPointer(types.voidptr)
    paid = types.CPointer(types.float64) if walks else floats
    signature = types.void(types.uint32, types.uint32, records, numbers, paid, numbers, floats)
    return numba.cfunc(signature)(advance)


def compile_program(program: SimulatorProgram, walks: bool = False) -> CFunc:
    """Returns a `numba.cfunc`: for training, or for a walk through all draws."""
    layout, (reset, step, mask) = program.layout, program.functions

    def make(checked: Any) -> CFunc:
        assert reset is not None and step is not None
        by_action = bool(mask and mask.arguments == 2)
        writer = _mask_writer(layout, mask and mask.build(checked), by_action)
        return _advance(layout, reset.build(checked), step.build(checked), writer, walks)

    advice = "return (reward, terminated) on every path"
    return compile_checked(make, layout.fields, "simulator", advice)
