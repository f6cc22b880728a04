"""Holding Ctrl-C back from short stretches that must not be left half done."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def uninterrupted(notify: Callable[[], None] = lambda: None) -> Iterator[None]:
    """A Ctrl-C within the block takes effect at its end. Until then it only calls `notify`."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []

    def hold(*arguments: object) -> None:
        held.append(arguments)
        notify()

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        handler(*held[0])
