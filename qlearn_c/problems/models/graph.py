"""Which states can lead to which, whatever the probabilities."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._support.native import SLICE, Array, Struct, ffi, lib, pointer, succeeded
from ..._support.progress import Tick
from ..outcomes import Outcomes


class WayOut(NamedTuple):
    exists: Array
    action: Array
    """One that leads that way, or -1."""
    longest: int
    """The most steps that a state needs, with luck."""


class Graph:
    """Checked outcomes, as the solver's C sees them."""

    def __init__(self, outcomes: Outcomes, actions: int) -> None:
        self.pairs = len(outcomes.first) - 1
        self.states = self.pairs // actions
        self.struct = Struct(
            "ql_problem",
            states=self.states,
            actions=actions,
            first=outcomes.first,
            probability=outcomes.probability,
            next=outcomes.next_state,
            reward=outcomes.reward,
            terminated=outcomes.terminated,
        )

    def reachable(self, sources: Array, exits: bool = False) -> Array:
        """The states that the sources can lead into; with `exits`, on termination too."""
        reached = sources.copy()
        flags = pointer("uint8_t", reached, self.states)
        succeeded(lib.ql_reach_forward(self.struct.c, flags, exits))
        return reached

    def way_out(self, usable: Array, targets: Array | None = None) -> WayOut:
        """The states whose usable pairs can lead to a target or an end."""
        reached = np.zeros(self.states, bool) if targets is None else targets.copy()
        choice = np.full(self.states, -1, np.int32)
        steps = succeeded(
            lib.ql_reach_back(
                self.struct.c,
                pointer("uint8_t", usable, self.pairs),
                pointer("uint8_t", reached, self.states),
                pointer("int32_t", choice),
            )
        )
        return WayOut(reached, choice, steps)

    def sustainable(self, usable: Array) -> Array:
        """The usable pairs after which one can keep to usable pairs until the end, or for ever."""
        kept = usable.copy()
        succeeded(lib.ql_keep_closed(self.struct.c, pointer("uint8_t", kept, self.pairs)))
        return kept

    def back_up(
        self, reward: Array, gamma: float, v: Array, q: Array | None = None
    ) -> tuple[Array, Array]:
        """Returns each state's best value and first best action, given the values a step later.

        `reward` is by pair, with -inf for a masked one. The pairs' values go to `q`, if given.
        """
        best, choice = np.empty(self.states), np.empty(self.states, np.int32)
        lib.ql_back_up(
            self.struct.c,
            pointer("double", reward, self.pairs),
            gamma,
            pointer("double", v, self.states),
            pointer("double", best),
            pointer("int32_t", choice),
            ffi.NULL if q is None else pointer("double", q, self.pairs),
        )
        return best, choice

    def best_totals(
        self, reward: Array, usable: Array, cap: int, can_end: bool, tick: Tick
    ) -> tuple[Array, Array]:
        """By state, the most of a reward by pair that `cap` steps can be expected to earn, and
        what each further step adds to that, or NaN if it has not settled."""
        v, rates = np.zeros(self.states), np.full(self.states, np.nan)
        work = Struct(
            "ql_induction",
            problem=self.struct,
            reward=np.where(usable, reward, -np.inf),
            cap=cap,
            can_end=can_end,
            v=v,
            rate=rates,
            ahead=np.zeros(self.states),
            earlier=np.zeros(self.states),
            choice=np.zeros(self.states, np.int32),
        )
        while not lib.ql_induct(work.c, SLICE):
            tick(work.c.step / cap, work.c.effort)
        return v, rates
