"""A walk's `Uniform` in compiled code. Importing this needs Numba."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import (
    lower_builtin,
    make_attribute_wrapper,
    models,
    overload,
    register_jitable,
    register_model,
    type_callable,
)

from . import walking

INLINED = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
"""These are inlined, so that what follows from a constant argument is worked out once."""
_FIELDS = {
    "walk": types.uint64,
    "slot": types.int64,
    "scale": types.float64,
    "shift": types.float64,
}
_IN_PLACE = {
    operator.add: operator.iadd,
    operator.sub: operator.isub,
    operator.mul: operator.imul,
    operator.truediv: operator.itruediv,
}
_NUMBERS = (types.Integer, types.Float, types.Boolean)


class _UniformType(types.Type):  # type: ignore[misc]
    """It converts to no number, so code that needs the number's value does not compile."""


_UNIFORM = _UniformType("uniform")


@register_model(_UniformType)
class _UniformModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: object, kind: types.Type) -> None:
        super().__init__(manager, kind, list(_FIELDS.items()))


@type_callable(walking.Uniform)  # type: ignore[untyped-decorator]
def _type_uniform(context: object) -> Callable[..., object]:
    return lambda walk, slot, scale, shift: _UNIFORM(*_FIELDS.values())


@lower_builtin(walking.Uniform, *_FIELDS.values())  # type: ignore[untyped-decorator]
def _make_uniform(context: Any, builder: Any, signature: object, values: list[object]) -> object:
    made = cgutils.create_struct_proxy(_UNIFORM)(context, builder)
    for name, value in zip(_FIELDS, values, strict=True):
        setattr(made, name, value)
    return made._getvalue()


def _add_binary(applied: object, forward: object, reflected: object) -> None:
    def select(first: types.Type, second: types.Type) -> object:
        if first is _UNIFORM and isinstance(second, _NUMBERS):
            return forward
        return reflected if second is _UNIFORM and isinstance(first, _NUMBERS) else None

    overload(applied, jit_options={"forceinline": True}, strict=False)(select)


def _add_unary(applied: object, function: object) -> None:
    overload(applied, jit_options=INLINED)(lambda x: function if x is _UNIFORM else None)


def _add_calls_of_c() -> None:
    """They go by name, as linking.py gives it."""
    walk, whole, real = types.uint64, types.int64, types.float64
    count = types.ExternalFunction("ql_walk_count", whole(walk, whole, real, real))
    uniform = types.ExternalFunction("ql_walk_uniform", whole(walk))
    below = types.ExternalFunction("ql_walk_below", whole(walk, whole, real))
    for each, external in zip(walking.IN_C, (count, uniform, below), strict=True):
        cpu_target.typing_context.insert_global(each, external)


_add_calls_of_c()
for _name in _FIELDS:
    make_attribute_wrapper(_UniformType, _name, _name)
for _helper in (*walking.HELPERS, walking.normal):
    register_jitable(**INLINED)(_helper)
for _operator, _pair in walking.BINARY.items():
    for _each in {_operator, _IN_PLACE.get(_operator, _operator)}:
        _add_binary(_each, *_pair)
for _operator, _function in walking.UNARY.items():
    _add_unary(_operator, _function)
