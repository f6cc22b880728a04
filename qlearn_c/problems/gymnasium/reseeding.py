"""Seeding a NumPy generator in place, which takes a fiftieth of the time of making a new one."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ..._support.native import ffi, lib


class Reseeder:
    """Writes to a PCG64's state struct: a pointer to two 128-bit numbers, then two spare words.

    NumPy publishes the struct's address but not its layout. So a generator is adopted only if
    those fields lie within it, and hold what its `state` says.
    """

    def __init__(self) -> None:
        self._generator: Any = None
        self._usable = sys.implementation.name == "cpython"

    def adopt(self, generator: Any) -> None:
        bits, self._generator = generator.bit_generator, None
        if not self._usable or type(bits) is not np.random.PCG64:
            return
        self._usable = False  # an owner that keeps replacing its generator is not worth following
        own, head = range(id(bits), id(bits) + bits.__sizeof__()), bits.ctypes.state_address
        if head not in own or head + 15 not in own:
            return
        numbers = ffi.cast("uintptr_t *", head)[0]
        if numbers not in own or numbers + 31 not in own:
            return
        words, spare = ffi.cast("uint64_t *", numbers), ffi.cast("uint32_t *", head + 8)
        state = bits.state
        found = words[1] << 64 | words[0], words[3] << 64 | words[2], spare[0], spare[1]
        if found == (*state["state"].values(), state["has_uint32"], state["uinteger"]):
            self._generator, self._kept, self._words, self._spare = generator, bits, words, spare

    def reseed(self, generator: Any, seed: int) -> bool:
        """Makes it `default_rng(seed)`, if it is the one adopted."""
        if generator is not self._generator:
            return False
        lib.ql_pcg64_seed(seed, self._words, self._spare)
        return True
