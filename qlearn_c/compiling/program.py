"""What simulators and rules share: a digest, one cache of compiled code, and uncompiled calls."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._support.extras import require
from .interrupts import current_halt
from .snapshot import MODULE_NAME, Snapshot, digest_of

_REPEAT_SECONDS = 3.0
"""How long a call that failed may take when it is repeated uncompiled."""

_COMPILED: dict[object, list[Any]] = {}
"""Compiled code by digest. C may hold an address for as long as the process lives."""
_compiling = threading.Lock()


class OutOfTime(BaseException):
    """It is no `Exception`, so that the user's code does not catch it."""


@contextlib.contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime` from the first line of a built function that runs after that time."""
    deadline, debugger = time.monotonic() + seconds, sys.gettrace()

    def on_line(*_: object) -> Any:
        if time.monotonic() > deadline:
            raise OutOfTime
        return on_line

    sys.settrace(
        lambda frame, *_: on_line if frame.f_globals.get("__name__") == MODULE_NAME else None
    )
    try:
        yield
    finally:
        sys.settrace(debugger)


def failure_at(where: str, error: Exception) -> ValueError:
    """Returns the error to raise for one that a user's function raised uncompiled."""
    failure = ValueError(f"{where}. {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure


def explain(where: str, repeat: Callable[[], object]) -> BaseException:
    """Returns why a compiled call failed. `repeat` makes the same call uncompiled."""
    if interruption := current_halt().interruption(where):
        return interruption
    try:
        with at_most(_REPEAT_SECONDS):
            repeat()
    except Exception as error:
        return failure_at(where, error)
    except OutOfTime:
        return ValueError(
            f"{where}, and is too slow to repeat uncompiled: look for a loop that never ends, an "
            "index out of bounds, or a value outside its range"
        )
    return ValueError(
        f"{where}, but only when compiled: look for an integer that needs more than 64 bits, an "
        "integer to a negative power (write 2.0 ** n), a division by zero, or an index out of "
        "bounds"
    )


class Program:
    """Snapshots of the functions that work on one kind of record. It pickles, for workers."""

    compiler: str
    """The module whose `compile_program` compiles it. Importing that needs Numba."""

    def __init__(self, declarations: object, functions: Sequence[Snapshot | None]) -> None:
        """`declarations` is plain data, with all else that the compiled code depends on."""
        self.functions = functions
        self.digest = digest_of((declarations, [each and each.describe() for each in functions]))

    def __deepcopy__(self, memo: object) -> Program:
        return self

    def addresses(self, *variant: object) -> list[int]:
        """Returns those of the functions that `compile_program` gives for the variant."""
        with _compiling:
            if (key := (self.compiler, self.digest, *variant)) not in _COMPILED:
                require("numba", "simulator")
                _COMPILED[key] = require(f"{__package__}.linking", "simulator").functions_for(
                    key, lambda: require(self.compiler, "simulator").compile_program(self, *variant)
                )
        return [each.address for each in _COMPILED[key]]
