"""Certainty equivalence: value iteration on a model of counts."""

from collections import Counter

from . import f32


class Counts:
    def __init__(self, learner):
        self.learner, self.tries, self.rewards, self.links = (
            learner,
            Counter(),
            Counter(),
            Counter(),
        )
        self.v, self.entered, self.lowest, self.terminated = {}, Counter(), 0.0, False
        self.steps = self.planned_at = self.sweeps = 0

    def count(self, s, a, sp, reward, terminated):
        self.v.setdefault(s, 0.0)
        self.tries[s, a] += 1
        self.rewards[s, a] += reward
        self.terminated |= terminated
        if not terminated:
            self.links[s, a, sp] += 1
            self.entered[sp] += 1
        self.steps += 1

        waited, cost = (
            self.steps - self.planned_at,
            len(self.links) + len(self.v) * len(self.learner.q[s]),
        )
        earned = waited * self.learner.planning_steps
        overdue = waited >= self.steps // 8
        if (
            earned >= cost
            and waited >= self.steps // 2048
            and (earned >= cost * self.sweeps or overdue)
        ):
            self.planned_at, self.sweeps, afresh = self.steps, 1, self.learner.gamma > f32(0.999)
            if afresh:
                self.v, self.lowest = dict.fromkeys(self.v, 0.0), 0.0
            while not self.sweep() and afresh and self.sweeps < 2048:
                self.sweeps += 1

    def sweep(self):
        learner, gamma, ahead = self.learner, self.learner.gamma, Counter()
        for (s, a, sp), count in self.links.items():
            ahead[s, a] += count * self.v.get(sp, 0.0 if self.entered[sp] > 1 else self.lowest)
        q = {pair: (self.rewards[pair] + gamma * ahead[pair]) / n for pair, n in self.tries.items()}
        v, least = {}, f32(min(q.values()))
        for s in self.v:
            tried = [a for a in range(len(learner.q[s])) if (s, a) in q]
            v[s] = max(q[s, a] for a in [a for a in tried if a in learner.allowed[s]] or tried)
            learner.q[s][:] = [
                f32(q[s, a]) if a in tried else least if old > -float("inf") else old
                for a, old in enumerate(learner.q[s])
            ]
        rises = [v[s] - self.v[s] for s in v]
        shared = min(rises) if min(rises) > 0 else min(max(rises), 0)
        to_come = 0 if self.terminated or gamma == 1 else shared * gamma / (1 - gamma)
        self.v, self.lowest = (
            {s: each + to_come for s, each in v.items()},
            min(v.values()) + to_come,
        )
        return max(map(abs, rises)) <= 1e-6 * max(map(abs, v.values()))
