"""Keeps a second thread, or a callback, from changing work that is in progress."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class Guard:
    def __init__(self, wait: bool = False) -> None:
        """With `wait`, a second thread waits for its turn. Otherwise it is refused."""
        self.lock, self._wait = threading.RLock(), wait
        self._training = False

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Lets in the training thread's own callbacks, which run while C is at rest."""
        if not self.lock.acquire(blocking=self._wait):
            raise RuntimeError("another thread is using this result: wait for it to finish")
        try:
            yield
        finally:
            self.lock.release()

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        with self.reading():
            if self._training:
                raise RuntimeError("this result is already training: let that call return first")
            try:
                self._training = True
                yield
            finally:
                self._training = False
