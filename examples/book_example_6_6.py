"""Sutton and Barto's Example 6.6: Sarsa and Q-learning on the cliff. Writes example_6_6.png."""

import qlearn_c as ql

study = ql.sweep(
    ql.envs.cliff_walking(),
    {"algorithm": ["sarsa", "q_learning"]},
    episodes=500,
    alpha=0.5,
    epsilon=0.1,
    gamma=1,
    runs=10_000,
    bins=500,
    seed=0,
)
ax = ql.plot.curves(study)
ax.set_ylim(-100, 0)
ax.figure.savefig("example_6_6.png", dpi=90)

for index, each in enumerate(study.configurations):
    print(f"{each['algorithm']}, last 100 episodes: {study.curve(index).mean[400:].mean():.1f}")
