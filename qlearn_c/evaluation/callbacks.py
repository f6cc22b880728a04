"""What C calls while it plays: a policy's function, and an environment that Python steps."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._support.native import Array, ffi, lib
from ..compiling.policy_program import Observed, PolicyProgram
from ..compiling.records import Field
from ..engine.stepping import innermost, mask_in, outcome_of, read_observation
from ..problems.gymnasium.playing import Resetter
from ..problems.gymnasium.stepped import Stepped
from ..problems.keys import hasher_of
from ..problems.policies import Observation, choice_of, observation_at
from ..problems.problem import Problem
from ..problems.simulators.compiled import RESET, mask_words


class Callbacks:
    """Keeps the error that a callback raises, which C cannot pass on."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.made: list[object] = []

    def address_of(self, ctype: str, function: Callable[..., Any], failed: int | None) -> int:
        def keep(kind: object, error: BaseException, traceback: Any) -> None:
            self.error = error.with_traceback(traceback)

        self.made.append(ffi.callback(ctype, function, error=failed, onerror=keep))
        return int(ffi.cast("uintptr_t", self.made[-1]))


class SteppedCode:
    """A Gymnasium environment as a `ql_advance`, for one lane."""

    def __init__(
        self, problem: Stepped, callbacks: Callbacks, numbers: Mapping[Any, int] | None
    ) -> None:
        """`numbers` has a sparse policy's own for the states that it knows. Others get the next."""
        inner, self._problem = innermost(problem), problem
        self._step, self._reset = inner.step, Resetter(inner, problem.name, problem.reset_options)
        words = lib.QL_HEADER_WORDS + mask_words(problem.n_actions)
        self.observation: object = None
        self.history: list[object] | None = None
        """If it is a list, it gets a copy of every observation."""
        self._hasher, self._numbers = hasher_of(problem.spaces[0]), numbers
        self.fields = {
            "code": callbacks.address_of("ql_advance", self._advance, None),
            "record_words": words,
            "masked_records": problem.masked,
            "first_record": np.zeros(words, np.uint64),
        }

    def _advance(
        self, _: int, stride: int, records: Any, actions: Any, rewards: Any, to: Any, seen: Any
    ) -> None:
        problem, record = self._problem, records[0]
        states, choices = problem.spaces
        record[lib.QL_FAILURE] = 1
        if actions[0] == RESET:
            observation, info = self._reset(record[lib.QL_GENERATOR] >> 32)
            terminated = truncated = False
        else:
            answer = outcome_of(problem, self._step(choices.value(actions[0])))
            observation, rewards[0], terminated, truncated, info = answer
        self.observation = observation
        to[0] = lib.QL_TERMINATED if terminated else lib.QL_TRUNCATED * truncated
        if self.history is not None:
            self.history.append(copy.deepcopy(observation))
        try:
            if stride:
                for d, each in enumerate(read_observation(problem, states.flatten, observation)):
                    seen[d * stride] = each
            elif (numbers := self._numbers) is not None:
                key = read_observation(problem, self._hasher.key_of, observation)
                to[0] |= numbers.get(key, len(numbers))
            elif states.numbered:
                to[0] |= read_observation(problem, states.number, observation)
        except ValueError:  # The last observation may lie outside the space.
            if not terminated:
                raise
        if problem.masked and not terminated:
            mask = mask_in(problem, observation, info)
            ffi.memmove(record + lib.QL_HEADER_WORDS, mask, len(mask))
        record[lib.QL_FAILURE] = 0


def layout_of(problem: Problem) -> Any:
    """Returns that of a simulator's records, if its steps are taken on those."""
    return getattr(problem.code, "layout", None) if problem.words else None


Observer = Callable[[Any, int, Any, int], object]


def _read(field: Field, record: Any, player: int) -> Any:
    items = ffi.cast("int64_t *" if field.integer else "double *", record)
    first, shape = field.word + field.stride * player, field.seen_shape
    return np.reshape(ffi.unpack(items + first, math.prod(shape)), shape) if shape else items[first]


def observer(problem: Problem, stepped: SteppedCode | None) -> Observer:
    """Returns a function from a record, a state, its variables and a player to the observation."""
    space, layout = problem.numbering[0], layout_of(problem)
    if stepped is not None:
        return lambda *_: stepped.observation
    if layout is not None:
        return lambda record, _, __, player: Observation(
            (f.name, _read(f, record, player)) for f in layout.state
        )
    if problem.steps_in_python:
        return lambda _, __, ___, player: problem.code.observations[player]
    if space.finite:
        return lambda _, state, *__: observation_at(problem, state)
    return lambda _, __, variables, ___: space.assemble(variables[0 : len(space.variables)])


def _compiled(function: object, problem: Problem) -> int | None:
    """Returns the address of the function's compiled code, if it can have any."""
    (space, actions), layout = problem.numbering, layout_of(problem)
    if problem.steps_in_python or actions.kind != "number":
        return None
    if layout is not None and layout.state:
        observed = Observed(tuple(layout.state), layout.backup + 1)
    elif space.kind == "number":
        observed = Observed(first_state=space.start)
    elif not space.finite:
        observed = Observed(dimensions=len(space.variables))
    else:
        return None
    with contextlib.suppress(ImportError, TypeError, ValueError):
        choices = range(actions.start, actions.start + actions.count)
        return next(iter(PolicyProgram(function, observed, choices).addresses()), None)
    return None


def _drawn(chances: Array, allowed: Array | None, draw: int) -> int:
    if allowed is not None:
        chances = chances * allowed if (chances * allowed).any() else allowed * 1.0
    return int(np.searchsorted(chances.cumsum(), draw * 2.0**-32 * chances.sum(), "right"))


def code_of(
    function: Callable[[Any], object],
    problem: Problem,
    observe: Observer,
    callbacks: Callbacks,
) -> int:
    """Returns the address of a `ql_policy_code`: compiled if it can be, and else a callback."""

    def choose(record: Any, state: int, variables: Any, mask: Any, draw: int, player: int) -> int:
        choice = choice_of(function(observe(record, state, variables, player)), problem)
        if isinstance(choice, int):
            return choice
        allowed = np.frombuffer(ffi.buffer(mask, len(choice)), bool) if mask else None
        return _drawn(choice, allowed, draw)

    return _compiled(function, problem) or callbacks.address_of("ql_policy_code", choose, -1)
