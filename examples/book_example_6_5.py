"""Sutton and Barto's Example 6.5: Sarsa in the windy gridworld. Writes example_6_5.png."""

import matplotlib.pyplot as plt
import numpy as np

import qlearn_c as ql

world = ql.envs.windy()
result = ql.train(world, "sarsa", steps=8000, alpha=0.5, epsilon=0.1, gamma=1, runs=1000, seed=0)
episodes = result.curve.episodes.cumsum(axis=1)
optimum = ql.solve(world, 1)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
steps = result.curve.edges[1:]
left.plot(steps, episodes.mean(axis=0), label="mean of 1,000 runs")
left.fill_between(
    steps, *np.quantile(episodes, [0.05, 0.95], axis=0), alpha=0.2, label="90% of runs"
)
left.set(xlabel="steps", ylabel="episodes completed")
left.legend()
ql.plot.policy(optimum, ax=right).set_title("optimal policy")
figure.savefig("example_6_5.png", dpi=90)

print(f"episodes in 8,000 steps: {result.episodes.mean():.1f}")
for world in (ql.envs.windy(), ql.envs.windy(king_moves=True)):
    shortest = -ql.evaluate(world, ql.solve(world, 1).policy)
    print(f"shortest way with {world.n_actions} moves: {shortest:g}")
