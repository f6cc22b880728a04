"""One way to play PettingZoo's two kinds of environment."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..gymnasium.layers import class_name

_CHECKS = {
    "pettingzoo.utils.wrappers.order_enforcing.OrderEnforcingWrapper",
    "pettingzoo.utils.wrappers.assert_out_of_bounds.AssertOutOfBoundsWrapper",
    "pettingzoo.utils.wrappers.terminate_illegal.TerminateIllegalWrapper",
}
"""These only catch mistakes that a learner does not make, and they take most of a step's time."""


def is_a(env: object, kind: str) -> bool:
    """Whoever made one has imported PettingZoo, so this need not."""
    return isinstance(env, getattr(sys.modules.get("pettingzoo"), kind, ()))


class Turn(NamedTuple):
    rewards: list[Any]
    """For each possible agent."""
    terminated: bool
    truncated: bool
    movers: list[int]
    observations: list[Any]
    """For each mover, as is `infos`."""
    infos: list[Any]
    out: Sequence[int] = ()
    """On truncation, the agents whose own part has terminated."""


class InTurn:
    """An AEC environment. An agent that leaves early just never moves again."""

    def __init__(self, env: Any) -> None:
        while class_name(env) in _CHECKS:
            env = env.env
        self.env, self.names = env, list(env.possible_agents)
        self._numbers = {name: k for k, name in enumerate(self.names)}

    def _turn(self, rewards: list[Any], truncated: bool) -> Turn:
        env, name = self.env, self.env.agent_selection
        seen, info = env.observe(name), env.infos.get(name, {})
        pairs = enumerate(self.names) if truncated else ()
        out = [k for k, each in pairs if env.terminations.get(each, True)]
        return Turn(rewards, False, truncated, [self._numbers[name]], [seen], [info], out)

    def reset(self, seed: int) -> Turn:
        self.env.reset(seed=seed)
        return self._turn([], False)

    def step(self, actions: list[Any]) -> Turn:
        env = self.env
        env.step(actions[0])
        rewards = [env.rewards.get(name, 0) for name in self.names]
        while not all(env.terminations[name] for name in env.agents):
            over = [name for name in env.agents if env.terminations[name] or env.truncations[name]]
            if env.agent_selection not in over:
                return self._turn(rewards, False)
            if len(over) == len(env.agents) and not env.terminations[env.agent_selection]:
                return self._turn(rewards, True)
            env.step(None)
        return Turn(rewards, True, False, [], [], [])


class AtOnce:
    """A parallel environment, all of whose agents play from an episode's start to its end."""

    def __init__(self, env: Any) -> None:
        self.env, self.names = env, list(env.possible_agents)

    def _turn(self, rewards: list[Any], truncated: bool, seen: Any, infos: Any) -> Turn:
        if absent := [n for n in self.names if n not in (seen if truncated else self.env.agents)]:
            raise ValueError(
                f"{absent[0]} is out of the game while others play on: train on "
                "pettingzoo.utils.parallel_to_aec(env), which allows that"
            )
        each = [seen[name] for name in self.names], [infos.get(name, {}) for name in self.names]
        return Turn(rewards, False, truncated, list(range(len(self.names))), *each)

    def reset(self, seed: int) -> Turn:
        return self._turn([], False, *self.env.reset(seed=seed))

    def step(self, actions: list[Any]) -> Turn:
        answer = self.env.step(dict(zip(self.names, actions, strict=True)))
        seen, paid, terminations, truncations, infos = answer
        rewards = [paid.get(name, 0) for name in self.names]
        if all(terminations.get(name) for name in self.names):
            return Turn(rewards, True, False, [], [], [])
        truncated = all(terminations.get(name) or truncations.get(name) for name in self.names)
        out = [k for k, name in enumerate(self.names) if terminations.get(name)]
        return self._turn(rewards, truncated, seen, infos)._replace(out=out)
