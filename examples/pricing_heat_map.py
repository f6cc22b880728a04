"""The profit gain over the step size and the decay of exploration. Writes pricing_heat_map.png."""

import numpy as np

import qlearn_c as ql

decays = [ql.decay(rate) for rate in np.linspace(1e-6, 2e-5, 20)]
grid = {"alpha": np.linspace(0.025, 0.25, 20), "epsilon": decays}
fixed = {"gamma": 0.95, "ties": "first", "until_stable": 100_000, "steps": 10**9}
study = ql.sweep(ql.envs.logit_pricing(), grid, metric="gain", runs=50, seed=0, **fixed)
ql.plot.heat_map(study, "epsilon", "alpha").figure.savefig("pricing_heat_map.png", dpi=90)

gains, steps, stable = map(study.per_run, ("gain", "steps", "stable"))
print(f"mean gain from {gains.mean(axis=1).min():.2f} to {gains.mean(axis=1).max():.2f}")
print(f"{steps.sum():.3g} steps; {stable.sum():,.0f} of {stable.size:,} runs stable")
