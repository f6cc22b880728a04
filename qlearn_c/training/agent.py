"""`Agent`: the learner alone."""

from __future__ import annotations

import functools
import numbers
import operator
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.console import printable
from .._support.files import PathLike
from .._support.grid import Grid, counted, learned_actions, show_policy
from .._support.guard import Guard
from .._support.labels import aligned
from .._support.native import SLICE, Struct, ffi, lib, pointer
from ..engine.arrays import declarations
from ..engine.batch import Batch
from ..engine.learner import Learner
from ..engine.shapes import Shapes
from ..engine.single import SingleRun, mask_bytes
from ..engine.starting import group_of
from ..exporting.files import export
from ..problems.keys import hasher_of
from ..problems.learned import Learned
from ..problems.listing import Rows, policy_rows
from ..problems.own_loop import OwnLoop
from ..problems.spaces import Space
from ..settings.options import Settings, documented
from ..settings.rule import Rule
from ..storage.stored import Stored
from .explaining import Explainer
from .state import Training

_NULL = ffi.NULL
_UNUSUAL = (TypeError, ValueError, LookupError, OverflowError)
"""What an argument of an unusual type may raise on the quick way to C."""
_RETRY = lib.QL_BAD_ARGUMENT, lib.QL_NO_ROOM, lib.QL_BUSY
"""After these refusals, a transition is tried again with every check."""
_NOT_ITS_OWN = ("time_limit", "restart_after", "exploring_starts")


def _space(given: object, role: str) -> Space:
    if given is None and role == "observation":
        return Space("any")
    if isinstance(given, numbers.Real):
        return Space("number", checks.integer(f"the number of {role}s", given, 1))
    if isinstance(given, tuple | list):
        return Space("tuple", parts=tuple(_space(each, role) for each in given))
    if not hasattr(given, "sample"):
        mend = f"pass env.{role}_space" if hasattr(given, "step") else "or a tuple of counts"
        raise TypeError(f"{role}s must be a count or a Gymnasium space, got {given!r}: {mend}")
    return Space.of(given, role)


def _unbounded(state: Training) -> Training:
    """An agent's budget only sets the spans of its schedules."""
    state.batch.extend(checks.MAX_COUNT - int(state.batch.progress[0]), 1)
    return state


