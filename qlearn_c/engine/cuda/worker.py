"""Advancing one batch on the GPU."""

from __future__ import annotations

import contextlib
import math
import time
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..._support.native import Array, lib
from ..arrays import bytes_per_run, trace_room
from ..batch import Batch
from ..job import first_cap
from ..learner import grown
from ..shapes import Shapes
from ..starting import Group, start_batch
from ..threads import Threads
from ..worker import Worker
from . import device
from .layout import WARP, layout_for
from .pool import Chunk, Pool
from .source import source_of

CHUNK_BYTES = 2**26
_BYTES_PER_SECOND = 2**32
"""About how fast runs go to the GPU and back."""
MAX_ACTIONS = 1024
MAX_EPISODE = 10_000
"""Monte Carlo remembers a whole episode, and an array on the GPU cannot grow."""

_AGREEING: set[tuple[device.Device, str]] = set()
"""The kernels that have given the CPU's bits in this process."""


def _obstacle(shapes: Shapes) -> str | None:
    problem, settings = shapes.problem, shapes.settings
    if problem.steps_in_python:
        return f"{problem.name} is stepped from Python"
    if problem.words and not hasattr(problem.code, "function"):
        return f"{problem.name}'s functions are compiled for the CPU"
    if settings.sparse:
        return "a sparse table grows as it learns"
    if settings.rule:
        return f"the rule {settings.algorithm} is compiled for the CPU"
    if settings.update == lib.QL_SWEEPING or (settings.kind.counts and problem.model is None):
        return f"the model of {settings.algorithm} grows as it learns"
    if settings.kind.is_monte_carlo and first_cap(shapes) > MAX_EPISODE:
        return f"{settings.algorithm} needs a time_limit of at most {MAX_EPISODE:,} steps there"
    if problem.n_actions > MAX_ACTIONS:
        return f"{problem.name} has more than {MAX_ACTIONS:,} actions"
    return None


def refuse_unsupported(shapes: Shapes) -> None:
    if obstacle := next(filter(None, map(_obstacle, shapes.by_job)), None):
        raise ValueError(f"backend='cuda' cannot run this, since {obstacle}: leave backend out")


def make_all_room(batch: Batch, shapes: Shapes) -> None:
    """Gives the batch's growing arrays the widths that any of those settings can need."""
    for learner, own in zip(batch.learners, shapes.by_job, strict=True):
        longest = max(each.n_step or first_cap(own) + 1 for each in own.by_group)
        model = own.problem.model  # A run has no more links than its problem has outcomes.
        links = np.diff(model.outcomes.first[:: own.cells]).max() + 1 if model else 0
        rooms = {"traces": trace_room(own), "pending": own.tilings * longest, "links": int(links)}
        for name, room in rooms.items():
            if name in learner.arrays and learner.arrays[name].shape[1] != room:
                learner.arrays[name] = grown(learner.arrays[name][:, :room], room)
    batch.job.follow_arrays()


def _same(ours: Array, theirs: Array) -> bool:
    """A NaN's own bits may differ."""
    if ours.dtype.names:
        ours, theirs = (structured_to_unstructured(each, np.float64) for each in (ours, theirs))
    return bool(np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == "f"))


def differs(what: str) -> RuntimeError:
    return RuntimeError(
        f"this GPU's {what} differs from the CPU's in a short trial, so its results could not be "
        "reproduced: leave backend out, and report this with the GPU's name"
    )


def pool_for(example: Batch, size: int, most: int) -> Pool:
    """Returns a pool whose kernel has given the CPU's bits for a few short runs."""
    gpu = device.open_device()
    layout = layout_for(gpu, example, size * most)
    if (key := (gpu, source_of(example, bool(layout.shared)))) not in _AGREEING:
        runs = max(1, min(40, CHUNK_BYTES // bytes_per_run(example.shapes)))
        there = start_batch(example.problem, [Group(example.settings, range(runs))], 0, 2)
        make_all_room(there, there.shapes)
        here, stop = there.copy(), 2000 if example.settings.unit == "steps" else 2
        widest = layout._replace(narrowest=WARP)  # as the blocks of the largest job are
        cpu, pool = Threads(here, 1, "scalar"), Pool(gpu, there, runs, 1, widest)
        for worker in (Gpu(there, 0, pool), cpu):
            with contextlib.closing(worker):
                deque(worker.advance(min(stop, there.budget)), 0)
        # A diverged run is never used, and which action a row with NaN gives is not defined.
        theirs, used = there.arrays(), ~(here.retire_diverged() & there.retire_diverged())
        ours = here.arrays()
        if unlike := [name for name in ours if not _same(ours[name][used], theirs[name][used])]:
            raise differs(unlike[0])
        _AGREEING.add(key)
    return Pool(gpu, example, size, most, layout)


class Gpu(Worker):
    """The batch's arrays fall behind while its runs are on the GPU, until `sync` or `close`."""

    backend = "cuda"

    def __init__(self, batch: Batch, threads: int, pool: Pool | None = None) -> None:
        refuse_unsupported(batch.shapes)
        make_all_room(batch, batch.shapes)
        super().__init__(batch)
        self._threads, self._waiting = threads, deque[Chunk]()
        self._size = min(len(batch), max(1, CHUNK_BYTES // bytes_per_run(batch.shapes)))
        self._pool = pool or pool_for(batch, self._size, math.ceil(len(batch) / self._size))
        self._synced = time.monotonic()
        self.overhead = len(batch) * bytes_per_run(batch.shapes) / _BYTES_PER_SECOND

    @property
    def fraction(self) -> float:
        batch = self._batch
        return min(1, batch.fraction + self._pool.gained / (batch.budget * len(batch)))

    def advance(self, stop: int) -> Iterator[bool]:
        batch, pool, progress = self._batch, self._pool, self._batch.progress
        if batch.failed:
            raise batch.failure()
        parts = (slice(low, low + self._size) for low in range(0, len(batch), self._size))
        self._waiting = deque(Chunk(batch, runs) for runs in parts if progress[runs].min() < stop)
        while self._waiting or pool.chunks:
            finished = pool.finished()
            progress = batch.progress if self._waiting and pool.has_room else progress
            while self._waiting and pool.has_room:
                pool.add(chunk := self._waiting.popleft(), progress[chunk.runs], stop)
            pool.launch(stop)
            for place in finished:
                pool.fetch(place)
                pool.remove(place)
            pool.map_pages()
            pool.wait()
            last = stop == batch.budget and not self._waiting
            if last and pool.has_stragglers(len(batch), self._threads):
                self.sync()
                with contextlib.closing(Threads(batch, self._threads, None)) as cpu:
                    yield from cpu.advance(stop)
                return
            if self._waiting or len(pool.finished()) < len(pool.chunks):
                yield time.monotonic() > self._synced + 10 * self.overhead

    def sync(self) -> None:
        """The runs leave the GPU, so that they come back with whatever a callback has written."""
        self._pool.wait()
        for place in reversed(list(self._pool.chunks)):
            self._pool.fetch(place)
            self._waiting.appendleft(self._pool.remove(place))
        self._synced = time.monotonic()

    def close(self) -> None:
        with contextlib.closing(self._pool):
            self.sync()
