"""A simulator as a Gymnasium environment. Importing this needs Gymnasium."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ..._support import checks
from ..._support.native import lib
from ..spaces import Space
from .compiled import RESET, Compiled, Step


def gymnasium_space(space: Space, ranged: bool) -> Any:
    """Unless `ranged`, the bounds of continuous variables are only their usual range."""
    parts = [gymnasium_space(part, ranged) for part in space.parts]
    if space.kind == "number":
        return spaces.Discrete(space.count, start=space.start)
    if space.kind == "real":
        return spaces.Box(space.low, space.high, (), np.float64)
    if space.kind == "array":
        if space.finite:
            counts, starts = (
                np.reshape([getattr(p, n) for p in space.parts], space.keys)
                for n in ("count", "start")
            )
            return spaces.MultiDiscrete(counts, start=starts)
        low, high = np.array([part.bounds for part in space.parts], np.float32).T
        return spaces.Box(low, high) if ranged else spaces.Box(-np.inf, np.inf, low.shape)
    return (
        spaces.Dict(list(zip(space.keys, parts, strict=True)))
        if space.keys
        else spaces.Tuple(parts)
    )


def observation_in(problem: Compiled, step: Step, player: int) -> Any:
    """On termination a variable may be out of range. It is shown as the nearest that is in it."""
    space, layout = problem.spaces[0], getattr(problem.code, "layout", None)
    seen = step.observation if layout is None else layout.seen_by(player, step.observation)
    within = [v.nearest(x) for v, x in zip(space.variables, seen, strict=True)]
    return space.assemble(seen if space.kind == "array" else within)


class SimulatorEnv(gymnasium.Env[Any, Any]):
    """A `Simulator`'s functions run uncompiled here, so a debugger and `print` work in them.

    Where players take turns, the reward is the mover's, and `info` has `player` and `rewards`.
    """

    def __init__(self, problem: Compiled) -> None:
        assert problem.program is not None
        self.problem, self._program = problem, problem.program
        ranged = problem.traits.get("built-in function") != "cart_pole"
        self.observation_space = gymnasium_space(problem.spaces[0], ranged)
        self.action_space = spaces.Discrete(problem.n_actions)
        self.spec = EnvSpec(
            "qlearn_c/Simulator-v0",
            f"{__name__}:SimulatorEnv",
            max_episode_steps=problem.time_limit,
            kwargs={"problem": problem},
        )
        self.record = self._program.record(problem.defaults)
        """The words that the functions work on."""
        self._age: int | None = None

    def _player(self) -> int:
        return int(self.record[self.problem.code.player_word]) % self.problem.players

    def _seen(self, step: Step) -> tuple[Any, dict[str, Any]]:
        info: dict[str, object] = (
            {} if step.mask is None else {"action_mask": step.mask.astype(np.int8)}
        )
        if self.problem.players > 1:
            info["player"] = self._player()
        return observation_in(self.problem, step, self._player() if "player" in info else 0), info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.record[lib.QL_GENERATOR], self._age = self.np_random.bit_generator.random_raw(), 0
        return self._seen(self._program.step(self.record, RESET))

    def step(self, action: object) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._age is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        action = checks.integer("action", np.asarray(action).item(), 0, self.problem.n_actions - 1)
        mover = self._player() if self.problem.players > 1 else None
        step, self._age = self._program.step(self.record, action), self._age + 1
        observation, info = self._seen(step)
        truncated = self._age >= (self.problem.time_limit or np.inf)
        if mover is not None:
            info["rewards"], step = step.reward, step._replace(reward=step.reward[mover])
        return observation, step.reward, step.terminated, truncated, info
