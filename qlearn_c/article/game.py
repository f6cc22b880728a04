"""The game and the experiment of Bahri Abacı's article "Q Öğrenme"."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._support import checks
from .._support.console import printable
from .._support.grid import Grid
from .._support.native import Struct, ffi, frozen, lib
from .table import QTable, Seed

GAMMA = 0.98
GENERATIONS = 100
GAMES = 1000
"""The games in a generation."""

_MAX_CELLS = 2**22
_MAX_MOVES = 10**7  # C cannot be interrupted within a game


def article_exploration(generation: int) -> float:
    """The article's exploration in a generation, counted from 0."""
    half = (checks.integer("generation", generation, 0) + 1) // 2
    return max(1 - math.log10(half), 0.01) if half else 1.0


def _article_board() -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    rewards = np.full((5, 7), -0.1)
    rewards.flat[17] = 1
    rewards.flat[[9, 11, 23, 25]] = -1
    return rewards, rewards != -0.1


class Game:
    """`struct game_t`: the article's board, or any rectangle.

    `rewards` are paid on entering a cell, and `exits` is true where the game ends. An exit with
    a positive reward wins. A game is lost after `max_moves`, so no board can hang.
    """

    def __init__(
        self,
        rewards: ArrayLike | None = None,
        exits: ArrayLike | None = None,
        *,
        max_moves: int = 100_000,
    ) -> None:
        if rewards is None and exits is None:
            rewards, exits = _article_board()
        if rewards is None or exits is None:
            raise TypeError("give both rewards and exits, or neither for the article's board")
        board = checks.finite("rewards", rewards)
        if board.ndim != 2:
            raise ValueError(f"rewards must have shape (height, width), got {board.shape}")
        checks.integer("the number of cells", board.size, 2, _MAX_CELLS)
        ends = checks.flags("exits", exits, board.shape)
        if ends.all() or not ends.any():
            raise ValueError("a board needs an exit to end on, and another cell to start on")

        self._rewards, self._exits = frozen(board.astype(np.float64)), frozen(ends)
        self._grid = Grid.of(np.where(ends, np.where(board > 0, b"G", b"H"), b"."))
        y, x = divmod(int(ends.argmin()), board.shape[1])
        self._struct = Struct(
            "game_t",
            targetPosition=(x, y),
            isEndS=self._exits,
            reward=board.astype(np.float32, order="C"),
            height=board.shape[0],
            width=board.shape[1],
            maxMoves=checks.integer("max_moves", max_moves, 1, _MAX_MOVES),
        )
        self._lock = threading.Lock()

    @property
    def rewards(self) -> NDArray[np.float64]:
        """(height, width): what entering each cell pays."""
        return self._rewards.view()

    @property
    def exits(self) -> NDArray[np.bool_]:
        """(height, width): true where a game ends."""
        return self._exits.view()

    @property
    def grid(self) -> Grid:
        return self._grid

    @property
    def max_moves(self) -> int:
        """The moves after which a game counts as lost."""
        return int(self._struct.c.maxMoves)

    @property
    def state(self) -> int:
        """`get_state`: x + width × y of the agent's cell."""
        return int(lib.get_state(self._struct.c))

    @property
    def moves(self) -> int:
        """Moves made in all games so far."""
        return int(self._struct.c.moves)

    @contextlib.contextmanager
    def playing(self) -> Iterator[Any]:
        """Yields the C struct, for one thread at a time."""
        with self._lock:
            yield self._struct.c

    def __getstate__(self) -> tuple[Any, ...]:
        return self.rewards, self.exits, self.max_moves, self.state, self.moves

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        rewards, exits, max_moves, cell, moves = state
        Game.__init__(self, rewards, exits, max_moves=max_moves)
        y, x = divmod(checks.integer("state", cell, 0, exits.size - 1), exits.shape[1])
        self._struct.set(targetPosition=(x, y), moves=moves)

    @printable
    def __repr__(self) -> str:
        return "Game on {} × {} cells\n".format(*self.grid.shape) + self.grid.draw(whole=False)


def play_game(table: QTable, game: Game, exploration: float, games: int = 1) -> int:
    """Resets and plays `games` times in C, learning with α = 0.01. Returns the wins."""
    if not (isinstance(table, QTable) and isinstance(game, Game)):
        raise TypeError(
            f"expected a QTable and a Game, got {type(table).__name__} and {type(game).__name__}"
        )
    if table.values.shape != (needed := (game.exits.size, 4)):
        raise ValueError(f"this game needs QTable{needed}, got QTable{table.values.shape}")
    exploration = checks.real("exploration", exploration, 0, 1)
    left = ffi.new("uint64_t *", checks.integer("games", games, 0))

    wins = 0
    with table.playing(game.grid) as learner, game.playing() as board:
        while left[0]:
            wins += lib.play_games(learner, board, exploration, left)
            table.check_values()
    return wins


@dataclass(frozen=True, eq=False, repr=False)
class ArticleRun:
    """What `train_article` returns. It prints as the wins and the greedy policy."""

    table: QTable
    """The trained table."""
    wins: NDArray[np.int64]
    """Out of 1,000 games, in each of 100 generations."""
    moves: int
    """The moves of all games together."""

    @printable
    def __repr__(self) -> str:
        games = GAMES * len(self.wins)
        return f"won {self.wins.sum():,} of {games:,} games in {self.moves:,} moves\n{self.table}"


def train_article(seed: Seed = None) -> ArticleRun:
    """The article's experiment: 100 generations of 1,000 games, exploring less and less."""
    game, table = Game(), QTable(35, 4, GAMMA, seed)
    wins = [play_game(table, game, article_exploration(t), GAMES) for t in range(GENERATIONS)]
    return ArticleRun(table, np.array(wins, np.int64), game.moves)
