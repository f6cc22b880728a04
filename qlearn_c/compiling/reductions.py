"""The largest and the least of a row. Importing this needs Numba.

Numba's own reshape the array first, which takes longer than all the rest of a rule's update.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload


def _reduction(beats: Any, usual: Any) -> Any:
    """Returns a function for compiled code, which gives what `usual` gives."""

    def of_row(row: Any) -> Any:
        if not len(row):
            raise ValueError("the row is empty")
        best, unordered = row[0], False
        for k in range(np.uint64(len(row))):
            best, unordered = (
                row[k] if beats(row[k], best) else best,
                unordered | (row[k] != row[k]),
            )
        return row.dtype.type(np.nan) if unordered else best

    def reduce(row: Any) -> Any:
        return usual(row)

    def select(row: Any) -> Any:
        floats = isinstance(row, types.Array) and isinstance(row.dtype, types.Float)
        return of_row if floats and row.ndim == 1 else reduce

    overload(reduce, jit_options={"forceinline": True}, strict=False)(select)
    return reduce


BY_METHOD = {"max": _reduction(operator.gt, np.max), "min": _reduction(operator.lt, np.min)}
BY_FUNCTION = [(getattr(np, start + n), f) for n, f in BY_METHOD.items() for start in ("", "a")]
