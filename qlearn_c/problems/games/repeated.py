"""`RepeatedGame`: several agents who choose at the same time, round after round."""

from __future__ import annotations

import copy
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike

from ..._support import checks
from ..._support.console import printable
from ..._support.extras import require
from ..._support.grid import counted
from ..._support.native import Array, Struct, dtype_of, frozen, lib
from ..problem import Problem
from ..spaces import Space
from .rules import Links, Rules
from .terms import Benchmark, Terms

MAX_JOINT_ACTIONS = 2**24
MAX_MEMORY = 26

Arguments = ParamSpec("Arguments")


def check_size(counts: Sequence[int], memory: object) -> int:
    """Returns the number of states."""
    checks.integer("the number of agents", len(counts), 2, lib.QL_MAX_AGENTS)
    for count in counts:
        checks.integer("an agent's number of actions", count, 1, checks.MAX_ACTIONS)
    joint = math.prod(counts)
    states: int = joint ** checks.integer("memory", memory, 0, MAX_MEMORY)
    if states > checks.MAX_STATES or states * max(counts) > checks.MAX_PAIRS:
        raise ValueError(
            f"{joint:,} joint actions with a memory of {memory} make {states:,} states, and a "
            f"table takes {checks.MAX_STATES:,} states and {checks.MAX_PAIRS:,} pairs: use less "
            "memory, or fewer actions or agents"
        )
    checks.integer("the number of joint actions", joint, 1, MAX_JOINT_ACTIONS)
    return states


def _table_of(payoffs: Any) -> Array:
    """Returns (A1, ..., An, n), from that or from a tuple with each agent's own array."""
    table = checks.finite("payoffs", payoffs)
    by_agent = isinstance(payoffs, tuple | list) and table.ndim == len(table) + 1 > 2
    if not by_agent:
        return table
    arrays = all(hasattr(each, "shape") for each in payoffs)
    if table.shape[-1] != table.ndim - 1 or (arrays and isinstance(payoffs, tuple)):
        return np.moveaxis(table, 0, -1)
    if arrays or (isinstance(payoffs, tuple) and isinstance(payoffs[0], list)):
        raise ValueError(
            "these payoffs could be each agent's own matrix, or the rows of one table: give the "
            "former as a tuple of NumPy arrays, and the latter as one array"
        )
    return table


