"""One run of the engine, a step at a time, with `math`'s exp and log and no tricks."""

import math
from collections import defaultdict
from itertools import accumulate

import numpy as np

from . import WORD, f32
from .counting import Counts


def signed(word):
    """A word's place among the signed 32-bit numbers, counted from the lowest."""
    return word % WORD ^ 2**31


class Xoshiro:
    def __init__(self, words):
        self.words = list(words)

    def peek(self):
        total = (self.words[0] + self.words[3]) % WORD
        return ((total << 7 | total >> 25) + self.words[0]) % WORD

    def draw(self):
        result, s = self.peek(), self.words
        shifted = (s[1] << 9) % WORD
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = (s[3] << 11 | s[3] >> 21) % WORD
        return result

    def below(self, count):
        return self.draw() * count // WORD

    def normal(self):
        while True:
            x, y = ((self.draw() + 0.5) / 2**31 - 1 for _ in range(2))
            if (square := x * x + y * y) < 1:
                return x * math.sqrt(-2 * math.log(square) / square)


def generators(seed, run, spawn_key=()):
    outputs = []
    for key in (
        np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(8, np.uint64).tolist()
    ):
        z = (key + (run + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        outputs.append(z ^ z >> 31)
    low, high = [z % WORD for z in outputs], [z // WORD for z in outputs]
    return Xoshiro(low[:4]), Xoshiro(high[:4]), Xoshiro(low[4:])


def by_probability(probabilities, word):
    for index, total in enumerate(accumulate(probabilities[:-1])):
        if signed(word) < max(1, int(total * WORD + 0.5)):
            return index
    return len(probabilities) - 1


class Learner:
    """`alpha`, `epsilon` and `temperature` are numbers, or functions of the learner."""

    tilings = 1

    def __init__(
        self,
        mdp,
        algorithm="q_learning",
        *,
        alpha,
        epsilon=None,
        temperature=None,
        gamma=0.99,
        seed=0,
        run=0,
        initial_q=0.0,
        time_limit=None,
        lam=None,
        traces="replacing",
        planning_steps=0,
        recall=1,
        power=None,
        ucb=None,
        n_step=None,
        first_visit=False,
        theta=0,
        eta=None,
        policy=None,
        explore_for=0,
    ):
        vars(self).update({name: value for name, value in locals().items() if name != "self"})
        self.gamma = f32(gamma)
        self.cap = time_limit or mdp.time_limit or 100_000
        self.precise = power is not None or (not callable(alpha) and 0 < alpha < 1e-3)
        shape = (mdp.n_states, mdp.n_actions)
        mask = np.ones(shape, bool) if mdp.mask is None else mdp.mask
        mask = mask if policy is None else np.ones((mdp.n_states, 1), bool)
        self.allowed = [np.flatnonzero(row).tolist() for row in mask]
        start = np.where(mask, np.float32(initial_q), -np.inf)
        self.q = start.tolist()
        self.tables = [start.tolist(), start.tolist()] if algorithm == "double_q" else [self.q]
        self.residue, self.visits = defaultdict(float), defaultdict(int)
        self.memory, self.history, self.ended = {}, [], []
        self.taken, self.priority, self.average_reward = defaultdict(int), defaultdict(float), 0.0
        self.novelty, self.counts, self.unit = defaultdict(float), Counts(self), "steps"
        self.steps = self.episodes = 0
        self.stream, self.events, apart = generators(seed, run)
        self.world = apart if planning_steps else self.events
        self.begin()

    def now(self, schedule):
        return f32(schedule(self) if callable(schedule) else schedule)

    def start(self):
        starts = np.flatnonzero(self.mdp.start).tolist()
        shares = self.mdp.start[starts].tolist()
        if len(starts) == 1:
            return starts[0]
        if len(set(shares)) == 1:
            return starts[self.world.below(len(starts))]
        return starts[by_probability(shares, self.world.draw())]

    def begin(self):
        self.s = self.start()
        self.pending, self.age, self.total, self.eligible = None, 0, 0.0, {}
        self.awaiting = []

    # Choosing

    def best(self, table, s):
        return max(table[s][a] for a in self.allowed[s])

    def among(self, actions, word):
        word %= WORD
        word -= word % 256 if self.mdp.n_actions < 256 else 0
        return actions[word * len(actions) // WORD]

    def greedy(self, table, s, word):
        best = self.best(table, s)
        return self.among([a for a in self.allowed[s] if table[s][a] == best], word)

    def weights(self, s):
        best, temperature = self.best(self.q, s), self.now(self.temperature)
        values = [self.q[s][a] for a in self.allowed[s]]
        return [math.exp((value - best) / temperature) for value in values]

    def highest_bounds(self, s):
        counts = [self.taken[s, a] for a in self.allowed[s]]
        time = 1 + sum(self.taken[s, a] for a in range(self.mdp.n_actions))
        bounds = [
            self.q[s][a] + f32(self.ucb) * math.sqrt(math.log(time) / n) if n else math.inf
            for a, n in zip(self.allowed[s], counts, strict=True)
        ]
        return [a for a, bound in zip(self.allowed[s], bounds, strict=True) if bound == max(bounds)]

    @property
    def exploring(self):
        return getattr(self, self.unit) < self.explore_for

    def novelties(self, s):
        return {a: self.novelty[self.features(s)[0], a] for a in self.allowed[s]}

    def choose(self, s, word):
        if self.exploring:
            own = self.novelties(s)
            return self.among([a for a in own if own[a] == max(own.values())], word * 0x9E3779B9)
        if self.policy is not None:
            sums = list(accumulate(map(f32, self.policy[s])))
            return sum(total <= word * 0x9E3779B9 % WORD / WORD * sums[-1] for total in sums)
        if self.ucb is not None:
            tied = self.highest_bounds(s)
            return tied[word * 0x9E3779B9 % WORD * len(tied) // WORD]
        if self.temperature is not None:
            sums = list(accumulate(self.weights(s)))
            return self.allowed[s][sum(total <= word / WORD * sums[-1] for total in sums)]
        if signed(word) < int(self.now(self.epsilon) * WORD):
            return self.among(self.allowed[s], word * 0x9E3779B9)
        return self.greedy(self.q, s, word * 0x9E3779B9)

    # Bootstraps: each returns the table that learns, and the next state's worth

    def q_learning(self, sp):
        return 0, self.best(self.q, sp)

    def sarsa(self, sp):
        self.pending = self.choose(sp, self.stream.peek())
        return 0, self.q[sp][self.pending]

    def expected_sarsa(self, sp):
        values, best = [self.q[sp][a] for a in self.allowed[sp]], self.best(self.q, sp)
        if self.ucb is not None:
            tied = self.highest_bounds(sp)
            return 0, f32(sum(self.q[sp][a] for a in tied) / len(tied))
        if self.temperature is not None:
            weights = self.weights(sp)
            return 0, f32(sum(w * v for w, v in zip(weights, values, strict=True)) / sum(weights))
        *_, total = accumulate(values, lambda x, y: f32(x + y))
        return 0, f32(best + f32(self.now(self.epsilon) * f32(f32(total / len(values)) - best)))

    def double_q(self, sp):
        word = self.stream.draw()
        learner = word % 2
        return learner, self.tables[1 - learner][sp][self.greedy(self.tables[learner], sp, word)]

    def certainty_equivalence(self, sp):
        return 0, 0.0

    q_lambda = dyna_q = prioritized_sweeping = differential_q = q_learning
    td = monte_carlo_prediction = q_learning
    sarsa_lambda = differential_sarsa = sarsa
    monte_carlo = expected_sarsa_lambda = expected_sarsa

    # Learning

    def features(self, s):
        """The rows whose weights add up to the state's values."""
        return [s]

    def row(self, which, row):
        return self.tables[which][row]

    def error(self, which, s, a, target):
        for row in self.features(s):
            self.visits[which, row, a] += 1
        if self.precise and len(self.features(s)) == 1:
            return target - (self.tables[which][s][a] + self.residue[which, s, a])
        return f32(target - self.tables[which][s][a])

    def step_size(self, which, row, a):
        if self.power is None:
            return f32(self.now(self.alpha) / self.tilings)
        return f32(1 / self.tilings) * (1 / self.visits[which, row, a] ** self.power)

    def apply_error(self, which, row, a, error, weight=1.0):
        values, key, alpha = self.row(which, row), (which, row, a), self.step_size(which, row, a)
        if self.precise:
            exact = values[a] + self.residue[key] + alpha * error * weight
            values[a] = f32(exact)
            self.residue[key] = f32(exact - values[a])
        else:
            values[a] = f32(values[a] + f32(f32(alpha * f32(error)) * weight))

    def move_toward(self, which, s, a, target):
        error = self.error(which, s, a, target) - self.average_reward
        for row in self.features(s):
            self.apply_error(which, row, a, error)
            if self.eta is not None:
                self.average_reward += self.eta * self.step_size(which, row, a) * error

    def target(self, reward, terminated, ahead):
        return reward if terminated else f32(reward + f32(self.gamma * ahead))

    def follow_traces(self, s, a, target):
        if self.algorithm == "q_lambda" and self.q[s][a] < self.best(self.q, s):
            self.eligible = {}
        z, taken = self.eligible, [(row, a) for row in self.features(s)]
        dutch = self.traces == "dutch" and bool(z)
        shift = f32(self.q[s][a] - self.old) if dutch else 0.0
        *_, overlap = accumulate((z.get(pair, 0.0) for pair in taken), lambda x, y: f32(x + y))
        error, decay = self.error(0, s, a, target), f32(self.gamma * f32(self.lam))
        for pair in z.keys() - taken:
            self.apply_error(0, *pair, error + shift, z[pair])
        for pair in taken:
            kept = 0.0 if self.traces == "replacing" else z.get(pair, 0.0)
            if dutch:
                kept = f32(kept - f32(f32(self.step_size(0, *pair)) * overlap))
                self.apply_error(0, *pair, shift, kept)
            z[pair] = f32(kept + 1)
            self.apply_error(0, *pair, error, z[pair])
        decayed = {pair: f32(weight * decay) for pair, weight in z.items()}
        self.eligible = {pair: each for pair, each in decayed.items() if abs(each) >= f32(1e-5)}

    def await_return(self, s, a, reward, target, over):
        steps = self.awaiting
        steps.append((s, a, reward))
        if len(steps) == self.n_step:
            total = target
            for *_, earlier in steps[-2::-1]:
                total = self.target(earlier, False, total)
            self.move_toward(0, *steps.pop(0)[:2], total)
        if over and steps:
            rewards = [each[2] for each in steps[-2::-1]]
            totals = accumulate(rewards, lambda total, r: r + self.gamma * total, initial=target)
            seen = set()
            for (s, a, _), total in zip(steps, reversed(list(totals)), strict=True):
                if not self.first_visit or (s, a) not in seen:
                    self.move_toward(0, s, a, f32(total))
                seen.add((s, a))

    def sweep(self, s, a, sp, reward, terminated):
        model = self.memory.setdefault((s, a), {"count": 0, "rewards": 0.0, "next": {}})
        model["count"] += 1
        model["rewards"] += reward
        if not terminated:
            model["next"][sp] = model["next"].get(sp, 0) + 1
        self.priority[s, a] = math.inf
        for _ in range(1 + self.planning_steps):
            queue = sorted(pair for pair, p in self.priority.items() if p > self.theta)
            if not queue:
                return
            s, a = max(queue, key=self.priority.get)
            model, before, self.priority[s, a] = self.memory[s, a], self.best(self.q, s), 0.0
            ahead = 0.0
            for state, count in reversed(model["next"].items()):
                ahead += count * self.best(self.q, state)
            self.move_toward(0, s, a, f32((model["rewards"] + self.gamma * ahead) / model["count"]))
            change = self.gamma * abs(self.best(self.q, s) - before)
            for pair, each in self.memory.items():
                self.priority[pair] += change * each["next"].get(s, 0) / each["count"]

    def plan(self, s, a, outcome):
        ring = self.memory.setdefault((s, a), {})
        count = ring.pop("count", 0)
        ring.update({count % self.recall: outcome, "count": count + 1})
        for _ in range(self.planning_steps):
            pair = list(self.memory)[self.events.below(len(self.memory))]
            ring = self.memory[pair]
            sp, reward, terminated = ring[self.events.below(len(ring) - 1)]
            target = self.target(reward, terminated, self.best(self.q, sp))
            self.apply_error(0, *pair, self.error(0, *pair, target))

    def act(self):
        if self.age == 0 and self.exploring:
            self.first_novelty = max(self.novelties(self.s).values())
        if "sarsa" not in self.algorithm or self.algorithm.startswith("expected"):
            return self.choose(self.s, self.stream.peek())
        return self.choose(self.s, self.events.draw()) if self.pending is None else self.pending

    def update(self, which, s, a, target):
        if self.lam is not None:
            self.follow_traces(s, a, target)
        else:
            self.move_toward(which, s, a, target)
        for row in self.features(s) if self.algorithm == "double_q" else ():
            mean = f32(f32(self.row(0, row)[a] + self.row(1, row)[a]) / 2)
            self.weights_table()[row][a] = mean

    def weights_table(self):
        return self.q

    def learn(self, a, sp, reward, terminated, truncated=False):
        s, a = self.s, a if self.policy is None else 0
        self.taken[s, a] += 1
        if self.exploring:
            old = self.novelty[cell := (self.features(s)[0], a)]
            ahead = self.first_novelty if terminated else max(self.novelties(sp).values())
            self.novelty[cell] = f32(old + f32(f32(ahead - 1) - old) / 2)
        which, ahead = getattr(self, self.algorithm)(sp)
        target = self.target(reward, terminated, ahead)
        if self.n_step or self.algorithm.startswith("monte_carlo"):
            over = terminated or truncated or self.age + 1 == self.cap
            self.await_return(s, a, reward, target, over)
        elif self.algorithm == "certainty_equivalence":
            self.counts.count(s, a, sp, reward, terminated)
        elif self.algorithm == "prioritized_sweeping":
            self.sweep(s, a, sp, reward, terminated)
        else:
            self.update(which, s, a, target)
        self.old = ahead
        if self.algorithm == "dyna_q":
            self.plan(s, a, (sp, reward, terminated))

        if self.exploring and not terminated and (truncated or self.age + 1 == self.cap):
            self.novelty[cell] = f32(old - 0.5)
        self.history.append((s, a, sp, reward, terminated))
        self.s, self.total = sp, self.total + reward
        self.steps, self.age = self.steps + 1, self.age + 1
        if terminated or truncated or self.age == self.cap:
            self.ended.append((self.steps, self.total, self.age, not terminated))
            self.episodes += 1
            self.begin()

    def step(self):
        a = self.act()
        outcomes = self.mdp.transitions(self.s, a)
        index = by_probability(
            [outcome[0] for outcome in outcomes], self.stream.draw() * 0xBBB43AB5
        )
        _, sp, reward, terminated = outcomes[index]
        reward, noise = f32(reward), self.mdp.reward_noise
        if noise is not None and noise[self.s, a] > 0:
            reward = f32(reward + f32(f32(noise[self.s, a]) * self.world.normal()))
        self.learn(a, sp, reward, terminated)

    def train(self, steps=math.inf, episodes=math.inf):
        self.unit = "steps" if episodes == math.inf else "episodes"
        while self.steps < steps and self.episodes < episodes:
            self.step()
        return self

    def train_stepped(self, env, episodes):
        """For an environment of the same size as `mdp`, which must have a single start."""
        self.unit = "episodes"
        for episode in range(episodes):
            self.s, _ = env.reset(seed=self.world.draw())
            while self.episodes == episode:
                a = self.act()
                self.stream.draw()
                sp, reward, terminated, truncated, _ = env.step(a)
                self.learn(a, sp, f32(reward), terminated, truncated)
        return self
