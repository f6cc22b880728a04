"""Advancing a batch on an environment that only Python can step. C still chooses and learns."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._support import checks
from .._support.native import SLICE, ffi, lib
from ..problems.gymnasium.layers import HARMLESS, class_name, is_patched, layers_of
from ..problems.gymnasium.playing import Resetter, check_answer
from ..problems.gymnasium.stepped import Stepped
from .batch import Batch
from .single import SingleRun, State, mask_bytes
from .worker import Worker

_LONG_EPISODE = 1000
"""An episode is played to its end before a callback, unless it has lasted this many steps."""
_LONGEST_REPLAY = 2**20
_STABLE = lib.QL_STABLE

T = TypeVar("T")


def innermost(problem: Stepped) -> Any:
    """The engine keeps the time limit itself, so the outer checks need not run at each step."""
    return next(e for e in layers_of(problem.env) if class_name(e) not in HARMLESS or is_patched(e))


def read_observation(problem: Stepped, read: Callable[[Any], T], observation: object) -> T:
    try:
        return read(observation)
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(
            f"{problem.name} gave {observation!r}, outside its observation_space: {error}"
        ) from None


def mask_in(problem: Stepped, observation: object, info: Any) -> Any:
    if not problem.masked:
        return ffi.NULL
    if "action_mask" not in info:
        raise ValueError(f"{problem.name}'s info has no action_mask: leave the option out")
    mask = mask_bytes(info["action_mask"], problem.spaces[1], "action_mask")
    if 1 not in mask:
        raise ValueError(
            f"{problem.name}'s action_mask allows nothing at {observation!r}: "
            "allow an action there, or terminate"
        )
    return mask


def outcome_of(problem: Stepped, answer: Any) -> tuple[Any, float, bool, bool, Any]:
    """Returns what `step` did, with unusual types converted; or names what is wrong."""
    check_answer(name := problem.name, "step", answer)
    observation, reward, terminated, truncated, info = answer
    for noun, value in (("reward", reward), ("terminated", terminated), ("truncated", truncated)):
        if type(value) not in (float, int, bool):
            checks.single(f"{name}'s {noun}", value)
    if isinstance(reward, bool | np.ndarray | np.generic):
        reward = np.asarray(reward, float).item()
    reward = checks.real(f"{name}'s reward", reward)
    return observation, reward, bool(terminated), bool(truncated), info


class Stepper(Worker):
    """Plays the runs' episodes, one at a time, on a single environment.

    Each episode is seeded from its run's generator, so that a run does not depend on what the
    environment played in between. An unfinished one is played again from its seed and actions.
    """

    def __init__(self, batch: Batch, threads: int = 1, backend: str | None = None) -> None:
        problem = batch.problem
        assert isinstance(problem, Stepped)
        if backend not in (None, self.backend):
            raise ValueError(
                f"{problem.name} is stepped from Python, on the scalar backend: leave backend out"
            )
        super().__init__(batch)
        self._problem, self._arrays = problem, batch.learner().arrays
        self._layers = layers_of(problem.env)
        inner = innermost(problem)
        self._step, self._reset = inner.step, Resetter(inner, problem.name, problem.reset_options)
        self._learner = SingleRun(batch, 0)
        self._state: State = 0
        space = problem.spaces[1]
        self._value: Any = None if space.kind == "number" and not space.start else space.value
        if self._value is None and self._reset.known:  # they check NumPy's integers sooner
            self._value = list(np.arange(space.size)).__getitem__
        self._current: int | None = None
        """The run in whose episode the environment stands."""
        self._mask: object = ffi.NULL
        self._actions: list[int] = []
        self._left_as: Any = None

    def advance(self, stop: int) -> Iterator[bool]:
        """Takes every run to `stop`, or on to the end of an episode or the budget.

        Yields several times a second: whether the environment may be played by others.
        """
        for run in range(len(self._batch)):
            if self._batch.progress[run] >= stop:
                continue
            self._learner.turn_to(run)
            while self._play(self._learner, run, stop):
                yield self._current is None or len(self._actions) >= _LONG_EPISODE

    def _run(self, index: int) -> Any:
        return self._batch.job.c[0].learner.runs[index]

    def _keep(self, run: int, actions: list[int], have: int) -> None:
        """Stores the open episode's actions, of which the first `have` are stored already."""
        kept = self._arrays["open_actions"]
        if len(actions) > kept.shape[1]:
            more = (0, 0), (0, 2 * len(actions) - kept.shape[1])
            kept = self._arrays["open_actions"] = np.pad(kept, more)
        kept[run, have : len(actions)] = actions[have:]
        self._arrays["open_length"][run] = len(actions)

    def _state_of(self, observation: object) -> State:
        return read_observation(self._problem, self._learner.state, observation)

    def _mask_of(self, observation: object, info: Any) -> Any:
        return mask_in(self._problem, observation, info)

    def _snapshot(self) -> tuple[list[Any], Any]:
        attributes = [value for layer in self._layers for value in vars(layer).values()]
        return attributes, repr(self._layers[-1].np_random.bit_generator.state)

    def _undisturbed(self) -> bool:
        """Whether the environment is as it was left, though a callback could have played it."""
        (old, drawn), (new, drawn_now) = self._left_as, self._snapshot()
        return drawn == drawn_now and list(map(id, old)) == list(map(id, new))

    def _replay(self, index: int) -> bool:
        """Brings the environment back into the run's episode, if it repeats itself."""
        run, log, actions = self._run(index), self._arrays, self._problem.spaces[1]
        length = run.steps - run.episode_start
        if log["open_episode"][index] != run.episodes + 1 or length > log["open_length"][index]:
            return False
        self._actions = log["open_actions"][index, :length].tolist()
        total = 0.0
        observation, info = self._reset(int(log["open_seed"][index]))
        for action in self._actions:
            if self._problem.masked and not self._mask_of(observation, info)[action]:
                return False
            observation, reward, terminated, truncated, info = self._step(actions.value(action))
            if terminated or truncated:
                return False
            total += np.asarray(reward, np.float32).item()
        self._mask = self._mask_of(observation, info)
        self._state = self._state_of(observation)
        there = self._learner.place(self._learner.c, self._state) or not length
        return bool(there and total == run.episode_return)

    def _enter(self, index: int) -> bool:
        """Whether the environment now stands in an unfinished episode of the run."""
        if self._current == index and self._undisturbed():
            return True
        self._current = None
        if self._replay(index):
            return True
        run = self._run(index)
        if run.steps > run.episode_start:  # it is dropped, from the curve too
            dropped = self._batch.edges[1:] > run.episode_start
            for column in ("open_return", "open_steps"):
                self._batch.curve[column][index, dropped] = 0
        return False

    def _play(self, learner: SingleRun, index: int, stop: int) -> bool:
        """Plays for a slice of time. Returns whether the run has further to go."""
        batch, problem = self._batch, self._problem
        run, agent, value = self._run(index), learner.c, self._value
        by_steps = batch.settings.unit == "steps"
        last = batch.budget if by_steps else checks.MAX_COUNT
        # Runs take turns between episodes, since going back into one means playing it again.
        leave = stop if by_steps and len(batch) == 1 else last
        act, update, step, number = learner.act, learner.update, self._step, learner.quick_state
        masked, place, clock = problem.masked, learner.place, time.monotonic
        sparse = batch.shapes.sparse

        playing, run.acted = self._enter(index), False  # an interrupted step is taken again
        steps, state, mask, actions = run.steps, self._state, self._mask, self._actions
        self._current, kept, pause, over = None, len(actions), clock() + SLICE, 0
        try:
            while True:
                if not playing:
                    if (steps if by_steps else run.episodes) >= stop or over & _STABLE:
                        return False
                    actions, kept = [], 0
                    observation, info = self._reset(lib.ql_agent_restart(agent))
                    try:
                        placed = place(agent, state := number(observation))
                    except (TypeError, ValueError, LookupError, OverflowError):
                        placed = lib.QL_BAD_ARGUMENT
                    if placed < 0:
                        place(agent, state := self._state_of(observation))
                    mask = self._mask_of(observation, info) if masked else mask

                if (action := act(agent, state, mask, 0)) < 0:
                    learner.refuse(action)
                answer = step(value(action) if value else action)
                actions.append(action)
                try:
                    observation, reward, terminated, truncated, info = answer
                    if masked and not terminated:
                        mask = self._mask_of(observation, info)
                    following = state if terminated and sparse else number(observation)
                    over = update(
                        agent, state, action, reward, following, terminated, truncated, mask, -1
                    )
                except (TypeError, ValueError, LookupError, OverflowError):
                    over = lib.QL_BAD_ARGUMENT
                if over < 0:
                    over, following, mask = self._update_slowly(
                        learner, over, state, action, answer
                    )
                state, playing, steps = following, not over, steps + 1

                if playing and steps >= leave and (steps >= last or len(actions) >= _LONG_EPISODE):
                    self._current = index
                    return False
                if clock() > pause and (over or clock() > pause + SLICE) and not over & _STABLE:
                    self._current = index if playing else None
                    return True
        finally:
            self._state, self._mask, self._actions = state, mask, actions
            self._keep(index, *((actions, kept) if len(actions) <= _LONGEST_REPLAY else ([], 0)))
            if self._current is not None:
                self._left_as = self._snapshot()

    def _update_slowly(
        self, learner: SingleRun, refusal: int, state: State, action: int, answer: Any
    ) -> tuple[int, State, Any]:
        """Converts unusual types, and names what is wrong."""
        if refusal in (lib.QL_BAD_ARGUMENT, lib.QL_NO_ROOM):
            self._batch.make_room()
            observation, reward, terminated, truncated, info = outcome_of(self._problem, answer)
            # Nothing is learned from the last observation, so it may lie outside the space.
            following = state if terminated else self._state_of(observation)
            mask = ffi.NULL if terminated else self._mask_of(observation, info)
            ends = terminated, truncated
            over = learner.update(learner.c, state, action, reward, following, *ends, mask, -1)
            if over >= 0:
                return over, following, mask
            refusal = over
        learner.refuse(refusal)
