"""Calls that can be read in several ways get the meaning that their author had, or an error."""

import copy
import pickle
import sys
import threading

import gymnasium
import matplotlib.pyplot as plt
import numpy as np
import pytest
from gymnasium import spaces
from helpers import bandit, stepped

import qlearn_c as ql

RECOVERY = ql.Simulator(
    lambda s, rng: None,
    lambda s, a, rng: (s.gamma + s.bins, True),
    {"x": range(1)},
    1,
    parameters={"gamma": 0.125, "bins": 0},
)


def test_a_parameter_named_like_a_setting_is_not_guessed_at():
    for call in (
        lambda: ql.sweep(RECOVERY, {"gamma": [0.25, 0.5]}),
        lambda: ql.train(RECOVERY, gamma=0.25),
        lambda: ql.train(RECOVERY, bins=3),
    ):
        with pytest.raises(ValueError, match="both a setting and a parameter"):
            call()
    study = ql.sweep(RECOVERY, {"parameters.gamma": [0.25, 2]}, gamma=0.9, runs=2, steps=10)
    for each in (study, pickle.loads(pickle.dumps(study))):
        assert each.per_run("final_return")[:, 0].tolist() == [0.25, 2]
    result = ql.train(RECOVERY, gamma=0.9, parameters={"gamma": 0.5}, steps=1, alpha=1)
    assert (result.settings.gamma, result.q[0, 0]) == (0.9, 0.5)


def fill(s, rng):
    s.level, s.valve = rng.random(), 1


def tank(mask):
    """Action 0 would be best, but is allowed only above the level 0.5."""
    step = lambda s, a, rng: (-1.0 - a, True)  # noqa: E731
    return ql.Simulator(fill, step, {"level": (0.0, 1.0)}, 2, hidden={"valve": 0}, mask=mask)


TANK = tank(lambda s, a: a == 1 or s.level > 0.5)


@pytest.mark.parametrize("tilings", [1, 8])
def test_act_and_plots_keep_to_the_simulators_mask_under_tiles(tilings):
    result = ql.train(TANK, features=ql.Tiles(tilings, 3), steps=5000, seed=0)
    assert [result.act({"level": x}) for x in (0.1, 0.49, 0.51, 0.9)] == [1, 1, 0, 0]
    assert result.values({"level": 0.49})[0] == -np.inf
    levels, actions = ql.plot.policy(result).lines[0].get_data()
    plt.close("all")
    np.testing.assert_array_equal(actions, levels <= 0.5)


def test_act_keeps_to_the_mask_in_a_state_that_was_never_met():
    walk = ql.Simulator(
        lambda s, rng: None,
        lambda s, a, rng: (0, True),
        {"x": range(3)},
        3,
        mask=lambda s, a: a == s.x,
    )
    assert [ql.train(walk, steps=9).act(x) for x in range(3)] == [0, 1, 2]


def test_under_tiles_a_mask_that_cannot_be_worked_out_is_asked_for():
    hidden = ql.train(tank(lambda s, a: a == s.valve), steps=100, seed=0)
    loaded = pickle.loads(pickle.dumps(ql.train(TANK, steps=100, seed=0)))
    for result in (hidden, loaded):
        with pytest.raises(ValueError, match="give the present one as mask="):
            result.act({"level": 0.2})
        assert result.act({"level": 0.2}, mask=[0, 1]) == 1


ROW = np.array([[3, 0], [5, 1]])


def test_a_game_may_be_given_as_each_agents_matrix():
    wide, cube = np.arange(6).reshape(2, 3), np.arange(27).reshape(3, 3, 3)
    for own in [
        (ROW, ROW.T),
        (wide, -wide),
        [wide.tolist(), (-wide).tolist()],
        (cube, -cube, cube),
    ]:
        np.testing.assert_array_equal(ql.RepeatedGame(own).payoffs, np.stack(own, -1))
    assert ql.RepeatedGame([[[3, 3], [0, 5]], [[5, 0], [1, 1]]]).nash.payoffs.tolist() == [1, 1]
    for unclear in ([ROW, ROW.T], (ROW.tolist(), ROW.T.tolist())):
        with pytest.raises(ValueError, match="each agent's own matrix, or the rows"):
            ql.RepeatedGame(unclear)


