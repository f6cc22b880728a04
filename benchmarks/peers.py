"""The loops that people write today. Each returns a function that trains and counts its steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numba
import numpy as np
from numpy.typing import NDArray

import qlearn_c as ql

ALPHA, EPSILON, GAMMA = 0.1, 0.1, 0.99

Work = Callable[[], int]

inlined = numba.njit(forceinline=True, _nrt=False)
"""For a loop's helpers. Counting references to their arrays could take most of the loop's time."""


@inlined
def best_value(q: Any, s: int) -> Any:
    best = q[s, 0]
    for a in range(1, q.shape[1]):
        best = max(best, q[s, a])
    return best


@inlined
def epsilon_greedy(q: Any, s: int) -> int:
    if np.random.random() < EPSILON:
        return np.random.randint(q.shape[1])
    best, most = 0, q[s, 0]
    for a in range(1, q.shape[1]):
        if q[s, a] > most:
            best, most = a, q[s, a]
    return best


class Tables(NamedTuple):
    """A problem as (states, actions, outcomes) arrays."""

    cumulative: NDArray[Any]
    following: NDArray[Any]
    reward: NDArray[Any]
    terminated: NDArray[Any]
    starts: NDArray[Any]
    start_cumulative: NDArray[Any]


def tables(mdp: ql.MDP) -> Tables:
    out = mdp.outcomes
    counts = np.diff(out.first)
    slot = np.arange(counts.max())
    index = out.first[:-1, None] + np.minimum(slot, counts[:, None] - 1)
    cumulative = np.cumsum(out.probability[index], axis=1)
    cumulative[slot >= counts[:, None] - 1] = 1.0
    shape = (mdp.n_states, mdp.n_actions, -1)
    starts = np.flatnonzero(mdp.start)
    start_cumulative = np.cumsum(mdp.start[starts])
    start_cumulative[-1] = 1.0
    return Tables(
        cumulative.astype(np.float32).reshape(shape),
        out.next_state[index].reshape(shape),
        out.reward[index].astype(np.float32).reshape(shape),
        out.terminated[index].reshape(shape),
        starts,
        start_cumulative,
    )


@numba.njit
def _numba_run(model: Tables, limit: int, steps: int, seed: int) -> NDArray[np.float32]:
    cumulative, following, reward, terminated, starts, start_cumulative = model
    np.random.seed(seed)
    n_states, n_actions, _ = cumulative.shape
    q = np.zeros((n_states, n_actions), np.float32)
    alpha, gamma = np.float32(ALPHA), np.float32(GAMMA)
    s = starts[np.searchsorted(start_cumulative, np.random.random())]
    age = 0
    for _ in range(steps):
        a = np.random.randint(n_actions) if np.random.random() < EPSILON else np.argmax(q[s])
        u, k = np.random.random(), 0
        while u >= cumulative[s, a, k]:
            k += 1
        sp, target, ended = following[s, a, k], reward[s, a, k], terminated[s, a, k]
        if not ended:
            best = q[sp, 0]  # a loop: q[sp].max() would slow the whole by a fifth
            for b in range(1, n_actions):
                best = max(best, q[sp, b])
            target += gamma * best
        q[s, a] += alpha * (target - q[s, a])
        age += 1
        if ended or age == limit:
            s, age = starts[np.searchsorted(start_cumulative, np.random.random())], 0
        else:
            s = sp
    return q


def numba_loop(mdp: ql.MDP, steps: int, runs: int) -> Work:
    model = tables(mdp)

    def work() -> int:
        for seed in range(runs):
            _numba_run(model, mdp.episode_cap, steps, seed)
        return steps * runs

    return work


@numba.njit
def _squarings(x: int, times: int) -> int:
    for _ in range(times):
        x *= x
    return x


def clock_cycles() -> int:
    """Works for a known number of cycles: on x86-64, each product waits three for the last."""
    _squarings(3, 10**8)
    return 3 * 10**8


def jax_loop(mdp: ql.MDP, steps: int, runs: int, unroll: int = 1) -> Work:
    cumulative, following, reward, terminated, starts, start_cumulative = map(
        jnp.asarray, tables(mdp)
    )
    run = jnp.arange(runs)

    uniform = np.ptp(mdp.start[mdp.start > 0]) == 0

    def start(u: Any) -> Any:  # A search is a loop of its own, which a GPU would wait for.
        return starts[
            (u * len(starts)).astype(int) if uniform else jnp.searchsorted(start_cumulative, u)
        ]

    def step(carry: Any, u: Any) -> Any:
        q, s, age = carry
        row = q[run, s]
        candidates = (row == row.max(1, keepdims=True)) | (u[0] < EPSILON)[:, None]
        passed = candidates.cumsum(1)
        a = (passed > u[1][:, None] * passed[:, -1:]).argmax(1)
        k = (u[2][:, None] >= cumulative[s, a]).sum(1)
        sp, ended = following[s, a, k], terminated[s, a, k]
        target = reward[s, a, k] + GAMMA * jnp.where(ended, 0, q[run, sp].max(1))
        q = q.at[run, s, a].add(ALPHA * (target - row[run, a]))
        over = ended | (age + 1 == mdp.episode_cap)
        return (q, jnp.where(over, start(u[3]), sp), jnp.where(over, 0, age + 1)), None

    @jax.jit
    def train(key: Any) -> Any:
        u = jax.random.uniform(key, (steps + 1, 4, runs))
        q = jnp.zeros((runs, mdp.n_states, mdp.n_actions), jnp.float32)
        first = q, start(u[0, 0]), jnp.zeros(runs, int)
        return jax.lax.scan(step, first, u[1:], unroll=unroll)[0][0]

    def work() -> int:
        train(jax.random.key(0)).block_until_ready()
        return steps * runs

    return work


def gymnasium_loop(make: Callable[[], Any], steps: int) -> Work:
    env = make()
    parts = getattr(env.observation_space, "spaces", [env.observation_space])
    shape, actions, tupled = [part.n for part in parts], env.action_space.n, len(parts) > 1

    def work() -> int:
        random = np.random.default_rng(0)
        q = np.zeros((*shape, actions), np.float32)
        s, _ = env.reset(seed=0)
        for _ in range(steps):
            explores = random.random() < EPSILON
            a = random.integers(actions) if explores else q[s].argmax()
            sp, reward, terminated, truncated, _ = env.step(a)
            cell = (*s, a) if tupled else (s, a)
            q[cell] += ALPHA * (reward + (0 if terminated else GAMMA * q[sp].max()) - q[cell])
            s = env.reset()[0] if terminated or truncated else sp
        return steps

    return work


def numpy_learner(transitions: list[tuple[int, float, int, bool]], shape: tuple[int, int]) -> Work:
    """Choosing and updating alone, on states and rewards that are given."""

    def work() -> int:
        random, q = np.random.default_rng(0), np.zeros(shape, np.float32)
        for s, reward, sp, terminated in transitions:
            a = random.integers(shape[1]) if random.random() < EPSILON else q[s].argmax()
            q[s, a] += ALPHA * (reward + (0 if terminated else GAMMA * q[sp].max()) - q[s, a])
        return len(transitions)

    return work
