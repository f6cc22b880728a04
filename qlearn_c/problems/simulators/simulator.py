"""`Simulator`: a problem written as two plain functions."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

from ..._support import checks
from ..._support.native import lib
from ..models.mdp import MDP
from ..parameters import checked_parameters
from ..spaces import Space
from .compiled import Compiled
from .layout import Layout
from .program import SimulatorProgram
from .tables import estimated_model, exact_model


class Simulator:
    """A problem given as two plain functions, which Numba compiles and the C loop calls.

    `reset(s, rng)` sets the variables of `s` for a new episode. `step(s, action, rng)` changes
    them, and returns (reward, terminated). `rng` has the method names of NumPy's Generator.

    Args:
        state: What the agent sees, by name: a range for an integer, (low, high) for a float.
        actions: How many. An action is a number from 0.
        hidden: Variables that it does not see: declared alike, or as a starting number or array.
        parameters: Constants by name, read as `s.name`. `train` and `sweep` can set the numbers
            among them, without compiling again.
        mask: `mask(s, action)` says whether an action is allowed; or `mask(s)` flags each one.
        time_limit: Steps after which an episode is truncated.
        players: How many take turns. `s.player` says whose turn it is, and is 0 before `reset`.
            `step` then returns (a tuple with each one's reward, terminated).
        tabulate: False trains on the functions, even where a table could be made of them.
    """

    def __init__(
        self,
        reset: Callable[..., None],
        step: Callable[..., tuple[float, bool]],
        state: Mapping[str, object],
        actions: int,
        *,
        hidden: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
        mask: Callable[..., object] | None = None,
        time_limit: int | None = None,
        players: int = 1,
        name: str = "simulator",
        tabulate: bool = True,
    ) -> None:
        self.name, self._functions = str(name), (reset, step, mask)
        self.tabulate = checks.flag("tabulate", tabulate)
        self.time_limit = (
            None if time_limit is None else checks.integer("time_limit", time_limit, 1)
        )
        self._layout = Layout(
            checks.integer("actions", actions, 1, checks.MAX_ACTIONS),
            mask is not None,
            checks.integer("players", players, 1, lib.QL_MAX_AGENTS),
            state=state,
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

    def __repr__(self) -> str:
        return repr(self._problem())
