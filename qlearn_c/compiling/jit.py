"""Compiling a user's functions safely. Importing this needs Numba."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numba import types
from numba.core import config, errors, ir
from numba.core.compiler_lock import global_compiler_lock

from .checking import checked
from .records import Field, cannot_assign

_GLOBAL_GENERATORS = re.compile(r"numba_get_(np|py|internal)_random_state")
_CANNOT_COMPILE = (errors.NumbaError, errors.UnsupportedBytecodeError)
_SWITCHES = {"BOUNDSCHECK": None, "DISABLE_JIT": False}
"""The defaults of NUMBA_BOUNDSCHECK and NUMBA_DISABLE_JIT, on which safe code depends."""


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
    if refusal := re.search(r"rng\.\w+ draws one number.*", text):
        return refusal[0]
    said = [line.strip() for line in text.splitlines() if line.strip()]
    said = [line for line in said if not line.startswith(("Failed in", "During:"))]
    places = re.findall(r'File "(.*?)", line (\d+)', text)
    place = next((f" ({f}, line {n})" for f, n in places if not f.endswith("jit.py")), "")
    return " ".join(said[: 2 if said[0].endswith(":") else 1]) + place


@contextlib.contextmanager
def _default_switches() -> Iterator[None]:
    with global_compiler_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore", errors.NumbaWarning)
        config.reload_config()  # or Numba would read a changed environment within the block
        before = {name: getattr(config, name) for name in _SWITCHES}
        vars(config).update(_SWITCHES)
        try:
            yield
        finally:
            vars(config).update(before)


def compile_checked(
    make: Callable[[Callable[[Any], Any]], Any], fields: Sequence[Field], noun: str, advice: str
) -> Any:
    """The `numba.cfunc` that `make` gives. Its argument compiles one of the user's functions."""
    theirs: list[Any] = []

    def wrap(function: object) -> Any:
        theirs.append(checked(function))
        return theirs[-1]

    try:
        with _default_switches():
            compiled = make(wrap)
    except _CANNOT_COMPILE as error:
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
