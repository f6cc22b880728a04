"""`Simulator`: a problem written as two plain functions."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.extras import require
from ...compiling.records import State
from ..games.terms import Terms
from ..models.mdp import MDP
from ..parameters import checked_parameters
from ..spaces import Space
from .compiled import Compiled, check_players
from .layout import Layout
from .program import SimulatorProgram
from .tables import estimated_model, exact_model


def _action_counts(actions: Any, players: object, simultaneous: bool) -> tuple[int, ...]:
    if isinstance(actions, range) or not np.ndim(actions):
        count = checks.integer("actions", actions, 1, checks.MAX_ACTIONS)
        return (count,) * check_players(players, simultaneous)
    if any(isinstance(each, str) for each in actions):
        raise TypeError(f"a simulator's actions are numbers from 0: give actions={len(actions)}")
    if len(actions) != check_players(players, simultaneous):
        raise ValueError(
            f"actions lists {len(actions)} counts, and players is {players}: give one number, or "
            "a count for each player"
        )
    return tuple(checks.integer("actions", each, 1, checks.MAX_ACTIONS) for each in actions)


class Simulator:
    """A problem given as two plain functions, which Numba compiles and the C loop calls.

    `reset(s, rng)` sets the variables of `s` for a new episode. `step(s, action, rng)` changes
    them, and returns (reward, terminated). `rng` has the method names of NumPy's Generator.

    Args:
        state: What the agent sees, by name: a range for an integer, (low, high) for a float, and
            a list of ranges, or of such lists, for an array of integers such as a board.
        actions: How many; in a game, also a list with each player's. An action is a number from 0.
        hidden: Variables that it does not see: declared alike, or as a starting number or array.
        parameters: Constants by name, read as `s.name`. `train` and `sweep` can set the numbers
            among them, without compiling again.
        mask: `mask(s, action)` says whether an action is allowed; or `mask(s)` flags each one.
            In a game it may be `mask(s, player, action)`, and must be if players move at once.
        time_limit: Steps after which an episode is truncated.
        players: How many. `step` then returns (a tuple or an array of rewards, terminated). Unless
            they move at once, `s.player` says whose turn it is, and is 0 before `reset`.
        simultaneous: Whether all players move at once. `step` then gets an array of their actions,
            and `state` may be empty.
        private: Variables of which each player has its own and sees only that: `s.stock[player]`.
        action_values: What each action stands for, such as a price: one list, or each player's.
        nash, monopoly: What a gain of 0 and of 1 mean: a payoff per step, a list with each
            player's, or (action values, payoffs). These two and `action_values` may be functions
            of `s`, which then has the parameters alone.
        tabulate: False trains on the functions, even where a table could be made of them.
    """

    def __init__(
        self,
        reset: Callable[..., None],
        step: Callable[..., tuple[Any, bool]],
        state: Mapping[str, object],
        actions: int | Sequence[int],
        *,
        hidden: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        mask: Callable[..., object] | None = None,
        time_limit: int | None = None,
        players: int = 1,
        simultaneous: bool = False,
        private: Mapping[str, object] | None = None,
        action_values: object = None,
        nash: object = None,
        monopoly: object = None,
        name: str = "simulator",
        tabulate: bool = True,
    ) -> None:
        self.name, self._functions = str(name), (reset, step, mask)
        self.tabulate = checks.flag("tabulate", tabulate)
        self.time_limit = (
            None if time_limit is None else checks.integer("time_limit", time_limit, 1)
        )
        simultaneous = checks.flag("simultaneous", simultaneous)
        counts = _action_counts(actions, players, simultaneous)
        self._terms = action_values, nash, monopoly
        if len(counts) == 1 and any(each is not None for each in self._terms):
            raise ValueError("action_values, nash and monopoly are for a game: give players= too")
        self._layout = Layout(
            counts,
            mask is not None,
            simultaneous,
            state=state,
            private={} if private is None else private,
            hidden={} if hidden is None else hidden,
            parameters={} if parameters is None else parameters,
        )
        self._problem()

    def with_parameters(self, **parameters: object) -> Simulator:
        """The same simulator, with other numbers or arrays as its parameters.

        It is compiled again only if an array's shape changes.
        """
        other = copy.copy(self)
        other._layout = self._layout.with_parameters(parameters)
        return other

    def _terms_at(self, parameters: Mapping[str, object]) -> Terms:
        layout = self._layout
        s = State([f for f in layout.fields if f.role == "parameters"], layout.record(parameters))
        return Terms.of(
            layout.counts, *(each(s) if callable(each) else each for each in self._terms)
        )

    def _problem(self, with_trial: bool = False) -> Compiled:
        layout = self._layout
        program = SimulatorProgram(self.name, layout, *self._functions)
        numbers = [f for f in layout.fields if f.role == "parameters" and not f.initial.ndim]
        problem = Compiled(
            self.name,
            (layout.space, Space("number", layout.actions)),
            self.time_limit,
            layout.masked,
            layout.words,
            {each.name: each.initial.item() for each in numbers},
            program.traits(),
            program,
            layout.players,
            self.tabulate,
            simultaneous=layout.simultaneous,
            own_terms=self._terms_at({}),
            terms_at=self._terms_at if any(map(callable, self._terms)) else None,
        )
        if with_trial:
            problem.traits |= program.trial(problem.episode_cap)
        return problem

    def problem(self) -> Compiled:
        """For the library's own use: the simulator as its functions and their globals are now."""
        return self._problem(with_trial=True)

    def to_model(
        self, parameters: Mapping[str, object] | None, samples: int | None, seed: int | None
    ) -> MDP:
        """For the library's own use: does the work of `MDP.from_simulator`."""
        problem = self.problem()
        values = checked_parameters(problem, parameters)
        if samples is None:
            return exact_model(problem, values, whole_rewards=True)
        return estimated_model(problem, values, samples, seed)

    def to_gymnasium(self) -> Any:
        """A Gymnasium environment that runs the same functions uncompiled, for a debugger."""
        return self._problem().to_gymnasium()

    def to_pettingzoo(self, time_limit: int | None = None) -> Any:
        """The same for a game: an AEC environment, or a parallel one if all move at once."""
        module = require("qlearn_c.problems.pettingzoo.env", "pettingzoo")
        return module.environment_of(self._problem(), time_limit)

    def __repr__(self) -> str:
        return repr(self._problem())
