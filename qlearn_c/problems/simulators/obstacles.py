"""What keeps a simulator from having an exact model, and the line of the user's that shows it."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import traceback
from collections.abc import Collection
from typing import Any

from ..._support.native import Array, Struct, ffi, lib
from ...compiling.bytecode import attribute_reads
from ...compiling.program import OutOfTime, at_most, explain
from ...compiling.records import Field, Stale, State, Watched
from ...compiling.snapshot import MODULE_NAME, codes_in
from ...compiling.walking import Continuous, Walker
from .compiled import RESET, Action
from .program import SimulatorProgram

Line = tuple[str, int]

ESTIMATE = "MDP.from_simulator(simulator, samples=1000) estimates a model, and train needs none"
_CALLS = 200
_SECONDS = 10.0
"""The uncompiled calls only spare a compilation, or explain. They are given up after this long."""


class NoModel(ValueError):
    """`reason` follows "because". The message adds a remedy."""

    def __init__(self, reason: str, remedy: str = ESTIMATE, name: str = "the simulator") -> None:
        super().__init__(f"{name} has no exact model, because {reason}: {remedy}")
        self.reason, self.remedy = reason, remedy


class TooLarge(NoModel):
    pass


class TooManyOutcomes(TooLarge):
    pass


def _at(line: Line | None) -> str:
    if line is None:
        return ""
    text = linecache.getline(*line).strip()
    return f" in line {line[1]} of {os.path.basename(line[0])}" + f" (`{text}`)" * bool(text)


def lines_read(program: SimulatorProgram) -> dict[str, Line]:
    """Returns the first line that reads each attribute: in `step`, else in `mask` or `reset`."""
    found: dict[str, Line] = {}
    for code in codes_in((*program.functions[1:], program.functions[0])):
        for name, line in attribute_reads(code):
            found.setdefault(name, (code.co_filename, line))
    return found


def _uses_value(line: Line | None) -> NoModel:
    return NoModel(
        f"the uniform number drawn{_at(line)} is used as a continuous value",
        f"only compare it with numbers, or round it. Otherwise {ESTIMATE}",
    )


def hidden_variable(program: SimulatorProgram, field: Field) -> NoModel:
    where = _at(lines_read(program).get(field.name))
    return NoModel(
        f"the hidden variable {field.name}, which is read{where}, takes several values in "
        "one state",
        f"declare it in state, or make it a local variable. Otherwise {ESTIMATE}",
    )


def carried_over(program: SimulatorProgram, name: str, line: Line | None = None) -> NoModel:
    reset = next(codes_in(program.functions[0]))
    return NoModel(
        f"reset{_at(line or (reset.co_filename, reset.co_firstlineno))} lets the variable {name} "
        "carry over from the last episode",
        f"make reset set it afresh. Otherwise {ESTIMATE}",
    )


def uncompilable(program: SimulatorProgram, error: Exception) -> NoModel:
    """Explains why Numba compiles the simulator for training, but not for a walk."""
    read, files = lines_read(program), {c.co_filename for c in codes_in(tuple(program.functions))}
    places = [(f, int(n)) for f, n in re.findall(r'File "(.*?)", line (\d+)', str(error.__cause__))]
    if own := [each for each in places if each[0] in files]:
        return NoModel(
            f"a uniform number is used as a continuous value{_at(own[0])}", _uses_value(None).remedy
        )
    return _uses_value(read.get("random") or read.get("uniform"))


def _walk_once(
    program: SimulatorProgram, record: Array, action: Action, s: State | None = None
) -> Any:
    """Makes one call of a walk uncompiled, and refuses a continuous draw."""
    rng = Walker(record)
    try:
        return program.interpreter.step(record, action, rng, s)
    except Continuous as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [
            (f.f_code.co_filename, n) for f, n in frames if f.f_globals["__name__"] == MODULE_NAME
        ]
        raise NoModel(f"it makes a continuous draw{_at(own[-1])}") from None
    except TypeError:
        if rng.uniform_at is None:
            raise
        raise _uses_value(rng.uniform_at) from None


def new_walk(record: Array) -> Struct:
    """Returns a walk, which becomes the record's generator."""
    walk = Struct("ql_walk")
    record[lib.QL_GENERATOR] = int(ffi.cast("uintptr_t", walk.c))
    return walk


def look_ahead(program: SimulatorProgram, record: Array) -> None:
    """Refuses most continuous draws at once, so that nothing is compiled in vain."""
    walk, action = new_walk(record := record.copy()), RESET
    with contextlib.suppress(OutOfTime), at_most(_SECONDS):
        for call in range(_CALLS // 10):
            walk.c.known = 0
            lib.ql_walk_on(walk.c)
            try:
                step = _walk_once(program, record, action)
            except NoModel:
                raise
            except Exception:  # the compiled walk meets it too, and explains it
                return
            action = RESET if step.terminated else program.some_action(step, (-call).__mod__)


def failed_call(program: SimulatorProgram, record: Array, walk: Struct) -> BaseException:
    """Returns why a call of a compiled walk failed."""
    action, before = program.layout.failed_action(record), program.layout.before_failure(record)
    walk.c.depth = walk.c.uniforms = 0
    error = explain(program.where(before, action), lambda: _walk_once(program, before, action))
    if isinstance(error.__cause__, NoModel):
        return error.__cause__
    if not isinstance(error, ValueError):
        return error
    return NoModel(f"a step that can happen fails ({error})", "mend that, however rare it is")


def watch_reset(program: SimulatorProgram, record: Array, varying: Collection[Field]) -> None:
    """Refuses a reset that reads or leaves one of those variables, on its first few paths."""
    walk, scalars = (
        new_walk(record := record.copy()),
        [f.name for f in varying if not f.initial.ndim],
    )
    with contextlib.suppress(OutOfTime), at_most(_SECONDS):
        for _ in range(_CALLS):
            own = record.copy()
            try:
                with contextlib.suppress(ArithmeticError):  # a path that is too unlikely
                    _walk_once(program, own, RESET, Watched(program.layout.fields, own, scalars))
            except Stale as stale:
                raise carried_over(program, *stale.args) from None
            if not lib.ql_walk_on(walk.c):
                return
