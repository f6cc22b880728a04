import copy
import pickle
import threading

import gymnasium
import numpy as np
import pytest
from helpers import Shop, bandit, empty_map, forest, random_mdp, shop_model, stepped, toy
from reference.planning import optimal_values

import qlearn_c as ql


def fixed(env, q, **options):
    """A result whose table is `q`."""
    return ql.train(env, steps=1, alpha=0, epsilon=0, initial_q=q, seed=0, **options)


LAKE = toy("FrozenLake-v1")
BEST = ql.solve(LAKE).q


@pytest.mark.parametrize("env", [LAKE, stepped("FrozenLake-v1")])
def test_rollouts_sample_the_greedy_policy(env):
    result = fixed(env, BEST, runs=2)
    returns = result.rollout(1000)
    assert returns.shape == (2, 1000) and set(returns.flat) == {0, 1}
    assert returns.mean() == pytest.approx(0.74016, abs=0.035)
    assert np.array_equal(fixed(env, BEST).rollout(1000), returns[0])
    assert not np.array_equal(result.rollout(1000, seed=1), returns)
    assert result.steps.tolist() == [1, 1] and np.array_equal(result.q[0], BEST.astype("f4"))


def test_rollouts_take_the_first_of_tied_actions_and_keep_to_masks():
    assert fixed(bandit(1, 2, 3), [[0, 5, 5]]).rollout(50).tolist() == [2] * 50
    env = bandit(1, 2, 3, mask=[[0, 0, 1]]).to_gymnasium()
    assert fixed(env, [[9, 5, 0]], action_mask=True).rollout(50).tolist() == [3] * 50


def test_without_a_model_the_score_is_sampled(folder):
    result = fixed(stepped("FrozenLake-v1"), BEST)
    learned, optimal = score = result.score()
    assert (optimal, score.upper_bound, score.per_step) == (None, None, False)
    assert 0.02 < score.error < 0.06 and learned == pytest.approx(0.74016, abs=3 * score.error)
    result.save("saved.npz")
    assert "its code is not saved" in ql.load("saved.npz").summary()
    with pytest.raises(ValueError, match="hand it in as env="):
        ql.load("saved.npz").score()
    assert ql.load("saved.npz").score(env=stepped("FrozenLake-v1")) == score


def test_a_summary_leads_with_the_greedy_return_and_how_episodes_end():
    lines = ql.train(ql.envs.cliff_walking(), seed=0).summary().splitlines()
    assert lines[0] == "greedy return -13, optimal -13"
    assert lines[1].startswith("its episodes end 100% at a goal, 0% in a hole, 0% at the limit")
    assert any(line.startswith("training return, including exploration") for line in lines)

    holes = ql.evaluate(toy("FrozenLake-v1", reward_schedule=(0, 1, 0)), BEST.argmax(axis=1))
    shares = f"74% at a goal, {holes:.0%} in a hole, {1 - 0.74016 - holes:.0%} at the limit of 100"
    assert shares in fixed(LAKE, BEST).summary()


def test_the_upper_bound_is_shown_where_it_is_well_above_the_optimum():
    result = ql.train(toy("FrozenLake8x8-v1"), steps=10)
    score = result.score()
    assert (score.optimal, score.upper_bound) == pytest.approx((0.86296, 0.913), abs=5e-4)
    assert "upper bound 0.913" in result.summary() and "upper_bound=0.913" in repr(score)
    assert pickle.loads(pickle.dumps(score)).upper_bound == copy.copy(score).upper_bound
    assert "upper" not in ql.train(toy("Taxi-v4"), steps=10).summary()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("limit", [1, 13, 700])
def test_the_upper_bound_is_backward_inductions(seed, limit):
    mdp = random_mdp(seed, outcomes=1 + seed % 3, masked=seed % 2)
    bound = ql.train(mdp, steps=1, time_limit=limit).score().upper_bound
    assert bound == pytest.approx(mdp.start @ optimal_values(mdp, 1, limit), rel=1e-9)


