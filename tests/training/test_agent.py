import copy
import pickle
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import ALGORITHMS, assert_same_bits, random_mdp, toy
from reference.learner import Learner

import qlearn_c as ql

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
RECIPE = {"alpha": 0.3, "epsilon": 0.2, "gamma": 0.9, "seed": 5}


def transitions_of(learner):
    """With `truncated` and the next mask."""
    cut = {step for step, *_, truncated in learner.ended if truncated}
    mask = learner.mdp.mask
    return [
        (s, a, reward, sp, terminated, step in cut, None if mask is None else mask[sp])
        for step, (s, a, sp, reward, terminated) in enumerate(learner.history, 1)
    ]


@each_algorithm
@pytest.mark.parametrize(
    "mdp", [toy("Taxi-v4"), random_mdp(2, noisy=True), random_mdp(4, masked=True)]
)
@pytest.mark.parametrize("extra", [{}, {"epsilon": None, "temperature": 0.5, "alpha": 1e-4}])
def test_fed_a_runs_transitions_it_ends_with_the_runs_table(algorithm, mdp, extra):
    options = RECIPE | ALGORITHMS[algorithm] | extra
    log = transitions_of(Learner(mdp, algorithm, **options).train(1200))
    result = ql.train(mdp, algorithm, steps=1200, **options)
    start = 0 if mdp.mask is None else np.where(mdp.mask, 0, -np.inf)
    one, many = (ql.Agent(mdp.n_states, mdp.n_actions, algorithm, **options) for _ in range(2))
    one.q = many.q = np.broadcast_to(start, one.q.shape)
    for transition in log:
        one.update(*transition)
    *columns, masks = map(np.array, zip(*log, strict=True))
    many.update(*columns, None if mdp.mask is None else masks)
    for agent in (one, many):
        assert_same_bits(agent.q, result.q)
        assert (agent.steps, agent.episodes) == (1200, result.episodes)


