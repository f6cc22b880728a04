"""The container: an uncompressed `.npz` of arrays, one of which is a JSON header."""

from __future__ import annotations

import contextlib
import json
import math
import os
import tokenize
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .._support.files import PathLike, replacing
from .._support.native import Array

FORMAT = 1
_MARK = "qlearn_c"
_MAX_HEADER = 2**28

Header = dict[str, Any]
Arrays = dict[str, Array]

# All that zipfile, NumPy, json and our own checks raise when the bytes are not as written.
_DAMAGE = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class _Newer(Exception):
    pass


def write(path: PathLike, kind: str, header: Header, arrays: Arrays) -> None:
    text = json.dumps({"format": FORMAT, "kind": kind, **header})
    members: dict[str, Any] = {_MARK: np.array(text.encode()), **arrays}
    with replacing(path) as file:
        np.savez(file, **members)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """Believes an array's header only as far as the file has bytes to back it."""
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) != (1, 0):
            raise ValueError(f"{member.filename} is not a plain array")
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        size = math.prod(shape) * dtype.itemsize
        if fortran or not dtype.itemsize or size != member.file_size - file.tell():
            raise ValueError(f"{member.filename} does not hold the array that it announces")
        file.seek(0)
        return np.asarray(np.lib.format.read_array(file, allow_pickle=False))


def _read(file: BinaryIO) -> tuple[Header, Arrays]:
    with zipfile.ZipFile(file) as archive:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        if _MARK not in members:
            raise ValueError("it has no qlearn_c header")
        if any(each.compress_type != zipfile.ZIP_STORED for each in members.values()):
            raise ValueError("it has been compressed: save its arrays again with numpy.savez")
        if sum(each.file_size for each in members.values()) > os.fstat(file.fileno()).st_size:
            raise ValueError("it announces more data than it holds")
        if members[_MARK].file_size > _MAX_HEADER:
            raise ValueError(f"its header is over {_MAX_HEADER:,} bytes")
        header = json.loads(_read_array(archive, members.pop(_MARK)).item())
        if header["format"] > FORMAT:
            raise _Newer(header["format"])
        return header, {name: _read_array(archive, each) for name, each in members.items()}


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[tuple[Header, Arrays]]:
    """Yields a file's contents. Whatever goes wrong in making sense of them blames the file."""
    with open(path, "rb") as file:
        try:
            yield _read(file)
        except _Newer as error:
            raise ValueError(
                f"{path} has format {error}, newer than this version's {FORMAT}: upgrade qlearn_c"
            ) from None
        except _DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is cut short, damaged, or not a qlearn_c file: {cause}"
            ) from error


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}{name}": array for name, array in arrays.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `under`."""
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}


def take(arrays: Arrays, name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    array = arrays[name]
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"{name} should be {dtype} of shape {shape}, not {array.shape}")
    return array
