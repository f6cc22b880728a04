"""Giving a sparse table more slots."""

from __future__ import annotations

import contextlib
import math
import mmap
from dataclasses import replace
from typing import Any

import numpy as np

from .._support import checks, machine
from .._support.native import Array, lib, padded
from .arrays import bytes_per_run
from .shapes import Shapes

_MAPPED_FROM = 2**17
_DOUBLED_UP_TO = 2**17
"""A larger table grows by half, which wastes less."""


def _most_slots(shapes: Shapes) -> int:
    cells = min(checks.MAX_PAIRS, 2**30 // shapes.problem.members)
    return min(checks.MAX_STATES, cells // shapes.table[1])


def is_crowded(shapes: Shapes, met: int) -> bool:
    """A table grows ahead of need, since a run that is nearly full has to look at every step."""
    spare = 2 if shapes.slots >= _most_slots(shapes) else 64 + shapes.slots // 16
    return met + spare >= shapes.slots


def enlarged(shapes: Shapes, runs: int, met: int) -> Shapes:
    """Returns the next size, or refuses. The old arrays and the new must fit side by side."""
    slots = shapes.slots
    larger = replace(
        shapes, slots=min(slots + slots // (1 + (slots > _DOUBLED_UP_TO)), _most_slots(shapes))
    )
    size, usable = runs * (bytes_per_run(shapes) + bytes_per_run(larger)), machine.memory()
    if larger.slots > slots and size <= usable:
        return larger
    cause = (
        f"a table takes no more than {slots:,}"
        if larger.slots <= slots
        else f"more would need {size / 2**30:,.1f} of the {usable / 2**30:,.1f} GiB available"
    )
    kept = " The work so far is this error's .result." * shapes.problem.has_environment
    raise MemoryError(
        f"the sparse table has met {met:,} states, and {cause}: use fewer steps or runs, or leave "
        f"variables out of the state.{kept}"
    )


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Large ones come straight from the system, since malloc would keep the memory of the last."""
    size = math.prod(shape)
    if dtype.hasobject or size * dtype.itemsize < _MAPPED_FROM:
        return padded(shape, dtype)
    try:
        memory = mmap.mmap(-1, (size + lib.QL_PADDING) * dtype.itemsize, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(
            f"the sparse table cannot grow ({error}): use fewer steps or runs"
        ) from None
    with contextlib.suppress(AttributeError, OSError):  # Large pages make random reads faster.
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype, size).reshape(shape)


def carry_over(old: Array, new: Array) -> None:
    """Copies an array into a longer one of zeros. Its new slots are like its last, which is unused.

    Zeros are not written, so that the system need not provide that memory yet.
    """
    (axis,) = [k for k, length in enumerate(old.shape) if length != new.shape[k]]
    before = (slice(None),) * axis
    new[(*before, slice(old.shape[axis]))] = old
    if not old.dtype.hasobject and any((last := old[(*before, slice(-1, None))]).tobytes()):
        new[(*before, slice(old.shape[axis], None))] = last
