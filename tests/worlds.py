"""Simulators that several test files share. Each compiles once in a test run."""

from types import SimpleNamespace

import qlearn_c as ql


def empty_shelves(s, rng):
    s.stock = 0


def trade(s, action, rng):
    stock = min(s.stock + action, 50)
    sold = min(stock, rng.poisson(6.0))
    s.stock = stock - sold
    return s.price * sold - 2 * action - (10 if action else 0) - 0.1 * s.stock, False


SHOP = ql.Simulator(empty_shelves, trade, {"stock": range(51)}, 21, parameters={"price": 5.0})


def world(reset, step, state, actions, mask=None, hidden=None):
    """A simulator, and the same for the reference learner."""
    options = {"mask": mask, "time_limit": 17}
    plain = SimpleNamespace(reset=reset, step=step, actions=actions, names=list(state), **options)
    return ql.Simulator(reset, step, state, actions, hidden=hidden, **options), plain


def drop(s, rng):
    s.x, s.y, s.wind = rng.integers(5), rng.integers(3), rng.random()


def walk(s, action, rng):
    s.x += (action - 1) if rng.random() < 0.8 else -1
    s.y = (s.y + action) % 3
    return s.wind * s.y - action, not 0 <= s.x < 5


def off_the_diagonal(s, action):
    return action != s.y


def launch(s, rng):
    s.x, s.gear, s.v = 2 * rng.random() - 1, rng.integers(2), 0.0


def fly(s, action, rng):
    s.v += 0.3 * (action - 1) + 0.2 * (rng.random() - 0.5)
    s.x += 0.5 * s.v
    s.gear = (s.gear + action) % 2
    return s.gear - s.x * s.x, abs(s.x) > 1


def within_reason(s, action):
    return action != (0 if s.v < -0.1 else 2) or s.gear == 1


CELLS, WIND = {"x": range(5), "y": range(3)}, {"wind": (0, 1)}
AIR = {"x": (-1, 1), "gear": range(2), "v": (-float("inf"), float("inf"))}
WALKS = {
    "two actions": world(drop, walk, CELLS, 2, hidden=WIND),
    "four actions": world(drop, walk, CELLS, 4, hidden=WIND),
    "masked": world(drop, walk, CELLS, 5, off_the_diagonal, WIND),
}
FLIGHTS = {
    "three actions": world(launch, fly, AIR, 3),
    "masked": world(launch, fly, AIR, 5, within_reason),
}
FLIGHT_AXES = [(4, -1, 1), 2, (3, -0.5, 0.5)]


def flight_tiles(tilings):
    return ql.Tiles(tilings, {"x": 4, "v": 3}, low={"v": -0.5}, high={"v": 0.5})
