"""Taking a batch through its budget, with pauses for whoever is watching."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from enum import Enum

import numpy as np

from .._support.native import SLICE
from .._support.progress import Tick
from .batch import Batch
from .cuda.worker import Gpu
from .stepping import Stepper
from .threads import Threads
from .worker import Worker


def worker_for(batch: Batch, threads: int, backend: str | None) -> Worker:
    if backend == "cuda":
        return Gpu(batch, threads)
    return (Threads if batch.problem.runs_in_c else Stepper)(batch, threads, backend)


class Pause(Enum):
    SLICE = "a slice of time is over"
    OVERDUE = "the runs are apart, but a callback has waited long enough"
    SYNCHRONISED = "all runs are at the end of a segment"


def segments(batch: Batch, worker: Worker, watched: bool) -> Iterator[Pause]:
    """Trains to the budget.

    Unwatched, each run goes straight to the end. Watched, they go in segments that stop at each
    bin edge, and in between often enough to keep a segment near a tenth of a second.
    """
    if not watched:
        yield from (Pause.SLICE for _ in worker.advance(batch.budget))
        yield Pause.SYNCHRONISED
        return
    stride = 1 if batch.settings.unit == "episodes" else 1024
    while (reached := int(batch.progress.min())) < batch.budget:
        began = heard = time.monotonic()
        edge = batch.edges[np.searchsorted(batch.edges, np.uint64(reached), side="right")]
        stop = min(int(edge), reached + stride)
        for free in worker.advance(stop):
            overdue = free and time.monotonic() > heard + 5 * SLICE
            yield Pause.OVERDUE if overdue else Pause.SLICE
            heard = time.monotonic() if overdue else heard
        took, pace = time.monotonic() - began, max(SLICE, 5 * worker.overhead)
        if took < pace and stop - reached == stride:
            stride *= 4
        elif took > 4 * pace:
            stride = max(1, (stop - reached) // 2)
        yield Pause.SYNCHRONISED


def advance(batch: Batch, stop: int, tick: Tick, threads: int = 1) -> None:
    """Takes every run to `stop`."""
    with contextlib.closing(worker_for(batch, threads, None)) as worker:
        for _ in worker.advance(stop):
            tick(batch.fraction, 0)
