"""`Agent`: the learner alone."""

from __future__ import annotations

import numbers
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.console import printable
from .._support.grid import Grid, counted, learned_actions, show_policy
from .._support.guard import Guard
from .._support.labels import aligned
from .._support.native import SLICE, Struct, ffi, lib
from ..engine.batch import Batch, group_of
from ..engine.environments import ChangingMasks
from ..engine.parts import Plan
from ..engine.recording import VisitCounts
from ..engine.rule import Rule
from ..engine.settings import OPTIONS, Settings, documented
from ..engine.single import SingleRun, mask_bytes
from ..problems.own_loop import OwnLoop
from ..problems.spaces import Space
from ..storage.stored import Stored
from .record import Record

_act, _update, _NULL = lib.ql_agent_act, lib.ql_agent_update, ffi.NULL
_UNUSUAL = (TypeError, ValueError, LookupError, OverflowError)
"""What an argument of an unusual type may raise on the quick way to C."""
_NOT_ITS_OWN = ("time_limit", "restart_after", "exploring_starts")


def _space(given: Any, role: str) -> Space:
    if isinstance(given, numbers.Real):
        return Space("number", checks.integer(f"the number of {role}s", given, 1))
    if isinstance(given, tuple | list):
        return Space("tuple", parts=tuple(_space(each, role) for each in given))
    if not hasattr(given, "sample"):
        mend = f"pass env.{role}_space" if hasattr(given, "step") else "or a tuple of counts"
        raise TypeError(f"{role}s must be a count or a Gymnasium space, got {given!r}: {mend}")
    return Space.of(given, role)


def _unbounded(record: Record) -> Record:
    """An agent's budget only sets the spans of its schedules."""
    record.batch.extend(checks.MAX_COUNT - int(record.batch.progress[0]), 1)
    return record


