"""The learner on a simulator, with a table or with tiles."""

import math
from types import SimpleNamespace

import numpy as np

from . import f32
from .learner import Learner


class SplitMix:
    def __init__(self, state):
        self.state = state

    def bits(self):
        z = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    def random(self):
        return (self.bits() >> 11) / 2**53

    def integers(self, count):
        return int(self.random() * count)


def tile_rows(variables, tilings, axes):
    """Each axis is (tiles, low, high), or a count of whole values from 0."""
    rows = []
    for k in range(tilings):
        row, odd = k, 1
        for x, axis in zip(variables, axes, strict=True):
            if isinstance(axis, int):
                row = row * axis + x
                continue
            tiles, low, high = axis
            place = f32(f32(f32(x) - f32(low)) * f32(tiles / (high - low)))
            place = min(max(place, 0), float(np.nextafter(np.float32(tiles), np.float32(0))))
            parts = int(place) * tilings + int(f32(place % 1 * tilings))
            row = row * (tiles + (tilings > 1)) + (parts + odd * k % tilings) // tilings
            odd += 2
        rows.append(row)
    return tuple(rows)


class Simulated(Learner):
    """`world` has reset, step, mask, actions, time_limit and the `names` of its state."""

    def __init__(self, world, algorithm, axes, tilings=1, *, seed, run, **options):
        key = np.random.SeedSequence(seed).generate_state(8, np.uint64).tolist()[7]
        self.rng = SplitMix(SplitMix((key - (run + 1) * 0x9E3779B97F4A7C15) % 2**64).bits())
        self.sim, self.axes, self.tilings, self.state = world, axes, tilings, SimpleNamespace()
        sides = [a if isinstance(a, int) else a[0] + (tilings > 1) for a in axes]
        shape = {"n_states": tilings * math.prod(sides), "n_actions": world.actions, "mask": None}
        table = SimpleNamespace(**shape, time_limit=world.time_limit)
        super().__init__(table, algorithm, seed=seed, run=run, **options)

    def allowed_now(self):
        mask = self.sim.mask or (lambda s, a: True)
        return [a for a in range(self.sim.actions) if mask(self.state, a)]

    def rows(self):
        return tile_rows([getattr(self.state, n) for n in self.sim.names], self.tilings, self.axes)

    def observe(self):
        (s,) = self.rows()
        self.allowed[s] = self.allowed_now()
        return s

    def start(self):
        self.sim.reset(self.state, self.rng)
        return self.observe()

    def step(self):
        a = self.act()
        self.stream.draw()
        reward, terminated = self.sim.step(self.state, a, self.rng)
        self.learn(a, self.s if terminated else self.observe(), f32(reward), terminated)


class Sums:
    def __init__(self, weights):
        self.weights = weights

    def __getitem__(self, s):
        values = [0.0] * len(self.weights[0])
        for row in s[0]:
            values = [f32(v + w) for v, w in zip(values, self.weights[row], strict=True)]
        return values


class Tiled(Simulated):
    """A state is its rows, and the actions allowed."""

    def start(self):
        if self.steps == 0:
            self.stored, self.mean = self.tables, self.q
            self.q, self.tables = Sums(self.q), list(map(Sums, self.tables))
            self.allowed = {}
        return super().start()

    def observe(self):
        s = self.rows(), tuple(self.allowed_now())
        self.allowed[s] = list(s[1])
        return s

    def features(self, s):
        return s[0]

    def row(self, which, row):
        return self.stored[which][row]

    def weights_table(self):
        return self.mean
