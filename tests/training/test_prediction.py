"""`predict`, against the pure-Python learner and linear algebra."""

import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, random_mdp, stepped, toy
from reference.learner import Learner
from reference.simulation import Tiled
from worlds import FLIGHT_AXES, FLIGHTS, WALKS, flight_tiles

import qlearn_c as ql

WAYS = [
    ("td", {}),
    ("td", {"lam": 0.7, "traces": "accumulating"}),
    ("td", {"lam": 0.7, "traces": "dutch"}),
    ("td", {"n_step": 3}),
    ("monte_carlo", {}),
    ("monte_carlo", {"first_visit": True}),
]
each_way = pytest.mark.parametrize(("algorithm", "options"), WAYS)
COMMON = {"alpha": 0.2, "gamma": 0.9, "seed": 3}
LAKE = toy("FrozenLake-v1")


def some_policy(mdp):
    shares = np.random.default_rng(0).integers(3, size=(mdp.n_states, mdp.n_actions)) + 0.0
    shares = np.where(mdp.mask, shares + 1, 0) if mdp.mask is not None else shares + np.eye(4)[1]
    return shares / shares.sum(axis=1, keepdims=True)


def named(algorithm):
    return algorithm.replace("carlo", "carlo_prediction")


def by_linear_algebra(mdp, shares, gamma):
    P, R = np.zeros((mdp.n_states,) * 2), np.zeros(mdp.n_states)
    for s, a in np.ndindex(shares.shape):
        for p, following, reward, terminated in mdp.transitions(s, a):
            P[s, following] += shares[s, a] * p * (not terminated)
            R[s] += shares[s, a] * p * reward
    return np.linalg.solve(np.eye(len(R)) - gamma * P, R)


@each_way
@pytest.mark.parametrize("masked", [False, True])
def test_a_model_gives_the_references_bits(backend, algorithm, options, masked):
    mdp = random_mdp(4, masked=masked, noisy=True)
    policy, options = some_policy(mdp), COMMON | options
    found = ql.predict(mdp, policy, algorithm, steps=500, runs=11, backend=backend, **options)
    learner = Learner(mdp, named(algorithm), run=10, policy=policy, **options).train(500)
    assert_same_bits(found.v[10], np.ravel(learner.q))


@each_way
def test_a_stepped_environment_does_too(algorithm, options):
    policy, options = some_policy(LAKE), COMMON | options
    env = stepped("FrozenLake-v1", max_episode_steps=9)
    found = ql.predict(env, policy, algorithm, episodes=50, initial_v=0.5, **options)
    learner = Learner(LAKE, named(algorithm), policy=policy, initial_q=0.5, **options)
    learner.train_stepped(gymnasium.make("FrozenLake-v1", max_episode_steps=9), 50)
    assert_same_bits(found.v, np.ravel(learner.q))


@pytest.mark.parametrize(("algorithm", "options"), WAYS[:5])
def test_tiles_do_too(backend, algorithm, options):
    class Following(Tiled):
        def allowed_now(self):
            return [0]

        def choose(self, s, word):
            return super().choose(0, word)

    (simulator, plain), policy, options = (
        FLIGHTS["three actions"],
        [0.25, 0.5, 0.25],
        COMMON | options,
    )
    common = {"steps": 300, "runs": 9, "features": flight_tiles(4), "backend": backend}
    found = ql.predict(simulator, policy, algorithm, **common, **options)
    learner = Following(plain, named(algorithm), FLIGHT_AXES, 4, run=8, policy=[policy], **options)
    assert_same_bits(found.v[8], np.ravel(learner.train(300).weights_table()))
    assert found.value((0.1, 1, 0)).shape == (9,)


def test_lambda_0_and_one_step_are_td_0():
    first, *others = (
        ql.predict(LAKE, steps=5000, **COMMON, **own).v for own in ({}, {"lam": 0}, {"n_step": 1})
    )
    assert first.any()
    for other in others:
        assert_same_bits(other, first)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("masked", [False, True])
def test_policy_values_solve_the_bellman_equation(gamma, masked):
    mdp = random_mdp(1, masked=masked)
    expected = by_linear_algebra(mdp, some_policy(mdp), gamma)
    np.testing.assert_allclose(ql.policy_values(mdp, some_policy(mdp), gamma), expected, atol=1e-8)


def test_figure_3_2():
    top = ql.policy_values(ql.envs.gridworld(), "random", 0.9)[:5]
    assert top.round(1).tolist() == [3.3, 8.8, 4.4, 5.3, 1.5]


@pytest.mark.parametrize("algorithm", ["td", "monte_carlo"])
@pytest.mark.parametrize("mdp", [LAKE, ql.envs.gridworld(), ql.envs.access_control()], ids=repr)
def test_the_defaults_come_close_and_the_error_says_how_close(algorithm, mdp):
    found, exact = ql.predict(mdp, "random", algorithm, seed=0), ql.policy_values(mdp, "random")
    rms = np.sqrt(np.mean((found.v - exact)[exact != 0] ** 2))
    assert rms < 0.02 * np.abs(exact).max()
    assert found.error == pytest.approx(rms) == found.curve.error[-1]
    assert found.summary().startswith(f"RMS error {rms:.4g}")


