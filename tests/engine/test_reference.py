"""Every backend, thread count and batch size gives the pure-Python learner's bits."""

import gymnasium
import numpy as np
import pytest
from helpers import ALGORITHMS, assert_same_bits, assert_same_result, random_mdp, stepped, toy
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.learner import Learner

import qlearn_c as ql
from qlearn_c.engine.threads import Threads

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def check(mdp, algorithm, budget, runs=9, ours=None, theirs=None, **common):
    common = {"alpha": 0.3, "gamma": 0.9, "seed": 5, **ALGORITHMS[algorithm], **common}
    if "temperature" not in common:
        common.setdefault("epsilon", 0.2)
    results = [
        ql.train(mdp, algorithm, **budget, runs=runs, bins=4, backend=name, **common | (ours or {}))
        for name in ql.backends()
    ]
    for other in results[1:]:
        assert_same_result(results[0], other)

    result = results[0]
    for run in {0, runs - 1}:
        learner = Learner(mdp, algorithm, run=run, **common | (theirs or {})).train(**budget)
        assert_same_bits(result.q[run], learner.q)
        assert (result.steps[run], result.episodes[run]) == (learner.steps, learner.episodes)
        ended = np.array(learner.ended).reshape(-1, 4)
        when = ended[:, 0] if "steps" in budget else np.arange(len(ended)) + 1
        curve = result.curve
        for k in range(len(curve.edges) - 1):
            inside = ended[(curve.edges[k] < when) & (when <= curve.edges[k + 1])]
            assert (curve.episodes[run, k], curve.truncated[run, k]) == (
                len(inside),
                inside[:, 3].sum(),
            )
            means = inside[:, 1:3].mean(axis=0) if len(inside) else [np.nan] * 2
            np.testing.assert_allclose(
                [curve.returns[run, k], curve.lengths[run, k]], means, 0, 1e-12
            )


@each_algorithm
@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4", "CliffWalkingSlippery-v1"])
def test_gymnasiums_toys(algorithm, name):
    check(toy(name), algorithm, {"steps": 1500}, runs=35)


@settings(max_examples=250)
@given(
    algorithm=st.sampled_from(list(ALGORITHMS)),
    seed=st.integers(0, 1000),
    actions=st.sampled_from([4, 6]) | st.integers(1, 40),
    outcomes=st.sampled_from([1, 2, 3, 4, 5, 20]),
    kinds=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    runs=st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65]),
    budget=st.sampled_from([{"steps": 1}, {"steps": 250}, {"episodes": 30}]),
    explore=st.sampled_from(
        [{"epsilon": 0}, {"epsilon": 0.3}, {"epsilon": 1}, {"temperature": 0.5}]
    ),
    alpha=st.sampled_from([0.3, 1, 1e-4]),
)
def test_random_problems(algorithm, seed, actions, outcomes, kinds, runs, budget, explore, alpha):
    mdp = random_mdp(seed, 6, actions, outcomes, *kinds)
    check(mdp, algorithm, budget, runs, alpha=alpha, initial_q=seed % 2, **explore)


@each_algorithm
def test_rows_too_wide_for_a_narrow_product(algorithm):
    check(random_mdp(1, states=2, actions=300, outcomes=1), algorithm, {"steps": 200})


