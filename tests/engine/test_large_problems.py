"""Problems whose dense tables would not fit, learned with the default settings."""

import functools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, example

import qlearn_c as ql

pytestmark = pytest.mark.slow
LINES = [range(k, k + 4) for k in (0, 4, 8, 12)] + [range(k, 16, 4) for k in range(4)]
LINES += [range(0, 16, 5), range(3, 13, 3)]


@functools.cache
def moves(board):
    """Returns the board after a piece in each open column, and whether that piece wins."""
    mark, found = 1 + (16 - board.count(0)) % 2, {}
    for column in (each for each in range(4) if not board[12 + each]):
        square = next(k for k in range(column, 16, 4) if not board[k])
        after = (*board[:square], mark, *board[square + 1 :])
        found[column] = after, any(all(after[k] == mark for k in line) for line in LINES)
    return found


@functools.cache
def worths(board):
    """Negamax: what each move is worth to the mover, if both then play perfectly."""
    return {
        column: 1 if wins else -max(worths(after).values(), default=0)
        for column, (after, wins) in moves(board).items()
    }


@pytest.mark.parametrize("side", [0, 1])
def test_connect_four_loses_no_game_to_a_perfect_player(side):
    result = ql.train(example("connect_four")["game"], seed=side)
    assert result.settings.features == ql.Sparse() and max(worths((0,) * 16).values()) == 0

    @functools.cache
    def can_lose(board):
        if not moves(board):
            return False
        if board.count(0) % 2 == side:
            after, wins = moves(board)[result.act({"board": board}, agent=side)]
            return not wins and can_lose(after)
        best = [c for c, worth in worths(board).items() if worth == max(worths(board).values())]
        return any(wins or can_lose(after) for after, wins in map(moves(board).get, best))

    assert not can_lose((0,) * 16)
    assert can_lose.cache_info().currsize > 1000


MEASURE = """
import re, runpy, sys, pathlib, qlearn_c as ql
def megabytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
game = runpy.run_path(sys.argv[1])["game"]
ql.train(game, steps=10)
before = megabytes("VmRSS")
ql.train(game, seed=0)
print(megabytes("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_connect_four_takes_little_memory():
    command = [sys.executable, "-c", MEASURE, ROOT / "examples/connect_four.py"]
    assert float(subprocess.check_output(command)) < 100


@pytest.mark.parametrize("name", ["Empty-8x8", "DoorKey-5x5"])
def test_minigrid_is_solved(name):
    pytest.importorskip("minigrid")
    env = gymnasium.make(f"MiniGrid-{name}-v0")
    result, returns = ql.train(env, seed=0), []
    for seed in range(100):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            observation, reward, *ends, _ = env.step(result.act(observation))
            over = any(ends)
        returns.append(reward)
    assert np.min(returns) > 0.9
