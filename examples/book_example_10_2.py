"""Sutton and Barto's Example 10.2: access control, by average reward. Writes example_10_2.png."""

import matplotlib.pyplot as plt
import numpy as np

import qlearn_c as ql

queue = ql.envs.access_control()
best = ql.solve(queue, average_reward=True)
result = ql.train(queue, "differential_q", runs=20, seed=0)

figure, (left, right) = plt.subplots(ncols=2, figsize=(11, 4.4), layout="constrained")
for priority in (1, 2, 4, 8):
    states = [queue.states.index((free, priority)) for free in range(11)]
    learned = (result.v - result.v.mean(axis=1, keepdims=True)).mean(axis=0)
    (line,) = left.plot(learned[states], "o", label=f"priority {priority}")
    left.plot((best.v - best.v.mean())[states], color=line.get_color())
left.set(xlabel="free servers", ylabel="differential value: learned (dots), and exact")
left.legend()
ql.plot.curves(result, ax=right)
figure.savefig("example_10_2.png", dpi=90)

print(f"best average reward {best.average_reward:.4f}")
print(f"learned policies: median {np.median(result.score().learned):.4f}")
print(f"their own estimates: median {np.median(result.average_reward):.4f}")
