"""How the step size and the exploration change as a run goes on."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._support import checks
from .._support.native import Array, lib, pointer
from ..article.game import GENERATIONS, article_exploration
from .tabulating import tabulate

UNITS = ("steps", "episodes")
KINDS = ("constant", "linear", "exponential", "article", "visits", "decay", "table", "function")
STAGES = 1000
"""A longer schedule moves in this many stages, so that the loop need not follow it every step."""
SMALL_ALPHA = 1e-3
"""Below this, a step can vanish in float32's rounding, so each cell carries its residue."""
_UNDERFLOW = 105
"""exp(-105) is 0 in float32."""


class Stages(NamedTuple):
    """values[k] holds from counts[k] on."""

    counts: Array
    values: Array

    @classmethod
    def of(cls, counts: ArrayLike, values: ArrayLike) -> Stages:
        rounded = np.asarray(values, np.float32)
        changes = np.flatnonzero(np.diff(rounded, prepend=-1))
        return cls(np.asarray(counts, np.uint64)[changes], rounded[changes])


@dataclass(frozen=True, repr=False)
class Schedule:
    """A value that changes with the count of steps or episodes.

    Make one with `linear`, `exponential`, `decay`, `article_schedule`, `visits` or `schedule`.
    """

    kind: str
    start: float
    end: float
    span: float = 1
    """How long it takes to reach `end`. Without a unit, that is a fraction of the budget."""
    unit: str | None = None
    rate: float = 0
    """The rate of a decay."""
    name: str = ""
    """The name of the function or array that a table came from."""
    table: tuple[bytes, bytes] | None = None
    """`Stages`, in a form that can be hashed."""
    function: Callable[[int], Any] | None = None
    """The function, until `fixed` makes a table of it."""
    known: int | None = None
    """The count at which a table ends, unless its last value stays for ever."""
    tables: dict[Any, Schedule] | None = field(default=None, compare=False)
    """What `fixed` has made of the function, where a study asks it for many configurations."""

    def __post_init__(self) -> None:
        checks.one_of("schedule", self.kind, KINDS)
        if self.unit is None:
            span = checks.real("a schedule's fraction", self.span, 0, 1)
        else:
            span = checks.integer(checks.one_of("unit", self.unit, UNITS), self.span, 1)
        object.__setattr__(self, "span", span)
        for number in ("start", "end", "rate"):
            object.__setattr__(self, number, checks.real(number, getattr(self, number), 0))
        if self.kind == "exponential" and min(self.start, self.end) < 1e-30:
            raise ValueError(
                "an exponential schedule never reaches 0: use 1e-30 or more, linear or decay"
            )
        if (self.kind == "table") != (self.table is not None):
            raise ValueError("make a table of values with ql.schedule")
        if (self.kind == "function") != callable(self.function):
            raise ValueError("make a function's schedule with ql.schedule")
        if self.known is not None:
            checks.integer("the end of a schedule", self.known, 1)
        if self.table is not None:
            counts, values = self.stages()
            if len(counts) != len(values) or counts[:1].tolist() != [0]:
                raise ValueError("a schedule needs a value for each count, from 0 on")
            if (counts[1:] <= counts[:-1]).any() or not (values >= 0).all():
                raise ValueError("a schedule's counts must rise, and its values be 0 or more")

    @classmethod
    def of_stages(
        cls, stages: Stages, unit: str | None, name: str, known: int | None = None
    ) -> Schedule:
        table = stages.counts.tobytes(), stages.values.tobytes()
        first, last = (stages.values[0], stages.values[-1]) if len(stages.values) else (0, 0)
        return cls("table", first, last, unit=unit, name=name, table=table, known=known)

    @property
    def extremes(self) -> tuple[float, float]:
        """A fixed schedule's least and largest value."""
        if self.table is None:
            return min(self.start, self.end), max(self.start, self.end)
        values = self.stages().values
        return float(values.min()), float(values.max())

    @property
    def spans_budget(self) -> bool:
        return self.unit is None and self.kind in ("linear", "exponential", "article")

    def fixed(self, unit: str, budget: int | None, high: float = checks.MAX_FLOAT32) -> Schedule:
        """The same schedule in steps or episodes, and without code."""
        if self.function is not None:
            # A budget of episodes says nothing of how many steps there will be.
            budget = None if (self.unit, unit) == ("steps", "episodes") else budget
            tables, key = {} if self.tables is None else self.tables, (unit, budget, high)
            if key not in tables:
                counts, values, known = tabulate(self.function, budget, high)
                stages = Stages.of(counts, values)
                tables[key] = self.of_stages(stages, self.unit or unit, self.name, known)
            return tables[key]
        if self.spans_budget and budget is not None:
            return replace(self, span=max(1, round(self.span * budget)), unit=unit)
        return replace(self, unit=self.unit or unit) if self.table else self

    def check_covers(self, count: int) -> None:
        """Refuses a run that takes that many steps or episodes, if the table ends sooner."""
        if count > (self.known or count):
            raise ValueError(
                f"the function {self.name} rises and falls, so its values were kept for only "
                f"{self.known:,} {self.unit}: start again with a budget that covers all of the "
                "training, in the schedule's unit, or give an array"
            )

    def stages(self) -> Stages:
        """A fixed schedule, as the engine follows it."""
        if self.table is not None:
            return Stages(np.frombuffer(self.table[0], "u8"), np.frombuffer(self.table[1], "f4"))
        if self.unit is None or (self.kind == "decay" and self.rate < 2**-56):
            return Stages(np.zeros(1, np.uint64), np.array([self.start], np.float32))
        every, path = self._decay() if self.kind == "decay" else self._path()
        return Stages.of(np.arange(len(path), dtype=np.uint64) * np.uint64(every), path)

    def _decay(self) -> tuple[int, Array]:
        every = max(1, int(1 / (STAGES * self.rate)))
        count = math.ceil(_UNDERFLOW / (self.rate * every)) + 1
        factors = -self.rate * (np.arange(count, dtype=np.float64) * every)
        lib.ql_exp_each(pointer("double", factors), count)
        return every, self.end + (self.start - self.end) * factors

    def _path(self) -> tuple[int, Array]:
        span = int(self.span)
        whole_generations = self.kind == "article" and span % GENERATIONS == 0
        every = -(-span // (GENERATIONS if whole_generations else STAGES))
        count = -(-span // every)
        if self.kind == "article":
            generations = (k * every * GENERATIONS // span for k in range(count + 1))
            return every, np.array(list(map(article_exploration, generations)))
        if self.kind == "linear":
            path = self.start + (self.end - self.start) * (np.arange(count + 1) * every / span)
        else:
            rate = lib.ql_log(self.end / self.start) * every / span
            path = np.full(count + 1, lib.ql_exp(rate) if rate <= 0 else 1 / lib.ql_exp(-rate))
            path[0] = self.start
            path = path.cumprod()
        path[-1] = self.end
        return every, path

    def __repr__(self) -> str:
        ends, unit = f"{self.start:g}, {self.end:g}", f", unit={self.unit!r}" * bool(self.unit)
        if self.kind == "constant":
            return f"{self.start:g}"
        if self.kind == "visits":
            return f"visits({self.start:g})"
        if self.kind == "decay":
            return f"decay({self.rate:g}, {ends}{unit})"
        if self.kind == "function":
            return f"schedule({self.name}{unit})"
        if self.table is not None:  # the digest tells one lambda from another
            digest = hashlib.sha256(b"".join(self.table)).hexdigest()[:6]
            return f"schedule({self.name} {digest} from {self.start:g} to {self.end:g}{unit})"
        parts = [] if self.kind == "article" else [ends]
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


def decay(rate: float, start: float = 1, end: float = 0, unit: str = "steps") -> Schedule:
    """end + (start − end) · exp(−rate · t), where t counts the steps or episodes so far."""
    return Schedule("decay", start, end, unit=checks.one_of("unit", unit, UNITS), rate=rate)


def article_schedule(
    *, steps: int | None = None, episodes: int | None = None, fraction: float | None = None
) -> Schedule:
    """The article's fall from 1 to 0.01, with its 100 generations spread over the span."""
    return Schedule("article", 1, 0.01, *_over(steps, episodes, fraction))


def visits(power: float = 1) -> Schedule:
    """α = 1 / N**power on a pair's Nth update. With power 1, Q is the mean of its targets."""
    power = checks.real("power", power, 0, 1)
    return Schedule("visits", power, power)


def schedule(values: Callable[[int], Any] | ArrayLike, unit: str | None = None) -> Schedule:
    """A function of the count, or an array with a value for each count; its last then stays.

    The count is of `unit`, by default the budget's, and starts at 0. Without a unit of their own,
    the function or array can be given to `train` as they are.
    """
    if callable(values):
        name = getattr(values, "__name__", type(values).__name__)
        return Schedule("function", 0, 0, unit=unit, name=str(name), function=values)
    array = checks.finite("a schedule", values)
    if array.ndim != 1 or not array.size or array.min() < 0:
        raise ValueError("a schedule's array must be a list of at least one value, each 0 or more")
    return Schedule.of_stages(Stages.of(np.arange(len(array)), array), unit, "array")


def as_schedule(name: str, given: Any, high: float = checks.MAX_FLOAT32) -> Schedule:
    if isinstance(given, Schedule):
        return given
    if callable(given) and any(
        given is maker for maker in (linear, exponential, decay, article_schedule, visits)
    ):
        raise TypeError(f"{name} is the function ql.{given.__name__}: call it first")
    if callable(given) or (hasattr(given, "__len__") and np.ndim(given)):
        return schedule(given)
    return _constant(
        checks.real(name, given.item() if isinstance(given, np.ndarray) else given, 0, high)
    )


@functools.lru_cache(maxsize=64)
def _constant(value: float) -> Schedule:
    return Schedule("constant", value, value)


@functools.lru_cache(maxsize=16)
def laid_out(fixed: Schedule) -> tuple[Any, ...]:
    """The fields of `struct ql_schedule`. They keep its arrays alive."""
    counts, values = fixed.stages()
    arrays = pointer("uint64_t", counts), pointer("float", values, len(counts))
    return *arrays, len(counts), fixed.unit == "episodes", fixed.known or 2**64 - 1
