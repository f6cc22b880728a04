"""The pricing duopoly under demand shocks that the firms do not see (Calvano et al., 2020)."""

import math
from typing import Any

import numpy as np

import qlearn_c as ql

PRICES = np.linspace(1.376298, 2.180442, 15)


def reset(s: Any, rng: Any) -> None:
    s.first, s.second = rng.integers(15), rng.integers(15)


def step(s: Any, actions: Any, rng: Any) -> tuple[Any, bool]:
    s.first, s.second = actions[0], actions[1]
    p, q, outside = PRICES[s.first], PRICES[s.second], 0.25 * rng.integers(-1, 2)
    a, b = math.exp((2 - p) / 0.25), math.exp((2 - q) / 0.25)
    total = a + b + math.exp(outside / 0.25)
    return ((p - 1) * a / total, (q - 1) * b / total), False


last_prices = {"first": range(15), "second": range(15)}
terms: Any = {"action_values": PRICES, "nash": 0.218296, "monopoly": 0.339734}
market = ql.Simulator(
    reset, step, last_prices, 15, players=2, simultaneous=True, name="pricing", **terms
)

if __name__ == "__main__":
    print(ql.train(market, ties="first", runs=1000, seed=0))