class Recorder(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.log = []

    def reset(self, **options):
        self.last, info = self.env.reset(**options)
        return self.last, info

    def step(self, action):
        observation, reward, terminated, truncated, _ = answer = self.env.step(action)
        self.log.append((self.last, action, reward, observation, terminated, truncated))
        self.last = observation
        return answer


@each_algorithm
def test_and_so_with_a_stepped_runs_and_its_schedules(algorithm):
    env = Recorder(gymnasium.make("Blackjack-v1"))
    options = {"episodes": 900, "seed": 1, "initial_q": 0, **ALGORITHMS[algorithm]}
    result = ql.train(env, algorithm, **options)
    agent = ql.Agent(env.observation_space, env.action_space, algorithm, **options)
    agent.update(*zip(*env.log, strict=True))
    assert_same_bits(agent.q, result.q)


def play(agent, env, steps, observation):
    for _ in range(steps):
        action = agent.act(observation)
        following, reward, terminated, truncated, _ = env.step(action)
        agent.update(observation, action, reward, following, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else following
    return observation


@each_algorithm
def test_in_a_loop_it_acts_as_the_run_does(algorithm):
    mdp, options = ql.envs.windy(), RECIPE | ALGORITHMS[algorithm]
    agent, env = ql.Agent(70, 4, algorithm, **options), mdp.to_gymnasium()
    play(agent, env, 5000, env.reset(seed=0)[0])
    assert agent.episodes > 2
    assert_same_bits(agent.q, Learner(mdp, algorithm, **options).train(5000).q)


def test_with_no_settings_it_learns():
    env = gymnasium.make("CliffWalking-v1")
    agent = ql.Agent(env.observation_space, env.action_space, seed=0)
    play(agent, env, 30_000, env.reset(seed=0)[0])
    assert ql.evaluate(env, agent.policy) == -13


def test_sarsa_takes_the_action_that_it_bootstrapped_from():
    agent, seen = ql.Agent(2, 3, "sarsa", alpha=1, epsilon=1, gamma=1, seed=0), set()
    agent.q[1] = 10, 20, 30
    for _ in range(50):
        agent.update(0, 0, 0, 1, False)
        assert agent.act(1, greedy=True) == 2
        seen.add(action := agent.act(1))
        assert agent.q[0, 0] == agent.q[1, action]
    assert seen == {0, 1, 2}
    agent.update([0, 0], [1, 2], [0, 0], [1, 1], False, next_action=[2, 0])
    assert agent.q[0, 1:].tolist() == [30, 10]


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa"])
def test_acting_again_draws_again_within_the_mask(algorithm):
    agent = ql.Agent(1, 4, algorithm, epsilon=0.3, initial_q=[[9, 0, 1, 0]], seed=0)
    counts = np.bincount([agent.act(0, [0, 1, 1, 1]) for _ in range(20_000)])
    np.testing.assert_allclose(counts / 20_000, [0, 0.1, 0.8, 0.1], atol=0.01)
    assert (agent.policy[0], agent.act(0, greedy=True)) == (2, 0)


@pytest.mark.parametrize(
    ("ends", "mask", "value"),
    [
        ((False, True), None, 10),
        ((True, False), None, 1),
        ((True, True), [0, 0], 1),
        ((0, 0), [0, 1], 1.9),
    ],
)
def test_only_termination_drops_the_bootstrap(ends, mask, value):
    agent = ql.Agent(2, 2, alpha=1, gamma=0.9, initial_q=[[0, 0], [10, 1]])
    agent.update(0, 0, 1, 1, *ends, next_mask=mask)
    assert agent.q[0, 0] == pytest.approx(value)


def test_traces_do_not_cross_a_jump_in_the_log():
    agent = ql.Agent(4, 1, "sarsa_lambda", alpha=1, gamma=1, lam=1)
    agent.update([0, 2], [0, 0], [0, 1], [1, 3], False)
    assert agent.q.ravel().tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("algorithm", ["q_learning", "double_q"])
def test_q_is_live(algorithm):
    agent = ql.Agent(1, 1, algorithm, alpha=0.5)
    view = agent.q
    view[:] = 100
    agent.update(0, 0, 8, 0, True)
    assert view[0, 0] == (54 if algorithm == "q_learning" else 77)


def through_a_file(agent):
    agent.save("agent.npz")
    return ql.load("agent.npz")


@each_algorithm
@pytest.mark.parametrize(
    "clone", [through_a_file, copy.copy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_a_clone_goes_on_to_the_bit(folder, algorithm, clone):
    env = gymnasium.make("Taxi-v4")
    options = {"alpha": ql.visits(0.7), "epsilon": lambda t: 0.99**t, **ALGORITHMS[algorithm]}
    agent = ql.Agent(env.observation_space, env.action_space, algorithm, **options)
    observation = play(agent, env, 250, env.reset(seed=0)[0])
    agent.act(observation)
    twin = clone(agent)
    play(twin, copy.deepcopy(env), 300, observation)
    play(agent, env, 300, observation)
    assert_same_bits(twin.q, agent.q)


@each_algorithm
def test_a_trained_run_becomes_an_agent(folder, algorithm):
    mdp, options = random_mdp(4, masked=True), RECIPE | ALGORITHMS[algorithm]
    result = ql.train(mdp, algorithm, episodes=50, runs=2, **options)
    agent, before = through_a_file(result.to_agent(1)), result.q.copy()
    assert all(mdp.mask[s, agent.act(s, greedy=True)] for s in range(7))
    log = transitions_of(learner := Learner(mdp, algorithm, run=1, **options).train(episodes=90))
    for transition in log[result.steps[1] :]:
        agent.update(*transition[:-1])
    assert_same_bits(agent.q, learner.q)
    assert_same_bits(result.q, before)


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Discrete(3, start=-7), spaces.Discrete(3, start=10)),
        (spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)),
        (spaces.Dict(a=spaces.Box(1, 2, (2,), int)), spaces.Tuple([spaces.Discrete(2)] * 2)),
    ],
)
def test_it_speaks_gymnasiums_spaces(observations, actions):
    one, many = (ql.Agent(observations, actions, alpha=1, epsilon=1, seed=0) for _ in range(2))
    observations.seed(0)
    log = []
    for reward in range(1, 30):
        action = one.act(observation := observations.sample())
        assert actions.contains(action)
        log.append((observation, action, reward, observations.sample(), True))
        one.update(*log[-1])
        assert np.array_equal(one.act(observation, greedy=True), action)
    many.update(*zip(*log, strict=True))
    assert_same_bits(many.q, one.q)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.act(3), "observation must be from 0 to 2"),
        (lambda a: a.act(-1), "observation must be from 0 to 2"),
        (lambda a: a.act(2**70), "observation must be from 0 to 2"),
        (lambda a: a.act(np.float32(1.5)), "whole number"),
        (lambda a: a.act((0, {})), "whole number"),
        (lambda a: a.act(0, [0, 0]), "allows no action"),
        (lambda a: a.act(0, [1]), r"shape \(2,\)"),
        (lambda a: a.act(0, np.array([1, 2], np.int8)), "only true and false"),
        (lambda a: a.update(0, 2, 1, 0, False), "action must be from 0 to 1"),
        (lambda a: a.update(0, 0, np.nan, 0, False), "reward.*nan"),
        (lambda a: a.update(0, 0, None, 0, False), "reward must hold numbers"),
        (lambda a: a.update(0, 0, 1, 3, False), "next_observation must be from 0 to 2"),
        (lambda a: a.update(0, 0, 1, 0, 2), "terminated must hold only true and false"),
        (lambda a: a.update(0, 0, 1, 0, False, {}), "truncated must hold numbers"),
        (lambda a: a.update(0, 0, 1, 0, False, next_mask=[0, 0]), "allows no action"),
        (lambda a: a.update(0, 0, 1, 0, False, next_action=1), "only to sarsa"),
        (lambda a: a.update([0, 1], [0, 0], [1, 1], [0, 9], False), "next_observation must be"),
        (lambda a: a.update([0, 1], [0], [1, 1], [0, 0], False), "as many of action"),
        (lambda a: ql.Agent(3, 2, time_limit=5), "no meaning for an Agent"),
        (lambda a: ql.Agent(3, 2, epsilon=ql.linear(1, 0)), "spans a budget"),
        (lambda a: ql.Agent(gymnasium.make("Taxi-v4"), 2), "env.observation_space"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    agent = ql.Agent(3, 2, alpha=1)
    with pytest.raises((ValueError, TypeError), match=message):
        call(agent)
    assert (agent.steps, agent.q.any()) == (0, False)


def test_bad_values_are_named():
    agent = ql.Agent(2, 2, alpha=1, gamma=1)
    agent.q[1, 1] = np.nan
    for call in (
        lambda: agent.act(1),
        lambda: agent.update(0, 0, 0, 1, False),
        lambda: agent.policy,
    ):
        with pytest.raises(ValueError, match=r"Q\(1, 1\) is nan"):
            call()
    agent.q[1] = -np.inf, 0
    with pytest.raises(ValueError, match="counts as masked"):
        agent.update([0, 1], [0, 0], [1, 1], [0, 0], True)
    assert agent.steps == 0
    agent.q[1] = 3e38
    with pytest.raises(OverflowError, match="scale the rewards down"):
        agent.update(0, 0, 3e38, 1, False)


def test_two_threads_cannot_tear_an_agent():
    agent, done = ql.Agent(50, 4, "dyna_q", seed=0), []
    s = np.random.default_rng(0).integers(50, size=20_000)

    def replay():
        for _ in range(10):
            try:
                agent.update(s, s % 4, s, s[::-1], False)
                done.append(len(s))
            except RuntimeError as error:
                assert "another thread" in str(error)

    threads = [threading.Thread(target=replay) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert agent.steps >= sum(done) > 0 and np.isfinite(agent.q).all()
