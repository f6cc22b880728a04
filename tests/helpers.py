"""Problems and checks that several test files share."""

import contextlib
import functools
import math
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import qlearn_c as ql

ROOT = Path(__file__).parents[1]
WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="needs what POSIX has")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs what Linux has")
newer_gymnasium = pytest.mark.skipif(
    gymnasium.__version__.startswith(("1.0.", "1.1.", "1.2.0")), reason="needs Gymnasium 1.2.1"
)
ALGORITHMS = {
    "q_learning": {},
    "sarsa": {},
    "expected_sarsa": {},
    "double_q": {},
    "q_lambda": {"lam": 0.8},
    "sarsa_lambda": {"lam": 0.7, "traces": "accumulating"},
    "dyna_q": {"planning_steps": 3, "recall": 3},
}
METHODS = {
    "3-step sarsa": ("sarsa", {"n_step": 3}),
    "5-step expected sarsa": ("expected_sarsa", {"n_step": 5}),
    "every-visit": ("monte_carlo", {"first_visit": False}),
    "first-visit": ("monte_carlo", {"first_visit": True}),
    "true online sarsa": ("sarsa_lambda", {"lam": 0.8, "traces": "dutch"}),
    "true online q": ("q_lambda", {"lam": 0.8, "traces": "dutch"}),
    "expected sarsa(λ)": ("expected_sarsa_lambda", {"lam": 0.6, "traces": "replacing"}),
    "sweeping": ("prioritized_sweeping", {"planning_steps": 3, "theta": 0.01}),
    "differential q": ("differential_q", {"eta": 0.5, "gamma": 1}),
    "differential sarsa": ("differential_sarsa", {"eta": 0.1, "gamma": 1}),
    "explorer": ("q_learning", {"explore_for": 20}),
    "sarsa with an explorer": ("sarsa", {"explore_for": 170}),
    "double q with an explorer": ("double_q", {"explore_for": 25}),
    "counts": ("certainty_equivalence", {"planning_steps": 4, "alpha": 1, "explore_for": 20}),
    "counts, afresh": ("certainty_equivalence", {"planning_steps": 2, "alpha": 1, "gamma": 0.9995}),
    "ucb": ("q_learning", {"ucb": 2, "epsilon": None}),
    "sarsa by ucb": ("sarsa", {"ucb": 0.5, "epsilon": None}),
    "expected sarsa by ucb": ("expected_sarsa", {"ucb": 0.5, "epsilon": None}),
}
"""Each is an algorithm and its options. The differential ones need a problem that never ends."""


def toy(name, **options):
    return ql.MDP.from_gymnasium(gymnasium.make(name, **options))


def stepped(name, **options):
    """A toy environment behind a wrapper that changes nothing, as the library cannot know."""
    return gymnasium.wrappers.TransformReward(gymnasium.make(name, **options), float)


def random_mdp(
    seed, states=7, actions=4, outcomes=3, masked=False, noisy=False, shared=False, ends=0.1
):
    """With `shared`, all pairs have the same probabilities."""
    random = np.random.default_rng(seed)
    common, rows = random.dirichlet(np.full(outcomes, 3.0)), []
    for s, a in np.ndindex(states, actions):
        own = common if shared else random.dirichlet(np.ones(random.integers(1, outcomes + 1)))
        for p in own:
            reward = random.choice([0, 1, random.normal()])
            rows.append((s, a, p, random.integers(states), reward, random.random() < ends))
    mask = random.random((states, actions)) < 0.6
    mask[np.arange(states), random.integers(actions, size=states)] = True
    return ql.MDP.from_transitions(
        rows,
        start=[0, None, random.dirichlet(np.ones(states))][seed % 3],
        time_limit=int(random.integers(3, 30)),
        mask=mask if masked else None,
        reward_noise=random.choice([0, 0.5], (states, actions)) if noisy else None,
    )


def bandit(*rewards, ends=True, **options):
    """One state, and an action for each reward."""
    rows = [(0, a, 1, 0, reward, ends) for a, reward in enumerate(rewards)]
    return ql.MDP.from_transitions(rows, **options)


