"""Plain data to JSON and back, with the tuples, arrays and keys that JSON alone would change."""

from __future__ import annotations

from typing import Any

import numpy as np


def encode(value: object) -> object:
    """Raises TypeError for anything but numbers, text, arrays and containers of those."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUS":
        cells = value.astype(str) if value.dtype.kind == "S" else value
        return {"array": cells.tolist(), "dtype": value.dtype.str}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = list(map(encode, value))
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, frozenset):
        return {"set": sorted(map(encode, value), key=repr)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(
        f"{value!r} cannot be saved: use numbers, text, arrays, tuples, lists and dicts"
    )


def label(value: object) -> object:
    """A label as a file keeps it: what is no number, text or tuple of those becomes its text."""
    if isinstance(value, tuple):
        return tuple(map(label, value))
    if isinstance(value, frozenset):
        return f"{{{', '.join(sorted(map(repr, value)))}}}"
    return value if type(value) in (int, float, bool, str, bytes, type(None)) else str(value)


def _decode(value: object) -> Any:
    if isinstance(value, list):
        return list(map(_decode, value))
    if not isinstance(value, dict):
        return value
    if "array" in value:
        if np.dtype(value["dtype"]).itemsize > 2**16:
            raise ValueError("its items are too long")
        return np.array(value["array"], value["dtype"])
    if "dict" in value:
        return dict(_decode(value["dict"]))
    if "set" in value:
        return frozenset(_decode(value["set"]))
    return bytes.fromhex(value["bytes"]) if "bytes" in value else tuple(_decode(value["tuple"]))


def decode(value: object) -> Any:
    try:
        return _decode(value)
    except (ArithmeticError, LookupError, RecursionError, SyntaxError, TypeError, ValueError):
        raise ValueError(f"{str(value)[:80]} is not plain data") from None
