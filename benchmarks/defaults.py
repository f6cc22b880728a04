"""What the defaults reach, as Gymnasium's own environments judge: python benchmarks/defaults.py"""

from __future__ import annotations

import time

import gymnasium
import numpy as np
from timing import table

import qlearn_c as ql

rows = []
for name in ("MountainCar-v0", "CartPole-v1", "Acrobot-v1"):
    env, start = gymnasium.make(name), time.perf_counter()
    ql.train(env, seed=0)
    seconds = time.perf_counter() - start
    returns = ql.train(env, runs=8, seed=0).rollout(100, env=env).mean(axis=1)
    low, median, solved = returns.min(), np.median(returns), env.spec.reward_threshold
    rows.append(f"{name} | {median:.1f} | {low:.1f} | {solved:g} | {seconds:.1f}")
table("environment | median return | worst | counts as solved | seconds for one run", rows)
