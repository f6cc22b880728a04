"""Advancing a batch on an environment that only Python can step. C still chooses and learns."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import SLICE, lib, pointer, succeeded
from ..problems.conversion import Stepped
from ..problems.sampler import ceiling_of
from .batch import Batch

_ANSWERS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


class Stepper:
    """Plays the runs' episodes, one at a time, on a single environment.

    Each episode is seeded from its run's generator, so that a run does not depend on what the
    environment played in between.
    """

    backend = "scalar"

    def __init__(self, batch: Batch, env: Any) -> None:
        assert isinstance(batch.problem, Stepped)
        self._batch, self._problem, self._env = batch, batch.problem, env

    def advance(self, stop: int) -> Iterator[None]:
        """Takes every run to the first end of an episode at or past `stop`, or to the budget."""
        pause = time.monotonic() + SLICE
        for run in range(len(self._batch)):
            while self._batch.progress[run] < stop:
                self._play(run)
                if time.monotonic() > pause:
                    yield
                    pause = time.monotonic() + SLICE

    def close(self) -> None:
        """The environment is its owner's to close."""

    def _answer(self, method: str, *arguments: Any, **options: Any) -> Any:
        answer = getattr(self._env, method)(*arguments, **options)
        if not isinstance(answer, tuple | list) or len(answer) != len(_ANSWERS[method]):
            raise TypeError(
                f"{self._problem.name}.{method} returned {answer!r}: "
                f"make it return ({', '.join(_ANSWERS[method])})"
            )
        return answer

    def _enter(self, run: int, observation: Any, info: Any, needs_action: bool) -> int:
        """Notes the observation's mask, and returns its row."""
        problem = self._problem
        try:
            state = problem.spaces[0].number(observation)
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(
                f"{problem.name} gave {observation!r}, outside its observation_space: {error}"
            ) from None
        if problem.masked and needs_action:
            if "action_mask" not in info:
                raise ValueError(f"{problem.name}'s info has no action_mask: leave the option out")
            mask = checks.flags("action_mask", info["action_mask"], (problem.n_actions,))
            if not mask.any():
                raise ValueError(
                    f"{problem.name}'s action_mask allows nothing at {observation!r}: "
                    "allow an action there, or terminate"
                )
            self._batch.arrays["ceiling"][run, state] = ceiling_of(mask)
        return state * problem.n_actions

    def _play(self, index: int) -> None:
        batch, actions = self._batch, self._problem.spaces[1]
        job = batch.job.c
        run = job.runs[index]
        if self._problem.masked:
            job.model.ceiling = pointer("float", batch.arrays["ceiling"][index])  # batch keeps it
        last_step = batch.budget if batch.settings[0].unit == "steps" else checks.MAX_COUNT

        observation, info = self._answer("reset", seed=lib.ql_restart(job, index))
        run.row = self._enter(index, observation, info, True)
        episodes = run.episodes
        while run.episodes == episodes and run.steps < last_step:
            action = actions.value(succeeded(lib.ql_act(job, index)))
            observation, reward, terminated, truncated, info = self._answer("step", action)
            if isinstance(reward, bool | np.ndarray | np.generic):
                reward = np.asarray(reward, float).item()
            reward = checks.real(f"{self._problem.name}'s reward", reward)
            row = self._enter(index, observation, info, not terminated)
            row |= lib.QL_ENDED if terminated else 0
            succeeded(lib.ql_observe(job, index, row, reward, bool(truncated)))
