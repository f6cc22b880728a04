"""What `sweep` returns."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.console import printable
from .._support.intervals import Estimate, from_moments
from .._support.progress import ProgressBar
from ..engine.curve import edges_for
from ..engine.threads import check_backend, thread_count
from ..problems.conversion import with_environment
from ..problems.listing import SHOWN
from ..settings.options import Settings
from ..storage.checkpoint import Checkpoint
from ..storage.stored import Stored
from . import packing, tabulation
from .on_gpu import GpuRunner
from .running import Runner
from .state import StudyState
from .task import CURVES, METRICS

Which = int | Mapping[str, Any]
"""A configuration: its index, or enough of its values to tell it from the others."""


class Best(NamedTuple):
    """A study's best configuration, and its scores."""

    configuration: dict[str, Any]
    """The values that it takes from the grid."""
    score: Estimate
    """From as many fresh seeds. The winner's own score is biased upward, by having won."""
    own_score: Estimate

    """The score from the seeds on which it won."""


class Study(Stored[StudyState]):
    """A grid of configurations, each trained on the same seeds."""

    kind = "study"
    codec: ClassVar[Any] = packing

    @property
    def configurations(self) -> list[dict[str, Any]]:
        """The values that each takes from the grid."""
        return [dict(each) for each in self._state.design.configurations]

    @property
    def settings(self) -> list[Settings]:
        """Each configuration's, with the defaults filled in."""
        return list(self._state.design.settings)

    @property
    def runs(self) -> int:
        """The number of runs of each configuration."""
        return self._state.design.runs

    @property
    def seed(self) -> int:
        """The one given, or the one that was drawn."""
        return self._state.design.seed

    @property
    def metric(self) -> str:
        """The metric by which `best` is chosen."""
        return self._state.design.metric

    @property
    def mdp(self) -> Any:
        """The problem's model, if it has one; or a list of them, where parameters vary it."""
        models = [each.models for each in self._state.design.problems]
        return models if models[1:] else models[0]

    @property
    def per_step(self) -> bool:
        """Whether the problem never ends, so that returns are rewards per step."""
        return self._state.per_step

    @property
    def finished(self) -> bool:
        """Whether all runs are done."""
        return not self._state.open_tasks()

    @property
    def tables(self) -> NDArray[np.float32]:
        """(configurations, runs) of each run's `q`, if they were kept."""
        if self._state.tables is None:
            raise ValueError("this study dropped its tables: run it with keep_tables=True")
        return self._state.tables.view()

    def index(self, which: Which) -> int:
        """The index of the one configuration that has these values."""
        configurations = self._state.design.configurations
        if not isinstance(which, Mapping):
            return checks.integer("a configuration's index", which, 0, len(configurations) - 1)
        found = [
            index
            for index, each in enumerate(configurations)
            if all(name in each and _same(each[name], value) for name, value in which.items())
        ]
        if len(found) != 1:
            raise ValueError(
                f"{len(found)} configurations match {dict(which)}: name exactly one of "
                "study.configurations, or give its index"
            )
        return found[0]

    def _metric(self, name: str | None) -> tuple[str, NDArray[np.float64]]:
        names = (*METRICS, *self._state.design.extra_metrics)
        name = checks.one_of("metric", name or self.metric, names)
        return name, self._state.metric(name)

    def per_run(self, figure: str | None = None) -> NDArray[np.float64]:
        """(configurations, runs) of the metric named `figure`, by default the study's."""
        return self._metric(figure)[1][:-1].copy()

    def estimate(self, which: Which, figure: str | None = None) -> Estimate:
        """One configuration's mean of the metric named `figure`, and its 95% interval."""
        name, values = self._metric(figure)
        return self._state.estimate(name, values[self.index(which)])

    def compare(self, first: Which, second: Which, figure: str | None = None) -> Estimate:
        """The first's metric minus the second's, paired by seed."""
        name, values = self._metric(figure)
        differences = values[self.index(first)] - values[self.index(second)]
        return self._state.estimate(name, differences, paired=True)

    def edges(self, which: Which = 0) -> NDArray[np.int64]:
        """The bin edges of a configuration's curves."""
        design = self._state.design
        return edges_for(design.settings[self.index(which)], design.bins).astype(np.int64)

    def curve(self, which: Which, figure: str = "returns") -> Estimate:
        """Episodes' mean "returns" or "lengths" in each bin, over the runs that ended one there.

        With `per_step`, "returns" is each bin's reward per step. "error" and "optimal" are there
        if `record=` named them.
        """
        records = self._state.design.records
        checks.one_of("curve", figure, (*CURVES[:2], *records))
        kind = (*CURVES, *records).index(
            "rates" if figure == "returns" and self.per_step else figure
        )
        bins = len(self.edges(which)) - 1
        return from_moments(self._state.curves[self.index(which), :, kind, :bins])

    @property
    def best(self) -> Best:
        """The configuration with the best mean `metric`, scored again on fresh seeds.

        That is the highest, or the least error. A tie is broken by the other of final and mean.
        """
        if not self.finished:
            raise ValueError("this study is unfinished: resume() it first")
        if (winner := self._state.winner()) is None:
            raise ValueError(
                "none is best, since in each no episode ever ended or values overflowed: "
                "use more steps, a time_limit, or a lower alpha"
            )
        name, values = self._metric(None)
        scores = (self._state.estimate(name, values[row]) for row in (-1, winner))
        return Best(self.configurations[winner], *scores)

    @property
    def tied(self) -> list[dict[str, Any]]:
        """The configurations that share the best mean `metric`, the best among them."""
        return [
            each
            for each, leads in zip(self.configurations, self._state.tied(), strict=True)
            if leads
        ]

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each configuration, ready for `pandas.DataFrame` or `csv.DictWriter`."""
        return tabulation.rows(self._state)

    @printable
    def summary(self) -> str:
        """A line for each configuration, and the best."""
        return tabulation.summary(self._state)

    @printable
    def __repr__(self) -> str:
        return tabulation.summary(self._state, SHOWN)

    def _repr_html_(self) -> str:
        return tabulation.html(self._state, SHOWN)

    def resume(
        self,
        *,
        env: object = None,
        executor: Executor | None = None,
        threads: int | None = None,
        backend: str | None = None,
        progress: bool | None = None,
    ) -> Study:
        """Finishes an interrupted study in place."""
        with self._guard.training():
            design = self._state.design
            self._state.design = replace(design, problem=with_environment(design.problem, env))
            self._state.notes.clear()
        return self.carry_on(executor, threads, backend, progress, Checkpoint())

    def carry_on(
        self,
        executor: Executor | None,
        threads: int | None,
        backend: str | None,
        progress: bool | None,
        checkpoint: Checkpoint,
    ) -> Study:
        """For the library's own use: does the work of `sweep` that is left."""
        with self._guard.training():
            bar = ProgressBar(progress, "study")
            threads, backend = thread_count(threads), check_backend(backend)
            runner = (
                GpuRunner(self._state, threads, checkpoint.path is not None)
                if backend == "cuda" and executor is None
                else Runner(self._state, executor, threads, backend)
            )
            with checkpoint.keeping(self), bar, contextlib.closing(runner):
                for _ in runner.advance():
                    if bar.due:
                        bar.show(self._state.fraction())
                    if checkpoint.due:
                        checkpoint.write_if_possible(self)
        return self


def _same(ours: object, theirs: object) -> bool:
    """Lets 0.3 name the 0.30000000000000004 that numpy.arange made, and a row name itself."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs) <= 1e-12 * abs(ours)
    return bool(ours == theirs) or str(ours) == theirs
