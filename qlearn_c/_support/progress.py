"""A progress bar for long work, where someone is watching."""

from __future__ import annotations

import importlib.util
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .extras import require

Tick = Callable[[float, int], None]
"""Long work calls this between slices, with the share done and the operations so far. To stop
the work, it raises."""

_DELAY = 1.0
"""Seconds of work before a bar appears unasked."""
_SILENCED = ContextVar("silenced", default=False)


class TooCostly(Exception):
    pass


def silently(done: float, effort: int) -> None:
    """A tick that shows nothing, and never stops the work."""


def within(most: int) -> Tick:
    """A tick that stops the work after that many operations."""

    def tick(done: float, effort: int) -> None:
        if effort > most:
            raise TooCostly

    return tick


def _watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class ProgressBar:
    """`wanted` is True, False, or None for a bar on a terminal or in a notebook with tqdm.

    Within the `with` block of one that is not wanted, no other appears unasked.
    """

    def __init__(self, wanted: bool | None, label: str) -> None:
        wanted = (False if _SILENCED.get() else None) if wanted is None else bool(wanted)
        self._wanted, self._label = wanted, label
        self._due = time.monotonic() + (0 if wanted else _DELAY)
        self._bar: Any = None
        if wanted:
            require("tqdm", "progress")

    @property
    def due(self) -> bool:
        """Whether it is time to `show`. Finding how much is done may itself take time."""
        if self._wanted is False or time.monotonic() < self._due:
            return False
        self._wanted = self._wanted or (_watched() and importlib.util.find_spec("tqdm") is not None)
        return self._wanted

    def show(self, done: float) -> None:
        done, self._due = min(done, 1.0), time.monotonic() + 0.2
        if self._bar is None:
            # Without ipywidgets, tqdm.auto warns before it falls back on text.
            module = "tqdm.auto" if importlib.util.find_spec("ipywidgets") else "tqdm"
            self._bar = require(module, "progress").tqdm(
                desc=self._label,
                total=1.0,
                initial=done,
                leave=False,
                bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            )
        self._bar.update(done - self._bar.n)

    def tick(self, done: float, effort: int = 0) -> None:
        if self.due:
            self.show(done)

    def __enter__(self) -> ProgressBar:
        self._token = _SILENCED.set(self._wanted is False)
        return self

    def __exit__(self, *_: object) -> None:
        _SILENCED.reset(self._token)
        if self._bar is not None:
            self._bar.close()
