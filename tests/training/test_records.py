"""`record=`, and a problem for each run."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import assert_same_bits, assert_same_result, random_mdp, toy
from reference.learner import Learner

import qlearn_c as ql

ALL = ["visits", "actions", "q", "error", "optimal"]
COMMON = {"alpha": 0.3, "epsilon": 0.2, "gamma": 0.9, "seed": 5}


@pytest.mark.parametrize("budget", [{"steps": 400}, {"episodes": 40}])
@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "monte_carlo"])
def test_records_are_what_the_reference_did(backend, budget, algorithm):
    mdp, ((unit, amount),) = random_mdp(1, masked=True), budget.items()
    options = COMMON | {"first_visit": True} if algorithm == "monte_carlo" else COMMON
    result = ql.train(
        mdp, algorithm, runs=11, bins=4, record=ALL, backend=backend, **budget, **options
    )
    assert_same_result(result, ql.train(mdp, algorithm, runs=11, bins=4, **budget, **options))

    curve, exact, learner = (
        result.curve,
        ql.solve(mdp, 0.9).q,
        Learner(mdp, algorithm, run=10, **options),
    )
    for k in range(4):
        before = learner.steps
        s, a, *_ = np.array(learner.train(**{unit: amount // 4 * (k + 1)}).history[before:], int).T
        assert_same_bits(curve.q[10, k], learner.q)
        assert curve.actions[10, k].tolist() == np.bincount(a, minlength=4).tolist()
        assert curve.optimal[10, k] == np.mean(exact[s, a] == exact[s].max(axis=1))
        misses = np.array(learner.q)[mdp.mask] - exact[mdp.mask]
        assert curve.error[10, k] == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert {pair: n for pair, n in np.ndenumerate(result.visits[10]) if n} == {
        pair: n for pair, n in learner.taken.items() if n
    }


def test_a_resume_merges_bins(folder):
    options = COMMON | {"record": ALL, "bins": 4, "runs": 2}
    ql.train(random_mdp(1), steps=400, **options).save("half.npz")
    resumed, whole = ql.load("half.npz").resume(400), ql.train(random_mdp(1), steps=800, **options)
    for name in ALL[1:]:
        np.testing.assert_array_equal(getattr(resumed.curve, name), getattr(whole.curve, name))
    np.testing.assert_array_equal(resumed.visits, whole.visits)


def test_a_stepped_environment_with_a_model_records_too():
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CliffWalking-v1"))
    result = ql.train(env, episodes=20, bins=5, record=ALL, **COMMON)
    assert result.path == "stepped"
    assert result.visits.sum() == result.curve.actions.sum() == result.steps
    assert_same_bits(result.curve.q[-1], result.q)
    assert (np.diff(result.curve.error) < 0).all()


def test_a_games_records_have_an_axis_of_agents():
    result = ql.train(
        ql.envs.prisoners_dilemma(), record=ALL[:3], until_stable=1000, runs=3, seed=0
    )
    assert result.curve.actions.shape == (3, 2, 100, 2)
    assert result.visits.sum(axis=(2, 3)).tolist() == [[each] * 2 for each in result.steps]
    assert_same_bits(result.curve.q[:, :, -1], result.q)


def test_differential_values_count_up_to_a_constant():
    cycle = ql.MDP.from_transitions([(0, 0, 1, 1, 2), (1, 0, 1, 0, 0)])
    result = ql.train(cycle, "differential_q", steps=10**5, initial_q=50, record="error")
    assert result.q.min() > 50 and result.curve.error[-1] < 1e-3


def test_a_study_keeps_the_curves_of_its_records(folder):
    options = {"steps": 400, "runs": 5, "bins": 4, "record": ALL[3:], **COMMON}
    ql.sweep(random_mdp(1), {}, **options).save("study.npz")
    study, curve = ql.load("study.npz"), ql.train(random_mdp(1), **options).curve
    for name in ALL[3:]:
        np.testing.assert_allclose(study.curve(0, name).mean, getattr(curve, name).mean(axis=0))
        np.testing.assert_allclose(
            study.per_run(f"mean_{name}")[0], getattr(curve, name).mean(axis=1)
        )


def test_the_memory_limit_is_held_on_both_sides(monkeypatch):
    monkeypatch.setattr("qlearn_c.engine.batch.MAX_BYTES", 10 * 28 * 4)
    result = ql.train(random_mdp(1), steps=10, bins=11, record="q")
    with pytest.raises(ValueError, match="use fewer bins or runs"):
        result.resume(10)
    assert result.steps == 10 and result.finished


def problems(count):
    return [
        random_mdp(seed, masked=seed % 2, noisy=seed % 4 == 0).with_time_limit(12)
        for seed in range(count)
    ]


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "double_q", "prioritized_sweeping"])
def test_each_run_of_a_list_is_that_run_on_its_problem(backend, algorithm):
    mdps, options = (
        problems(11),
        COMMON | {"steps": 300, "record": ALL[3:], "exact_curve": True, "bins": 3},
    )
    result = ql.train(mdps, algorithm, backend=backend, **options)
    score, played = result.score(), result.rollout(5)
    for run in (0, 1, 5, 10):
        alone = ql.train(mdps[run], algorithm, runs=11, **options)
        assert_same_bits(result.q[run], alone.q[run])
        assert result.mdp[run] == mdps[run]
        assert played[run].tolist() == alone.rollout(5)[run].tolist()
        own = alone.score()
        found = score.learned[run], score.optimal[run], score.upper_bound[run]
        np.testing.assert_allclose(found, (own.learned[run], own.optimal, own.upper_bound))
        for name in ("error", "optimal", "greedy"):
            np.testing.assert_allclose(
                getattr(result.curve, name)[run], getattr(alone.curve, name)[run]
            )


def test_a_list_of_boards_learns_with_its_defaults_and_is_saved(folder):
    lakes = [gymnasium.make("FrozenLake-v1", desc=generate_random_map(4, seed=k)) for k in range(4)]
    ql.train(lakes, seed=0).save("lakes.npz")
    result = ql.load("lakes.npz")
    learned, optimal = result.score()
    np.testing.assert_allclose(learned, optimal, atol=0.03)
    assert result.to_table(3).grid == ql.MDP.from_gymnasium(lakes[3]).grid
    assert "4 problems" in result.summary()


def test_a_list_can_be_swept_predicted_and_solved_for_its_average():
    mdps = problems(6)
    study = ql.sweep(mdps, {}, steps=300, **COMMON)
    assert (
        study.per_run()[0].tolist() == ql.train(mdps, steps=300, **COMMON).score().learned.tolist()
    )
    endless = [random_mdp(seed, ends=0).with_time_limit(None) for seed in range(3)]
    best = [ql.solve(each, average_reward=True).average_reward for each in endless]
    np.testing.assert_allclose(ql.train(endless, "differential_q", steps=9).score().optimal, best)
    found = ql.predict(endless, gamma=0.5, steps=10**6, seed=0)
    exact = [ql.policy_values(each, "random", 0.5) for each in endless]
    np.testing.assert_allclose(found.v, exact, atol=0.1)
    assert found.error.max() < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ql.train(ql.Game(), record=["visit"]), "did you mean 'visits'"),
        (lambda: ql.train(ql.Game(), record=True), "list of names"),
        (lambda: ql.train(ql.envs.blackjack(), record="error"), "needs a model"),
        (lambda: ql.train(ql.envs.mountain_car(), record="visits"), "separate states"),
        (lambda: ql.train(toy("Taxi-v4"), record="q", runs=10**4), "2 is the most"),
        (lambda: ql.train(ql.Game(), steps=1).visits, "were not counted"),
        (lambda: ql.Agent(2, 2, record="q"), "no curve"),
        (lambda: ql.sweep(ql.Game(), {}, record="q"), "statistics alone"),
        (
            lambda: ql.train([ql.Game(), toy("Taxi-v4")]),
            "problem 1 differs from problem 0 in n_states",
        ),
        (lambda: ql.train(problems(2), runs=3), "leave runs out"),
        (lambda: ql.train([ql.envs.blackjack()]), "is a simulator"),
        (lambda: ql.solve(ql.envs.testbed(2)), "one problem of the list"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
