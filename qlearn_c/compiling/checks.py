"""The checks that run within compiled code. Importing this needs Numba.

Each takes values of any type, and does nothing for the types that it is not about. Each fails by
raising, and the failure is then explained by repeating the call uncompiled.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

_INT, _REAL = ir.IntType(64), ir.DoubleType()
LISTS_ARE_ARRAYS = (
    "a list from outside the function is read as an array, so + and * cannot join or repeat it: "
    "do that outside the function"
)
_ROUNDS_PER_LOOK = 256
"""A function looks at the clock once in this many rounds of its loops."""


def _is_int(kind: types.Type) -> bool:
    """Returns whether it stands for Python's int. NumPy's uint64 is meant to wrap around."""
    return isinstance(kind, types.Integer | types.Boolean) and kind != types.uint64


def _is_small_unsigned(kind: types.Type) -> bool:
    return isinstance(kind, types.Integer) and not kind.signed and kind != types.uint64


def _is_real(kind: types.Type) -> bool:
    return isinstance(kind, types.Float)


def _is_number(kind: types.Type) -> bool:
    return _is_int(kind) or _is_real(kind)


def _fail_if(
    context: BaseContext, builder: ir.IRBuilder, condition: ir.Value, raises: bool = True
) -> None:
    """Unless Python `raises` there too, the user's `try` must not catch the failure."""
    handler = getattr(builder, "_in_try_block", False)
    with cgutils.if_unlikely(builder, condition):
        builder._in_try_block = raises and handler
        context.call_conv.return_user_exc(builder, ArithmeticError)
    builder._in_try_block = handler


def _check(
    applies: Callable[[types.Type], bool],
    as_type: types.Type,
    fails: Callable[..., ir.Value],
    raises: bool = False,
) -> object:
    """Returns a check of two values. `fails` emits its condition, from those values `as_type`."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        if all(map(applies, signature.args)):
            pairs = zip(values, signature.args, strict=True)
            cast = [context.cast(builder, value, kind, as_type) for value, kind in pairs]
            _fail_if(context, builder, fails(builder, *cast), raises)
        return context.get_dummy_value()

    def check(typing: object, first: types.Type, second: types.Type) -> tuple[Signature, object]:
        return types.none(first, second), generate

    return intrinsic(check)


def _overflow_of(operation: str) -> object:
    def fails(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
        return builder.extract_value(getattr(builder, f"{operation}_with_overflow")(a, b), 1)

    return _check(_is_int, types.int64, fails)


def _call(builder: ir.IRBuilder, name: str, *values: ir.Value) -> ir.Value:
    return builder.call(builder.module.declare_intrinsic(name, [_REAL]), values)


def _beyond_64_bits(builder: ir.IRBuilder, real: ir.Value, *_: ir.Value) -> ir.Value:
    return builder.fcmp_unordered(">=", _call(builder, "llvm.fabs", real), _REAL(2.0**63))


def _power_overflows(builder: ir.IRBuilder, base: ir.Value, exponent: ir.Value) -> ir.Value:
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


def _shift_overflows(builder: ir.IRBuilder, value: ir.Value, count: ir.Value) -> ir.Value:
    return builder.icmp_signed("!=", builder.ashr(builder.shl(value, count), count), value)


def _became_nan(builder: ir.IRBuilder, result: ir.Value, argument: ir.Value) -> ir.Value:
    return builder.and_(
        builder.fcmp_unordered("uno", result, result),
        builder.fcmp_ordered("ord", argument, argument),
    )


def _became_infinite(builder: ir.IRBuilder, result: ir.Value, argument: ir.Value) -> ir.Value:
    result, argument = (_call(builder, "llvm.fabs", each) for each in (result, argument))
    return builder.and_(
        builder.fcmp_ordered("==", result, _REAL(math.inf)),
        builder.fcmp_ordered("<", argument, _REAL(math.inf)),
    )


OVERFLOWS = {
    operator.add: _overflow_of("sadd"),
    operator.sub: _overflow_of("ssub"),
    operator.mul: _overflow_of("smul"),
    operator.pow: _check(_is_int, types.int64, _power_overflows),
    operator.lshift: _check(_is_int, types.int64, _shift_overflows),
}
"""The check for each operator that its integer result fits in 64 bits."""

shift_count = _check(_is_int, types.int64, lambda b, _, n: b.icmp_unsigned(">", n, _INT(63)))
negatable = _check(_is_int, types.int64, lambda b, n, _: b.icmp_signed("==", n, _INT(-(2**63))))
fits_an_int = _check(_is_real, types.float64, _beyond_64_bits)
in_domain = _check(_is_number, types.float64, _became_nan, raises=True)
in_range = _check(_is_number, types.float64, _became_infinite, raises=True)
not_negative = _check(_is_int, types.int64, lambda b, n, _: b.icmp_signed("<", n, _INT(0)))
no_borrow = _check(_is_small_unsigned, types.int64, lambda b, x, y: b.icmp_signed("<", x, y))
is_true = _check(_is_int, types.boolean, lambda builder, flag, _: builder.not_(flag), raises=True)


def _conversion(to: types.Type) -> object:
    """Returns a function that converts an integer, and leaves any other value as it is."""

    def convert(typing: object, value: types.Type) -> tuple[Signature, object]:
        result = to if _is_int(value) else value

        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            values: Sequence[ir.Value],
        ) -> ir.Value:
            context.nrt.incref(builder, value, values[0])
            return context.cast(builder, values[0], value, result)

        return result(value), generate

    return intrinsic(convert)


as_real, as_int64 = _conversion(types.float64), _conversion(types.int64)


@intrinsic  # type: ignore[untyped-decorator]
def no_repetition(typing: object, factor: types.Type) -> tuple[Signature, object]:
    if _is_int(factor):
        raise TypeError(LISTS_ARE_ARRAYS)
    return types.none(factor), lambda context, *_: context.get_dummy_value()


def _external(builder: ir.IRBuilder, name: str, kind: ir.Type) -> ir.Value:
    """Returns one of the symbols that linking.py names."""
    make = ir.Function if isinstance(kind, ir.FunctionType) else ir.GlobalVariable
    return builder.module.globals.get(name) or make(builder.module, kind, name)


@intrinsic  # type: ignore[untyped-decorator]
def not_interrupted(typing: object) -> tuple[Signature, object]:
    """Counts one round of a loop, and fails if the call has lasted long and is to stop."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        if not hasattr(builder.function, "loop_counts"):  # all its loops share these
            builder.function.loop_counts = [cgutils.alloca_once(builder, t) for t in (_INT, _REAL)]
        rounds, since = builder.function.loop_counts
        count = builder.add(builder.load(rounds), _INT(1))
        builder.store(count, rounds)
        due = builder.icmp_unsigned("==", builder.urem(count, _INT(_ROUNDS_PER_LOOK)), _INT(0))
        with cgutils.if_unlikely(builder, due):
            flag, reals = ir.IntType(32), _REAL.as_pointer()
            overdue = _external(builder, "ql_overdue", ir.FunctionType(flag, [reals, reals]))
            late = builder.call(overdue, [since, _external(builder, "ql_patience", _REAL)])
            with cgutils.if_unlikely(builder, cgutils.is_true(builder, late)):
                ask = _external(builder, "ql_should_stop", ir.FunctionType(flag, []))
                _fail_if(context, builder, cgutils.is_true(builder, builder.call(ask, [])))
        return context.get_dummy_value()

    return types.none(), generate
