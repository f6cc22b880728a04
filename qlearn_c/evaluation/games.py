"""What a game's agents have learned, run by run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .._support import checks
from .._support.native import Array
from .._support.progress import Tick
from ..engine.batch import Batch
from ..exact.limit_play import LimitPlay, Play
from ..problems.games.players import players_of
from ..problems.games.repeated import RepeatedGame
from ..problems.learned import Learned
from ..settings.options import Settings
from .match import Match
from .policies import of_learned
from .scoring import is_per_step, sample, standard_error

SAMPLED_STEPS = 100_000
_CHUNK_CELLS = 2**22


def plays_at_random(settings: Settings) -> bool:
    """Whether an agent has a fixed strategy that is mixed, or that explores."""
    return any(each.policy and each.exploration.extremes[1] > 0 for each in settings.learners)


def has_cycles(batch: Batch) -> bool:
    return batch.problem.has_payoffs and not any(map(plays_at_random, batch.shapes.by_group))


def _plays(batch: Batch) -> Iterator[tuple[slice, Play]]:
    game = batch.problem
    if not isinstance(game, RepeatedGame):
        raise ValueError(f"{game.name} is no RepeatedGame, so it has no limit play: use score()")
    if not has_cycles(batch):
        raise ValueError("a fixed strategy here plays at random, so there is no cycle: use score()")
    batch.check_values()
    size = max(1, _CHUNK_CELLS // (batch.shapes.cells * game.n_agents))
    for low in range(0, len(batch), size):
        runs = slice(low, low + size)
        policies = batch.stacked(lambda agent, runs=runs: agent.values(runs).argmax(axis=2))  # type: ignore[misc]
        yield runs, Play(game, policies, batch.runs["state"][runs])


def limit_play(batch: Batch) -> LimitPlay:
    gammas = [[agent.gamma for agent in each.learners] for each in batch.shapes.by_group]
    by_run = np.array(gammas)[batch.runs["setting"]]
    parts = [each.limit(by_run[runs]) for runs, each in _plays(batch)]
    return LimitPlay(*map(np.concatenate, zip(*parts, strict=True)))


def impulse_response(batch: Batch, agent: int, periods: int, action: int | None) -> Array:
    game, periods = batch.problem, checks.integer("periods", periods, 1, 10**5)
    checks.memory("this response", 16 * len(batch) * periods * game.n_agents, "use fewer periods")
    agent = checks.integer("agent", agent, 0, game.n_agents - 1)
    if action is not None and isinstance(game, RepeatedGame):
        action = checks.integer("action", action, 0, game.action_counts[agent] - 1)
    return np.concatenate([p.impulse_response(agent, periods, action) for _, p in _plays(batch)])


def _sampled(
    batch: Batch, learned: list[Learned], run: int, number: int, seed: int, tick: Tick
) -> tuple[Array, Array]:
    settings, game = batch.shapes.by_group[int(batch.runs["setting"][run])], batch.problem
    team = [
        of_learned(own.of_runs(slice(run, run + 1)), player)
        for own, player in zip(learned, players_of(game), strict=True)
    ]
    cap = min(settings.time_limit, SAMPLED_STEPS)
    last = batch.runs["state"][run : run + 1].copy() if game.has_payoffs else None
    match = Match(game, team, seed, [number], cap, settings.parameters, first_states=last)
    plays = sample(match, SAMPLED_STEPS, 1, lambda *_: tick(run / len(batch), 0))
    returns = plays.returns[0]
    if is_per_step(batch):
        return returns.sum(axis=0) / plays.lengths.sum(), np.full(len(team), np.nan)
    return returns.mean(axis=0), standard_error(returns)


def final_payoffs(
    batch: Batch, numbers: Sequence[int], seed: int, tick: Tick
) -> tuple[Array, Array]:
    """(runs, agents) of greedy play, for as many runs as have numbers; and the standard errors."""
    if has_cycles(batch):
        payoffs = np.concatenate([each.payoffs() for _, each in _plays(batch)])[: len(numbers)]
        return payoffs, np.zeros_like(payoffs)
    groups = [
        [each.learned(True, g) for each in batch.learners]
        for g in range(len(batch.shapes.by_group))
    ]
    teams = [groups[group] for group in batch.runs["setting"]]
    found = np.array([_sampled(batch, teams[k], k, n, seed, tick) for k, n in enumerate(numbers)])
    return found[:, 0], found[:, 1]
