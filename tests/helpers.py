"""Problems and checks that several test files share."""

import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import gymnasium
import numpy as np

import qlearn_c as ql

ROOT = Path(__file__).parents[1]
ALGORITHMS = {
    "q_learning": {},
    "sarsa": {},
    "expected_sarsa": {},
    "double_q": {},
    "q_lambda": {"lam": 0.8},
    "sarsa_lambda": {"lam": 0.7, "traces": "accumulating"},
    "dyna_q": {"planning_steps": 3, "recall": 3},
}


def toy(name, **options):
    return ql.MDP.from_gymnasium(gymnasium.make(name, **options))


def stepped(name, **options):
    """A toy environment behind a wrapper that changes nothing, as the library cannot know."""
    return gymnasium.wrappers.TransformReward(gymnasium.make(name, **options), float)


def random_mdp(seed, states=7, actions=4, outcomes=3, masked=False, noisy=False, shared=False):
    """With `shared`, all pairs have the same odds."""
    random = np.random.default_rng(seed)
    odds, rows = random.dirichlet(np.full(outcomes, 3.0)), []
    for s, a in np.ndindex(states, actions):
        own = odds if shared else random.dirichlet(np.ones(random.integers(1, outcomes + 1)))
        for p in own:
            reward = random.choice([0, 1, random.normal()])
            rows.append((s, a, p, random.integers(states), reward, random.random() < 0.1))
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


def python(code, **options):
    """Starts the code in a new interpreter, with `ql` imported and Ctrl-C as on a terminal."""
    head = "import signal, qlearn_c as ql\nsignal.signal(2, signal.default_int_handler)\n"
    command = [sys.executable, "-u", "-c", head + textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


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
            process.send_signal(signal.SIGINT)
            return process.communicate(timeout=60)[0]
        finally:
            process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
