"""`load`."""

from __future__ import annotations

from typing import TypeVar

from .._support import checks
from .._support.files import PathLike
from ..studies.study import Study
from ..training.result import Result
from . import archive

_KINDS: dict[str, type[Result] | type[Study]] = {"result": Result, "study": Study}

Kind = TypeVar("Kind", Result, Study)


def load(path: PathLike) -> Result | Study:
    """Reads a saved result or study, or a checkpoint. Nothing in the file is ever executed."""
    with archive.reading(path) as (header, arrays):
        return _KINDS[checks.one_of("kind", header["kind"], _KINDS)]._unpack(header, arrays)


def load_as(kind: type[Kind], path: PathLike) -> Kind:
    if not isinstance(stored := load(path), kind):
        raise ValueError(
            f"{path} holds a {type(stored).__name__}, not a {kind.__name__}: use another path"
        )
    return stored
