"""Advancing a batch in C, on the best backend and across threads."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._support import checks, machine
from .._support.native import SLICE, Struct, dtype_of, lib, padded, succeeded
from .._support.signals import uninterrupted
from ..compiling.interrupts import current_halt
from .batch import Batch
from .defaults import rough_steps

_CODES = {
    "scalar": lib.QL_SCALAR,
    "avx2": lib.QL_AVX2,
    "avx512": lib.QL_AVX512,
    "neon": lib.QL_NEON,
}
_USABLE = tuple(name for name, code in _CODES.items() if lib.ql_backend_usable(code))

_FEWEST_LANES = 3
"""Fewer runs than this are faster one after another than side by side."""
_MOST_LANES = 64
_FEWEST_WIDE = 48
"""With fewer runs than this, AVX-512 has too few vectors in flight to beat AVX2."""
_FEWEST_STEPS = 200_000
"""Less work than this is over before a thread has started."""


def backends() -> tuple[str, ...]:
    """The backends that this processor can run, slowest first. All give the same bits."""
    return _USABLE


def check_backend(backend: Any) -> str | None:
    return None if backend is None else checks.one_of("backend on this CPU", backend, _USABLE)


def thread_count(threads: Any) -> int:
    return machine.cores() if threads is None else checks.integer("threads", threads, 1, 1024)


class Threads:
    """The threads that work on one batch. Each takes runs from one queue as its lanes come free."""

    def __init__(self, batch: Batch, threads: int, backend: str | None) -> None:
        self._batch, self._forced = batch, backend
        settings, runs = batch.plan.first, len(batch)
        steps = runs * rough_steps(settings.unit, batch.budget)
        self._count = min(threads, runs, 1 + steps * batch.job.c.step_cost // (4 * _FEWEST_STEPS))
        self.backend = self._backend_for(self._share(runs))
        self._pool = ThreadPoolExecutor(self._count - 1, "qlearn_c") if self._count > 1 else None

    def _share(self, runs: int) -> int:
        """Whole vectors, where there are enough."""
        even = -(-runs // self._count)
        grain = 16 if even >= 32 else 8 if even >= 16 else 1
        return min(-(-even // grain) * grain, _MOST_LANES)

    def _backend_for(self, share: int) -> str:
        if self._forced:
            return self._forced
        if share < _FEWEST_LANES or not lib.ql_gains_by_lanes(self._batch.job.c):
            return "scalar"
        wide = self._batch.problem.path == "model" and share >= _FEWEST_WIDE
        return next(name for name in reversed(_USABLE) if wide or name != "avx512")

    def _with_policies(self, stop: int) -> Struct | None:
        """The job with room for each state's greedy action, if that pays on the way to `stop`."""
        batch, job = self._batch, self._batch.job
        if not lib.ql_gains_by_policies(job.c):
            return None
        if rough_steps(batch.plan.first.unit, stop - int(batch.spent.min())) < batch.plan.cells:
            return None
        own = Struct("ql_job")
        own.c[0], own.kept["job"] = job.c[0], job
        own.set(
            best_actions=padded(batch.q.shape[:2], dtype_of("struct ql_greedy")),
            stable_since=np.zeros(len(batch), np.uint64),
        )
        lib.ql_find_policies(own.c, len(batch))
        return own

    def _slice(self, queue: Any, own: Struct | None) -> None:
        self._batch.make_room()
        job, left = own or self._batch.job, queue.end - queue.first
        queue.share = self._share(left)
        backend, halt = _CODES[self._backend_for(queue.share)], current_halt()
        helpers = min(self._count, -(-left // queue.share)) - 1

        def work() -> int:
            return int(lib.ql_train(job.c, backend, queue, SLICE))

        def assist() -> int:
            with halt.applied():
                return work()

        def finish(status: int) -> None:
            succeeded(status)
            if lib.ql_requeue(job.c, queue) < 0:
                raise self._batch.failure()

        try:
            if self._pool is None or not helpers:
                return finish(work())
            with uninterrupted(halt.request):  # or a save could find the other threads at work
                futures = [self._pool.submit(assist) for _ in range(helpers)]
                finish(min(work(), *[each.result() for each in futures]))
        finally:
            halt.clear()

    def advance(self, stop: int) -> Iterator[bool]:
        """Takes every run to `stop`. Yields between slices, while no thread is at work."""
        total, reach = len(self._batch), 2**30 // self._batch.plan.cells
        own = self._with_policies(stop)
        for low in range(0, total, reach):
            runs = np.arange(low, min(low + reach, total), dtype=np.uint32)
            queue = Struct("ql_queue", runs=runs, end=len(runs), stop=stop)
            self._slice(queue.c, own)
            while queue.c.first < queue.c.end:
                yield False
                self._slice(queue.c, own)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