@documented(*_NOT_ITS_OWN, "parameters", "agents", "counterfactual")
class Agent(Stored[Record]):
    """A learner for a loop of your own: call `act`, take the step, and call `update`.

    `observations` and `actions` are counts, tuples of counts, or Gymnasium spaces. The settings are
    `train`'s. `steps` or `episodes` is only the length that you plan, for schedules to span.
    Threads may share an agent: their calls take turns.
    """

    kind, codec = "agent", Record

    def __init__(
        self,
        observations: Any,
        actions: Any,
        algorithm: str | Rule = "q_learning",
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        for name in _NOT_ITS_OWN:
            if settings.get(name) is not None:
                raise ValueError(
                    f"{name} has no meaning for an Agent, since your loop ends the episodes: "
                    "pass truncated=True to update"
                )
        problem = OwnLoop((_space(observations, "observation"), _space(actions, "action")))
        group = group_of(problem, settings | {"algorithm": algorithm})
        self._adopt(_unbounded(Record.new(problem, group, seed, None, 1)))

    @classmethod
    def from_run(cls, record: Record, run: int) -> Agent:
        """For `Result.to_agent`."""
        source, old = record.batch, record.batch.plan.first
        problem = OwnLoop(
            source.problem.numbering, source.problem.name, source.problem.grid_of(run)
        )
        values = {name: getattr(old, name) for name in OPTIONS}
        values |= {
            "time_limit": problem.episode_cap,
            "restart_after": None,
            "parameters": None,
            "record": ("visits",) if "visits" in (old.record or ()) else None,
            **dict.fromkeys(["exploring_starts", "until_stable", "counterfactual", "policy"]),
        }
        arrays = {name: array[run : run + 1] for name, array in source.arrays().items()}
        plan = Plan(problem, [Settings(values, old.defaults - set(_NOT_ITS_OWN))], source.plan.bins)
        masks = ChangingMasks.declarations()["excluded"].shape(plan)
        batch = Batch.copy_of(
            plan, source.edges, {"excluded": np.zeros((1, *masks), bool)} | arrays
        )
        lib.ql_agent_end_episode(SingleRun(batch, 0).c)
        return cls.of(_unbounded(Record(batch, record.seed, None, 1, record.start)))

    def _adopt(self, state: Record) -> None:
        super()._adopt(state)
        self._guard = Guard(wait=True)
        self._lock = self._guard.lock
        self._batch = batch = state.batch
        if batch.problem.path != "agent" or len(batch) != 1:
            raise ValueError("an agent must have one run, and no environment")
        self._run = SingleRun(batch, 0)
        self._c, self._width = self._run.c, batch.problem.n_actions
        self._observations, self._actions = batch.problem.numbering
        self._number = self._run.quick_number
        self._action_number = self._actions.quick_number()
        self._plain_actions = self._action_number is operator.index

    def act(self, observation: Any, mask: Any = None, greedy: bool = False) -> Any:
        """An action, ready for the environment's `step`. `mask` is true for those allowed now.

        Sarsa gives the action that `update` has just bootstrapped from. A `greedy` action is the
        first best one, and changes nothing.
        """
        allowed = _NULL if mask is None else mask_bytes(mask, self._actions)
        with self._lock:
            try:
                action = _act(self._c, self._number(observation), allowed, greedy)
            except _UNUSUAL:
                action = -1
            if action == -1:
                action = _act(self._c, self._run.number(observation), allowed, bool(greedy))
            if action < 0:
                self._run.refuse(action)
        return action if self._plain_actions else self._actions.value(action)

    def update(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: Any,
        truncated: Any = False,
        next_mask: Any = None,
        *,
        next_action: Any = None,
    ) -> None:
        """Learns from one transition; or, given arrays, from each in turn.

        On termination the target is the reward alone, and on truncation it still bootstraps.
        Sarsa chooses its next action itself, unless `next_action` gives the one that was taken.
        """
        with self._lock:
            if next_action is None:
                try:
                    answer = _update(
                        self._c,
                        self._number(observation),
                        self._action_number(action),
                        reward,
                        self._number(next_observation),
                        terminated,
                        truncated,
                        _NULL if next_mask is None else mask_bytes(next_mask, self._actions),
                        -1,
                    )
                except _UNUSUAL:
                    answer = lib.QL_BAD_ARGUMENT
                if answer >= 0:
                    return
                if answer not in (lib.QL_BAD_ARGUMENT, lib.QL_NO_ROOM):
                    self._run.refuse(answer)

            columns = [observation, action, reward, next_observation, terminated, truncated]
            columns += [next_mask, next_action]
            if reward is None or np.ndim(reward) == 0:
                if next_mask is not None:
                    columns[6] = self._actions.allowed(next_mask, "next_mask")
                columns = [None if v is None and k > 5 else [v] for k, v in enumerate(columns)]
            elif np.isscalar(action):
                checks.single("the reward of one action", reward)
            self._replay(*columns)

    def _replay(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        following: Any,
        terminated: Any,
        truncated: Any,
        masks: Any,
        next_actions: Any,
    ) -> None:
        """Checks every transition before it learns from the first."""
        reward = np.ascontiguousarray(checks.finite("reward", rewards), np.float64)
        if reward.ndim != 1:
            raise ValueError(f"reward must be a number or a list of them, got shape {reward.shape}")
        count = len(reward)

        def numbered(space: Space, name: str, values: Any) -> Any:
            if isinstance(values, dict) and space.kind == "dict":
                values = [
                    dict(zip(values, row, strict=True))
                    for row in zip(*values.values(), strict=True)
                ]
            if not hasattr(values, "__len__") or len(values) != count:
                raise ValueError(f"there are {count:,} rewards: give as many of {name}")
            if space is self._observations and self._batch.plan.coding:
                return space.flatten_all(values, name)
            return np.ascontiguousarray(space.numbers(values, name))

        def flags(name: str, values: Any) -> Any:
            return checks.flags(
                name, [values] * count if np.ndim(values) == 0 else values, (count,)
            )

        columns = {
            "state": numbered(self._observations, "observation", observations),
            "action": numbered(self._actions, "action", actions),
            "next": numbered(self._observations, "next_observation", following),
            "terminated": flags("terminated", terminated),
            "truncated": flags("truncated", truncated),
        }
        if self._batch.plan.coding:
            columns["observations"] = np.concatenate([columns["state"], columns["next"]])
            columns["state"], columns["next"] = np.arange(2 * count, dtype=np.int32).reshape(2, -1)
        if masks is None:
            self._refuse_missing_masks(columns)
        else:
            if self._actions.parts and isinstance(masks, list | tuple):
                masks = [self._actions.allowed(each, "next_mask") for each in masks]
            masks = columns["next_mask"] = checks.flags("next_mask", masks, (count, self._width))
            if not (masks.any(axis=1) | columns["terminated"]).all():
                raise ValueError("next_mask allows no action: allow one, or terminate")
        if next_actions is not None:
            if self.settings.kind.rule != lib.QL_SARSA:
                raise ValueError("next_action applies only to sarsa and its variants: leave it out")
            chosen = columns["next_action"] = numbered(self._actions, "next_action", next_actions)
            if (
                masks is not None
                and not (masks[np.arange(count), chosen] | columns["terminated"]).all()
            ):
                raise ValueError("next_action is masked: change next_action or next_mask")

        if (
            not self._batch.plan.coding
            and not np.isfinite(self.q[columns["state"], columns["action"]]).all()
        ):
            self._run.refuse(lib.QL_BAD_VALUE)
        if not self.settings.kind.discounts and columns["terminated"].any():
            self._run.refuse(lib.QL_MUST_CONTINUE)
        log = Struct("ql_log", count=count, reward=reward, **columns)
        while log.c.done < count:
            if (answer := lib.ql_agent_replay(self._c, log.c, SLICE)) == lib.QL_NO_ROOM:
                self._batch.make_room()
            elif answer < 0:
                self._run.refuse(answer, f"transition {log.c.done:,}: " * (count > 1))

    def _refuse_missing_masks(self, columns: dict[str, Any]) -> None:
        part, coding = self._batch.part(ChangingMasks), self._batch.plan.coding
        if part is not None and part.excluded.any():
            rows = columns["next"][~columns["terminated"]]
            if coding:  # overlapping tiles keep only the last mask, in their second row
                tiles = coding.rows_of(columns["observations"][rows])[:, 0]
                rows = tiles if coding.tilings == 1 else np.ones_like(rows)
            if part.excluded[0, rows].any():
                self._run.refuse(lib.QL_NEEDS_MASK)

    @property
    def q(self) -> NDArray[np.float32]:
        """The memory that C trains, as a writable view: a row for each `state`, or each tile."""
        return np.asarray(self._batch.q[0])

    @q.setter
    def q(self, values: Any) -> None:
        self.q[:] = checks.numeric("q", aligned("q", values, *self._batch.plan.axes))

    @property
    def v(self) -> NDArray[np.float32]:
        """The value of each state's best action, under the mask last seen there."""
        return np.asarray(self._batch.values(0).max(axis=1))

    @property
    def policy(self) -> NDArray[np.intp]:
        """The number of each state's first best action, under the mask last seen there."""
        if not (self.q < np.inf).all():
            self._run.refuse(lib.QL_BAD_VALUE)
        return np.asarray(self._batch.policy()[0])

    def state(self, observation: Any) -> int:
        """The row of `q` that stands for an observation."""
        return self._batch.state_of(observation)

    def values(self, observation: Any) -> NDArray[np.float32]:
        """The value of each action."""
        return np.array(self._batch.sums_at(0, self._batch.rows_of([observation]))[0])

    @property
    def visits(self) -> NDArray[np.int64]:
        """How often it has learned from each state and action."""
        if (part := self._batch.part(VisitCounts)) is None:
            raise ValueError('visits were not counted: make the agent with record=["visits"]')
        return np.asarray(part.counts[0].astype(np.int64))

    @property
    def steps(self) -> int:
        """Transitions learned from."""
        return int(self._batch.runs["steps"][0])

    @property
    def episodes(self) -> int:
        """Those of them that were terminated or truncated."""
        return int(self._batch.runs["episodes"][0])

    @property
    def settings(self) -> Settings:
        """What it learns with, the defaults included."""
        return self._batch.plan.first

    @property
    def seed(self) -> int:
        """The one given, or the one that was drawn."""
        return self._state.seed

    @property
    def grid(self) -> Grid | None:
        return self._batch.problem.grid

    @printable
    def __repr__(self) -> str:
        rows = counted(len(self.q), "tile" if self.settings.features else "state")
        size = f"{rows} and {counted(self._width, 'action')}"
        done = f"{counted(self.steps, 'step')} and {counted(self.episodes, 'episode')}"
        text = f"{self.settings.algorithm} agent of {size}, seed {self.seed}, after {done}"
        if self.grid is None:
            return text
        policy = learned_actions(self._batch.values(0), self.settings.initial_q or 0)
        return f"{text}\n{show_policy(self.grid, policy, whole=False)}"
