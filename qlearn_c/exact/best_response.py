"""The most that an agent can earn against the others' strategies."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array
from .long_run import long_run
from .play import Choices, Play, Spread

_TIE = 1e-9
_FEWEST_STEPS, _MOST_POLICIES = 12, 50


class BestResponse(NamedTuple):
    """Each agent's best reply to the others' greedy strategies. The arrays are by run and agent."""

    policy: Any
    """Its action for each observation; None under tiles or sparse features."""
    value: Any
    """Its discounted value: from the last state or, in a game with episodes, from the start. Where
    the game has no table, it is a sampled return or reward per step instead, as in `score`."""
    own_value: Any
    """The same, of the strategy that the agent has learned."""
    exploitability: Any
    """`value` minus `own_value`. It is 0 if the agent already plays a best response."""
    forgone: Any
    """The same, as a share of the size of `value`."""
    exact: bool
    """False if the reply was searched for, so that a better one may exist."""

    @classmethod
    def of(cls, policy: Array | None, value: Array, own: Array, exact: bool) -> BestResponse:
        gap, size = value - own, np.abs(value)
        forgone = np.where(gap == 0, 0, gap / np.where(size > 0, size, np.nan))
        return cls(policy, value, own, gap, forgone, exact)


def _beliefs(play: Play, choices: Choices) -> Array:
    """Returns how often play comes to each point, if the agent tries all its actions alike."""
    allowed, counts = np.isfinite(choices.reward), np.diff(choices.first)
    origin = np.arange(len(allowed)).repeat(allowed.shape[1]).repeat(counts)
    chance = (allowed / allowed.sum(axis=1, keepdims=True)).ravel().repeat(counts) * choices.chance
    end, now = origin - origin % play.worlds + choices.next, np.bincount(*play.start, len(allowed))
    # Where nothing ends, the last state is one draw of many, and counts only if no other is alike.
    total, open_ = now * (1e-12 if play.rules.never_ends else 1), np.ones(play.cases, bool)
    for step in range(play.worlds + _FEWEST_STEPS):
        now = np.bincount(end, now[origin] * chance, len(now)) * open_.repeat(play.worlds)
        open_ = ((now > 0) & (total == 0)).reshape(play.cases, -1).any(axis=1) | (
            step < _FEWEST_STEPS
        )
        total += now
        if not open_.any():
            break
    return total


def _as_known(play: Play, agent: int) -> Spread:
    """Returns the start. A last state that recurs stands for all that recur and look like it."""
    if play.last is None:
        return play.start
    usual, last = long_run(play), play.start.points
    places = play.by_observation(agent, usual, np.zeros((len(usual.points), 1)))[1]
    alike = np.isin(places, places[np.isin(usual.points, last)])
    left = last[~np.isin(last, usual.points)]
    points, weights = Spread.of(
        np.append(usual.points[alike], left), np.append(usual.weights[alike], np.ones(len(left)))
    )
    return Spread(points, weights / play.total(points, weights)[points // play.worlds])


def _without_seeing_all(
    play: Play, agent: int, choices: Choices, policy: Array
) -> tuple[Array, Spread]:
    """Policy iteration among the strategies that act alike wherever the agent sees the same.

    Leaves the best in `policy`. Returns its values, and the start as the agent knows it.
    """
    beliefs, everywhere = _beliefs(play, choices), np.arange(len(policy))
    met, start = Spread(np.flatnonzero(beliefs), beliefs[beliefs > 0]), _as_known(play, agent)
    tried, best, most = policy.copy(), np.zeros(len(policy)), np.full(play.cases, -np.inf)
    for _ in range(_MOST_POLICIES):
        only = np.where(
            np.arange(choices.reward.shape[1]) == tried[:, None], choices.reward, -np.inf
        )
        values = play.solve(agent, choices._replace(reward=only), tried)
        worth = play.total(start.points, start.weights * values[start.points])
        better, most = (worth >= most).repeat(play.worlds), np.maximum(worth, most)
        policy[better], best[better] = tried[better], values[better]
        worths = choices.worths(everywhere - everywhere % play.worlds, values)[met.points]
        means, places = play.by_observation(agent, met, worths)
        gains = means.max(axis=1)[places] - means[places, tried[met.points]] > _TIE * play.scale(
            agent
        )
        if not gains.any():
            break
        tried[met.points[gains]] = means.argmax(axis=1)[places[gains]]
    return best, start


def _respond(play: Play, agent: int) -> tuple[Array, Array, Array]:
    """Returns each case's policy, its value, and the value of the agent's own strategy."""
    points, own = (
        np.arange(play.cases * play.worlds),
        play.strategies[agent][play.sources[:, agent]],
    )
    choices, before = play.choices(points, agent), play.strategy_at(agent, points)
    before = before if before.ndim == 1 else before.argmax(axis=1)
    policy = before.astype(np.int32)
    if play.rules.hides_from(agent):
        values, start = _without_seeing_all(play, agent, choices, policy)
    else:
        values, start = play.solve(agent, choices, policy), play.start
    value, own_value = (
        play.total(start.points, start.weights * each[start.points])
        for each in (values, play.values(agent))
    )
    changed = np.flatnonzero((policy != before) & play.is_to_move(agent, points))
    case, world = np.divmod(changed[play.rules.reached[changed % play.worlds]], play.worlds)
    by_observation = own if own.ndim == 2 else own.argmax(axis=2)
    by_observation[case, play.rules.view(agent, world)] = policy[case * play.worlds + world]
    return (
        by_observation,
        np.where(value - own_value > _TIE * play.scale(agent), value, own_value),
        own_value,
    )


def best_responses(play: Play, agents: range) -> list[Array]:
    """Returns the policies, their values and the agents' own, each by case and agent."""
    return [
        np.stack(each, axis=1) for each in zip(*(_respond(play, k) for k in agents), strict=True)
    ]
