"""A simulator's functions at one moment: compiled, uncompiled, and as a file recognises them."""

from __future__ import annotations

import contextlib
import itertools
import random
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.native import Array, lib
from ...compiling.outline import outline_of
from ...compiling.program import OutOfTime, Program, at_most, explain, failure_at
from ...compiling.records import State, Watched
from ...compiling.snapshot import digest_of, snapshot_of
from ..interface import PILOT_STEPS
from .compiled import PYTHON, RESET, Action, Step
from .interpreter import Interpreter
from .layout import Layout

_TRIAL_SECONDS = 0.25
_RESETS = 16
_BEHAVIOUR = {1: "behaviour in one step", 20: "behaviour in 20 steps", 200: "behaviour"}
"""The traits of a trial, by the number of steps that each covers."""

_TRIALS: dict[str, dict[str, str]] = {}
"""The traits of the trials that have been made, by a digest of all that they depend on."""
_PILOTS: dict[str, Array] = {}
_CARRIES: dict[str, bool] = {}


class SimulatorProgram(Program):
    compiler = f"{__package__}.jit"

    def __init__(
        self, name: str, layout: Layout, reset: object, step: object, mask: object
    ) -> None:
        self.name, self.layout, self.player_word = name, layout, layout.player_word
        self._originals = reset, step, mask
        shapes = [
            (f.name, f.role, f.initial.dtype.str, f.initial.shape, f.bounds) for f in layout.fields
        ]
        self._declarations: tuple[object, ...] = shapes, layout.actions, layout.players
        if layout.simultaneous or len(set(layout.counts)) > 1:
            self._declarations += layout.simultaneous, layout.counts
        masks = ["s, action", "s"] * (not layout.simultaneous)
        masks += ["s, player, action"] * (layout.players > 1)
        functions = [
            snapshot_of("reset", reset, "s, rng"),
            snapshot_of("step", step, "s, action, rng"),
            None if mask is None else snapshot_of("mask", mask, *masks),
        ]
        super().__init__(self._declarations, functions)

    def __getstate__(self) -> dict[str, object]:
        return {n: v for n, v in vars(self).items() if n not in ("_originals", "interpreter")}

    @cached_property
    def interpreter(self) -> Interpreter:
        return Interpreter(self.layout, *(each and each.build() for each in self.functions))

    def address(self) -> int:
        return self.addresses()[0]

    def record(self, parameters: Mapping[str, object]) -> Array:
        return self.layout.record(parameters)

    def step(self, record: Array, action: Action) -> Step:
        return self.interpreter.step(record, action)

    def masks_at(
        self, observations: Sequence[Sequence[Any]], record: Array, player: int
    ) -> Array | None:
        """Returns the mask at each of the observations, or None if it reads a hidden variable."""
        layout, record, masks = self.layout, record.copy(), []
        known = [f for f in layout.fields if f.role != "hidden" or f.word == layout.player_word]
        s, ends = (
            State(known, record),
            np.cumsum([len(f.item_bounds) for f in layout.state], dtype=int),
        )
        views = [
            (f.view(record), f.seen_shape, end - len(f.item_bounds), end)
            for f, end in zip(layout.state, ends, strict=True)
        ]
        for variables in observations:
            if layout.player_word:
                s.player = player
            for view, shape, first, end in views:
                view[...] = np.reshape(variables[first:end], shape)
            try:
                masks.append(self.interpreter.flags(s, player))
            except AttributeError:
                return None
            except Exception:  # the user's code need not work where no episode can be
                masks.append(np.zeros(layout.actions, bool))
        return np.array(masks)

    def where(self, record: Array, action: Action) -> str:
        state, taken = State(self.layout.fields, record), reprlib.repr(action)
        call = "reset failed after" if action == RESET else f"step failed with action {taken} in"
        return f"{self.name}'s {call} the state {state!r}"

    def failure(self, record: Array) -> BaseException:
        action, before = self.layout.failed_action(record), self.layout.before_failure(record)
        return explain(self.where(before, action), lambda: self.step(before, action))

    def carries_over(self, record: Array) -> bool:
        """Returns False only if `reset` was seen to set all variables, and read no old value."""
        changing = [each for each in self.layout.fields if each.role != "parameters"]
        unset = {f.name for f in changing if not f.initial.ndim and f.word != self.player_word}
        if (key := digest_of((self.digest, record.tobytes()))) not in _CARRIES:
            _CARRIES[key] = True
            with contextlib.suppress(Exception, OutOfTime), at_most(_TRIAL_SECONDS):
                for seed in range(_RESETS):
                    fresh, used = record.copy(), record.copy()
                    fresh[lib.QL_GENERATOR] = used[lib.QL_GENERATOR] = seed
                    for each in changing:
                        each.view(used)[...] += 1
                    for own in (fresh, used):
                        self.interpreter.step(own, RESET, s=Watched(self.layout.fields, own, unset))
                    if (fresh != used).any():
                        return True
                _CARRIES[key] = False
        return _CARRIES[key]

    def traits(self) -> dict[str, str]:
        fixed = [f for f in self.layout.fields if f.role == "hidden" or f.initial.ndim]
        return {
            f"code or constants {PYTHON}": self.digest,
            "constants": digest_of([f and f.describe(with_code=False) for f in self.functions]),
            "arrays or starting values": digest_of([each.initial.tobytes() for each in fixed]),
        }

    def outline(self) -> str:
        """Returns the digest that a file of release 0.2.0 would have of the functions."""
        return digest_of((*self._declarations, [f and outline_of(f) for f in self._originals]))

    def some_action(self, step: Step, pick: Callable[[int], int]) -> Action:
        """Returns one that is allowed after the step. `pick` chooses among so many."""
        layout, masks = self.layout, step.mask
        if masks is None:
            chosen = [pick(layout.actions) for _ in range(layout.movers)]
        else:
            allowed = map(np.flatnonzero, np.atleast_2d(masks))
            chosen = [int(each[pick(len(each))]) for each in allowed]
        return tuple(chosen) if layout.simultaneous else chosen[0]

    def _walk(self, limit: int, parameters: Mapping[str, object]) -> Iterator[tuple[Step, Step]]:
        """Yields the steps of a seeded random walk, uncompiled, each after the one before it."""
        record, choices = self.record(parameters), random.Random(0)

        def take(action: Action) -> Step:
            before = record.copy()
            try:
                return self.step(record, action)
            except Exception as error:
                raise failure_at(self.where(before, action), error) from error

        step, age = take(RESET), 0
        while True:
            yield step, (step := take(self.some_action(step, lambda n: int(choices.random() * n))))
            if step.terminated or (age := age + 1) >= limit:
                step, age = take(RESET), 0

    def _variables(self, observation: list[Any]) -> Array:
        """Returns a row for each player if any variable is private, or else one row."""
        state = self.layout.state
        rows = self.layout.players if any(f.stride for f in state) else 1
        parts = (
            np.reshape(x, (-1, len(f.item_bounds))) for f, x in zip(state, observation, strict=True)
        )
        return np.hstack([np.broadcast_to(each, (rows, each.shape[1])) for each in parts])

    def pilot(self, parameters: Mapping[str, object], limit: int) -> Array:
        """Returns the observations in which a random policy acts."""
        if (
            key := digest_of((self.digest, limit, self.record(parameters).tobytes()))
        ) not in _PILOTS:
            count = max(50, PILOT_STEPS // max(1, self.layout.players // 16))
            steps = itertools.islice(self._walk(limit, parameters), count)
            seen = [self._variables(each.observation) for each, _ in steps]
            _PILOTS[key] = np.concatenate(seen).astype(np.float64)
        return _PILOTS[key]

    def trial(self, limit: int) -> dict[str, str]:
        """Returns the traits of a short walk, which is made once and for a limited time.

        It finds most mistakes before Numba does, with plainer messages. Its traits recognise the
        simulator in another version of Python, where the bytecode cannot.
        """
        if (key := digest_of((self.digest, limit, self.record({}).tobytes()))) not in _TRIALS:
            seen, traits, walk = list[list[str]](), {}, self._walk(limit, {})
            with contextlib.suppress(OutOfTime), at_most(_TRIAL_SECONDS):
                for count, name in _BEHAVIOUR.items():
                    while len(seen) < count:
                        _, step = next(walk)
                        shown = (np.ravel(each)[:16] for each in (step.reward, *step.observation))
                        seen.append([f"{x:.5g}" for each in shown for x in each])
                    traits[name] = digest_of(seen)
            _TRIALS[key] = traits
        return _TRIALS[key]
