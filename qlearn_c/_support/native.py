"""The compiled module, and the gate that every array passes on its way to C."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import _qlearn_c
except ModuleNotFoundError as error:
    raise ImportError(
        "qlearn_c's C extension is not built for this Python: run `pip install .` in the checkout"
    ) from error

ffi: Any = _qlearn_c.ffi
lib: Any = _qlearn_c.lib

Array = NDArray[Any]

SLICE = 0.05
"""Seconds that C works before it hands back control."""

_CACHE_LINE = 64

_PRIMITIVES = {
    "float": "f4",
    "double": "f8",
    "uint8_t": "?",
    "uint16_t": "u2",
    "int32_t": "i4",
    "int64_t": "i8",
    "uint32_t": "u4",
    "uint64_t": "u8",
}


@functools.cache
def dtype_of(name: str) -> np.dtype[Any]:
    """The NumPy type with the layout of a C type, read from the compiler."""
    if name == "object":  # Python's own, which C never sees
        return np.dtype(object)
    ctype = ffi.typeof(name)
    if ctype.kind == "array":
        return np.dtype((dtype_of(ctype.item.cname), ctype.length))
    if ctype.kind == "struct":
        fields = [(label, dtype_of(field.type.cname)) for label, field in ctype.fields]
        dtype = np.dtype(fields)
        if dtype.itemsize != ffi.sizeof(ctype):
            raise TypeError(f"{name} has padding, so NumPy cannot view it")
        return dtype
    return np.dtype(np.uintp if ctype.kind == "pointer" else _PRIMITIVES[name])


@functools.cache
def _array_type(name: str) -> object:
    return ffi.typeof(f"{name}[]")


def pointer(name: str, array: Array, size: int | None = None) -> Any:
    """A C pointer to the array's items, of C type `name`. It keeps the array alive."""
    flags = array.flags
    if array.dtype != dtype_of(name) or not flags.aligned:
        raise TypeError(f"expected an aligned array of {dtype_of(name)}, got {array.dtype}")
    if not flags.c_contiguous or (size is not None and array.size != size):
        raise ValueError(f"expected {size} contiguous items, got shape {array.shape}")
    return ffi.from_buffer(_array_type(name), array)


@functools.cache
def _fields_of(name: str) -> dict[str, tuple[tuple[str, ...], str | None]]:
    """Returns each field's path of enclosing members, and the type that it points to, if any.

    It includes the fields of nested structs. Of two with one name, the outer one counts.
    """
    found: dict[str, tuple[tuple[str, ...], str | None]] = {}
    pending: list[tuple[Any, tuple[str, ...]]] = [(ffi.typeof(name), ())]
    for struct, path in pending:
        for label, field in struct.fields:
            kind = field.type.kind
            found.setdefault(label, (path, field.type.item.cname if kind == "pointer" else None))
            pending += [(field.type, (*path, label))] if kind == "struct" else []
    return found


class Struct:
    """A C struct that keeps alive what its pointers point to, which cffi's own do not."""

    def __init__(self, name: str, existing: object = None, /, **fields: object) -> None:
        self.c: Any = existing or ffi.new(f"struct {name} *")
        self.fields = _fields_of(f"struct {name}")
        self.kept: dict[str, object] = {}
        self.set(**fields)

    def set(self, **fields: object) -> None:
        """Takes numbers, arrays, other structs, and None to leave a field as it is."""
        for label, value in fields.items():
            if value is None:
                continue
            (path, target), owner = self.fields[label], self.c
            if target and isinstance(value, np.ndarray):
                value = self.kept[label] = pointer(target, value)
            elif type(value) is not int:
                self.kept[label] = value
                if isinstance(value, Struct):
                    value = value.c if target else value.c[0]
            for member in path:
                owner = getattr(owner, member)
            setattr(owner, label, value)


def succeeded(status: int) -> int:
    """Passes on what a C function returned, unless that reports a failed allocation."""
    if status < 0:
        raise MemoryError("out of memory: free some, or use a smaller problem")
    return status


def padded(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros, followed by the few that C may read past the last of a table's short rows.

    All but small arrays start on a cache line, so that a vector or a row does not straddle two.
    """
    size = math.prod(shape)
    if size < 2048 or np.dtype(dtype).hasobject:
        return np.zeros(size + lib.QL_PADDING, dtype)[:size].reshape(shape)
    itemsize = np.dtype(dtype).itemsize
    block = np.zeros((size + lib.QL_PADDING) * itemsize + _CACHE_LINE, np.uint8)
    first = -block.ctypes.data % _CACHE_LINE
    return np.asarray(block[first : first + size * itemsize].view(dtype).reshape(shape))


def frozen(array: Array) -> Array:
    """A copy that nobody can make writable again, so that a checked index stays checked."""
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}{name}": array for name, array in arrays.items()}


def within(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The inverse of `under`."""
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}
