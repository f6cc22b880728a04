"""What `train` returns: the trained memory, and all that is needed to carry on."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.grid import Grid
from .._support.labels import aligned, numbered_axes
from .._support.native import Array
from .._support.progress import ProgressBar, silently
from ..article.table import QTable
from ..engine.batch import Batch
from ..engine.curve import Curve, per_episode, per_step
from ..engine.segments import Pause, segments, worker_for
from ..engine.settings import Settings
from ..engine.single import mask_bytes
from ..engine.threads import check_backend, thread_count
from ..exact.limit_play import LimitPlay
from ..problems.conversion import as_problem, with_environment
from ..problems.gymnasium.layers import is_environment
from ..problems.mdp import MDP
from ..storage.checkpoint import Checkpoint
from ..storage.stored import Stored
from . import games
from .agent import Agent
from .game_summary import summarize_game
from .record import Record
from .rollouts import rollout
from .scoring import Score, is_per_step, performance
from .summary import summarize

Callback = Callable[["Result"], object]


class Result(Stored[Record]):
    """One run, or several. Where `runs` was given, every array has a first axis of runs.

    In a game, tables, policies and returns have an axis of agents next.
    """

    kind, codec = "result", Record

    def _adopt(self, state: Record) -> None:
        super()._adopt(state)
        if state.batch.problem.path == "agent":
            raise ValueError("a result must have an environment")

    @property
    def _batch(self) -> Batch:
        return self._state.batch

    @property
    def seed(self) -> int:
        return self._state.seed

    @property
    def runs(self) -> int | None:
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
    def q(self) -> NDArray[np.float32]:
        """The memory that C trained, as a writable view. An MDP's masked actions hold -inf.

        Under tile coding these are the weights, a row for each tile of each tiling.
        """
        return np.asarray(self._by_run(self._batch.q))

    @q.setter
    def q(self, values: Any) -> None:
        self.q[:] = checks.numeric(
            "q", aligned("q", values, *numbered_axes(*self._batch.plan.table))
        )

    @property
    def v(self) -> NDArray[np.float32]:
        """The value of each state's best allowed action."""
        return np.asarray(self._by_run(self._batch.values().max(axis=-1)))

    @property
    def policy(self) -> NDArray[np.intp]:
        """The first best allowed action of each state."""
        self._batch.check_values()
        return np.asarray(self._by_run(self._batch.policy()))

    @property
    def curve(self) -> Curve:
        totals, endless = self._batch.curve, is_per_step(self._batch)
        each = self._batch.totals
        returns = per_step(each) if endless else per_episode(each["returns"], each["episodes"])
        return Curve(
            self.settings.unit,
            self._batch.edges.astype(np.int64),
            self._by_run(returns),
            self._by_run(per_episode(totals["steps"], totals["episodes"])),
            self._by_run(totals["episodes"].astype(np.int64)),
            self._by_run(totals["truncated"].astype(np.int64)),
            None if self._state.greedy is None else self._by_run(self._state.greedy.copy()),
            endless,
        )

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
    def stable(self) -> Any:
        """Whether `until_stable` stopped the run, or each run."""
        return self._by_run(self._batch.stable)

    @property
    def stable_since(self) -> Any:
        """The step of the last change in any greedy policy: an int, or one for each run."""
        if (since := self._batch.stable_since) is None:
            raise ValueError("this run did not follow its policy: train with until_stable")
        return self._by_run(since.astype(np.int64))

    @property
    def settings(self) -> Settings:
        return self._batch.plan.first

    @property
    def path(self) -> str:
        """How its steps were taken: "model", "compiled", "game" or "stepped"."""
        return self._batch.problem.path

    @property
    def mdp(self) -> MDP | None:
        """The problem's model, if it has one."""
        return self._batch.problem.model

    @property
    def grid(self) -> Grid | None:
        return self._batch.problem.grid

    def _run(self, run: int) -> int:
        return checks.integer("run", run, 0, len(self._batch) - 1)

    def _agent(self, agent: int | None) -> Batch:
        learners = self._batch.learners
        if agent is None and len(learners) > 1:
            raise ValueError(f"this game has {len(learners)} agents: say which, with agent=")
        return learners[checks.integer("agent", agent or 0, 0, len(learners) - 1)]

    def state(self, observation: Any) -> int:
        """The row of `q` that stands for an observation."""
        return self._batch.state_of(observation)

    def values(
        self, observation: Any, *, run: int = 0, agent: int | None = None
    ) -> NDArray[np.float32]:
        """The value of each action, with -inf for those masked."""
        rows = self._batch.rows_of([observation])
        return np.array(self._agent(agent).values_at(self._run(run), rows)[0])

    def act(
        self, observation: Any, *, run: int = 0, mask: Any = None, agent: int | None = None
    ) -> Any:
        """The greedy action, ready for the environment's `step`. `mask` is the one in force now."""
        problem, rows = self._batch.problem, self._batch.rows_of([observation])
        values = self._agent(agent).values_at(self._run(run), rows, masked=mask is None)[0]
        if mask is not None:
            allowed = np.frombuffer(mask_bytes(mask, len(values)), bool)
            if not allowed.any():
                raise ValueError("mask allows no action: allow at least one")
            values = np.where(allowed, values, -np.inf)
        if np.isnan(values).any():
            self._batch.check_values()
        return problem.numbering[1].value(int(values.argmax()))

    def _attach(self, env: Any) -> None:
        self._batch.problem = with_environment(self._batch.problem, env)

    def score(self, *, env: Any = None) -> Score:
        """The greedy policy's return, beside the optimal policy's.

        It is exact where there is a model, unless the policy lingers on a problem so large that
        this would take seconds. Otherwise it is sampled, and `error` says how precisely.

        In a game it is each agent's, when all play greedily.
        """
        batch = self._batch
        batch.check_values()
        with contextlib.closing(ProgressBar(None, "scoring")) as bar:
            if batch.problem.model is None:
                self._attach(env)
            if batch.problem.n_agents > 1:
                both = games.final_payoffs(batch, range(len(batch)), self.seed, bar.tick)
                learned, error = map(self._by_run, both)
                return Score.of(learned, error, is_per_step(batch), None, bar.tick)
            found = performance(batch, range(len(batch)), range(len(batch)), self.seed, bar.tick)
            endless = is_per_step(batch, found)
            learned = self._by_run(found.rates if endless else found.returns)
            error = found.error * (np.nan if endless and found.steps.any() else 1)
            return Score.of(learned, self._by_run(error), endless, self._state.optimum, bar.tick)

    def rollout(
        self, episodes: int = 100, seed: int | None = 0, *, env: Any = None
    ) -> NDArray[np.float64]:
        """The returns of episodes played greedily: (episodes,), or (runs, episodes).

        Where the problem never ends, each is the reward per step over the last 500 of 1,000 steps.
        A Gymnasium environment that is handed in as `env` is itself stepped. Otherwise a stepped
        one is played on a copy.
        """
        batch = self._batch
        batch.check_values()
        if env is None and batch.problem.model is not None:
            problem: Any = batch.problem.model
        elif is_environment(env) and self.path != "stepped" and batch.problem.n_agents == 1:
            problem = as_problem(
                env, batch.problem.mask is not None or batch.problem.changing_masks, stepped=True
            )
            shapes = {
                (p.n_states, p.n_actions, len(p.numbering[0].variables))
                for p in (problem, batch.problem)
            }
            if len(shapes) > 1:
                raise ValueError("env has other observations or actions than were trained on")
        else:
            self._attach(env)
            problem = batch.problem if env is not None else batch.problem.apart()
        seed = checks.seed_or_entropy(seed)
        with contextlib.closing(ProgressBar(None, "playing")) as bar:
            endless = is_per_step(batch)
            if (
                endless and problem.model is None and problem.n_agents == 1
            ):  # a greedy episode may yet end
                endless = is_per_step(batch, performance(batch, range(1), [0], self.seed, bar.tick))
            returns = rollout(batch, problem, episodes, seed, endless, bar.tick)
        return np.asarray(self._by_run(returns))

    def limit_play(self) -> LimitPlay:
        """In a repeated game, the cycle that greedy play enters from the last state."""
        return LimitPlay(*map(self._by_run, games.limit_play(self._batch)))

    def impulse_response(
        self, agent: int = 0, periods: int = 15, *, action: int | None = None
    ) -> NDArray[np.float64]:
        """Each agent's action value, such as its price, when one deviates from the limit cycle.

        It is (periods + 1, agents), by run. In period 1 the agent takes `action`, by default the
        best response for that period alone. In all others, all follow their greedy strategies.
        """
        return np.asarray(self._by_run(games.impulse_response(self._batch, agent, periods, action)))

    def to_agent(self, run: int = 0, *, agent: int | None = None) -> Agent:
        """A copy of one run that goes on learning in a loop of your own, from a new episode."""
        with self._guard.reading():
            self._batch.accept_edits()
            return Agent.from_run(replace(self._state, batch=self._agent(agent)), self._run(run))

    def to_table(self, run: int = 0, *, agent: int | None = None) -> QTable:
        """One run's values, copied into the article's table, which writes the original's file."""
        own = self._agent(agent)
        values = own.values(self._run(run))
        table = QTable(len(values), values.shape[1], own.plan.first.gamma, self.seed)
        table.values, table.grid = values, self.grid
        return table

    def summary(self) -> str:
        """The greedy return beside the optimum, and how the training went."""
        return (summarize_game if self.settings.agents else summarize)(self._state)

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

    def carry_on(self, *options: Any) -> Result:
        """For `train`."""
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
        batch, bar = self._batch, ProgressBar(progress, "training")
        worker = worker_for(batch, threads, backend)
        self._state.backend = worker.backend
        watched = callback is not None or self._state.greedy is not None
        with checkpoint.keeping(self), contextlib.closing(bar), contextlib.closing(worker):
            self._state.score_bin(silently)
            for turn, pause in enumerate(segments(batch, worker, watched), 1):
                if pause is Pause.SYNCHRONISED:
                    self._state.score_bin(lambda *_: bar.tick(batch.fraction))
                if pause is not Pause.SLICE and callback is not None and self._call(callback):
                    break
                if bar.due:
                    bar.show(batch.fraction)
                saving = checkpoint.due
                if saving or (turn >= 16 and turn.bit_count() == 1):  # ever more rarely
                    batch.check_overflow()
                if saving:
                    checkpoint.write(self)
            batch.check_overflow()

    def _call(self, callback: Callback) -> bool:
        """Only booleans stop training, so that a lambda may return whatever it happens to."""
        self._batch.check_overflow()
        answer = callback(self)
        self._batch.accept_edits()
        if isinstance(answer, np.ndarray | np.bool_):
            return bool(answer.dtype == bool and answer.all())
        return answer is True
