"""Our games as PettingZoo's environments. Importing this needs PettingZoo."""

from __future__ import annotations

from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from ..._support import checks
from ..._support.native import lib
from ..simulators.env import gymnasium_space, observation_in


class _Simulated:
    """A simulator's functions run uncompiled here, so a debugger and `print` work in them."""

    def __init__(self, game: Any) -> None:
        self._game, self._record = game, game.code.record(game.defaults)
        self._sees = bool(game.spaces[0].parts)
        self.space = gymnasium_space(game.spaces[0], True) if self._sees else spaces.Discrete(1)

    @property
    def mover(self) -> int:
        return int(self._record[self._game.code.player_word]) % int(self._game.players)

    def reset(self, random: np.random.Generator) -> None:
        self._record[lib.QL_GENERATOR] = random.bit_generator.random_raw()
        self._step = self._game.code.step(self._record, lib.QL_NO_ACTION)

    def step(self, action: int | tuple[int, ...]) -> tuple[Any, bool]:
        self._step = self._game.code.step(self._record, action)
        return self._step.reward, self._step.terminated

    def state(self, player: int) -> Any:
        return observation_in(self._game, self._step, player) if self._sees else 0

    def mask(self, player: int) -> Any:
        if (masks := self._step.mask) is None or self._game.simultaneous:
            return False if masks is None else masks[player]
        return masks & (player == self.mover)


class _Repeated:
    def __init__(self, game: Any) -> None:
        self._game, self.space = game, gymnasium_space(game.numbering[0], True)

    def reset(self, random: np.random.Generator) -> None:
        self._state = int(random.integers(self._game.n_states))

    def step(self, actions: tuple[int, ...]) -> tuple[Any, bool]:
        joint = np.ravel_multi_index(actions, self._game.action_counts)
        self._state = int(self._game.links(np.array([self._state]), np.array([joint])).next[0])
        return self._game.payoffs[actions].tolist(), False

    def state(self, player: int) -> Any:
        return self._game.numbering[0].value(self._state)


def _as_numpy(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_numpy(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_as_numpy, value))
    return np.int64(value) if isinstance(value, int) else value


class _Game:
    """What the two kinds have in common. Where there are masks, they come with the observations."""

    def __init__(self, game: Any, time_limit: int | None) -> None:
        self._game, self._limit = game, time_limit or game.time_limit or np.inf
        self._rules: Any = _Simulated(game) if game.words else _Repeated(game)
        self._random = np.random.default_rng()
        self.metadata = {"name": game.name, "render_modes": [], "is_parallelizable": False}
        self.render_mode = None
        self.possible_agents = [f"player_{k}" for k in range(game.n_agents)]
        self._numbers = {name: k for k, name in enumerate(self.possible_agents)}
        pairs = list(zip(self.possible_agents, game.action_counts, strict=True))
        self.action_spaces = {name: spaces.Discrete(count) for name, count in pairs}
        self.observation_spaces = {name: self._observed(count) for name, count in pairs}

    def _observed(self, actions: int) -> Any:
        masks = spaces.Box(0, 1, (actions,), np.int8)
        both = spaces.Dict({"observation": self._rules.space, "action_mask": masks})
        return both if self._game.changing_masks else self._rules.space

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> Any:
        state = _as_numpy(self._rules.state(player := self._numbers[agent]))
        if not self._game.changing_masks:
            return state
        mask = np.broadcast_to(self._rules.mask(player), self._game.n_actions)
        return {
            "observation": state,
            "action_mask": mask[: self.action_spaces[agent].n].astype(np.int8),
        }

    def _begin(self, seed: int | None) -> None:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        self._rules.reset(self._random)
        self.agents, self._age = list(self.possible_agents), 0

    def _checked(self, agent: str, given: object) -> int:
        last = int(self.action_spaces[agent].n) - 1
        action = checks.integer(f"{agent}'s action", np.asarray(given).item(), 0, last)
        if self._game.changing_masks and not self._rules.mask(self._numbers[agent])[action]:
            raise ValueError(
                f"{agent}'s action {action} is masked: take one that action_mask allows"
            )
        return action

    def _take(self, action: int | tuple[int, ...]) -> list[dict[str, Any]]:
        """Returns the rewards, terminations and truncations."""
        (rewards, terminated), self._age = self._rules.step(action), self._age + 1
        ends = (
            dict.fromkeys(self.agents, bool(each))
            for each in (terminated, self._age >= self._limit)
        )
        return [dict(zip(self.agents, rewards, strict=True)), *ends]

    def _infos(self) -> dict[str, dict[str, Any]]:
        return {name: {} for name in self.agents}

    def render(self) -> None:
        """It has no picture."""

    def close(self) -> None:
        """It holds nothing."""


class TurnsEnv(_Game, pettingzoo.AECEnv):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._begin(seed)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos, self.agent_selection = self._infos(), self.agents[self._rules.mover]

    def step(self, action: Any) -> None:
        if self.terminations[agent := self.agent_selection] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self.rewards, self.terminations, self.truncations = self._take(self._checked(agent, action))
        self._cumulative_rewards[agent] = 0
        self._accumulate_rewards()
        self.agent_selection = self.agents[self._rules.mover]


class TogetherEnv(_Game, pettingzoo.ParallelEnv):  # type: ignore[misc]
    def _observations(self) -> dict[str, Any]:
        return {name: self.observe(name) for name in self.agents}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._begin(seed)
        return self._observations(), self._infos()

    def step(self, actions: dict[str, Any]) -> Any:
        if not self.agents or actions.keys() != set(self.agents):
            raise ValueError(
                f"give an action for each of {self.agents}; or if there is none, reset"
            )
        rewards, *ends = self._take(tuple(self._checked(n, actions[n]) for n in self.agents))
        answer = self._observations(), rewards, *ends, self._infos()
        self.agents = [] if any(each[self.agents[0]] for each in ends) else self.agents
        return answer


def environment_of(game: Any, time_limit: int | None = None) -> Any:
    limit = None if time_limit is None else checks.integer("time_limit", time_limit, 1)
    if game.n_agents == 1:
        raise ValueError(f"{game.name} has one player: use to_gymnasium()")
    return (TurnsEnv if game.movers == lib.QL_IN_TURN else TogetherEnv)(game, limit)
