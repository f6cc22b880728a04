"""Compiling a policy's function into a `ql_policy_code`. Importing this needs Numba."""

from __future__ import annotations

import itertools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher

from .._support.native import Array
from .entry import for_c, inlined
from .jit import compile_checked
from .jit_rng import words_at
from .policy_program import PolicyProgram
from .records import dtype_with


def _code(program: PolicyProgram, function: Dispatcher) -> CFunc:
    fields, spare, dimensions, first_state = program.observed
    items = [(f.word + k, f.stride) for f in fields for k in range(len(f.item_bounds))]
    count, (words, private) = len(items), np.array(items, np.int64).reshape(-1, 2).T.copy()
    firsts = itertools.accumulate((len(f.item_bounds) for f in fields), initial=spare)
    copies = [
        f._replace(word=word, initial=np.zeros(f.seen_shape, f.initial.dtype))
        for f, word in zip(fields, firsts, strict=False)
    ]
    dtype = dtype_with(copies, spare + count)
    least, most = program.actions[0], program.actions[-1]

    def by_name(address: object, state: int, variables: Array, player: int) -> object:
        record = words_at(address)
        for k in range(count):  # The function gets a copy, since it may write to its argument.
            record[spare + k] = record[words[k] + private[k] * player]
        return function(numba.carray(address, 1, dtype)[0])

    def by_floats(address: object, state: int, variables: Array, player: int) -> object:
        return function(numba.carray(variables, dimensions))

    def by_number(address: object, state: int, variables: Array, player: int) -> object:
        return function(first_state + np.int64(state))

    ask = inlined(by_name if fields else by_floats if dimensions else by_number)

    def code(
        address: object, state: int, variables: Array, mask: object, draw: int, player: int
    ) -> object:
        try:
            action = ask(address, state, variables, player) * 1.0
        except Exception:
            action = np.nan
        return int(action) - least if least <= action <= most and action == int(action) else -1

    floats = types.CPointer(types.float32)
    signature = types.int32(
        types.voidptr, types.uint32, floats, types.voidptr, types.uint32, types.uint32
    )
    return for_c(code, signature)


def compile_program(program: PolicyProgram) -> list[CFunc]:
    """Returns no function if Numba cannot compile it, or if it draws random numbers."""

    def make(checked: Any) -> CFunc:
        assert program.functions[0] is not None
        return _code(program, program.functions[0].build(checked))

    try:
        return [compile_checked(make, (), "policy", "")]
    except Exception:  # Numba raises many kinds, and Python can call the function in any case.
        return []
