"""Classic problems, each as a simulator. The defaults are judged on them, here and in the tests.

The defaults were chosen on those of `DESIGN`, and only then run on those of `HELD_OUT`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import qlearn_c as ql


class Classic(NamedTuple):
    reset: Callable[..., None]
    step: Callable[..., Any]
    state: dict[str, range]
    actions: int
    gamma: float | None = None
    time_limit: int | None = None
    mask: Callable[..., Any] | None = None

    def simulator(self, step: Callable[..., Any] | None = None) -> ql.Simulator:
        options = {"mask": self.mask, "time_limit": self.time_limit}
        return ql.Simulator(self.reset, step or self.step, self.state, self.actions, **options)

    def black_box(self) -> ql.Simulator:
        """The same, with a trace of continuous noise, so that it cannot be enumerated."""
        step = self.step

        def noisy(s, action, rng):
            reward, terminated = step(s, action, rng)
            return reward + 1e-9 * (rng.random() - 0.5), terminated

        return self.simulator(noisy)


def gap_closed(model: ql.MDP, policies: Any, gamma: float | None) -> Any:
    """Returns the share of the way from a random policy's return to the optimal policy's."""
    random, best = (ql.evaluate(model, p) for p in ("random", ql.solve(model, gamma).policy))
    return (ql.evaluate(model, policies) - random) / (best - random)


def at_zero(s, rng):
    s.x = 0


def at_origin(s, rng):
    s.x, s.y = 0, 0


def river_swim(n, time_limit=None):
    def step(s, action, rng):
        here, u = s.x, rng.random()
        if action == 0:
            s.x = max(here - 1, 0)
            return 0.005 * (here == 0), False
        if here == n - 1:
            s.x = here if u < 0.6 else here - 1
            return 1.0 * (s.x == here), False
        s.x = here + 1 if u < (0.35 if here else 0.6) else here - (here > 0 and u >= 0.95)
        return 0.0, False

    return Classic(at_zero, step, {"x": range(n)}, 2, time_limit=time_limit)


def deep_sea(n):
    right = np.random.default_rng(0).integers(2, size=(n, n))

    def step(s, action, rng):
        goes_right = action == right[s.y, s.x]
        reward = (s.x == n - 1) - 0.01 / n if goes_right else 0.0
        s.x, s.y = min(s.x + 1, n - 1) if goes_right else max(s.x - 1, 0), s.y + 1
        return reward, s.y == n

    return Classic(at_origin, step, {"x": range(n), "y": range(n)}, 2)


def lock():
    code = np.random.default_rng(0).integers(4, size=20)

    def step(s, digit, rng):
        s.x = s.x + 1 if digit == code[s.x] else 0
        return 0.001 if s.x == 0 else 1.0 * (s.x == 20), s.x == 20

    return Classic(at_zero, step, {"x": range(20)}, 4, time_limit=100)


def secretary(n=100):
    def reset(s, rng):
        s.t, s.best = 1, 1

    def step(s, stop, rng):
        if stop or s.t == n:
            return s.best * s.t / n, True
        s.t += 1
        s.best = int(rng.random() < 1 / s.t)
        return 0.0, False

    return Classic(reset, step, {"t": range(1, n + 1), "best": range(2)}, 2, gamma=1)


def gambler():
    def reset(s, rng):
        s.x = rng.integers(1, 100)

    def step(s, action, rng):
        s.x += action + 1 if rng.random() < 0.4 else -action - 1
        return 1.0 * (s.x == 100), s.x == 0 or s.x == 100

    def affordable(s, action):
        return action < min(s.x, 100 - s.x)

    return Classic(reset, step, {"x": range(1, 100)}, 50, gamma=1, mask=affordable)


def garnet(shift=0.0, scale=1.0, states=50, actions=5, seed=0):
    random = np.random.default_rng(seed)
    following = random.integers(states, size=(states, actions, 3))
    chances = random.dirichlet(np.ones(3), (states, actions))
    rewards = scale * random.random((states, actions)) + shift

    def step(s, action, rng):
        here = s.x
        s.x = following[here, action, rng.choice(3, p=chances[here, action])]
        return rewards[here, action], False

    return Classic(at_zero, step, {"x": range(states)}, actions)


def airline():
    fares, demand = (100, 150, 200, 300, 400), (0.6, 0.42, 0.3, 0.15, 0.07)

    def reset(s, rng):
        s.t, s.seats = 0, 50

    def step(s, action, rng):
        sold = rng.random() < demand[action] * (0.6 + 0.8 * s.t / 200)
        s.t, s.seats = s.t + 1, s.seats - sold
        return 1.0 * fares[action] * sold, s.t == 200 or s.seats == 0

    return Classic(reset, step, {"t": range(200), "seats": range(1, 51)}, 5, gamma=1)


def lost_sales(lead):
    """The orders on their way are the digits of `pipeline`, the oldest last."""
    newest = 11 ** (lead - 2)

    def reset(s, rng):
        s.stock, s.pipeline = 0, 0

    def step(s, order, rng):
        left = s.stock - rng.poisson(5.0)
        s.stock = min(max(left, 0) + s.pipeline % 11, 30)
        s.pipeline = s.pipeline // 11 + order * newest
        return -1.0 * left if left > 0 else 4.0 * left, False

    return Classic(reset, step, {"stock": range(31), "pipeline": range(11 * newest)}, 11)


def slow_demand():
    def step(s, order, rng):
        sold = min(s.x, rng.geometric(0.7) - 1)
        s.x += order - sold
        return sold - 0.2 * order - (0.8 if order else 0.0), False

    def fits(s, order):
        return s.x + order <= 20

    return Classic(at_zero, step, {"x": range(21)}, 21, gamma=0.98, mask=fits)


def six_arms():
    opens, pays = (1, 0.15, 0.1, 0.05, 0.03, 0.01), (50, 133, 300, 800, 1660, 6000)
    opens = np.array(opens)

    def step(s, action, rng):
        if s.x == 0:
            s.x = (action + 1) * (rng.random() < opens[action])
        elif action != 4 if s.x == 1 else action == s.x - 1:
            return 1.0 * pays[s.x - 1], False
        else:
            s.x = 0
        return 0.0, False

    return Classic(at_zero, step, {"x": range(7)}, 6)


def forest():
    def step(s, cut, rng):
        age = s.x
        s.x = 0 if cut or rng.random() < 0.1 else min(age + 1, 19)
        return 1.0 * ((age > 0) + (age == 19)) if cut else 4.0 * (age == 19), False

    return Classic(at_zero, step, {"x": range(20)}, 2)


def access_control():
    def reset(s, rng):
        s.free, s.priority = 10, rng.integers(4)

    def step(s, accept, rng):
        served = int(accept == 1 and s.free > 0)
        reward, s.free = served * 2.0**s.priority, s.free - served
        s.free += rng.binomial(10 - s.free, 0.06)
        s.priority = rng.integers(4)
        return reward, False

    return Classic(reset, step, {"free": range(11), "priority": range(4)}, 2)


def board(rows, slip=0.0, move=0.0, hole=0.0, gamma=None, time_limit=None):
    """A map with the letters of `MDP.from_map`, and C for a cliff that leads back to the start."""
    cells = np.array([[".SGH#C".index(letter) for letter in row] for row in rows])
    (height, width), (top, left) = cells.shape, np.argwhere(cells == 1)[0].tolist()

    def reset(s, rng):
        s.x, s.y = left, top

    def step(s, action, rng):
        u = rng.random()
        way = (action + (1 if u < slip / 2 else 3 if u < slip else 0)) % 4
        x = min(max(s.x + (-1, 0, 1, 0)[way], 0), width - 1)
        y = min(max(s.y + (0, -1, 0, 1)[way], 0), height - 1)
        if cells[y, x] != 4:
            s.x, s.y = (left, top) if cells[y, x] == 5 else (x, y)
        return (move, move, 1.0, hole, move, hole)[cells[y, x]], 2 <= cells[y, x] <= 3

    return Classic(reset, step, {"x": range(width), "y": range(height)}, 4, gamma, time_limit)


def shop():
    def step(s, order, rng):
        stock = min(s.x + order, 50)
        sold = min(stock, rng.poisson(6.0))
        s.x = stock - sold
        return 5 * sold - 2 * order - (10 if order else 0) - 0.1 * s.x, False

    return Classic(at_zero, step, {"x": range(51)}, 21)


def machine():
    def step(s, replace, rng):
        wear = s.x
        s.x = 0 if replace else min(wear + rng.binomial(2, 0.2), 29)
        return -40.0 if replace else 10 - 0.05 * wear * wear, False

    return Classic(at_zero, step, {"x": range(30)}, 2)


def maximisation_bias():
    def step(s, action, rng):
        if s.x == 0:
            s.x = 1
            return 0.0, action > 0
        return (rng.binomial(16, 0.5) - 8) / 2 - 0.1, True

    def allowed(s, action):
        return s.x == 1 or action < 2

    return Classic(at_zero, step, {"x": range(2)}, 10, gamma=1, mask=allowed)


def job_search():
    """McCall's model. An accepted wage is paid at once, for 100 periods."""

    def reset(s, rng):
        s.x = rng.binomial(50, 0.4)

    def step(s, accept, rng):
        if accept:
            return 100.0 * (10 + s.x), True
        s.x = rng.binomial(50, 0.4)
        return -25.0, False

    return Classic(reset, step, {"x": range(51)}, 2, gamma=1)