def forest(**options):
    """Twenty ages. Action 0 waits, and 1 cuts."""
    P, R = np.zeros((2, 20, 20)), np.zeros((20, 2))
    P[0, :, 0], P[1, :, 0] = 0.1, 1
    P[0, range(20), np.minimum(np.arange(20) + 1, 19)] = 0.9
    R[1:, 1], R[19] = 1, (4, 2)
    return ql.MDP.from_arrays(P, R, **options)


class Shop(gymnasium.Env):
    """Orders stock each day, and never ends."""

    def __init__(self, price=5.0):
        self.observation_space = gymnasium.spaces.Discrete(51)
        self.action_space = gymnasium.spaces.Discrete(21)
        self.price = price

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = 0
        return 0, {}

    def step(self, action):
        stock = min(self.stock + action, 50)
        sold = min(stock, self.np_random.poisson(6.0))
        self.stock = stock - sold
        cost = 2 * action + 10 * (action > 0) + 0.1 * self.stock
        return self.stock, self.price * sold - cost, False, False, {}


def shop_model():
    rows = []
    for s, a in np.ndindex(51, 21):
        stock = min(s + a, 50)
        demand = [math.exp(-6) * 6**k / math.factorial(k) for k in range(stock)]
        for sold, p in enumerate([*demand, max(0, 1 - sum(demand))]):
            cost = 2 * a + 10 * (a > 0) + 0.1 * (stock - sold)
            rows.append((s, a, p, stock - sold, 5 * sold - cost))
    return ql.MDP.from_transitions(rows, start=0)


def empty_map(side, **options):
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    return ql.MDP.from_map(rows, **options)


def assert_same_bits(actual, expected):
    expected = np.asarray(expected, np.float32)
    np.testing.assert_array_equal(actual.view(np.uint32), expected.view(np.uint32))


def assert_same_result(first, second):
    assert_same_bits(first.q, second.q)
    for name in ("steps", "episodes", "truncations"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    for name in ("edges", "returns", "lengths", "episodes", "truncated", "greedy"):
        np.testing.assert_array_equal(getattr(first.curve, name), getattr(second.curve, name))


def assert_same_study(first, second):
    np.testing.assert_equal(first.rows(), second.rows())
    np.testing.assert_equal(first.per_run(), second.per_run())
    assert first.best == second.best
    for index in range(len(first.configurations)):
        np.testing.assert_equal(tuple(first.curve(index)), tuple(second.curve(index)))


# Windows sends Ctrl-C only to a whole console. So there, a process sends it to itself on request.
_AWAIT_CTRL_C = """
def _await(path):
    import os, time
    while True:
        time.sleep(0.002)
        if os.path.isdir(path):
            os.rmdir(path)
            signal.raise_signal(signal.SIGINT)
__import__("threading").Thread(target=_await, args=[{!r}], daemon=True).start()
"""


def python(code, **options):
    """Starts the code in a new interpreter, with `ql` imported and Ctrl-C as on a terminal."""
    head = "import signal, qlearn_c as ql\nsignal.signal(2, signal.default_int_handler)\n"
    request = Path(tempfile.gettempdir(), f"ctrl-c-{os.urandom(8).hex()}")
    head += _AWAIT_CTRL_C.format(str(request)) * WINDOWS
    command = [sys.executable, "-u", "-c", head + textwrap.dedent(code)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)

    def ask():
        with contextlib.suppress(FileExistsError):  # the last request is still waiting
            request.mkdir()

    process.ctrl_c = ask if WINDOWS else lambda: process.send_signal(signal.SIGINT)
    return process


def output_of(code, **options):
    with python(code, **options) as process:
        try:
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 0, output
    return output


def after_ctrl_c(code, wait=0.5):
    """Sends Ctrl-C a while after the code's first line of output, and returns the rest."""
    with python(code) as process:
        try:
            process.stdout.readline()
            time.sleep(wait)
            process.ctrl_c()
            return process.communicate(timeout=60)[0]
        finally:
            process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@functools.cache
def example(name):
    """The names that an example defines."""
    return runpy.run_path(ROOT / "examples" / f"{name}.py")
