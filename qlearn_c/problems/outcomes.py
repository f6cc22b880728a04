"""The sparse table of what each action can lead to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.native import Array, frozen

SUM_TOLERANCE = 1.5e-6
_ROUNDING = 1e-13
"""Sums this near to 1 are left alone, so that checking a checked table changes no bit."""


class Outcomes(NamedTuple):
    """Pair p = state × actions + action has the outcomes from first[p] up to first[p + 1]."""

    first: Array
    probability: Array
    next_state: Array
    reward: Array
    terminated: Array

    def expected(self, values: Array, actions: int) -> Array:
        """The expectation of something given by outcome, as (states, actions)."""
        return np.add.reduceat(self.probability * values, self.first[:-1]).reshape(-1, actions)


def terminal_flags(terminal: object, states: int) -> Array:
    """Returns a flag for each state, from None, a list of states, or such flags."""
    if isinstance(terminal, set | frozenset):
        terminal = list(terminal)
    given = checks.numeric("terminal", [] if terminal is None else terminal)
    if given.dtype.kind == "b":
        return checks.flags("terminal", given, (states,))
    listed = checks.indices("terminal", given, states).ravel()
    if len(listed) == states > 1 and listed.max() <= 1:
        raise ValueError("terminal looks like flags: give them as booleans, or list the states")
    flags = np.zeros(states, bool)
    flags[listed] = True
    return flags


def tabulate(pair: Array, columns: list[Array], terminal: Array, mask: Array) -> Outcomes:
    """Groups loose outcomes by pair. `columns` are those of `Outcomes` after `first`.

    Entering a terminal state terminates. Whatever was given for a terminal state's own pairs,
    or for masked ones, gives way to staying in place for nothing.
    """
    actions = mask.shape[1]
    unused = (terminal[:, None] | ~mask).ravel()
    keep = ~unused[pair] & (columns[0] != 0)
    idle = np.flatnonzero(unused)
    fillers: list[object] = [
        np.ones(len(idle)),
        idle // actions,
        np.zeros(len(idle)),
        terminal[idle // actions],
    ]

    pair = np.concatenate([pair[keep], idle])
    order = np.argsort(pair, kind="stable")
    next_state: Array
    probability, next_state, reward, terminated = (
        np.concatenate([column[keep], filler])[order]
        for column, filler in zip(columns, fillers, strict=True)
    )
    first = np.concatenate([[0], np.bincount(pair, minlength=mask.size).cumsum()])
    return Outcomes(first, probability, next_state, reward, terminated | terminal[next_state])


def checked(outcomes: Outcomes, actions: int, spaces: Any = None) -> Outcomes:
    """A frozen copy that C can trust, with each pair's probabilities scaled to sum to 1."""
    first, probability, next_state, reward, terminated = (
        checks.numeric(name, column) for name, column in outcomes._asdict().items()
    )
    states, spare = divmod(first.size - 1, actions)
    checks.problem_size(states, actions, probability.size)
    first = checks.indices("first", first, probability.size + 1)
    shapes = {column.shape for column in (probability, next_state, reward, terminated)}
    if spare or first.ndim != 1 or first[0] != 0 or shapes != {(first[-1],)}:
        raise ValueError("the outcomes' arrays do not fit each other")
    if spaces is not None and tuple(space.size for space in spaces) != (states, actions):
        raise ValueError("the spaces must have a value for each state and each action")

    def pair_name(pair: int) -> str:
        state, action = divmod(pair, actions)
        if spaces is not None:
            state, action = spaces[0].value(state), spaces[1].value(action)
        return f"state {state!r}, action {action!r}"

    def refuse(bad: Array, values: Array, what: str, mend: str) -> None:
        if (at := checks.first_where(bad)) is not None:
            pair = int(np.searchsorted(first, at[0], side="right")) - 1
            raise ValueError(f"{pair_name(pair)} has {what} of {values[at]}: {mend}")

    counts = np.diff(first)
    if (empty := checks.first_where(counts <= 0)) is not None:
        raise ValueError(
            f"{pair_name(empty[0])} has no outcome, so its probabilities sum to 0: "
            "give it one, mask the action, or make the state terminal"
        )
    refuse(~((probability > 0) & (probability < 2)), probability, "a probability", "use 0 to 1")
    refuse(
        np.isneginf(reward),
        reward,
        "a reward",
        "to forbid an action, give mask=, an (S, A) array that is false there, such as "
        "mask=np.isfinite(R) for an R of that shape",
    )
    refuse(~checks.fits_float32(reward), reward, "a reward", "use finite ones, below 3e38")

    probability = probability.astype(np.float64, copy=False)
    sums = np.add.reduceat(probability, first[:-1])
    miss = np.abs(sums - 1)
    if (off := checks.first_where(miss > SUM_TOLERANCE)) is not None:
        raise ValueError(
            f"the probabilities of {pair_name(off[0])} sum to {sums[off]:.9g}: make them sum to 1"
        )
    if miss.max() > _ROUNDING:
        probability = probability / np.repeat(np.where(miss > _ROUNDING, sums, 1), counts)
    del sums, miss, counts

    return Outcomes(
        frozen(first.view(np.uint32)),
        frozen(probability),
        frozen(checks.indices("next states", next_state, states)),
        frozen(reward.astype(np.float64, copy=False)),
        frozen(checks.flags("terminated", terminated, terminated.shape)),
    )


def start_distribution(start: object, states: int) -> Array:
    """Returns the start distribution, from one state, or a probability or flag for each."""
    given = checks.numeric("start", start)
    if given.ndim == 0:
        given = np.arange(states) == checks.integer("start", given.item(), 0, states - 1)
    if given.shape != (states,):
        raise ValueError(
            f"start must be one state, or {states} probabilities or booleans, "
            f"got shape {given.shape}"
        )
    shares = checks.finite("start", given).astype(np.float64)
    if given.dtype.kind == "b":
        if not given.any():
            raise ValueError("there is no state to start in: at least one must not be terminal")
        shares /= shares.sum()
    total = shares.sum()
    if shares.min() < 0 or abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(
            f"start's probabilities must be 0 or more and sum to 1, but sum to {total:.9g} "
            f"with a least of {shares.min():g}"
        )
    return frozen(shares / total if abs(total - 1) > _ROUNDING else shares)