def test_blackjack_has_the_value_of_example_5_4():
    def sticks_on_20(observation):
        return int(observation[0] < 20)

    found = ql.predict(ql.envs.blackjack(), sticks_on_20, "monte_carlo", gamma=1, seed=0, runs=4)
    assert found.value((13, 2, 1)).mean() == pytest.approx(-0.27726, abs=0.015)


def test_a_policy_keeps_to_a_simulators_mask():
    def reset(s, rng):
        s.x = 0

    def step(s, action, rng):
        return 10.0**action, True

    simulator = ql.Simulator(reset, step, {"x": range(1)}, 3, mask=lambda s, a: a > 0)
    for policy, mean in [([0.5, 0.5, 0.0], 10), (0, 55), ("random", 55)]:
        found = ql.predict(simulator, policy, alpha=ql.visits(), steps=20_000, seed=0)
        assert found.v[0] == pytest.approx(mean, rel=0.02)


def test_a_policy_may_come_in_many_forms():
    rows = [("a", "go", 1, "b", 1), ("a", "stay", 1, "a", 0.5), ("b", "go", 1, "end", 2, True)]
    mdp = ql.MDP.from_transitions(rows)
    best = ql.solve(mdp, 0.5)
    table = pd.DataFrame({"go": [1.0, 1.0]}, index=["b", "a"])
    forms = [best, best.policy, best.act, "go", {"b": "go", "a": {"go": 1}}, table]
    for policy in [*forms, pd.Series({"b": "go", "a": "go"}), ql.train(mdp, gamma=0.5, steps=999)]:
        assert ql.policy_values(mdp, policy, 0.5).tolist() == [2, 2, 0]
    assert ql.evaluate(mdp, {"a": "go", "b": "go"}) == 2.5
    found = ql.predict(mdp, "go", alpha=1, gamma=0.5, steps=99, seed=0)
    assert found.rows() == [{"state": "a", "value": 2}, {"state": "b", "value": 2}]


@each_way
def test_files_checkpoints_and_studies(folder, algorithm, options):
    common = {"policy": some_policy(LAKE), "algorithm": algorithm, "runs": 3, "bins": 4, **options}
    whole = ql.predict(LAKE, steps=800, **common, **COMMON)
    ql.predict(LAKE, steps=400, checkpoint="half.npz", **common, **COMMON)
    resumed = pickle.loads(pickle.dumps(ql.load("half.npz"))).resume(400)
    assert_same_bits(resumed.v, whole.v)
    np.testing.assert_array_equal(resumed.curve.error, whole.curve.error)

    ql.sweep(LAKE, {"alpha": [0.2, 0]}, steps=800, gamma=0.9, seed=3, **common).save("study.npz")
    study = ql.load("study.npz")
    np.testing.assert_array_equal(study.per_run()[0], whole.curve.error[:, -1])
    np.testing.assert_allclose(study.curve(0, "error").mean, whole.curve.error.mean(axis=0))
    assert study.index(study.best.configuration) == study.per_run().mean(axis=1).argmin()
    assert "final_error" in study.summary() and "final_return" not in study.rows()[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ql.predict(LAKE, epsilon=0.1), "does not explore"),
        (lambda: ql.predict(LAKE, lam=0.5, n_step=2), "not both"),
        (lambda: ql.predict(LAKE, algorithm="sarsa"), "choose from td, monte_carlo"),
        (lambda: ql.predict(LAKE, {0: 1}), "no action in state 1"),
        (lambda: ql.predict(LAKE, np.ones((16, 4))), "sum to 1"),
        (lambda: ql.predict(LAKE, [0, 1]), "for 16 states and 4 actions"),
        (lambda: ql.predict(LAKE, 4), "from 0 to 3"),
        (lambda: ql.predict(ql.envs.maximization_bias(), 5), "masked action in state 0"),
        (lambda: ql.predict(ql.envs.mountain_car(), lambda o: 0), "continuous"),
        (lambda: ql.predict(ql.envs.cliff_walking(), 0, gamma=1), "no finite value"),
        (lambda: ql.predict(WALKS["masked"][0], steps=9).error, "no model"),
        (lambda: ql.predict(ql.envs.prisoners_dilemma()), "one agent's"),
        (lambda: ql.train(LAKE, policy=0), "ql.predict"),
        (lambda: ql.Agent(2, 2, "td"), "ql.predict"),
        (lambda: ql.sweep(LAKE, {"algorithm": ["td", "sarsa"]}), "all predict or none"),
        (lambda: ql.sweep(ql.envs.blackjack(), {}, algorithm="td"), "needs a model"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
