"""A problem from a list of its transitions, with their probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array
from .arrays import arguments_of, terminal_states
from .columns import is_index, read_columns
from .numbering import (
    MISSING,
    flags_of,
    labels_of,
    numbers_in,
    reals_of,
    refuse_other_spellings,
    space_of,
)

_ORDER = ("state", "action", "probability", "next_state", "reward", "terminated")
_FORM = "(state, action, probability, next_state, reward), with or without terminated"
_LOG = (
    "these look like logged steps (state, action, reward, next_state, done), and a model needs "
    f"each outcome's probability: write them as {_FORM}, or use MDP.from_log"
)


def _columns(transitions: object) -> tuple[dict[str, object], bool]:
    """And whether they were known by position."""
    found, others, *_ = read_columns(transitions, _ORDER, 5, _FORM)
    if "done" in found and found.setdefault("terminated", found["done"]) is not found["done"]:
        raise ValueError("the columns done and terminated both mean terminated: keep one")
    if missing := [each for each in _ORDER[:5] if each not in found]:
        if missing == ["probability"]:
            raise ValueError(_LOG)
        raise ValueError(
            f"the transitions have no {missing[0]} among {[*found, *(others or ())]}: name them "
            f"{_FORM}, or give plain rows in that order"
        )
    unknown = (name for name in others or () if not is_index(name))
    if "terminated" not in found and (spare := next(unknown, None)) is not None:
        raise ValueError(f"the transitions' {spare!r} is unknown: name it terminated, or drop it")
    if others is None and {bool, np.bool_} & set(map(type, found["reward"])):
        raise ValueError(_LOG)
    return found, others is None


def _is_log(pair: Array, probability: Array, reward: Array, terminated: Array) -> bool:
    """Whether the rewards could be flags, while the probabilities could not be probabilities."""
    whole = (probability == np.round(probability)).all()
    if terminated.any() or not np.isin(reward, (0, 1)).all():
        return False
    if not whole and 0 <= probability.min() <= probability.max() <= 1:
        return False
    sums = np.bincount(np.unique(pair, return_inverse=True)[1], probability)
    return bool(np.mean(np.abs(sums - 1) > 0.05) >= 0.5)


def read_transitions(
    transitions: object,
    n_states: int | None,
    n_actions: int | None,
    terminal: object,
    start: object,
    mask: object,
    noise: object = None,
    exact_labels: bool = False,
) -> dict[str, Any]:
    found, positional = _columns(transitions)
    probability, reward = (reals_of(name, found[name]) for name in ("probability", "reward"))
    flags = flags_of("terminated", found.get("terminated", np.zeros(len(reward), bool)))
    labels = dict(
        zip(("state", "action", "next_state"), labels_of(found, exact_labels), strict=True)
    )
    for name, codes in ({"terminated": flags} | {n: c.codes for n, c in labels.items()}).items():
        if (at := checks.first_where(codes == MISSING)) is not None:
            raise ValueError(f"transition {at[0]} has no {name}: fill it in, or drop the row")
    states = space_of("state", [labels["state"], labels["next_state"]], n_states, checks.MAX_STATES)
    actions = space_of("action", [labels["action"]], n_actions, checks.MAX_ACTIONS)
    if not exact_labels:
        refuse_other_spellings("state", states)
        refuse_other_spellings("action", actions)
    state, following = (numbers_in(states, labels[name]) for name in ("state", "next_state"))
    action = numbers_in(actions, labels["action"])
    checks.problem_size(states.size, actions.size, len(reward))
    pair, terminated = state.astype(np.int64) * actions.size + action, flags == 1
    if positional and _is_log(pair, probability, reward, terminated):
        raise ValueError(_LOG)

    # A state that no episode ever stands in needs no moves of its own.
    axes, has_rows = (states.axis("state"), actions.axis("action")), np.zeros(states.size, bool)
    has_rows[state] = True
    needed, terminal = has_rows.copy(), terminal_states(terminal, axes, states.size)
    needed[following[~terminated & (probability != 0)]] = True
    spaces = (states, actions) if "label" in (states.kind, actions.kind) else None
    if spaces and mask is None:  # named actions often belong to some states alone
        mask = np.bincount(pair, minlength=states.size * actions.size).reshape(states.size, -1) > 0
        if (at := checks.first_where(needed & ~has_rows & ~terminal)) is not None:
            raise ValueError(
                f"state {states.value(at[0])!r} has no transitions: give it some, or name it in "
                "terminal"
            )
    columns = [probability, following, reward, terminated]
    given = arguments_of(pair, columns, terminal | ~needed, axes, start, mask, noise)
    return given | {"spaces": spaces}
