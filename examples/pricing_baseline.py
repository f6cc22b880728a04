"""The baseline of Calvano et al. (2020): two firms learn to set prices. Writes pricing.png."""

import matplotlib.pyplot as plt
import numpy as np

import qlearn_c as ql

market = ql.envs.logit_pricing(firms=2, prices=15, memory=1)
settings = {"alpha": 0.15, "gamma": 0.95, "epsilon": ql.decay(4e-6), "ties": "first"}
result = ql.train(market, until_stable=100_000, runs=1000, seed=0, **settings)
print(result)

gain, rival = result.limit_play().gain, result.impulse_response(agent=0)[:, :, 1]
print(f"standard deviations: gain {gain.std():.3f}, steps {result.stable_since.std():,.0f}")
print(f"after a deviation, the rival's price falls by {np.mean(1 - rival[:, 2] / rival[:, 0]):.1%}")

figure, axes = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
ql.plot.impulse_response(result, ax=axes[0])
ql.plot.strategy(result, ax=axes[1])
figure.savefig("pricing.png", dpi=85)
