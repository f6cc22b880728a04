"""Sutton and Barto's Figures 10.4, 12.10 and 12.11: several steps of credit on the mountain car.

Writes figure_10_4.png. Alpha is for the whole update: the book's × 8.
"""

import matplotlib.pyplot as plt
import numpy as np

import qlearn_c as ql

ALPHAS = [0.25, 0.5, 0.75, 1.0, 1.25, 1.5]
FIGURES = {
    "10.4": ({"n_step": [1, 2, 4, 8, 16]}, {"algorithm": "sarsa", "episodes": 50}),
    "12.10": ({"lam": [0, 0.68, 0.84, 0.9, 0.96]}, {"algorithm": "sarsa_lambda", "episodes": 50}),
    "12.11": (
        {"traces": ["replacing", "dutch"]},
        {"algorithm": "sarsa_lambda", "lam": 0.9, "episodes": 20},
    ),
}
common = {"features": ql.Tiles(8, 8), "epsilon": 0, "gamma": 1, "metric": "mean_return", "seed": 0}

figure, axes = plt.subplots(ncols=3, figsize=(13, 4.2), layout="constrained")
for ax, (number, (grid, own)) in zip(axes, FIGURES.items(), strict=True):
    ((name, values),) = grid.items()
    study = ql.sweep(
        ql.envs.mountain_car(),
        grid | {"alpha": ALPHAS},
        time_limit=5000,  # with large steps, a run may diverge or stall
        runs=300,
        **own,
        **common,
    )
    steps = np.nan_to_num(-study.per_run(), nan=np.inf)
    medians = np.median(steps, axis=1).reshape(len(values), -1)
    for value, line in zip(values, medians, strict=True):
        ax.plot(ALPHAS, line, "o-", label=f"{name} = {value}")
        print(f"Figure {number}, {name} = {value}: {line.round(1).tolist()}")
    ax.set(title=f"Figure {number}", xlabel="α", ylim=(0.9 * medians.min(), 1.6 * medians.min()))
    ax.set_ylabel(f"steps an episode in the first {own['episodes']}, median run")
    ax.legend()
figure.savefig("figure_10_4.png", dpi=80)
