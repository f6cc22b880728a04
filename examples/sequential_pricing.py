"""Two firms that set their prices in turn (Klein, 2021)."""

from typing import Any

import qlearn_c as ql


def reset(s: Any, rng: Any) -> None:
    s.rival = rng.integers(7)


def profit(own: int, other: int) -> float:
    price = own / 6
    return price * (1 - price) * (1 if own < other else 0.5 if own == other else 0)


def step(s: Any, action: int, rng: Any) -> tuple[Any, bool]:
    """The state is the price of the firm that is not to move."""
    mover, waiter = profit(action, s.rival), profit(s.rival, action)
    s.rival, s.player = action, 1 - s.player
    return ((waiter, mover) if s.player == 0 else (mover, waiter)), False


prices = [k / 6 for k in range(7)]
market = ql.Simulator(
    reset, step, {"rival": range(7)}, 7, players=2, action_values=prices, name="sequential pricing"
)
settings: Any = {
    "alpha": 0.3,
    "gamma": 0.95,
    "discount": "step",
    "epsilon": ql.exponential(1, 1e-6),
}

if __name__ == "__main__":
    result = ql.train(market, **settings, steps=500_000, runs=1000, seed=0)
    profits = result.limit_play().payoffs.mean(axis=1)
    print(
        f"mean profit {profits.mean():.4f}, and the monopoly's in {(profits > 0.1249).mean():.1%}"
    )
