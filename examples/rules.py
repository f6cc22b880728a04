"""Speedy, Maxmin and Weighted Q-learning as Rules, on a biased problem. Writes rules.png."""

from typing import Any

import numpy as np

import qlearn_c as ql


def speedy(tables: Any, t: Any) -> None:
    """Azar, Munos, Ghavamzadeh and Kappen (2011). It also keeps each pair's value before last."""
    q, previous = tables
    s, a, going_on = t.state, t.action, 0 if t.terminated else t.gamma
    old = t.reward + going_on * previous[t.next_state].max()
    new = t.reward + going_on * q[t.next_state].max()
    previous[s, a] = q[s, a]
    q[s, a] += t.alpha * (old - q[s, a]) + (1 - t.alpha) * (new - old)


def maxmin(tables: Any, t: Any, rng: Any) -> None:
    """Lan, Pan, Fyshe and White (2020). The first table is the least of the others."""
    q, s, a = tables[0], t.state, t.action
    target = t.reward + (0 if t.terminated else t.gamma * q[t.next_state].max())
    learner = tables[rng.integers(1, len(tables))]
    learner[s, a] += t.alpha * (target - learner[s, a])
    q[s, a] = learner[s, a]
    for table in tables[1:]:
        q[s, a] = min(q[s, a], table[s, a])


def weighted(tables: Any, t: Any, rng: Any) -> None:
    """D'Eramo, Nuara and Restelli (2016). Each next action counts by its probability of being
    the best, which is estimated here from a few draws of Gaussian values."""
    q, squares, weights = tables
    s, a, following, ahead = t.state, t.action, t.next_state, 0.0
    for _ in range(0 if t.terminated else t.draws):
        best, its_value = -np.inf, 0.0
        for b, mean in enumerate(q[following]):
            if mean > -np.inf:
                variance = max(squares[following, b] - mean**2, 0) * weights[following, b]
                drawn = rng.normal(mean, np.sqrt(variance))
                if drawn > best:
                    best, its_value = drawn, mean
        ahead += its_value / t.draws
    target = t.reward + t.gamma * ahead
    q[s, a] += t.alpha * (target - q[s, a])
    squares[s, a] += t.alpha * (target**2 - squares[s, a])
    weights[s, a] = (1 - t.alpha) ** 2 * weights[s, a] + t.alpha**2


RULES = [
    ql.Rule(speedy, tables=2),
    ql.Rule(maxmin, tables=5),
    ql.Rule(weighted, tables=3, parameters={"draws": 10}),
]

study = ql.sweep(
    ql.envs.maximization_bias(),
    {"algorithm": ["q_learning", "double_q", *RULES]},
    episodes=300,
    alpha=0.1,
    epsilon=0.1,
    gamma=1,
    record=["optimal"],
    metric="mean_optimal",
    runs=2000,
    seed=0,
)
ql.plot.curves(study, "optimal").figure.savefig("rules.png", dpi=90)
print(study)
