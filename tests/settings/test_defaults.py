"""With no settings, the median run comes near the optimum."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import ALGORITHMS, Shop, assert_same_bits, empty_map, forest, shop_model, stepped, toy
from reference.learner import Learner

import qlearn_c as ql

pytestmark = pytest.mark.slow


def median_return(env, **options):
    return np.median(ql.train(env, runs=16, seed=0, **options).score().learned)


def lake(size, frozen, seed, **options):
    return toy("FrozenLake-v1", desc=generate_random_map(size, frozen, seed), **options)


@pytest.mark.parametrize(
    ("make", "optimal"),
    [
        (lambda: toy("FrozenLake-v1"), 0.74016),
        (lambda: toy("FrozenLake8x8-v1"), 0.86296),
        (lambda: toy("FrozenLake-v1", is_slippery=False), 1),
        (lambda: toy("FrozenLake8x8-v1", is_slippery=False), 1),
        (lambda: toy("FrozenLake-v1", reward_schedule=(1e-12, 0, 0)), 0.74016e-12),
        (lambda: toy("Taxi-v4"), 7.93),
        (lambda: toy("CliffWalking-v1"), -13),
        (lambda: toy("CliffWalkingSlippery-v1"), -64.709),
        (lambda: lake(12, 0.8, 4, is_slippery=False), 1),
        (lambda: lake(16, 0.9, 123), 0.306),
        (lambda: lake(16, 0.9, 7), 0.217),
        (lambda: empty_map(70), -12.7),
        (shop_model, 13.792),
    ],
)
def test_defaults_come_within_two_percent_of_the_optimum(make, optimal):
    assert median_return(make()) >= optimal - 0.02 * abs(optimal)


def test_and_in_the_rain():
    learned, optimal = ql.train(toy("Taxi-v4", is_rainy=True), runs=16, seed=0).score()
    assert np.median(learned) >= optimal - 0.02 * abs(optimal)


def test_gamma_1_is_learned_though_a_loop_costs_nothing():
    result = ql.train(toy("FrozenLake-v1"), gamma=1, runs=16, seed=0)
    assert np.median(result.score().learned) == pytest.approx(0.74016, rel=0.02)
    assert np.median(result.v[:, 0]) == pytest.approx(0.8235, rel=0.02)
    assert "gamma 1 was taken as 0.9999" in result.summary()
    assert median_return(toy("FrozenLake8x8-v1", is_slippery=False), gamma=1, steps=10**6) == 1
    assert ql.train(ql.envs.windy(), gamma=1, steps=1).settings.gamma == 1


@pytest.mark.parametrize("env", [toy("FrozenLake-v1"), ql.envs.dyna_maze()])
def test_own_settings_that_cannot_converge_are_said_to(env):
    options = {"gamma": 1, "alpha": 0.1, "epsilon": 0.1, "steps": 10**6, "seed": 0}
    for summary in (repr(ql.train(env, **options)), repr(ql.sweep(env, {}, runs=2, **options))):
        assert "cannot converge" in summary and "train longer" not in summary


@pytest.mark.parametrize("start", [None, 0])
def test_every_age_of_the_forest_gets_its_value(start):
    best = ql.solve(forest())
    assert best.v[19] == pytest.approx(79.49, abs=0.005)
    result = ql.train(forest(start=start), runs=16, seed=0)
    assert np.median(np.abs(result.v / best.v - 1).max(axis=1)) < 0.02
    assert np.median(result.policy, axis=0).tolist() == [0, 1] + [0] * 18


def test_the_policy_is_not_lured_to_states_that_are_rarely_reached():
    """A forest of 50 ages, which can also be sold for nothing."""
    P, R = np.zeros((3, 51, 51)), np.zeros((51, 3))
    P[0, :, 0], P[1, :, 0], P[2, :, 50] = 0.1, 1, 1
    P[0, range(51), np.minimum(np.arange(51) + 1, 49)] = 0.9
    R[1:50, 1], R[49, :2] = 1, (4, 2)
    mdp = ql.MDP.from_arrays(P, R, start=0, terminal=[50], time_limit=1000)
    assert median_return(mdp) > 0.98 * 1000 * 0.9 / 1.9


def test_gamma_1_is_learned_without_a_model_too():
    result = ql.train(stepped("FrozenLake-v1"), gamma=1, runs=3, seed=0)
    assert np.median(ql.evaluate(toy("FrozenLake-v1"), result.policy)) > 0.72


def test_an_absorbing_state_without_a_flag_does_not_swallow_the_budget():
    P = np.zeros((2, 6, 6))
    P[0, :, 5], P[1, range(6), [1, 2, 3, 4, 5, 5]] = 1, 1
    R = [[1, 0]] * 4 + [[1, 9], [0, 0]]
    result = ql.train(ql.MDP.from_arrays(P, R, start=0), steps=100_000, seed=0)
    assert tuple(result.score()) == (9, 9)


def test_the_shop_is_learned_by_stepping():
    result = ql.train(Shop(), runs=3, seed=0)
    assert np.median(ql.evaluate(shop_model(), result.policy)) > 0.95 * 13.792


def test_a_sparse_reward_is_found_by_stepping():
    env = stepped("FrozenLake-v1", desc=generate_random_map(12, seed=4), is_slippery=False)
    assert ql.train(env, steps=100_000, seed=0).score().learned == 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_learns_with_its_defaults(algorithm):
    learned = ql.train(toy("FrozenLake-v1"), algorithm, runs=3, seed=0).score().learned
    assert np.median(learned) > 0.72


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "expected_sarsa", "double_q"])
def test_default_schedules_suit_a_short_budget(algorithm):
    assert median_return(ql.envs.windy(), algorithm=algorithm, episodes=500) > -16  # -15 is best


@pytest.mark.parametrize("mdp", [forest(), toy("FrozenLake-v1")])
def test_a_textbook_recipe_is_left_as_it_is(mdp):
    options = {"alpha": 0.1, "epsilon": 0.1, "gamma": 1, "seed": 0}
    assert_same_bits(ql.train(mdp, steps=3000, **options).q, Learner(mdp, **options).train(3000).q)
    unstarted = ql.train(gymnasium.make("Taxi-v4"), callback=lambda _: True, **options)
    assert unstarted.settings.budget == 10**7


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"algorithm": "sarsa", "n_step": 4}, 0.97),
        ({"algorithm": "expected_sarsa", "n_step": 4}, 0.97),
        ({"algorithm": "sarsa_lambda", "traces": "dutch"}, 0.96),
        ({"algorithm": "prioritized_sweeping"}, 0.98),
        ({"algorithm": "monte_carlo"}, 0.93),
        ({"ucb": 2}, 0.85),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "Taxi-v4"])
def test_the_other_methods_learn_with_their_defaults(name, options, share):
    learned, optimal = ql.train(gymnasium.make(name), runs=3, seed=0, **options).score()
    assert np.median(learned) >= share * optimal
