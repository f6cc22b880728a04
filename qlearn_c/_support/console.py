"""Text that the standard output can show, whatever its encoding."""

from __future__ import annotations

import codecs
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., str])

_PLAIN = dict(zip("←↑→↓↖↗↘↙×−′", "<^>v7931x-'", strict=True))
"""The diagonals are as on a numeric keypad."""
_PLAIN |= {"…": "...", "±": "+/-", "α": "alpha", "γ": "gamma", "ε": "epsilon", "λ": "lambda"}


def _spell(error: Any) -> tuple[str, int]:
    lacking = error.object[error.start : error.end]
    return "".join(_PLAIN.get(each) or ascii(each)[1:-1] for each in lacking), error.end


codecs.register_error("qlearn_c.plain", _spell)


def printable(method: Method) -> Method:
    """Spells in ASCII what the encoding lacks, as a redirected output's on Windows does arrows."""

    @functools.wraps(method)
    def wrapper(*arguments: object) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return method(*arguments).encode(encoding, "qlearn_c.plain").decode(encoding)

    return cast(Method, wrapper)