class RepeatedGame(Problem, Rules):
    """A game in normal form, played for ever. Each agent learns by itself.

    Args:
        payoffs: (A1, ..., An, n): for each joint action, what each of the n agents earns. Or
            a tuple with each agent's own NumPy array of shape (A1, ..., An), as Nashpy has them.
        memory: How many of the last joint actions make up a state.
        action_values: For each agent, the number that each action stands for, such as a price.
        nash, monopoly: Each (action values, payoffs): what a gain of 0 and of 1 mean. By default
            the pure Nash equilibrium with the lowest mean payoff, and the joint action with the
            highest.
    """

    path, environment = "game", lib.QL_REPEATED
    never_ends = has_payoffs = True
    time_limit = grid = mask = None
    recipe: Callable[..., RepeatedGame] | None = None
    """For the library's own use: the catalogue's call that made it, for a study to vary."""

    def __init__(
        self,
        payoffs: ArrayLike,
        memory: int = 1,
        *,
        action_values: Sequence[ArrayLike] | None = None,
        nash: object = None,
        monopoly: object = None,
        name: str = "repeated game",
    ) -> None:
        table = _table_of(payoffs)
        if table.ndim < 3 or table.shape[-1] != table.ndim - 1:
            raise ValueError(
                f"payoffs must have shape (A1, ..., An, n) for n ≥ 2 agents, got {table.shape}: "
                "stack each agent's own along a last axis, as np.stack([row, column], axis=-1)"
            )
        self._states = check_size(table.shape[:-1], memory)
        self._payoffs, self._memory = frozen(table.astype(np.float64)), int(memory)
        self.name = str(name)
        self._given = Terms.of(self.action_counts, action_values, nash, monopoly)
        self.action_values = self._given.action_values

    @property
    def payoffs(self) -> Array:
        """(A1, ..., An, n): what each agent earns for each joint action."""
        return self._payoffs.view()

    @property
    def memory(self) -> int:
        """How many joint actions make up a state."""
        return self._memory

    @property
    def action_counts(self) -> tuple[int, ...]:
        """Each agent's number of actions."""
        return tuple(self._payoffs.shape[:-1])

    @property
    def n_agents(self) -> int:
        """The number of agents."""
        return len(self.action_counts)

    @property
    def n_actions(self) -> int:  # type: ignore[override]
        """The most that any agent has."""
        return max(self.action_counts)

    @property
    def n_states(self) -> int:
        """The number of joint actions, to the power of `memory`."""
        return self._states

    @property
    def episode_cap(self) -> int:
        return checks.MAX_COUNT

    @cached_property
    def spaces(self) -> tuple[Space, Space]:  # type: ignore[override]
        """An observation is the last joint action; with more memory, those, oldest first."""

        def joint(when: str) -> Space:
            counts = enumerate(self.action_counts)
            parts = (Space("number", n, label=f"agent {k}'s action {when}") for k, n in counts)
            return Space("tuple", parts=tuple(parts))

        rounds = tuple(joint(f"{counted(ago, 'round')} ago") for ago in range(self.memory, 0, -1))
        seen = rounds[0] if self.memory == 1 else Space("tuple", parts=rounds)
        return seen, Space("number", self.n_actions)

    @property
    def movers(self) -> int:
        return int(lib.QL_TOGETHER)

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        states = np.arange(self.n_states, dtype=np.uint32)
        anywhere = np.array([(0, len(states), True)], dtype_of("struct ql_starts"))
        return {
            "table": Struct("ql_table", starts=anywhere, start_states=states),
            "payoffs": self.payoffs[..., player].astype(np.float32, order="C") + np.float32(0),
            "joint_actions": math.prod(self.action_counts),
            "own_actions": self.action_counts[player],
            "stride": self.strides[player],
        }

    @property
    def rules(self) -> Rules:
        return self

    @property
    def start(self) -> Array:
        return np.full(self.n_states, 1 / self.n_states)

    @property
    def reached(self) -> Array:
        return np.ones(self.n_states, bool)

    @cached_property
    def largest_payoff(self) -> float:
        return float(np.abs(self._payoffs).max())

    def links(self, worlds: Array, joint: Array) -> Links:
        if self.memory == 1:
            return Links(joint)
        return Links((worlds * math.prod(self.action_counts) + joint) % self.n_states)

    def mean_payoffs(self, agent: int, worlds: Array, joint: Array) -> Array:
        return np.asarray(self._payoffs.reshape(-1, self.n_agents)[:, agent][joint])

    def payoffs_against_chance(self, agent: int, observations: int) -> Array:
        own = np.moveaxis(self._payoffs[..., agent], agent, 0)
        return np.array([[math.fsum(each.ravel().tolist()) / each.size for each in own]])

    def _playing(self, joint: Any) -> Benchmark:
        actions = np.unravel_index(joint, self.action_counts)
        values = [each[a] for each, a in zip(self.action_values, actions, strict=True)]
        return Benchmark(np.array(values), self.payoffs[actions])

    @cached_property
    def nash(self) -> Benchmark | None:
        """Its `actions` and `payoffs`, or None if there is no equilibrium in pure strategies."""
        if self._given.nash is not None:
            return self._given.nash
        stable = np.ones(self.action_counts, bool)
        for k, own in enumerate(np.moveaxis(self.payoffs, -1, 0)):
            stable &= own >= own.max(axis=k, keepdims=True) - 1e-12 * np.abs(own).max()
        means = np.where(stable, self.payoffs.mean(axis=-1), np.inf)
        return self._playing(means.argmin()) if stable.any() else None

    @cached_property
    def monopoly(self) -> Benchmark:
        """The `actions` and `payoffs` at which the mean payoff is highest."""
        return self._given.monopoly or self._playing(self.payoffs.mean(axis=-1).argmax())

    @property
    def terms(self) -> Terms:
        return self._given._replace(nash=self.nash, monopoly=self.monopoly)

    def gain(self, payoffs: Array) -> Array:
        """Scales payoffs of shape (..., agents): 0 is Nash's mean payoff, and 1 the monopoly's."""
        return self.terms.gain(payoffs)

    def to_pettingzoo(self, time_limit: int | None = None) -> Any:
        """A parallel environment of PettingZoo's. Without a `time_limit`, it never ends."""
        module = require("qlearn_c.problems.pettingzoo.env", "pettingzoo")
        return module.environment_of(self, time_limit)

    def difference(self, other: object) -> str | None:
        if not isinstance(other, RepeatedGame):
            return "its kind"
        unlike = (
            n
            for n in ("memory", "payoffs")
            if not np.array_equal(getattr(self, n), getattr(other, n))
        )
        return next((f"its {name}" for name in unlike), None)

    @printable
    def __repr__(self) -> str:
        actions = " × ".join(map(str, self.action_counts))
        states = counted(self.n_states, "state")
        return f"{self.name}: {actions} actions, memory {self.memory}, {states}"


def catalogued(make: Callable[Arguments, RepeatedGame]) -> Callable[Arguments, RepeatedGame]:
    """Has each game remember the call that made it."""

    @functools.wraps(make)
    def remembering(*arguments: Arguments.args, **named: Arguments.kwargs) -> RepeatedGame:
        game = make(*arguments, **named)
        given = inspect.signature(make).bind(*arguments, **named).arguments
        game.recipe = functools.partial(remembering, **copy.deepcopy(given))
        return game

    return remembering
