"""Compiling a simulator into a `ql_advance`. Importing this needs Numba."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

from ..._support import checks
from ..._support.native import Array, lib
from ...compiling.entry import for_c, inlined
from ...compiling.jit import compile_checked
from ...compiling.jit_rng import Rng, Walker, words_at
from ..keys import packing
from .compiled import RESET
from .layout import Layout, items_of
from .program import SimulatorProgram

_FAILURE, _MASK, _TERMINATED = lib.QL_FAILURE, 8 * lib.QL_HEADER_WORDS, lib.QL_TERMINATED
_MAX_FLOAT32, _KEYS = checks.MAX_FLOAT32, lib.QL_KEYS


def _mask_writer(layout: Layout, mask: Dispatcher, arguments: int) -> Dispatcher:
    """A function of `s` and its record's bytes that writes the masks, and says if all is well."""
    actions, movers, turns = layout.actions, layout.movers, layout.player_word > 0
    counts, alike = np.array(layout.counts), len(set(layout.counts)) == 1

    def none(s: object, record: Array, mover: int) -> object:
        return True

    allows = inlined(
        {
            0: lambda s, player, action: True,
            2: lambda s, player, action: mask(s, action),
        }.get(arguments, lambda s, player, action: mask(s, player, action))
    )

    def one_by_one(s: object, record: Array, mover: int) -> object:
        for k in range(movers):
            allowed, player = 0, mover if turns else k
            for action in range(actions):
                flag = 1 if (alike or action < counts[player]) and allows(s, player, action) else 0
                record[_MASK + k * actions + action] = flag
                allowed += flag
            if not allowed:
                return False
        return True

    def at_once(s: object, record: Array, mover: int) -> object:
        flags, allowed = mask(s), 0
        if len(flags) != actions:
            return False
        for action in range(actions):
            record[_MASK + action] = flag = 1 if flags[action] and action < counts[mover] else 0
            allowed += flag
        return allowed > 0

    return inlined(at_once if arguments == 1 else one_by_one if layout.masked else none)


@intrinsic  # type: ignore[untyped-decorator]
def _indexable(typing: object, earned: Any) -> tuple[object, object]:
    """Gives a tuple's numbers one type, so that a loop can index them."""
    alike = (
        types.UniTuple(types.float64, len(earned))
        if isinstance(earned, types.BaseTuple)
        else earned
    )

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = context.cast(builder, values[0], earned, alike)
        return impl_ret_borrowed(context, builder, alike, found)

    return alike(earned), generate


def _payer(players: int) -> Dispatcher:
    """A function that writes the later players' rewards, and returns the first's; NaN if one is
    unsound."""

    def alone(earned: Any, rewards: Array) -> object:
        return earned * 1.0

    def several(earned: Any, rewards: Array) -> object:
        each, unsound = _indexable(earned), 0
        if len(each) != players:
            return np.nan
        for k in range(players):
            unsound |= not abs(each[k] * 1.0) <= _MAX_FLOAT32
            rewards[k] = each[k]
        return np.nan if unsound else each[0] * 1.0

    return inlined(several if players > 1 else alone)


def _observer(layout: Layout) -> Dispatcher:
    """A function that checks the variables' bounds, and returns that and the mover's state.

    Where players move at once, it also writes each one's state.
    """
    # Numba takes these arrays for constants, so the loops over them compile to plain checks.
    bounded = items_of(layout.fields)
    slots = np.array([f.word for f in bounded], np.int64)
    whole = np.array([f.integer for f in bounded], bool)
    private = np.array([f.stride for f in bounded], np.int64)
    starts = np.array([f.bounds.start if f.integer else 0 for f in bounded], np.int64)
    counts = np.array([len(f.bounds) if f.integer else 1 for f in bounded], np.int64)
    bounds = np.array([(0.0, 0.0) if f.integer else f.bounds for f in bounded]).reshape(-1, 2)
    size, checked, observed = layout.words, len(bounded), len(items_of(layout.state))
    players, together, player_word = layout.players, layout.simultaneous, layout.player_word
    any_private = bool(private.any())

    def observe(address: object, following: Array) -> object:
        integers = numba.carray(address, size, np.int64)
        reals = numba.carray(address, size, np.float64)
        sound, state = True, 0
        for k in range(checked):
            if any_private and private[k]:
                continue
            if whole[k]:
                place = integers[slots[k]] - starts[k]
                sound &= (place >= 0) & (place < counts[k])
                state = state * counts[k] + place if k < observed else state
            else:
                sound &= bounds[k, 0] <= reals[slots[k]] <= bounds[k, 1]
        mover = integers[player_word] if player_word and sound else 0
        for player in range(players if together else 0):
            following[player] = state
        for k in range(observed if any_private else 0):
            if not private[k]:
                continue
            word, start, count, outside = np.uint64(slots[k]), starts[k], counts[k], False
            apart = np.uint64(private[k])
            for player in range(np.uint64(players if whole[k] else 0)):
                place = integers[word + apart * player] - start
                outside |= bool(np.uint64(place) >= np.uint64(count))
                if together:
                    following[player] = following[player] * count + place
            for player in range(np.uint64(0 if whole[k] else players)):
                outside |= not bounds[k, 0] <= reals[word + player] <= bounds[k, 1]
            state = state * count + (integers[slots[k] + private[k] * mover] - start) * whole[k]
            sound &= not outside
        return sound, state, mover

    return inlined(observe)