@documented(
    *_NOT_ITS_OWN, "parameters", "agents", "counterfactual", "discount", "until_stable", "record"
)
class Agent(Stored[Training]):
    """A learner for a loop of your own: call `act`, take the step, and call `update`.

    `observations` and `actions` are counts, tuples of counts, or Gymnasium spaces. With
    `observations=None`, an observation may be anything hashable, or an array, list or dict. The
    settings are `train`'s. `steps` or `episodes` is only the length that you plan, for schedules to
    span. `record=["visits"]` counts its updates. Threads may share an agent: their calls take
    turns.
    """

    kind, codec = "agent", Training

    def __init__(
        self,
        observations: object,
        actions: object,
        algorithm: str | Rule = "q_learning",
        *,
        seed: int | None = None,
        **settings: object,
    ) -> None:
        for name in _NOT_ITS_OWN:
            if settings.get(name) is not None:
                raise ValueError(
                    f"{name} has no meaning for an Agent, since your loop ends the episodes: "
                    "pass truncated=True to update"
                )
        problem = OwnLoop((_space(observations, "observation"), _space(actions, "action")))
        group = group_of(problem, settings | {"algorithm": algorithm})
        self._adopt(_unbounded(Training.new(problem, group, seed, None, 1)))

    @classmethod
    def from_run(cls, state: Training, source: Learner, run: int) -> Agent:
        """For the library's own use: returns an agent that carries on one run of a result."""
        old, seen = source.settings, state.batch.problem
        problem = OwnLoop(seen.numbering, seen.name, seen.grid_of(run))
        settings = replace(
            old,
            restart_after=None,
            exploring_starts=None,
            parameters=None,
            until_stable=None,
            counterfactual=None,
            discount=None,
            policy=None,
            time_limit=problem.episode_cap,
            record=("visits",) if "visits" in (old.record or ()) else None,
            defaults=old.defaults - set(_NOT_ITS_OWN),
        )
        shapes = Shapes(problem, [settings], source.shapes.bins, slots=source.shapes.slots)
        arrays = {"excluded": np.zeros((1, *declarations(shapes)["excluded"].shape), bool)}
        arrays |= {name: array[run : run + 1] for name, array in source.arrays.items()}
        if shapes.sparse:
            arrays["observations"] = keys = np.zeros((1, shapes.slots), object)
            key_of = hasher_of(problem.spaces[0]).key_of
            for slot, each in enumerate(source.states(run)):
                keys[0, slot] = key_of(each)
        batch = Batch(shapes, state.batch.edges, 1, arrays)
        batch.runs["setting"] = 0
        lib.ql_agent_end_episode(SingleRun(batch, 0).c)
        return cls.of(_unbounded(Training(batch, state.seed, None, 1, state.start)))

    def _adopt(self, state: Training) -> None:
        super()._adopt(state)
        self._batch = batch = state.batch
        if batch.problem.has_environment or len(batch) != 1:
            raise ValueError("an agent must have one run, and no environment")
        self._run, self._learner = SingleRun(batch, 0), batch.learner()
        # A usual call takes no lock in Python. Any other call pauses those, and uses `_run`.
        self._quick, self._width = SingleRun(batch, 0), batch.problem.n_actions
        self._c, self._act, self._update = self._quick.c, self._quick.act, self._quick.update
        self._guard = Guard(functools.partial(lib.ql_agent_pause, self._c))
        self._observations, self._actions = batch.problem.numbering
        self._number, self._find = self._quick.quickest_state, self._quick.quick_find
        self._action_number = self._actions.quick_number()
        self._explainer = Explainer(batch)
        self._plain_actions = self._action_number is operator.index

    def _allow_for(self, observation: object) -> None:
        """After one observation that is not hashable, all go a way that is quick for those too."""
        try:
            hash(observation)
        except TypeError:
            self._number = self._quick.quick_state

    def act(self, observation: object, mask: object = None, greedy: bool = False) -> Any:
        """An action, ready for the environment's `step`. `mask` is true for those allowed now.

        Sarsa gives the action that `update` has just bootstrapped from. A `greedy` action is the
        first best one, and changes nothing.
        """
        allowed = _NULL if mask is None else mask_bytes(mask, self._actions)
        try:
            state = self._find(observation) if greedy else self._number(observation)
            action = self._act(self._c, state, allowed, greedy)
        except _UNUSUAL:
            action = lib.QL_BAD_ARGUMENT
        if action < 0:
            with self._guard.reading():
                self._allow_for(observation)
                if action in (lib.QL_BAD_ARGUMENT, lib.QL_BUSY):
                    state = (self._run.find if greedy else self._run.state)(observation)
                    action = self._act(self._run.c, state, allowed, bool(greedy))
                if action < 0:
                    self._run.refuse(action)
        return action if self._plain_actions else self._actions.value(action)

    def update(
        self,
        observation: object,
        action: object,
        reward: Any,
        next_observation: object,
        terminated: object,
        truncated: object = False,
        next_mask: object = None,
        *,
        next_action: object = None,
    ) -> None:
        """Learns from one transition; or, given arrays, from each in turn.

        On termination the target is the reward alone, and on truncation it still bootstraps.
        Sarsa chooses its next action itself, unless `next_action` gives the one that was taken.
        """
        answer = _RETRY[0]
        if next_action is None:
            try:
                answer = self._update(
                    self._c,
                    self._number(observation),
                    self._action_number(action),
                    reward,
                    (self._find if terminated else self._number)(next_observation),
                    terminated,
                    truncated,
                    _NULL if next_mask is None else mask_bytes(next_mask, self._actions),
                    -1,
                )
                if answer >= 0:
                    return
            except _UNUSUAL:
                pass

        with self._guard.reading():
            self._allow_for(observation)
            if answer not in _RETRY:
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

    def explain(
        self,
        observation: object,
        action: object,
        reward: float,
        next_observation: object,
        terminated: object,
        truncated: object = False,
        next_mask: object = None,
        *,
        next_action: object = None,
    ) -> Rows:
        """Does what `update` does with one transition, and returns a row for each value it moved.

        A row has the `state`, `action`, `reward`, `old_value`, `target`, `new_value` and `kind`.
        """
        if np.ndim(reward):
            raise ValueError("explain takes one transition: call it for each in turn")
        mask = None if next_mask is None else [self._actions.allowed(next_mask, "next_mask")]
        columns = observation, action, reward, next_observation, terminated, truncated
        chosen = None if next_action is None else [next_action]
        listed: list[Any] = [*([each] for each in columns), mask, chosen]
        update = functools.partial(self._replay, *listed)
        with self._guard.reading():
            return self._explainer.rows(update, observation, reward)

    def _replay(
        self,
        observations: Any,
        actions: object,
        rewards: object,
        following: object,
        terminated: object,
        truncated: object,
        masks: object,
        next_actions: object,
    ) -> None:
        """Checks every transition before it learns from the first."""
        reward = np.ascontiguousarray(checks.finite("reward", rewards), np.float64)
        if reward.ndim != 1:
            raise ValueError(f"reward must be a number or a list of them, got shape {reward.shape}")
        count = len(reward)

        def numbered(space: Space, name: str, values: object, last: Any = False) -> Any:
            """A sparse state that is only ever an episode's `last` gets no row."""
            if isinstance(values, dict) and space.kind == "dict":
                values = [
                    dict(zip(values, row, strict=True))
                    for row in zip(*values.values(), strict=True)
                ]
            if not hasattr(values, "__len__") or len(values) != count:
                raise ValueError(f"there are {count:,} rewards: give as many of {name}")
            if space is self._observations and self._batch.shapes.coding:
                return np.ascontiguousarray(space.flatten_all(values, name), np.float32)
            if space is self._observations and self._batch.shapes.sparse:
                pairs = zip(cast(Any, values), np.broadcast_to(last, count), strict=True)
                return np.array([0 if ends else self._run.state(s) for s, ends in pairs], np.int32)
            return np.ascontiguousarray(space.numbers(values, name))

        def flags(name: str, values: Any) -> Any:
            return checks.flags(
                name, [values] * count if np.ndim(values) == 0 else values, (count,)
            )

        columns = {
            "state": numbered(self._observations, "observation", observations),
            "action": numbered(self._actions, "action", actions),
            "next": numbered(
                self._observations, "next_observation", following, flags("terminated", terminated)
            ),
            "terminated": flags("terminated", terminated),
            "truncated": flags("truncated", truncated),
        }
        if masks is None:
            self._refuse_missing_masks(columns)
        else:
            if self._actions.parts and isinstance(masks, list | tuple):
                masks = [self._actions.allowed(each, "next_mask") for each in masks]
            masks = columns["next_mask"] = checks.flags("next_mask", masks, (count, self._width))
            if not (masks.any(axis=1) | columns["terminated"]).all():
                raise ValueError("next_mask allows no action: allow one, or terminate")
        if next_actions is not None:
            if self.settings.kind.target != lib.QL_SARSA:
                raise ValueError("next_action applies only to sarsa and its variants: leave it out")
            chosen = columns["next_action"] = numbered(self._actions, "next_action", next_actions)
            if (
                masks is not None
                and not (masks[np.arange(count), chosen] | columns["terminated"]).all()
            ):
                raise ValueError("next_action is masked: change next_action or next_mask")

        if (
            not self._batch.shapes.coding
            and not np.isfinite(self._batch.q[0][columns["state"], columns["action"]]).all()
        ):
            self._run.refuse(lib.QL_BAD_VALUE)
        if not self.settings.kind.discounts and columns["terminated"].any():
            self._run.refuse(lib.QL_MUST_CONTINUE)
        ctype = "float" if self._batch.shapes.coding else "int32_t"
        columns |= {name: pointer(ctype, columns[name]) for name in ("state", "next")}
        log = Struct("ql_log", count=count, reward=reward, **columns)
        log.set(step_cost=self._batch.job.step_cost)
        while log.c.done < count:
            if (answer := lib.ql_agent_replay(self._run.c, log.c, SLICE)) == lib.QL_NO_ROOM:
                self._batch.make_room()
            elif answer < 0:
                self._run.refuse(answer, f"transition {log.c.done:,}: " * (count > 1))

    def _refuse_missing_masks(self, columns: dict[str, Any]) -> None:
        excluded, coding = self._learner.arrays["excluded"], self._batch.shapes.coding
        if excluded.any():
            rows = columns["next"][~columns["terminated"]]
            if coding:  # overlapping tiles keep only the last mask, in their second row
                tiles = coding.rows_of(rows)[:, 0]
                rows = tiles if coding.tilings == 1 else np.ones_like(tiles)
            if excluded[0, rows].any():
                self._run.refuse(lib.QL_NEEDS_MASK)

    @property
    def q(self) -> NDArray[np.float32]:
        """The memory that C trains, as a writable view: a row for each `state`, or each tile.

        A sparse table has a row for each of `states()`, and moves to other memory when it grows.
        """
        return np.asarray(self._batch.q[0, : self._batch.met])

    @q.setter
    def q(self, values: object) -> None:
        self.q[:] = checks.numeric("q", aligned("q", values, *self._batch.shapes.axes))

    @property
    def v(self) -> NDArray[np.float32]:
        """The value of each state's best action, under the mask last seen there."""
        return np.asarray(self._learner.values(0, slice(self._batch.met)).max(axis=1))

    @property
    def policy(self) -> NDArray[np.intp]:
        """The number of each state's first best action, under the mask last seen there."""
        if not (self.q < np.inf).all():
            self._run.refuse(lib.QL_BAD_VALUE)
        return np.asarray(self._learner.values(0, slice(self._batch.met)).argmax(axis=1))

    def greedy_policies(self) -> list[Learned]:
        """For the library's own use."""
        if not (self.q < np.inf).all():
            self._run.refuse(lib.QL_BAD_VALUE)
        return [self._learner.learned(False)]

    def export(self, path: PathLike) -> None:
        """Writes the greedy policy as a C header (`.h`), as `.json` or as `.csv`."""
        with self._guard.reading():
            export(self.greedy_policies()[0], path)

    def state(self, observation: object) -> int:
        """The row of `q` that stands for an observation."""
        return self._learner.state_of(observation, 0)

    def states(self) -> list[Any]:
        """The observation for each row of `q`. In a sparse table, those are the states met."""
        return self._learner.states(0)

    def rows(self, *, all_actions: bool = False) -> Rows:
        """For `pandas.DataFrame`: each state, its greedy action and its value."""
        with self._guard.reading():
            states, policy, q = self.states(), self.policy, self._learner.values(0)
        return policy_rows(
            self._batch.problem, np.arange(len(states)), q, policy, all_actions, states
        )

    def values(self, observation: object) -> NDArray[np.float32]:
        """The value of each action."""
        return np.array(self._learner.sums_at(0, self._learner.rows_of([observation], 0))[0])

    @property
    def visits(self) -> NDArray[np.int64]:
        """How often it has learned from each state and action."""
        if (counts := self._batch.array("counts")) is None:
            raise ValueError('visits were not counted: make the agent with record=["visits"]')
        return np.asarray(counts[0, : self._batch.met].astype(np.int64))

    @property
    def steps(self) -> int:
        """Transitions learned from."""
        return int(self._batch.runs["steps"][0])

    @property
    def episodes(self) -> int:
        """The transitions that were terminated or truncated."""
        return int(self._batch.runs["episodes"][0])

    @property
    def settings(self) -> Settings:
        """What it learns with, the defaults included."""
        return self._batch.settings

    @property
    def seed(self) -> int:
        """The one given, or the one that was drawn."""
        return self._state.seed

    @property
    def grid(self) -> Grid | None:
        return self._batch.problem.grid

    @printable
    def __repr__(self) -> str:
        rows = counted(len(self.q), "tile" if self.settings.tiles else "state")
        size = f"{rows} and {counted(self._width, 'action')}"
        done = f"{counted(self.steps, 'step')} and {counted(self.episodes, 'episode')}"
        text = f"{self.settings.algorithm} agent of {size}, seed {self.seed}, after {done}"
        if self.grid is None or self.settings.sparse:
            return text
        policy = learned_actions(self._learner.values(0), self.settings.initial_q or 0)
        return f"{text}\n{show_policy(self.grid, policy, whole=False)}"
