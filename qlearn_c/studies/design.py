"""What a study is to run, and how that is cut into batches."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from ..engine.batch import bytes_per_run, layout
from ..engine.curve import MAX_BINS
from ..engine.schedules import Schedule
from ..engine.settings import ALGORITHMS, Settings, resolve, rough_steps, starting_values
from ..problems.conversion import Problem
from ..problems.mdp import MDP

MAX_CONFIGURATIONS = 100_000
METRICS = ("mean_return", "final_return")
OPTIONS = (*list(inspect.signature(resolve).parameters)[1:], "initial_q")

_PARTICULAR = {"lam": "traces", "traces": "traces", "planning_steps": "plans", "recall": "plans"}
"""Options that only some algorithms take, and the `Algorithm` flag that says which."""

_BATCH_BYTES = 2**26
_BATCH_STEPS = 2**26


class Piece(NamedTuple):
    """Some runs of one configuration."""

    configuration: int
    runs: range


def _plain(name: str, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, int | float | str | Schedule | None):
        raise TypeError(f"{name} takes numbers, names or schedules here, got {value!r}")
    return value


def combinations(grid: Any) -> list[dict[str, Any]]:
    """Every combination of values, the last name varying fastest. Lists of grids add up."""
    grids = [grid] if isinstance(grid, Mapping) else grid
    if not isinstance(grids, Sequence) or not all(isinstance(each, Mapping) for each in grids):
        raise TypeError("grid must be a dict such as {'alpha': [0.1, 0.5]}, or a list of those")
    found: list[dict[str, Any]] = []
    for each in grids:
        axes = {
            checks.one_of("setting", name, OPTIONS): (
                list(itertools.islice(values, MAX_CONFIGURATIONS + 1))
                if np.iterable(values) and not isinstance(values, str)
                else [values]
            )
            for name, values in each.items()
        }
        count = len(found) + math.prod(map(len, axes.values()))
        checks.integer("the number of configurations", count, len(found) + 1, MAX_CONFIGURATIONS)
        found += [
            {name: _plain(name, value) for name, value in zip(axes, values, strict=True)}
            for values in itertools.product(*axes.values())
        ]
    checks.integer("the number of configurations", len(found), 1, MAX_CONFIGURATIONS)
    return found


def _settle(
    problem: Problem, configurations: list[dict[str, Any]], common: dict[str, Any]
) -> tuple[list[dict[str, Any]], list[Settings]]:
    """The configurations and their settings.

    Beside an algorithm that takes an option such as lam, the others do without it. Those that
    then differ in nothing are run once.
    """
    names = [{**common, **each}.get("algorithm", "q_learning") for each in configurations]
    kinds = [ALGORITHMS[checks.one_of("algorithm", name, ALGORITHMS)] for name in names]
    shared = [name for name, flag in _PARTICULAR.items() if any(getattr(k, flag) for k in kinds)]
    found = {}
    for each, kind in zip(configurations, kinds, strict=True):
        unused = {name for name in shared if not getattr(kind, _PARTICULAR[name])}
        options = {n: v for n, v in {**common, **each}.items() if n not in {*unused, "initial_q"}}
        used = tuple((name, value) for name, value in each.items() if name not in unused)
        found[used] = resolve(problem, **options)
    return list(map(dict, found)), list(found.values())


@dataclass(frozen=True, eq=False)
class Design:
    problem: Problem
    configurations: list[dict[str, Any]]
    """What varies."""
    settings: list[Settings]
    initial_q: Any
    """The starting values, where a configuration has none of its own."""
    runs: int
    seed: int
    bins: int
    metric: str
    keep_tables: bool

    def __post_init__(self) -> None:
        checks.one_of("metric", self.metric, METRICS)
        if self.metric == "final_return" and not isinstance(self.problem, MDP):
            raise ValueError(f"final_return needs a model, but {self.problem.reason}")
        if len(self.settings) != len(self.configurations):
            raise ValueError("each configuration must have its settings")
        for index in range(len(self.configurations)):
            self.initial(index)
        table = 4 * self.problem.n_states * self.problem.n_actions * self.keep_tables
        size = (len(self.settings) + 1) * (self.runs * (40 + table) + 48 * self.bins)
        checks.memory("this study", size, "use fewer runs or configurations, or drop the tables")

    @classmethod
    def of(
        cls,
        problem: Problem,
        grid: Any,
        common: dict[str, Any],
        runs: Any,
        seed: int,
        bins: Any,
        metric: str,
        keep_tables: bool,
    ) -> Design:
        configurations = combinations(grid)
        for name in common:
            checks.one_of("setting", name, OPTIONS)
            if any(name in each for each in configurations):
                raise ValueError(f"{name} is both in the grid and a fixed setting: keep one")
        configurations, settings = _settle(problem, configurations, common)
        return cls(
            problem,
            configurations,
            settings,
            starting_values(problem, common.get("initial_q", 0.0)),
            checks.integer("runs", runs, 1, checks.MAX_RUNS),
            seed,
            checks.integer("bins", bins, 1, MAX_BINS),
            metric,
            bool(keep_tables),
        )

    def initial(self, configuration: int) -> Any:
        own = self.configurations[configuration].get("initial_q")
        return self.initial_q if own is None else starting_values(self.problem, own)

    @property
    def names(self) -> list[str]:
        """The settings that the grid varies."""
        return list(dict.fromkeys(name for each in self.configurations for name in each))

    def identity(self) -> dict[str, Any]:
        """All that a checkpoint must share with the call that carries it on."""
        named = ("problem", "runs", "seed", "bins", "metric", "keep_tables")
        options = [each.options() for each in self.settings]
        columns = {name: [each.get(name) for each in options] for name in OPTIONS}
        return {
            **{name: getattr(self, name) for name in named},
            "grid": self.configurations,
            **{name: v[0] if len(set(v)) == 1 else v for name, v in columns.items()},
            "initial_q": np.asarray(self.initial_q).tolist(),
        }

    def _batch_size(self, settings: list[Settings]) -> int:
        """Enough runs to fill the lanes and outweigh Python, but no more than that.

        This depends on the study alone and not on the machine, so sums come out the same anywhere.
        """
        if not isinstance(self.problem, MDP):
            return 1
        steps = rough_steps(settings[0].unit, settings[0].budget)
        fits = _BATCH_BYTES // bytes_per_run(layout(self.problem, settings, self.bins))
        return max(1, min(fits, 32 * min(max(_BATCH_STEPS // steps // 32, 2), 128)))

    def _cut(self, configurations: list[int], runs: range) -> Iterator[list[Piece]]:
        size = self._batch_size([self.settings[index] for index in configurations])
        total = len(configurations) * len(runs)
        for low in range(0, total, size):
            high = min(low + size, total)
            yield [
                Piece(configurations[k], runs[max(low - k * len(runs), 0) : high - k * len(runs)])
                for k in range(low // len(runs), (high - 1) // len(runs) + 1)
            ]

    @cached_property
    def tasks(self) -> list[list[Piece]]:
        """Batches of the grid. Configurations of one family share them, so the lanes stay full."""
        families: dict[Any, list[int]] = {}
        for index, settings in enumerate(self.settings):
            families.setdefault(settings.family, []).append(index)
        return [task for each in families.values() for task in self._cut(each, range(self.runs))]

    @cached_property
    def largest_batch(self) -> int:
        """In bytes."""
        return max(
            sum(len(piece.runs) for piece in task)
            * bytes_per_run(layout(self.problem, [self.settings[c] for c, _ in task], self.bins))
            for task in self.tasks
        )

    def fresh_tasks(self, configuration: int) -> list[list[Piece]]:
        """Batches that run one configuration again, on seeds that the grid did not use."""
        return list(self._cut([configuration], range(self.runs, 2 * self.runs)))
