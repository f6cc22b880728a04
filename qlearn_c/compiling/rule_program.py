"""A rule's functions at one moment, and where its `t` lies in a run's record."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence

import numpy as np

from .._support import checks
from .._support.native import Array, ffi, lib
from .distributions import Generator
from .outline import outline_of
from .program import Program, explain
from .records import MAX_RECORD_WORDS, Field, State, add_field, dtype_with
from .snapshot import Snapshot, digest_of, snapshot_of

UPDATE, CHOOSE = 1, 2
"""The marks of a failure."""

PROGRAMS: dict[str, RuleProgram] = {}
"""By digest, and the latest one made also by the digest that release 0.2.0 gave it."""


def _given_fields() -> list[Field]:
    """Returns the fields of `struct ql_rule_step`."""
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

    def __init__(self, variables: object, parameters: object) -> None:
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

    def record(self, changed: Mapping[str, object]) -> Array:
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


class RuleProgram(Program):
    compiler = f"{__package__}.rule_jit"

    def __init__(
        self, layout: RuleLayout, tables: int, functions: Sequence[Snapshot | None]
    ) -> None:
        """The functions are the update, and the choice or None."""
        self.layout, self.tables, self.chooses = layout, tables, functions[1] is not None
        self._shapes = [
            (f.name, f.role, f.initial.dtype.str, f.initial.shape) for f in layout.fields
        ]
        super().__init__((self._shapes, tables), functions)

    @classmethod
    def register(
        cls, layout: RuleLayout, tables: int, update: object, choose: object
    ) -> RuleProgram:
        """Returns the program of the functions as they are now, which files can then find."""
        signatures = "q, t, rng", "q, t"
        snapshots = [
            snapshot_of("update", update, *signatures),
            None if choose is None else snapshot_of("choose", choose, *signatures),
        ]
        program = registered(cls(layout, tables, snapshots))
        pairs = zip(snapshots, (update, choose), strict=True)
        outlines = [each and (each.arguments, outline_of(function)) for each, function in pairs]
        PROGRAMS[digest_of((program._shapes, tables, outlines))] = program
        return program

    def failure(
        self, name: str, record: Array, tables: Array, excluded: Array | None
    ) -> BaseException:
        """Calls the function that failed again, uncompiled. That changes these arguments."""
        chose = record[lib.QL_FAILURE] == CHOOSE
        function, t = self.functions[int(chose)], State(self.layout.fields, record)
        record[lib.QL_GENERATOR], shown = record[-1], t.state if chose else t.next_state
        if excluded is not None:
            tables[:, shown, excluded[shown]] = -np.inf
        arguments = tuple(tables) if self.tables > 1 else tables[0], t, Generator(record)

        def repeat() -> None:
            assert function is not None
            with np.errstate(all="ignore"):
                answer = function.build()(*arguments[: function.arguments])
            allowed = np.flatnonzero(tables[0, t.state] != -np.inf).tolist()
            if chose and isinstance(answer, numbers.Integral) and answer not in allowed:
                raise ValueError(f"it returned {answer}. Return one of {allowed[:20]}")

        call = "choose failed" if chose else f"update failed after action {t.action}"
        return explain(f"the rule {name}'s {call} in state {t.state}", repeat)


def registered(program: RuleProgram) -> RuleProgram:
    return PROGRAMS.setdefault(program.digest, program)
