"""Prints a digest of many trainings, which must be the same on every platform and backend."""

import hashlib

import qlearn_c as ql

lake = ql.MDP.from_map(["S...", ".H.H", "...H", "H..G"], slip=0.3, time_limit=50)
JOBS = [
    *((lake, {"algorithm": name}) for name in ("q_learning", "expected_sarsa", "double_q")),
    *((lake, {"algorithm": name}) for name in ("q_lambda", "dyna_q", "prioritized_sweeping")),
    (lake, {"algorithm": "monte_carlo"}),
    (lake, {"algorithm": "sarsa", "n_step": 3, "epsilon": ql.decay(1e-3)}),
    (lake, {"temperature": ql.exponential(1, 0.1), "alpha": ql.visits(0.6)}),
    (lake, {"epsilon": ql.article_schedule()}),
    (ql.envs.bandit([0, 0.5, 1]), {"ucb": 2}),
    (ql.envs.access_control(), {"algorithm": "differential_q"}),
    *((make(), {}) for make in (ql.envs.blackjack, ql.envs.mountain_car, ql.envs.cart_pole)),
    (ql.envs.acrobot(), {"features": ql.Tiles(4, 3)}),
    (ql.envs.logit_pricing(), {}),
]

print("article", hashlib.sha256(ql.train_article(0).table.values.tobytes()).hexdigest())
for problem, options in JOBS:
    results = (
        ql.train(problem, steps=5000, runs=20, seed=0, backend=each, **options)
        for each in ql.backends()
    )
    (digest,) = {hashlib.sha256(result.q.tobytes()).hexdigest() for result in results}
    print(problem.name, *options, digest)
