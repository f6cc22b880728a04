"""Sutton and Barto's Figure 10.2: Sarsa with tiles on the mountain car. Writes figure_10_2.png."""

import numpy as np

import qlearn_c as ql

study = ql.sweep(
    ql.envs.mountain_car(),
    {"alpha": [0.1, 0.2, 0.5]},  # the book's α × 8
    algorithm="sarsa",
    features=ql.Tiles(tilings=8, tiles=8),
    episodes=500,
    bins=500,
    epsilon=0,
    gamma=1,
    metric="mean_return",
    runs=1000,  # the book has 100
    seed=0,
)
ax = ql.plot.curves(study, "lengths")
ax.set(yscale="log", ylim=(100, 1000))
ax.set_yticks([100, 200, 400, 1000], ["100", "200", "400", "1000"])
ax.minorticks_off()
ax.figure.savefig("figure_10_2.png", dpi=90)

for index, (each, returns) in enumerate(zip(study.configurations, study.per_run(), strict=True)):
    late = study.curve(index, "lengths").mean[-50:].mean()
    print(f"α = {each['alpha']}: {-np.median(returns):.1f} steps, and {late:.0f} in the last 50")