def chain():
    def step(s, action, rng):
        if (action == 1) != (rng.random() < 0.2):
            s.x = 0
            return 2.0, False
        here, s.x = s.x, min(s.x + 1, 4)
        return 10.0 * (here == 4), False

    return Classic(at_zero, step, {"x": range(5)}, 2)


def car_rental(most=10):
    """Jack's, with half as many cars."""

    def day(cars, requests, returns):
        rented = min(cars, requests)
        return min(cars - rented + returns, most), rented

    def step(s, action, rng):
        moved = action - 3
        s.x, first = day(min(s.x - moved, most), rng.binomial(4, 0.4), rng.binomial(4, 0.4))
        s.y, second = day(min(s.y + moved, most), rng.binomial(5, 0.45), rng.binomial(3, 0.35))
        return 10.0 * (first + second) - 2 * abs(moved), False

    def possible(s, action):
        return -s.y <= action - 3 <= s.x

    cars = {"x": range(most + 1), "y": range(most + 1)}
    return Classic(at_origin, step, cars, 7, gamma=0.9, mask=possible)


def service_rate():
    def step(s, speed, rng):
        u, waiting = rng.random(), s.x
        s.x = min(waiting + 1, 40) if u < 0.3 else max(waiting - (u < 0.45 + 0.15 * speed), 0)
        return -0.2 * waiting - (0.0, 0.5, 1.5, 3.5)[speed], False

    return Classic(at_zero, step, {"x": range(41)}, 4)


