"""What the defaults learn on MountainCar and in Blackjack. Writes variables.png."""

import matplotlib.pyplot as plt

import qlearn_c as ql

car = ql.train(ql.envs.mountain_car(), seed=0)
cards = ql.train(ql.envs.blackjack(), seed=0)

figure, axes = plt.subplots(1, 3, figsize=(14, 3.8), layout="constrained")
ql.plot.values(car, cost=True, ax=axes[0])
ql.plot.policy(car, ax=axes[1])
ql.plot.policy(cards, "dealer's card", "player's sum", ax=axes[2])
figure.savefig("variables.png", dpi=75)
