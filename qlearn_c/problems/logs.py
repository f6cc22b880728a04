"""The maximum-likelihood model of logged steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.grid import counted
from .._support.native import Array
from .arrays import arguments_of, terminal_states
from .columns import read_columns
from .numbering import (
    MISSING,
    Coded,
    coded,
    flags_of,
    numbered,
    reals_of,
    refuse_other_spellings,
)
from .spaces import Space
from .transitions import sized

THIN = 10
"""A pair that was seen fewer times than this is counted in the summary."""
_ORDER = ("state", "action", "reward", "next_state", "terminated", "truncated")
_FORM = "(state, action, reward, next_state), with or without terminated"


class _Steps:
    """The rows that have all that is needed."""

    def __init__(self, log: Any, names: Mapping[str, Any] | None) -> None:
        found, others = read_columns(log, _ORDER, 4, _FORM, names)
        if missing := [each for each in _ORDER[:4] if each not in found]:
            raise ValueError(
                f"the log has no {missing[0]} among its other columns, {others}: say which it is, "
                f"with columns={{{missing[0]!r}: ...}}"
            )
        reward = reals_of("reward", found["reward"])
        state, action, following = (coded(n, found[n]) for n in ("state", "action", "next_state"))
        flags = {
            n: flags_of(n, found[n]) for n in ("terminated", "done", "truncated") if n in found
        }
        truncated = flags.get("truncated", 0) == 1
        ends = flags.get("terminated", flags.get("done", np.zeros(len(reward), np.int8)))
        if "terminated" not in flags:  # the old Gym's `done` is also set by a time limit
            ends = np.where(truncated, np.int8(0), ends)

        kept = (state.codes != MISSING) & (action.codes != MISSING) & ~np.isnan(reward)
        nowhere = (following.codes == MISSING) & (ends != 1)
        self.knows_ends = bool(flags.keys() & {"terminated", "done"})
        if not self.knows_ends and (at := checks.first_where(kept & nowhere)) is not None:
            raise ValueError(
                f"row {at[0]} has no next_state, which may or may not end an episode: add the "
                "column terminated, or drop such rows"
            )
        kept &= ~nowhere & (ends != MISSING)
        if not kept.any():
            raise ValueError(f"every row of the log lacks a value: each needs {_FORM}")
        if (at := checks.first_where(kept & ~checks.fits_float32(reward))) is not None:
            raise ValueError(
                f"row {at[0]} has a reward of {reward[at]}: use finite ones, below 3e38"
            )

        self.unused, self.dropped = others or [], int((~kept).sum())
        rows: Any = kept if self.dropped else slice(None)
        self.state, self.action, self.following = (
            Coded(each.codes[rows], each.values) for each in (state, action, following)
        )
        self.reward, self.terminated = reward[rows], ends[rows] == 1
        self.over = ((ends == 1) | truncated)[rows]


def _some(space: Space, which: Array) -> str:
    shown = [repr(space.value(int(each))) for each in np.flatnonzero(which)[:4]]
    return ", ".join(shown[:3] + ["…"] * (len(shown) > 3))


def _notes(
    steps: _Steps, states: Space, counts: Array, mask: Array, dead_ends: Array, into_them: int
) -> Iterator[str]:
    open_states = mask.any(axis=1)
    yield (
        f"The model is from {counted(len(steps.reward), 'logged step')}, and its values are "
        "estimates."
    )
    if steps.dropped:
        yield f"Dropped for a missing value: {counted(steps.dropped, 'row')}."
    if unseen := int((counts[open_states] == 0).sum()):
        yield f"Never seen, and so masked: {counted(unseen, 'state-action pair')}."
    if rare := int(((counts > 0) & ~mask)[open_states].sum()):
        yield f"Masked by min_count: {counted(rare, 'pair')}."
    if thin := int((mask & (counts < THIN)).sum()):
        yield (
            f"Seen fewer than {THIN} times: {thin:,} of {counted(int(mask.sum()), 'pair')}. Luck "
            "can make those look best; min_count masks them."
        )
    if dead_ends.any():
        yield (
            f"Seen only as a next state, and so taken as terminal with the value 0: "
            f"{counted(int(dead_ends.sum()), 'state')} ({_some(states, dead_ends)}), "
            f"in {counted(into_them, 'row')}."
        )
    if steps.unused and not steps.knows_ends:
        yield f"No column was taken for terminated. Not used: {str(steps.unused[:8])[1:-1]}."


def read_log(
    log: Any,
    names: Mapping[str, Any] | None,
    n_states: int | None,
    n_actions: int | None,
    terminal: Any,
    start: Any,
    min_count: int,
) -> dict[str, Any]:
    """`MDP`'s arguments."""
    min_count, steps = checks.integer("min_count", min_count, 1), _Steps(log, names)
    # Small whole numbers stand for themselves. Others, such as ids, would leave a table empty.
    both = [steps.state, steps.following]
    states, (state, following) = (
        sized("states", both, n_states, checks.MAX_STATES)
        if n_states is not None
        else numbered(both, 1000 + 10 * len(steps.state.values))
    )
    actions, (action,) = (
        sized("actions", [steps.action], n_actions, checks.MAX_ACTIONS)
        if n_actions is not None
        else numbered([steps.action], 32 + 2 * len(steps.action.values))
    )
    checks.problem_size(states.size, actions.size)
    following = np.where(following == MISSING, state, following)

    axes, shape = (states.axis("state"), actions.axis("action")), (states.size, actions.size)
    pair = state.astype(np.int64) * actions.size + action
    counts = np.bincount(pair, minlength=states.size * actions.size).reshape(shape)
    terminal, has_rows = terminal_states(terminal, axes, states.size), counts.any(axis=1)
    entered = np.bincount(following[~steps.terminated], minlength=states.size)
    dead_ends = (entered > 0) & ~has_rows & ~terminal
    refuse_other_spellings(states, ~dead_ends)
    terminal = terminal | ~has_rows
    # A state keeps its most seen action in any case.
    mask = (counts >= np.clip(counts.max(axis=1, keepdims=True), 1, min_count)) & ~terminal[:, None]

    if start is None:  # wherever a row does not follow on from the one before
        begins = np.append(
            True, steps.over[:-1] | (following[:-1] != state[1:]) | terminal[state[:-1]]
        )
        firsts = np.bincount(state[begins], minlength=states.size) * ~terminal
        start = firsts / firsts.sum() if firsts.any() else None

    keys = (pair * states.size + following) * 2 + steps.terminated
    del pair, state, action, following
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    distinct, times = keys[first], np.diff(first, append=len(keys))
    rewards = np.add.reduceat(steps.reward[order], first) / times
    pairs, successors = np.divmod(distinct // 2, states.size)
    columns = [times / counts.ravel()[pairs], successors, rewards, distinct % 2 == 1]
    return arguments_of(pairs, columns, terminal, axes, start, mask, None) | {
        "spaces": (states, actions) if "label" in (states.kind, actions.kind) else None,
        "counts": counts,
        "notes": tuple(_notes(steps, states, counts, mask, dead_ends, entered[dead_ends].sum())),
    }
