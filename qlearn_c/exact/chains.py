"""The long-run reward of a policy on a small problem that never ends, however slowly it mixes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .._support.native import Array
from ..problems.mdp import MDP


def _roots(leads: Array, order: Iterable[int]) -> list[int]:
    """Those states, in order, that cannot reach an earlier one of them."""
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
    """Each reached state's average reward and differential value.

    `policy` is actions or probabilities. It may have several recurrent classes.
    """
    outcomes, facts = mdp.outcomes, mdp.structure
    shares = policy if policy.ndim == 2 else policy[:, None] == np.arange(mdp.n_actions)
    pair = np.repeat(np.arange(shares.size), np.diff(outcomes.first))
    states, place = np.flatnonzero(facts.reached), facts.reached.cumsum() - 1
    used, system = facts.usable.ravel()[pair], np.zeros((len(states), len(states)))
    at = place[pair[used] // mdp.n_actions], place[outcomes.next_state[used]]
    np.subtract.at(system, at, (outcomes.probability * shares.ravel()[pair])[used])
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
    found = np.linalg.solve(system, (facts.reward * shares).sum(axis=1)[states])
    gain, bias = np.zeros((2, mdp.n_states))
    gain[states], found[recurrent] = absorption @ found[recurrent], 0
    bias[states] = found
    return gain, bias
