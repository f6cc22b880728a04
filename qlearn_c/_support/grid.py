"""A problem's board, and a policy drawn on it in text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .native import Array

LEFT, UP, RIGHT, DOWN = (0, -1), (-1, 0), (0, 1), (1, 0)
ROOK = (LEFT, UP, RIGHT, DOWN)
"""The article's actions, as (rows down, columns right)."""
KING = (*ROOK, (-1, -1), (-1, 1), (1, 1), (1, -1))
ARROWS = dict(zip(KING, "←↑→↓↖↗↘↙", strict=True))

UNVISITED = -1
"""Stands in a policy for a state of which nothing has been learned."""

_SHOWN = 40
"""Rows and columns that a summary prints."""
_LEGEND = "(? marks a state that is unvisited, or whose values have not moved)"


@dataclass(frozen=True)
class Grid:
    """Rows of `S`, `.`, `H`, `G` and `#`, and each action's direction."""

    rows: tuple[str, ...]
    moves: tuple[tuple[int, int], ...] = ROOK

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", tuple(self.rows))
        object.__setattr__(self, "moves", tuple(map(tuple, self.moves)))
        if len(set(map(len, self.rows))) != 1 or not re.fullmatch("[S.HG#]+", "".join(self.rows)):
            raise ValueError("a grid's rows must be equally long, of the letters S . H G #")
        if not set(self.moves) <= set(KING):
            raise ValueError("a grid's moves must each lead to a neighbouring cell")

    @classmethod
    def of(cls, cells: Array, moves: tuple[tuple[int, int], ...] = ROOK) -> Grid:
        """Makes a grid from an array of single bytes."""
        return cls(tuple(row.tobytes().decode() for row in cells), moves)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def cells(self) -> Array:
        return np.frombuffer("".join(self.rows).encode(), "S1").reshape(self.shape)

    @property
    def floor(self) -> Array:
        """Whether the agent can stand in each cell."""
        return np.isin(self.cells, [b".", b"S"])

    @property
    def goals(self) -> Array:
        """Whether each state is a goal."""
        return np.asarray(self.cells.ravel() == b"G")

    def check_fits(self, states: int, actions: int) -> None:
        if (states, actions) != (self.cells.size, len(self.moves)):
            raise ValueError(f"this board does not have {states} cells and {actions} moves")

    def draw(self, policy: Array | None = None, *, whole: bool = True) -> str:
        """The board, with the policy's arrows on its floor."""
        part = np.s_[:, :] if whole else np.s_[:_SHOWN, :_SHOWN]
        letters = self.cells[part].astype("U1")
        if policy is not None:
            arrows = np.array([*(ARROWS[move] for move in self.moves), "?"])
            letters = np.where(self.floor[part], arrows[policy.reshape(self.shape)[part]], letters)
        lines = [" ".join(row) for row in letters]
        if (letters == "?").any():
            lines.append(_LEGEND)
        if letters.shape != self.shape:
            lines.append("(the top left corner of {} × {} cells)".format(*self.shape))
        return "\n".join(lines)


def learned_actions(q: Array, initial: float = 0) -> Array:
    """Each state's first best action, or UNVISITED where all its values are as they started."""
    if 0 < initial < 1e-15:  # a slight optimism shrinks, whether or not a reward was found
        q = np.where((q > 0) & (q <= np.float32(initial)), 0, q)
    unmoved = [(np.isneginf(q) | (q == np.float32(each))).all(axis=1) for each in {0, initial}]
    return np.where(np.any(unmoved, axis=0), UNVISITED, q.argmax(axis=1))


def show_policy(grid: Grid | None, policy: Array, *, whole: bool = True) -> str:
    """Arrows where there is a board, else the actions by state."""
    if grid is not None:
        return grid.draw(policy, whole=whole)
    shown: Iterable[object] = policy if whole else policy[:_SHOWN]
    more = "" if whole or len(policy) <= _SHOWN else " …"
    actions = " ".join("?" if action == UNVISITED else str(action) for action in shown)
    return f"actions by state: {actions}{more}" + (f"\n{_LEGEND}" if "?" in actions else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
