"""One run's learner, for a loop that Python drives: `struct ql_agent`."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from .._support import checks
from .._support.native import Struct, lib
from .batch import Batch


def mask_bytes(mask: Any, actions: int, name: str = "mask") -> bytes:
    """A byte for each action, 1 or 0, as C takes a mask."""
    if type(mask) is np.ndarray and mask.shape == (actions,) and mask.dtype.char in "?bB":
        flags = mask.tobytes()
        if not flags.strip(b"\0\1"):
            return flags
    return checks.flags(name, mask, (actions,)).tobytes()


class SingleRun:
    def __init__(self, batch: Batch, run: int) -> None:
        self._batch, self._run = batch, run
        scratch = np.empty(2 * batch.problem.n_actions, np.float32)
        self._struct = Struct("ql_agent", job=batch.job, run=run, scratch=scratch)
        self.c = self._struct.c

    def refuse(self, refusal: int, where: str = "") -> NoReturn:
        """Raises the error for what C returned, once the arguments are known to be in range."""
        if refusal == lib.QL_BUSY:
            raise RuntimeError("another thread is using this agent: let one call it at a time")
        if refusal == lib.QL_BAD_ARGUMENT:
            raise ValueError("the mask allows no action: allow at least one")
        q = self._batch.q[self._run]
        at = checks.first_where(~(q < np.inf))
        if refusal == lib.QL_OVERFLOW or (at and self._batch.problem.path == "stepped"):
            at = at or checks.first_where(~np.isfinite(q))
            raise OverflowError(
                f"{where}Q{at} overflowed float32: scale the rewards down, or lower alpha, "
                "gamma or lam"
            )
        if at is not None:
            raise ValueError(f"{where}Q{at} is {q[at]}: write a finite number there")
        raise ValueError(
            f"{where}an action whose value is -inf counts as masked, so it cannot be taken, and a "
            "state needs another: write a finite number there"
        )
