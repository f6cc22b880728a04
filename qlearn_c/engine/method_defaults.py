"""Where a method's defaults differ from Q-learning's. docs/algorithms.md gives their reasons."""

from __future__ import annotations

from functools import cached_property

from ..exact.average import refuse_ends
from .defaults import Draft, clipped
from .schedules import Schedule, exponential, visits


class MonteCarloDraft(Draft):
    """Whole returns vary far more than one-step targets do."""

    def alpha(self) -> Schedule | float:
        return exponential(0.05, 0.001) if self.tilings > 1 and self.planned_steps else visits(0.7)

    def epsilon(self) -> Schedule | float | None:
        usual = super().epsilon()
        return exponential(0.5, 0.03) if isinstance(usual, Schedule) else usual

    def first_visit(self) -> bool:
        return self.tilings == 1


class SweepingDraft(Draft):
    """Its updates are expected ones, so they need no averaging and few steps."""

    _cannot_forget = False

    @cached_property
    def ample_steps(self) -> int:
        return clipped(200_000, 0 if self.values["features"] else 200 * self.pairs, 10**8)

    def alpha(self) -> Schedule | float:
        return 1.0


class AverageDraft(Draft):
    _cannot_forget = False

    def gamma(self) -> float:
        return 1.0

    def discount(self, gamma: float) -> float:
        algorithm = self.values["algorithm"]
        if gamma != 1:
            raise ValueError(f"{algorithm} does not discount: leave gamma out")
        if self.problem.model is not None:
            refuse_ends(self.problem.model, algorithm)
        return gamma

    def initial_q(self) -> float | None:
        return 0.0


class PredictionDraft(Draft):
    _cannot_forget = False

    @cached_property
    def ample_steps(self) -> int:
        return clipped(10**7, 2000 * self.pairs, 10**9)

    def alpha(self) -> Schedule | float:
        if self.values["algorithm"] == "td" or self.tilings > 1:
            return exponential(0.5, 0.001)
        # A model restarts often, and then the early returns end in a biased bootstrap.
        return visits(0.7 if self.values["restart_after"] and self.problem.model else 1)

    def epsilon(self) -> Schedule | float | None:
        return 0.0

    def initial_q(self) -> float | None:
        return 0.0

    def lam(self) -> float:
        return 0.0

    def traces(self) -> str:
        return "accumulating"

    def record(self) -> tuple[str, ...] | None:
        return ("error",) if self.problem.model else None
