"""Keeps a second thread, or a callback, from changing work that is in progress."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator


class Guard:
    def __init__(self, pause: Callable[[bool], None] | None = None) -> None:
        """`pause` holds up, and lets go on, the calls that go to C without this guard.

        With it, a second thread waits for its turn. Otherwise that thread is refused.
        """
        self._lock, self._pause = threading.RLock(), pause
        self._training = False

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Lets in the training thread's own callbacks, which run while C is at rest."""
        if not self._lock.acquire(blocking=self._pause is not None):
            raise RuntimeError("another thread is using this result: wait for it to finish")
        try:
            if self._pause:
                self._pause(True)
            yield
        finally:
            if self._pause:
                self._pause(False)
            self._lock.release()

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
