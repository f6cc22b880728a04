"""One run's learner, for a loop that Python drives: `struct ql_agent`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from .._support import checks
from .._support.native import Struct, lib
from ..problems.spaces import Space
from .batch import Batch
from .known import Full
from .learner import AGAINST_DIVERGENCE

_FLOAT32 = np.dtype(np.float32)


def mask_bytes(mask: object, actions: Space, name: str = "mask") -> bytes:
    """Returns a byte for each action, 1 or 0, as C takes a mask."""
    if type(mask) is np.ndarray and mask.shape == (actions.size,) and mask.dtype.char in "?bB":
        flags = mask.tobytes()
        if not flags.strip(b"\0\1"):
            return flags
    return actions.allowed(mask, name).tobytes()


State = int | bytes
"""An observation as C takes it: the number of its state or, under tiles, its float32 variables."""


class SingleRun:
    def __init__(self, batch: Batch, run: int) -> None:
        self._batch, self._space = batch, batch.problem.numbering[0]
        scratch = np.empty(4 * batch.problem.n_actions + 12, np.float32)
        self._job, arrays, coding = batch.job, batch.learner().arrays, batch.shapes.coding
        self._struct = Struct("ql_agent", job=self._job.c, run=run, scratch=scratch)
        self._struct.set(open_seed=arrays.get("open_seed"), open_episode=arrays.get("open_episode"))
        self.c = self._struct.c
        self.act, self.update, self.place = (
            getattr(lib, f"ql_agent_{name}{'_at' if coding else ''}")
            for name in ("act", "update", "place")
        )
        self.state: Callable[[object], State] = self._variables if coding else self._space.number
        self.quick_state: Callable[[object], State] = (
            self._variables_quickly if coding else self._space.quick_number()
        )
        """It leaves some checks to C, and raises TypeError for some unusual types."""
        self.find: Callable[[object], State] = self.state
        self.quick_find = self.quick_state
        """These two do not give a sparse state a slot."""
        self.quickest_state: Callable[[object], State] = self.quick_state
        """It may also raise TypeError for any observation that is not hashable."""
        self.turn_to(run)
        flat = self._space.kind == "array" and all(v.kind == "real" for v in self._space.parts)
        self._shape = (coding.dimensions,) if coding and flat else None

    def turn_to(self, run: int) -> None:
        self.c.run = run
        if self._batch.shapes.sparse:
            known = self._batch.learner().known_by(run)
            self.state, self.quick_state = self._meet, known.meet
            self.find = self.quick_find = known.find
            self.quickest_state = known.meet_quickly

    def _meet(self, observation: object) -> State:
        try:
            return self.quick_state(observation)
        except Full:
            self._batch.make_slots()
        return self.quick_state(observation)

    def _variables(self, observation: object) -> bytes:
        return np.array(self._space.flatten(observation, "an observation"), np.float32).tobytes()

    def _variables_quickly(self, observation: object) -> bytes:
        if type(observation) is not np.ndarray or observation.dtype is not _FLOAT32:
            return self._variables(observation)
        fits = observation.shape == self._shape
        return observation.tobytes() if fits else self._variables(observation)

    def refuse(self, refusal: int, where: str = "") -> NoReturn:
        """Raises the error for what C returned, once the arguments are known to be in range."""
        if refusal == lib.QL_NEEDS_MASK:
            raise ValueError(
                f"{where}a mask has forbidden some actions, so the target needs next_mask: give "
                "it to update, with all ones where every action is allowed"
            )
        if refusal == lib.QL_PAST_SCHEDULE:
            self._batch.learner().check_schedules(steps=1, episodes=1)
        if refusal == lib.QL_MUST_CONTINUE:
            raise ValueError(where + self._batch.learner().must_continue())
        if refusal == lib.QL_RULE_FAILED:
            raise self._batch.failure()
        if refusal == lib.QL_BAD_ARGUMENT:
            raise ValueError("the mask allows no action: allow at least one")
        q = self._batch.q[self.c.run]
        at = checks.first_where(~(q < np.inf))
        if refusal == lib.QL_OVERFLOW or (at and self._batch.problem.has_environment):
            if self._batch.shapes.tilings > 1:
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
