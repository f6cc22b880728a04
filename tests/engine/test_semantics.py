"""Small cases that can be checked by hand, and probabilities that can be checked by counting."""

import numpy as np
import pytest
from helpers import ALGORITHMS, bandit, random_mdp

import qlearn_c as ql


@pytest.mark.parametrize(
    ("terminated", "limit", "value", "truncations"),
    [(False, 1, 10, 1), (True, None, 1, 0), (True, 1, 1, 0)],
)
@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "expected_sarsa", "double_q"])
def test_only_termination_drops_the_bootstrap(
    backend, algorithm, terminated, limit, value, truncations
):
    rows = [(0, 0, 1, 1, 1, terminated), (1, 0, 1, 1, 0, False)]
    mdp = ql.MDP.from_transitions(rows, start=0, time_limit=limit)
    result = ql.train(mdp, algorithm, 1, alpha=1, gamma=0.9, initial_q=[[0], [10]], backend=backend)
    assert result.q[0, 0] == (value / 2 if algorithm == "double_q" else value)
    assert (result.episodes, result.truncations) == (1, truncations)


def shares(result, digits):
    """For rewards that are powers of 2**20: how often each was earned."""
    total = sum(int(each) for each in np.rint(result.curve.returns * result.curve.episodes).flat)
    return np.array([total >> 20 * k & 2**20 - 1 for k in range(digits)]) / np.sum(result.steps)


def test_ties_break_uniformly(backend):
    options = {"alpha": 0, "epsilon": 0, "initial_q": [[1, 1, 0, 1]], "seed": 0, "bins": 1000}
    result = ql.train(bandit(1, 2**20, -1e9, 2**40), steps=900_000, backend=backend, **options)
    np.testing.assert_allclose(shares(result, 3), 1 / 3, atol=0.002)


def test_ties_can_go_to_the_first(backend):
    options = {"alpha": 0, "epsilon": 0, "initial_q": [[0, 1, 1, 1]], "ties": "first"}
    result = ql.train(bandit(1, 2, 3, 4), steps=500, runs=9, backend=backend, **options)
    assert (result.curve.returns == 2).all()


def test_softmax_follows_the_exponentials(backend):
    options = {"alpha": 0, "temperature": 2, "initial_q": [[1, 3, -1]], "seed": 0, "bins": 1000}
    result = ql.train(bandit(1, 2**20, 2**40), steps=900_000, backend=backend, **options)
    odds = np.exp([0.5, 1.5, -0.5])
    np.testing.assert_allclose(shares(result, 3), odds / odds.sum(), atol=0.002)


def test_one_draw_makes_action_and_outcome_independent():
    """Each action's mean reward must be the same, however rarely it is explored."""
    rows = [(0, a, p, 0, r, True) for a in range(4) for p, r in [(0.01, 1), (0.3, 2), (0.69, 0)]]
    mdp = ql.MDP.from_transitions([*rows[:9], (0, 3, 1, 0, 5, True)])
    result = ql.train(mdp, steps=4_000_000, alpha=ql.visits(), epsilon=0.1, runs=8, seed=0)
    np.testing.assert_allclose(result.q.mean(axis=0), [[0.61, 0.61, 0.61, 5]], atol=0.004)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("explore", [{"epsilon": 1}, {"temperature": 50}])
def test_a_masked_action_is_never_tried(backend, algorithm, explore):
    mdp = bandit(0, 1, 1, mask=[[0, 1, 1]])
    options = {"initial_q": [[9, -2, -1]], "alpha": 0, "backend": backend, **explore}
    result = ql.train(mdp, algorithm, steps=2000, **options)
    assert (result.curve.returns == 1).all()
    assert (result.policy.tolist(), result.v.tolist(), result.act(0)) == ([2], [-1], 2)


def test_a_masked_action_is_no_bootstrap(backend):
    mdp = bandit(0, 0, 0, ends=False, mask=[[0, 1, 1]])
    options = {"initial_q": [[9, -2, -1]], "alpha": 1, "gamma": 0.5, "epsilon": 0}
    assert ql.train(mdp, steps=1, backend=backend, **options).q.tolist() == [[-np.inf, -2, -0.5]]


def test_an_outcome_of_probability_zero_never_happens(backend):
    rows = [
        (0, 0, p, 0, reward, True) for p, reward in [(0, 9), (0.5, 1), (0, 9), (0.5, 1), (0, 9)]
    ]
    result = ql.train(ql.MDP.from_transitions(rows), steps=100_000, backend=backend)
    assert (result.curve.returns == 1).all()


def test_starts_follow_their_distribution():
    rows = [(s, 0, 1, s, 2 ** (20 * s), True) for s in range(3)]
    mdp = ql.MDP.from_transitions(rows, start=[0.7, 0.1, 0.2])
    result = ql.train(mdp, steps=900_000, bins=1000, seed=0)
    np.testing.assert_allclose(shares(result, 3), [0.7, 0.1, 0.2], atol=0.002)


def test_reward_noise_is_gaussian():
    result = ql.train(bandit(3, reward_noise=2), episodes=200_000, bins=200_000, seed=0)
    quantiles = np.quantile(result.curve.returns, [0.02275, 0.15866, 0.5, 0.84134, 0.97725])
    np.testing.assert_allclose(quantiles, [-1, 1, 3, 5, 7], atol=0.04)


def test_an_endless_problem_stops_at_the_default_cap():
    result = ql.train(bandit(-0.1, ends=False), episodes=2, bins=1)
    assert (result.steps, result.truncations) == (200_000, 2)
    assert result.curve.returns[0] == pytest.approx(-0.1, rel=1e-7)


def test_a_tiny_step_size_does_not_stall(backend):
    result = ql.train(bandit(1001), steps=10**6, alpha=1e-5, initial_q=1000, backend=backend)
    assert result.q[0, 0] == pytest.approx(1001, abs=1e-3)


@pytest.mark.slow
def test_one_over_n_averages_a_hundred_million_rewards():
    mdp = ql.MDP.from_transitions([(0, 0, 0.3, 0, 1000, True), (0, 0, 0.7, 0, 1001, True)])
    result = ql.train(mdp, steps=10**8, alpha=ql.visits(), bins=1, seed=0)
    assert result.q[0, 0] == pytest.approx(result.curve.returns[0], abs=1e-4)
    assert result.q[0, 0] == pytest.approx(1000.7, abs=3e-4)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_q_learning_approaches_the_solution(seed):
    actions = [1, 2, 4, 6, 13, 40][seed % 6]
    mdp = random_mdp(seed, 5, actions, 1 + seed, masked=seed % 2, noisy=seed % 4 == 0)
    mdp = ql.MDP(mdp.outcomes, actions, np.ones(5, bool), mdp.mask, mdp.reward_noise, 10)
    result = ql.train(mdp, steps=10**7, alpha=ql.visits(0.8), epsilon=1, gamma=0.7, seed=seed)
    np.testing.assert_allclose(result.q, ql.solve(mdp, 0.7).q, atol=0.06)
