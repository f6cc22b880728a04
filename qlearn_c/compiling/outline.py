"""The description by which the files of release 0.2.0 know a user's function.

It misses some edits, so it serves only to recognise the code of those files. It must not change.
"""

from __future__ import annotations

import contextlib
import enum
import types
from typing import Any

import numpy as np

from .bytecode import instructions, reads_of

_DATA = (int, float, complex, str, bytes, tuple, np.ndarray, np.generic)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, enum.EnumMeta):
        return repr(dict(value.__members__))
    return repr(value) if isinstance(value, _DATA) else getattr(value, "__name__", None)


def outline_of(function: Any) -> object:
    function = getattr(function, "py_func", function)
    reads, scope = reads_of(function.__code__), function.__globals__

    def outline(value: object) -> object:
        inner = getattr(value, "py_func", value)
        package = str(getattr(inner, "__module__", "")).partition(".")[0]
        if isinstance(inner, types.FunctionType) and package not in ("numpy", "numba", "random"):
            return outline_of(inner)
        if isinstance(value, types.ModuleType):
            found = ((name, vars(value).get(name)) for name in sorted(reads.attributes))
            return value.__name__, [(n, _plain(v)) for n, v in found if isinstance(v, _DATA)]
        with contextlib.suppress(ValueError):
            if isinstance(value, list) and (array := np.array(value)).size:
                return _plain(array if array.dtype.kind in "biuf" else value)
        return _plain(value)

    return (
        [(step.opname, _plain(step.argval)) for step in instructions(function.__code__)],
        [
            list(map(outline, function.__defaults__ or ())),
            [outline(cell.cell_contents) for cell in function.__closure__ or ()],
            *(outline(scope[name]) for name in reads.globals if name in scope),
        ],
    )