@intrinsic  # type: ignore[untyped-decorator]
def _as_words(typing: object, floats: Any) -> tuple[object, object]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.int64)(floats), generate


def _key_writer(layout: Layout) -> Dispatcher:
    """A function that writes each mover's key, as problems/keys.py packs it."""
    items = [each for each in items_of(layout.state) if each.integer]
    slots, apart = (np.array([getattr(f, n) for f in items], np.int64) for n in ("word", "stride"))
    starts = np.array([each.bounds.start for each in items], np.int64)
    counts = np.array([len(each.bounds) for each in items], np.int64)
    digits = packing(counts.tolist())
    ends, size = np.array([0, *(each.stop for each in digits)]), len(digits)
    movers, players, player_word = layout.movers, layout.players, layout.player_word

    def write_keys(words: Array, seen: object, lane: int) -> None:
        mover = np.uint64(words[player_word]) % np.uint64(players) if player_word else 0
        for k in range(movers):
            for word in range(size):
                key = 0
                for d in range(ends[word], ends[word + 1]):
                    own = np.uint64(slots[d] + apart[d] * (k + np.int64(mover)))
                    key = key * counts[d] + (words[own] - starts[d])
                _as_words(seen)[(lane + k) * size + word] = key

    return inlined(write_keys)


def _advance(
    layout: Layout, reset: Dispatcher, step: Dispatcher, write_mask: Dispatcher, walks: bool
) -> CFunc:
    generator, pay, observe = Walker if walks else Rng, _payer(layout.players), _observer(layout)
    dtype, size, first = layout.dtype, layout.words, layout.first
    items, write_keys = items_of(layout.state), _key_writer(layout)
    backup, changing, observed = layout.backup, layout.changing, len(items)
    together, movers, players = layout.simultaneous, layout.movers, layout.players
    player_word, action_word = layout.player_word, layout.action_word
    slots = np.array([f.word for f in items], np.int64)
    whole = np.array([f.integer for f in items], bool)
    private = np.array([f.stride for f in items], np.int64)
    numbered = layout.space.numbered
    packed = layout.space.finite and not numbered

    def own(address: object, action: int) -> object:
        return action

    def everyones(address: object, action: int) -> object:
        return numba.carray(address, size, np.int64)[action_word:]

    taken = inlined(everyones if together else own)

    @inlined
    def one(address: object, action: int, rewards: Array, following: Array) -> object:
        """Whether all is well, the reward, and `next`."""
        s, rng = numba.carray(address, 1, dtype)[0], generator(words_at(address))
        reward = 0.0
        if action == RESET:
            if player_word:
                rng.record[player_word] = 0
            reset(s, rng)
        else:
            earned, terminated = step(s, taken(address, action), rng)
            reward = pay(earned, rewards)
            if terminated:
                return abs(reward) <= _MAX_FLOAT32 and terminated == 1, reward, _TERMINATED
        sound, state, mover = observe(address, following)
        sound &= abs(reward) <= _MAX_FLOAT32
        record = numba.carray(address, 8 * size, np.uint8)
        # The number of a state in a larger space would run into the flags beside it.
        return sound and write_mask(s, record, mover), reward, state if numbered else 0

    @inlined
    def attempt(address: object, action: int, rewards: Array, following: Array) -> object:
        """On Python 3.14, Numba's `try` catches nothing within a loop, so it stands apart."""
        try:
            answer = one(address, action, rewards, following)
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
            for k in range(movers if together and action != RESET else 0):
                words[action_word + k] = actions[k]
            sound, reward, state = attempt(address, action, rewards, following)
            if not sound:
                words[_FAILURE], reward, state = action + 1, 0.0, _TERMINATED
                for k in range(1, players):
                    rewards[k] = 0
            rewards[lane] = reward
            if not together or stride or not numbered or state == _TERMINATED:
                for k in range(movers):
                    following[lane + k] = state if stride == 0 or state == _TERMINATED else 0
            if packed and stride == _KEYS:
                write_keys(words, seen, lane)
                continue
            for d in range(observed if stride else 0):
                mover = np.uint64(words[player_word]) % np.uint64(players) if player_word else 0
                for k in range(movers):
                    word = slots[d] + private[d] * (k + np.int64(mover))
                    seen[d * stride + lane + k] = words[word] if whole[d] else reals[word]

    floats, numbers = types.CPointer(types.float32), types.CPointer(types.uint32)
    records = types.CPointer(types.voidptr)
    paid = types.CPointer(types.float64) if walks else floats
    signature = types.void(types.uint32, types.uint32, records, numbers, paid, numbers, floats)
    return for_c(advance, signature)


def compile_program(program: SimulatorProgram, walks: bool = False) -> list[CFunc]:
    """Returns one function: for training, or for a walk through all draws."""
    layout, (reset, step, mask) = program.layout, program.functions

    def make(checked: Any) -> CFunc:
        assert reset is not None and step is not None
        writer = _mask_writer(layout, mask and mask.build(checked), mask.arguments if mask else 0)
        return _advance(layout, reset.build(checked), step.build(checked), writer, walks)

    advice = "return (reward, terminated) on every path"
    return [compile_checked(make, layout.fields, "simulator", advice)]
