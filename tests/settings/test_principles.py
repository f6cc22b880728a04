"""What the defaults promise, whatever the problem."""

import gymnasium
import numpy as np
import pytest
from helpers import assert_same_bits, bandit, forest, random_mdp, shop_model, toy
from worlds import SHOP

import qlearn_c as ql

LAKE = toy("FrozenLake8x8-v1")


def transformed(mdp, scale=1.0, shift=0.0):
    rows = [
        (s, a, p, to, scale * reward + shift, ends)
        for s, a in np.ndindex(mdp.n_states, mdp.n_actions)
        for p, to, reward, ends in mdp.transitions(s, a)
    ]
    return ql.MDP.from_transitions(rows, start=0)


def test_a_named_algorithm_and_given_settings_are_kept():
    def settings(*arguments, **options):
        return ql.train(LAKE, *arguments, callback=lambda _: True, **options).settings

    assert settings().algorithm == settings(gamma=0.9, record=["visits"]).algorithm
    assert settings().algorithm == "certainty_equivalence"
    for given in ({"steps": 900}, {"alpha": 0.1}, {"epsilon": 0.1}, {"initial_q": 1}):
        assert settings(**given).algorithm == "q_learning"
    assert settings("double_q", episodes=900).explore_for == 300
    assert settings("sarsa", episodes=900).explore_for == 90
    assert settings(epsilon=0.1).explore_for is settings(ucb=1).explore_for is None
    assert settings(epsilon=0.1, explore_for=7).explore_for == 7
    with pytest.raises(ValueError, match="has no step size"):
        settings("certainty_equivalence", alpha=0.1)


@pytest.mark.parametrize("algorithm", ["certainty_equivalence", "q_learning", "sarsa"])
def test_scaling_the_rewards_scales_the_values_and_nothing_else(algorithm):
    first, second = (
        ql.train(transformed(random_mdp(1), scale), algorithm, steps=20_000, seed=0)
        for scale in (1, 2.0**-40)
    )
    assert_same_bits(first.q * np.float32(2.0**-40), second.q)


@pytest.mark.parametrize("algorithm", ["certainty_equivalence", "q_learning"])
@pytest.mark.parametrize("shift", [1000, -1000])
def test_shifting_the_rewards_does_not_matter(algorithm, shift):
    mdp = transformed(random_mdp(2, states=20, ends=0))
    result = ql.train(transformed(mdp, 1, shift), algorithm, steps=10**6, seed=0)
    random, learned, best = (
        ql.evaluate(mdp, p) for p in ("random", result.policy, ql.solve(mdp).policy)
    )
    assert learned - random > 0.98 * (best - random)


def test_the_explorer_tries_all_pairs_about_equally_whatever_they_pay():
    rows = [(s, a, 1, (s + 1) % 30 * (a == s % 3), a, False) for s, a in np.ndindex(30, 3)]
    options = {"steps": 10**5, "explore_for": 10**5, "record": ["visits"], "seed": 0}
    first, second = (
        ql.train(transformed(ql.MDP.from_transitions(rows), scale), **options).visits
        for scale in (1, -1)
    )
    assert (first == second).all() and first[-1].min() > 100


def test_values_from_counts_are_the_models_own():
    result = ql.train(forest(), "certainty_equivalence", gamma=0.999, steps=10**6, seed=0)
    np.testing.assert_allclose(result.v, ql.solve(forest(), 0.999).v, rtol=0.03)


def test_a_loop_that_costs_nothing_does_not_keep_an_early_overestimate():
    rows = []
    for s in range(30):
        rows += [(s, 0, 1, max(s - 1, 0), 0, False), (s, 1, 1, min(s + 1, 29), 0, False)]
        rows += [(s, 2, 0.2 + s / 100, s, 1, True), (s, 2, 0.8 - s / 100, s, 0, True)]
    mdp = ql.MDP.from_transitions(rows, start=0, time_limit=1000)
    result = ql.train(mdp, "certainty_equivalence", gamma=1, steps=10**6, runs=3, seed=0)
    assert result.score().learned.min() > 0.46


def second_line(result):
    return result.summary().splitlines()[1]


def test_the_summary_says_at_once_when_a_run_has_not_learned():
    assert "Not learned: it does no better than a random" in second_line(ql.train(LAKE, steps=10))
    short = ql.train(shop_model(), steps=30_000, runs=5, seed=0)
    assert "Not learned: the median run closes only" in second_line(short)
    options = {"tabulate": False, "seed": 0}
    assert "knows nothing of" in second_line(ql.train(SHOP, steps=300, **options))
    slow = ql.train(SHOP, steps=10**6, alpha=0.005, **options)
    assert "values are still moving" in second_line(slow)


def test_and_says_nothing_of_one_that_has():
    noise = bandit(0, 0, ends=False, reward_noise=1)
    for result in (
        ql.train(LAKE, seed=0),
        ql.train(noise, steps=1000, seed=0),
        ql.train(noise.to_gymnasium(), steps=20_000, seed=0),
        ql.train(SHOP, tabulate=False, seed=0),
        ql.train(ql.envs.blackjack(), steps=10**6, seed=0),
    ):
        assert "Not learned" not in result.summary()


class Quote(gymnasium.Env):
    """Buying below 50 pays 1, and so does passing above it."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, low, high):
        self.observation_space = gymnasium.spaces.Box(low, high, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.price = self.np_random.uniform(0, 100, 1).astype("f4")
        return self.price, {}

    def step(self, buy):
        return self.price, float(buy == (self.price[0] < 50)), True, False, {}


def quote(s, rng):
    s.price = rng.uniform(0, s.most)


def buy(s, action, rng):
    return 1.0 * (action == (s.price < s.most / 2)), True


@pytest.mark.parametrize("bounds", [(-1e10, 1e10), (-np.inf, np.inf), (0, 1e6)])
def test_bounds_that_are_missing_or_far_too_wide_come_from_a_pilot_run(bounds):
    own = ql.Simulator(quote, buy, {"price": bounds}, 2, parameters={"most": 1.0})
    for problem, options in ((Quote(*bounds), {}), (own, {"most": 100.0})):
        result = ql.train(problem, steps=5000, seed=0, **options)
        (low,), (high,) = result.settings.features.low, result.settings.features.high
        assert low == pytest.approx(max(bounds[0], -25), abs=1) and high == pytest.approx(
            125, abs=1
        )
        assert result.score().learned > 0.95


def test_bounds_that_are_given_or_merely_generous_stay():
    assert ql.train(Quote(0, 5000), steps=1).settings.features.high == (5000,)
    tiles = ql.train(Quote(-1e10, 1e10), steps=1, features=ql.Tiles(high=1e9)).settings.features
    assert tiles.high == (1e9,) and tiles.low[0] > -26
