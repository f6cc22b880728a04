"""A prisoner's dilemma on a 50 × 50 torus. Each learner sees what its four neighbours last did."""

from typing import Any

import numpy as np

import qlearn_c as ql

SIDE = 50
CELLS = np.arange(SIDE**2).reshape(SIDE, SIDE)
NEIGHBOURS = np.stack([np.roll(CELLS, by, axis).ravel() for axis in (0, 1) for by in (1, -1)], 1)


def reset(s: Any, rng: Any) -> None:
    s.defectors[:] = 0


def step(s: Any, actions: Any, rng: Any) -> tuple[Any, bool]:
    """0 cooperates, and 1 defects."""
    rewards = np.empty(SIDE**2)
    for k in range(SIDE**2):
        up, down, left, right = NEIGHBOURS[k]
        s.defectors[k] = actions[up] + actions[down] + actions[left] + actions[right]
        rewards[k] = (4 - s.defectors[k]) * (1 + s.temptation * actions[k])
    return rewards, False


own: Any = {"private": {"defectors": range(5)}, "parameters": {"temptation": 0.02}}
lattice = ql.Simulator(
    reset, step, {}, 2, players=SIDE**2, simultaneous=True, name="lattice", **own
)

if __name__ == "__main__":
    print(result := ql.train(lattice, seed=0))
    ql.plot.players(result, labels=["cooperates", "defects"]).figure.savefig("lattice.png", dpi=100)
