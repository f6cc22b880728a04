"""The exact values of a given policy."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.native import Array
from .._support.progress import silently
from ..problems.conversion import as_mdp
from ..problems.models.mdp import MDP
from ..problems.policies import read_policy
from .chains import reward_process
from .optimum import optimum


def visited_values(mdp: MDP, chances: Array, gamma: float, start: Array) -> Array:
    """The values of the states in which the policy comes to act, and NaN elsewhere."""
    facts = reward_process(mdp, chances, start, np.zeros(mdp.n_states, bool)).structure
    left_out = ~facts.reached | facts.terminal
    values = optimum(reward_process(mdp, chances, start, left_out), gamma, silently).v
    return np.where(left_out, np.nan, values)


def policy_values(mdp: object, policy: object, gamma: float = 0.99) -> NDArray[np.float64]:
    """Each state's expected discounted return under the policy: `predict`'s exact answer.

    `policy` is as for `predict`. The time limit plays no part, and the precision is `solve`'s.
    """
    problem, gamma = as_mdp(mdp), checks.real("gamma", gamma, 0, 1)
    chances, nowhere = read_policy(policy, problem), np.zeros(problem.n_states, bool)
    return optimum(reward_process(problem, chances, problem.start, nowhere), gamma, silently).v
