"""The rules of moving on a board: walls, wind and slipping."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.grid import Grid
from ..._support.native import Array
from ..._support.progress import silently
from ..outcomes import Outcomes
from .graph import Graph

_MOST_EFFORT = 10**8
"""Outcomes × steps that may go into the default reward of a hole."""
_COMPASS = ((0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1))


def _wind(wind: object, height: int, width: int) -> Array:
    strengths = checks.finite("wind", np.zeros(width) if wind is None else wind)
    if strengths.shape != (width,) or (strengths != np.round(strengths)).any():
        raise ValueError(f"wind must be {width} whole numbers, one for each column, got {wind}")
    return np.asarray(np.clip(strengths.astype(float), -height - 1, height + 1), np.int32)


def landings(grid: Grid, wind: object = None) -> Array:
    """Where each move from each cell ends, as (states, actions).

    A move into a wall or off the board stays in place. Then the wind of the column left pushes
    upward, as far as the next wall. Only the cell where that ends counts as entered.
    """
    height, width = grid.shape
    open_cells = np.pad(grid.cells != b"#", 1)
    row, column = np.indices(grid.shape, np.int32)
    level = np.arange(-1, height + 1, dtype=np.int32)[:, None]
    highest = np.maximum.accumulate(np.where(open_cells, -1, level))[1:-1, 1:-1] + 1
    lowest = np.minimum.accumulate(np.where(open_cells, height, level)[::-1])[::-1][1:-1, 1:-1] - 1
    lift = _wind(wind, height, width)[column]

    ends = []
    for down, right in grid.moves:
        against = down * lift > 0  # such a move spends itself on the wind
        to_row, to_column = row + np.where(against, 0, down), column + right
        free = open_cells[to_row + 1, to_column + 1]
        at = np.where(free, to_row, row), np.where(free, to_column, column)
        blown = np.clip(at[0] - lift + against * down, highest[at], lowest[at])
        ends.append((blown * width + at[1]).astype(np.int32).ravel())
    return np.stack(ends, axis=1)


def _careful_steps(grid: Grid, outcomes: Outcomes, start: Array) -> float:
    """The steps in which a careful agent has nearly all its chance of a goal, over that chance."""
    caps = [100 * 2**k for k in range(8) if 100 * 2**k * len(outcomes.reward) <= _MOST_EFFORT]
    if not caps:
        return 0
    actions, graph = len(grid.moves), Graph(outcomes, len(grid.moves))
    usable = np.repeat(grid.floor.reshape(-1, 1), actions, axis=1)
    wins = outcomes.expected((grid.cells == b"G").ravel()[outcomes.next_state], actions)
    chances = [
        graph.best_totals(wins, usable, cap, True, silently)[0][start].mean() for cap in caps
    ]
    enough = (
        cap / max(p, 0.01) for cap, p in zip(caps, chances, strict=True) if p > 0.9 * chances[-1]
    )
    return float(next(enough, 0))


def _hole_reward(
    grid: Grid, board: dict[str, Any], step_reward: float, goal_reward: float, slip: float
) -> float:
    """One that is worse than the way to a goal, and than 200 steps.

    At γ up to 0.995, 200 steps cost as much as walking for ever. A needlessly large penalty would
    make an agent on a slippery map stay where it is safe, and never try for the goal.
    """
    outcomes = board["outcomes"]
    to_goal = outcomes._replace(terminated=(grid.cells == b"G").ravel()[outcomes.next_state])
    from_floor = np.repeat(grid.floor.ravel(), len(grid.moves))
    furthest = Graph(to_goal, len(grid.moves)).way_out(from_floor).longest
    steps = max(200, 2 * furthest / max(1 - slip, 0.1))
    if slip and step_reward < 0:
        steps = max(steps, _careful_steps(grid, outcomes, board["start"]))
    return min(0, goal_reward) - max(1, -step_reward * math.ceil(steps))


def read_cells(
    grid: Grid, step: float, goal: float, hole: float | None, slip: float, wind: object
) -> dict[str, Any]:
    """`MDP`'s arguments for a map, from the rewards for entering each kind of cell."""
    holes = grid.cells == b"H"
    board = read_board(grid, np.where(grid.cells == b"G", goal, step), slip, wind)
    if holes.any():
        outcomes = board["outcomes"]
        hole = _hole_reward(grid, board, step, goal, slip) if hole is None else hole
        falls = holes.ravel()[outcomes.next_state].reshape(holes.size, -1)
        falls[~grid.floor.ravel()] = False
        outcomes.reward[falls.ravel()] = hole
    return board


def read_board(grid: Grid, rewards: Array, slip: float = 0, wind: object = None) -> dict[str, Any]:
    """`MDP`'s arguments for a board that pays `rewards` on entering each cell."""
    slip = checks.real("slip", slip, 0, 1)
    turns = {-1: slip / 2, 0: 1 - slip, 1: slip / 2}
    turns = {turn: share for turn, share in turns.items() if share > 0}
    floor, starts = grid.floor.ravel(), grid.cells.ravel() == b"S"
    pairs = floor.size * len(grid.moves)
    checks.problem_size(floor.size, len(grid.moves), pairs * len(turns))
    checks.memory("this map", 60 * pairs * len(turns), "use a smaller one")
    if not floor.any():
        raise ValueError("the map has no cell to start on: add S or a floor cell")

    ring = [grid.moves.index(move) for move in _COMPASS if move in grid.moves]
    taken = [
        [ring[(ring.index(action) + turn) % len(ring)] for turn in turns]
        for action in range(len(ring))
    ]
    landing = landings(grid, wind)
    landing[~floor] = np.flatnonzero(~floor)[:, None]
    following = np.take(landing, taken, axis=1)
    reward = rewards.astype(np.float64).ravel()[following]
    reward[~floor] = 0
    outcomes = Outcomes(
        np.arange(pairs + 1, dtype=np.uint32) * np.uint32(len(turns)),
        np.tile(list(turns.values()), pairs),
        following.ravel(),
        reward.ravel(),
        ~floor[following].ravel(),
    )
    start = starts if starts.any() else floor
    return {"outcomes": outcomes, "n_actions": len(ring), "start": start, "grid": grid}
