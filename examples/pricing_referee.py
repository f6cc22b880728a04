"""Two questions for the pricing duopoly: are these best responses, and do strangers collude too?"""

import matplotlib.pyplot as plt

import qlearn_c as ql

result = ql.train(ql.envs.logit_pricing(), runs=40, seed=0)
print(result)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
ql.plot.best_response(result, ax=left)
ql.plot.cross_play(result, ax=right)
figure.savefig("referee.png", dpi=100)
