"""Several learners on one game, and what their strategies come to, by plain loops."""

import math
from itertools import product
from types import SimpleNamespace

import numpy as np

from . import f32
from .learner import Learner, generators, signed
from .simulation import SplitMix


class Member(Learner):
    """One of a game's learners. The game moves it."""

    def __init__(
        self, index, states, actions, *, seed, run, ties=None, counterfactual=False, **own
    ):
        table = SimpleNamespace(n_states=states, n_actions=actions, mask=None, time_limit=2**62)
        super().__init__(table, seed=seed, run=run, **own)
        self.ties, self.counterfactual = ties, counterfactual
        if index:
            self.stream, self.events, _ = generators(seed, run, spawn_key=(2, index))

    def start(self):
        return 0

    def choose(self, s, word):
        greedy = self.temperature is None and signed(word) >= int(self.now(self.epsilon) * 2**32)
        return (
            self.greedy(self.q, s, 0)
            if greedy and self.ties == "first"
            else super().choose(s, word)
        )

    def learn_from_all(self, outcomes):
        """`outcomes` has (next state, reward) for each action."""
        bootstrap = getattr(self, self.algorithm)
        targets = [self.target(reward, False, bootstrap(sp)[1]) for sp, reward in outcomes]
        for a, target in enumerate(targets):
            self.update(0, self.s, a, target)


def policies_of(learners):
    return [[row.index(max(row)) for row in each.q] for each in learners]


class Repeated:
    def __init__(self, payoffs, memory, agents, seed, run, restart_after=None):
        self.payoffs, self.restart_after = payoffs, restart_after
        joint = list(product(*map(range, payoffs.shape[:-1])))
        self.histories = list(product(joint, repeat=memory))
        self.numbers = {history: s for s, history in enumerate(self.histories)}
        self.agents = []
        for k, own in enumerate(agents):
            count = payoffs.shape[k]
            means = [np.take(payoffs[..., k], a, axis=k).mean() for a in range(count)]
            start = {"initial_q": np.divide(means, 1 - own["gamma"])}
            self.agents.append(
                Member(k, len(self.histories), count, seed=seed, run=run, **start | own)
            )
        self.starts, self.steps, self.since = generators(seed, run)[2], 0, 0
        self.totals = np.zeros(len(agents))
        self.restart()

    def restart(self):
        self.s = self.starts.below(len(self.histories))
        for agent in self.agents:
            agent.begin()
            agent.s = self.s

    def outcome(self, actions, k):
        following = (*self.histories[self.s], tuple(actions))[1:]
        return self.numbers[following], f32(self.payoffs[(*actions, k)])

    def step(self):
        before, actions = policies_of(self.agents), [agent.act() for agent in self.agents]
        for k, agent in enumerate(self.agents):
            agent.stream.draw()
            sp, reward = self.outcome(actions, k)
            if agent.counterfactual:
                others = ([*actions[:k], a, *actions[k + 1 :]] for a in agent.allowed[0])
                agent.learn_from_all([self.outcome(each, k) for each in others])
                agent.s, agent.steps = sp, agent.steps + 1
            else:
                agent.learn(actions[k], sp, reward, False)
            self.totals[k] += reward
        self.s, self.steps = sp, self.steps + 1
        self.since = self.since if policies_of(self.agents) == before else self.steps
        if self.restart_after and self.steps % self.restart_after == 0:
            self.restart()

    def train(self, steps, until_stable=math.inf):
        while self.steps < steps and self.steps - self.since < until_stable:
            self.step()
        return self


class Turns:
    """`world` has reset, step, mask, actions, time_limit, and an integer `x` below `states`."""

    def __init__(self, world, agents, seed, run):
        key = np.random.SeedSequence(seed).generate_state(8, np.uint64).tolist()[7]
        self.rng = SplitMix(SplitMix((key - (run + 1) * 0x9E3779B97F4A7C15) % 2**64).bits())
        self.world, self.state, self.returns = world, SimpleNamespace(), []
        self.agents = [
            Member(k, world.states, world.actions, seed=seed, run=run, **own)
            for k, own in enumerate(agents)
        ]
        self.restart()

    def restart(self):
        self.state.player, self.moves, self.age = 0, {}, 0
        self.world.reset(self.state, self.rng)
        self.totals = np.zeros(len(self.agents))
        for agent in self.agents:
            agent.begin()

    def look(self, agent):
        actions = range(self.world.actions)
        agent.allowed[self.state.x] = [a for a in actions if self.world.mask(self.state, a)]
        return self.state.x

    def step(self):
        mover = self.agents[self.state.player]
        mover.s = self.look(mover)
        self.moves[self.state.player] = [action := mover.act(), 0.0]
        mover.stream.draw()
        rewards, terminated = self.world.step(self.state, action, self.rng)
        self.totals, self.age = self.totals + list(map(f32, rewards)), self.age + 1
        for k, move in list(self.moves.items()):
            move[1] = f32(move[1] + f32(rewards[k]))
            if terminated or k == self.state.player:
                agent = self.agents[k]
                agent.learn(move[0], 0 if terminated else self.look(agent), move[1], terminated)
                del self.moves[k]
        if terminated or self.age == self.world.time_limit:
            self.returns.append(self.totals)
            self.restart()

    def train(self, steps):
        for _ in range(steps):
            self.step()
        return self


class Strategies:
    """`policies` is (agents, S)."""

    def __init__(self, game, policies, last):
        joint = list(product(*map(range, game.payoffs.shape[:-1])))
        self.histories = list(product(joint, repeat=game.memory))
        self.game, self.policies, path = game, policies, [last]
        while path.count(path[-1]) == 1:
            path.append(self.after(path[-1], self.actions(path[-1])))
        self.cycle = path[path.index(path[-1]) : -1]

    def actions(self, s, deviation=None):
        return tuple((deviation or {}).get(k, int(own[s])) for k, own in enumerate(self.policies))

    def after(self, s, actions):
        return self.histories.index((*self.histories[s], actions)[1:])

    def payoffs(self):
        return np.mean([self.game.payoffs[self.actions(s)] for s in self.cycle], axis=0)

    def in_equilibrium(self, gammas):
        states = range(len(self.histories))
        moves = np.eye(len(states))[[self.after(s, self.actions(s)) for s in states]]
        for k, gamma in enumerate(gammas):
            own = self.game.payoffs[..., k]
            earned = [own[self.actions(s)] for s in states]
            v = np.linalg.solve(np.eye(len(states)) - gamma * moves, earned)
            for s, a in product(self.cycle, range(own.shape[k])):
                actions = self.actions(s, {k: a})
                if own[actions] + gamma * v[self.after(s, actions)] > v[s] + 1e-8:
                    return False
        return True

    def response(self, agent, periods):
        paths, own = [], self.game.payoffs[..., agent]
        for s in self.cycle:
            paths.append([])
            for period in range(periods + 1):
                choices = [self.actions(s, {agent: a}) for a in range(own.shape[agent])]
                actions = max(choices, key=own.__getitem__) if period == 1 else self.actions(s)
                paths[-1].append([self.game.action_values[k][a] for k, a in enumerate(actions)])
                s = self.after(s, actions)
        return np.mean(paths, axis=0)
