"""Each method, and Q-learning on other shapes of problem, beside its own plain Numba loop."""

from __future__ import annotations

from typing import Any, NamedTuple

import numba
import numpy as np
from peers import ALPHA, GAMMA, Work, best_value, epsilon_greedy, inlined, tables

import qlearn_c as ql

LIMIT, TEMPERATURE, LAMBDA, PLANNING, N_STEP, ETA, C = 200, 0.5, 0.9, 5, 4, 0.1, 2.0
_ALPHA, _GAMMA = np.float32(ALPHA), np.float32(GAMMA)


def random_mdp(states: int, actions: int, outcomes: int, ends: float = 0.01) -> ql.MDP:
    """Each pair has its own probabilities, successors and rewards."""
    random, size = np.random.default_rng(0), states * actions * outcomes
    pair = np.arange(size) // outcomes
    columns = {
        "state": pair // actions,
        "action": pair % actions,
        "probability": random.dirichlet(np.ones(outcomes), states * actions).ravel(),
        "next_state": random.integers(states, size=size),
        "reward": random.normal(size=size),
        "terminated": random.random(size) < ends,
    }
    return ql.MDP.from_transitions(columns, start=0, time_limit=LIMIT)


@inlined
def sample(model: Any, s: int, a: int) -> tuple[int, Any, bool]:
    """It scans a few outcomes, and halves many."""
    bounds, k, count = model.cumulative, 0, model.cumulative.shape[2]
    if count > 1:
        u = np.random.random()
        while count > 32:
            half = count // 2
            k, count = k + half * (u >= bounds[s, a, k + half - 1]), count - half
        while u >= bounds[s, a, k]:
            k += 1
    return np.int64(model.following[s, a, k]), model.reward[s, a, k], model.terminated[s, a, k]


@inlined
def _target(q: Any, reward: Any, following: int, ended: bool) -> Any:
    return reward if ended else reward + _GAMMA * best_value(q, following)


@inlined
def _onward(following: int, ended: bool, age: int) -> tuple[int, int]:
    return (0, 0) if ended or age + 1 == LIMIT else (following, age + 1)


@numba.njit
def q_learning(model: Any, q: Any, steps: int) -> None:
    s = age = 0
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        sp, reward, ended = sample(model, s, a)
        q[s, a] += _ALPHA * (_target(q, reward, sp, ended) - q[s, a])
        s, age = _onward(sp, ended, age)


def by_visits(power: float) -> Any:
    @numba.njit
    def loop(model: Any, q: Any, steps: int) -> None:
        s, age, visits = 0, 0, np.zeros(q.shape)
        for _ in range(steps):
            a = epsilon_greedy(q, s)
            sp, reward, ended = sample(model, s, a)
            visits[s, a] += 1
            alpha = 1 / visits[s, a] if power == 1 else visits[s, a] ** -power
            q[s, a] += alpha * (_target(q, reward, sp, ended) - q[s, a])
            s, age = _onward(sp, ended, age)

    return loop


@numba.njit
def softmax(model: Any, q: Any, steps: int) -> None:
    s, age, sums = 0, 0, np.zeros(q.shape[1])
    for _ in range(steps):
        best, total, a = best_value(q, s), 0.0, 0
        for b in range(q.shape[1]):
            total += np.exp((q[s, b] - best) / TEMPERATURE)
            sums[b] = total
        u = np.random.random() * total
        while u >= sums[a]:
            a += 1
        sp, reward, ended = sample(model, s, a)
        q[s, a] += _ALPHA * (_target(q, reward, sp, ended) - q[s, a])
        s, age = _onward(sp, ended, age)


@numba.njit
def ucb(model: Any, q: Any, steps: int) -> None:
    s, age, counts, times = 0, 0, np.zeros(q.shape), np.zeros(len(q))
    for _ in range(steps):
        times[s] += 1
        log_time, a, most = np.log(times[s]), 0, -np.inf
        for b in range(q.shape[1]):
            bound = q[s, b] + C * np.sqrt(log_time / counts[s, b]) if counts[s, b] else np.inf
            if bound > most:
                a, most = b, bound
        counts[s, a] += 1
        sp, reward, ended = sample(model, s, a)
        q[s, a] += _ALPHA * (_target(q, reward, sp, ended) - q[s, a])
        s, age = _onward(sp, ended, age)


