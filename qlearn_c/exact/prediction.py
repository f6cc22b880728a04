"""The exact values of a given policy."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.native import Array
from .._support.progress import silently
from ..problems.conversion import as_mdp
from ..problems.mdp import MDP
from ..problems.outcomes import tabulate
from ..problems.policies import read_policy
from ..problems.spaces import Space
from .solving import optimum


def reward_process(mdp: MDP, shares: Array, start: Array, terminal: Array) -> MDP:
    """The problem with one action, which is to follow the policy."""
    first, probability, *columns = mdp.outcomes
    shares = np.broadcast_to(shares, (mdp.n_states, mdp.n_actions))
    pair = np.repeat(np.arange(shares.size), np.diff(first))
    columns = [probability * shares.ravel()[pair], *columns]
    outcomes = tabulate(pair // mdp.n_actions, columns, terminal, np.ones((mdp.n_states, 1), bool))
    spaces = mdp.spaces and (mdp.spaces[0], Space("number"))
    return MDP(outcomes, 1, start, name=mdp.name, spaces=spaces)


def visited_values(mdp: MDP, shares: Array, gamma: float, start: Array) -> Array:
    """The values of the states in which the policy comes to act, and NaN elsewhere."""
    facts = reward_process(mdp, shares, start, np.zeros(mdp.n_states, bool)).structure
    left_out = ~facts.reached | facts.terminal
    values = optimum(reward_process(mdp, shares, start, left_out), gamma, silently).v
    return np.where(left_out, np.nan, values)


def policy_values(mdp: Any, policy: Any, gamma: float = 0.99) -> NDArray[np.float64]:
    """Each state's expected discounted return under the policy: `predict`'s exact answer.

    `policy` is as for `predict`. The time limit plays no part, and the precision is `solve`'s.
    """
    problem, gamma = as_mdp(mdp), checks.real("gamma", gamma, 0, 1)
    shares, nowhere = read_policy(policy, problem), np.zeros(problem.n_states, bool)
    return optimum(reward_process(problem, shares, problem.start, nowhere), gamma, silently).v
