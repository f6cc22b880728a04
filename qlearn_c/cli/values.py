"""The values of the command line's arguments: numbers, schedules, and names in Python files."""

from __future__ import annotations

import functools
import json
import os
import runpy
import sys
import traceback
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from ..settings.features import Sparse, Tiles
from ..settings.rule import Rule
from ..settings.schedules import article_schedule, decay, exponential, linear, visits

_SCHEDULES: dict[str, Callable[..., object]] = {
    "linear": linear,
    "exponential": exponential,
    "decay": decay,
    "article": article_schedule,
    "visits": visits,
}
_WORDS = dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(["false", "no", "off"], False)


def number(text: str) -> float:
    try:
        return int(text)
    except ValueError:
        return float(text)


def schedule(text: str) -> object:
    """A number, or a schedule's name and arguments parted by colons."""
    name, *parts = text.split(":")
    try:
        if name == "array":
            return [float(part) for part in parts]
        if name not in _SCHEDULES:
            return float(text)
        pairs = (part.partition("=") for part in parts if "=" in part)
        named = {key: value if key == "unit" else number(value) for key, _, value in pairs}
        return _SCHEDULES[name](*(float(part) for part in parts if "=" not in part), **named)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(
            f"expected a number or a schedule such as linear:1:0.1, got {text!r} ({error})"
        ) from None


def tiles(text: str) -> Tiles | Sparse | str:
    if text.lower() in ("sparse", "dense"):
        return Sparse() if text.lower() == "sparse" else "dense"
    try:
        return Tiles(*(number(part) for part in text.split(":")))  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(
            f"expected TILINGS:TILES, sparse or dense, got {text!r} ({error})"
        ) from None


def literal(text: str) -> object:
    if text.lower() in (*_WORDS, "none"):  # as text, even "no" would count as true
        return _WORDS.get(text.lower())
    try:
        return json.loads(text)
    except ValueError:
        return text


def policy(text: str) -> object:
    return literal(f"[{text}]" if "," in text and not text.startswith("[") else text)


def option(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    return name, literal(value)


def python_file(text: object) -> str | None:
    """The FILE.py of FILE.py:NAME."""
    if not isinstance(text, str):
        return None
    path = text if text.endswith(".py") else text.rpartition(":")[0]
    return path if path.endswith(".py") else None


@functools.cache
def _names_in(path: str) -> dict[str, object]:
    """Runs the file once. As under `python FILE`, it can import the files beside it."""
    sys.path.insert(0, os.path.dirname(path))
    try:
        return runpy.run_path(path)
    except Exception as error:
        frames = [
            each for each in traceback.extract_tb(error.__traceback__) if each.filename == path
        ]
        if not frames and isinstance(error, OSError):
            raise
        line = f", line {frames[-1].lineno}" if frames else ""
        raise ValueError(f"{path}{line}: {type(error).__name__}: {error}") from None


def defined(text: str) -> Any:
    """What FILE.py:NAME stands for."""
    path = python_file(text) or text
    name, names = text[len(path) + 1 :], _names_in(os.path.realpath(path))
    if name not in names:
        known = ", ".join(each for each in names if not each.startswith("_")) or "nothing"
        raise ValueError(f"write {path}:NAME, with a name that the file defines: it has {known}")
    return names[name]


def setting(name: str, value: Any) -> Any:
    """The value itself, or the rule or policy that it names in a Python file."""
    if not python_file(value):
        return value
    found = defined(value)
    return Rule(found) if name.endswith("algorithm") and not isinstance(found, Rule) else found


PARSERS: dict[str, Callable[[str], Any]] = {
    "count": number,
    "real": float,
    "name": str,
    "names": str,
    "schedule": schedule,
    "tiles": tiles,
    "flag": literal,
    "word": literal,
    "strategy": policy,
}
"""The parser of each kind of option."""