@numba.njit
def dyna_q(model: Any, q: Any, steps: int) -> None:
    s, age, count, known = 0, 0, 0, np.zeros((q.size, 2), np.int64)
    following, rewards, ends = np.full(q.shape, -1), np.zeros_like(q), np.zeros(q.shape, np.bool_)
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        sp, reward, ended = sample(model, s, a)
        q[s, a] += _ALPHA * (_target(q, reward, sp, ended) - q[s, a])
        if following[s, a] < 0:
            known[count, 0], known[count, 1], count = s, a, count + 1
        following[s, a], rewards[s, a], ends[s, a] = sp, reward, ended
        for _ in range(PLANNING):
            k = np.random.randint(count)
            x, b = known[k, 0], known[k, 1]
            q[x, b] += _ALPHA * (_target(q, rewards[x, b], following[x, b], ends[x, b]) - q[x, b])
        s, age = _onward(sp, ended, age)


@numba.njit
def prioritized_sweeping(model: Any, q: Any, steps: int) -> None:
    """With dense counts, and a search of all priorities for the highest."""
    (states, actions), s, age = q.shape, 0, 0
    counts, totals, rewards = np.zeros((states, q.size)), np.zeros(q.size), np.zeros(q.size)
    priority, v = np.zeros(q.size), np.zeros(states)
    onward, sizes = np.zeros((q.size, states), np.int64), np.zeros(q.size, np.int64)
    into, entries = np.zeros((states, q.size), np.int64), np.zeros(states, np.int64)
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        sp, reward, ended = sample(model, s, a)
        pair = s * actions + a
        totals[pair], rewards[pair] = totals[pair] + 1, rewards[pair] + reward
        if not ended:
            if counts[sp, pair] == 0:
                onward[pair, sizes[pair]], into[sp, entries[sp]] = sp, pair
                sizes[pair], entries[sp] = sizes[pair] + 1, entries[sp] + 1
            counts[sp, pair] += 1
        for n in range(PLANNING + 1):
            pair = np.argmax(priority) if n else pair
            if n and priority[pair] <= 0:
                break
            x, ahead, priority[pair] = pair // actions, 0.0, 0
            for k in range(sizes[pair]):
                ahead += counts[onward[pair, k], pair] * v[onward[pair, k]]
            b, target = pair % actions, (rewards[pair] + GAMMA * ahead) / totals[pair]
            q[x, b] += _ALPHA * (target - q[x, b])
            change, v[x] = GAMMA * abs(best_value(q, x) - v[x]), best_value(q, x)
            for k in range(entries[x] if change else 0):
                priority[into[x, k]] += change * counts[x, into[x, k]] / totals[into[x, k]]
        s, age = _onward(sp, ended, age)


@inlined
def _spread(q: Any, z: Any, step: Any) -> None:
    """One flat loop, which the compiler turns into vectors."""
    for k in range(len(q)):
        q[k] += step * z[k]
        z[k] *= np.float32(GAMMA * LAMBDA)


@numba.njit
def q_lambda(model: Any, q: Any, steps: int) -> None:
    s, age, flat, z = 0, 0, q.ravel(), np.zeros(q.size, np.float32)
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        if age == 0 or q[s, a] < best_value(q, s):
            z[:] = 0
        sp, reward, ended = sample(model, s, a)
        z[s * q.shape[1] + a] = 1
        _spread(flat, z, _ALPHA * (_target(q, reward, sp, ended) - q[s, a]))
        s, age = _onward(sp, ended, age)


@numba.njit
def true_online(model: Any, q: Any, steps: int) -> None:
    s, a, age, old = 0, 0, 0, np.float32(0)
    flat, z = q.ravel(), np.zeros(q.size, np.float32)
    for _ in range(steps):
        if age == 0:
            z[:], a = 0, epsilon_greedy(q, s)
        sp, reward, ended = sample(model, s, a)
        following = epsilon_greedy(q, sp)
        value, ahead, k = q[s, a], np.float32(0) if ended else q[sp, following], s * q.shape[1] + a
        z[k] += 1 - _ALPHA * z[k]
        _spread(flat, z, _ALPHA * (reward + _GAMMA * ahead - old))
        q[s, a] -= _ALPHA * (value - old)
        (s, age), a, old = _onward(sp, ended, age), following, ahead


