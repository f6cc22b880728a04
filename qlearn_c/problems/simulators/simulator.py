"""`Simulator`: a problem written as two plain functions."""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.extras import require
from ..._support.native import Array, ffi, lib
from ..._support.snapshot import Snapshot, digest_of, snapshot_of
from ..spaces import Space
from .compiled import RESET, Compiled, Step
from .interpreter import Interpreter, State
from .layout import Layout

_TRIAL_STEPS = 200

_compiled: dict[str, Any] = {}
"""By digest. C may hold an address for as long as the process lives."""
_compiling = threading.Lock()


class _Program:
    """A simulator's functions at one moment. It pickles, for workers, and is never saved."""

    def __init__(self, name: str, layout: Layout, functions: list[Snapshot | None]) -> None:
        self._name, self._layout, self._functions = name, layout, functions
        shapes = [
            (f.name, f.role, f.initial.dtype.str, f.initial.shape, f.bounds) for f in layout.fields
        ]
        self.player_word = layout.player_word
        self.digest = digest_of(
            (shapes, layout.actions, layout.players, [f and f.describe() for f in functions])
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _Program, (self._name, self._layout, self._functions)

    def __deepcopy__(self, memo: Any) -> _Program:
        return self

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self._layout, *(each and each.build() for each in self._functions))

    def address(self) -> Any:
        with _compiling:
            if self.digest not in _compiled:
                require("numba", "simulator")
                jit = require(f"{__package__}.jit", "simulator")
                _compiled[self.digest] = jit.compile_simulator(self._layout, *self._functions)
        return ffi.cast("ql_advance *", _compiled[self.digest].address)

    def record(self, parameters: Mapping[str, Any]) -> Array:
        return self._layout.record(parameters)

    def step(self, record: Array, action: int) -> Step:
        return self._interpreter.step(record, action)

    def _where(self, record: Array, action: int) -> str:
        state = State(self._layout.fields, record)
        call = "reset failed after" if action == RESET else f"step failed with action {action} in"
        return f"{self._name}'s {call} the state {state!r}"

    def _explained(self, record: Array, action: int) -> Step:
        before = record.copy()
        try:
            return self.step(record, action)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{self._where(before, action)}. {cause}") from error

    def failure(self, record: Array) -> Exception:
        action, before = int(record[lib.QL_FAILURE]) - 1, self._layout.before_failure(record)
        try:
            self._explained(before.copy(), action)
        except ValueError as error:
            return error
        return ValueError(
            f"{self._where(before, action)}, but only when compiled, where integers have 64 bits "
            "and NumPy's rules hold: look for a number that overflows, or an index out of bounds"
        )

    def trial(self, limit: int) -> str:
        """A digest of a short random walk, uncompiled. It finds most mistakes before Numba does."""
        record, choices, seen = self.record({}), random.Random(0), []
        step, age = self._explained(record, RESET), 0
        for _ in range(_TRIAL_STEPS):
            allowed = (
                range(self._layout.actions) if step.mask is None else np.flatnonzero(step.mask)
            )
            step = self._explained(record, int(allowed[int(choices.random() * len(allowed))]))
            seen.append([f"{value:.5g}" for value in (*np.ravel(step.reward), *step.observation)])
            if step.terminated or (age := age + 1) >= limit:
                step, age = self._explained(record, RESET), 0
        return digest_of(seen)


class Simulator:
    """A problem given as two plain functions, which Numba compiles and the C loop calls.

    `reset(s, rng)` sets the variables of `s` for a new episode. `step(s, action, rng)` changes
    them, and returns (reward, terminated). `rng` has the method names of NumPy's Generator.

    Args:
        state: What the agent sees, by name: a range for an integer, (low, high) for a float.
        actions: How many. An action is a number from 0.
        hidden: Variables that it does not see: declared alike, or as a starting number or array.
        parameters: Constants by name, read as `s.name`. `train` and `sweep` can set the numbers
            among them, without compiling again.
        mask: `mask(s, action)` says whether an action is allowed; or `mask(s)` flags each one.
        time_limit: Steps after which an episode is truncated.
        players: How many take turns. `s.player` says whose turn it is, and is 0 before `reset`.
            `step` then returns (a tuple with each one's reward, terminated).
    """

    def __init__(
        self,
        reset: Callable[..., None],
        step: Callable[..., tuple[float, bool]],
        state: Mapping[str, Any],
        actions: int,
        *,
        hidden: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        mask: Callable[..., Any] | None = None,
        time_limit: int | None = None,
        players: int = 1,
        name: str = "simulator",
    ) -> None:
        self.name, self._functions = str(name), (reset, step, mask)
        self.time_limit = (
            None if time_limit is None else checks.integer("time_limit", time_limit, 1)
        )
        self._layout = Layout(
            checks.integer("actions", actions, 1, checks.MAX_ACTIONS),
            mask is not None,
            checks.integer("players", players, 1, lib.QL_MAX_AGENTS),
            state=state,
            hidden={} if hidden is None else hidden,
            parameters={} if parameters is None else parameters,
        )
        self._problem()

    def _problem(self) -> Compiled:
        (reset, step, mask), layout = self._functions, self._layout
        functions = [
            snapshot_of("reset", reset, "s, rng"),
            snapshot_of("step", step, "s, action, rng"),
            None if mask is None else snapshot_of("mask", mask, "s, action", "s"),
        ]
        program = _Program(self.name, layout, functions)
        fixed = [f for f in layout.fields if f.role == "hidden" or f.initial.ndim]
        return Compiled(
            self.name,
            (layout.space, Space("number", layout.actions)),
            self.time_limit,
            layout.masked,
            layout.words,
            {
                f.name: f.initial.item()
                for f in layout.fields
                if f.role == "parameters" and not f.initial.ndim
            },
            {
                # Bytecode differs between Pythons. There, the trial's behaviour has to tell.
                "code (Python {}.{})".format(*sys.version_info): program.digest,
                "arrays or starting values": digest_of([each.initial.tobytes() for each in fixed]),
            },
            program,
            layout.players,
        )

    def problem(self) -> Compiled:
        """For the library's own use: the simulator as its functions and their globals are now."""
        problem = self._problem()
        assert isinstance(problem.program, _Program)
        problem.traits["behaviour"] = problem.program.trial(problem.episode_cap)
        return problem

    def to_gymnasium(self) -> Any:
        """A Gymnasium environment that runs the same functions uncompiled, for a debugger."""
        return self._problem().to_gymnasium()

    def __repr__(self) -> str:
        return repr(self._problem())
