"""What `solve` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.console import printable
from .._support.files import PathLike
from .._support.intervals import Estimate
from .._support.native import Array
from ..exporting.files import export
from ..problems.learned import Learned
from ..problems.listing import SHOWN, Rows, html_table, listed_states, policy_rows, policy_text
from ..problems.models.mdp import MDP
from .worth import Worth


class Iteration(NamedTuple):
    """The values after one sweep of value iteration, or one evaluation of policy iteration."""

    v: NDArray[np.float64]
    """(states,)"""
    policy: NDArray[np.intp]
    """(states,): the actions that have those values."""


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """What `solve` returns: the optimal values and policy, in float64.

    With a `horizon`, `v` and `policy` have a first axis of steps, and `q` is that of step 0.
    """

    mdp: MDP
    """The model that was solved."""
    gamma: float
    """The discount factor."""
    q: NDArray[np.float64]
    """(states, actions), with -inf for masked actions."""
    v: NDArray[np.float64]
    """(states,): the optimal state values."""
    policy: NDArray[np.intp]
    """(states,): an optimal action for each."""
    average_reward: float | None = None
    """The best from the start, if that was asked for. `q` and `v` are then differential."""
    horizon: int | None = None
    """The number of steps that it was solved for, if that is finite."""
    iterations: list[Iteration] | None = None
    """With `record`, the values and the policy after each iteration."""
    assess: Callable[[], Worth] | None = None
    """For the library's own use: estimates the policy's worth, if the model is from a log."""

    @cached_property
    def worth(self) -> Worth | None:
        """For the library's own use."""
        return None if self.assess is None else self.assess()

    @property
    def held_out(self) -> Estimate | None:
        """For a log: the policy's worth, estimated on steps that it was not fitted to."""
        return None if self.worth is None else self.worth.held_out

    @property
    def logged(self) -> Estimate | None:
        """For a log: the worth of the logged behaviour, on the same measure."""
        return None if self.worth is None else self.worth.logged

    @property
    def value(self) -> float:
        """The optimal value at the start; or the average reward, if that was asked for.

        For a log it is only the fitted model's: see `held_out`.
        """
        if self.average_reward is not None:
            return self.average_reward
        return float(self.mdp.start @ (self.v[0] if self.horizon else self.v))

    def at_step(self, step: int | None) -> tuple[Array, Array]:
        """Returns the action values and the policy. With a horizon, `step` counts from 0."""
        if self.horizon is None:
            return self.q, self.policy
        if step is None:
            raise ValueError("with a horizon, the best action depends on the step: give step=")
        step = checks.integer("step", step, 0, self.horizon - 1)
        q, facts = np.empty_like(self.q), self.mdp.structure
        later = self.v[step + 1] if step + 1 < self.horizon else np.zeros(len(q))
        self.mdp.graph.back_up(facts.allowed_reward, self.gamma, later, q)
        return q, self.policy[step]

    def act(self, observation: object, step: int | None = None) -> Any:
        """An optimal action, by its label or in the environment's own form.

        With a horizon, `step` is the number of steps taken so far.
        """
        states, actions = self.mdp.numbering
        self.mdp.check_known(state := states.number(observation, "a state"))
        if self.horizon is not None and step is not None:
            return actions.value(
                int(self.policy[checks.integer("step", step, 0, self.horizon - 1), state])
            )
        return actions.value(int(self.at_step(step)[1][state]))

    def rows(self, *, all_actions: bool = False, step: int | None = None) -> Rows:
        """For `pandas.DataFrame`: each state that is not terminal, its action and its value.

        With a horizon, they are those of one `step`, or else of each in turn.
        """
        if self.horizon is None or step is not None:
            return policy_rows(self.mdp, listed_states(self.mdp), *self.at_step(step), all_actions)
        each = ((k, self.rows(all_actions=all_actions, step=k)) for k in range(self.horizon))
        return [{"step": k, **row} for k, rows in each for row in rows]

    def greedy_policies(self) -> list[Learned]:
        """For the library's own use."""
        actions, unknown = np.atleast_2d(self.policy), self.mdp.unknown
        own = Learned(
            self.mdp, self.q[None], actions=actions, horizon=self.horizon, unknown=unknown
        )
        return [own]

    def export(self, path: PathLike) -> None:
        """Writes the policy as a C header (`.h`), as `.json` or as `.csv`."""
        export(self.greedy_policies()[0], path)

    def _lines(self) -> list[str]:
        span = f" over {self.horizon:,} steps" if self.horizon else ""
        found = f"{span} at gamma {self.gamma:g}: value {self.value:.6g} at the start"
        if self.average_reward is not None:
            found = f": average reward {self.average_reward:.6g}"
        first = ["policy of step 0:"] * bool(self.horizon)
        if self.worth is not None:
            aim = (
                "the average reward" if self.average_reward is not None else f"gamma {self.gamma:g}"
            )
            solved = f"policy for {self.mdp.name}{span}, solved for {aim}"
            return [*self.worth.lines(), solved, *self.mdp.notes, *first]
        found += " of the fitted model" * (self.mdp.counts is not None)
        return [f"optimum of {self.mdp.name}{found}", *self.mdp.notes, *first]

    @printable
    def __repr__(self) -> str:
        return "\n".join([*self._lines(), policy_text(self.mdp, self.at_step(0)[1])])

    def _repr_html_(self) -> str | None:
        if not (self.mdp.labelled or self.mdp.enumerated):
            return None
        states = listed_states(self.mdp)
        rows = policy_rows(self.mdp, states[:SHOWN], *self.at_step(0), False)
        return html_table(self._lines(), rows, len(states) > SHOWN)
