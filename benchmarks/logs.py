"""How honest the intervals of logs and comparisons are: python benchmarks/logs.py [LOGS]

With the package icu-sepsis installed, it also learns from that problem's clinicians.
"""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from timing import table

import qlearn_c as ql


class Kind(NamedTuple):
    true: ql.MDP
    behaviour: Any
    episodes: int
    time_limit: int | None = None
    """Where the log is cut, if the problem never ends."""

    def model(self, seed: int) -> ql.MDP:
        played = ql.simulate(
            self.true, self.behaviour, self.episodes, seed, time_limit=self.time_limit
        )
        sizes = {"n_states": self.true.n_states, "n_actions": self.true.n_actions}
        sizes = {} if self.true.labelled else sizes
        return ql.MDP.from_log(played.rows(), time_limit=self.true.time_limit, **sizes)

    def worth(self, policy: object) -> float:
        return ql.compare(self.true, {"it": policy}, 2).exact["it"]


def bandit(states: int, actions: int, spread: float) -> ql.MDP:
    means = np.random.default_rng(0).normal(0, spread, (states, actions))
    rows = [(s, a, 1, s, means[s, a], True) for s, a in np.ndindex(means.shape)]
    return ql.MDP.from_transitions(rows, reward_noise=1)


def random_problem(states: int, actions: int, ending: float) -> ql.MDP:
    random, rows = np.random.default_rng(1), []
    for s, a in np.ndindex(states, actions):
        for share in random.dirichlet(np.ones(4)) * (1 - ending):
            rows.append((s, a, share, random.integers(states), random.normal(), False))
        rows += [(s, a, ending, s, random.normal(0, 3), True)] * (ending > 0)
    return ql.MDP.from_transitions(rows)


def sloppy(mdp: ql.MDP, epsilon: float) -> Any:
    """The best policy, but for a random action with that probability."""
    best = np.eye(mdp.n_actions)[ql.solve(mdp).policy]
    allowed = np.ones_like(best) if mdp.mask is None else mdp.mask
    return (1 - epsilon) * best + epsilon * allowed / allowed.sum(axis=1, keepdims=True)


def habit(mdp: ql.MDP) -> Any:
    return np.random.default_rng(2).dirichlet(np.full(mdp.n_actions, 0.7), mdp.n_states)


def kinds() -> dict[str, Kind]:
    lake = ql.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    ending, endless = random_problem(30, 4, 0.1), random_problem(20, 3, 0)
    customers, queue = bandit(20, 4, 0.3), ql.envs.access_control()
    return {
        "pure noise, 200 states": Kind(bandit(200, 5, 0), "random", 10_000),
        "two close arms": Kind(bandit(1, 2, 0.2), "random", 400),
        "20 kinds of customer": Kind(customers, habit(customers), 3000),
        "FrozenLake, at random": Kind(lake, "random", 2000),
        "FrozenLake, by an expert who errs": Kind(lake, sloppy(lake, 0.3), 500),
        "a random problem, 100 episodes": Kind(ending, habit(ending), 100),
        "the same, 2,000 episodes": Kind(ending, habit(ending), 2000),
        "one that never ends, 3,000 steps": Kind(endless, habit(endless), 1, 3000),
        "access control, 10,000 steps": Kind(queue, sloppy(queue, 0.5), 1, 10_000),
    }


def sepsis() -> Iterator[tuple[str, Kind]]:
    if (spec := importlib.util.find_spec("icu_sepsis")) is None or spec.origin is None:
        return
    data = np.load(next(Path(spec.origin).parent.rglob("dynamics.npz")))
    moves, rewards = (data[name].transpose(1, 0, 2) for name in ("tx_mat", "r_mat"))
    true = ql.MDP.from_arrays(moves, rewards, start=data["d_0"], terminal=[713, 714, 715])
    for episodes in (1000, 5000, 50_000):
        yield f"ICU-Sepsis, {episodes:,} episodes", Kind(true, data["expert_policy"], episodes)


def judged(truths: Any, estimates: list[ql.Estimate]) -> tuple[float, float]:
    """Returns the share of intervals that cover, and their width over the least that would do."""
    mean, low, high, _ = np.array(estimates).T
    needed = 2 * 1.96 * np.sqrt(np.mean((mean - truths) ** 2))
    return np.mean((low <= truths) & (truths <= high)), np.mean(high - low) / needed


def on_logs(
    kind: Kind, count: int, fit: Callable[[ql.MDP], Any] = ql.solve
) -> tuple[Any, list[Any]]:
    """Returns the true worth of the policy that is fitted to each of so many logs, and the fits."""
    fits = [fit(kind.model(seed)) for seed in range(count)]
    return np.array([kind.worth(each) for each in fits]), fits


def comparisons() -> dict[str, Callable[[int], tuple[Any, list[ql.Estimate]]]]:
    """Each gives the true difference of two policies, and its estimates for so many seeds."""
    lake = ql.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    cliff, queue = ql.envs.cliff_walking().with_time_limit(200), ql.envs.access_control()

    def fixed(mdp: ql.MDP, ours: Any, theirs: Any, episodes: int) -> Callable[[int], Any]:
        def estimates(count: int) -> tuple[Any, list[ql.Estimate]]:
            tables = (ql.compare(mdp, {0: ours, 1: theirs}, episodes, k) for k in range(count))
            truth = ql.evaluate(mdp, ours) - ql.evaluate(mdp, theirs)
            return truth, [each.difference(0, 1) for each in tables]

        return estimates

    def trained(count: int) -> tuple[Any, list[ql.Estimate]]:
        runs = ql.train(lake, steps=10_000, alpha=0.1, epsilon=0.5, runs=20 * count, seed=0).policy
        best, groups = ql.solve(lake).policy, enumerate(np.split(runs, count))
        tables = (ql.compare(lake, {0: some, 1: best}, 200, k) for k, some in groups)
        truth = ql.evaluate(lake, runs).mean() - ql.evaluate(lake, best)
        return truth, [each.difference(0, 1) for each in tables]

    return {
        "FrozenLake, 30 episodes": fixed(lake, sloppy(lake, 0), sloppy(lake, 0.2), 30),
        "the cliff, where a fall is rare": fixed(
            cliff, sloppy(cliff, 0), sloppy(cliff, 0.003), 1000
        ),
        "access control, per step": fixed(queue, sloppy(queue, 0), sloppy(queue, 0.1), 100),
        "FrozenLake, 20 trained runs": trained,
    }


def main(count: int) -> None:
    rows = []
    for name, kind in [*kinds().items(), *sepsis()]:
        logs = max(10, count // 10) if name.startswith("ICU") else count
        truths, fits = on_logs(kind, logs)
        plain, bold = on_logs(kind, logs, lambda mdp: ql.solve(mdp, caution=0))
        covered, width = judged(truths, [each.held_out for each in fits])
        figures = [ql.evaluate(kind.true, kind.behaviour), plain.mean(), truths.mean()]
        figures.append(np.mean([each.held_out.mean for each in fits]))
        figures.append(np.mean([ql.evaluate(each.mdp, each.policy) for each in bold]))
        cells = [f"{each:.3f}" for each in figures]
        rows.append(" | ".join([name, *cells, f"{covered:.0%}", f"{width:.1f}"]))
    columns = "behaviour | `caution=0` | default | its `held_out` | the fitted model's claim"
    table(f"log | {columns} | covered | width", rows)
    found = {name: judged(*each(count)) for name, each in comparisons().items()}
    table(
        "comparison | covered | width", [f"{n} | {c:.0%} | {w:.1f}" for n, (c, w) in found.items()]
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
