"""Compiling one of a rule's functions into a `ql_rule_code`. Importing this needs Numba."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher

from .._support.native import Array, lib
from .entry import for_c, inlined
from .jit import compile_checked
from .jit_rng import Rng, words_at
from .records import dtype_with
from .rule_program import CHOOSE, UPDATE, RuleLayout, RuleProgram
from .snapshot import Snapshot

_FAILURE, _NO_ACTION = lib.QL_FAILURE, lib.QL_NO_ACTION


def _tables(count: int) -> Dispatcher:
    """A function that gives `q`, and the others as a tuple with it."""

    def alone(q: Array, more: Array) -> object:
        return q

    def two(q: Array, more: Array) -> object:
        return q, more[0]

    def many(q: Array, more: Array) -> object:
        return fewer(q, more) + (more[count - 2],)  # noqa: RUF005, Numba cannot unpack into a tuple

    fewer: Dispatcher = _tables(count - 1) if count > 2 else None
    return inlined((alone, two, many)[min(count, 3) - 1])


def _code(layout: RuleLayout, tables: int, function: Dispatcher, draws: bool, mark: int) -> CFunc:
    dtype, last, gathered = (
        dtype_with(layout.fields, layout.words),
        layout.words - 1,
        _tables(tables),
    )

    def with_rng(q: Array, t: object, rng: object) -> object:
        return function(q, t, rng)

    def without(q: Array, t: object, rng: object) -> object:
        return function(q, t)

    def update(every: object, q: Array, t: object, rng: object) -> int:
        call(every, t, rng)
        return 0

    def choose(every: object, q: Array, t: Any, rng: object) -> object:
        action = np.int64(call(every, t, rng))
        return action if 0 <= action < q.shape[1] and q[t.state, action] != -np.inf else -1

    call = inlined(with_rng if draws else without)
    work = inlined(choose if mark == CHOOSE else update)

    def code(address: object, first: object, others: object, states: int, actions: int) -> object:
        record, shape = words_at(address), (np.int64(states), np.int64(actions))
        q, more = numba.carray(first, shape), numba.carray(others, (tables - 1, shape[0], shape[1]))
        record[last] = record[0]
        try:
            answer = work(gathered(q, more), q, numba.carray(address, 1, dtype)[0], Rng(record))
        except Exception:
            answer = -1
        if answer < 0:
            record[_FAILURE], answer = mark, _NO_ACTION
        return answer

    floats = types.CPointer(types.float32)
    signature = types.uint32(types.voidptr, floats, floats, types.uint32, types.uint32)
    compiled = for_c(code, signature)
    for version in function.nopython_signatures:
        if mark == CHOOSE and not isinstance(version.return_type, types.Integer | types.Boolean):
            raise TypeError(
                f"choose returns {version.return_type}: make it return an integer action"
            )
        if mark != CHOOSE and version.return_type != types.none:
            raise TypeError("update returns a value: make it change q in place, and return nothing")
    return compiled


def _compile(layout: RuleLayout, tables: int, function: Snapshot, mark: int) -> CFunc:
    """Returns a `numba.cfunc`, which leaves that mark if it fails."""

    def make(checked: Any) -> CFunc:
        return _code(layout, tables, function.build(checked), function.arguments > 2, mark)

    form = "one table" if tables == 1 else f"a tuple of {tables} tables"
    advice = f"mind that q is {form} and that t has {', '.join(f.name for f in layout.fields)}"
    return compile_checked(make, layout.fields, "rule", advice)


def compile_program(program: RuleProgram) -> list[CFunc]:
    """Returns the update, and the choice if there is one."""
    return [
        _compile(program.layout, program.tables, each, mark)
        for each, mark in zip(program.functions, (UPDATE, CHOOSE), strict=True)
        if each
    ]
