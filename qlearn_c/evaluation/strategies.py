"""Strategies from a batch or from anywhere, made ready for exact analysis."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array
from ..engine.batch import Batch
from ..exact.limit_play import Limit, LimitPlay
from ..exact.play import Play
from ..problems.conversion import as_problem
from ..problems.games.players import Player, players_of
from ..problems.games.rules import Rules
from ..problems.problem import Problem
from ..settings.calls import problem_to_train
from .policies import Policy, of_learned, policies_for

POINTS = 2**18
"""How many are analysed at a time."""


def has_limit(game: Problem) -> bool:
    return game.rules is not None and game.never_ends


def rules_of(game: Problem) -> Rules:
    """Returns those of a game that has limit play."""
    if game.n_agents == 1:
        raise ValueError(f"{game.name} has one agent, so it has no limit play: use score()")
    if game.rules is None:
        reason = getattr(game, "reason", None) or "it was trained on its functions"
        raise ValueError(f"{game.name} has no exact limit play, because {reason}: use score()")
    if not game.never_ends:
        raise ValueError(f"{game.name} has episodes, so it has no limit play: use score()")
    return game.rules


def _checked(policy: Policy, player: Player, runs: int) -> Array:
    """Returns its actions or probabilities. Where the player never acts, it may say anything."""
    rules, states, count = player.rules, player.n_states, player.own_actions
    assert rules is not None
    if policy.horizon or (policy.actions is None and policy.chances is None):
        raise ValueError(
            f"agent {player.player}'s strategy must depend on its observation alone, of at most "
            "131,072: give an array, or probabilities in place of a random choice"
        )
    allowed = np.ones((1, count), bool) if player.mask is None else player.mask[:, :count]
    if policy.chances is not None:
        rows = policy.chances[..., :count] * allowed
        bad = (policy.chances < 0).any(axis=2)
        rows = np.where(rows.sum(axis=2, keepdims=True) > 0, rows, allowed)
        found = np.broadcast_to(rows / rows.sum(axis=2, keepdims=True), (runs, states, count))
    else:
        assert policy.actions is not None
        actions = np.broadcast_to(policy.actions, (len(policy.actions), states))
        bad = actions < 0
        if player.mask is not None:
            bad |= ~player.mask[np.arange(states), actions]
        found = np.broadcast_to(np.where(bad, allowed.argmax(axis=1), actions), (runs, states))
    if bad.any():
        seen = rules.views_when_acting(player.player)
        if at := checks.first_where(np.broadcast_to(bad.any(axis=0), states)[seen]):
            state = player.numbering[0].value(int(seen[at]))
            raise ValueError(
                f"agent {player.player}'s strategy has no allowed action in the state "
                f"{state!r}: give it one"
            )
    return found


def _play(game: Problem, policies: Sequence[Policy], runs: int, *rest: Any) -> Play:
    assert game.rules is not None
    strategies = [_checked(*each, runs) for each in zip(policies, players_of(game), strict=True)]
    return Play(game.rules, strategies, np.arange(runs)[:, None].repeat(game.n_agents, 1), *rest)


def last_worlds(batch: Batch) -> Array:
    return np.asarray(batch.learners[0].arrays.get("worlds", batch.runs)["state"], np.intp)


def groups_of(batch: Batch, runs: int | None = None) -> Iterator[tuple[int, slice]]:
    """Yields each group's number and its runs, of the first so many."""
    groups = batch.runs["setting"][:runs]
    cuts = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), len(groups)]
    return ((int(groups[low]), slice(low, high)) for low, high in itertools.pairwise(cuts))


def play_of(batch: Batch, group: int, runs: slice) -> Play:
    """Returns the greedy strategies of some of a group's runs, from their last states."""
    game, agents = batch.problem, batch.shapes.by_group[group].learners
    pairs = zip(batch.learners, players_of(game), strict=True)
    policies = [of_learned(own.learned(True, group).of_runs(runs), player) for own, player in pairs]
    last = last_worlds(batch)[runs] if game.never_ends else None
    discounts = [each.gamma for each in agents], [bool(each.discount) for each in agents]
    return _play(game, policies, runs.stop - runs.start, last, *discounts)


def plays_of(batch: Batch, points: int = POINTS, runs: int | None = None) -> Iterator[Play]:
    """Yields those of the first so many runs, in parts of about so many points."""
    assert batch.problem.rules is not None
    size = max(1, points // len(batch.problem.rules.reached))
    for group, own in groups_of(batch, runs):
        for low in range(own.start, own.stop, size):
            yield play_of(batch, group, slice(low, min(low + size, own.stop)))


def limits_of(batch: Batch, runs: int | None = None) -> Iterator[Limit]:
    """Yields where the first so many runs' play ends up, in parts."""
    return (Limit(each, batch.problem.terms) for each in plays_of(batch, runs=runs))


def described(limits: Iterable[Limit]) -> LimitPlay:
    parts = [each.described() for each in limits]
    return LimitPlay(*map(np.concatenate, zip(*parts, strict=True)))


def _world(game: Problem, start: Any) -> int:
    rules, state = rules_of(game), game.numbering[0].number(start, "start")
    alike = rules.reached & (rules.view(0, np.arange(len(rules.reached))) == state)
    if not alike.any():
        raise ValueError(f"no play of {game.name} comes to the start {start!r}: give another")
    # Of the worlds that look so to agent 0, it is one in which that agent moves, if there is any.
    return int((alike * (1 if rules.turn is None else 1 + (rules.turn == 0))).argmax())


def limit_play(
    game: object,
    strategies: object,
    start: object = None,
    *,
    gamma: float = 0.95,
    discount: str = "move",
) -> LimitPlay:
    """What given strategies come to in the long run, in a finite game that never ends. It is exact.

    Args:
        strategies: A list with one for each agent, in any form that `simulate` takes; or a result.
            An integer array of shape (agents, states), or (runs, agents, states), will do too.
        start: Agent 0's first observation. By default, play starts as the game does.
        gamma, discount: As in `train`. Only the test for an equilibrium uses them.
    """
    problem = problem_to_train(as_problem(game), [{}], True, None)
    rules_of(problem)
    if isinstance(strategies, np.ndarray) and strategies.ndim > 1:
        by_run = strategies.ndim == 3 + (strategies.dtype.kind == "f")
        strategies = list(strategies.swapaxes(0, 1) if by_run else strategies)
    policies, agents = policies_for(strategies, problem), problem.n_agents
    if len(counts := {each.runs for each in policies if each.runs}) > 1:
        raise ValueError(f"{min(counts)} runs meet {max(counts)} here: use the same number")
    runs, by_step = (
        max(counts, default=1),
        checks.one_of("discount", discount, ("move", "step")) == "step",
    )
    last = None if start is None else np.full(runs, _world(problem, start))
    play = _play(
        problem,
        policies,
        runs,
        last,
        [checks.real("gamma", gamma, 0, 1)] * agents,
        [by_step] * agents,
    )
    found = described(Limit(each, problem.terms) for each in play.parts(POINTS))
    return (
        found
        if counts
        else LimitPlay(*(each[0] if each.ndim > 1 else each.item() for each in found))
    )
