"""A rule's functions at one moment, and where its `t` lies in a run's record."""

from __future__ import annotations

import numbers
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.extras import require
from .._support.native import Array, ffi, lib
from .._support.snapshot import Snapshot, digest_of
from ..problems.simulators.compiled import MAX_RECORD_WORDS
from ..problems.simulators.distributions import Generator
from ..problems.simulators.interpreter import State
from ..problems.simulators.layout import Field, add_field, dtype_with

UPDATE, CHOOSE = 1, 2
"""The marks of a failure."""

PROGRAMS: dict[str, RuleProgram] = {}
"""By digest. C may hold an address for as long as the process lives."""
_compiling = threading.Lock()


def _given_fields() -> list[Field]:
    """Those of `struct ql_rule_step`."""
    kinds = {"int64_t": np.int64, "uint64_t": np.bool_, "float": np.float32}
    return [
        Field(
            name,
            "parameters",
            np.zeros((), kinds[each.type.cname]),
            None,
            lib.QL_HEADER_WORDS + each.offset // 8,
            each.offset % 8,
            "t",
        )
        for name, each in ffi.typeof("struct ql_rule_step").fields
    ]


class RuleLayout:
    """The header, the step, the variables and the parameters; last, the generator as it was."""

    def __init__(self, variables: Any, parameters: Any) -> None:
        self.fields = _given_fields()
        self._given = len(self.fields)
        word = lib.QL_HEADER_WORDS + ffi.sizeof("struct ql_rule_step") // 8
        for role, declared in {"variables": variables, "parameters": parameters}.items():
            if not isinstance(declared, Mapping):
                raise TypeError(f"{role} must be a dict by name, got {declared!r}")
            for name, value in declared.items():
                if any(name == each.name for each in self.fields[: self._given]):
                    raise ValueError(f"t.{name} is given already: choose another name")
                word = add_field(self.fields, name, role, checks.numeric(name, value), word, "t")
        self.words = checks.integer("the numbers in a rule's record", word + 1, 1, MAX_RECORD_WORDS)

    def record(self, changed: Mapping[str, Any]) -> Array:
        record, own = np.zeros(self.words, np.uint64), self.fields[self._given :]
        for each in own:
            each.view(record)[...] = each.initial
        parameters = {each.name: each for each in own if each.role == "parameters"}
        for name, given in changed.items():
            field, value = (
                parameters[checks.one_of("parameter", name, parameters)],
                checks.numeric(name, given),
            )
            if value.shape != field.initial.shape or (field.integer and (value % 1 != 0).any()):
                raise ValueError(
                    f"{name} was declared as {field.initial.tolist()}, and cannot be {given!r}: "
                    "keep its shape, and for fractions declare it as a float"
                )
            field.view(record)[...] = value
        return record

    def read(self, name: str, records: Array) -> Array:
        """A variable of each run."""
        own = [each.name for each in self.fields if each.role == "variables"]
        rows = records.view(dtype_with(self.fields, self.words))[:, 0]
        return np.array(rows[checks.one_of("variable", name, own)])


class RuleProgram:
    def __init__(
        self, layout: RuleLayout, tables: int, update: Snapshot, choose: Snapshot | None
    ) -> None:
        self.layout, self.tables, self.chooses = layout, tables, choose is not None
        self._functions = update, choose
        shapes = [(f.name, f.role, f.initial.dtype.str, f.initial.shape) for f in layout.fields]
        described = [each and (each.arguments, each.describe()) for each in self._functions]
        self.digest = digest_of((shapes, tables, described))
        self._compiled: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleProgram, (self.layout, self.tables, *self._functions)

    def addresses(self) -> list[Any]:
        """Of its update and its choice, each a `ql_rule_code` or None."""
        with _compiling:
            if not self._compiled:
                require("numba", "simulator")
                jit = require(f"{__package__}.rule_jit", "simulator")
                self._compiled = [
                    each and jit.compile_rule(self.layout, self.tables, each, mark)
                    for each, mark in zip(self._functions, (UPDATE, CHOOSE), strict=True)
                ]
        return [each and ffi.cast("ql_rule_code *", each.address) for each in self._compiled]

    def failure(self, name: str, record: Array, tables: Array, excluded: Array | None) -> Exception:
        """Calls the function that failed again, uncompiled. It changes its arguments."""
        chose = record[lib.QL_FAILURE] == CHOOSE
        function, t = self._functions[int(chose)], State(self.layout.fields, record)
        assert function is not None
        record[lib.QL_GENERATOR], shown = record[-1], t.state if chose else t.next_state
        if excluded is not None:
            tables[:, shown, excluded[shown]] = -np.inf
        where = f"the rule {name}'s update failed after action {t.action} in state {t.state}"
        if chose:
            where = f"the rule {name}'s choose failed in state {t.state}"
        arguments = tuple(tables) if self.tables > 1 else tables[0], t, Generator(record)
        try:
            with np.errstate(all="ignore"):
                answer = function.build()(*arguments[: function.arguments])
        except Exception as error:
            failure = ValueError(f"{where}. {type(error).__name__}: {error}")
            failure.__cause__ = error
            return failure
        if chose and isinstance(answer, numbers.Integral):
            allowed = np.flatnonzero(tables[0, t.state] != -np.inf).tolist()
            if answer not in allowed:
                return ValueError(f"{where}: it returned {answer}. Return one of {allowed[:20]}")
        return ValueError(
            f"{where}, but only when compiled: look for an index out of bounds, a division by "
            "zero, or a number that overflows"
        )


def registered(program: RuleProgram) -> RuleProgram:
    return PROGRAMS.setdefault(program.digest, program)
