"""The checks that run within compiled code. Importing this needs Numba.

Each takes values of any type, and does nothing for the types that it is not about. Each fails by
raising, and the failure is then explained by repeating the call uncompiled.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._support.native import ffi, lib
from . import interrupts

_INT, _REAL = ir.IntType(64), ir.DoubleType()
_ROUNDS_PER_LOOK = 256
"""A function looks at the clock once in this many rounds of its loops."""


def _is_int(kind: Any) -> bool:
    """Returns whether it stands for Python's int. NumPy's uint64 is meant to wrap around."""
    return isinstance(kind, types.Integer | types.Boolean) and kind != types.uint64


def _is_real(kind: Any) -> bool:
    return isinstance(kind, types.Float)


def _is_number(kind: Any) -> bool:
    return _is_int(kind) or _is_real(kind)


def _fail_if(context: Any, builder: Any, condition: Any) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, ArithmeticError)


def _check(applies: Callable[[Any], bool], as_type: Any, fails: Callable[..., Any]) -> Any:
    """Returns a check of two values. `fails` emits its condition, from those values `as_type`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if all(map(applies, signature.args)):
            pairs = zip(values, signature.args, strict=True)
            cast = [context.cast(builder, value, kind, as_type) for value, kind in pairs]
            _fail_if(context, builder, fails(builder, *cast))
        return context.get_dummy_value()

    def check(typing: Any, first: Any, second: Any) -> Any:
        return types.none(first, second), generate

    return intrinsic(check)


def _overflow_of(operation: str) -> Any:
    def fails(builder: Any, a: Any, b: Any) -> Any:
        return builder.extract_value(getattr(builder, f"{operation}_with_overflow")(a, b), 1)

    return _check(_is_int, types.int64, fails)


def _call(builder: Any, name: str, *values: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic(name, [_REAL]), values)


def _beyond_64_bits(builder: Any, real: Any, *_: Any) -> Any:
    return builder.fcmp_unordered(">=", _call(builder, "llvm.fabs", real), _REAL(2.0**63))


def _power_overflows(builder: Any, base: Any, exponent: Any) -> Any:
    """The power is worked out in floats only where the base's bits leave it in doubt."""
    size = builder.select(builder.icmp_signed("<", base, _INT(0)), builder.neg(base), base)
    bits = builder.sub(_INT(64), builder.ctlz(size, cgutils.false_bit))
    doubtful = builder.icmp_unsigned(
        ">", builder.or_(exponent, builder.mul(bits, exponent)), _INT(63)
    )
    before = builder.block
    with cgutils.if_unlikely(builder, doubtful):
        power = _call(builder, "llvm.pow", *(builder.sitofp(v, _REAL) for v in (base, exponent)))
        overflows, within = _beyond_64_bits(builder, power), builder.block
    answer = builder.phi(overflows.type)
    answer.add_incoming(cgutils.false_bit, before)
    answer.add_incoming(overflows, within)
    return answer


def _shift_overflows(builder: Any, value: Any, count: Any) -> Any:
    return builder.icmp_signed("!=", builder.ashr(builder.shl(value, count), count), value)


def _became_nan(builder: Any, result: Any, argument: Any) -> Any:
    return builder.and_(
        builder.fcmp_unordered("uno", result, result),
        builder.fcmp_ordered("ord", argument, argument),
    )


OVERFLOWS = {
    operator.add: _overflow_of("sadd"),
    operator.sub: _overflow_of("ssub"),
    operator.mul: _overflow_of("smul"),
    operator.pow: _check(_is_int, types.int64, _power_overflows),
    operator.lshift: _check(_is_int, types.int64, _shift_overflows),
}
"""By operator, the check that its integer result fits in 64 bits."""

whole_power = _check(_is_int, types.int64, lambda b, _, n: b.icmp_signed("<", n, _INT(0)))
shift_count = _check(_is_int, types.int64, lambda b, _, n: b.icmp_unsigned(">", n, _INT(63)))
negatable = _check(_is_int, types.int64, lambda b, n, _: b.icmp_signed("==", n, _INT(-(2**63))))
fits_an_int = _check(_is_real, types.float64, _beyond_64_bits)
in_domain = _check(_is_number, types.float64, _became_nan)
is_true = _check(_is_int, types.boolean, lambda builder, flag, _: builder.not_(flag))


@intrinsic  # type: ignore[untyped-decorator]
def as_real(typing: Any, value: Any) -> Any:
    """Returns an integer as a float, and any other value as it is."""
    result = types.float64 if _is_int(value) else value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, value, values[0])
        return context.cast(builder, values[0], value, result)

    return result(value), generate


def _pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(_INT(int(ffi.cast("uintptr_t", address))), kind.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def not_interrupted(typing: Any) -> Any:
    """Counts one round of a loop, and fails if the call has lasted long and is to stop."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not hasattr(builder.function, "loop_counts"):  # all its loops share these
            builder.function.loop_counts = [cgutils.alloca_once(builder, t) for t in (_INT, _REAL)]
        rounds, since = builder.function.loop_counts
        count = builder.add(builder.load(rounds), _INT(1))
        builder.store(count, rounds)
        due = builder.icmp_unsigned("==", builder.urem(count, _INT(_ROUNDS_PER_LOOK)), _INT(0))
        with cgutils.if_unlikely(builder, due):
            flag, reals = ir.IntType(32), _REAL.as_pointer()
            overdue = _pointer(
                builder, ffi.addressof(lib, "ql_overdue"), ir.FunctionType(flag, [reals, reals])
            )
            late = builder.call(overdue, [since, _pointer(builder, interrupts.patience, _REAL)])
            with cgutils.if_unlikely(builder, cgutils.is_true(builder, late)):
                ask = _pointer(builder, interrupts.should_stop(), ir.FunctionType(flag, []))
                _fail_if(context, builder, cgutils.is_true(builder, builder.call(ask, [])))
        return context.get_dummy_value()

    return types.none(), generate
