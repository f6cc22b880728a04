"""Several learners on one game, and what their strategies come to, by plain loops."""

import copy
import math
from itertools import product
from types import SimpleNamespace

import numpy as np

from . import f32
from .learner import Learner, Xoshiro, by_probability, generators, signed
from .simulation import SplitMix


class Member(Learner):
    """One of a game's learners. The game moves it."""

    def __init__(
        self, index, states, actions, *, seed, run, ties=None, counterfactual=False, **own
    ):
        own.pop("discount", None)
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


class Functions:
    """A simulator's own. `game` has reset, step, mask, see, states, actions and time_limit."""

    def __init__(self, game, seed, run):
        key = np.random.SeedSequence(seed).generate_state(8, np.uint64).tolist()[7]
        self.rng = SplitMix(SplitMix((key - (run + 1) * 0x9E3779B97F4A7C15) % 2**64).bits())
        self.game, self.s = game, SimpleNamespace(**copy.deepcopy(getattr(game, "variables", {})))

    def reset(self):
        self.s.player = 0
        self.game.reset(self.s, self.rng)

    def mover(self):
        return self.s.player

    def step(self, action):
        return self.game.step(self.s, action, self.rng)

    def look(self, k):
        actions = range(self.game.actions)
        return self.game.see(self.s, k), [a for a in actions if self.game.mask(self.s, k, a)]


class Table:
    """The same game, from the arrays of its table."""

    def __init__(self, game, seed, run):
        self.table, self.starts = game.table, generators(seed, run)[2]
        keys = np.random.SeedSequence(seed).generate_state(8, np.uint64).tolist()[4:]
        mixed = [SplitMix((key + run * 0x9E3779B97F4A7C15) % 2**64).bits() for key in keys]
        self.chance, self.actions = Xoshiro(each >> 32 for each in mixed), game.actions

    def reset(self):
        table = SimpleNamespace(mdp=self.table, world=self.starts)
        self.world = Learner.start(table)

    def mover(self):
        return self.table.turn[self.world]

    def step(self, action):
        first, probability, following, rewards, terminated = self.table.outcomes
        counts = self.table.action_counts if np.ndim(action) else [self.actions]
        pair = np.ravel_multi_index(np.atleast_1d(action), counts)
        if len(first) - 1 > math.prod(counts):
            pair += self.world * math.prod(counts)
        i = first[pair] + by_probability(
            probability[first[pair] : first[pair + 1]], self.chance.draw()
        )
        self.world = following[i]
        return rewards[i], terminated[i]

    def look(self, k):
        seen, masks = self.table.views[k, self.world], self.table.masks
        return seen, [a for a in range(self.actions) if masks is None or masks[k, seen, a]]


class Players:
    def __init__(self, game, agents, seed, run):
        self.world = (Table if hasattr(game, "table") else Functions)(game, seed, run)
        self.time_limit, self.returns = game.time_limit, []
        self.by_step = [own.get("discount") == "step" for own in agents]
        self.agents = [
            Member(k, game.states, game.actions, seed=seed, run=run, **own)
            for k, own in enumerate(agents)
        ]
        self.gammas = [agent.gamma for agent in self.agents]
        self.restart()

    def restart(self):
        self.moves, self.age, self.totals = {}, 0, np.zeros(len(self.agents))
        self.world.reset()
        for agent in self.agents:
            agent.begin()

    def look(self, k):
        seen, self.agents[k].allowed[seen] = self.world.look(k)
        return seen

    def act(self, k):
        self.agents[k].s = self.look(k)
        action = self.agents[k].act()
        self.agents[k].stream.draw()
        return action

    def train(self, steps):
        for _ in range(steps):
            rewards, terminated = self.step()
            self.totals, self.age = self.totals + list(map(f32, rewards)), self.age + 1
            if terminated or self.age == self.time_limit:
                self.returns.append(self.totals)
                self.restart()
        return self


class Turns(Players):
    def step(self):
        mover = self.world.mover()
        self.moves[mover] = [action := self.act(mover), 0.0, 1.0]
        rewards, terminated = self.world.step(action)
        for k, move in list(self.moves.items()):
            agent, move[1] = self.agents[k], f32(move[1] + f32(move[2] * f32(rewards[k])))
            if self.by_step[k]:
                agent.gamma = move[2] = f32(move[2] * self.gammas[k])
            if terminated or k == self.world.mover():
                agent.learn(move[0], 0 if terminated else self.look(k), move[1], terminated)
                del self.moves[k]
        return rewards, terminated


class Together(Players):
    def step(self):
        actions = np.array([self.act(k) for k in range(len(self.agents))])
        rewards, terminated = self.world.step(actions)
        for k, agent in enumerate(self.agents):
            agent.learn(actions[k], 0 if terminated else self.look(k), f32(rewards[k]), terminated)
        return rewards, terminated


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