def test_a_time_limit_that_is_changed_after_the_first_use_counts():
    for env in (gymnasium.make("FrozenLake-v1"), stepped("FrozenLake-v1")):
        first = ql.train(env, steps=10)
        env.set_wrapper_attr("_max_episode_steps", 7)
        assert ql.train(env, steps=10).settings.time_limit == 7
    with pytest.raises(ValueError, match="its time_limit"):
        first.resume(steps=5)


@pytest.mark.parametrize(
    ("name", "helper"),
    [
        ("Blackjack-v1", "usable_ace"),
        ("Acrobot-v1", "wrap"),
        ("FrozenLake-v1", "categorical_sample"),
    ],
)
def test_an_environment_with_a_patched_helper_is_stepped(monkeypatch, name, helper):
    env = gymnasium.make(name)
    assert ql.train(env, steps=10).path != "stepped"
    module = sys.modules[type(env.unwrapped).__module__]
    original = getattr(module, helper)
    monkeypatch.setattr(module, helper, lambda *arguments: original(*arguments))
    assert ql.train(env, steps=10).path == "stepped"


def test_a_hand_that_ends_outside_the_observation_space_is_learned_from(monkeypatch):
    env = gymnasium.make("Blackjack-v1")
    monkeypatch.setattr(
        sys.modules[type(env.unwrapped).__module__], "is_bust", lambda h: sum(h) > 30
    )
    assert ql.train(env, steps=5000, seed=0).values((22, 10, 0))[0] > 0.2  # 22 is no bust now


def test_an_option_that_is_changed_after_make_counts():
    env = gymnasium.make("CartPole-v1", sutton_barto_reward=False)
    env.unwrapped._sutton_barto_reward = True
    assert set(ql.train(env, steps=100).rollout(episodes=5)) <= {-1, 0}


