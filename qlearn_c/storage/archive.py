"""The container: an uncompressed `.npz` of arrays, one of which is a JSON header."""

from __future__ import annotations

import contextlib
import dis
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

FORMAT = 2
_MARK = "qlearn_c"
_MAX_HEADER = 2**28

Header = dict[str, Any]
Arrays = dict[str, Array]

# All that zipfile, NumPy and json raise when the bytes are not as written.
_UNREADABLE = (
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


def as_written(header: Header) -> object:
    """The header as a file would give it back."""
    return json.loads(json.dumps(header))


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


def _read(file: BinaryIO) -> tuple[Any, Arrays]:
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
        return header, {name: _read_array(archive, each) for name, each in members.items()}


def _damaged(path: PathLike, error: Exception) -> ValueError:
    return ValueError(f"{path} is cut short, damaged, or not a qlearn_c file: {error}")


def _is_refusal(error: Exception) -> bool:
    """Whether a `raise` of this package made it, and not an operation that went wrong."""
    last: Any = error.__traceback__
    while last.tb_next is not None:
        last = last.tb_next
    frame = last.tb_frame
    raised = dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return raised and str(frame.f_globals.get("__name__")).startswith(f"{_MARK}.")


@contextlib.contextmanager
def reading(path: PathLike) -> Iterator[tuple[Header, Arrays]]:
    """Yields a file's contents. A check that refuses them blames the file; a bug does not."""
    with open(path, "rb") as file:
        try:
            header, arrays = _read(file)
        except _UNREADABLE as error:
            raise _damaged(path, error) from error
    try:
        version = field(header, "format", int)
        if version <= FORMAT:
            yield header, arrays
            return
    except (TypeError, ValueError) as error:
        if _is_refusal(error):
            raise _damaged(path, error) from error
        raise
    raise ValueError(
        f"{path} has format {version}, newer than this version's {FORMAT}: upgrade qlearn_c"
    )


def field(header: object, name: str, kind: Any = object) -> Any:
    """An entry of the header, or of a dict within it."""
    if not isinstance(header, dict) or name not in header:
        raise ValueError(f"its header lacks {name!r}")
    if not isinstance(header[name], kind):
        raise ValueError(f"its header's {name!r} cannot be {str(header[name])[:80]}")
    return header[name]


def take(arrays: Arrays, name: str, shape: tuple[int | None, ...] | None, dtype: Any) -> Array:
    """The array of that name. None in the shape, or for it, allows any size."""
    if name not in arrays:
        raise ValueError(f"it lacks the array {name!r}")
    array = arrays[name]
    fits = shape is None or (
        array.ndim == len(shape)
        and all(size in (None, has) for size, has in zip(shape, array.shape, strict=True))
    )
    if not fits or array.dtype != dtype:
        raise ValueError(
            f"{name} should be {np.dtype(dtype)} of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    return array


def require(sound: Any, otherwise: str) -> None:
    if not np.all(sound):
        raise ValueError(otherwise)
