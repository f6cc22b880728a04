"""The Markov chain that a policy makes of a problem, and its long-run reward."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .._support.native import Array
from ..problems.models.mdp import MDP
from ..problems.outcomes import tabulate
from ..problems.spaces import Space


def reward_process(mdp: MDP, policy: Array, start: Array, terminal: Array) -> MDP:
    """Returns the problem with one action, which is to follow the policy's probabilities."""
    first, probability, *columns = mdp.outcomes
    policy = np.broadcast_to(policy, (mdp.n_states, mdp.n_actions))
    pair = np.repeat(np.arange(policy.size), np.diff(first))
    columns = [probability * policy.ravel()[pair], *columns]
    outcomes = tabulate(pair // mdp.n_actions, columns, terminal, np.ones((mdp.n_states, 1), bool))
    spaces = mdp.spaces and (mdp.spaces[0], Space("number"))
    return MDP(outcomes, 1, start, name=mdp.name, spaces=spaces)


def _roots(leads: Array, order: Iterable[int]) -> list[int]:
    """Returns those states, in order, that cannot reach an earlier one of them."""
    found, seen = [], np.zeros(len(leads), bool)
    for state in order:
        if not seen[state]:
            found.append(state)
            frontier = np.array([state])
            while len(frontier):
                seen[frontier] = True
                frontier = np.flatnonzero(leads[:, frontier].any(axis=1) & ~seen)
    return found


def gain_and_bias(mdp: MDP, policy: Array) -> tuple[Array, Array]:
    """Returns each reached state's average reward and differential value, on a small problem.

    `policy` is actions or probabilities. It may mix slowly, or have several recurrent classes.
    """
    chances = policy if policy.ndim == 2 else policy[:, None] == np.arange(mdp.n_actions)
    chain = reward_process(mdp, chances, mdp.start, np.zeros(mdp.n_states, bool))
    outcomes, reached = chain.outcomes, mdp.structure.reached
    states, place = np.flatnonzero(reached), reached.cumsum() - 1
    source = np.repeat(np.arange(mdp.n_states), np.diff(outcomes.first))
    used, system = reached[source], np.zeros((len(states), len(states)))
    at = place[source[used]], place[outcomes.next_state[used]]
    np.subtract.at(system, at, outcomes.probability[used])
    np.fill_diagonal(system, 0)
    np.fill_diagonal(system, -system.sum(axis=1))  # I − P, where 1 − p would lose digits

    # The second pass keeps one state of each recurrent class.
    leads = system < 0
    recurrent = _roots(leads, reversed(_roots(leads, range(len(states)))))
    held, ends = system.copy(), np.eye(len(states))[:, recurrent]
    held[recurrent] = ends.T
    absorption = np.linalg.solve(held, ends)
    absorption /= absorption.sum(axis=1, keepdims=True)
    system[:, recurrent] = absorption  # their biases are 0, so their columns serve for the gains
    found = np.linalg.solve(system, (mdp.structure.reward * chances).sum(axis=1)[states])
    gain, bias = np.zeros((2, mdp.n_states))
    gain[states], found[recurrent] = absorption @ found[recurrent], 0
    bias[states] = found
    return gain, bias
