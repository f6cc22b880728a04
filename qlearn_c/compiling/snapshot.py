"""A user's function with all that it reads, as it was at one moment.

Numba takes globals for constants. A snapshot makes that hold everywhere: compiled, uncompiled, in
another process, and in the digest by which changed code is known.
"""

from __future__ import annotations

import builtins
import hashlib
import marshal
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from .bytecode import ITSELF, Paths, describe_code, reads_of
from .constants import Constant, Module, Wrap, copy_of, is_library

MODULE_NAME = "simulator"
"""The `__name__` in a built function's globals."""

_DATA = (int, float, complex, str, tuple, list, np.ndarray, np.generic)


def calling_line() -> tuple[str, int] | None:
    """Returns the file and the line at which the innermost of the user's built functions stands."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != MODULE_NAME:
        frame = frame.f_back
    return frame and (frame.f_code.co_filename, frame.f_lineno)


def codes_in(part: object) -> Iterator[types.CodeType]:
    """Yields the code of each of the user's functions in a snapshot."""
    if isinstance(part, Snapshot):
        yield marshal.loads(part.code)
    for each in part.parts if isinstance(part, Constant) else part if type(part) is tuple else ():
        yield from codes_in(each)


def python_function(value: object) -> Any:
    """Returns the function inside `numba.njit` or `numba.vectorize`, or else the value itself.

    What those have compiled is never used, since it checks no index and keeps old globals.
    """
    if type(value).__module__.startswith("numba.") and not hasattr(value, "gufunc_builder"):
        return getattr(value, "py_func", getattr(value, "__wrapped__", value))
    return value


def _declares_whole_results(decorated: Any) -> bool:
    """Returns whether a signature given to Numba's decorator turns the result into an integer."""
    if python_function(decorated) is decorated:
        return False
    if getattr(decorated, "_frozen", False):
        return all(np.dtype(each[-1]).kind in "iu" for each in decorated.types)
    declared = not getattr(decorated, "_can_compile", True)
    return declared and all("int" in str(s.return_type)[:4] for s in decorated.nopython_signatures)


def _with_whole_result(compiled: object, original: types.FunctionType) -> types.FunctionType:
    """Numba takes no **keywords, so the wrapper is written out with the original's parameters."""
    names = ", ".join(original.__code__.co_varnames[: original.__code__.co_argcount])
    wrapper: types.FunctionType = eval(f"lambda {names}: int(_f({names}))", {"_f": compiled})
    wrapper.__defaults__ = original.__defaults__
    return wrapper


class Snapshot(Constant):
    def __init__(self, function: object, callers: tuple[Any, ...] = ()) -> None:
        self._whole_result, function = _declares_whole_results(function), python_function(function)
        if function in callers:
            raise ValueError(f"{function.__name__} calls itself, which could crash: use a loop")
        code, reads = function.__code__, reads_of(function.__code__)
        self.name, self.arguments = function.__name__, code.co_argcount
        self.code, self._instructions = marshal.dumps(code), describe_code(code)
        copy = _Copier((*callers, function), reads.attributes).copy

        def copy_all(values: dict[str, object]) -> tuple[tuple[str, Constant], ...]:
            return tuple((n, copy(v, reads.paths.get(n, ITSELF))) for n, v in values.items())

        scope = vars(builtins) | function.__globals__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        super().__init__(
            copy_all({name: scope[name] for name in reads.globals if name in scope}),
            copy_all({name: cell.cell_contents for name, cell in cells}),
            copy_all(function.__kwdefaults__ or {}),
            copy(function.__defaults__ or ()),
        )

    def build(self, wrap: Wrap = None) -> Any:
        """Returns the function again, with `wrap` around it and around each one that it calls."""
        scope, closure, keywords = ({n: v.build(wrap) for n, v in each} for each in self.parts[:3])
        function = types.FunctionType(
            marshal.loads(self.code),
            scope | {"__name__": MODULE_NAME, "__builtins__": builtins},  # NumPy imports by these
            self.name,
            self.parts[3].build(wrap) or None,
            tuple(map(types.CellType, closure.values())),
        )
        function.__kwdefaults__ = keywords or None
        wrap = wrap or (lambda unchanged: unchanged)
        return wrap(
            _with_whole_result(wrap(function), function) if self._whole_result else function
        )

    def describe(self, with_code: bool = True) -> object:
        """Without the code, the description is the same in every version of Python."""
        return self._instructions * with_code, self._whole_result, super().describe(with_code)


class _Copier:
    """Copies the values that one function reads."""

    def __init__(self, callers: tuple[object, ...], attributes: frozenset[str]) -> None:
        self._callers, self._attributes = callers, attributes

    def copy(self, value: object, paths: Paths = ITSELF) -> Constant:
        if isinstance(value, types.ModuleType):
            return self._module(value, paths)
        function = python_function(value)
        if isinstance(function, types.FunctionType) and not is_library(
            function.__globals__.get("__name__")
        ):
            return Snapshot(value, self._callers)
        return copy_of(value, self.copy)

    def _module(self, module: types.ModuleType, paths: Paths) -> Module:
        from_library, names = is_library(module.__name__), {path[0] for path in paths if path}
        if () in paths and not from_library:  # it is handed on, so any of its data may be read
            names |= {
                name
                for name, value in vars(module).items()
                if not name.startswith("__")
                and (isinstance(value, _DATA) or (name in self._attributes and callable(value)))
            }
        attributes = []
        for name in sorted(name for name in names if hasattr(module, name)):
            further = frozenset(path[1:] for path in paths if path[:1] == (name,))
            attributes.append((name, self.copy(getattr(module, name), further or ITSELF)))
        return Module(module.__name__, from_library, tuple(attributes))


def snapshot_of(name: str, function: object, *signatures: str) -> Snapshot:
    """Refuses a function that takes the arguments of none of the signatures."""
    plain = python_function(function)
    counts = [each.count(",") + 1 for each in signatures]
    if isinstance(plain, types.FunctionType):
        most = plain.__code__.co_argcount
        least = most - len(plain.__defaults__ or ()) * (name != "mask")
        if any(least <= count <= most for count in counts):
            return Snapshot(plain)
    forms = " or ".join(f"def {name}({each})" for each in signatures)
    raise TypeError(f"{name} must be a plain function, {forms}, got {function!r}")


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
