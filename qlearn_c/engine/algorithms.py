"""Each algorithm is a bootstrap, and the parts that it adds to the table."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._support import checks
from .._support.native import lib
from .defaults import Draft
from .learner import Differential, TablePair
from .method_defaults import AverageDraft, MonteCarloDraft, PredictionDraft, SweepingDraft
from .multistep import MonteCarlo, NSteps, Traces
from .parts import Part
from .planning import Dyna, Planning, Sweeping
from .rule import FrozenRule, OwnRule, Rule


class Algorithm(NamedTuple):
    rule: int
    """From csrc/engine/learners/rules.h."""
    parts: tuple[type[Part], ...] = ()
    on_policy: bool = False
    costly: bool = False
    """Whether a step updates many cells, one run at a time."""
    needs_states: bool = False
    """Whether it cannot work on overlapping tiles."""
    predicts: bool = False
    """Whether it learns a given policy's state values."""
    draft: type[Draft] = Draft
    """Its defaults."""

    @property
    def discounts(self) -> bool:
        return Differential not in self.parts


_PLANS: dict[str, Any] = {"costly": True, "needs_states": True}
_PREDICTS: dict[str, Any] = {"predicts": True, "draft": PredictionDraft}

ALGORITHMS = {
    "q_learning": Algorithm(lib.QL_MAX),
    "sarsa": Algorithm(lib.QL_SARSA, (NSteps,), on_policy=True),
    "expected_sarsa": Algorithm(lib.QL_EXPECTED, (NSteps,), on_policy=True),
    "double_q": Algorithm(lib.QL_DOUBLE, (TablePair,)),
    "q_lambda": Algorithm(lib.QL_MAX, (Traces,), costly=True),
    "sarsa_lambda": Algorithm(lib.QL_SARSA, (Traces,), on_policy=True, costly=True),
    "monte_carlo": Algorithm(lib.QL_EXPECTED, (MonteCarlo,), True, draft=MonteCarloDraft),
    "dyna_q": Algorithm(lib.QL_MAX, (Planning, Dyna), **_PLANS),
    "prioritized_sweeping": Algorithm(
        lib.QL_MAX, (Planning, Sweeping), draft=SweepingDraft, **_PLANS
    ),
    "differential_q": Algorithm(lib.QL_MAX, (Differential,), draft=AverageDraft),
    "differential_sarsa": Algorithm(lib.QL_SARSA, (Differential,), True, draft=AverageDraft),
    "td": Algorithm(lib.QL_MAX, (Traces, NSteps), **_PREDICTS),
    "monte_carlo_prediction": Algorithm(lib.QL_MAX, (MonteCarlo,), **_PREDICTS),
}
_OWN = Algorithm(lib.QL_OWN, (OwnRule,), needs_states=True)


def checked_algorithm(given: Any) -> str | FrozenRule:
    if isinstance(given, Rule | FrozenRule):
        return given.frozen()
    if callable(given):
        raise TypeError(
            f"algorithm must be a name or a ql.Rule, got {given!r}: use ql.Rule(update)"
        )
    return checks.one_of("algorithm", given, ALGORITHMS)


def kind_of_algorithm(algorithm: str | FrozenRule) -> Algorithm:
    return ALGORITHMS[algorithm] if isinstance(algorithm, str) else _OWN
