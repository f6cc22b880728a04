"""Training many of a study's tasks at a time on the GPU, while threads start and score them."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from .._support import machine
from .._support.native import SLICE
from .._support.signals import uninterrupted
from ..engine.arrays import bytes_per_run, family
from ..engine.batch import Batch
from ..engine.cuda.pool import Chunk, Pool
from ..engine.cuda.worker import make_all_room, pool_for, refuse_unsupported
from ..engine.shapes import Shapes
from .gpu_scores import final_scores
from .running import Runner
from .state import StudyState
from .task import Findings, Underway

_SCORED = {"runs", "curve", "q", "stable_since", "error_by_bin", "optimal_by_bin", "worlds"}
"""The arrays that a finished task's findings come from. The others stay on the GPU."""
KEEP_SECONDS = 10.0
"""Unfinished tasks are fetched this often, unless that takes long, to end the runs that have
diverged and to keep a checkpoint."""
_MOST_BYTES = 2**33
_MOST_SCORED = 2**16
"""The most runs that leave the GPU between two slices, so that Ctrl-C need not wait."""


class GpuRunner:
    """Each task stays the batch that it is on a CPU, so that all sums come out the same."""

    def __init__(self, state: StudyState, threads: int, checkpoints: bool) -> None:
        design = state.design
        for settings in design.settings:
            refuse_unsupported(Shapes(design.problem, [settings]))
        self._state, self._threads, self._checkpoints = state, threads, checkpoints
        self._executor, self._halt = ThreadPoolExecutor(threads), threading.Event()
        self._pool: Pool | None = None
        self._tasks: dict[int, int] = {}
        """The tasks on the GPU, by their places there."""

    def _start(self, index: int, shapes: Shapes) -> Batch:
        design = self._state.design
        batch = self._state.task(index).batch(design.problem, design.initial_q)
        if batch.failed:
            raise batch.failure()
        make_all_room(batch, shapes)
        return batch

    def _look_in(self, pool: Pool, seconds: float, records: bool) -> None:
        """Fetches as many unfinished tasks as there is time for, and ends their diverged runs."""
        end = time.monotonic() + seconds
        for place in [each for each in self._tasks if each in pool.changed]:
            if time.monotonic() >= end:
                return
            with uninterrupted():
                pool.fetch(place)
                batch, index = pool.chunks[place].batch, self._tasks[place]
                if batch.retire_diverged().any():
                    del self._tasks[place]
                    self._tasks[pool.add(pool.remove(place), batch.progress, batch.budget)] = index
                if records:
                    begun = Underway(batch.edges, batch.copy().arrays(), batch.fraction)
                    self._state.record(index, begun)

    def _set_aside_stragglers(self, pool: Pool) -> None:
        """Takes the unfinished tasks off the GPU, as batches underway."""
        for place in pool.chunks.keys() - pool.finished():
            with uninterrupted():
                pool.fetch(place)
                batch = pool.remove(place).batch
                begun = Underway(batch.edges, batch.arrays(), batch.fraction)
                self._state.record(self._tasks.pop(place), begun)

    def _work_through(self, tasks: list[int]) -> Iterator[None]:
        state, design, todo = self._state, self._state.design, deque(tasks)
        settings = [design.settings[k] for index in tasks for k, _ in state.batches[index]]
        shapes = Shapes(design.problem, settings, design.bins)
        size = max(sum(len(runs) for _, runs in state.batches[index]) for index in tasks)
        first = self._start(tasks[0], shapes)
        each = size * max(bytes_per_run(shapes), sum(a[0].nbytes for a in first.arrays().values()))
        most = max(2, min(_MOST_BYTES, machine.memory() // 4) // each)
        self._pool = pool = pool_for(first, size, min(len(tasks), most))
        starting = deque([(todo.popleft(), self._executor.submit(lambda: first))])
        scoring: dict[Future[Findings], int] = {}
        due = time.monotonic() + KEEP_SECONDS

        while todo or starting or pool.chunks or scoring:
            while todo and len(starting) + len(pool.chunks) + len(scoring) < most:
                index = todo.popleft()
                starting.append((index, self._executor.submit(self._start, index, shapes)))
            if starting and not pool.chunks:
                wait([future for _, future in starting], SLICE)
            elif not pool.chunks:
                wait(scoring, SLICE, FIRST_COMPLETED)
            finished, budget = pool.finished()[: max(1, _MOST_SCORED // size)], first.budget
            scores = {}
            if design.problem.words:  # Training waits for the GPU's scoring, so many go at once.
                few = len(finished) < min(len(pool.chunks), _MOST_SCORED // size) / 2
                finished = [] if few else finished
                for place in finished:
                    pool.fetch(place, _SCORED)
                numbers = {place: state.task(self._tasks[place]).numbers for place in finished}
                scores = final_scores(pool, numbers, design.seed)
            pool.launch(budget)
            for place in finished:
                with uninterrupted():
                    pool.fetch(place, _SCORED)
                    batch, index = pool.remove(place).batch, self._tasks.pop(place)
                arguments = batch, self._halt, scores.get(place)
                scoring[self._executor.submit(state.task(index).conclude, *arguments)] = index
            while starting and starting[0][1].done() and pool.has_room:
                index, started = starting.popleft()
                batch = started.result()
                self._tasks[pool.add(Chunk(batch, slice(None)), batch.progress, budget)] = index
            for future in [each for each in scoring if each.done()]:
                with uninterrupted():
                    state.record(scoring.pop(future), future.result())
            pool.wait()
            if (began := time.monotonic()) >= due:
                self._look_in(pool, float("inf"), self._checkpoints)
                due = time.monotonic() + max(KEEP_SECONDS, 30 * (time.monotonic() - began))
            if not (todo or starting) and pool.has_stragglers(size * len(tasks), self._threads):
                self._set_aside_stragglers(pool)
            yield
        pool.close()
        with contextlib.closing(Runner(state, None, self._threads, None)) as cpu:
            yield from cpu.advance(set(tasks))

    def advance(self) -> Iterator[None]:
        """Works until no task is open, and yields several times a second."""
        state, design = self._state, self._state.design
        families = [family(design.problem, each) for each in design.settings]
        while tasks := state.open_tasks():
            by_family = itertools.groupby(
                tasks, lambda k: families[state.batches[k][0].configuration]
            )
            for _, alike in by_family:
                yield from self._work_through(list(alike))

    def close(self) -> None:
        self._halt.set()
        try:
            if self._pool is not None:
                with contextlib.closing(self._pool):
                    self._pool.wait()
                    self._look_in(self._pool, 0.4, records=True)
        finally:
            self._executor.shutdown(cancel_futures=True)
