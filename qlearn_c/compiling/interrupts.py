"""Lets Ctrl-C end a compiled call that does not return.

Python runs its signal handlers only between its own instructions. So once a loop in a user's
function has lasted `PATIENCE` seconds, it calls `should_stop`, and fails if the answer is yes.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator

from .._support.native import ffi

PATIENCE = 1.0
"""A shorter call is left to finish, so that its run can be resumed."""

patience = ffi.new("double *", PATIENCE)
"""Compiled code reads this. It is 0 while a job is being stopped, since all its runs may hang."""

_local = threading.local()


class Abandoned(KeyboardInterrupt):
    """Ctrl-C ended a call of a user's function in the middle, so its run cannot go on."""


class Halt:
    """Whether the compiled calls that one thread and its helpers make are to stop."""

    def __init__(self, cancelled: threading.Event | None = None) -> None:
        """Another thread may set `cancelled`, which stops the calls for good."""
        self._cancelled = cancelled or threading.Event()
        self._requested = self._stopped = False
        self._error: BaseException | None = None

    def request(self) -> None:
        self._requested = True

    def should_stop(self) -> bool:
        self._stopped = self._requested or self._cancelled.is_set()
        patience[0] = 0 if self._stopped else PATIENCE
        return self._stopped

    def stop_for(self, error: BaseException) -> None:
        """Stops the calls because a signal's handler raised that error."""
        self._error, self._requested = error, True
        self.should_stop()

    def interruption(self, where: str) -> BaseException | None:
        """Returns the error to raise if a call was stopped, and forgets that it was."""
        stopped, error = self._stopped, self._error
        self.clear()
        if not stopped or not isinstance(error, KeyboardInterrupt | None):
            return error
        return Abandoned(f"{where}, because it had not returned: look for a loop that never ends")

    def clear(self) -> None:
        if self._stopped:
            patience[0] = PATIENCE
        self._requested = self._stopped = False
        self._error = None

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Makes it the halt of this thread within the block."""
        before, _local.halt = current_halt(), self
        try:
            yield
        finally:
            _local.halt = before


def current_halt() -> Halt:
    if not hasattr(_local, "halt"):
        _local.halt = Halt()
    halt: Halt = _local.halt
    return halt


@functools.cache
def should_stop() -> object:
    """Returns the C function that compiled code calls."""
    return ffi.callback(
        "int(void)",
        lambda: current_halt().should_stop(),
        error=1,
        onerror=lambda kind, error, traceback: current_halt().stop_for(error),
    )
