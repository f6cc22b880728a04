"""`simulate`, and the episodes that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.console import printable
from .._support.grid import counted
from .._support.intervals import Estimate, crossed_estimate, stacked
from .._support.native import Array, lib
from .._support.progress import ProgressBar, Tick, silently
from ..engine.threads import thread_count
from ..problems.conversion import as_problem
from ..problems.gymnasium.layers import is_environment
from ..problems.listing import Rows
from ..problems.models.listed import ProblemList
from ..problems.models.mdp import MDP
from ..problems.problem import Problem
from ..settings.calls import problem_to_train
from .match import Match
from .policies import Policy, policies_for
from .traces import Trace, check_room_for_rows

STRETCH = 1000
"""The fewest steps that stand in for an episode where none ends. The first half is not counted."""
_LONGEST_STRETCH, _PILOT_EPISODES = 64_000, 32
FIRST_HORIZON = 10_000
"""Steps for which a policy is followed to see whether it ever ends."""
MAX_EPISODES = 10**9
FITTED = (
    "These numbers are those of a model that was fitted to a log. A policy that was learned from "
    "that log is worth less than they say: see its held_out."
)


class Measure(NamedTuple):
    """What an episode is, and what is counted of it."""

    cap: int
    per_step: bool

    @classmethod
    def of(cls, cap: int, per_step: bool) -> Measure:
        return cls(STRETCH if per_step else cap, per_step)

    @property
    def noun(self) -> str:
        return "reward per step" if self.per_step else "return"


class Episodes:
    """What `simulate` returns. The arrays have a first axis of runs, if the policy has one.

    In a game, `returns` has an axis of players next.
    """

    def __init__(
        self,
        problem: Problem,
        policies: Sequence[Policy],
        measure: Measure,
        episodes: object,
        seed: int,
        threads: int,
        tick: Tick,
        apart: bool = False,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        """If `apart`, each run has random numbers of its own, and no rows will be asked for."""
        self._count = checks.integer("episodes", episodes, 1, MAX_EPISODES)
        counts = {each.runs for each in policies if each.runs}
        counts |= {len(problem)} if isinstance(problem, ProblemList) else set()
        if len(counts) > 1:
            raise ValueError(
                f"{min(counts)} runs or problems meet {max(counts)} here: use the same number"
            )
        self._runs = max(counts, default=None)
        self._problem, self._measure, self.seed = problem, measure, seed
        numbers = np.arange(self._runs or 1) * apart
        uncounted = measure.cap // 2 * measure.per_step
        self._match = Match(
            problem, policies, seed, numbers, measure.cap, parameters, uncounted=uncounted
        )
        self._trace = Trace(problem) if self._match.calls_python and not apart else None
        self._plays = plays = self._match.play(range(self._count), tick, threads, self._trace)
        self.by_player: Array = np.moveaxis(plays.returns, 2, 0)
        """For the library's own use: (players, runs, episodes) of returns."""
        if measure.per_step:  # An episode that ends all the same may not have been long enough.
            steps = np.where(plays.lengths >= uncounted, plays.lengths - uncounted, plays.lengths)
            self.by_player = self.by_player / np.maximum(steps, 1)

    def _by_run(self, values: Array) -> Array:
        return values[0] if self._runs is None else values

    @property
    def returns(self) -> NDArray[np.float64]:
        """Each episode's undiscounted return; or if `per_step`, its reward per step."""
        each = self.by_player
        return self._by_run(each.swapaxes(0, 1) if len(each) > 1 else each[0])

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Each episode's steps."""
        return self._by_run(self._plays.lengths)

    @property
    def truncated(self) -> NDArray[np.bool_]:
        """Whether each episode was cut short."""
        return self._by_run(~self._plays.terminated)

    @property
    def per_step(self) -> bool:
        """Whether the problem never ends. Only the second half of each episode then counts."""
        return self._measure.per_step

    @property
    def estimate(self) -> Estimate:
        """The mean of `returns`, with an interval for the spread of episodes and of runs."""
        return stacked([crossed_estimate(each) for each in self.by_player])

    @property
    def unknown_steps(self) -> int:
        """The steps in states of which the policy knows nothing, since it never met them."""
        return self._plays.unknown_steps

    def rows(self) -> Rows:
        """For `pandas.DataFrame`: each step, with the variables before and after it by name."""
        check_room_for_rows(self._problem, int(self._plays.lengths.sum()))
        if (trace := self._trace) is None:
            self._match.play(range(self._count), silently, trace=(trace := Trace(self._problem)))
        return trace.rows(self._count, self._runs is not None)

    def remarks(self, who: str = "The policy") -> list[str]:
        """For the library's own use: what a reader of these numbers should know."""
        plays, lines = self._plays, []
        if plays.unknown_steps:
            share = plays.unknown_steps / plays.lengths.sum()
            how_many = f"{counted(plays.unknown_steps, 'step')} ({100 * share:.2g}%)"
            if self._problem.n_agents > 1:  # Which moves were its own is not counted.
                how_many = counted(plays.unknown_steps, "move")
            lines.append(f"{who} knew nothing of the state in {how_many}, and guessed there.")
        capped = int((plays.lengths == self._measure.cap).sum())
        if (
            capped
            and self._measure.cap == self._problem.episode_cap
            and not self._problem.time_limit
        ):
            lines.append(
                f"{who} had not ended after {self._measure.cap:,} steps in "
                f"{counted(capped, 'episode')}, which count as ended: give a time_limit."
            )
        return lines

    @printable
    def __repr__(self) -> str:
        many = len(self.by_player) > lib.QL_MAX_AGENTS
        shown = self.by_player.mean(axis=0, keepdims=True) if many else self.by_player
        means = (
            ", ".join(str(crossed_estimate(each)) for each in shown)
            + ", for the mean player" * many
        )
        runs = "" if self._runs is None else f" of each of {counted(self._runs, 'run')}"
        played = f"{counted(self._count, 'episode')}{runs} on {self._problem.name}"
        return "\n".join(
            [
                f"{self._measure.noun} {means}",
                f"{played}, of {self.lengths.mean():,.5g} steps on average, seed {self.seed}",
                *[FITTED] * is_fitted(self._problem),
                *self.remarks(),
            ]
        )

    def __getstate__(self) -> None:
        raise TypeError("episodes cannot be pickled or copied: keep their returns, or rows()")


