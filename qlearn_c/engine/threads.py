"""Advancing a batch in C, on the best backend and across threads."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .._support import checks, machine
from .._support.native import SLICE, Struct, dtype_of, ffi, lib, padded, succeeded
from .._support.signals import uninterrupted
from ..compiling.interrupts import current_halt
from ..settings.defaults import rough_steps
from .arrays import greedy_arrays
from .batch import Batch
from .job import Job
from .learner import Learner
from .worker import Worker

_CODES = {
    "scalar": lib.QL_SCALAR,
    "avx2": lib.QL_AVX2,
    "avx512": lib.QL_AVX512,
    "neon": lib.QL_NEON,
}
_USABLE = tuple(name for name, code in _CODES.items() if lib.ql_backend_usable(code))

_FEWEST_LANES = 4
"""Fewer runs than this are faster one after another than side by side."""
_MOST_LANES = 64
_FEWEST_WIDE = 48
"""With fewer runs than this, AVX-512 has too few vectors in flight to beat AVX2."""
_SHORT_EPISODE = 1000
"""So many of Python's steps can be played again after every callback."""
_FEWEST_STEPS = 200_000
"""Less work than this is over before a thread has started."""


def backends() -> tuple[str, ...]:
    """The backends that this processor can run, slowest first. All give the same bits.

    So does "cuda", for an NVIDIA GPU, which is used only where it is asked for.
    """
    return _USABLE


def check_backend(backend: object) -> str | None:
    known = (*_USABLE, "cuda")
    return None if backend is None else checks.one_of("backend on this CPU", backend, known)


def thread_count(threads: object) -> int:
    return machine.cores() if threads is None else checks.integer("threads", threads, 1, 1024)


class Threads(Worker):
    """The threads that work on one batch. Each takes runs from one queue as its lanes come free."""

    def __init__(self, batch: Batch, threads: int, backend: str | None) -> None:
        super().__init__(batch)
        self._forced, runs = backend, len(batch)
        self._explorers_end = max(each.explore_for or 0 for each in batch.shapes.by_group)
        effort = runs * rough_steps(batch.settings.unit, batch.budget) * batch.job.step_cost
        batch.problem.look_away(checks.MAX_COUNT)
        self._in_python = batch.problem.steps_in_python
        self._count = (
            1 if self._in_python else min(threads, runs, 1 + effort // (4 * _FEWEST_STEPS))
        )
        self.backend = self._backend_for(self._claim(runs))
        self._pool = ThreadPoolExecutor(self._count - 1, "qlearn_c") if self._count > 1 else None

    def _claim(self, runs: int) -> int:
        """Returns how many runs a thread takes at a time: whole vectors, if there are enough."""
        even = 1 if self._in_python else -(-runs // self._count)
        grain = 16 if even >= 32 else 8 if even >= 16 else 1
        return min(-(-even // grain) * grain, _MOST_LANES)

    def _backend_for(self, claim: int) -> str:
        if self._forced:
            return self._forced
        if claim * self._batch.members < _FEWEST_LANES or not lib.ql_gains_by_lanes(
            self._batch.job.c
        ):
            return "scalar"
        wide = self._batch.problem.model is not None and claim >= _FEWEST_WIDE
        return next(name for name in reversed(_USABLE) if wide or name != "avx512")

    def _job_for(self, stop: int) -> Job:
        """Returns the batch's job, or one that gives the same bits sooner up to `stop`.

        It does without an explorer that is done, and keeps each state's greedy action if that pays.
        """
        batch, job = self._batch, self._batch.job
        if self._explorers_end and batch.progress.min() >= self._explorers_end:
            job = Job(batch.learners, batch.edges).without(lib.QL_EXPLORER)
        if batch.shapes.sparse or not lib.ql_gains_by_greedy(job.c):
            return job
        if rough_steps(batch.settings.unit, stop - int(batch.spent.min())) < batch.shapes.cells:
            return job
        old, declared = batch.learner(), greedy_arrays(batch.shapes)
        more = {n: padded((len(batch), *a.shape), dtype_of(a.ctype)) for n, a in declared.items()}
        old.find_greedy(**more)
        learner = Learner(old.shapes, old.declared | declared, old.arrays | more)
        return Job([learner], batch.edges).without(lib.QL_EXPLORER)

    def _slice(self, queue: Struct, job: Job) -> None:
        if self._batch.make_room():
            job.follow_arrays()
        left = queue.c.end - queue.c.first
        queue.c.claim = claim = self._claim(left)
        backend, halt = _CODES[self._backend_for(claim)], current_halt()
        helpers = min(self._count, -(-left // claim)) - 1

        def work() -> int:
            return int(lib.ql_train(job.c, backend, queue.c, SLICE))

        def assist() -> int:
            with halt.applied():
                return work()

        def finish(status: int) -> None:
            succeeded(status)
            self._batch.loop = ffi.string(queue.c.loop).decode()
            if lib.ql_requeue(job.c, queue.c) < 0:
                raise self._batch.failure()

        try:
            if not (helpers or self._in_python):
                return finish(work())
            with uninterrupted(halt.request):  # Ctrl-C must not come in the middle of a step.
                futures = [self._pool.submit(assist) for _ in range(helpers) if self._pool]
                finish(min([work(), *(each.result() for each in futures)]))
        finally:
            halt.clear()

    def advance(self, stop: int) -> Iterator[bool]:
        """Takes every run to `stop`. Yields between slices, while no thread is at work."""
        if 0 < self._explorers_end < stop and self._batch.progress.min() < self._explorers_end:
            yield from self.advance(self._explorers_end)
        self._batch.problem.look_away(_SHORT_EPISODE)  # A callback may have come in between.
        while True:
            self._batch.make_slots()
            if (yield from self._advance_until_full(stop)):
                return
            yield False

    def _advance_until_full(self, stop: int) -> Generator[bool, None, bool]:
        """Returns whether every run has got there."""
        total, job = len(self._batch), self._job_for(stop)
        reach = 2**30 // (self._batch.shapes.cells * self._batch.members)
        for low in range(0, total, reach):
            runs = np.arange(low, min(low + reach, total), dtype=np.uint32)
            queue = Struct("ql_queue", runs=runs, end=len(runs), stop=stop, step_cost=job.step_cost)
            self._slice(queue, job)
            while queue.c.first < queue.c.end:
                if self._batch.lacks_slots:
                    return False
                yield False
                self._slice(queue, job)
        return True

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
