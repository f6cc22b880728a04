"""Keeping long work safe: periodic saves, and what Ctrl-C leaves behind."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._support import checks
from .._support.files import PathLike
from .._support.signals import uninterrupted


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `train`, `resume` or `sweep`. `result.resume()` finishes the work."""

    def __init__(self, result: Any, checkpoint: PathLike | None = None) -> None:
        super().__init__(
            "the work so far is this exception's .result (at a prompt, sys.last_value.result)"
            if checkpoint is None
            else f"the work so far is in {checkpoint}: the same call carries on from it"
        )
        self.result = result


class Checkpoint:
    """When to save. With no path, never."""

    def __init__(self, path: PathLike | None, seconds: float) -> None:
        self.path = None if path is None else os.fspath(path)
        self._seconds = checks.real("checkpoint_seconds", seconds, 0)
        self._due = 0.0

    @property
    def exists(self) -> bool:
        return self.path is not None and os.path.exists(self.path)

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() >= self._due

    def write(self, save: Callable[[str], None]) -> None:
        if self.path is not None:
            start = time.monotonic()
            save(self.path)
            end = time.monotonic()
            self._due = end + max(self._seconds, 10 * (end - start))

    @contextlib.contextmanager
    def keeping(self, work: Any) -> Iterator[None]:
        """Saves a result or study before the block, after it, and on Ctrl-C.

        The first save makes a bad path fail before any work is done.
        """
        try:
            self.write(work.save)
            yield
        except KeyboardInterrupt:
            with contextlib.suppress(KeyboardInterrupt), uninterrupted():
                self.write(work.save)
            raise Interrupted(work, self.path) from None
        self.write(work.save)

    def check_same(self, stored: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
        for name in {**asked, **stored}:
            old, new = stored.get(name), asked.get(name)
            if old != new:
                short = all(len(repr(value)) < 60 for value in (old, new))
                detail = f" ({old!r} there, {new!r} here)" if short else ""
                raise ValueError(
                    f"the checkpoint {self.path} differs from this call in {name}{detail}: "
                    "repeat the first call, or use another path"
                )
