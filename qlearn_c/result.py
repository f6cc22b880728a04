"""What `train` returns: the trained memory, and all that is needed to carry on."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _checks
from ._files import PathLike
from ._guard import Guard
from ._native import Array
from .checkpoint import Checkpoint
from .engine.batch import Batch
from .engine.crew import check_backend, thread_count
from .engine.curve import MAX_BINS, Curve, per_episode
from .engine.driver import legs, worker_for
from .engine.settings import Settings, budget_of
from .exact.evaluation import evaluate
from .exact.solving import solve
from .grid import Grid
from .problems.intake import Stepped, same_environment
from .problems.mdp import MDP
from .problems.spaces import Space
from .progress import ProgressBar
from .storage import archive, parts
from .summary import summarize
from .table import QTable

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

    _batch: Batch
    seed: int
    runs: int | None
    _bins: int
    """As asked for. A short budget has fewer, and a resume may add the rest."""
    _start: str
    """A digest of the starting values, by which a checkpoint knows its call."""
    _greedy: Array | None
    backend: str = "scalar"
    """The backend that last trained it."""
    _env: Any = None
    _guard: Guard = field(default_factory=Guard)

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
        self.q[:] = _checks.numeric("q", values)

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
            None if self._greedy is None else self._by_run(self._greedy.copy()),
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
        return _checks.integer("run", run, 0, len(self._batch) - 1)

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
            allowed = _checks.flags("mask", mask, values.shape)
            if not allowed.any():
                raise ValueError("mask allows no action: allow at least one")
            values = np.where(allowed, self._batch.arrays["q"][at], -np.inf)
        if np.isnan(values).any():
            self._batch.check_values()
        action = int(values.argmax())
        return problem.spaces[1].value(action) if problem.spaces else action

    def score(self) -> Score:
        """The greedy policy's exact return, beside the optimal policy's."""
        return Score(self._return_of(self.policy), self._optimal_return())

    def _return_of(self, policy: Array) -> Any:
        return evaluate(self._model("a score"), policy, time_limit=self.settings.time_limit)

    def _optimal_return(self) -> float:
        return float(self._return_of(solve(self._model("a score"), self.settings.gamma).policy))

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
                self._extend(more[1])
            self._train(*options, Checkpoint(None, 0))
        return self

    def _extend(self, amount: int) -> None:
        old = self._batch.edges[1:]
        self._batch.extend(amount, self._bins)
        if self._greedy is not None:
            new = self._batch.edges[1:]
            _, kept, into = np.intersect1d(old, new, return_indices=True)
            greedy = np.full((len(self._batch), len(new)), np.nan)
            greedy[:, into] = self._greedy[:, kept]
            self._greedy = greedy

    def _model(self, purpose: str) -> MDP:
        problem = self._batch.problem
        if isinstance(problem, Stepped):
            raise ValueError(
                f"{purpose} needs a model, but {problem.reason}: use curve.returns, or vouch for "
                "its P with MDP.from_gymnasium(env, trust=True)"
            )
        return problem

    def _score_bin(self) -> None:
        """Fills in the exact curve, if the runs stand at the end of a bin."""
        if self._greedy is None:
            return
        batch = self._batch
        index = int(np.searchsorted(batch.edges[1:], batch.progress.min()))
        if (batch.progress == batch.edges[index + 1]).all():
            self._greedy[:, index] = self._return_of(batch.policy())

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
        self.backend = worker.backend
        watched = callback is not None or self._greedy is not None
        with checkpoint.keeping(self), contextlib.closing(bar), contextlib.closing(worker):
            self._score_bin()
            for turn, abreast in enumerate(legs(batch, worker, watched), 1):
                if abreast:
                    self._score_bin()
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
            problem, arrays = parts.pack_problem(self._batch.problem)
            arrays |= parts.pack_batch(self._batch)
            if self._greedy is not None:
                arrays["greedy"] = self._greedy
            header = {
                "problem": problem,
                "settings": parts.pack_options(self.settings.options()),
                "seed": self.seed,
                "runs": self.runs,
                "bins": self._bins,
                "start": self._start,
                "backend": self.backend,
            }
            archive.write(path, "result", header, arrays)

    @classmethod
    def _unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Result:
        problem = parts.unpack_problem(header["problem"], arrays)
        settings = parts.unpack_settings(header["settings"], problem)
        batch = parts.unpack_batch(arrays, problem, [settings])
        _checks.integer("runs", header["runs"] or 1, len(batch), len(batch))
        shape = batch.arrays["curve"].shape
        return cls(
            batch,
            _checks.seed_or_entropy(int(header["seed"])),
            None if header["runs"] is None else len(batch),
            _checks.integer("bins", header["bins"], 1, MAX_BINS),
            str(header["start"]),
            archive.take(arrays, "greedy", shape, np.float64) if "greedy" in arrays else None,
            str(header["backend"]),
        )

    def __copy__(self) -> Result:
        """A copy that trains apart from this one."""
        with self._guard.reading():
            greedy = None if self._greedy is None else self._greedy.copy()
            return replace(self, _batch=self._batch.copy(), _greedy=greedy, _guard=Guard())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self.__copy__()), "_env": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _greedy=copy.deepcopy(state["_greedy"]))  # may be read-only
