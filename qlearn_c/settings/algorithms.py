"""Each algorithm is a target, an update, and the options that only it and its kin take."""

from __future__ import annotations

from typing import NamedTuple

from .._support import checks
from .._support.native import lib
from .rule import FrozenRule, Rule


class Algorithm(NamedTuple):
    target: int
    """What the next state is taken to be worth: see csrc/learners/targets.h."""
    update: int = lib.QL_ONE_STEP
    """Which cells learn from a step: see csrc/learners/update.c."""
    options: tuple[str, ...] = ()
    predicts: bool = False
    """Whether it learns a given policy's state values."""
    is_rule: bool = False

    @property
    def on_policy(self) -> bool:
        return self.target in (lib.QL_SARSA, lib.QL_EXPECTED)

    @property
    def discounts(self) -> bool:
        return bool(self.update != lib.QL_DIFFERENTIAL)

    @property
    def plans(self) -> bool:
        return "planning_steps" in self.options

    @property
    def counts(self) -> bool:
        """Whether its values come from a model of counts alone, so that it has no step size."""
        return bool(self.update == lib.QL_COUNTING)

    @property
    def is_monte_carlo(self) -> bool:
        return "first_visit" in self.options

    @property
    def needs_states(self) -> bool:
        """Whether it cannot work on overlapping tiles."""
        return self.plans or self.is_rule


_TRACES = "lam", "traces"
ALGORITHMS = {
    "q_learning": Algorithm(lib.QL_MAX),
    "sarsa": Algorithm(lib.QL_SARSA, options=("n_step",)),
    "expected_sarsa": Algorithm(lib.QL_EXPECTED, options=("n_step",)),
    "double_q": Algorithm(lib.QL_DOUBLE),
    "q_lambda": Algorithm(lib.QL_MAX, lib.QL_TRACES, _TRACES),
    "sarsa_lambda": Algorithm(lib.QL_SARSA, lib.QL_TRACES, _TRACES),
    "expected_sarsa_lambda": Algorithm(lib.QL_EXPECTED, lib.QL_TRACES, _TRACES),
    "monte_carlo": Algorithm(lib.QL_EXPECTED, lib.QL_RETURNS, ("first_visit",)),
    "dyna_q": Algorithm(lib.QL_MAX, lib.QL_DYNA, ("planning_steps", "recall")),
    "prioritized_sweeping": Algorithm(lib.QL_MAX, lib.QL_SWEEPING, ("planning_steps", "theta")),
    "certainty_equivalence": Algorithm(lib.QL_MAX, lib.QL_COUNTING, ("planning_steps",)),
    "differential_q": Algorithm(lib.QL_MAX, lib.QL_DIFFERENTIAL, ("eta",)),
    "differential_sarsa": Algorithm(lib.QL_SARSA, lib.QL_DIFFERENTIAL, ("eta",)),
    "td": Algorithm(lib.QL_MAX, lib.QL_TRACES, (*_TRACES, "n_step"), predicts=True),
    "monte_carlo_prediction": Algorithm(lib.QL_MAX, lib.QL_RETURNS, ("first_visit",), True),
}
_RULE = Algorithm(lib.QL_MAX, is_rule=True)

ONLY_FOR = {
    option: [name for name, each in ALGORITHMS.items() if option in each.options]
    for kind in ALGORITHMS.values()
    for option in kind.options
}
"""The options that only some algorithms take, and those algorithms."""


def checked_algorithm(given: object) -> str | FrozenRule:
    if isinstance(given, Rule | FrozenRule):
        return given.frozen()
    if callable(given):
        raise TypeError(
            f"algorithm must be a name or a ql.Rule, got {given!r}: use ql.Rule(update)"
        )
    return checks.one_of("algorithm", given, ALGORITHMS)


def kind_of_algorithm(algorithm: str | FrozenRule) -> Algorithm:
    return ALGORITHMS[algorithm] if isinstance(algorithm, str) else _RULE
