"""Advancing a batch in C, on the best backend and across threads."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from .._support import checks, machine
from .._support.native import SLICE, ffi, lib, succeeded
from .._support.signals import uninterrupted
from .batch import Batch
from .defaults import rough_steps
from .players import Turns

_CODES = {"scalar": lib.QL_SCALAR, "avx2": lib.QL_AVX2, "neon": lib.QL_NEON}
_USABLE = tuple(name for name, code in _CODES.items() if lib.ql_backend_usable(code))

_FEWEST_LANES = 3
"""Fewer runs than this are faster one after another than side by side."""
_FEWEST_STEPS = 200_000
"""Less work than this is over before a thread has started."""


def backends() -> tuple[str, ...]:
    """The backends that this processor can run, slowest first. All give the same bits."""
    return _USABLE


def check_backend(backend: Any) -> str | None:
    return None if backend is None else checks.one_of("backend on this CPU", backend, _USABLE)


def thread_count(threads: Any) -> int:
    return machine.cores() if threads is None else checks.integer("threads", threads, 1, 1024)


class _Share(NamedTuple):
    runs: range
    left: int
    """How many of them are unfinished, where that is few."""


class Threads:
    """The threads that work on one batch, each on its own share of the runs."""

    def __init__(self, batch: Batch, threads: int, backend: str | None) -> None:
        self._batch, self._forced = batch, backend
        settings, runs = batch.plan.first, len(batch)
        steps = runs * rough_steps(settings.unit, batch.budget)
        shares = min(threads, runs, 1 + steps * batch.job.c.step_cost // (4 * _FEWEST_STEPS))
        grain = 8 if runs >= 16 * shares else 1  # whole vectors, where there are enough
        cuts = [runs * k // shares // grain * grain for k in range(shares)]
        self._shares = list(map(range, cuts, [*cuts[1:], runs]))
        # Traces, planning and turns go lane by lane, so more lanes would only crowd the cache.
        by_lane = batch.part(Turns) or any(b.plan.first.kind.costly for b in batch.learners)
        self._widest = "scalar" if by_lane else _USABLE[-1]
        self.backend = self._backend_for(len(self._shares[-1]))
        self._pool = ThreadPoolExecutor(shares - 1, "qlearn_c") if shares > 1 else None

    def _backend_for(self, runs: int) -> str:
        return self._forced or (self._widest if runs >= _FEWEST_LANES else "scalar")

    def _train(self, share: _Share, stop: int) -> _Share:
        runs, code = share.runs, _CODES[self._backend_for(share.left)]
        first = ffi.new("uint64_t *", runs.start)
        job = self._batch.job
        left = lib.ql_train(job.c, code, first, runs.stop, stop, SLICE)
        return _Share(range(first[0], runs.stop), left)

    def _slice(self, shares: list[_Share], stop: int) -> list[_Share]:
        self._batch.make_room()
        self._batch.job  # noqa: B018, it is built once, before the threads ask for it
        if self._pool is None:
            return [self._train(shares[0], stop)]
        with uninterrupted():  # or a save could find the other threads still at work
            futures = [self._pool.submit(self._train, share, stop) for share in shares[1:]]
            return [self._train(shares[0], stop), *(future.result() for future in futures)]

    def advance(self, stop: int) -> Iterator[bool]:
        """Takes every run to `stop`. Yields between slices, while no thread is at work."""
        shares = [_Share(runs, len(runs)) for runs in self._shares]
        while shares := [share for share in self._slice(shares, stop) if share.left]:
            if any(share.left == -2 for share in shares):
                raise self._batch.failure()
            succeeded(min(share.left for share in shares))
            yield False

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
