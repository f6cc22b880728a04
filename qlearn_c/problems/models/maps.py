"""Reading a text map, as people type it or a spreadsheet saves it."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..._support.files import PathLike
from ..._support.native import Array

MAX_CELLS = 2**24
MAX_CHARACTERS = 2**26

_LEGEND = "S start, . or F floor, H hole, G goal, # wall"
_FOREIGN = re.compile(r"""[^SFHGsfhg.#\s,;"']""")
_GAPS = re.compile(r"""[\s,;"']+""")
_CELL = re.compile(r"[SFHGsfhg.#]")
_RUN = re.compile(r"[SFHGsfhg.#]{2}")
_EMPTY_CELL = re.compile(r"""[,;][\s"']*[,;]|\t[ "']*\t""")
_FILE_NAME = re.compile(r"\S+\.(txt|csv|tsv|map)")
_LINE = re.compile(r"\r\n?|\n")


def read_text(path: PathLike) -> str:
    try:
        with open(path, encoding="utf-8") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise ValueError("this is not UTF-8 text: save the map as UTF-8") from None


def _as_text(rows: Any) -> str:
    """Converts FrozenLake's `desc`, which is a list of strings or an array of single bytes."""
    try:
        return "\n".join("".join(np.asarray(row).astype(str).ravel()) for row in rows)
    except TypeError:
        raise TypeError(
            f"a map must be text or a list of rows, got {type(rows).__name__}: "
            "for a file, use read_map"
        ) from None


class NotAMap(ValueError):
    """The text has a character that no map has."""


def _fault(
    number: int, index: int, message: str, kind: type[ValueError] = ValueError
) -> ValueError:
    return kind(f"line {number}, column {index + 1}: {message}")


def _cells_of(line: str, number: int) -> tuple[str, int]:
    """A line's letters, and how many empty spreadsheet cells come before them."""
    if foreign := _FOREIGN.search(line):
        raise _fault(
            number,
            foreign.start(),
            f"{foreign[0]!r} is not a map letter ({_LEGEND}); "
            + (
                "for a file, use read_map"
                if _FILE_NAME.fullmatch(line)
                else "remove any title or comment"
            ),
            NotAMap,
        )
    first = _CELL.search(line)
    if not first:
        return "", 0
    letters = _GAPS.sub("", line)
    start, end = first.start(), line.rindex(letters[-1]) + 1
    if end - start > len(letters):
        if empty := _EMPTY_CELL.search(line, start, end):
            raise _fault(number, empty.start() + 1, "a cell is empty: write . for floor")
        if run := _RUN.search(line):
            raise _fault(
                number,
                run.start(),
                "some cells are parted and some not: write . for floor, one row a line, and "
                "part all cells or none",
            )
    return letters, line.count(",", 0, start) + line.count(";", 0, start)


def parse(text: object) -> Array:
    """The map as a (height, width) array of the bytes `S`, `.`, `H`, `G` and `#`."""
    if not isinstance(text, str):
        text = _as_text(text)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a map may have up to {MAX_CHARACTERS:,} characters: use a smaller one")

    rows: list[str] = []
    top = margin = 0
    for number, line in enumerate(_LINE.split(text.removeprefix("\ufeff")), 1):
        letters, blanks = _cells_of(line, number) if line else ("", 0)
        if not letters:
            continue
        if not rows:
            top, margin = number, blanks
        elif len(letters) != (width := len(rows[0])):
            ends = [cell.end() for cell in _CELL.finditer(line)]
            raise _fault(
                number,
                ends[width] - 1 if len(letters) > width else ends[-1],
                f"this row has {len(letters)} cells and line {top} has {width}: make them equal",
            )
        elif blanks != margin:
            raise _fault(
                number if blanks > margin else top, 0, "a cell is empty: write . for floor"
            )
        rows.append(letters)
        if len(rows) * len(letters) > MAX_CELLS:
            raise ValueError(f"a map may have up to {MAX_CELLS:,} cells: use a smaller one")
    if not rows:
        raise ValueError(f"the map is empty: draw it with {_LEGEND}")
    flat = "".join(rows).upper().replace("F", ".").encode()
    return np.frombuffer(flat, "S1").reshape(len(rows), -1)
