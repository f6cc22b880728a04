"""One run's learner, for a loop that Python drives: `struct ql_agent`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .._support import checks
from .._support.native import Struct, lib
from ..problems.spaces import Space
from .batch import AGAINST_DIVERGENCE, Batch
from .learner import must_continue


def mask_bytes(mask: Any, actions: Space, name: str = "mask") -> bytes:
    """Returns a byte for each action, 1 or 0, as C takes a mask."""
    if type(mask) is np.ndarray and mask.shape == (actions.size,) and mask.dtype.char in "?bB":
        flags = mask.tobytes()
        if not flags.strip(b"\0\1"):
            return flags
    return actions.allowed(mask, name).tobytes()


class SingleRun:
    """C takes an observation as the number of its state or, under tiles, of a row of variables."""

    def __init__(self, batch: Batch, run: int) -> None:
        self._batch, self._space = batch, batch.problem.numbering[0]
        scratch = np.empty(4 * batch.problem.n_actions + 12, np.float32)
        self._struct = Struct("ql_agent", job=batch.job, run=run, scratch=scratch)
        self.c = self._struct.c
        self.number: Callable[..., int] = self._space.number
        self.quick_number: Callable[[Any], int] = (
            self._space.quick_number() if batch.plan.coding is None else self._place_quickly
        )
        """Leaves some checks to C, and raises TypeError for some unusual types."""
        if batch.plan.coding is not None:
            # Each observation takes the next row, so the last few stay where they are.
            variables = np.zeros((8, batch.plan.coding.dimensions), np.float32)
            self._rows, self._next, self.number = list(variables), 0, self._place
            self._struct.set(observations=variables, count=len(variables))
            flat = self._space.kind == "array" and all(v.kind == "real" for v in self._space.parts)
            self._shape = variables.shape[1:] if flat else None

    def _place(self, observation: Any, noun: str = "an observation") -> int:
        row = self._next = (self._next + 1) % 8
        self._rows[row][:] = self._space.flatten(observation, noun)
        return row

    def _place_quickly(self, observation: Any) -> int:
        if (
            type(observation) is not np.ndarray
            or observation.shape != self._shape
            or observation.dtype.char != "f"
        ):
            return self._place(observation)
        row = self._next = (self._next + 1) % 8
        self._rows[row][:] = observation
        return row

    def refuse(self, refusal: int, where: str = "") -> NoReturn:
        """Raises the error for what C returned, once the arguments are known to be in range."""
        if refusal == lib.QL_NEEDS_MASK:
            raise ValueError(
                f"{where}a mask has forbidden some actions, so the target needs next_mask: give "
                "it to update, with all ones where every action is allowed"
            )
        if refusal == lib.QL_PAST_SCHEDULE:
            self._batch.check_schedules(steps=1, episodes=1)
        if refusal == lib.QL_MUST_CONTINUE:
            raise ValueError(where + must_continue(self._batch))
        if refusal == lib.QL_RULE_FAILED:
            raise self._batch.failure()
        if refusal == lib.QL_BAD_ARGUMENT:
            raise ValueError("the mask allows no action: allow at least one")
        q = self._batch.q[self.c.run]
        at = checks.first_where(~(q < np.inf))
        if refusal == lib.QL_OVERFLOW or (at and self._batch.problem.path == "stepped"):
            if self._batch.plan.tilings > 1:
                raise OverflowError(f"{where}the values diverged: {AGAINST_DIVERGENCE}")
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
