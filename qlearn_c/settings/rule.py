"""`Rule`: a user's own update, and perhaps choice of action."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from .._support import checks
from ..compiling.rule_program import PROGRAMS, RuleLayout, RuleProgram, registered

MAX_TABLES = 32


@dataclass(frozen=True, repr=False, eq=False)
class FrozenRule:
    """A rule as it was when training began. A file has this, and finds the code by its digest."""

    name: str
    digest: str
    tables: int
    chooses: bool
    start: bytes
    """A run's record, before its first step."""

    def frozen(self) -> FrozenRule:
        return self

    @property
    def program(self) -> RuleProgram:
        program = PROGRAMS.get(self.digest)
        size = program and (program.tables, 8 * program.layout.words, program.chooses)
        if program is None or size != (self.tables, len(self.start), self.chooses):
            raise ValueError(
                f"the code of the rule {self.name} was not saved: first make the same ql.Rule "
                "again, in the same version of Python"
            )
        object.__setattr__(self, "digest", program.digest)  # a file of 0.2.0 has a vaguer one
        return program

    def _identity(self) -> tuple[object, ...]:
        return self.name, self.start, getattr(PROGRAMS.get(self.digest), "digest", self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenRule) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((self.name, self.start))

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle takes the code along, for a worker."""
        return _arrived, (PROGRAMS.get(self.digest), *(getattr(self, f.name) for f in fields(self)))

    def __repr__(self) -> str:
        return self.name


def _arrived(program: RuleProgram | None, name: str, digest: str, *values: Any) -> FrozenRule:
    return FrozenRule(name, registered(program).digest if program else digest, *values)


class Rule:
    """Your own algorithm, as plain functions that Numba compiles and the C loop calls.

    `update(q, t, rng)` changes the table `q` in place. `t` has the transition (`state`, `action`,
    `reward`, `next_state`, `terminated`), the settings now (`alpha`, `gamma`, `epsilon`) and the
    counts so far (`steps`, `episodes`, `episode_steps`). `rng` is as a simulator's, and may be
    left out.

    Args:
        choose: `choose(q, t, rng)` returns the action for `t.state`, in place of ε-greedy.
        tables: With more than one, `q` is a tuple of them. The first is the one that acts, and is
            `result.q`.
        variables: Numbers or arrays that each run keeps, by name: their starting values.
        parameters: Constants by name. Both are read as `t.name`.
    """

    def __init__(
        self,
        update: Callable[..., None],
        choose: Callable[..., int] | None = None,
        *,
        tables: int = 1,
        variables: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        name: str | None = None,
    ) -> None:
        self._functions, self._tables = (
            (update, choose),
            checks.integer("tables", tables, 1, MAX_TABLES),
        )
        self._layout = RuleLayout(variables or {}, parameters or {})
        self._changed: dict[str, object] = {}
        self.name = str(name or getattr(update, "__name__", "rule"))
        self.frozen()

    def with_parameters(self, **values: object) -> Rule:
        """The same rule with other values, which needs no compiling again."""
        other = copy.copy(self)
        other._changed = self._changed | values
        other.frozen()
        return other

    def frozen(self) -> FrozenRule:
        """For the library's own use: the rule as its functions and their globals are now."""
        program = RuleProgram.register(self._layout, self._tables, *self._functions)
        start = self._layout.record(self._changed).tobytes()
        return FrozenRule(repr(self), program.digest, self._tables, program.chooses, start)

    def __repr__(self) -> str:
        changed = ", ".join(f"{name}={value}" for name, value in self._changed.items())
        return f"{self.name}({changed})" if changed else self.name
