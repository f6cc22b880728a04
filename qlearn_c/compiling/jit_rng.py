"""`rng` in compiled code. Importing this needs Numba."""

from __future__ import annotations

import inspect
import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, overload_method, register_jitable

from . import distributions, walking
from .distributions import GOLDEN_GAMMA, MIX_1, MIX_2
from .jit_uniform import INLINED

_U = np.uint64
_LEFT_OUT = (types.NoneType, types.Omitted)


class Rng(NamedTuple):
    record: Any


class Walker(NamedTuple):
    """The `rng` of a walk through all outcomes."""

    record: Any


@intrinsic  # type: ignore[untyped-decorator]
def words_at(context: Any, address: Any) -> object:
    """A plain pointer, since passing an array around would count references to it."""

    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.uint64)(address), cast


def _random(rng: Any, size: None = None, dtype: None = None, out: None = None) -> object:
    z = rng.record[0] + _U(GOLDEN_GAMMA)
    rng.record[0] = z
    z = (z ^ (z >> _U(30))) * _U(MIX_1)
    z = (z ^ (z >> _U(27))) * _U(MIX_2)
    return np.int64((z ^ (z >> _U(31))) >> _U(11)) * 2.0**-53


@overload(distributions.split, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
def _split(x: object) -> object:
    def by_bits(x: float) -> object:
        bits = np.float64(x).view(np.int64)
        if not 0 < bits >> 52 < 2047:
            mantissa, twos = math.frexp(x)
            return mantissa, np.int64(twos)
        return np.int64(bits & (2**52 - 1) | 1022 << 52).view(np.float64), (bits >> 52) - 1022

    return by_bits


def _is_given(argument: object) -> bool:
    return isinstance(argument, types.Type) and not isinstance(argument, _LEFT_OUT)


def _add_method(name: str, method: Any) -> None:
    signature = inspect.signature(method)
    in_walk = next((each for each in walking.METHODS if each.__name__ == name), method)

    assert list(inspect.signature(in_walk).parameters) == list(signature.parameters)

    def select(rng: Any, *arguments: object, **named: object) -> Any:
        if rng.instance_class not in (Rng, Walker):
            return None
        given = signature.bind(rng, *arguments, **named).arguments
        for each in distributions.FOR_ARRAYS:
            if _is_given(given.get(each)):
                raise TypingError(distributions.one_number(name, each))
        if name == "choice" and isinstance(given["a"], types.Integer):
            return distributions.choose_number
        return method if rng.instance_class is Rng else in_walk

    select.__signature__ = signature  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, jit_options=INLINED, strict=False)(select)


for _helper in distributions.HELPERS:
    register_jitable(**INLINED)(_helper)
for _rare in distributions.RARE_HELPERS:
    register_jitable(**INLINED | {"forceinline": False})(_rare)
for _method in (*distributions.METHODS, *distributions.DRAWS):
    _add_method(_method.__name__, _method)
_add_method("random", _random)
_add_method("choice", distributions.choose_item)
