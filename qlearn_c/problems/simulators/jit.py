"""Compiling a simulator into a `ql_advance`. Importing this needs Numba."""

from __future__ import annotations

import inspect
import re
import warnings
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import ir
from numba.core.errors import NumbaError, NumbaWarning, UnsupportedBytecodeError
from numba.extending import intrinsic, overload_method, register_jitable

from ..._support import checks
from ..._support.native import lib
from ..._support.snapshot import Snapshot
from . import distributions
from .compiled import RESET
from .distributions import GOLDEN_GAMMA, MIX_1, MIX_2
from .interpreter import cannot_assign
from .layout import Layout

_FAILURE, _MASK, _TERMINATED = lib.QL_FAILURE, 8 * lib.QL_HEADER_WORDS, lib.QL_TERMINATED
_MAX_FLOAT32 = checks.MAX_FLOAT32
_U = np.uint64
_INLINED = {"forceinline": True, "error_model": "numpy"}
"""So that what follows from a constant argument is worked out once."""
_GLOBAL_GENERATORS = re.compile(r"numba_get_(np|py|internal)_random_state")


class Rng(NamedTuple):
    record: Any


@intrinsic  # type: ignore[untyped-decorator]
def _words_at(context: Any, address: Any) -> Any:
    """A plain pointer, since passing an array around would count references to it."""

    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.uint64)(address), cast


def _random(rng: Any) -> Any:
    z = rng.record[0] + _U(GOLDEN_GAMMA)
    rng.record[0] = z
    z = (z ^ (z >> _U(30))) * _U(MIX_1)
    z = (z ^ (z >> _U(27))) * _U(MIX_2)
    return np.int64((z ^ (z >> _U(31))) >> _U(11)) * 2.0**-53


def _add_method(name: str, method: Any, for_numbers: Any = None) -> None:
    def select(rng: Any, *arguments: Any, **named: Any) -> Any:
        if rng.instance_class is not Rng:
            return None
        counts = for_numbers and isinstance([*arguments, *named.values()][0], types.Integer)
        return for_numbers if counts else method

    select.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, jit_options=_INLINED)(select)


for _helper in distributions.HELPERS:
    register_jitable(**_INLINED)(_helper)
for _helper in distributions.RARE_HELPERS:
    register_jitable(_helper)
for _method in distributions.METHODS:
    _add_method(_method.__name__, _method)
_add_method("random", _random)
_add_method("choice", distributions.choose_item, distributions.choose_number)


def _mask_writer(layout: Layout, mask: Any, by_action: bool) -> Any:
    """A function of `s` and its record's bytes that writes the mask, and says if it is sound."""
    actions = layout.actions

    def none(s: Any, record: Any) -> Any:
        return True

    def one_by_one(s: Any, record: Any) -> Any:
        allowed = 0
        for action in range(actions):
            record[_MASK + action] = flag = 1 if mask(s, action) else 0
            allowed += flag
        return allowed > 0

    def at_once(s: Any, record: Any) -> Any:
        flags, allowed = mask(s), 0
        if len(flags) != actions:
            return False
        for action in range(actions):
            record[_MASK + action] = flag = 1 if flags[action] else 0
            allowed += flag
        return allowed > 0

    return numba.njit(none if mask is None else one_by_one if by_action else at_once)


def _payer(players: int, k: int = 0) -> Any:
    """A function that writes the later players' rewards, and returns k's; NaN if one is unsound."""

    def alone(earned: Any, rewards: Any) -> Any:
        return earned * 1.0

    def last(earned: Any, rewards: Any) -> Any:
        return earned[k] * 1.0 if len(earned) == players else np.nan

    def onward(earned: Any, rewards: Any) -> Any:
        reward = later(earned, rewards)
        if not abs(reward) <= _MAX_FLOAT32:
            return np.nan
        rewards[k + 1] = reward
        return earned[k] * 1.0

    later: Any = _payer(players, k + 1) if k + 1 < players else None
    return numba.njit(onward if later else last if k else alone, forceinline=True)