def test_a_problem_that_never_ends_is_scored_per_step():
    result = fixed(shop_model(), ql.solve(shop_model(), 0.999).q)
    score = result.score()
    assert score.per_step and result.summary().startswith("greedy reward per step 13.79")
    assert (score.learned, score.upper_bound) == pytest.approx((13.792, 13.792), abs=5e-4)
    for each in (result, fixed(Shop(), result.q)):
        assert each.rollout().mean() == pytest.approx(13.792, abs=0.25)
        assert each.score().per_step and each.score().learned == pytest.approx(13.792, abs=0.7)
    assert not fixed(forest(time_limit=50), 0).score().per_step


@pytest.mark.parametrize("form", [lambda mdp: mdp, ql.MDP.to_gymnasium])
@pytest.mark.parametrize("restart_after", [None, 4, 13])
def test_its_curve_has_each_bins_reward_per_step(form, restart_after):
    ring = ql.MDP.from_transitions([(s, 0, 1, (s + 1) % 7, s) for s in range(7)], start=0)
    rewards = np.arange(60) % (restart_after or 60) % 7
    options = {"alpha": 0, "epsilon": 0, "restart_after": restart_after, "bins": 6}
    result = ql.train(form(ring), steps=30, **options)
    assert result.curve.per_step
    np.testing.assert_allclose(result.curve.returns, rewards[:30].reshape(6, 5).mean(axis=1))
    returns = result.resume(steps=30).curve.returns
    np.testing.assert_allclose(returns, rewards.reshape(6, 10).mean(axis=1))


@pytest.mark.slow
def test_a_policy_that_lingers_on_a_large_map_is_sampled_and_says_so():
    """Following its distribution for 100,000 steps would take a minute."""
    mdp = empty_map(200, slip=0.2)
    result = fixed(mdp, np.random.default_rng(0).random((40_000, 4)) + np.array([0, 0, 0.3, 0.3]))
    score = result.score()
    assert "sampled in" in result.summary() and f"{score.learned:.5g}" in result.summary()
    assert score.learned == pytest.approx(result.rollout(200).mean(), abs=1 + 5 * score.error)


def test_a_summary_of_a_broken_table_names_the_cell():
    result = ql.train(ql.Game(), steps=10)
    result.q[3, 2] = np.nan
    assert result.summary().startswith("greedy return unknown: Q(3, 2)")


class Day(gymnasium.Env):
    """Pays for the last action of 1,440."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, lock=None, data=np.inf):
        self.lock, self.data = lock, data

    def reset(self, *, seed=None, options=None):
        self.minute = 0
        return 0, {}

    def step(self, action):
        self.minute, self.data = self.minute + 1, self.data - 1
        if self.data < 0:
            raise EOFError("no more data")
        over = self.minute == 1440
        return int(self.minute == 1439), 1000 * action * over, over, False, {}


def test_a_long_episode_is_not_taken_for_an_endless_one():
    result = ql.train(Day(), seed=0)
    assert (result.score().learned, result.truncations, result.curve.per_step) == (1000, 0, False)
    brief = fixed(Day(), [[0, 0], [0, 1]])
    assert brief.rollout(2).tolist() == [brief.score().learned] * 2 == [1000, 1000]


def test_without_a_model_restarts_begin_once_an_episode_has_not_ended():
    result = ql.train(forest().to_gymnasium(), steps=105_000, seed=0)
    assert result.truncations == 1 + 5000 // (10 * 20)


def test_printing_neither_plays_the_real_environment_nor_raises():
    device = Day(threading.Lock(), 1000)
    assert "cannot be copied" in ql.train(device, steps=100).summary()
    assert device.data == 900
    assert "raised EOFError" in ql.train(Day(data=300), steps=250).summary()
    study = ql.sweep(Day(data=600), {}, runs=1, steps=250, time_limit=10)
    assert "could not be played" in study.summary() and study.best.configuration == {}


def test_a_time_limit_that_is_given_always_gives_a_return():
    assert fixed(bandit(2, ends=False), 0, time_limit=100_000).score().learned == 200_000
    with pytest.raises(ValueError, match="every configuration a time_limit, or none"):
        ql.sweep(forest(), {"time_limit": [100, None]})


def test_a_map_without_a_goal_is_said_to_have_none():
    assert "no goal: mark one with G" in ql.train(ql.MDP.from_map("S.H\n..F"), steps=9).summary()
