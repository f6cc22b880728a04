"""Working through a study's tasks, on local threads or on any executor."""

from __future__ import annotations

import itertools
import threading
import uuid
from collections import deque
from collections.abc import Callable, Container, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any

from .._support.native import SLICE
from .._support.signals import uninterrupted
from . import remote
from .state import StudyState
from .task import Common, work

_LOCAL_SECONDS = 1.0
_REMOTE_SECONDS = 5.0
"""A batch comes back this often, for the checkpoint and the progress bar."""
_REMOTE_TASKS = 256
_REMOTE_BYTES = 2**31
"""How much is submitted at a time. An executor does not say how many workers it has."""


_FRUITLESS = 3
"""After more deliveries than this in vain, each task takes the problem along."""


class _Inline(Executor):
    """Runs each call at once. A stepped environment stays on its owner's thread."""

    def submit(
        self, function: Callable[..., object], /, *arguments: object, **_: object
    ) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments))
        return future


class Runner:
    """Tasks work on copies, so the state is whole at every moment, whatever they are doing."""

    def __init__(
        self, state: StudyState, executor: Executor | None, threads: int, backend: str | None
    ) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
        if executor is not None and hasattr(executor, "get_executor"):
            executor = executor.get_executor()  # a Dask client
        design, inline = state.design, state.design.problem.steps_in_python
        self._state, self._backend, self._threads = state, backend, threads
        self._common = Common(design.problem, design.problem.code, design.initial_q)
        self._local, self._width = executor is None, 1 if inline else threads
        if executor is not None:
            self._width = min(_REMOTE_TASKS, max(2, _REMOTE_BYTES // state.largest_batch()))
        self._executor = executor or (_Inline() if inline else ThreadPoolExecutor(threads))
        self._flying: dict[Future[Any], int] = {}
        self._halt = threading.Event()
        self._token, self._serial = uuid.uuid4().hex, itertools.count()
        self._delivery: Future[None] | None = None
        self._fruitless = 0
        """Deliveries in a row of which no task made use, as where workers are replaced."""
        self._before_delivery: set[Future[Any]] = set()
        """Tasks whose want of the problem is old news."""

    def _deliver(self) -> None:
        """Sends the problem to whichever worker is free. One that lacks it always is."""
        self._fruitless = self._fruitless + 1 if all(f.done() for f in self._before_delivery) else 0
        arguments = self._token, next(self._serial), self._common
        self._delivery = self._executor.submit(remote.receive, *arguments)
        self._before_delivery = set(self._flying)

    def _submit(self, index: int, tasks_left: int) -> Future[Any]:
        task = self._state.task(index, self._backend)
        if not self._local:
            arguments = self._token, next(self._serial), task, _REMOTE_SECONDS
            along = self._common if self._fruitless > _FRUITLESS else None
            return self._executor.submit(remote.work_remotely, *arguments, along)
        spare = -(-self._threads // tasks_left)  # cores that no other task will use
        return self._executor.submit(work, task, self._common, _LOCAL_SECONDS, spare, self._halt)

    def advance(self, only: Container[int] | None = None) -> Iterator[None]:
        """Works until no task is open, or none of those. It yields several times a second."""
        if not self._local and self._state.open_tasks():
            self._deliver()
        while queue := deque(k for k in self._state.open_tasks() if only is None or k in only):
            while queue or self._flying:
                if self._delivery is not None and wait([self._delivery], SLICE).done:
                    self._delivery.result()
                    self._delivery = None
                while queue and len(self._flying) < self._width and self._delivery is None:
                    future = self._submit(queue[0], len(queue) + len(self._flying))
                    self._flying[future] = queue.popleft()
                for future in wait(self._flying, 2 * SLICE, FIRST_COMPLETED).done:
                    index, outcome = self._flying.pop(future), future.result()
                    if outcome is not None:
                        self._fruitless *= self._fruitless > _FRUITLESS
                        with uninterrupted():
                            self._state.record(index, outcome)
                    elif future not in self._before_delivery:
                        self._deliver()
                    if outcome is None or index in self._state.underway:
                        queue.appendleft(index)
                yield

    def close(self) -> None:
        self._halt.set()
        for future in (*self._flying, self._delivery):
            if future is not None:
                future.cancel()
        remote.forget(self._token)
        if self._local:
            self._executor.shutdown()
