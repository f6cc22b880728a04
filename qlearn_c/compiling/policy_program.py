"""A policy that is given as a function, to be compiled."""

from __future__ import annotations

from typing import NamedTuple

from .program import Program
from .records import Field
from .snapshot import snapshot_of


class Observed(NamedTuple):
    """How the function gets its observation: from a record, as floats, or as a number."""

    fields: tuple[Field, ...] = ()
    """The variables of a simulator's that a player sees."""
    spare_word: int = 0
    """Where in the record they may be copied to."""
    dimensions: int = 0
    first_state: int = 0


class PolicyProgram(Program):
    compiler = f"{__package__}.policy_jit"

    def __init__(self, function: object, observed: Observed, actions: range) -> None:
        self.observed, self.actions = observed, actions
        fields = [
            (each.name, each.word, each.integer, each.role, each.seen_shape)
            for each in observed.fields
        ]
        declarations = "policy", fields, observed[1:], actions
        super().__init__(declarations, [snapshot_of("policy", function, "observation")])
