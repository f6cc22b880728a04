"""Connect Four on a 4 × 4 board, by self-play. Of its 43 million boards, it meets one in 300."""

from typing import Any

import numpy as np

import qlearn_c as ql

SQUARES = np.arange(16).reshape(4, 4)  # Row 0 is the bottom.
LINES = np.array([*SQUARES, *SQUARES.T, SQUARES.diagonal(), SQUARES[::-1].diagonal()])


def reset(s: Any, rng: Any) -> None:
    s.board[:] = 0


def step(s: Any, column: int, rng: Any) -> tuple[tuple[int, int], bool]:
    square, mark = column, s.player + 1
    while s.board[square]:
        square += 4
    s.board[square] = mark
    for a, b, c, d in LINES:
        if s.board[a] == s.board[b] == s.board[c] == s.board[d] == mark:
            return ((1, -1) if s.player == 0 else (-1, 1)), True
    s.player = 1 - s.player
    return (0, 0), s.board[12:].all()


def has_room(s: Any, column: int) -> bool:
    return s.board[12 + column] == 0


state = {"board": [range(3)] * 16}
game = ql.Simulator(reset, step, state, 4, mask=has_room, players=2, name="Connect Four")

if __name__ == "__main__":
    result = ql.train(game, seed=0)
    first = ql.simulate(game, [result, "random"], 1000).returns[0]
    print(result, f"mean return {first.mean():.2f} against a random player", sep="\n")
