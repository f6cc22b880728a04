"""Sutton and Barto's Figure 8.2: Dyna-Q in the maze. Writes figure_8_2.png."""

import numpy as np

import qlearn_c as ql

study = ql.sweep(
    ql.envs.dyna_maze(),
    {"planning_steps": [0, 5, 50]},
    algorithm="dyna_q",
    episodes=50,
    alpha=0.1,
    epsilon=0.1,
    gamma=0.95,
    runs=1000,  # the book has 30
    seed=0,
)
ax = ql.plot.curves(study, "lengths")
ax.set_ylim(0, 950)
ax.figure.savefig("figure_8_2.png", dpi=90)

for index, each in enumerate(study.configurations):
    steps = study.curve(index, "lengths")
    print(
        f"{each['planning_steps']} planning steps: first episode {steps.mean[0]:.0f} ± "
        f"{steps.high[0] - steps.mean[0]:.0f} steps, under twice the shortest way from episode "
        f"{np.argmax(steps.mean < 28) + 1}"
    )
