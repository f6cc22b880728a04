"""A problem laid out for the engine to sample: `struct ql_table`."""

from __future__ import annotations

import numpy as np

from ..._support.native import Array, Struct, dtype_of, lib, padded, pointer
from ..outcomes import Outcomes

_LARGE = 2**20
"""Bytes of guides from which it pays to fetch them ahead."""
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


def lay_outcomes(outcomes: Outcomes) -> dict[str, object]:
    packed = np.empty(len(outcomes.reward), dtype_of("struct ql_outcome"))
    packed["next"] = outcomes.next_state
    packed["next"][outcomes.terminated] |= np.uint32(lib.QL_TERMINATED)
    packed["reward"] = outcomes.reward
    packed["reward"] += np.float32(0)  # -0.0 becomes 0.0, so the sign of a zero never matters
    bounds, counts = _bounds(outcomes.first, outcomes.probability), np.diff(outcomes.first)

    # Where all pairs with a choice have the same probabilities, a draw needs no search.
    most = int(counts.max())
    widest = counts == most
    if most <= lib.QL_MAX_SHARED and (widest | (counts == 1)).all():
        shared = bounds[np.repeat(widest, counts)].reshape(-1, most)
        if (shared == shared[0]).all():
            if not widest.all():
                packed = np.repeat(packed, np.repeat(np.where(widest, 1, most), counts))
            shared_bounds = shared[0].tolist() + [_ALWAYS] * (lib.QL_MAX_SHARED - most)
            return {"outcomes": packed, "shared": most, "shared_bounds": shared_bounds}

    # A guide settles four outcomes. Past that, a pair gets about one for each that it has.
    bits = 0 if most <= 4 else (len(packed) // len(counts)).bit_length() - 1
    search = {"first": outcomes.first, "bounds": bounds, "guide_bits": bits}
    guides = padded((len(counts) << bits,), dtype_of("struct ql_guide"))
    table = Struct("ql_table", **search)
    lib.ql_lay_guides(table.c, len(counts), pointer("struct ql_guide", guides))
    return {"outcomes": packed, "guides": guides, "large": guides.nbytes > _LARGE, **search}


def lay_out(outcomes: Outcomes, starts: Array, noise: Array | None) -> Struct:
    """`starts` is (problems, states), and the outcomes are those of all problems' states."""
    problems, states = starts.shape
    if problems > 1:
        outcomes = outcomes._replace(next_state=outcomes.next_state % states)
    owner, start_states = np.nonzero(starts)
    shares = starts[owner, start_states]
    first = np.searchsorted(owner, np.arange(problems + 1)).astype(np.uint32)
    each = np.empty(problems, dtype_of("struct ql_starts"))
    each["first"], each["count"] = first[:-1], np.diff(first)
    each["uniform"] = np.logical_and.reduceat(shares == shares[first[owner]], first[:-1])
    return Struct(
        "ql_table",
        **lay_outcomes(outcomes),
        noise=None if noise is None else noise.astype(np.float32),
        starts=each,
        start_states=start_states.astype(np.uint32),
        start_bounds=_bounds(first, shares),
    )
