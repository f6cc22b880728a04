"""Working through a ledger's tasks, on local threads or on any executor."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any

from .._support.native import SLICE
from .._support.signals import uninterrupted
from .state import Ledger
from .task import work, work_apart

_LOCAL_SECONDS = 1.0
_REMOTE_SECONDS = 5.0
"""A batch comes back this often, for the checkpoint and the progress bar."""
_REMOTE_TASKS = 256
_REMOTE_BYTES = 2**31
"""How much is submitted at a time. An executor does not say how many workers it has."""


class _Inline(Executor):
    """Runs each call at once. A stepped environment stays on its owner's thread."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments))
        return future


class Runner:
    """Tasks work on copies, so the ledger is whole at every moment, whatever they are doing."""

    def __init__(
        self, ledger: Ledger, env: Any, executor: Executor | None, threads: int, backend: str | None
    ) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
        if executor is not None and hasattr(executor, "get_executor"):
            executor = executor.get_executor()  # a Dask client
        self._ledger, self._env, self._backend = ledger, env, backend
        self._local, self._threads = executor is None, threads
        self._executor = executor or (ThreadPoolExecutor(threads) if env is None else _Inline())
        self._flying: dict[Future[Any], int] = {}
        self._halt = threading.Event()

    def _width(self) -> int:
        if self._local:
            return self._threads if self._env is None else 1
        return min(_REMOTE_TASKS, max(2, _REMOTE_BYTES // self._ledger.design.largest_batch))

    def _submit(self, index: int, tasks_left: int) -> Future[Any]:
        task = self._ledger.task(index, self._env, self._backend)
        batch = self._ledger.underway.get(index)
        if not self._local:
            return self._executor.submit(work_apart, task, batch, _REMOTE_SECONDS)
        spare = -(-self._threads // tasks_left)  # cores that no other task will use
        return self._executor.submit(work, task, batch, _LOCAL_SECONDS, spare, self._halt)

    def advance(self) -> Iterator[None]:
        """Works until no task is open, and yields several times a second."""
        while queue := deque(self._ledger.open_tasks()):
            while queue or self._flying:
                while queue and len(self._flying) < self._width():
                    future = self._submit(queue[0], len(queue) + len(self._flying))
                    self._flying[future] = queue.popleft()
                for future in wait(self._flying, 2 * SLICE, FIRST_COMPLETED).done:
                    index, outcome = self._flying.pop(future), future.result()
                    with uninterrupted():
                        self._ledger.record(index, outcome)
                    if index in self._ledger.underway:
                        queue.appendleft(index)
                yield

    def close(self) -> None:
        self._halt.set()
        for future in self._flying:
            future.cancel()
        if self._local:
            self._executor.shutdown()
