"""How often the 95% intervals of final_return cover the truth: python benchmarks/intervals.py"""

from __future__ import annotations

import gymnasium
import numpy as np
from timing import table

import qlearn_c as ql
from qlearn_c._support.intervals import estimate, skewed_estimate

CASES = {
    "defaults, 20,000 steps": {"steps": 20_000},
    "defaults, 200,000 steps": {"steps": 200_000},
    "α = ε = 0.1, 100,000 steps": {"steps": 100_000, "alpha": 0.1, "epsilon": 0.1},
}
RUNS = (10, 30, 100, 1000)

rows = []
for name, settings in CASES.items():
    everyone = ql.sweep(gymnasium.make("FrozenLake-v1"), {}, runs=20_000, seed=0, **settings)
    truth, cells = everyone.per_run().mean(), []
    for runs in RUNS:
        samples = np.random.default_rng(0).choice(everyone.per_run()[0], (runs, 10_000))
        ours, students = (
            np.mean(((e.low <= truth) & (truth <= e.high))[~np.isnan(e.low)])
            for e in (skewed_estimate(samples, (0, 1)), estimate(samples))
        )
        cells.append(f"{ours:.1%} ({students:.0%})")
    rows.append(" | ".join([name, *cells]))
table(" | ".join(["FrozenLake", *(f"{runs:,} runs" for runs in RUNS)]), rows)
