"""What a result and a prediction share: the runs, how they went, and training them on."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.grid import Grid
from .._support.native import Array
from .._support.progress import ProgressBar, silently
from ..engine.batch import Batch
from ..engine.curve import Curve, per_episode, per_step
from ..engine.recording import recorded_curves
from ..engine.segments import Pause, segments, worker_for
from ..engine.threads import check_backend, thread_count
from ..evaluation.scoring import is_per_step
from ..problems.conversion import with_environment
from ..problems.listing import listed_states
from ..settings.options import Settings
from ..storage.checkpoint import Checkpoint
from ..storage.stored import Stored
from .state import Training

Callback = Callable[[Any], object]
Name = int | str | None
"""Of an agent: its number, or in a PettingZoo environment its name too."""
Self = TypeVar("Self", bound="Trained")


class Trained(Stored[Training]):
    codec = Training

    def _adopt(self, state: Training) -> None:
        super()._adopt(state)
        if not state.batch.problem.has_environment:
            raise ValueError(f"a {self.kind} must have an environment")

    @property
    def _batch(self) -> Batch:
        return self._state.batch

    @property
    def seed(self) -> int:
        """The one given, or the one that was drawn."""
        return self._state.seed

    @property
    def runs(self) -> int | None:
        """How many there are; None for a single run, whose arrays have no axis of runs."""
        return self._state.runs

    @property
    def backend(self) -> str:
        """The backend that last trained it."""
        return self._state.backend

    def _by_run(self, values: Array) -> Any:
        if self.runs is not None:
            return values.view()
        return values[0] if values.ndim > 1 else values[0].item()

    @property
    def curve(self) -> Curve:
        """The learning curve, and what `record=` kept by bin."""
        totals, endless = self._batch.curve, is_per_step(self._batch)
        each = self._batch.totals
        returns = per_step(each) if endless else per_episode(each["returns"], each["episodes"])
        names = [name for name, own in self._batch.learners[0].declared.items() if own.merge]
        recorded = recorded_curves({n: a for n in names if (a := self._batch.array(n)) is not None})
        recorded |= {"q": self._in_use(recorded["q"])} if "q" in recorded else {}
        return Curve(
            self.settings.unit,
            self._batch.edges.astype(np.int64),
            self._by_run(returns),
            self._by_run(per_episode(totals["steps"], totals["episodes"])),
            self._by_run(totals["episodes"].astype(np.int64)),
            self._by_run(totals["truncated"].astype(np.int64)),
            None if self._state.greedy is None else self._by_run(self._state.greedy.copy()),
            endless,
            **{name: self._by_run(values) for name, values in recorded.items()},
        )

    @property
    def visits(self) -> NDArray[np.int64]:
        """How often each action was taken in each state; for a prediction, by state alone."""
        if (counts := self._batch.array("counts")) is None:
            raise ValueError('visits were not counted: train with record=["visits"]')
        found = self._in_use(counts).astype(np.int64)
        return np.asarray(self._by_run(found[..., 0] if self._batch.shapes.predicts else found))

    @property
    def steps(self) -> Any:
        """Steps taken: an int, or one for each run."""
        return self._by_run(self._batch.runs["steps"].astype(np.int64))

    @property
    def episodes(self) -> Any:
        """Episodes that ended, truncated ones included."""
        return self._by_run(self._batch.runs["episodes"].astype(np.int64))

    @property
    def truncations(self) -> Any:
        """Episodes that a time limit or a restart ended."""
        return self._by_run(self._batch.curve["truncated"].sum(axis=1).astype(np.int64))

    @property
    def finished(self) -> bool:
        """Whether every run has spent its budget, or is stable."""
        return bool(self._batch.progress.min() >= self._batch.budget)

    @property
    def settings(self) -> Settings:
        """What it was trained with, the defaults included."""
        return self._batch.settings

    @property
    def path(self) -> str:
        """How its steps were taken: "model", "tabulated", "compiled", "stepped", "game" or
        "tabulated game"."""
        return self._batch.problem.path

    @property
    def mdp(self) -> Any:
        """The problem's model, if it has one; or the list of them."""
        return self._batch.problem.models

    @property
    def grid(self) -> Grid | None:
        return self._batch.problem.grid

    def _run(self, run: int) -> int:
        return checks.integer("run", run, 0, len(self._batch) - 1)

    def state(self, observation: object, *, run: int = 0, agent: Name = None) -> int:
        """The row of the table that stands for an observation. A sparse table's differs by run."""
        batch = self._batch
        learner = batch.learner(agent if batch.shapes.sparse else agent or 0)
        return learner.state_of(batch.problem.split(observation)[0], self._run(run))

    def states(self, run: int = 0, *, agent: Name = None) -> list[Any]:
        """The observation for each row of the table. A sparse table has the states met."""
        batch = self._batch
        return batch.learner(agent if batch.shapes.sparse else agent or 0).states(self._run(run))

    def _in_use(self, values: Array) -> Array:
        """Leaves out the rows that a sparse table keeps for states yet to be met."""
        return values[..., : self._batch.met, :]

    def _listed(self, run: int, agent: Name = None) -> tuple[Array, list[Any] | None]:
        """Returns the rows of the states that are not terminal, and a sparse table's states."""
        if self.settings.features is None:
            return listed_states(self._batch.problem, run), None
        return np.arange(len(states := self.states(run, agent=agent))), states

    def _bar(self, progress: bool | None, label: str) -> ProgressBar:
        return ProgressBar(False if progress is None and self._state.quiet else progress, label)

    def _attach(self, env: object) -> None:
        self._batch.problem = with_environment(self._batch.problem, env)

    def summary(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()

    def resume(
        self: Self,
        steps: int | None = None,
        episodes: int | None = None,
        *,
        env: object = None,
        threads: int | None = None,
        backend: str | None = None,
        callback: Callback | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Continues in place, for that many more steps or episodes; with neither, to the budget.

        Schedules keep the spans that they had at the start. After a load or a pickle, a stepped
        environment must be passed again as `env`.
        """
        amounts, unit = {"steps": steps, "episodes": episodes}, self.settings.unit
        more = amounts.pop(unit)
        if amounts.popitem()[1] is not None:
            raise ValueError(f"this result's budget and curve count {unit}: resume with {unit}=")
        more = None if more is None else checks.integer(unit, more, 1)
        options = thread_count(threads), check_backend(backend), callback, progress
        with self._guard.training():
            self._attach(env)
            self._batch.accept_edits()
            if more:
                self._state.extend(more)
            self._state.notes.clear()
            self._train(*options, Checkpoint())
        return self

    def carry_on(self: Self, *options: Any) -> Self:
        """For the library's own use: does the work of `train` that is left."""
        with self._guard.training():
            self._train(*options)
        return self

    def _train(
        self,
        threads: int,
        backend: str | None,
        callback: Callback | None,
        progress: bool | None,
        checkpoint: Checkpoint,
    ) -> None:
        if progress is not None:
            self._state.quiet = not progress
        batch, bar = self._batch, self._bar(progress, "training")
        worker = worker_for(batch, threads, backend)
        self._state.backend = worker.backend
        watched = callback is not None or self._state.greedy is not None
        first_check = max(16, 200 * worker.overhead)  # for divergence, which has to fetch the runs
        with checkpoint.keeping(self), bar, contextlib.closing(worker):
            self._state.score_bin(silently)
            for turn, pause in enumerate(segments(batch, worker, watched), 1):
                if pause is Pause.SYNCHRONISED:
                    self._state.score_bin(lambda *_: bar.tick(batch.fraction))
                calling, saving = None if pause is Pause.SLICE else callback, checkpoint.due
                checking = saving or (turn >= first_check and turn.bit_count() == 1)  # ever rarer
                if calling is not None or checking:
                    worker.sync()
                if calling is not None and self._call(calling):
                    break
                if bar.due:
                    bar.show(worker.fraction)
                if checking:
                    batch.check_overflow()
                if saving:
                    checkpoint.write_if_possible(self)
            batch.check_overflow()

    def _call(self, callback: Callback) -> bool:
        """Only booleans stop training, so that a lambda may return whatever it happens to."""
        self._batch.check_overflow()
        answer = callback(self)
        self._batch.accept_edits()
        if isinstance(answer, np.ndarray | np.bool_):
            return bool(answer.dtype == bool and answer.all())
        return answer is True
