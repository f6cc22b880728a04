"""What the defaults reach: python benchmarks/defaults.py [classics] [tiles]"""

from __future__ import annotations

import sys
import time

import gymnasium
import numpy as np
from classics import DESIGN, HELD_OUT, Classic, gap_closed
from timing import table

import qlearn_c as ql


def _row(name: str, classic: Classic) -> str:
    model, black_box, cells = ql.MDP.from_simulator(classic.simulator()), classic.black_box(), []
    for problem, algorithm in ((model, None), (black_box, None), (model, "q_learning")):
        if algorithm and model.n_states > 10_000:  # It would take minutes.
            cells.append(" | ")
            continue
        ql.train(problem, steps=1)  # It compiles.
        start = time.perf_counter()
        result = ql.train(problem, algorithm, gamma=classic.gamma, runs=3, seed=0, threads=1)
        seconds = (time.perf_counter() - start) / 3
        closed = np.median(gap_closed(model, result.policy, classic.gamma))
        cells.append(f"{closed:.1%} | {seconds:.1f}")
    return f"{name} | {model.n_states * model.n_actions:,} | {' | '.join(cells)}"


def classics() -> None:
    head = "problem | pairs | model | s | black box | s | `q_learning` | s"
    for problems in (HELD_OUT, DESIGN):
        table(head, [_row(*each) for each in problems.items()])


def tiles() -> None:
    """Gymnasium's own environments are the judges."""
    rows = []
    for name in ("MountainCar-v0", "CartPole-v1", "Acrobot-v1"):
        env, start = gymnasium.make(name), time.perf_counter()
        ql.train(env, seed=0)
        seconds = time.perf_counter() - start
        returns = ql.train(env, runs=8, seed=0).rollout(100, env=env).mean(axis=1)
        low, median, solved = returns.min(), np.median(returns), env.spec.reward_threshold
        rows.append(f"{name} | {median:.1f} | {low:.1f} | {solved:g} | {seconds:.1f}")
    table("environment | median return | worst | counts as solved | seconds for one run", rows)


for section in sys.argv[1:] or ["classics", "tiles"]:
    {"classics": classics, "tiles": tiles}[section]()
