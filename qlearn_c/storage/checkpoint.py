"""Keeping long work safe: periodic saves, and what Ctrl-C or an error leaves behind."""

from __future__ import annotations

import contextlib
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from .._support import checks, files
from .._support.files import PathLike
from .._support.signals import uninterrupted
from ..problems.problem import Problem
from .stored import Stored, load

Work = TypeVar("Work", bound=Stored[Any])

_AFTER_HELD_OPEN = 20.0
"""Seconds until the next try, since each one waits."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `train`, `resume` or `sweep`. `result.resume()` finishes the work."""

    def __init__(
        self, result: object, checkpoint: PathLike | None = None, cause: str | None = None
    ) -> None:
        message = "the work so far is this exception's .result (at a prompt, sys.last_value.result)"
        if checkpoint is not None:
            message = f"the work so far is in {checkpoint}: the same call carries on from it"
        if cause is not None:
            kept = "" if checkpoint is None else f", but {checkpoint} is as it was last saved"
            message = f"{cause}. This exception's .result cannot be resumed{kept}"
        super().__init__(message)
        self.result = result


class Checkpoint:
    """When to save. With no path, never."""

    def __init__(self, path: PathLike | None = None, seconds: float = 0) -> None:
        self.path = None if path is None else os.fspath(path)
        self._seconds = checks.real("checkpoint_seconds", seconds, 0)
        self._due = 0.0

    @contextlib.contextmanager
    def opening(self, kind: type[Work]) -> Iterator[Work | None]:
        """Claims the path for the block, and yields the work that it holds, if any."""
        if self.path is None:
            yield None
            return
        if files.is_special(self.path):
            raise ValueError(f"the checkpoint {self.path} is not a plain file: name one")
        with files.claiming(self.path):
            stored = load(self.path) if os.path.exists(self.path) else None
            if not isinstance(stored, kind | None):
                raise ValueError(
                    f"{self.path} holds a {type(stored).__name__}, not a {kind.__name__}: "
                    "use another path"
                )
            yield stored

    def check_same(
        self,
        problems: tuple[Problem, Problem],
        stored: Mapping[str, object],
        asked: Mapping[str, object],
    ) -> None:
        difference = problems[0].difference(problems[1])
        found = [f"problem ({difference})"] if difference else []
        for name in (each for each in {**asked, **stored} if stored.get(each) != asked.get(each)):
            old, new = repr(stored.get(name)), repr(asked.get(name))
            found.append(name + f" ({old} there, {new} here)" * (max(len(old), len(new)) < 60))
        if found:
            raise ValueError(
                f"the checkpoint {self.path} differs from this call in {' and '.join(found[:3])}: "
                "repeat the first call, or use another path"
            )

    def merely_loaded(self) -> str:
        """Warns, and returns the same words for the summary."""
        words = f"{self.path} was already finished, so it was loaded and nothing was trained"
        warnings.warn(f"{words}: delete it to train again", stacklevel=3)
        return f"{words}."

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() >= self._due

    def write(self, work: Stored[Any]) -> None:
        if self.path is not None:
            start = time.monotonic()
            work.save(self.path)
            end = time.monotonic()
            self._due = end + max(self._seconds, 10 * (end - start))

    def write_if_possible(self, work: Stored[Any]) -> None:
        """A file that another program has open is no reason to stop: a later save may succeed."""
        try:
            self.write(work)
        except files.HeldOpen:
            self._due = time.monotonic() + max(self._seconds, _AFTER_HELD_OPEN)

    @contextlib.contextmanager
    def keeping(self, work: Stored[Any]) -> Iterator[None]:
        """Saves the work before the block, after it, and on Ctrl-C. Any error carries it.

        The first save makes a bad path fail before any work is done.
        """
        try:
            self.write_if_possible(work)
            yield
            self.write(work)
        except KeyboardInterrupt as stop:
            if work.internals.failed:  # Ctrl-C ended a call in the middle
                raise Interrupted(work, self.path, str(stop) or "a step did not finish") from None
            saved = None
            with contextlib.suppress(KeyboardInterrupt, OSError), uninterrupted():
                self.write(work)
                saved = self.path
            raise Interrupted(work, saved) from None
        except Exception as error:
            with contextlib.suppress(AttributeError):
                vars(error).setdefault("result", work)
            raise
