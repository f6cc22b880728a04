"""Sutton and Barto's Figure 6.3 at full size: 57 settings, twice. Writes figure_6_3.png."""

import time

import matplotlib.pyplot as plt

import qlearn_c as ql

# Near alpha = 1 Sarsa's episodes grow very long. This cap is the library's default.
CAP = 100_000
ALGORITHMS = ["expected_sarsa", "sarsa", "q_learning"]
GRID = {"algorithm": ALGORITHMS, "alpha": [k / 20 for k in range(2, 21)]}
COMMON = {"epsilon": 0.1, "gamma": 1, "time_limit": CAP, "bins": 1, "seed": 0}
COMMON["metric"] = "mean_return"

began = time.perf_counter()
figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), sharey=True, layout="constrained")
for ax, (episodes, runs) in zip(axes, [(100, 50_000), (100_000, 10)], strict=True):
    study = ql.sweep(ql.envs.cliff_walking(), GRID, episodes=episodes, runs=runs, **COMMON)
    title = f"{episodes:,} episodes, {runs:,} runs"
    ql.plot.sensitivity(study, "alpha", ax=ax).set(title=title, ylim=(-160, 0))

    steps, cut = study.per_run("steps").sum(), study.per_run("truncations").sum()
    print(f"{title}: {steps:,.0f} steps, {cut:,.0f} episodes cut off")
    for name in ALGORITHMS:
        half, one = (study.estimate({"algorithm": name, "alpha": alpha}) for alpha in (0.5, 1.0))
        print(f"  {name}: {half} at alpha 0.5, {one} at alpha 1")

figure.savefig("figure_6_3.png", dpi=90)
print(f"{time.perf_counter() - began:.0f} seconds")
