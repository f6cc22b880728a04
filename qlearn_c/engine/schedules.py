"""How the step size and the exploration change as a run goes on."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .._support import checks
from .._support.native import Array, lib

UNITS = ("steps", "episodes")
GENERATIONS = 100
"""Of the article's schedule."""
STAGES = 1000
"""A longer schedule moves in this many stages, so that the loop need not follow it every step."""


def article_exploration(generation: int) -> float:
    """The article's exploration in a generation, counted from 0."""
    half = (checks.integer("generation", generation, 0) + 1) // 2
    return max(1 - math.log10(half), 0.01) if half else 1.0


@dataclass(frozen=True)
class Schedule:
    """A value that moves from `start` to `end` over `span` of its `unit`, and then stays.

    Without a unit, the span is a fraction of the budget until `fixed` settles it.
    Make one with `linear`, `exponential`, `article_schedule` or `visits`.
    """

    kind: str
    start: float
    end: float
    span: float = 1
    unit: str | None = None

    def __post_init__(self) -> None:
        checks.one_of(
            "schedule", self.kind, ("constant", "linear", "exponential", "article", "visits")
        )
        if self.unit is None:
            span = checks.real("a schedule's fraction", self.span, 0, 1)
        else:
            span = checks.integer(checks.one_of("unit", self.unit, UNITS), self.span, 1)
        object.__setattr__(self, "span", span)
        for end in ("start", "end"):
            object.__setattr__(self, end, checks.real(end, getattr(self, end), 0))
        if self.kind == "exponential" and min(self.start, self.end) < 1e-30:
            raise ValueError(
                "an exponential schedule never reaches 0: use 1e-30 or more, or linear"
            )

    def fixed(self, unit: str, budget: int) -> Schedule:
        """The same schedule with its span in steps or episodes."""
        if self.unit is not None or self.kind in ("constant", "visits"):
            return self
        return replace(self, span=max(1, round(self.span * budget)), unit=unit)

    def stages(self) -> tuple[Array, int]:
        """A fixed schedule's float32 values, and how many of its unit each lasts."""
        span = int(self.span)
        if self.unit is None:
            return np.array([self.start], np.float32), 1
        whole_generations = self.kind == "article" and span % GENERATIONS == 0
        every = -(-span // (GENERATIONS if whole_generations else STAGES))
        count = -(-span // every)
        if self.kind == "article":
            generations = (k * every * GENERATIONS // span for k in range(count + 1))
            return np.array(list(map(article_exploration, generations)), np.float32), every
        if self.kind == "linear":
            path = self.start + (self.end - self.start) * (np.arange(count + 1) * every / span)
        else:
            rate = lib.ql_log(self.end / self.start) * every / span
            path = np.full(count + 1, lib.ql_exp(rate) if rate <= 0 else 1 / lib.ql_exp(-rate))
            path[0] = self.start
            path = path.cumprod()
        path[-1] = self.end
        return path.astype(np.float32), every

    def __repr__(self) -> str:
        if self.kind == "constant":
            return f"{self.start:g}"
        if self.kind == "visits":
            return f"visits({self.start:g})"
        parts = [] if self.kind == "article" else [f"{self.start:g}", f"{self.end:g}"]
        if self.unit or self.span != 1:
            parts.append(f"{self.unit or 'fraction'}={self.span}")
        return f"{self.kind.replace('article', 'article_schedule')}({', '.join(parts)})"


def _over(
    steps: int | None, episodes: int | None, fraction: float | None
) -> tuple[float, str | None]:
    spans = [(steps, "steps"), (episodes, "episodes"), (fraction, None)]
    given = [(span, unit) for span, unit in spans if span is not None]
    if len(given) > 1:
        raise ValueError("give a schedule only one of steps, episodes and fraction")
    return given[0] if given else (1, None)


def linear(
    start: float,
    end: float,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    fraction: float | None = None,
) -> Schedule:
    """A straight line over so many steps or episodes, a fraction of the budget, or all of it."""
    return Schedule("linear", start, end, *_over(steps, episodes, fraction))


def exponential(
    start: float,
    end: float,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    fraction: float | None = None,
) -> Schedule:
    """Changes by a constant factor, over a span given as for `linear`."""
    return Schedule("exponential", start, end, *_over(steps, episodes, fraction))


def article_schedule(
    *, steps: int | None = None, episodes: int | None = None, fraction: float | None = None
) -> Schedule:
    """The article's fall from 1 to 0.01, with its 100 generations spread over the span."""
    return Schedule("article", 1, 0.01, *_over(steps, episodes, fraction))


def visits(power: float = 1) -> Schedule:
    """α = 1 / N**power on a pair's Nth update. With power 1, Q is the mean of its targets."""
    power = checks.real("power", power, 0, 1)
    return Schedule("visits", power, power)