def american_put():
    def step(s, exercise, rng):
        if exercise or s.y == 40:
            return max(100 - 100 * 1.03 ** (2.0 * s.x - s.y), 0.0), True
        s.x, s.y = s.x + (rng.random() < 0.52), s.y + 1
        return 0.0, False

    return Classic(at_origin, step, {"x": range(41), "y": range(41)}, 2, gamma=1)


def pig():
    """Reach 50 in the fewest turns. A roll of 1 loses the turn's points."""

    def step(s, hold, rng):
        roll = 0 if hold else rng.integers(1, 7)
        s.x, s.y = s.x + hold * s.y, s.y + roll if roll > 1 else 0
        return -1.0 * (roll < 2), s.x + s.y >= 50

    return Classic(at_origin, step, {"x": range(50), "y": range(50)}, 2, gamma=1)


def parking():
    def reset(s, rng):
        s.x, s.free = 60, 0

    def step(s, park, rng):
        if park and s.free:
            return -1.0 * s.x, True
        s.x, s.free = s.x - 1, int(rng.random() < 0.1)
        return -50.0 * (s.x == 0), s.x == 0

    return Classic(reset, step, {"x": range(1, 61), "free": range(2)}, 2, gamma=1)


def hanoi(discs=6):
    def top(code, peg):
        for disc in range(discs):
            if code // 3**disc % 3 == peg:
                return disc
        return discs

    def step(s, action, rng):
        source, target = action // 2, (action // 2 + 1 + action % 2) % 3
        if top(s.x, source) < top(s.x, target):
            s.x += (target - source) * 3 ** top(s.x, source)
        return 1.0 * (s.x == 3**discs - 1), s.x == 3**discs - 1

    return Classic(at_zero, step, {"x": range(3**discs)}, 6, time_limit=300)


def battery():
    def step(s, action, rng):
        bought = min(max(s.x + action - 2, 0), 12) - s.x
        price, s.x = 10 + 4 * s.y, s.x + bought
        s.y = min(max(s.y + rng.integers(-1, 2), 0), 8)
        return -price * bought * (1.05 if bought > 0 else 0.95), False

    return Classic(at_origin, step, {"x": range(13), "y": range(9)}, 5)


