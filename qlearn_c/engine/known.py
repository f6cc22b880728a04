"""The slots of the states that one run has met, where Python takes its steps."""

from __future__ import annotations

import threading
from typing import Any

from .._support.native import Array
from ..problems.keys import hashable, hasher_of
from ..problems.spaces import Space

_PLAIN = frozenset([tuple, int, str])


class Full(LookupError):
    """The table must grow before it can take another state."""


class Known(dict[Any, int]):
    """By key. It only speeds up a search of the run's `observations`, which it also writes."""

    def __init__(self, space: Space, arrays: dict[str, Array], run: int) -> None:
        met = int(arrays["met"][run])
        super().__init__(zip(arrays["observations"][run, :met].tolist(), range(met), strict=True))
        self._space, self._hasher, self._arrays, self._run = space, hasher_of(space), arrays, run
        self._key_of, self._anything = self._hasher.key_of, space.kind == "any"
        self.lock = threading.Lock()
        """An agent's threads add states side by side. Whoever replaces the arrays holds it."""
        self.meet = self._meet_as_given if self._hasher.takes_itself else self._meet_by_key
        """Returns an observation's slot, which it gives away if need be."""
        self.meet_quickly = self.__getitem__ if self._hasher.takes_itself else self.meet
        """It does the same, but may raise TypeError for an observation that is not hashable."""
        self.follow_arrays()

    def _meet_as_given(self, observation: object) -> int:
        try:
            return self[observation]
        except TypeError:
            return self[self._key_of(observation)]

    def _meet_by_key(self, observation: object) -> int:
        return self[self._key_of(observation)]

    def follow_arrays(self) -> None:
        """Must be called when the arrays have been replaced."""
        arrays, run = self._arrays, self._run
        self._kept, self._met = arrays["observations"][run], arrays["met"][run : run + 1].data
        self._numbers, self._last = (
            arrays["keys"][run] if "keys" in arrays else None,
            len(self._kept) - 1,
        )

    def __missing__(self, key: Any) -> int:
        if not self._anything:
            observation = self._hasher.observation_of(key)  # It refuses what is out of range.
        elif type(key) not in _PLAIN:  # A tensor is hashable, but not by its numbers.
            key = hashable(key)
        with self.lock:
            if (unused := len(self)) >= self._last:
                raise Full
            if (slot := self.setdefault(key, unused)) == unused:
                if self._numbers is not None:
                    self._numbers[slot] = self._space.number(observation)
                self._kept[slot], self._met[0] = key, slot + 1
        return slot

    def find(self, observation: object) -> int:
        """Returns an observation's slot; or if it was never met, the last."""
        try:
            slot = self.get(observation) if self._hasher.takes_itself else None
        except TypeError:
            slot = None
        if slot is None and (slot := self.get(key := self._key_of(observation))) is None:
            if not self._anything:
                self._hasher.observation_of(key)
            return self._last
        return slot
