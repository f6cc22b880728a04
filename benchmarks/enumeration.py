"""Times `solve` on a simulator beside mdpax: python benchmarks/enumeration.py

mdpax asks for CUDA's wheels. For a CPU alone, install it so:
pip install chex hydra-core jaxtyping loguru numpyro orbax-checkpoint && pip install --no-deps mdpax
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from classics import lost_sales
from mdpax.core.problem import Problem
from mdpax.solvers.relative_value_iteration import RelativeValueIteration
from timing import table

import qlearn_c as ql

jax.config.update("jax_enable_x64", True)
TOLERANCE, DEMANDS = 1e-6, 28
"""Our own tails end at the same demand."""


class LostSales(Problem):
    name = "lost_sales"

    def __init__(self, lead: int) -> None:
        self.pipelines = 11 ** (lead - 1)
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
        return jnp.stack([stock, pipeline]), jnp.where(left > 0, -1.0 * left, 4.0 * left)


def theirs(lead: int) -> float:
    solver = RelativeValueIteration(LostSales(lead), epsilon=TOLERANCE, verbose=0)
    return float(solver.solve(max_iterations=10_000).info.gain)


def ours(lead: int) -> float:
    return ql.solve(lost_sales(lead).simulator(), average_reward=True, tolerance=TOLERANCE).value


def timed(solve: Callable[[int], float], lead: int) -> tuple[float, float]:
    start = time.perf_counter()
    return -solve(lead), time.perf_counter() - start


ours(2), theirs(2)  # Both libraries load their compilers.
rows = []
for lead in (3, 4):
    (cost, seconds), (their_cost, their_seconds) = timed(ours, lead), timed(theirs, lead)
    cells = f"{cost:.4f} | {their_cost:.4f} | {seconds:.1f} | {their_seconds:.1f}"
    rows.append(f"{lead} | {cells} | {their_seconds / seconds:.1f}×")
table("lead time | our cost | mdpax's | our seconds | mdpax's | its time against ours", rows)
