"""What `train` returns: the trained memory, and all that is needed to carry on."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._support import checks
from .._support.console import printable
from .._support.files import PathLike
from .._support.intervals import Estimate, Z
from .._support.labels import aligned
from .._support.native import Array
from ..article.table import QTable
from ..engine.batch import Batch
from ..engine.learner import Learner
from ..engine.single import mask_bytes
from ..engine.threads import thread_count
from ..evaluation import games, responses
from ..evaluation.episodes import Episodes, Measure
from ..evaluation.policies import policies_for
from ..evaluation.scoring import Score, is_per_step, performance
from ..exact.best_response import BestResponse
from ..exact.limit_play import LimitPlay
from ..exact.worth import Worth
from ..exporting.files import export
from ..problems.conversion import as_problem
from ..problems.gymnasium.layers import is_environment
from ..problems.learned import Learned
from ..problems.listing import Rows, policy_rows
from ..problems.problem import Problem
from .agent import Agent
from .game_summary import summarize_game
from .state import Training
from .summary import summarize
from .trained import Name, Trained


def _flags(mask: object, problem: Problem) -> Array:
    flags = np.frombuffer(mask_bytes(mask, problem.numbering[1]), bool)
    if not flags.any():
        raise ValueError("mask allows no action: allow at least one")
    return flags


class Result(Trained):
    """One run, or several. Where `runs` was given, every array has a first axis of runs.

    In a game, tables, policies and returns have an axis of agents next.
    """

    kind = "result"

    def _adopt(self, state: Training) -> None:
        super()._adopt(state)
        if state.batch.shapes.predicts:
            raise ValueError("a result must have action values")

    @property
    def q(self) -> NDArray[np.float32]:
        """The memory that C trained, as a writable view. An MDP's masked actions hold -inf.

        Under tile coding these are the weights, a row for each tile of each tiling. A sparse table
        has a row for each of `states()`, and moves to other memory when it grows.
        """
        return np.asarray(self._by_run(self._in_use(self._batch.q)))

    @q.setter
    def q(self, values: object) -> None:
        self.q[:] = checks.numeric("q", aligned("q", values, *self._batch.shapes.axes))

    @property
    def v(self) -> NDArray[np.float32]:
        """The value of each state's best allowed action."""
        return np.asarray(
            self._by_run(self._in_use(self._batch.stacked(Learner.values)).max(axis=-1))
        )

    @property
    def policy(self) -> NDArray[np.intp]:
        """The first best allowed action of each state."""
        self._batch.check_values()
        return np.asarray(
            self._by_run(
                self._batch.stacked(lambda each: self._in_use(each.values()).argmax(axis=2))
            )
        )

    @property
    def average_reward(self) -> Any:
        """A differential method's own estimate: a float, or one for each run."""
        if (estimates := self._batch.array("average_reward")) is None:
            raise ValueError("only the differential methods estimate this: use score()")
        return self._by_run(estimates.copy())

    @property
    def tables(self) -> NDArray[np.float32]:
        """A copy of a `Rule`'s tables, as (tables, S, A). The first is `q`."""

        if (more := self._batch.array("more_tables")) is None:
            raise ValueError("only a Rule has tables: use q")
        return np.asarray(
            self._by_run(self._in_use(np.concatenate([self._batch.q[..., None, :, :], more], -3)))
        )

    def variable(self, name: str, *, agent: Name = None) -> Any:
        """A copy of one of a `Rule`'s variables."""
        learner = self._batch.learner(agent)
        if (rule := learner.settings.rule) is None:
            raise ValueError("only a Rule has variables: use q")
        return self._by_run(rule.program.layout.read(name, learner.arrays["rule_records"]))

    def rows(self, run: int = 0, *, all_actions: bool = False, agent: Name = None) -> Rows:
        """For `pandas.DataFrame`: each state that is not terminal, its greedy action and value."""
        listed, named = self._listed(run := self._run(run), agent)
        self._batch.check_values()
        q = self._batch.learner(agent).values(run)
        return policy_rows(self._batch.problem, listed, q, q.argmax(axis=1), all_actions, named)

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

    def _values(
        self, observation: object, run: int, agent: Name, mask: object, acts: bool
    ) -> Array:
        """Returns them under the given mask, or else the simulator's own, or else the last seen."""
        batch, run, learner = self._batch, self._run(run), self._batch.learner(agent)
        problem, (observation, carried) = batch.problem, batch.problem.split(observation)
        rows, allowed = learner.rows_of([observation], run), None
        if (mask := carried if mask is None else mask) is not None:
            allowed = _flags(mask, problem)
        elif (own := batch.masks_at(run, [observation], learner.shapes.problem.player)) is not None:
            allowed = (
                own[0] if own.any() else None
            )  # it allows nothing only where no episode can be
        elif (
            acts
            and problem.changing_masks
            and (batch.shapes.tilings > 1 or learner.is_unmet(rows[0, 0]))
        ):
            lack = "this state was never met" if batch.shapes.sparse else "tiles do not keep it"
            raise ValueError(
                f"{problem.name} has a mask that cannot be worked out from the observation here, "
                f"and {lack}: give the present one as mask="
            )
        if acts and not batch.settings.features:
            problem.check_known(int(rows[0, 0]))
        return np.array(learner.values_at(run, rows, allowed)[0])

    def values(
        self, observation: object, *, run: int = 0, agent: Name = None
    ) -> NDArray[np.float32]:
        """The value of each action, with -inf for those that are known to be masked."""
        return self._values(observation, run, agent, None, False)

    def act(
        self, observation: object, *, run: int = 0, mask: object = None, agent: Name = None
    ) -> Any:
        """The greedy action, ready for the environment's `step`. `mask` is the one in force now.

        Without it, a simulator's own mask is used, or else the one last seen in that state.
        """
        values = self._values(observation, run, agent, mask, True)
        if np.isnan(values).any():
            self._batch.check_values()
        return self._batch.problem.numbering[1].value(int(values.argmax()))

    def score(self, *, env: object = None, progress: bool | None = None) -> Score:
        """The greedy policy's return, beside the optimal policy's.

        It is exact where there is a model, unless the episodes are so long and the problem so large
        that this would take seconds. Otherwise it is sampled, and `error` says how precisely.

        In a game it is each agent's, when all play greedily. For a log it is `held_out`'s mean.
        """
        batch = self._batch
        batch.check_values()
        with self._bar(progress, "scoring") as bar:
            if batch.problem.model is None or env is not None:
                self._attach(env)
            if (worth := self._state.worth(bar.tick)) is not None:
                mean, low, high, _ = worth.held_out
                both = np.full(len(batch), mean), np.full(len(batch), (high - low) / (2 * Z))
                learned, error = map(self._by_run, both)
                return Score.of(learned, error, worth.per_step, None, bar.tick)
            if batch.problem.n_agents > 1:
                payoffs = games.final_payoffs(batch, range(len(batch)), self.seed, bar.tick)
                learned, error, _, unknown = map(self._by_run, payoffs)
                return Score.of(learned, error, is_per_step(batch), None, bar.tick, unknown)
            found = performance(batch, range(len(batch)), range(len(batch)), self.seed, bar.tick)
            endless = is_per_step(batch, found)
            learned = self._by_run(found.rates if endless else found.returns)
            error = found.error * (np.nan if endless and found.steps.any() else 1)
            error, unknown = self._by_run(error), self._by_run(found.unknown)
            return Score.of(learned, error, endless, self._state.optimum, bar.tick, unknown)

    def _worth(self) -> Worth | None:
        self._batch.check_values()
        with self._bar(None, "scoring") as bar:
            return self._state.worth(bar.tick)

    @property
    def held_out(self) -> Estimate | None:
        """For a log: the greedy policy's worth, estimated by training again without each fold."""
        return None if (worth := self._worth()) is None else worth.held_out

    @property
    def logged(self) -> Estimate | None:
        """For a log: the worth of the logged behaviour, on the same measure."""
        return None if (worth := self._worth()) is None else worth.logged

    def rollout(
        self,
        episodes: int = 100,
        seed: int | None = 0,
        *,
        env: object = None,
        progress: bool | None = None,
    ) -> NDArray[np.float64]:
        """The returns of episodes played greedily: (episodes,), or (runs, episodes).

        Where the problem never ends, each is the reward per step over the last 500 of 1,000 steps.
        A Gymnasium environment passed as `env` is stepped directly. Otherwise a stepped
        one is played on a copy.
        """
        batch, parameters = self._batch, self.settings.parameters
        if env is None and batch.problem.model is not None:
            problem: Any = batch.problem.models
        elif is_environment(env) and batch.problem.runs_in_c and batch.problem.n_agents == 1:
            masked = batch.problem.mask is not None or batch.problem.changing_masks
            problem, parameters = as_problem(env, masked, stepped=True), None
        else:
            self._attach(env)
            problem = batch.problem if env is not None else batch.problem.apart()
            problem = problem.models if problem.runs_in_c and problem.model else problem
        seed = checks.seed_or_entropy(seed)
        with self._bar(progress, "playing") as bar:
            endless = is_per_step(batch)
            if (
                endless and problem.model is None and problem.n_agents == 1
            ):  # a greedy episode may yet end
                endless = is_per_step(batch, performance(batch, range(1), [0], self.seed, bar.tick))
            measure, team = (
                Measure.of(self.settings.time_limit, endless),
                policies_for(self, problem),
            )
            threads = thread_count(None)
            return Episodes(
                problem, team, measure, episodes, seed, threads, bar.tick, True, parameters
            ).returns

    def greedy_policies(self) -> list[Learned]:
        """For the library's own use: each agent's."""
        self._batch.check_values()
        agents = map(self._batch.learner, range(self._batch.problem.n_agents))
        return [each.learned(self.runs is not None) for each in agents]

    def export(self, path: PathLike, *, run: int = 0, agent: Name = None) -> None:
        """Writes one run's greedy policy as a C header (`.h`), as `.json` or as `.csv`."""
        self._batch.check_values()
        run = self._run(run)
        export(self._batch.learner(agent).learned(False).of_runs(slice(run, run + 1)), path)

    def limit_play(self) -> LimitPlay:
        """In a finite game that never ends, where greedy play leads from the last state."""
        return LimitPlay(*map(self._by_run, games.limit_play(self._batch)))

    def impulse_response(
        self, agent: int = 0, periods: int = 15, *, action: int | None = None
    ) -> NDArray[np.float64]:
        """Each agent's action value, such as its price, when one deviates from limit play.

        It is (periods + 1, agents), by run. In period 1 the agent takes `action`, by default the
        best response for that period alone. In all others, all follow their greedy strategies.
        """
        return np.asarray(self._by_run(games.impulse_response(self._batch, agent, periods, action)))

    def _game(self, env: object) -> Batch:
        if self._batch.problem.n_agents == 1:
            raise ValueError(
                f"{self._batch.problem.name} has one agent, and so no rivals: use score()"
            )
        self._batch.check_values()
        self._attach(env)
        return self._batch

    def best_response(
        self, agent: Name = None, *, env: object = None, progress: bool | None = None
    ) -> BestResponse:
        """What each agent could earn against the others' greedy strategies, and what it does earn.

        It is exact where the game has a table and the agent sees all of its state. Without a table,
        a response is learned and then sampled. With `agent`, the arrays have no axis of agents.
        """
        with self._bar(progress, "responding") as bar:
            *arrays, exact = responses.best_response(
                self._game(env), agent, self.seed, thread_count(None), bar.tick
            )
        shown: list[Any] = [
            a if a is None else self._by_run(a if agent is None else a[:, 0]) for a in arrays
        ]
        return BestResponse._make([*shown, exact])

    def cross_play(
        self, *, env: object = None, progress: bool | None = None
    ) -> NDArray[np.float64]:
        """(runs, runs, agents): the payoffs when run i's agent 0 meets run j's other agents.

        They are on `score`'s measure. A game that never ends goes on from run i's last state.
        """
        batch = self._game(env)
        if self.runs is None:
            raise ValueError("cross-play needs several runs: train with runs=")
        with self._bar(progress, "playing") as bar:
            return games.cross_play(batch, self.seed, bar.tick)

    def gain(self, payoffs: ArrayLike | None = None) -> Any:
        """Scales payoffs per step, (..., agents) or greedy play's: 0 is Nash, and 1 monopoly."""
        game = self._batch.problem
        if not game.terms.has_gain:
            raise ValueError(f"{game.name} lacks a benchmark: give it nash= and monopoly=")
        if payoffs is None:
            with self._bar(None, "scoring") as bar:
                found = games.final_payoffs(
                    self._game(None), range(len(self._batch)), self.seed, bar.tick
                )
            return self._by_run(game.terms.gain(found.per_step))
        if not is_per_step(self._batch):
            raise ValueError(
                f"{game.name} has episodes, whose returns cannot be set against benchmarks per "
                "step: leave payoffs out, or read a study's cross_gain"
            )
        given = checks.numeric("payoffs", payoffs)
        if given.shape[-1:] != (game.n_agents,):
            raise ValueError(
                f"payoffs must have a last axis of {game.n_agents} agents, got {given.shape}"
            )
        return game.terms.gain(given)[()]

    @property
    def last_actions(self) -> NDArray[np.intp]:
        """In a game, each agent's greedy action in its last observation."""
        if self._batch.problem.n_agents == 1:
            raise ValueError("last_actions is for a game: use act")
        return np.asarray(self._by_run(games.last_actions(self._batch)))

    def to_agent(self, run: int = 0, *, agent: Name = None) -> Agent:
        """A copy of one run that goes on learning in a loop of your own, from a new episode."""
        with self._guard.reading():
            self._batch.accept_edits()
            return Agent.from_run(self._state, self._batch.learner(agent), self._run(run))

    def to_table(self, run: int = 0, *, agent: Name = None) -> QTable:
        """One run's values, copied into the article's table, which writes the original's file."""
        if self.settings.sparse:
            raise ValueError("the article's table has a row for every state: use export or rows()")
        own = self._batch.learner(agent)
        values = own.values(self._run(run))
        table = QTable(len(values), values.shape[1], own.settings.gamma, self.seed)
        table.values, table.grid = values, self._batch.problem.grid_of(run)
        return table

    @printable
    def summary(self) -> str:
        """The greedy return beside the optimum, and how the training went."""
        return (summarize_game if self.settings.agents else summarize)(self._state)
