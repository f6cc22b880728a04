"""What a study is to run, and how that is cut into batches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array, lib
from ..engine.arrays import bytes_per_run, family
from ..engine.crowd import bins_for
from ..engine.curve import MAX_BINS
from ..engine.shapes import Shapes
from ..engine.starting import starting_values
from ..problems.models.listed import ProblemList
from ..problems.problem import Problem
from ..settings.algorithms import ONLY_FOR, checked_algorithm
from ..settings.defaults import rough_steps
from ..settings.features import Sparse, Tiles
from ..settings.options import OPTIONS, Settings, distinct
from ..settings.resolving import PARAMETER, names_for, resolve, value_of
from ..settings.rule import FrozenRule, Rule
from ..settings.schedules import Schedule, as_schedule, schedule
from .game_metrics import metrics_of

MAX_CONFIGURATIONS = 100_000
METRICS = ("final_return", "mean_return")
"""The metrics by which a configuration can be best. The one that is not chosen breaks ties."""

STABILITY = ("stable", "stable_since")
ERRORS = ("final_error", "mean_error")
"""The least of these is best."""
KEPT_RECORDS = {"error": ERRORS, "optimal": ("mean_optimal",)}
"""The records of which a study keeps curves, and their metrics."""

_BATCH_BYTES = 2**26
_BATCH_STEPS = 2**26
_LIKELY_MET = 2**20
"""The states that a sparse table is taken to reach, if the problem and the budget allow."""
_ENOUGH_BATCHES = 512
"""So many keep any CPU busy. With more and smaller ones, a GPU would wait for Python."""


class Piece(NamedTuple):
    """Some runs of one configuration."""

    configuration: int
    runs: range


def _is_function(value: object) -> bool:
    return isinstance(value, Schedule) and value.function is not None


def _is_schedule(name: str) -> bool:
    option = None if name.startswith(PARAMETER) else OPTIONS.get(name.rpartition(".")[2])
    return option is not None and option.kind == "schedule"


def _called_once(given: Schedule) -> Schedule:
    """Returns the schedule, such that all configurations share the table of its function."""
    return replace(given, tables={}) if _is_function(given) else given


def _plain(name: str, value: Any) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    if _is_schedule(name) and (callable(value) or np.ndim(value) or _is_function(value)):
        return _called_once(value if isinstance(value, Schedule) else schedule(value))
    if isinstance(value, Rule | FrozenRule):
        return value.frozen()
    if name not in OPTIONS and "." not in name and np.ndim(value) == 1 and np.size(value):
        return tuple(checks.finite(name, value).tolist())  # such as a cost for each firm
    if not isinstance(value, int | float | str | Schedule | Tiles | Sparse | None):
        raise TypeError(f"{name} takes numbers, names, schedules or tiles here, got {value!r}")
    return value


def combinations(grid: object, names: list[str] | None) -> list[dict[str, object]]:
    """Every combination of values, the last name varying fastest. Lists of grids add up."""
    grids = [grid] if isinstance(grid, Mapping) else grid
    if not isinstance(grids, Sequence) or not all(isinstance(each, Mapping) for each in grids):
        raise TypeError("grid must be a dict such as {'alpha': [0.1, 0.5]}, or a list of those")
    found: list[dict[str, object]] = []
    for each in grids:
        axes = {
            checks.one_of("setting", name, [str(name)] if names is None else names): (
                list(itertools.islice(values, MAX_CONFIGURATIONS + 1))
                if np.iterable(values) and not isinstance(values, str)
                else [values]
            )
            for name, values in each.items()
        }
        count = len(found) + math.prod(map(len, axes.values()))
        checks.integer("the number of configurations", count, len(found) + 1, MAX_CONFIGURATIONS)
        plain = [[_plain(name, value) for value in values] for name, values in axes.items()]
        found += [dict(zip(axes, values, strict=True)) for values in itertools.product(*plain)]
    checks.integer("the number of configurations", len(found), 1, MAX_CONFIGURATIONS)
    return found


def as_grid(configurations: Iterable[Mapping[str, object]]) -> list[dict[str, object]]:
    return [{name: [value] for name, value in each.items()} for each in configurations]


def _settle(
    problem: Problem, configurations: list[dict[str, object]], common: dict[str, object]
) -> tuple[list[dict[str, object]], list[Settings]]:
    """The configurations and their settings.

    Beside an algorithm that takes an option such as lam, the others do without it. Those that
    then differ in nothing are run once.
    """
    names = [{**common, **each}.get("algorithm") or "q_learning" for each in configurations]
    names = list(map(checked_algorithm, names))
    taken = [option for option, takers in ONLY_FOR.items() if set(takers) & set(names)]
    found = {}
    for each, name in zip(configurations, names, strict=True):
        unused = {option for option in taken if name not in ONLY_FOR[option]}
        settings = resolve(problem, {n: v for n, v in (common | each).items() if n not in unused})
        used = [(n, v) for n, v in each.items() if n not in unused]
        # A function is kept as the table of its values, since a file holds no code.
        found[tuple((n, value_of(settings, n) if _is_function(v) else v) for n, v in used)] = (
            settings
        )
    return list(map(dict, found)), list(found.values())


@dataclass(frozen=True, eq=False)
class Design:
    problem: Problem
    configurations: list[dict[str, object]]
    """What varies."""
    settings: list[Settings]
    initial_q: Array | None
    """A table of starting values, or None."""
    runs: int
    seed: int
    bins: int
    metric: str
    keep_tables: bool
    chosen: bool
    """Whether the call named the metric."""

    def __post_init__(self) -> None:
        if len({(each.record, each.kind.predicts) for each in self.settings}) > 1:
            raise ValueError(
                "a study's configurations must record the same, and all predict or none: run "
                "several studies"
            )
        if spare := [name for name in self.records if name not in KEPT_RECORDS]:
            raise ValueError(
                f"a study keeps statistics alone, and not the record {spare[0]!r}: use train"
            )
        if self.predicts and "error" not in self.records:
            raise ValueError(
                "predictions are compared by their error, which needs a model and its record: use "
                "predict with runs="
            )
        returns = () if self.predicts else METRICS
        checks.one_of("metric", self.metric, (*returns, *self.extra_metrics))
        if len(self.settings) != len(self.configurations):
            raise ValueError("each configuration must have its settings")
        if self.initial_q is None and any(
            each.initial_q is None and not self.problem.variants[settings.variant].has_payoffs
            for settings in self.settings
            for each in distinct(settings.learners)
        ):
            raise ValueError("each configuration must have its starting values")
        if self.keep_tables and any(each.sparse for each in self.settings):
            raise ValueError("each run's sparse table has its own rows: leave keep_tables out")
        alike = self.keep_tables or self.initial_q is not None
        if alike and len({Shapes(self.problem, [each]).q for each in self.settings}) > 1:
            raise ValueError(
                "these features or games give tables of different sizes: leave keep_tables and "
                "initial_q out"
            )
        table = 4 * math.prod(self.table) * self.keep_tables
        size = (len(self.settings) + 1) * (
            self.runs * (80 + 8 * len(self.extra_metrics) + table) + 72 * self.bins
        )
        checks.memory("this study", size, "use fewer runs or configurations, or drop the tables")

    @classmethod
    def of(
        cls,
        problem: Problem,
        grid: object,
        common: dict[str, object],
        runs: object,
        seed: int,
        bins: object,
        metric: str | None,
        keep_tables: bool,
    ) -> Design:
        configurations = combinations(grid, names_for(problem))
        for name in common:
            checks.one_of("setting", name, names_for(problem))
            if any(name in each for each in configurations):
                raise ValueError(f"{name} is both in the grid and a fixed setting: keep one")
        functions = {
            name: _called_once(as_schedule(name, value))
            for name, value in common.items()
            if _is_schedule(name) and (callable(value) or _is_function(value))
        }
        configurations, settings = _settle(problem, configurations, common | functions)
        mixed = len({each.limit_on(problem) is None for each in settings}) > 1
        if mixed and problem.model is not None and problem.model.structure.continuing:
            raise ValueError(
                f"{problem.name} never ends, so a return within a time_limit cannot be compared "
                "with a reward per step: give every configuration a time_limit, or none"
            )
        # Where players take turns, what one wins another often loses, so the mean says nothing.
        usual = "payoff_0" if problem.movers == lib.QL_IN_TURN else METRICS[0]
        usual = ERRORS[0] if settings[0].kind.predicts else usual
        if runs is None:
            runs = len(problem) if isinstance(problem, ProblemList) else 100
        return cls(
            problem,
            configurations,
            settings,
            starting_values(Shapes(problem, settings), common.get("initial_q")),
            checks.integer("runs", runs, 1, checks.MAX_RUNS),
            seed,
            bins_for(problem.n_agents, checks.integer("bins", bins, 1, MAX_BINS)),
            usual if metric is None else metric,
            bool(keep_tables),
            metric is not None,
        )

    def bytes_of(self, configurations: Iterable[int]) -> int:
        """Returns the bytes of one run, in a batch of those configurations."""
        settings = [self.settings[k] for k in configurations]
        steps = max(rough_steps(each.unit, each.budget) for each in settings)
        met = min(steps, self.problem.variants[settings[0].variant].n_states, _LIKELY_MET)
        return bytes_per_run(Shapes(self.problem, settings, self.bins, slots=met))

    @cached_property
    def problems(self) -> list[Problem]:
        """The problem with each of its models, where its parameters change that."""
        values = dict.fromkeys(each.parameters for each in self.settings)
        return [self.problem.at(each) for each in values] if self.problem.model else [self.problem]

    @property
    def table(self) -> tuple[int, ...]:
        return Shapes(self.problem, self.settings).q

    @property
    def predicts(self) -> bool:
        return self.settings[0].kind.predicts

    @property
    def records(self) -> tuple[str, ...]:
        return self.settings[0].record or ()

    @property
    def extra_metrics(self) -> list[str]:
        """Those of games, of records, and of runs that stop once they are stable."""
        stops = any(each.until_stable for each in self.settings)
        recorded = [metric for name in self.records for metric in KEPT_RECORDS[name]]
        return [*metrics_of(self.problem), *recorded, *STABILITY * stops]

    @property
    def names(self) -> list[str]:
        """The settings that the grid varies."""
        return list(dict.fromkeys(name for each in self.configurations for name in each))

    def to_compare(self, stored: Design) -> dict[str, object]:
        """All that this call must share with the one that wrote a checkpoint."""
        pairs = zip(self.settings, stored.settings, strict=False)
        options = [ours.to_compare(theirs) for ours, theirs in pairs]
        columns = {name: [each[name] for each in options] for name in OPTIONS}
        return {
            **{name: getattr(self, name) for name in ("runs", "seed", "bins", "keep_tables")},
            "metric": self.metric if self.chosen or stored.chosen else stored.metric,
            "grid": self.configurations,
            **{name: v[0] if len(set(v)) == 1 else v for name, v in columns.items()},
            "the table initial_q": None if self.initial_q is None else self.initial_q.tobytes(),
        }

    def _batch_size(self, configurations: list[int]) -> int:
        """Enough runs to fill the lanes and outweigh Python, but no more than that.

        This depends on the study alone and not on the machine, so sums come out the same anywhere.
        """
        if self.problem.steps_in_python:
            return 1
        first = self.settings[configurations[0]]
        steps = rough_steps(first.unit, first.budget) * self.problem.variants[first.variant].members
        fits = _BATCH_BYTES // self.bytes_of(configurations)
        least = 8 if first.until_stable else 2  # or lanes would wait for the slowest run
        least = max(least, len(configurations) * self.runs // (32 * _ENOUGH_BATCHES))
        return max(1, min(fits, 32 * min(max(_BATCH_STEPS // steps // 32, least), 128)))

    def _cut(self, configurations: list[int], runs: range) -> Iterator[list[Piece]]:
        size, total = self._batch_size(configurations), len(configurations) * len(runs)
        for low in range(0, total, size):
            high = min(low + size, total)
            yield [
                Piece(configurations[k], runs[max(low - k * len(runs), 0) : high - k * len(runs)])
                for k in range(low // len(runs), (high - 1) // len(runs) + 1)
            ]

    def grid_batches(self) -> list[list[Piece]]:
        """Configurations of one family share them, so the lanes stay full."""
        families: dict[object, list[int]] = {}
        for index, settings in enumerate(self.settings):
            families.setdefault(family(self.problem, settings), []).append(index)
        return [batch for each in families.values() for batch in self._cut(each, range(self.runs))]

    def fresh_batches(self, configuration: int) -> list[list[Piece]]:
        """They run one configuration again, on seeds that the grid did not use."""
        return list(self._cut([configuration], range(self.runs, 2 * self.runs)))
