"""One greedy policy, with all settled that its files say."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array, dtype_of, ffi
from ..problems.index import Index
from ..problems.learned import Learned, best_allowed
from ..problems.listing import listed_states

MAX_CELLS = 2**24
_WHOLE_FLOATS = 2**24
"""Float32 holds every integer up to here."""


class Deployed:
    def __init__(self, learned: Learned) -> None:
        self.problem, self.horizon = problem, _ = learned.problem, learned.horizon
        self.observations, self.choices = problem.numbering
        self.coding, self.values = learned.coding, learned.values[0]
        """`values` is (slots, actions)."""
        self.states: list[Any] | None = None
        """The observation for each slot, where those are only the states that were met."""
        if learned.index is not None:
            learned = self._of_states_met(learned, learned.index)
        size = max(self.values.size, 0 if learned.actions is None else learned.actions.size)
        checks.integer("the numbers in an exported policy", size, 1, MAX_CELLS)
        if problem.mask is not None and problem.n_problems == 1:
            self.values = np.where(problem.mask, self.values, -np.inf)
        seen = learned.excluded is not None and bool(learned.excluded.any())
        self.takes_mask = seen or (problem.changing_masks and problem.has_environment)
        """Whether the masks change, so that the caller should give the present one."""
        self.actions: Array | None = None
        """(steps, states) of what `act` gives without a mask, with -1 where it refuses."""
        if self.coding is None:
            actions = self._greedy(learned) if learned.actions is None else learned.actions
            self.actions = (
                actions if problem.unknown is None else np.where(problem.unknown, -1, actions)
            )

    def _of_states_met(self, learned: Learned, index: Index) -> Learned:
        if not index.met[0]:
            raise ValueError(
                "it has met no state yet, so there is nothing to export: train it first"
            )
        met = slice(int(index.met[0]))
        self.states, self.values = index.states(0), self.values[met]
        excluded = None if learned.excluded is None else learned.excluded[:, met]
        return replace(learned, excluded=excluded)

    @property
    def listed(self) -> Array:
        """The slots in which it may have to act."""
        return listed_states(self.problem) if self.states is None else np.arange(len(self.states))

    def state(self, slot: int) -> Any:
        return self.observations.value(slot) if self.states is None else self.states[slot]

    def _greedy(self, learned: Learned) -> Array:
        """A simulator's own mask counts, where the observation settles it. Then it is fixed."""
        allowed = self.values > -np.inf if learned.excluded is None else ~learned.excluded[0]
        states = map(self.state, range(len(self.values)))
        if (own := self.problem.masks_at(states, learned.parameters, learned.player)) is not None:
            allowed = np.where(own.any(axis=1, keepdims=True), own, allowed)
            self.takes_mask = False
        return best_allowed(self.values, allowed)[None]

    @property
    def by_variable(self) -> bool:
        """Whether a state is written as a list of numbers."""
        return bool(self.observations.parts) and self.observations.numeric

    def check_fits_floats(self) -> None:
        if not self.observations.numeric:
            raise ValueError(
                "a C header takes states of numbers, and these may be anything: export to .json or "
                ".csv, or give the agent a space of integers"
            )
        for label, each in zip(self.observations.labels, self.observations.variables, strict=True):
            if each.finite and max(abs(each.start), abs(each.start + each.count)) > _WHOLE_FLOATS:
                raise ValueError(
                    f"{label} goes past {_WHOLE_FLOATS:,}, which a float cannot tell from the next "
                    "integer: export to .json or .csv"
                )

    @property
    def axes(self) -> Array:
        """The tiles' `struct ql_axis` for each variable."""
        tiles, dtype = self.coding.struct.c, dtype_of("struct ql_axis")
        return np.frombuffer(ffi.buffer(tiles.axes, tiles.dimensions * dtype.itemsize), dtype)

    @property
    def shifts(self) -> Array:
        """(tilings, variables): how far each tiling is shifted, in parts of a tile."""
        tiles = self.coding.struct.c
        thresholds = np.array(ffi.unpack(tiles.thresholds, tiles.dimensions * tiles.tilings))
        return np.asarray(
            np.maximum(0, tiles.tilings - 1 - thresholds).reshape(-1, tiles.tilings).T
        )
