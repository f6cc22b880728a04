"""Sparse tables beside Numba's typed dict and a defaultdict. It prints Markdown, on Linux."""

from __future__ import annotations

import collections
import functools
import multiprocessing
import random
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from timing import processor, race, table

import qlearn_c as ql

ALPHA, EPSILON, GAMMA, LARGEST = 0.1, 0.1, 0.99, 12
SETTINGS = {"alpha": ALPHA, "epsilon": EPSILON, "gamma": GAMMA, "seed": 0}
_SQUARES = np.arange(9).reshape(3, 3)
LINES = np.array([_SQUARES, _SQUARES[:, ::-1], _SQUARES.T, _SQUARES.T[:, ::-1]])


def slide(board: Any, direction: int) -> float:
    """A move of 2048 on a 3 × 3 board, whose squares hold logarithms. Returns its score."""
    score = 0
    for line in range(3):
        i, j, k = LINES[direction, line, 0], LINES[direction, line, 1], LINES[direction, line, 2]
        a, b, c = board[i], board[j], board[k]
        if b == 0:
            b, c = c, 0
        if a == 0:
            a, b, c = b, c, 0
        if a == b and a > 0:
            a, b, c, score = a + 1, c, 0, score + (2 << a)
        elif b == c and b > 0:
            b, c, score = b + 1, 0, score + (2 << b)
        board[i], board[j], board[k] = a, b, c
    return float(score)


def add_tile(board: Any, draw: float) -> bool:
    """Returns whether no square was free, which ends the game. One tile in ten is a 4."""
    free = 0
    for square in range(9):
        free += board[square] == 0
    place = int(draw * free)
    tile = 2 if draw * free - place < 0.1 else 1
    for square in range(9):
        empty = board[square] == 0
        board[square] += tile * (empty and place == 0)
        place -= empty
    return free == 0


def reset(s: Any, rng: Any) -> None:
    s.board[:] = 0
    add_tile(s.board, rng.random())


def step(s: Any, direction: int, rng: Any) -> tuple[float, bool]:
    return slide(s.board, direction), add_tile(s.board, rng.random())


GAME = ql.Simulator(reset, step, {"board": [range(LARGEST)] * 9}, 4, name="2048")
_slide, _add_tile = (numba.njit(each, forceinline=True, _nrt=False) for each in (slide, add_tile))


@numba.njit(locals={"following": numba.int32})
def _numba_run(steps: int, seed: int) -> Any:
    """The dict gives a state's row of one growing array, and is asked once a step."""
    np.random.seed(seed)
    rows = numba.typed.Dict.empty(numba.int64, numba.int32)
    q, board = np.zeros((1024, 4), np.float32), np.zeros(9, np.int64)
    s, a, reward, over = -1, 0, 0.0, True
    for _ in range(steps + 1):
        if over:
            board[:] = 0
            _add_tile(board, np.random.random())
        key = 0
        for square in range(9):
            key = key * LARGEST + board[square]
        following = rows.get(key, numba.int32(-1))
        if following < 0:
            following = rows[key] = numba.int32(len(rows))
            if following == len(q):
                q = np.concatenate((q, np.zeros((len(q) // 2, 4), np.float32)))
        best = 0
        for b in range(1, 4):
            best = b if q[following, b] > q[following, best] else best
        if s >= 0:
            q[s, a] += ALPHA * (reward + (0 if over else GAMMA * q[following, best]) - q[s, a])
        s, a = following, np.random.randint(4) if np.random.random() < EPSILON else best
        reward, over = _slide(board, a), _add_tile(board, np.random.random())
    return rows, q


@numba.njit
def _play(steps: int) -> int:
    board = np.zeros(9, np.int64)
    for _ in range(steps):
        _slide(board, np.random.randint(4))
        if _add_tile(board, np.random.random()):
            board[:] = 0
    return steps


def the_game_alone() -> None:
    speed = race({"": lambda: _play(10**7)}, 2)[""]
    print(f"The game alone takes {1e9 / speed:.0f} ns a step.")


def theirs(steps: int, runs: int) -> int:
    """Returns the states met. All runs' tables are kept, as ours are."""
    return sum(len(rows) for rows, _ in [_numba_run(steps, seed) for seed in range(runs)])


def ours(steps: int, runs: int) -> int:
    result = ql.train(GAME, steps=steps, runs=runs, threads=1, progress=False, **SETTINGS)
    return int(result.internals.batch.learner().arrays["met"].sum())


def _kilobytes(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measured(train: Callable[[int, int], int], steps: int, runs: int) -> tuple[float, int, int]:
    """Returns the seconds, the states and the peak of memory. It needs a process of its own."""
    train(10, runs)
    Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
    before, began = _kilobytes("VmRSS"), time.perf_counter()
    states = train(steps, runs)
    return time.perf_counter() - began, states, 1024 * (_kilobytes("VmHWM") - before)


def on_2048() -> None:
    rows = []
    for steps, runs in ((4 * 10**5, 1), (10**6, 1), (10**7, 1), (10**8, 1), (10**6, 32)):
        found = []
        for train in (theirs, ours):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, states, peak = pool.apply(_measured, (train, steps, runs))
            found.append((seconds / (steps * runs) * 1e9, states, peak / states))
        (their_time, _, their_size), (our_time, states, our_size) = found
        rows.append(
            f"{steps:,} | {runs} | {states // runs:,} | {their_time:.0f} | {our_time:.0f} | "
            f"{their_time / our_time:.1f}× | {their_size:.0f} | {our_size:.0f}"
        )
    table(
        "steps | runs | states | Numba, ns | ours | against Numba | Numba, bytes a state | ours",
        rows,
    )


def with_an_agent() -> None:
    """Both learn from the same stream of boards, so that no environment is timed."""
    board, draws, stream = np.zeros(9, np.int64), random.Random(0), []
    seen = empty = tuple(board.tolist())
    for _ in range(200_000):
        reward, over = _slide(board, draws.randrange(4)), _add_tile(board, draws.random())
        stream.append((seen, reward, over, following := tuple(board.tolist())))
        seen, board = empty if over else following, board * (not over)

    def by_dict(passes: int) -> int:
        q: Any = collections.defaultdict(lambda: np.zeros(4))
        for s, reward, over, following in stream * passes:
            row = q[s]
            a = draws.randrange(4) if draws.random() < EPSILON else row.argmax()
            row[a] += ALPHA * (reward + (0 if over else GAMMA * q[following].max()) - row[a])
        return len(stream) * passes

    def by_agent(passes: int) -> int:
        agent = ql.Agent(None, 4, **SETTINGS)
        for s, reward, over, following in stream * passes:
            agent.update(s, agent.act(s), reward, following, over)
        return len(stream) * passes

    rows, states = [], len({each[0] for each in stream})
    for passes in (1, 10):
        rivals = {each.__name__: functools.partial(each, passes) for each in (by_dict, by_agent)}
        slow, fast = race(rivals, 2).values()
        times = f"{1e6 / slow:.2f} | {1e6 / fast:.2f} | {fast / slow:.1f}×"
        rows.append(f"{len(stream) * passes:,} | {states:,} | {times}")
    table("steps | states | defaultdict, µs a step | Agent(None, 4) | against it", rows)


if __name__ == "__main__":
    print(processor())
    for each in sys.argv[1:] or ["the_game_alone", "on_2048", "with_an_agent"]:
        globals()[each]()
