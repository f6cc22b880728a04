"""Times `solve` on a simulator beside mdpax: python benchmarks/enumeration.py

mdpax asks for CUDA's wheels. For a CPU alone, install it so:
pip install chex hydra-core jaxtyping loguru numpyro orbax-checkpoint && pip install --no-deps mdpax
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from mdpax.core.problem import Problem
from mdpax.solvers.relative_value_iteration import RelativeValueIteration
from timing import table

import qlearn_c as ql

jax.config.update("jax_enable_x64", True)
TOLERANCE, DEMANDS = 1e-6, 28
"""Our own tails end at the same demand."""


class LostSales(Problem):
    name = "lost_sales"

    def __init__(self, lead: int, lost: float) -> None:
        self.pipelines, self.lost = 11 ** (lead - 1), lost
        chances = jnp.array([math.exp(-5) * 5**k / math.factorial(k) for k in range(DEMANDS)])
        self.chances = chances / chances.sum()
        super().__init__()

    def _construct_state_space(self) -> Any:
        return jnp.stack(jnp.divmod(jnp.arange(31 * self.pipelines), self.pipelines), axis=1)

    def _construct_action_space(self) -> Any:
        return jnp.arange(11)

    def _construct_random_event_space(self) -> Any:
        return jnp.arange(DEMANDS)

    def state_to_index(self, state: Any) -> Any:
        return state[0] * self.pipelines + state[1]

    def random_event_probability(self, state: Any, action: Any, demand: Any) -> Any:
        return self.chances[demand[0]]

    def transition(self, state: Any, action: Any, demand: Any) -> tuple[Any, Any]:
        left = state[0] - demand[0]
        stock = jnp.minimum(jnp.maximum(left, 0) + state[1] % 11, 30)
        pipeline = state[1] // 11 + action[0] * (self.pipelines // 11)
        return jnp.stack([stock, pipeline]), jnp.where(left > 0, -1.0 * left, self.lost * left)


def theirs(lead: int, lost: float) -> float:
    solver = RelativeValueIteration(LostSales(lead, lost), epsilon=TOLERANCE, verbose=0)
    return float(solver.solve(max_iterations=10_000).info.gain)


def ours(lead: int, lost: float) -> float:
    newest = 11 ** (lead - 2)

    def reset(s: Any, rng: Any) -> None:
        s.stock, s.pipeline = 0, 0

    def step(s: Any, order: int, rng: Any) -> tuple[float, bool]:
        left = s.stock - rng.poisson(5.0)
        s.stock = min(max(left, 0) + s.pipeline % 11, 30)
        s.pipeline = s.pipeline // 11 + order * newest
        return -1.0 * left if left > 0 else s.lost * left, False

    state = {"stock": range(31), "pipeline": range(11 * newest)}
    simulator = ql.Simulator(reset, step, state, 11, parameters={"lost": lost})
    return ql.solve(simulator, average_reward=True, tolerance=TOLERANCE).value


def timed(solve: Callable[[int, float], float], *arguments: Any) -> tuple[float, float]:
    start = time.perf_counter()
    return -solve(*arguments), time.perf_counter() - start


os.environ["QLEARN_C_CACHE"] = ""  # The first answer includes compiling, as mdpax's does.
ours(2, 4.0), theirs(2, 4.0)  # Both libraries load their compilers.
rows = []
for lead, lost in ((3, 4.0), (3, 9.0), (4, 4.0), (4, 9.0)):
    (cost, seconds), (their_cost, their_seconds) = (timed(f, lead, lost) for f in (ours, theirs))
    assert abs(cost - their_cost) < 1e-4
    call = "the first" if lost == 4 else "with another penalty"
    cells = f"{cost:.4f} | {seconds:.2f} | {their_seconds:.2f} | {their_seconds / seconds:.1f}×"
    rows.append(f"{lead} | {call} | {cells}")
table("lead time | call | cost | our seconds | mdpax's | its time against ours", rows)
