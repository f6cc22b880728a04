"""The article's Q table, and the original program's file for it."""

from __future__ import annotations

import contextlib
import os
import struct
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support import checks
from .._support.console import printable
from .._support.files import PathLike, replacing
from .._support.grid import Grid, learned_actions, show_policy
from .._support.labels import aligned, numbered_axes
from .._support.native import Struct, lib, pointer

Seed = int | Sequence[int] | None

_HEADER = struct.Struct("<IIf")


def _generator_words(seed: Any) -> list[int]:
    if np.ndim(seed) == 0:
        sequence = np.random.SeedSequence(checks.seed_or_entropy(seed))
        seed = sequence.generate_state(4).tolist()
    words = [checks.integer("each word of seed", word, 0, 2**32 - 1) for word in seed]
    if len(words) != 4 or not any(words):
        raise ValueError(f"seed must be an int, None, or four words not all zero, got {words}")
    return words


class QTable:
    """`struct q_table_t`: float32 values, zero at first, with a generator of their own."""

    def __init__(
        self, num_states: int, num_actions: int, gamma: float = 0.98, seed: Seed = None
    ) -> None:
        states = checks.integer("num_states", num_states, 1, checks.MAX_STATES)
        actions = checks.integer("num_actions", num_actions, 1, checks.MAX_ACTIONS)
        checks.problem_size(states, actions)
        self._struct = Struct(
            "q_table_t",
            gamma=checks.real("gamma", gamma, 0, 1),
            num_states=states,
            num_actions=actions,
            random={"w": _generator_words(seed)},
        )
        self._block = np.zeros(states * actions, np.float32)
        self._rows = np.empty(states, np.uintp)
        lib.q_table_attach(
            self._struct.c, pointer("float *", self._rows), pointer("float", self._block)
        )
        self._lock = threading.Lock()
        self.grid: Grid | None = None
        """The board that the table last played on, for printing."""

    @property
    def num_states(self) -> int:
        """The number of rows."""
        return int(self._struct.c.num_states)

    @property
    def num_actions(self) -> int:
        """The number of columns."""
        return int(self._struct.c.num_actions)

    @property
    def gamma(self) -> float:
        """The discount factor, as float32 holds it."""
        return float(self._struct.c.gamma)

    @property
    def generator(self) -> tuple[int, ...]:
        """The generator's four words, newest first. They serve as a seed."""
        return tuple(self._struct.c.random.w)

    @property
    def values(self) -> NDArray[np.float32]:
        """A writable (states, actions) view of the C memory, which it keeps alive."""
        return self._block.reshape(self.num_states, self.num_actions)

    @values.setter
    def values(self, values: object) -> None:
        axes = numbered_axes(self.num_states, self.num_actions)
        self.values[:] = checks.numeric("values", aligned("values", values, *axes))

    @property
    def policy(self) -> NDArray[np.intp]:
        """The first best action of each state."""
        self.check_values()
        return np.asarray(self.values.argmax(axis=1))

    def update(
        self, s: int, a: int, sp: int, alpha: float, reward: float, *, terminated: bool = False
    ) -> None:
        """`q_table_update`. With `terminated` the target is the reward alone."""
        s, sp = self._state("s", s), self._state("sp", sp)
        a = checks.integer("a", a, 0, self.num_actions - 1)
        alpha, reward = checks.real("alpha", alpha, 0, 1), checks.real("reward", reward)
        with self._lock:
            values = self.values
            if (old := values[s, a]) == -np.inf:
                raise ValueError(f"values[{s}, {a}] is -inf, a masked action: take another")
            if terminated:
                lib.q_table_move_toward(self._struct.c, s, a, alpha, reward)
            else:
                self.check_values(sp)
                lib.q_table_update(self._struct.c, s, a, sp, alpha, reward)
            if not np.isfinite(values[s, a]):
                values[s, a] = old
                self.check_values(s)
                raise OverflowError(f"Q({s}, {a}) would overflow float32: scale the rewards down")

    def get_action(self, s: int, exploration: float) -> int:
        """`q_table_get_action`: a random action with probability `exploration`, else a best one."""
        s, exploration = self._state("s", s), checks.real("exploration", exploration, 0, 1)
        with self._lock:
            self.check_values(s)
            return int(lib.q_table_get_action(self._struct.c, s, exploration))

    def write(self, path: PathLike) -> None:
        """Writes the original program's table file."""
        with self._lock, replacing(path) as file:
            self.check_values()
            file.write(_HEADER.pack(self.num_states, self.num_actions, self.gamma))
            file.write(self._block.astype("<f4", copy=False).data)

    @classmethod
    def read(cls, path: PathLike, seed: Seed = None) -> QTable:
        """Reads a table file. It holds no generator, so `seed` starts a new one."""
        words = _generator_words(seed)
        with open(path, "rb") as file:
            size, header = os.fstat(file.fileno()).st_size, file.read(_HEADER.size)
            try:
                if len(header) < _HEADER.size:
                    raise ValueError(f"it has {size} bytes, too few for a header")
                states, actions, gamma = _HEADER.unpack(header)
                if size != (expected := _HEADER.size + 4 * states * actions):
                    raise ValueError(
                        f"{states:,} states × {actions:,} actions take {expected:,} bytes, "
                        f"and it has {size:,}"
                    )
                table = cls(states, actions, gamma, words)
                table._block[:] = np.frombuffer(file.read(), "<f4")
                table.check_values()
            except ValueError as error:
                raise ValueError(f"{path} is damaged or is no table file: {error}") from None
        return table

    @contextlib.contextmanager
    def playing(self, grid: Grid) -> Iterator[Any]:
        """Yields the C struct for games on that board, to one thread at a time."""
        with self._lock:
            self.check_values()
            self.grid = grid
            yield self._struct.c

    def _state(self, name: str, s: int) -> int:
        return checks.integer(name, s, 0, self.num_states - 1)

    def check_values(self, s: int | None = None) -> None:
        """Refuses NaN and +inf, in one row or in all. A -inf marks an action never to prefer."""
        values = self.values if s is None else self.values[s : s + 1]
        if (at := checks.first_where(~(values < np.inf))) is not None:
            raise ValueError(
                f"values[{at[0] + (s or 0)}, {at[1]}] is {values[at]}: write a finite number "
                "there, and scale the rewards down if they overflowed float32"
            )

    def __reduce__(self) -> tuple[object, ...]:
        with self._lock:
            arguments = (self.num_states, self.num_actions, self.gamma, self.generator)
            return type(self), arguments, (self.values.copy(), self.grid)

    def __setstate__(self, state: tuple[object, Grid | None]) -> None:
        self.values, self.grid = state

    @printable
    def __repr__(self) -> str:
        title = f"QTable of {self.num_states:,} states × {self.num_actions:,} actions"
        body = show_policy(self.grid, learned_actions(self.values), whole=False)
        return f"{title}, gamma {self.gamma:g}\n{body}"
