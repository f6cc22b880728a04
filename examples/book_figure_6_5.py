"""Sutton and Barto's Figure 6.5: maximization bias. Writes figure_6_5.png."""

import matplotlib.pyplot as plt

import qlearn_c as ql

study = ql.sweep(
    ql.envs.maximization_bias(),
    {"algorithm": ["q_learning", "double_q"]},
    episodes=300,
    alpha=0.1,
    epsilon=0.1,
    gamma=1,
    runs=10_000,
    bins=300,
    seed=0,
)

figure, ax = plt.subplots(figsize=(7, 4.4), layout="constrained")
for index, colour in enumerate(["#D55E00", "#0072B2"]):
    name = study.configurations[index]["algorithm"]
    # Going right takes one step, and going left two.
    left, low, high = (100 * (steps - 1) for steps in study.curve(index, "lengths")[:3])
    ax.plot(range(1, 301), left, color=colour, label=name)
    ax.fill_between(range(1, 301), low, high, color=colour, alpha=0.2, linewidth=0)
    print(
        f"{name}: left {left[0]:.1f}% at first, {left.max():.1f}% in episode {left.argmax() + 1}, "
        f"{left[290:].mean():.1f}% in the last ten"
    )
ax.axhline(5, color="0.3", linestyle="--", linewidth=1, label="the least that ε = 0.1 allows")
ax.set(xlabel="episodes", ylabel="% of runs that go left from A", ylim=(0, 100))
ax.legend()
figure.savefig("figure_6_5.png", dpi=90)
