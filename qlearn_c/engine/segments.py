"""Taking a batch through its budget, with pauses for whoever is watching."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._support.native import SLICE
from ..problems.conversion import Stepped
from .batch import Batch
from .stepping import Stepper
from .threads import Crew


def worker_for(batch: Batch, env: Any, threads: int, backend: str | None) -> Crew | Stepper:
    if not isinstance(batch.problem, Stepped):
        return Crew(batch, threads, backend)
    if backend not in (None, Stepper.backend):
        raise ValueError(
            f"{batch.problem.reason}, so it is stepped from Python, on the scalar backend: "
            "leave backend out"
        )
    return Stepper(batch, env)


def legs(batch: Batch, worker: Crew | Stepper, watched: bool) -> Iterator[bool]:
    """Trains to the budget. Yields False between slices, and True when all runs are abreast.

    Unwatched, each run goes straight to the end. Watched, they go in legs that stop at each bin
    edge, and in between often enough to keep a leg near a tenth of a second.
    """
    stride = 1 if batch.settings[0].unit == "episodes" else 1024
    while (reached := int(batch.progress.min())) < batch.budget:
        stop, began = batch.budget, time.monotonic()
        if watched:
            edge = batch.edges[np.searchsorted(batch.edges, np.uint64(reached), side="right")]
            stop = min(int(edge), reached + stride)
        for _ in worker.advance(stop):
            yield False
        took = time.monotonic() - began
        if took < SLICE and stop - reached == stride:
            stride *= 4
        elif took > 4 * SLICE:
            stride = max(1, (stop - reached) // 2)
        yield True
