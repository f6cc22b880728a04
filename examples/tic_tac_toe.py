"""Tic-tac-toe by self-play. Writes tic_tac_toe.png: what each opening is worth to X."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import qlearn_c as ql

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


def reset(s: Any, rng: Any) -> None:
    s.board = 0
    s.cells[:] = 0


def step(s: Any, cell: int, rng: Any) -> tuple[tuple[int, int], bool]:
    mark = s.player + 1
    s.cells[cell] = mark
    s.board += mark * 3**cell  # the cells, as the digits of one number
    for a, b, c in LINES:
        if s.cells[a] == s.cells[b] == s.cells[c] == mark:
            return ((1, -1) if s.player == 0 else (-1, 1)), True
    s.player = 1 - s.player
    return (0, 0), s.cells.all()


def is_free(s: Any, cell: int) -> bool:
    return s.cells[cell] == 0


state, hidden = {"board": range(3**9)}, {"cells": np.zeros(9, int)}
game = ql.Simulator(
    reset, step, state, 9, hidden=hidden, mask=is_free, players=2, name="tic-tac-toe"
)
result = ql.train(game, seed=0)
print(result)

figure, ax = plt.subplots(figsize=(4, 3), layout="constrained")
image = ax.imshow(result.values({"board": 0}, agent=0).reshape(3, 3))
ax.set_axis_off()
figure.colorbar(image, label="value, against a rival who explores")
figure.savefig("tic_tac_toe.png", dpi=90)
