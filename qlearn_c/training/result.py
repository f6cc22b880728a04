"""What `train` returns: the trained memory, and all that is needed to carry on."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.files import PathLike
from .._support.grid import Grid
from .._support.guard import Guard
from .._support.native import Array
from .._support.progress import ProgressBar
from ..article.table import QTable
from ..engine.batch import Batch
from ..engine.curve import Curve, per_episode
from ..engine.segments import legs, worker_for
from ..engine.settings import Settings, budget_of
from ..engine.threads import check_backend, thread_count
from ..problems.conversion import same_environment
from ..problems.gymnasium.spaces import Space
from ..problems.mdp import MDP
from ..storage import archive
from ..storage.checkpoint import Checkpoint
from .record import Record
from .summary import summarize

Callback = Callable[["Result"], object]


class Score(NamedTuple):
    """Exact expected returns of an episode, undiscounted and within the time limit."""

    learned: Any
    """Of the greedy policy: a float, or one for each run."""
    optimal: float
    """Of the policy that is optimal at the same γ."""


@dataclass(eq=False, repr=False)
class Result:
    """One run, or several. Where `runs` was given, every array has a first axis of runs."""

    _record: Record
    _env: Any = None
    _guard: Guard = field(default_factory=Guard)

    @property
    def _batch(self) -> Batch:
        return self._record.batch

    @property
    def seed(self) -> int:
        return self._record.seed

    @property
    def runs(self) -> int | None:
        return self._record.runs

    @property
    def backend(self) -> str:
        """The backend that last trained it."""
        return self._record.backend

    def _by_run(self, values: Array) -> Any:
        if self.runs is not None:
            return values.view()
        return values[0] if values.ndim > 1 else values[0].item()

    @property
    def q(self) -> NDArray[np.float32]:
        """The memory that C trained, as a writable view. An MDP's masked actions hold -inf."""
        return np.asarray(self._by_run(self._batch.arrays["q"]))

    @q.setter
    def q(self, values: Any) -> None:
        self.q[:] = checks.numeric("q", values)

    @property
    def v(self) -> NDArray[np.float32]:
        """The value of each state's best allowed action."""
        return np.asarray(self._by_run(self._batch.values().max(axis=2)))

    @property
    def policy(self) -> NDArray[np.intp]:
        """The first best allowed action of each state."""
        self._batch.check_values()
        return np.asarray(self._by_run(self._batch.policy()))

    @property
    def curve(self) -> Curve:
        totals = self._batch.arrays["curve"]
        return Curve(
            self.settings.unit,
            self._batch.edges.astype(np.int64),
            self._by_run(per_episode(totals["returns"], totals["episodes"])),
            self._by_run(per_episode(totals["steps"], totals["episodes"])),
            self._by_run(totals["episodes"].astype(np.int64)),
            self._by_run(totals["truncated"].astype(np.int64)),
            None if self._record.greedy is None else self._by_run(self._record.greedy.copy()),
        )

    @property
    def steps(self) -> Any:
        """Steps taken: an int, or one for each run."""
        return self._by_run(self._batch.arrays["runs"]["steps"].astype(np.int64))

    @property
    def episodes(self) -> Any:
        """Episodes that ended, truncated ones included."""
        return self._by_run(self._batch.arrays["runs"]["episodes"].astype(np.int64))

    @property
    def truncations(self) -> Any:
        """Episodes that a time limit ended."""
        return self._by_run(self._batch.arrays["curve"]["truncated"].sum(axis=1).astype(np.int64))

    @property
    def finished(self) -> bool:
        """Whether every run has spent its budget."""
        return bool(self._batch.progress.min() >= self._batch.budget)

    @property
    def settings(self) -> Settings:
        return self._batch.settings[0]

    @property
    def path(self) -> str:
        """ "model" if C sampled the problem, "stepped" if Python stepped an environment."""
        return "stepped" if self.mdp is None else "model"

    @property
    def mdp(self) -> MDP | None:
        """The model that it learned on, if any."""
        return self._batch.problem if isinstance(self._batch.problem, MDP) else None

    @property
    def grid(self) -> Grid | None:
        return self._batch.problem.grid

    def _run(self, run: int) -> int:
        return checks.integer("run", run, 0, len(self._batch) - 1)

    def state(self, observation: Any) -> int:
        """The row of `q` that stands for an observation."""
        problem = self._batch.problem
        space = problem.spaces[0] if problem.spaces else Space("number", problem.n_states)
        return space.number(observation)

    def act(self, observation: Any, *, run: int = 0, mask: Any = None) -> Any:
        """The greedy action, ready for the environment's `step`. `mask` is the one in force now."""
        problem, at = self._batch.problem, (self._run(run), self.state(observation))
        values = self._batch.values(at)
        if mask is not None:
            allowed = checks.flags("mask", mask, values.shape)
            if not allowed.any():
                raise ValueError("mask allows no action: allow at least one")
            values = np.where(allowed, self._batch.arrays["q"][at], -np.inf)
        if np.isnan(values).any():
            self._batch.check_values()
        action = int(values.argmax())
        return problem.spaces[1].value(action) if problem.spaces else action

    def score(self) -> Score:
        """The greedy policy's exact return, beside the optimal policy's."""
        return Score(self._record.return_of(self.policy), self._record.optimal_return())

    def to_table(self, run: int = 0) -> QTable:
        """One run's values, copied into the article's table, which writes the original's file."""
        values = self._batch.values((self._run(run),))
        table = QTable(len(values), values.shape[1], self.settings.gamma, self.seed)
        table.values, table.grid = values, self.grid
        return table

    def summary(self) -> str:
        """How the training went."""
        return summarize(self._batch, self.seed, self.backend)

    __repr__ = summary

    def resume(
        self,
        steps: int | None = None,
        episodes: int | None = None,
        *,
        env: Any = None,
        threads: int | None = None,
        backend: str | None = None,
        callback: Callback | None = None,
        progress: bool | None = None,
    ) -> Result:
        """Trains on in place: so much more, or with no amount to the end of the budget.

        Schedules keep the spans that they had at the start. After a load or a pickle, a stepped
        environment must be handed in again as `env`.
        """
        more, unit = budget_of(steps, episodes), self.settings.unit
        if more and more[0] != unit:
            raise ValueError(f"this result's budget and curve count {unit}: resume with {unit}=")
        options = thread_count(threads), check_backend(backend), callback, progress
        with self._guard.training():
            self._env = same_environment(self._batch.problem, self._env, env)
            self._batch.accept_edits()
            if more:
                self._record.extend(more[1])
            self._train(*options, Checkpoint(None, 0))
        return self

    def _train(
        self,
        threads: int,
        backend: str | None,
        callback: Callback | None,
        progress: bool | None,
        checkpoint: Checkpoint,
    ) -> None:
        batch, bar = self._batch, ProgressBar(progress, "training")
        worker = worker_for(batch, self._env, threads, backend)
        self._record.backend = worker.backend
        watched = callback is not None or self._record.greedy is not None
        with checkpoint.keeping(self), contextlib.closing(bar), contextlib.closing(worker):
            self._record.score_bin()
            for turn, abreast in enumerate(legs(batch, worker, watched), 1):
                if abreast:
                    self._record.score_bin()
                    if callback is not None and self._call(callback):
                        break
                if bar.due:
                    bar.show(batch.fraction)
                saving = checkpoint.due
                if saving or (turn >= 16 and turn.bit_count() == 1):  # ever more rarely
                    batch.check_overflow()
                if saving:
                    checkpoint.write(self.save)
            batch.check_overflow()

    def _call(self, callback: Callback) -> bool:
        """Only booleans stop training, so that a lambda may return whatever it happens to."""
        self._batch.check_overflow()
        answer = callback(self)
        self._batch.accept_edits()
        if isinstance(answer, np.ndarray | np.bool_):
            return bool(answer.dtype == bool and answer.all())
        return answer is True

    def save(self, path: PathLike) -> None:
        """Writes one `.npz` file, atomically, from which `ql.load` can resume."""
        with self._guard.reading():
            archive.write(path, "result", *self._record.pack())

    @classmethod
    def _unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Result:
        return cls(Record.unpack(header, arrays))

    def __copy__(self) -> Result:
        """A copy that trains apart from this one."""
        with self._guard.reading():
            return Result(self._record.copy(), self._env)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self.__copy__()), "_env": None}