def n_steps(n: int) -> Any:
    """With n = LIMIT it is every-visit Monte Carlo."""

    @numba.njit
    def loop(model: Any, q: Any, steps: int) -> None:
        s, a, age, flat = 0, 0, 0, q.ravel()
        cells, rewards = np.zeros(LIMIT, np.int64), np.zeros(LIMIT, np.float32)
        for _ in range(steps):
            a = a if age else epsilon_greedy(q, s)
            sp, rewards[age], ended = sample(model, s, a)
            cells[age], a = s * q.shape[1] + a, epsilon_greedy(q, sp)
            total, first = np.float32(0) if ended else q[sp, a], max(0, age + 1 - n)
            over = ended or age + 1 == LIMIT
            for t in range(age if over or age + 1 >= n else -1, first - 1, -1):
                total = rewards[t] + _GAMMA * total
                if over or t == first:
                    flat[cells[t]] += _ALPHA * (total - flat[cells[t]])
            s, age = _onward(sp, ended, age)

    return loop


@numba.njit
def differential_q(model: Any, q: Any, steps: int) -> None:
    s, age, average = 0, 0, 0.0
    for _ in range(steps):
        a = epsilon_greedy(q, s)
        sp, reward, ended = sample(model, s, a)
        change = ALPHA * (reward - average + best_value(q, sp) - q[s, a])
        q[s, a] += change
        average += ETA * change
        s, age = _onward(sp, ended, age)


@numba.njit
def td(model: Any, q: Any, steps: int) -> None:
    s, age, v = 0, 0, q.ravel()
    for _ in range(steps):
        sp, reward, ended = sample(model, s, np.random.randint(q.shape[1]))
        v[s] += _ALPHA * ((reward if ended else reward + _GAMMA * v[sp]) - v[s])
        s, age = _onward(sp, ended, age)


def own_rule(q: Any, t: Any) -> None:
    target = t.reward
    if not t.terminated:
        target += t.gamma * q[t.next_state].max()
    q[t.state, t.action] += t.alpha * (target - q[t.state, t.action])


class Row(NamedTuple):
    label: str
    loop: Any
    options: dict[str, Any]
    shape: tuple[Any, ...] = (64, 4, 3)
    steps: int = 200_000
    """Of each run."""

    def peer(self, mdp: ql.MDP) -> Work:
        model = tables(mdp)

        def work() -> int:
            for _ in range(4):
                self.loop(model, np.zeros((mdp.n_states, mdp.n_actions), np.float32), self.steps)
            return 4 * self.steps

        return work


ROWS = [
    *(
        Row("Q-learning", q_learning, {}, shape, 500_000)
        for shape in [(64, 2, 2), (64, 4, 3), (64, 5, 3), (100, 21, 20), (716, 25, 100)]
    ),
    Row("α by visits, power 1", by_visits(1), {"alpha": ql.visits(1)}),
    Row("α by visits, power 0.6", by_visits(0.6), {"alpha": ql.visits(0.6)}),
    Row("softmax", softmax, {"epsilon": None, "temperature": TEMPERATURE}),
    Row("UCB", ucb, {"epsilon": None, "ucb": C}),
    Row("Dyna-Q, 5 planning steps", dyna_q, {"algorithm": "dyna_q"}, (64, 4, 1), 100_000),
    Row(
        "prioritized sweeping, 5 planning steps",
        prioritized_sweeping,
        {"algorithm": "prioritized_sweeping"},
        steps=5000,
    ),
    Row("Q(λ), λ = 0.9", q_lambda, {"algorithm": "q_lambda", "lam": LAMBDA}, steps=100_000),
    Row(
        "true online Sarsa(λ), λ = 0.9",
        true_online,
        {"algorithm": "sarsa_lambda", "lam": LAMBDA, "traces": "dutch"},
        steps=50_000,
    ),
    Row("4-step Sarsa", n_steps(N_STEP), {"algorithm": "sarsa", "n_step": N_STEP}),
    Row("Monte Carlo", n_steps(LIMIT), {"algorithm": "monte_carlo", "first_visit": False}),
    Row(
        "differential Q-learning",
        differential_q,
        {"algorithm": "differential_q", "gamma": 1},
        (64, 4, 3, 0),
    ),
    Row("TD(0) prediction", td, {"algorithm": "td", "epsilon": None}),
    Row("Q-learning as a `Rule`", q_learning, {"algorithm": ql.Rule(own_rule)}),
]
