"""Working through a ledger's tasks, on local threads or on any executor."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any

from .._native import SLICE
from ..checkpoint import Checkpoint
from ..progress import ProgressBar
from .ledger import Ledger
from .task import work, work_apart

_LOCAL_SECONDS = 3 * SLICE
_REMOTE_SECONDS = 5.0
"""A batch comes back this often, for the checkpoint and the progress bar."""
_REMOTE_TASKS = max(256, 2 * (os.cpu_count() or 1))
"""Submitted at a time. An executor does not say how many workers it has."""


@contextlib.contextmanager
def _whole() -> Iterator[None]:
    """Holds Ctrl-C back until the block is over, so that no task is recorded by half."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        handler(*held[0])


class _Inline(Executor):
    """Runs each call at once. A stepped environment stays on its owner's thread."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments))
        return future


class Runner:
    def __init__(
        self, ledger: Ledger, env: Any, executor: Executor | None, threads: int, backend: str | None
    ) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, got {executor!r}")
        if executor is not None and hasattr(executor, "get_executor"):
            executor = executor.get_executor()  # a Dask client
        self._ledger, self._env, self._backend = ledger, env, backend
        self._local = executor is None
        self._threads = threads if env is None else 1
        self._executor = executor or (ThreadPoolExecutor(threads) if env is None else _Inline())
        self._flying: dict[Future[Any], int] = {}
        self._queue: deque[int] = deque()

    def _submit(self) -> None:
        tasks = len(self._queue) + len(self._flying)
        while self._queue and len(self._flying) < (self._threads if self._local else _REMOTE_TASKS):
            index = self._queue.popleft()
            task = self._ledger.task(index, self._env, self._backend)
            batch = self._ledger.underway.get(index)
            if self._local:
                spare = -(-self._threads // tasks)  # cores that no other task will use
                future = self._executor.submit(work, task, batch, _LOCAL_SECONDS, spare)
            else:
                future = self._executor.submit(work_apart, task, batch, _REMOTE_SECONDS)
            self._flying[future] = index

    def _collect(self) -> None:
        done, _ = wait(self._flying, 2 * SLICE, FIRST_COMPLETED)
        for future in done:
            outcome = future.result()
            with _whole():
                index = self._flying.pop(future)
                self._ledger.record(index, outcome)
            if index in self._ledger.underway:
                self._queue.appendleft(index)

    def run(self, bar: ProgressBar, checkpoint: Checkpoint, save: Callable[[str], None]) -> None:
        while tasks := self._ledger.open_tasks():
            self._queue.extend(tasks)
            while self._queue or self._flying:
                # Local threads train the ledger's own batches, so a save waits for them to rest.
                if checkpoint.due and not (self._local and self._flying):
                    checkpoint.write(save)
                    self._submit()
                elif not checkpoint.due:
                    self._submit()
                self._collect()
                bar.show(self._ledger.fraction)

    def close(self) -> None:
        for future in self._flying:
            future.cancel()
        if self._local:
            self._executor.shutdown()
