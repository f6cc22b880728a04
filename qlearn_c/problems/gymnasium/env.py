"""An `MDP` as a Gymnasium environment. Importing this needs Gymnasium."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..._support import checks
from ..._support.native import Array

if TYPE_CHECKING:
    from ..models.mdp import MDP


class MDPEnv(gymnasium.Env[Any, Any]):
    """Observations are states. A masked action stays in place and earns nothing."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)
        self.spec = EnvSpec(
            "qlearn_c/MDP-v0",
            f"{__name__}:MDPEnv",
            max_episode_steps=mdp.time_limit,
            kwargs={"mdp": mdp},
        )
        self._start_sums = mdp.start.cumsum()
        self._state: int | None = None
        self._age = 0

    def _draw(self, sums: Array) -> int:
        return int(np.searchsorted(sums, self.np_random.random() * sums[-1], side="right"))

    def _info(self, state: int) -> dict[str, object]:
        return (
            {} if self.mdp.mask is None else {"action_mask": self.mdp.mask[state].astype(np.int8)}
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._age = self._draw(self._start_sums), 0
        return self._state, self._info(self._state)

    def step(self, action: object) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        mdp, outcomes = self.mdp, self.mdp.outcomes
        action = checks.integer("action", np.asarray(action).item(), 0, mdp.n_actions - 1)
        pair = self._state * mdp.n_actions + action
        first, end = outcomes.first[pair : pair + 2].tolist()
        index = first + self._draw(outcomes.probability[first:end].cumsum())
        reward = float(outcomes.reward[index])
        if mdp.reward_noise is not None:
            reward += self.np_random.normal(0, mdp.reward_noise[self._state, action])

        self._state, self._age = int(outcomes.next_state[index]), self._age + 1
        terminated = bool(outcomes.terminated[index])
        truncated = mdp.time_limit is not None and self._age >= mdp.time_limit
        return self._state, reward, terminated, truncated, self._info(self._state)
