"""Wrote the format 1 files named in CALLS, and what each became once finished.

It runs under release 0.1.0 alone. The tests import CALLS, to repeat the calls.
"""

import functools
import itertools
import threading
from pathlib import Path

import gymnasium
import numpy as np

import qlearn_c as ql

HERE = Path(__file__).parent


def wrapped(name):
    return gymnasium.wrappers.TransformReward(gymnasium.make(name), float)


def call(function, make, *arguments, **options):
    return make, functools.partial(
        lambda **more: function(make(), *arguments, **options, **more), seed=1
    )


RECIPE = {"alpha": 0.5, "epsilon": 0.25, "gamma": 0.9, "runs": 2, "bins": 4}
CALLS = {
    "defaults": call(ql.train, ql.envs.article, steps=9000, runs=2, bins=4, exact_curve=True),
    "continuing": call(ql.train, ql.envs.gridworld, steps=250_000, **RECIPE),
    "random_starts_dyna": call(ql.train, ql.envs.article, "dyna_q", steps=4000, **RECIPE),
    "masked_noisy_visits": call(
        ql.train,
        ql.envs.maximization_bias,
        "double_q",
        episodes=400,
        alpha=ql.visits(0.7),
        temperature=ql.linear(1, 0.1),
        initial_q=np.arange(30).reshape(3, 10) / 30,
        bins=4,
    ),
    "stepped": call(
        ql.train, lambda: wrapped("FrozenLake-v1"), "sarsa", steps=4000, initial_q=1, **RECIPE
    ),
    "blackjack": call(ql.train, lambda: gymnasium.make("Blackjack-v1"), steps=1000, **RECIPE),
    "stepped_masked": call(
        ql.train,
        lambda: ql.envs.maximization_bias().to_gymnasium(),
        "q_lambda",
        episodes=400,
        action_mask=True,
        **RECIPE,
    ),
    "many_batches": call(
        ql.sweep,
        ql.envs.russell_norvig,
        {"algorithm": ["sarsa", "q_learning"], "alpha": [0.1, 0.5]},
        epsilon=0.2,
        steps=1_100_000,
        runs=70,
        bins=3,
    ),
    "stepped_study": call(
        ql.sweep, lambda: wrapped("FrozenLake-v1"), {"initial_q": [0, 1]}, steps=900, **RECIPE
    ),
}


def stopped_study(start, done, begun):
    """A study with the batches `done` finished, and those `begun` part of the way."""
    from qlearn_c.studies.task import work

    run, ql.Study._run = ql.Study._run, lambda self, *_: self
    study, ql.Study._run = start(), run
    ledger = study._ledger
    for index in itertools.chain(done, begun):
        task = ledger.task(index, study._env)
        ledger.record(index, work(task, None, 1e9 if index in done else 0, 1, threading.Event()))
    assert list(ledger.underway) == begun
    return study


if __name__ == "__main__":
    ql.engine.crew.SLICE = 0.002
    stops = {"many_batches": ([0, 1, 4], [2]), "stepped_study": ([0, 2], [])}
    finished = {}
    for name, (make, start) in CALLS.items():
        path = HERE / f"format1_{name}.npz"
        if name in stops:
            stopped_study(start, *stops[name]).save(path)
            study = ql.load(path).resume(env=make())
            finished[f"{name}.mean_return"] = study.per_run("mean_return")
            finished[f"{name}.episodes"] = study.per_run("episodes")
            finished[f"{name}.curve"] = np.array(study.curve(1))
            finished[f"{name}.best"] = np.array(study.best.score)
            if study.mdp:
                finished[f"{name}.final_return"] = study.per_run("final_return")
        else:

            def halfway(result):
                return np.min(getattr(result, result.settings.unit)) * 2 >= result.settings.budget

            start(callback=halfway).save(path)
            result = ql.load(path)
            assert not result.finished
            result.resume(env=make())
            finished[f"{name}.q"] = result.q
            finished[f"{name}.episodes"] = result.curve.episodes
            finished[f"{name}.returns"] = result.curve.returns
    np.savez(HERE / "finished_by_0.1.0.npz", **finished)
