"""A simulator that is trained on its table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._support.native import lib
from ..models.mdp import MDP
from ..parameters import Parameters
from ..problem import Problem
from .compiled import Compiled
from .enumerated import Enumerated
from .obstacles import NoModel
from .tables import size_of, small_model

_MOST_OUTCOMES = 2**24
"""Of all the tables of one study."""


@dataclass(eq=False, repr=False)
class Tabulated(Enumerated):
    tables: Mapping[Parameters, MDP]
    """A table for each set of values that the simulator's parameters are given."""
    table: MDP
    """The one in use."""

    path, environment, can_start_anywhere, grid = "tabulated", lib.QL_TABLE, True, None

    def __post_init__(self) -> None:
        for name in ("name", "n_actions", "time_limit", "spaces", "mask"):
            setattr(self, name, getattr(self.table, name))

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        return self.table.fields_for_c(exploring_starts)

    @property
    def n_states(self) -> int:
        return self.table.n_states

    @property
    def model(self) -> MDP:
        return self.table

    models = model

    def at(self, parameters: Mapping[str, float] | None) -> Tabulated:
        if (table := self.tables.get(Parameters(parameters or {}))) is None:
            raise ValueError(f"{self.name} has no table for the parameters {parameters}")
        return self if table is self.table else replace(self, table=table)

    def remarks(self) -> list[str]:
        return ["The simulator was enumerated, so it was trained on its table, and scored exactly."]

    def __repr__(self) -> str:
        return repr(self.table)


def tabulated(problem: Compiled, values: Sequence[Parameters], time_limit: int | None) -> Problem:
    """Returns the simulator with a table for each of the values, or with the reason why not."""
    tables, total = {}, 0
    for each in dict.fromkeys(values):
        try:
            tables[each] = small_model(problem, each, time_limit)
        except NoModel as error:
            return replace(problem, reason=error.reason)
        if (total := total + size_of(tables[each])) > _MOST_OUTCOMES:
            reason = f"its tables for this grid have over {_MOST_OUTCOMES:,} outcomes in all"
            return replace(problem, reason=reason)
    return Tabulated(problem, tables, tables[values[0]])