def is_fitted(problem: Problem) -> bool:
    return getattr(problem, "counts", None) is not None


def problem_to_play(env: object, given: Sequence[Any], action_mask: bool) -> Problem:
    """A policy that was trained under a stepped environment's masks keeps to them unasked."""
    learned = (one for each in given for one in getattr(each, "greedy_policies", list)())
    masked = any(each.problem.path == "stepped" and each.problem.changing_masks for each in learned)
    return as_problem(env, action_mask or (masked and is_environment(env)))


def model_of(problem: Problem, time_limit: int | None) -> MDP | ProblemList | None:
    """Returns its model; for a simulator, the table that training would use."""
    if problem.n_agents > 1:
        return None
    return problem_to_train(problem, [{"time_limit": time_limit}], None, None).models


def _drifts(problem: Problem, team: Sequence[Policy], stretch: int, seed: int) -> bool:
    """Returns whether the reward per step is plainly another after 16 times as many steps."""
    if problem.members > lib.QL_MAX_AGENTS or any(each.horizon for each in team):
        return False
    runs, rates = min(max(each.runs or 1 for each in team), _PILOT_EPISODES), []
    for cap in (stretch, 16 * stretch):
        match = Match(problem.apart(), team, seed, range(1, 1 + runs), cap, uncounted=cap // 2)
        if match.calls_python:  # It would take too long.
            return False
        returns = match.play(range(-(-_PILOT_EPISODES // runs)), silently).returns
        rates.append(returns.reshape(-1, problem.n_agents) / (cap // 2))
    change, size = rates[1] - rates[0], np.abs(rates).mean(axis=(0, 1))
    error = change.std(axis=0) / np.sqrt(len(change) - 1)
    return bool((np.abs(change.mean(axis=0)) > np.maximum(3 * error, 0.01 * size)).any())


def measure_for(
    problem: Problem, teams: Sequence[Sequence[Policy]], time_limit: object, seed: int
) -> Measure:
    """Without a model, a problem never ends if neither these policies nor a random one end it."""
    if time_limit is not None or problem.time_limit:
        limit = problem.time_limit if time_limit is None else time_limit
        return Measure(checks.integer("time_limit", limit, 1), False)
    if problem.model is None and not problem.never_ends:
        at_random = [Policy(chances=np.ones((1, 1, problem.n_actions)))] * problem.n_agents
        for team in (at_random, *teams):
            if any(each.horizon for each in team):
                continue
            runs = min(max(each.runs or 1 for each in team), 8)
            probe = Match(problem.apart(), team, seed, range(runs), FIRST_HORIZON)
            plays = probe.play(
                range(1 if probe.calls_python or problem.members > 8 else 8), silently
            )
            if (plays.lengths < FIRST_HORIZON).any():
                return Measure(problem.episode_cap, False)
    models = model_of(problem, None)
    if models is not None and not models.model.structure.continuing:
        return Measure(problem.episode_cap, False)
    stretch = STRETCH
    for team in teams:
        while stretch < _LONGEST_STRETCH and _drifts(problem, team, stretch, seed):
            stretch *= 4
    return Measure(stretch, True)


def simulate(
    env: object,
    policy: object,
    episodes: int = 100,
    seed: int | None = 0,
    *,
    time_limit: int | None = None,
    action_mask: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Episodes:
    """Plays a policy on anything that `train` takes. Nothing is learned.

    With one seed, all policies and all runs meet the same random numbers.

    Args:
        policy: A result, a solution or an agent, for its greedy policy; a function of the
            observation; a dict by state; an action or float probabilities, once or for each state;
            or "random". In a game, a result or a list with a policy for each player.
        time_limit: In place of the problem's own.
        action_mask: Keeps to a Gymnasium environment's `info["action_mask"]`.
        threads: By default, one for each core. The numbers do not depend on it.
    """
    problem, seed = problem_to_play(env, [policy], action_mask), checks.seed_or_entropy(seed)
    policies, threads = policies_for(policy, problem), thread_count(threads)
    measure = measure_for(problem, [policies], time_limit, seed)
    with ProgressBar(progress, "playing") as bar:
        return Episodes(problem, policies, measure, episodes, seed, threads, bar.tick)
