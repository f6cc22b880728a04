"""A user's function with all that it refers to, as it was at one moment.

Numba takes globals for constants. A snapshot makes that hold everywhere: compiled, uncompiled, in
another process, and in the digest by which a changed simulator is known.
"""

from __future__ import annotations

import builtins
import copy
import dis
import enum
import hashlib
import importlib
import marshal
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


class _Module(NamedTuple):
    name: str


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _is_users(function: Any) -> bool:
    """NumPy's and the standard library's functions are Numba's to compile, or to refuse."""
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return isinstance(function, types.FunctionType) and package not in ("numpy", "numba", "random")


class Snapshot:
    def __init__(self, function: Any, callers: tuple[Any, ...] = ()) -> None:
        function = getattr(function, "py_func", function)  # Numba's own would check no index
        if function in callers:
            raise ValueError(f"{function.__name__} calls itself, which could crash: use a loop")
        self._callers = (*callers, function)
        code = function.__code__
        self.name, self.arguments, self._code = (
            function.__name__,
            code.co_argcount,
            marshal.dumps(code),
        )
        self._defaults = tuple(map(self._capture, function.__defaults__ or ()))
        self._closure = tuple(self._capture(c.cell_contents) for c in function.__closure__ or ())
        steps = [step for each in _codes(code) for step in dis.get_instructions(each)]
        used = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        self._attributes = {s.argval for s in steps if s.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        scope = function.__globals__
        self._globals = {name: self._capture(scope[name]) for name in sorted(used & scope.keys())}
        del self._callers

    def _capture(self, value: Any) -> Any:
        if _is_users(getattr(value, "py_func", value)):
            return Snapshot(value, self._callers)
        if isinstance(value, types.ModuleType):
            return _Module(value.__name__)
        if isinstance(value, list) and np.asarray(value, object).size:  # Numba takes no global list
            try:
                if (array := np.array(value)).dtype.kind in "biuf":
                    return array
            except ValueError:
                pass
        return copy.copy(value) if isinstance(value, np.ndarray) else value

    def build(self, wrap: Callable[[Any], Any] = lambda function: function) -> Any:
        """The function again, with `wrap` around it and each function that it calls."""

        def restore(value: Any) -> Any:
            if isinstance(value, Snapshot):
                return value.build(wrap)
            if isinstance(value, np.ndarray):
                value = value.view()
                value.flags.writeable = False  # as it is once compiled
            return importlib.import_module(value.name) if isinstance(value, _Module) else value

        scope = {name: restore(value) for name, value in self._globals.items()}
        cells = tuple(types.CellType(restore(value)) for value in self._closure)
        defaults = tuple(map(restore, self._defaults)) or None
        scope |= {"__name__": "simulator", "__builtins__": builtins}  # NumPy's C imports by these
        return wrap(
            types.FunctionType(marshal.loads(self._code), scope, self.name, defaults, cells)
        )

    def describe(self) -> Any:
        """All that decides what it does, and not its file, line numbers or docstring."""

        def plain(value: Any) -> Any:
            if isinstance(value, Snapshot):
                return value.describe()
            if isinstance(value, _Module):  # such as the user's own, with constants in it
                module = vars(importlib.import_module(value.name))
                found = ((name, module.get(name)) for name in sorted(self._attributes))
                return value.name, [(n, plain(v)) for n, v in found if isinstance(v, _DATA)]
            if isinstance(value, np.ndarray):
                return value.dtype.str, value.shape, value.tobytes()
            if isinstance(value, tuple):
                return list(map(plain, value))
            if isinstance(value, frozenset):
                return sorted(map(repr, value))
            if isinstance(value, enum.EnumMeta):
                return repr(dict(value.__members__))
            return repr(value) if isinstance(value, _DATA) else getattr(value, "__name__", None)

        return (
            [
                (step.opname, plain(step.argval))
                for code in _codes(marshal.loads(self._code))
                for step in dis.get_instructions(code)
            ],
            plain((self._defaults, self._closure, *self._globals.values())),
        )


_DATA = (int, float, complex, str, bytes, tuple, np.ndarray, np.generic)


def snapshot_of(name: str, function: Any, *signatures: str) -> Snapshot:
    plain = getattr(function, "py_func", function)
    counts = [each.count(",") + 1 for each in signatures]
    if isinstance(plain, types.FunctionType):
        most = plain.__code__.co_argcount
        least = most - len(plain.__defaults__ or ()) * (name != "mask")
        if any(least <= count <= most for count in counts):
            return Snapshot(plain)
    forms = " or ".join(f"def {name}({each})" for each in signatures)
    raise TypeError(f"{name} must be a plain function, {forms}, got {function!r}")


def digest_of(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
