"""`until_stable`, for one learner."""

import gymnasium
import numpy as np
import pytest
from helpers import ALGORITHMS, assert_same_bits, assert_same_result, random_mdp, stepped, toy
from reference.learner import Learner
from worlds import FLIGHTS, WALKS, flight_tiles

import qlearn_c as ql

OPTIONS = {"alpha": 0.05, "gamma": 0.9, "epsilon": 0.3, "seed": 3}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", [{}, {"actions": 9, "shared": True}, {"masked": True}])
def test_a_run_stops_that_long_after_its_last_change(backend, algorithm, kind):
    mdp, options = random_mdp(4, **kind), OPTIONS | ALGORITHMS[algorithm]
    result = ql.train(
        mdp, algorithm, steps=900, until_stable=40, runs=40, backend=backend, **options
    )
    assert result.stable.any() and result.finished
    for run in (0, 7, 39):
        learner, changes = Learner(mdp, algorithm, run=run, **options), [0]
        for step in range(1, result.steps[run] + 1):
            before = np.argmax(learner.q, axis=1)
            learner.step()
            changes += [step] * bool((np.argmax(learner.q, axis=1) != before).any())
        assert_same_bits(result.q[run], learner.q)
        since = result.stable_since[run]
        assert result.steps[run] == min(900, since + 40) and result.stable[run] == (since <= 860)
        # Among the many updates of one step, a greedy action can change and change back.
        assert since >= changes[-1] if ALGORITHMS[algorithm] else since == changes[-1]
        assert ALGORITHMS[algorithm] or np.diff(changes).max(initial=0) <= 40


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: toy("Taxi-v4"), {}),
        (lambda: WALKS["two actions"][0], {}),
        (lambda: WALKS["masked"][0], {}),
        (lambda: FLIGHTS["masked"][0], {"features": flight_tiles(1)}),
        pytest.param(
            lambda: stepped("CliffWalking-v1", max_episode_steps=30), {}, marks=pytest.mark.slow
        ),
    ],
)
def test_it_only_cuts_a_run_short(folder, make, options):
    options = OPTIONS | options
    result = ql.train(make(), steps=10**6, until_stable=25, runs=3, **options)
    assert result.stable.all() and (result.steps - result.stable_since == 25).all()
    for run, steps in enumerate(result.steps.tolist()):
        assert_same_bits(result.q[run], ql.train(make(), steps=steps, runs=3, **options).q[run])
    watched = ql.train(make(), steps=10**6, until_stable=25, runs=3, callback=print, **options)
    assert_same_result(watched, result)
    result.save("stable.npz")
    assert_same_bits(ql.load("stable.npz").resume(steps=100, env=make()).q, result.q)


def test_runs_that_spend_the_budget_are_flagged_and_kept():
    options = {
        "steps": 3000,
        "until_stable": 400,
        "runs": 50,
        "alpha": 0.1,
        "epsilon": 1,
        "seed": 0,
    }
    result = ql.train(ql.envs.russell_norvig(), **options)
    late = int((~result.stable).sum())
    assert 0 < late < 50 and f"ran out first in {late} run" in result.summary()
    study = ql.sweep(ql.envs.russell_norvig(), {}, **options)
    assert study.per_run("stable")[0].tolist() == result.stable.tolist()
    assert study.per_run("stable_since")[0].tolist() == result.stable_since.tolist()
    assert study.rows()[0]["final_return_n"] == 50 and f"first in {late} run" in study.summary()
    assert study.edges().tolist() == result.curve.edges.tolist()


def test_an_edit_of_the_policy_is_a_change():
    result = ql.train(ql.envs.dyna_maze(), until_stable=5000, **OPTIONS)
    steps, result.q[0] = result.steps, [9, 0, 0, 0]
    assert result.resume().stable and result.stable_since >= steps


def test_where_it_has_no_meaning():
    with pytest.raises(ValueError, match="no meaning for an Agent"):
        ql.Agent(3, 2, until_stable=5)
    with pytest.raises(ValueError, match="needs separate states"):
        ql.train(gymnasium.make("CartPole-v1"), until_stable=5)
    with pytest.raises(ValueError, match="train with until_stable"):
        _ = ql.train(ql.Game(), steps=5).stable_since
    assert ql.train(ql.Game(), until_stable=5).to_agent().settings.until_stable is None
