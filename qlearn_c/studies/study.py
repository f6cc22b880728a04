"""What `sweep` returns."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.files import PathLike
from .._support.guard import Guard
from .._support.progress import ProgressBar
from ..engine.curve import even_edges
from ..engine.settings import Settings
from ..engine.threads import check_backend, thread_count
from ..problems.conversion import same_environment
from ..problems.mdp import MDP
from ..storage import archive
from ..storage.checkpoint import Checkpoint
from . import tabulation
from .running import Runner
from .state import Ledger
from .statistics import Estimate, estimate, from_moments
from .task import CURVES, FIGURES

Which = int | Mapping[str, Any]
"""A configuration: its index, or enough of its values to tell it from the others."""

_SHOWN = 40


class Best(NamedTuple):
    configuration: dict[str, Any]
    score: Estimate
    """From as many fresh seeds. The winner's own score is biased upward, by having won."""
    own_score: Estimate


@dataclass(eq=False, repr=False)
class Study:
    """A grid of configurations, each trained on the same seeds."""

    _ledger: Ledger
    _env: Any = None
    _guard: Guard = field(default_factory=Guard)

    @property
    def configurations(self) -> list[dict[str, Any]]:
        """The values that each takes from the grid."""
        return [dict(each) for each in self._ledger.design.configurations]

    @property
    def settings(self) -> list[Settings]:
        return list(self._ledger.design.settings)

    @property
    def runs(self) -> int:
        return self._ledger.design.runs

    @property
    def seed(self) -> int:
        return self._ledger.design.seed

    @property
    def metric(self) -> str:
        """The figure by which `best` is chosen."""
        return self._ledger.design.metric

    @property
    def mdp(self) -> MDP | None:
        problem = self._ledger.design.problem
        return problem if isinstance(problem, MDP) else None

    @property
    def finished(self) -> bool:
        return not self._ledger.open_tasks()

    @property
    def tables(self) -> NDArray[np.float32]:
        """(configurations, runs, states, actions), if they were kept."""
        if self._ledger.tables is None:
            raise ValueError("this study dropped its tables: run it with keep_tables=True")
        return self._ledger.tables.view()

    def index(self, which: Which) -> int:
        configurations = self._ledger.design.configurations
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

    def _figure(self, name: str | None) -> NDArray[np.float64]:
        name = checks.one_of("figure", name or self.metric, FIGURES)
        if name.startswith("final") and self.mdp is None:
            raise ValueError(f"{name} needs a model, and this was stepped: use mean_return")
        return self._ledger.figure(name)

    def per_run(self, figure: str | None = None) -> NDArray[np.float64]:
        """(configurations, runs) of one figure, by default the metric."""
        return self._figure(figure)[:-1].copy()

    def estimate(self, which: Which, figure: str | None = None) -> Estimate:
        return estimate(self._figure(figure)[self.index(which)])

    def compare(self, first: Which, second: Which, figure: str | None = None) -> Estimate:
        """The first's figure minus the second's, paired by seed."""
        values = self._figure(figure)
        return estimate(values[self.index(first)] - values[self.index(second)])

    def edges(self, which: Which = 0) -> NDArray[np.int64]:
        """The bin edges of a configuration's curves."""
        design = self._ledger.design
        return even_edges(design.settings[self.index(which)].budget, design.bins).astype(np.int64)

    def curve(self, which: Which, figure: str = "returns") -> Estimate:
        """Episodes' mean "returns" or "lengths" in each bin, over the runs that ended one there."""
        kind = CURVES.index(checks.one_of("curve", figure, CURVES))
        bins = len(self.edges(which)) - 1
        return from_moments(self._ledger.curves[self.index(which), :, kind, :bins])

    @property
    def best(self) -> Best:
        """The configuration with the highest mean `metric`, scored again on fresh seeds."""
        if not self.finished:
            raise ValueError("this study is unfinished: resume() it first")
        if (winner := self._ledger.winner()) is None:
            raise ValueError(
                "none is best, since in each no episode ever ended or values overflowed: "
                "use more steps, a time_limit, or a lower alpha"
            )
        values = self._figure(None)
        return Best(self.configurations[winner], estimate(values[-1]), estimate(values[winner]))

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each configuration, ready for `pandas.DataFrame` or `csv.DictWriter`."""
        return tabulation.rows(self._ledger)

    def summary(self) -> str:
        return tabulation.summary(self._ledger)

    def __repr__(self) -> str:
        return tabulation.summary(self._ledger, _SHOWN)

    def resume(
        self,
        *,
        env: Any = None,
        executor: Executor | None = None,
        threads: int | None = None,
        backend: str | None = None,
        progress: bool | None = None,
    ) -> Study:
        """Finishes an interrupted study in place."""
        self._env = same_environment(self._ledger.design.problem, self._env, env)
        return self._run(executor, threads, backend, progress, Checkpoint(None, 0))

    def _run(
        self,
        executor: Executor | None,
        threads: int | None,
        backend: str | None,
        progress: bool | None,
        checkpoint: Checkpoint,
    ) -> Study:
        with self._guard.training():
            bar = ProgressBar(progress, "study")
            runner = Runner(
                self._ledger, self._env, executor, thread_count(threads), check_backend(backend)
            )
            with checkpoint.keeping(self), contextlib.closing(bar), contextlib.closing(runner):
                for _ in runner.advance():
                    if bar.due:
                        bar.show(self._ledger.fraction())
                    if checkpoint.due:
                        checkpoint.write(self.save)
        return self

    def save(self, path: PathLike) -> None:
        """Writes one `.npz` file, atomically, for `ql.load`."""
        with self._guard.reading():
            archive.write(path, "study", *self._ledger.pack())

    @classmethod
    def _unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Study:
        return cls(Ledger.unpack(header, arrays))

    def __copy__(self) -> Study:
        with self._guard.reading():
            return Study(copy.deepcopy(self._ledger), self._env)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self.__copy__()), "_env": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _ledger=copy.deepcopy(state["_ledger"]))  # may be read-only


def _same(ours: Any, theirs: Any) -> bool:
    """Lets 0.3 name the 0.30000000000000004 that numpy.arange made, and a row name itself."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs) <= 1e-12 * abs(ours)
    return bool(ours == theirs) or str(ours) == theirs