FLAGS = [np.array(each, np.int8) for each in ([1, 0], [1, 1], [0, 1, 1], [0, 0])]
PAIR = spaces.Discrete(2), spaces.Discrete(3)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiDiscrete([2, 3]), (FLAGS[0], FLAGS[2])),
        (spaces.MultiDiscrete([2, 2]), (FLAGS[3], FLAGS[1])),
        (spaces.MultiDiscrete([[2, 2], [3, 2]]), ((FLAGS[0], FLAGS[1]), (FLAGS[2], FLAGS[1]))),
        (spaces.Tuple(PAIR), (FLAGS[1], FLAGS[2])),
        (spaces.Dict(a=PAIR[0], b=PAIR[1]), {"b": FLAGS[2], "a": FLAGS[0]}),
        (spaces.MultiBinary(3), np.array([0, 2, 1], np.int8)),
    ],
)
def test_gymnasiums_masks_allow_what_its_sample_gives(space, mask):
    def key(action):
        return tuple(spaces.flatten(space, action))

    space.seed(0)
    expected = {key(space.sample(mask)) for _ in range(200)}
    agent, taken = ql.Agent(1, space, epsilon=1, seed=0), set()
    for _ in range(200):
        taken.add(key(action := agent.act(0, mask=mask)))
        agent.update(0, action, np.array(-1.0), 0, False, next_mask=mask)

    class Masked(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(1), space

        def reset(self, seed=None, options=None):
            return 0, {"action_mask": mask}

        def step(self, action):
            assert key(action) in expected
            return 0, -1.0, False, False, {"action_mask": mask}

    result = ql.train(Masked(), action_mask=True, steps=200, seed=0)
    assert taken == expected and key(result.act(0, mask=mask)) in expected


class Shift(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    reward = 1.0

    def reset(self, seed=None, options=None):
        self.hour = 0
        return 0, {}

    def step(self, work):
        self.hour += 1
        return 0, self.reward * work, False, self.hour == 20, {}


def test_the_summary_of_an_environment_that_truncates_itself_states_no_false_length():
    text = ql.train(Shift(), steps=5000, seed=0).summary()
    assert "greedy return 20" in text and "100,000" not in text


def test_a_vector_reward_is_named():
    env = Shift()
    env.reward = np.array([1.0, -1.0])
    with pytest.raises(ValueError, match="Shift's reward must be a single value"):
        ql.train(env, steps=10)
    with pytest.raises(ValueError, match="reward of one action must be a single value"):
        ql.Agent(1, 2).update(0, 0, env.reward, 0, False)


@pytest.mark.parametrize("observations", [1, spaces.Box(0, 1, ())])
def test_an_agent_never_bootstraps_from_a_forbidden_action(observations):
    agent = ql.Agent(observations, 2, alpha=0.5, gamma=0.9, seed=0)
    assert agent.act(0, mask=[1, 0]) == 0
    for transition in [(0, 0, -1.0, 0, False), ([0], [0], [-1.0], [0], False)]:
        with pytest.raises(ValueError, match="needs next_mask"):
            agent.update(*transition)
    assert agent.steps == 0
    for _ in range(500):
        agent.update(0, agent.act(0, mask=[1, 0]), -1.0, 0, False, next_mask=[1, 0])
    assert agent.values(0)[0] == pytest.approx(-10, abs=0.01)
    agent.update(0, 0, -1.0, 0, True)


def test_threads_may_share_an_agent_and_a_copy_is_never_torn():
    agent, zeros, copies = ql.Agent(2, 2, "monte_carlo"), np.zeros(20_000, int), []

    def feed():
        for _ in range(5):
            agent.update(zeros, zeros, zeros + 1.0, zeros, False)

    threads = [threading.Thread(target=feed) for _ in range(3)]
    [each.start() for each in threads]
    while any(each.is_alive() for each in threads):
        copies += [copy.copy(agent).steps, pickle.loads(pickle.dumps(agent)).steps]
    assert agent.steps == 300_000 and not any(steps % 20_000 for steps in copies)


def test_monte_carlo_is_refused_where_no_episode_would_end():
    game = ql.envs.prisoners_dilemma()
    for call in (
        lambda: ql.train(game, "monte_carlo"),
        lambda: ql.train(game, agents=[{}, {"algorithm": "monte_carlo"}], steps=100),
        lambda: ql.train(game, "monte_carlo", time_limit=10**6),
        lambda: ql.sweep(game, {"algorithm": ["sarsa", "monte_carlo"]}),
    ):
        with pytest.raises(ValueError, match="learns only when an episode ends"):
            call()
    for problem in (game, bandit(1, 2, ends=False)):
        text = ql.train(problem, "monte_carlo", time_limit=1000, steps=500).summary()
        assert text.startswith("Monte Carlo has learned nothing") and "equilibrium" not in text
    assert ql.train(game, "monte_carlo", time_limit=20, steps=500).episodes == 25


def values_of(function, count, **budget):
    stages = ql.train(
        bandit(1), epsilon=function, callback=lambda _: True, **budget
    ).settings.epsilon.stages()
    return stages.values[np.searchsorted(stages.counts, np.arange(count), side="right") - 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda t: 1.0 * (t % 100 == 0),
        lambda t: 0.5 if t == 700_001 else 0.125,
        lambda t: 1.0 if t < 1_234_567 else 0.25,
        lambda t: 0.5 * (t > 1_100_000 and t % 100_000 == 0),
        lambda t: 0.25 * (t > 1_200_000 and t % 3 == 0),
    ],
)
def test_a_schedule_that_is_not_smooth_has_its_value_at_every_count(function):
    count = 1_400_000
    np.testing.assert_array_equal(
        values_of(function, count, steps=count), list(map(function, range(count)))
    )


def test_a_schedule_in_steps_outlasts_a_budget_of_episodes():
    falling = ql.schedule(lambda t: max(0, 1 - t / 10**5), "steps")
    assert values_of(falling, 50_001, episodes=10)[-1] == 0.5


def test_the_end_of_an_irregular_schedule_is_an_error_and_no_last_value():
    def now_and_then(t):
        return 1.0 * (t % 100 == 0)

    result = pickle.loads(pickle.dumps(ql.train(bandit(1), steps=10**5, epsilon=now_and_then)))
    assert result.resume(steps=9 * 10**5).steps == 10**6
    agent, zeros = result.to_agent(), np.zeros(10**5, int)
    for call in (
        lambda: result.resume(steps=10**5),
        lambda: agent.update(zeros, zeros, zeros, zeros, True),
    ):
        with pytest.raises(ValueError, match="kept for only 1,048,576 steps"):
            call()
    assert (result.steps, agent.steps) == (10**6, 2**20)
    with pytest.raises(ValueError, match="must be called for every count"):
        ql.train(bandit(1), steps=10**9, epsilon=now_and_then)
