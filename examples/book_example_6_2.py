"""Sutton and Barto's Example 6.2: TD and Monte Carlo on a random walk. Writes example_6_2.png."""

import qlearn_c as ql

walk, common = ql.envs.random_walk(), {"gamma": 1, "initial_v": 0.5, "episodes": 100, "seed": 0}
predictions = {
    f"{name}, α = {alpha}": ql.predict(
        walk, "random", algorithm, alpha=alpha, runs=10_000, **common
    )
    for name, algorithm, alphas in [
        ("TD(0)", "td", [0.05, 0.1, 0.15]),
        ("Monte Carlo", "monte_carlo", [0.01, 0.02, 0.04]),
    ]
    for alpha in alphas
}
ax = ql.plot.curves(predictions)
ax.set_ylim(0)
ax.figure.savefig("example_6_2.png", dpi=90)

for label, prediction in predictions.items():
    print(f"{label}: {prediction.error.mean():.4f}")