@each_algorithm
@pytest.mark.parametrize("budget", [{"steps": 2600}, {"episodes": 300}])
def test_schedules(algorithm, budget):
    ours = {
        "alpha": ql.exponential(0.5, 0.01, steps=2500),
        "epsilon": ql.linear(1, 0.1, episodes=70),
    }
    theirs = {
        "alpha": lambda run: 0.5 * 0.02 ** min(run.steps // 3 * 3 / 2500, 1),
        "epsilon": lambda run: 1 - 0.9 * min(run.episodes / 70, 1),
    }
    check(random_mdp(2), algorithm, budget, ours=ours, theirs=theirs)


@each_algorithm
@pytest.mark.parametrize("power", [1, 0.6])
def test_step_sizes_by_visits(algorithm, power):
    ours, theirs = {"alpha": ql.visits(power)}, {"power": power}
    check(random_mdp(3, noisy=True), algorithm, {"steps": 600}, ours=ours, theirs=theirs)


@pytest.mark.parametrize("algorithm", ["q_lambda", "sarsa_lambda"])
@pytest.mark.parametrize("traces", ["replacing", "accumulating"])
@pytest.mark.parametrize(("lam", "gamma"), [(0.3, 0.9), (1, 1)])
def test_traces_through_long_episodes(algorithm, traces, lam, gamma):
    options = {"lam": lam, "gamma": gamma, "traces": traces, "alpha": 0.02, "epsilon": 0.05}
    check(ql.envs.windy(), algorithm, {"steps": 700}, time_limit=300, **options)


@each_algorithm
@pytest.mark.parametrize("explore", [{"epsilon": 0.3}, {"temperature": 0.2}])
def test_a_stepped_environment_learns_by_the_same_rules(algorithm, explore):
    options = {"alpha": 0.3, "initial_q": 0.5, "seed": 1, **explore, **ALGORITHMS[algorithm]}
    result = ql.train(
        stepped("FrozenLake-v1", max_episode_steps=9), algorithm, episodes=60, runs=2, **options
    )
    learner = Learner(toy("FrozenLake-v1"), algorithm, run=1, **options)
    learner.train_stepped(gymnasium.make("FrozenLake-v1", max_episode_steps=9), 60)
    assert_same_bits(result.q[1], learner.q)
    assert result.truncations[1] == sum(cut for *_, cut in learner.ended) > 0


def test_the_update_is_q_table_updates_on_the_same_transitions(backend):
    mdp, options = toy("Taxi-v4", is_rainy=True), {"alpha": 0.1, "epsilon": 0.3, "seed": 2}
    table = ql.QTable(500, 6, gamma=0.99)
    for s, a, sp, reward, terminated in Learner(mdp, **options).train(5000).history:
        table.update(s, a, sp, 0.1, reward, terminated=terminated)
    assert_same_bits(ql.train(mdp, steps=5000, backend=backend, **options).q, table.values)


@pytest.mark.parametrize(
    ("algorithm", "option", "plain"),
    [
        ("q_lambda", {"lam": 0}, "q_learning"),
        ("sarsa_lambda", {"lam": 0}, "sarsa"),
        ("sarsa_lambda", {"lam": 0, "traces": "accumulating"}, "sarsa"),
        ("expected_sarsa_lambda", {"lam": 0}, "expected_sarsa"),
        ("dyna_q", {"planning_steps": 0}, "q_learning"),
    ],
)
def test_no_traces_or_planning_gives_the_one_step_rule(algorithm, option, plain):
    mdp, common = toy("Taxi-v4", is_rainy=True), {"steps": 30_000, "runs": 3, "seed": 0}
    assert_same_result(ql.train(mdp, algorithm, **option, **common), ql.train(mdp, plain, **common))


@each_algorithm
@pytest.mark.parametrize("budget", [{"steps": 30_000}, {"episodes": 3000}])
def test_a_run_depends_on_nothing_but_its_seed_and_number(algorithm, budget):
    def train(**options):
        return ql.train(toy("FrozenLake-v1"), algorithm, **budget, seed=3, **options)

    whole = train(runs=70, threads=1)
    assert_same_result(train(runs=70, threads=3), whole)
    assert_same_result(train(runs=70, callback=lambda result: None), whole)
    assert_same_bits(train(runs=11, threads=2).q, whole.q[:11])
    assert_same_bits(train(bins=7).q, whole.q[0])
    assert len({table.tobytes() for table in whole.q}) == 70


def test_a_slice_does_not_look_again_at_runs_that_are_done(monkeypatch):
    """With millions of runs, that would leave no time for training."""
    firsts, work = [], Threads._slice
    monkeypatch.setattr("qlearn_c.engine.threads.SLICE", 0)
    monkeypatch.setattr(Threads, "_slice", lambda *a: firsts.append(a[1].c.first) or work(*a))
    ql.train(ql.Game(), steps=1000, runs=1000, threads=1, epsilon=0.1)
    assert firsts == sorted(firsts) and firsts[-1] > 800


def test_slices_of_time_leave_no_mark(monkeypatch, backend):
    options = {"steps": 200_000, "runs": 40, "seed": 0, "backend": backend}
    whole = ql.train(toy("Taxi-v4"), "sarsa", **options)
    monkeypatch.setattr("qlearn_c.engine.threads.SLICE", 0)
    assert_same_result(ql.train(toy("Taxi-v4"), "sarsa", **options), whole)