def knapsack():
    def reset(s, rng):
        s.t, s.room, s.weight, s.value = 0, 25, rng.integers(1, 6), rng.integers(1, 6)

    def step(s, take, rng):
        taken = take == 1 and s.weight <= s.room
        reward, s.room, s.t = 1.0 * s.value * taken, s.room - s.weight * taken, s.t + 1
        s.weight, s.value = rng.integers(1, 6), rng.integers(1, 6)
        return reward, s.t == 20

    state = {"t": range(20), "room": range(26), "weight": range(1, 6), "value": range(1, 6)}
    return Classic(reset, step, state, 2, gamma=1)


def two_loops():
    """Dearden's Loop: the second loop pays twice as much, but any wrong step leaves it."""

    def step(s, action, rng):
        here = s.x
        if here == 0:
            s.x = 5 if action else 1
        else:
            s.x = 0 if here == 4 or here == 8 or (here > 4 and action == 0) else here + 1
        return 1.0 * (here == 4) + 2.0 * (here == 8), False

    return Classic(at_zero, step, {"x": range(9)}, 2)


def fishery():
    def reset(s, rng):
        s.x = 20

    def step(s, action, rng):
        caught = s.x * action // 7
        left = s.x - caught
        s.x = min(left + rng.binomial(left, 0.5 * (1 - left / 60)), 60)
        return 1.0 * caught, False

    return Classic(reset, step, {"x": range(61)}, 8)


def bandit():
    chances = np.linspace(0.3, 0.5, 20)[np.random.default_rng(0).permutation(20)]

    def step(s, arm, rng):
        return 1.0 * (rng.random() < chances[arm]), True

    return Classic(at_zero, step, {"x": range(1)}, 20)


def racetrack():
    """A corner, with speeds up to 4. One push in ten fails, and a crash leads back to the start."""

    def reset(s, rng):
        s.x, s.y, s.vx, s.vy = rng.integers(5), 0, 0, 0

    def step(s, action, rng):
        if rng.random() >= 0.1:
            s.vx = min(max(s.vx + action % 3 - 1, 0), 4)
            s.vy = min(max(s.vy + action // 3 - 1, 0), 4)
        s.x, s.y = s.x + s.vx, s.y + s.vy
        if s.y >= 25 or (s.x >= 5 and s.y < 20):
            reset(s, rng)
        return -1.0, s.x >= 15

    state = {"x": range(15), "y": range(25), "vx": range(5), "vy": range(5)}
    return Classic(reset, step, state, 9, time_limit=40)


_LAKE = ["S.......", "........", "...H....", ".....H..", "...H....", ".HH...H.", ".H..H.H."]
_ROOM = ["S....#.....", ".....#.....", "...........", ".....#.....", ".....#.....", "#.####....."]
_ROOMS = [*_ROOM, ".....###.##", ".....#.....", ".....#.....", "...........", ".....#....G"]

DESIGN = {
    "RiverSwim, 12 pools": river_swim(12),
    "RiverSwim, 8 pools, 100 steps": river_swim(8, 100),
    "DeepSea, 30 × 30": deep_sea(30),
    "combination lock": lock(),
    "secretary": secretary(),
    "gambler": gambler(),
    "random MDP + 1,000": garnet(1000),
    "random MDP − 1,000": garnet(-1000),
    "random MDP × 1e-6": garnet(scale=1e-6, states=500, actions=10, seed=1),
    "airline": airline(),
    "lost sales, lead time 2": lost_sales(2),
    "lost sales, lead time 4": lost_sales(4),
    "slow demand": slow_demand(),
    "SixArms": six_arms(),
    "forest": forest(),
    "access control": access_control(),
    "cliff": board([*["." * 12] * 3, "S" + "C" * 10 + "G"], 0.1, -1.0, -100.0, time_limit=30),
    "FrozenLake 8 × 8": board([*_LAKE, "...H...G"], 2 / 3, time_limit=200),
    "corridor": board(["S" + "." * 298 + "G"], 0.2, time_limit=500),
    "shop": shop(),
    "machine replacement": machine(),
    "maximisation bias": maximisation_bias(),
    "job search": job_search(),
    "chain": chain(),
    "car rental": car_rental(),
}
HELD_OUT = {
    "four rooms": board(_ROOMS, 1 / 3, time_limit=50),
    "4 × 3 world": board(["...G", ".#.H", "S..."], 0.2, -0.04, -1.0, gamma=1),
    "service rate": service_rate(),
    "American put": american_put(),
    "Pig": pig(),
    "parking": parking(),
    "Towers of Hanoi": hanoi(),
    "battery": battery(),
    "stochastic knapsack": knapsack(),
    "two loops": two_loops(),
    "fishery": fishery(),
    "bandit": bandit(),
    "racetrack": racetrack(),
}
