"""Cournot competition in which firms see only the price (Calvano et al., 2021)."""

from typing import Any

import numpy as np

import qlearn_c as ql

QUANTITIES = np.linspace(70, 105, 15)


def reset(s: Any, rng: Any) -> None:
    s.price = rng.integers(37)


def step(s: Any, actions: Any, rng: Any) -> tuple[Any, bool]:
    """The price is 80, 82.5, ..., 170, and the state is its number."""
    s.price = 28 - actions[0] - actions[1] + 8 * rng.integers(2)
    price = 80 + 2.5 * s.price
    return (price * QUANTITIES[actions[0]], price * QUANTITIES[actions[1]]), False


terms: Any = {"action_values": QUANTITIES, "nash": 10_000, "monopoly": 11_250}
market = ql.Simulator(
    reset, step, {"price": range(37)}, 15, players=2, simultaneous=True, name="Cournot", **terms
)
settings: Any = {"epsilon": ql.decay(4e-6), "ties": "first"}

if __name__ == "__main__":
    print(ql.train(market, **settings, runs=1000, seed=0))
