"""Under sparse features, which state each row of a table stands for."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._support.native import Array, Struct, lib, pointer
from .keys import WORD_LIMIT, hasher_of, packer_of
from .spaces import Space


def buckets_for(slots: int) -> int:
    """A hash table that is two thirds full at most finds a key in about two looks."""
    return slots + slots // 2


@dataclass(eq=False)
class Index:
    """The arrays have a first axis of runs. Each run's last slot stands for all that it never met.

    Where C takes the steps, there are `keys` and `buckets`, as in `struct ql_index`. Where Python
    does, there are `observations`, as `Hasher` gives them.
    """

    space: Space
    slots: int
    met: Array
    keys: Array | None = None
    buckets: Array | None = None
    observations: Array | None = None

    def of_runs(self, runs: slice | Array) -> Index:
        arrays: Any = {n: a[runs] for n, a in vars(self).items() if isinstance(a, np.ndarray)}
        return replace(self, **arrays)

    def copy(self) -> Index:
        return self.of_runs(np.arange(len(self.met)))

    @property
    def struct(self) -> Struct:
        assert self.keys is not None
        index = Struct("ql_index", keys=self.keys, met=self.met, key_words=self.keys.shape[2])
        if self.buckets is not None:
            index.set(buckets=self.buckets, bucket_count=self.buckets.shape[1])
            index.set(packed=not self.space.numbered)
        return index

    def build(self) -> bool:
        """Fills the empty buckets, if there are any. Returns whether the keys were distinct."""
        if self.buckets is None:
            return True
        index = self.struct
        return bool(lib.ql_build_index(index.c, self.slots, len(self.met)))

    def states(self, run: int) -> list[Any]:
        """Returns the observations that the run has met, in the order of their rows."""
        if self.observations is not None:
            keys = self.observations[run, : self.met[run]]
            return list(map(hasher_of(self.space).observation_of, keys))
        assert self.keys is not None
        return packer_of(self.space).observations_of(self.keys[run, : self.met[run]])

    def look_up(self, run: int, keys: Array) -> Array:
        """Returns the slot of each of (keys, words)."""
        found, index = np.empty(len(keys), np.uint32), self.of_runs(slice(run, run + 1)).struct
        given = pointer("uint64_t", np.ascontiguousarray(keys, np.uint64))
        lib.ql_look_up(index.c, self.slots, given, len(keys), pointer("uint32_t", found))
        return found

    def keyed(self, space: Space, key_of: Callable[[Any], Any] | None = None) -> Index:
        """Returns it as C can search it, in another space. States go by their values."""
        if self.buckets is not None and space == self.space and key_of is None:
            return self
        packer, fitting = packer_of(space), 0
        keys = np.zeros((len(self.met), self.slots, packer.words), np.uint64)
        keys[:, :, 0] = np.arange(self.slots, dtype=np.uint64) + np.uint64(WORD_LIMIT)
        for run in range(len(keys)):
            for slot, each in enumerate(self.states(run)):
                with contextlib.suppress(TypeError, ValueError):  # Then it is never looked for.
                    keys[run, slot], fitting = (key_of or packer.key_of)(each), fitting + 1
        buckets = np.zeros((len(keys), buckets_for(self.slots)), np.uint32)
        index = Index(space, self.slots, self.met.copy(), keys, buckets)
        if (self.met.any() and not fitting) or not index.build():
            raise ValueError(
                "this policy is for other observations than the problem has: give a function that "
                "translates them, and calls its act"
            )
        return index
