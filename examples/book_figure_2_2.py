"""Sutton and Barto's Figures 2.2 and 2.4: the ten-armed testbed. Writes figure_2_2.png."""

import matplotlib.pyplot as plt

import qlearn_c as ql

study = ql.sweep(
    ql.envs.testbed(20_000),  # the book has 2,000
    [{"epsilon": [0, 0.01, 0.1]}, {"ucb": 2}],
    steps=1000,
    bins=200,
    alpha=ql.visits(),  # sample averages
    record=["optimal"],
    metric="mean_return",
    runs=20_000,
    seed=0,
)
figure, (left, right) = plt.subplots(ncols=2, figsize=(11, 4.4), layout="constrained")
ql.plot.curves(study, ax=left).set_ylabel("average reward")
ql.plot.curves(study, "optimal", ax=right).set_ylim(0, 1)
figure.savefig("figure_2_2.png", dpi=90)

for index, each in enumerate(study.configurations):
    late = study.curve(index, "optimal").mean[-20:].mean()
    print(f"{each}: {late:.1%} optimal in the last 100 steps, reward {study.estimate(index)}")
