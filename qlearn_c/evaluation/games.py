"""What a game's agents earn, with each other and with those of other runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array, lib
from .._support.progress import Tick
from ..engine.batch import Batch
from ..engine.learner import Learner, chances_of
from ..exact.limit_play import Limit, LimitPlay
from ..problems.games.players import players_of
from .match import Match
from .policies import Policy, of_learned
from .scoring import is_per_step, sample, standard_error
from .strategies import POINTS, described, groups_of, has_limit, limits_of, play_of, rules_of

_STEPS, _STEPS_OF_ALL, _FEWEST_STEPS = 100_000, 2_000_000, 200
_STEPS_IN_PYTHON = 10_000
_BY_VALUES = -2
"""A row of chances that begins with this leaves the choice to the values."""


def sampled_steps(batch: Batch) -> int:
    """Returns for how many steps a run's greedy play is sampled."""
    return min(
        _STEPS_IN_PYTHON if batch.problem.steps_in_python else _STEPS,
        max(_FEWEST_STEPS, _STEPS_OF_ALL // batch.members),
    )


def limit_play(batch: Batch) -> LimitPlay:
    rules_of(batch.problem)
    batch.check_values()
    return described(limits_of(batch))


def impulse_response(batch: Batch, agent: int, periods: int, action: int | None) -> Array:
    game, periods = batch.problem, checks.integer("periods", periods, 1, 10**5)
    counts = rules_of(game).action_counts
    checks.memory("this response", 48 * len(batch) * periods * game.n_agents, "use fewer periods")
    agent = checks.integer("agent", agent, 0, game.n_agents - 1)
    if action is not None:
        action = checks.integer("action", action, 0, counts[agent] - 1)
    batch.check_values()
    limits = limits_of(batch)
    return np.concatenate([each.impulse_response(agent, periods, action) for each in limits])


def team_of(batch: Batch, first: int, others: int) -> list[Policy]:
    """Returns the greedy policies of one run's agent 0, and of another run's other agents."""
    group, game = int(batch.runs["setting"][first]), batch.problem
    if (crowd := batch.learners[0].shapes.crowd) is None:
        runs = [first] + [others] * (game.n_agents - 1)
        return [
            of_learned(own.learned(True, group).of_runs(slice(run, run + 1)), player)
            for own, player, run in zip(batch.learners, players_of(game), runs, strict=True)
        ]
    values, chances = np.concatenate([batch.q[first, :1], batch.q[others, 1:]]), None
    for number in np.unique(crowd.numbers[group]).tolist():
        if (own := chances_of(crowd.settings[number], game)) is not None:
            chances = np.full(values.shape, _BY_VALUES, np.float32) if chances is None else chances
            chances[crowd.numbers[group] == number] = own
    rows = np.arange(game.n_agents) + game.n_agents * np.where(
        np.arange(game.n_agents), others, first
    )
    index = (whole := batch.learners[0].index) and whole.of_runs(rows)
    return [
        Policy(None, None, values, chances, batch.shapes.coding, index=index, members=game.n_agents)
    ]


class Payoffs(NamedTuple):
    """The last axis of each is of agents."""

    mean: Array
    """The return of an episode, or the reward per step where nothing ends."""
    error: Array
    per_step: Array
    unknown: Array
    """The share of the moves that were made in states never met. It has no axis of agents."""

    @classmethod
    def exact(cls, parts: Sequence[Array]) -> Payoffs:
        return cls(
            rates := np.concatenate(parts), np.zeros_like(rates), rates, np.zeros(len(rates))
        )


def sampled(
    batch: Batch, team: list[Policy], run: int, number: int, seed: int, steps: int, tick: Tick
) -> Payoffs:
    """An endless crowd goes on from the run's last state, as limit play does."""
    settings, game = batch.shapes.by_group[int(batch.runs["setting"][run])], batch.problem
    endless, last = is_per_step(batch), {}
    if (
        endless
        and game.environment == lib.QL_CROWD
        and not (settings.features or game.steps_in_python)
    ):
        last["first_states"] = batch.stacked(lambda each: each.runs["state"])[run].copy()
        last["first_record"] = batch.learners[0].arrays["records"][run].copy()
    cap = min(settings.time_limit, steps if endless else _STEPS)
    plays = sample(
        Match(game, team, seed, [number], cap, settings.parameters, **last), steps, 1, tick
    )
    returns = plays.returns[0]
    rates = returns.sum(axis=0) / plays.lengths.sum()
    unknown = np.asarray(plays.unknown_steps / (plays.lengths.sum() * game.members))
    if endless:
        return Payoffs(rates, np.full(game.n_agents, np.nan), rates, unknown)
    return Payoffs(returns.mean(axis=0), standard_error(returns), rates, unknown)


def _sampled_pairs(
    batch: Batch,
    pairs: Sequence[tuple[int, int]],
    numbers: Sequence[int],
    seed: int,
    steps: int,
    tick: Tick,
) -> Payoffs:
    found: list[Payoffs] = []

    def overall(done: float, effort: int) -> None:
        tick(len(found) / len(pairs), 0)

    for i, j in pairs:
        found.append(sampled(batch, team_of(batch, i, j), i, numbers[i], seed, steps, overall))
    return Payoffs(*map(np.array, zip(*found, strict=True)))


def final_payoffs(batch: Batch, numbers: Sequence[int], seed: int, tick: Tick) -> Payoffs:
    """Returns those of greedy play, for as many runs as have numbers."""
    if has_limit(batch.problem):
        return Payoffs.exact([each.payoffs for each in limits_of(batch, len(numbers))])
    pairs = [(run, run) for run in range(len(numbers))]
    return _sampled_pairs(batch, pairs, numbers, seed, sampled_steps(batch), tick)


def cross_payoffs(
    batch: Batch, first: Array, others: Array, numbers: Sequence[int], seed: int, tick: Tick
) -> Payoffs:
    """Returns those of each pair, when agent 0 of the `first` runs meets those of the `others`.

    The two runs of a pair are of one group, and the groups are in order.
    """
    game, found = batch.problem, list[Array]()
    if not has_limit(game):
        pairs = list(zip(first.tolist(), others.tolist(), strict=True))
        return _sampled_pairs(
            batch, pairs, numbers, seed, max(_FEWEST_STEPS, sampled_steps(batch) // 10), tick
        )
    for group, runs in groups_of(batch):
        play, own = play_of(batch, group, runs), (first >= runs.start) & (first < runs.stop)
        sources = np.stack([first[own], *[others[own]] * (game.n_agents - 1)], axis=1) - runs.start
        assert play.last is not None
        for part in replace(play, sources=sources, last=play.last[sources[:, 0]]).parts(8 * POINTS):
            tick(sum(map(len, found)) / len(first), 0)
            found.append(Limit(part, game.terms).payoffs)
    return Payoffs.exact(found)


def cross_play(batch: Batch, seed: int, tick: Tick) -> Array:
    runs, agents = len(batch), batch.problem.n_agents
    checks.memory("this cross-play", 64 * runs**2 * agents, "train fewer runs, or use a study")
    first, others = np.divmod(np.arange(runs**2), runs)
    return cross_payoffs(batch, first, others, range(runs), seed, tick).mean.reshape(
        runs, runs, agents
    )


def last_actions(batch: Batch) -> Array:
    """Returns (runs, agents): each one's greedy action in its last observation."""

    def of(learner: Learner) -> Array:
        rows, coding = np.arange(len(learner.q)), learner.shapes.coding
        if coding is None:
            return np.asarray(learner.values(rows, learner.runs["state"]).argmax(axis=1))
        tiles = coding.rows_of(learner.arrays["observation"])
        values = learner.q[rows[:, None], tiles].sum(axis=1)
        if "excluded" in learner.arrays and batch.members > 1:
            masks = batch.learners[0].arrays["records"][:, lib.QL_HEADER_WORDS :].view(bool)
            values[~masks[:, : values[: batch.members].size].reshape(values.shape)] = -np.inf
        return np.asarray(values.argmax(axis=1))

    return batch.stacked(of)
