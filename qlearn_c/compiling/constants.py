"""The values that a user's function can read from outside itself, as copies that pickle by value.

Only the kinds listed in `copy_of` are copied and described. Any other value is `Unknown`: the
compiler gets a stand-in that it cannot use, so such a value never changes what compiled code does.
"""

from __future__ import annotations

import collections
import enum
import functools
import hashlib
import importlib
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

Wrap = Callable[[Any], Any] | None
"""The function that compiles a user's function, or None to leave it uncompiled."""

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_MIXINS = {"int": int, "float": float, "str": str}


class Constant:
    """A value as it was at one moment. `parts` are plain data, arrays and other constants."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    def build(self, wrap: Wrap) -> object:
        """Returns a value that behaves as the original did."""
        return self.parts[0]

    def describe(self, with_code: bool) -> object:
        """Returns plain data that differs whenever the built values would."""
        return type(self).__name__, _describe(self.parts, with_code)


def _describe(part: object, with_code: bool) -> object:
    if isinstance(part, Constant):
        return part.describe(with_code)
    if isinstance(part, tuple):
        return [_describe(each, with_code) for each in part]
    if isinstance(part, np.ndarray | np.generic):
        contents = hashlib.sha256(part.tobytes()).hexdigest()
        return isinstance(part, np.generic), str(part.dtype), part.shape, contents
    return repr(part)


class ListAsArray(np.ndarray[Any, Any]):
    """An array that stands for a list of numbers, since Numba takes no global list."""


class _Array(Constant):
    def build(self, wrap: Wrap) -> object:
        array, was_list = self.parts
        view = array.view(ListAsArray if was_list and wrap else np.ndarray)
        view.flags.writeable = False  # as it is once compiled
        return view


class _Tuple(Constant):
    def build(self, wrap: Wrap) -> object:
        return tuple(each.build(wrap) for each in self.parts)


class _Instance(Constant):
    """A named tuple or an enum's member: its class, and the arguments that give it."""

    def build(self, wrap: Wrap) -> object:
        kind, arguments = self.parts
        return kind.build(wrap)(*arguments.build(wrap))


_CLASSES: dict[str, type] = {}
"""The classes made so far, so that all of a simulator's functions see one and the same class."""


class _Class(Constant):
    def build(self, wrap: Wrap) -> object:
        if (key := repr(self.describe(True))) not in _CLASSES:
            _CLASSES.setdefault(key, self.make(wrap))
        return _CLASSES[key]

    def make(self, wrap: Wrap) -> Any:
        raise NotImplementedError


class _NamedTuple(_Class):
    def make(self, wrap: Wrap) -> Any:
        name, fields, defaults = self.parts
        return collections.namedtuple(name, fields, rename=True, defaults=defaults.build(wrap))


class _Enum(_Class):
    def make(self, wrap: Wrap) -> Any:
        name, mixin, members = self.parts
        base: Any = enum.IntEnum if mixin == "int" else enum.Enum
        return base(name, members.build(wrap), type=None if mixin == "int" else _MIXINS.get(mixin))


class _Exception(_Class):
    def make(self, wrap: Wrap) -> Any:
        return type(self.parts[0], (Exception,), {})


class _Library(Constant):
    """A function or a class of NumPy, Numba or the standard library, by its module and name."""

    def build(self, wrap: Wrap) -> object:
        return getattr(importlib.import_module(self.parts[0]), self.parts[1])

    def describe(self, with_code: bool) -> object:
        """Private modules are renamed from one version to the next, so they are left out."""
        package, *inner = self.parts[0].split(".")
        return package.lstrip("_"), [n for n in inner if n in ("linalg", "random")], self.parts[1]


class Module(Constant):
    """A module's name, whether it is a library's, and the attributes that the code reads."""

    def build(self, wrap: Wrap) -> object:
        name, from_library, attributes = self.parts
        if from_library:
            return importlib.import_module(name)
        module = types.ModuleType(name)
        vars(module).update({key: value.build(wrap) for key, value in attributes})
        return module


class _Unusable:
    """Numba has no type for it, and cannot settle a condition with it either."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError(
            f"the code reads a {type(self).__name__} from outside, which Numba cannot compile: "
            "keep to numbers, tuples, NumPy arrays, math and plain functions"
        )

    __bool__ = __eq__ = __ne__ = _refuse
    __hash__ = object.__hash__


class Unknown(Constant):
    """Any other value. Uncompiled code in this process still sees the value itself."""

    def __init__(self, type_name: str, *value: Any) -> None:
        super().__init__(type_name)
        self._value = value

    def __reduce__(self) -> tuple[object, ...]:
        return Unknown, self.parts

    def build(self, wrap: Wrap) -> object:
        if self._value and wrap is None:
            return self._value[0]
        return type(self.parts[0], (_Unusable,), {"__module__": "builtins"})()


@functools.cache
def is_library(module: object) -> bool:
    """Returns whether the module of that name is NumPy's, Numba's or the standard library's."""
    package = str(module).partition(".")[0]
    if package in sys.stdlib_module_names:  # unless the user has a file of the same name
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
    return package in ("numpy", "numba")


def _from_library(value: object) -> _Library | None:
    is_numba_type = type(value).__module__.startswith("numba.core.types")
    name = str(value) if is_numba_type else getattr(value, "__name__", None)
    for module in (getattr(value, "__module__", None), "numpy", "numba", "numpy.random", "random"):
        if is_library(module) and vars(sys.modules.get(str(module), sys)).get(str(name)) is value:
            return _Library(module, name)
    return None


def _array(value: object) -> _Array | None:
    try:
        array = np.array(value, order="C")  # Numba compiles by the order, which no digest has.
    except ValueError:  # a list with rows of unequal length
        return None
    if isinstance(value, list):
        return _Array(array, True) if array.size and array.dtype.kind in "biuf" else None
    return None if array.dtype.hasobject else _Array(array, False)


def _class(kind: type, copy: Callable[[object], Constant]) -> Constant | None:
    if issubclass(kind, enum.Enum):
        mixin = next((name for name, each in _MIXINS.items() if issubclass(kind, each)), None)
        members = tuple((name, member.value) for name, member in kind.__members__.items())
        return _Enum(kind.__name__, mixin, copy(members))
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        named: Any = kind
        return _NamedTuple(kind.__name__, named._fields, copy(named.__new__.__defaults__ or ()))
    return _Exception(kind.__name__) if issubclass(kind, Exception) else None


def copy_of(value: object, copy: Callable[[object], Constant]) -> Constant:
    """Copies a value that is no module and no user's function. `copy` copies the values in it."""
    found: Constant | None = None
    if type(value) in _PLAIN or isinstance(value, np.dtype):
        found = Constant(value)
    elif isinstance(value, np.generic):
        found = None if value.dtype.hasobject else Constant(value.copy())
    elif isinstance(value, list | np.ndarray) and not hasattr(value, "mask"):
        found = _array(value)
    elif type(value) is tuple:
        found = _Tuple(*map(copy, value))
    elif isinstance(value, enum.IntFlag):  # a union of flags is none of the members
        found = Constant(int(value))
    elif isinstance(value, enum.Enum):
        found = _Instance(copy(type(value)), copy((value.value,)))
    elif isinstance(value, tuple) and hasattr(value, "_make"):
        found = _Instance(copy(type(value)), copy(tuple(value)))
    elif callable(value):
        found = _from_library(value) or (_class(value, copy) if isinstance(value, type) else None)
    return found or Unknown(type(value).__name__, value)
