"""Rows and plain data, as the text of a CSV or a JSON file."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def _plain(value: object) -> Any:
    """Strict JSON has no NaN or infinity, and a CSV cell is better empty than `nan`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: object) -> Any:
    """A spreadsheet would take some text for a formula, unless a quote goes before it."""
    if (value := _plain(value)) is None or isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if text.lstrip()[:1] in tuple("=+-@") else text


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, rows[0]))
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue()


def json_text(data: object) -> str:
    return f"{json.dumps(_plain(data), default=str)}\n"