def _advance(layout: Layout, reset: Any, step: Any, write_mask: Any) -> Any:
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
    def one(address: Any, action: Any, rewards: Any) -> Any:
        """Whether all is well, the reward, and `next`."""
        s, rng = numba.carray(address, 1, dtype)[0], Rng(_words_at(address))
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

    def advance(
        count: Any, stride: Any, records: Any, actions: Any, rewards: Any, following: Any, seen: Any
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
            try:
                sound, reward, state = one(address, action, rewards)
            except Exception:
                sound, reward, state = False, 0.0, 0
            if not sound:
                words[_FAILURE], reward, state = action + 1, 0.0, _TERMINATED
            rewards[lane] = reward
            following[lane] = state if stride == 0 or state == _TERMINATED else 0
            if stride:
                for d in range(observed):
                    seen[d * stride + lane] = words[first + d] if whole[d] else reals[first + d]

    floats, numbers = types.CPointer(types.float32), types.CPointer(types.uint32)
    records = types.CPointer(types.voidptr)
    signature = types.void(types.uint32, types.uint32, records, numbers, floats, numbers, floats)
    return numba.cfunc(signature)(advance)


def _check_assignments(layout: Layout, compiled: Any) -> None:
    """Numba would cut a float down to an integer without a word."""
    fields, kinds = {each.name: each for each in layout.fields}, compiled.type_annotation.typemap
    statements = [s for block in compiled.type_annotation.blocks.values() for s in block.body]
    read = {
        s.target.name: fields.get(s.value.attr)
        for s in statements
        if isinstance(s, ir.Assign) and getattr(s.value, "op", None) == "getattr"
    }
    for statement in statements:
        if not isinstance(statement, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
            continue
        target, value = kinds[statement.target.name], kinds[statement.value.name]
        if isinstance(statement, ir.SetAttr):
            field = fields.get(statement.attr) if isinstance(target, types.Record) else None
        else:
            field = read.get(statement.target.name)
        if field is None:
            continue
        is_float = isinstance(getattr(value, "dtype", value), types.Float)
        if field.role == "parameters" or (field.integer and is_float):
            scalar = field._replace(initial=field.initial.ravel()[0])
            raise TypeError(f"{statement.loc.short()}: {cannot_assign(scalar)}")


def _cause(error: Exception) -> str:
    """The first thing that Numba's long message says, and the user's line that it points to."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    said = [line.strip() for line in text.splitlines() if line.strip()]
    said = [line for line in said if not line.startswith(("Failed in", "During:"))]
    places = re.findall(r'File "(.*?)", line (\d+)', text)
    place = next((f" ({f}, line {n})" for f, n in places if not f.endswith("jit.py")), "")
    return " ".join(said[: 2 if said[0].endswith(":") else 1]) + place


def compile_simulator(
    layout: Layout, reset: Snapshot, step: Snapshot, mask: Snapshot | None
) -> Any:
    """A `numba.cfunc`."""
    theirs: list[Any] = []

    def checked(function: Any) -> Any:
        theirs.append(numba.njit(function, boundscheck=True, forceinline=True))
        return theirs[-1]

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NumbaWarning)
            writer = _mask_writer(
                layout, mask and mask.build(checked), bool(mask and mask.arguments == 2)
            )
            compiled = _advance(layout, reset.build(checked), step.build(checked), writer)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise TypeError(
            f"Numba cannot compile the simulator: {_cause(error)}. Keep to numbers, tuples, NumPy "
            "arrays, math and plain functions, and return (reward, terminated) on every path"
        ) from error
    if _GLOBAL_GENERATORS.search(compiled.inspect_llvm()):
        raise ValueError(
            "the simulator calls np.random or random, so no seed could reproduce or resume it: "
            "draw from its argument rng, which has the method names of NumPy's Generator"
        )
    for function in theirs:
        for version in function.overloads.values():
            _check_assignments(layout, version)
    return compiled
