"""Each algorithm is a bootstrap, and the parts that it adds to the table."""

from __future__ import annotations

from typing import NamedTuple

from .._support.native import lib
from .learner import Planning, TablePair, Traces
from .parts import Part


class Algorithm(NamedTuple):
    rule: int
    """From csrc/engine/learners/rules.h."""
    parts: tuple[type[Part], ...] = ()
    on_policy: bool = False
    costly: bool = False
    """Whether a step updates many cells, one run at a time."""
    needs_states: bool = False
    """Whether it cannot work on overlapping tiles."""


ALGORITHMS = {
    "q_learning": Algorithm(lib.QL_MAX),
    "sarsa": Algorithm(lib.QL_SARSA, on_policy=True),
    "expected_sarsa": Algorithm(lib.QL_EXPECTED, on_policy=True),
    "double_q": Algorithm(lib.QL_DOUBLE, (TablePair,)),
    "q_lambda": Algorithm(lib.QL_MAX, (Traces,), costly=True),
    "sarsa_lambda": Algorithm(lib.QL_SARSA, (Traces,), on_policy=True, costly=True),
    "dyna_q": Algorithm(lib.QL_MAX, (Planning,), costly=True, needs_states=True),
}
