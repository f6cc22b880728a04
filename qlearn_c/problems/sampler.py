"""A problem laid out for the engine to sample: `struct ql_model`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._support.native import Array, Struct, dtype_of, lib, pointer
from .outcomes import Outcomes

_ALWAYS = np.iinfo(np.int32).max


def _bounds(first: Array, probability: Array) -> Array:
    bounds = np.empty(len(probability), np.int32)
    lib.ql_lay_bounds(
        pointer("uint32_t", first),
        len(first) - 1,
        pointer("double", probability, int(first[-1])),
        pointer("int32_t", bounds),
    )
    return bounds


def _lay_outcomes(outcomes: Outcomes, actions: int) -> dict[str, Any]:
    packed = np.empty(len(outcomes.reward), dtype_of("struct ql_outcome"))
    packed["next"] = outcomes.next_state * np.int32(actions)
    packed["next"][outcomes.terminated] |= np.uint32(lib.QL_ENDED)
    packed["reward"] = outcomes.reward
    packed["reward"] += np.float32(0)  # -0.0 becomes 0.0, so the sign of a zero never matters
    bounds, counts = _bounds(outcomes.first, outcomes.probability), np.diff(outcomes.first)

    # Where all pairs with a choice have the same odds, a draw picks a slot without a search.
    slots = int(counts.max())
    chancy = counts == slots
    if slots <= lib.QL_MAX_SLOTS and (chancy | (counts == 1)).all():
        odds = bounds[np.repeat(chancy, counts)].reshape(-1, slots)
        if (odds == odds[0]).all():
            if not chancy.all():
                packed = np.repeat(packed, np.repeat(np.where(chancy, 1, slots), counts))
            slot_bounds = odds[0].tolist() + [_ALWAYS] * (lib.QL_MAX_SLOTS - slots)
            return {"outcomes": packed, "slots": slots, "slot_bounds": slot_bounds}
    return {"outcomes": packed, "first": outcomes.first, "bounds": bounds}


def ceiling_of(mask: Array) -> Array:
    """The mask as the engine takes it."""
    return np.where(mask, np.float32(np.inf), np.float32(-np.inf))


def lay_out(
    outcomes: Outcomes, actions: int, start: Array, mask: Array | None, noise: Array | None
) -> Struct:
    starts = np.flatnonzero(start)
    odds = start[starts]
    uneven = (odds != odds[0]).any()
    return Struct(
        "ql_model",
        actions=actions,
        cells=len(outcomes.first) - 1,
        **_lay_outcomes(outcomes, actions),
        noise=None if noise is None else noise.astype(np.float32),
        ceiling=None if mask is None else ceiling_of(mask),
        starts=len(starts),
        start_rows=(starts * actions).astype(np.uint32),
        start_bounds=_bounds(np.array([0, len(odds)], np.uint32), odds) if uneven else None,
    )
