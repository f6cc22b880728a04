"""A hundred drivers on Braess's network. Nash's cost is 2, and the optimum's 1.5."""

from typing import Any

import numpy as np

import qlearn_c as ql

DRIVERS = 100


def reset(s: Any, rng: Any) -> None:
    pass


def step(s: Any, actions: Any, rng: Any) -> tuple[Any, bool]:
    """The routes are up, down and across."""
    down = across = 0
    for route in actions:
        down, across = down + (route == 1), across + (route == 2)
    loads = np.array([DRIVERS - down, down + across, across])
    return (-1 - loads / DRIVERS)[actions], False


network = ql.Simulator(reset, step, {}, 3, players=DRIVERS, simultaneous=True, name="Braess")


def mean_costs(epsilon: float, runs: int = 100) -> Any:
    """Returns each run's, over the periods 2,001 to 10,000."""
    first = np.random.default_rng(0).uniform(-2, 0, (runs, DRIVERS, 1, 3))
    settings: Any = {"alpha": 0.1, "gamma": 0, "epsilon": epsilon, "initial_q": first}
    result = ql.train(network, **settings, steps=10_000, bins=5, runs=runs, seed=0)
    return -result.curve.returns[:, :, 1:].mean(axis=(1, 2))


if __name__ == "__main__":
    for epsilon in (0.01, 0.05):
        print(f"epsilon {epsilon}: mean cost {mean_costs(epsilon).mean():.3f}")
