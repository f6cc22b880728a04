"""Compiling a user's functions safely, and their `rng`. Importing this needs Numba."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import ir
from numba.core.errors import NumbaError, NumbaWarning, UnsupportedBytecodeError
from numba.extending import intrinsic, overload_method, register_jitable

from . import distributions
from .distributions import GOLDEN_GAMMA, MIX_1, MIX_2
from .interpreter import cannot_assign
from .layout import Field

_U = np.uint64
_INLINED = {"forceinline": True, "error_model": "numpy"}
"""So that what follows from a constant argument is worked out once."""
_GLOBAL_GENERATORS = re.compile(r"numba_get_(np|py|internal)_random_state")


class Rng(NamedTuple):
    record: Any


@intrinsic  # type: ignore[untyped-decorator]
def words_at(context: Any, address: Any) -> Any:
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


def _check_statements(declared: Sequence[Field], compiled: Any) -> None:
    """Numba would cut a float down to an integer without a word, and checks no index of `flat`."""
    fields, kinds = {each.name: each for each in declared}, compiled.type_annotation.typemap
    statements = [s for block in compiled.type_annotation.blocks.values() for s in block.body]
    read = {
        s.target.name: fields.get(s.value.attr)
        for s in statements
        if isinstance(s, ir.Assign) and getattr(s.value, "op", None) == "getattr"
    }
    for statement in statements:
        reads = getattr(getattr(statement, "value", None), "op", None) in (
            "getitem",
            "static_getitem",
        )
        if reads or isinstance(statement, ir.SetItem | ir.StaticSetItem):
            indexed = statement.value.value if reads else statement.target
            if isinstance(kinds[indexed.name], types.NumpyFlatType):
                raise TypeError(
                    f"{statement.loc.short()}: an index of .flat cannot be checked: use .ravel()"
                )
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


def compile_checked(
    make: Callable[[Callable[[Any], Any]], Any], fields: Sequence[Field], noun: str, advice: str
) -> Any:
    """The `numba.cfunc` that `make` gives. Its argument compiles one of the user's functions."""
    theirs: list[Any] = []

    def checked(function: Any) -> Any:
        theirs.append(numba.njit(function, boundscheck=True, forceinline=True))
        return theirs[-1]

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NumbaWarning)
            compiled = make(checked)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise TypeError(
            f"Numba cannot compile the {noun}: {_cause(error)}. Keep to numbers, tuples, NumPy "
            f"arrays, math and plain functions, and {advice}"
        ) from error
    except KeyError as error:  # Numba's answer to reading a field that a record lacks
        names = ", ".join(each.name for each in fields)
        raise TypeError(
            f"the {noun} reads {error}, but has only {names}: use or declare one"
        ) from None
    if _GLOBAL_GENERATORS.search(compiled.inspect_llvm()):
        raise ValueError(
            f"the {noun} calls np.random or random, so no seed could reproduce or resume it: "
            "draw from its argument rng, which has the method names of NumPy's Generator"
        )
    for function in theirs:
        for version in function.overloads.values():
            _check_statements(fields, version)
    return compiled
