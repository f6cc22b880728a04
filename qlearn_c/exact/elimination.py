"""The exact values of a small Markov chain, however slowly it ends."""

from __future__ import annotations

import numpy as np

from .._support.native import Array

MAX_STATES = 2500


def eliminate(weights: Array, leak: Array, constant: Array) -> Array:
    """Solves v = constant + weights @ v, where each row of weights sums to 1 - leak.

    States are removed one by one in the manner of Grassmann, Taksar and Heyman. No probability
    is ever subtracted from 1, so tiny leaks keep their digits. Overwrites its arguments.
    """
    for k in reversed(range(len(leak))):
        row = weights[k, :k]
        leaving = leak[k] + row.sum()
        row /= leaving
        leak[k] /= leaving
        constant[k] /= leaving
        into = np.flatnonzero(weights[:k, k])
        share = weights[into, k]
        weights[into, :k] += share[:, None] * row
        leak[into] += share * leak[k]
        constant[into] += share * constant[k]
    for k in range(len(leak)):
        constant[k] += (weights[k, :k] * constant[:k]).sum()
    return constant
