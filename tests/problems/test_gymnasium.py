import functools
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env
from helpers import (
    ALGORITHMS,
    Shop,
    assert_same_bits,
    newer_gymnasium,
    random_mdp,
    stepped,
    toy,
)

import qlearn_c as ql


class OwnLake(FrozenLakeEnv):
    pass


def patched():
    env = FrozenLakeEnv()
    env.step = lambda action: (0, 0, True, False, {})
    return env


def test_the_model_carries_the_time_limit_and_starts():
    taxi = toy("Taxi-v4")
    assert (taxi.time_limit, np.count_nonzero(taxi.start)) == (200, 300)
    assert toy("CliffWalking-v1").time_limit is None
    assert toy("FrozenLake-v1", max_episode_steps=7).time_limit == 7
    nested = wrappers.TimeLimit(gymnasium.make("FrozenLake-v1"), 500)
    assert ql.MDP.from_gymnasium(nested).time_limit == 100


@newer_gymnasium
def test_the_slippery_cliff_keeps_both_ways_back_to_the_start():
    outcomes = toy("CliffWalkingSlippery-v1").transitions(36, 0)
    assert sorted(reward for _, state, reward, _ in outcomes if state == 36) == [-100, -1]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Shop, "no table P"),
        pytest.param(
            lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
            "fickle_passenger",
            marks=newer_gymnasium,
        ),
        (lambda: stepped("FrozenLake-v1"), "TransformReward"),
        (
            lambda: wrappers.TransformAction(FrozenLakeEnv(), lambda a: 3 - a, None),
            "TransformAction",
        ),
        (OwnLake, "OwnLake"),
        (patched, "replaced"),
    ],
)
def test_where_p_is_not_the_whole_story_the_environment_is_stepped(make, reason):
    with pytest.raises(ValueError, match=reason):
        ql.MDP.from_gymnasium(make())
    result = ql.train(make(), steps=300, seed=0)
    assert (result.path, result.steps) == ("stepped", 300)
    assert reason in result.summary()


def test_a_wrappers_rewards_are_the_ones_learned():
    env = wrappers.TransformReward(gymnasium.make("CliffWalking-v1"), lambda reward: 7)
    assert ql.train(env, steps=1, alpha=1).q.max() == 7


def test_a_user_can_vouch_for_their_own_p():
    assert ql.MDP.from_gymnasium(OwnLake(), trust=True) == ql.MDP.from_gymnasium(FrozenLakeEnv())


class Echo(gymnasium.Env):
    """Pays for the one action that each observation calls for."""

    def __init__(self, observations, actions, answer):
        self.observation_space, self.action_space, self.answer = observations, actions, answer

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.shown, np.array_equal(action, self.answer(self.shown)), True, False, {}


BOX = spaces.Box(np.array([[-1], [3]]), np.array([[0], [5]]), dtype=np.int8)
PAIR = spaces.MultiDiscrete([2, 3], start=[5, -1])


@pytest.mark.parametrize(
    ("observations", "actions", "answer"),
    [
        (spaces.Discrete(3, start=-7), spaces.Discrete(3, start=10), lambda o: o + 17),
        (PAIR, PAIR, lambda o: o),
        (
            spaces.Tuple([spaces.Discrete(2, start=1), PAIR]),
            spaces.Discrete(9),
            lambda o: o[0] + o[1].sum() - 5,
        ),
        (BOX, BOX, lambda o: o),
        (spaces.Dict({(0, "x"): BOX, (1, "y"): PAIR}), BOX, lambda o: o[0, "x"]),
        (spaces.Dict(a=spaces.MultiBinary(2), b=PAIR), spaces.MultiBinary(2), lambda o: o["a"]),
        (
            spaces.Discrete(2),
            spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]),
            lambda o: (o, 2),
        ),
    ],
)
def test_the_result_maps_observations_to_actions(folder, observations, actions, answer):
    env = Echo(observations, actions, answer)
    ql.train(env, episodes=3000, epsilon=1, seed=0).save("saved.npz")
    result = ql.load("saved.npz")
    for seed in range(30):
        assert env.step(result.act(env.reset(seed=seed)[0]))[1]


def test_a_trusted_p_keeps_its_spaces_numbering():
    env = Echo(spaces.Discrete(2, start=5), spaces.Discrete(2, start=-1), None)
    env.P = {s: {a: [(1.0, 5, float(a == s - 6), True)] for a in (-1, 0)} for s in (5, 6)}
    with pytest.raises(ValueError, match="give start="):
        ql.MDP.from_gymnasium(env, trust=True)
    result = ql.train(ql.MDP.from_gymnasium(env, trust=True, start=[0.5, 0.5]), steps=500)
    assert (result.act(5), result.act(6)) == (-1, 0)


@newer_gymnasium
def test_continuous_actions_are_refused_with_a_way_forward():
    with pytest.raises(TypeError, match=r"Box.*DiscretizeAction"):
        ql.train(gymnasium.make("Pendulum-v1"))
    pendulum = wrappers.DiscretizeAction(gymnasium.make("Pendulum-v1"), bins=3)
    assert ql.train(pendulum, steps=400).truncations == 2
    binned = wrappers.DiscretizeObservation(gymnasium.make("MountainCar-v0"), bins=5)
    assert ql.train(binned, steps=400).truncations == 2


def test_an_observation_outside_its_space_is_named():
    env = wrappers.TransformObservation(FrozenLakeEnv(), lambda s: s + 16, None)
    with pytest.raises(ValueError, match="gave 16, outside its observation_space"):
        ql.train(env, steps=5)


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("reset", 0, r"make it return \(observation, info\)"),
        ("step", (0, 1, True, {}), "terminated, truncated, info"),
        ("step", (0, None, True, False, {}), "OwnLake's reward must be a number"),
    ],
)
def test_an_environment_that_breaks_the_interface_is_told_how(method, answer, message):
    env = OwnLake()
    setattr(env, method, lambda *_, **__: answer)
    with pytest.raises(TypeError, match=message):
        ql.train(env, steps=5)


def test_a_stepped_nan_reward_is_named():
    with pytest.raises(ValueError, match=r"reward.*nan"):
        ql.train(wrappers.TransformReward(FrozenLakeEnv(), lambda r: np.nan), steps=5)


def test_a_stepped_environments_own_limit_cannot_be_lifted():
    with pytest.raises(ValueError, match="max_episode_steps=500"):
        ql.train(stepped("FrozenLake-v1"), steps=5, time_limit=500)
    assert ql.train(stepped("Taxi-v4"), episodes=3, time_limit=4).steps == 12


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("make", [gymnasium.make, stepped])
def test_taxis_mask_holds_on_request(algorithm, make):
    """A masked pickup or drop-off is all that costs 10."""
    options = {"steps": 1500, "initial_q": 0, "epsilon": 1, "time_limit": 5, "seed": 0}
    assert ql.train(make("Taxi-v4"), algorithm, **options).curve.returns.min() < -5
    result = ql.train(make("Taxi-v4"), algorithm, action_mask=True, **options)
    assert result.curve.returns.min() == -5
    taxi = gymnasium.make("Taxi-v4").unwrapped
    tried = np.flatnonzero(((result.q != 0) & np.isfinite(result.q)).any(axis=1))
    assert all(taxi.action_mask(s)[result.act(s)] for s in tried)


def test_stepped_runs_are_seeded_and_independent():
    three, one = (ql.train(stepped("Blackjack-v1"), steps=500, runs=n, seed=1) for n in (3, None))
    assert_same_bits(three.q[0], one.q)
    assert not np.array_equal(three.q[1], one.q)


@pytest.mark.parametrize(
    "name", [name for name, make in ql.envs.CATALOGUE.items() if make().n_agents == 1]
)
def test_every_problem_passes_check_env(name):
    problem = ql.envs.CATALOGUE[name]()
    env = (problem[0] if name == "testbed" else problem).to_gymnasium()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*infinity")
        check_env(env)
    np.testing.assert_equal(env.spec.make().reset(seed=0)[0], env.reset(seed=0)[0])


def test_a_problem_played_as_an_environment_earns_its_exact_return():
    mdp = random_mdp(5, masked=True, noisy=True)
    env, policy, returns = mdp.to_gymnasium(), ql.solve(mdp).policy, []
    for episode in range(3000):
        (state, info), total, over = env.reset(seed=episode), 0, False
        while not over:
            assert info["action_mask"][policy[state]]
            state, reward, terminated, truncated, info = env.step(policy[state])
            total, over = total + reward, terminated or truncated
        returns.append(total)
    assert np.mean(returns) == pytest.approx(
        ql.evaluate(mdp, policy), abs=4 * np.std(returns) / 3000**0.5
    )


def test_the_outermost_p_is_the_one_trusted():
    env = wrappers.TransformReward(gymnasium.make("CliffWalking-v1"), lambda reward: 2 * reward)
    env.P = {
        s: {a: [(p, sp, 2 * r, end) for p, sp, r, end in each] for a, each in row.items()}
        for s, row in env.unwrapped.P.items()
    }
    assert ql.solve(ql.MDP.from_gymnasium(env, trust=True), 1).v[36] == pytest.approx(-26)


@pytest.mark.parametrize("owner", [FrozenLakeEnv, wrappers.TimeLimit])
def test_a_step_patched_on_the_class_is_stepped(monkeypatch, owner):
    patch = functools.wraps(owner.step)(lambda self, action: (0, 7.0, True, False, {}))
    monkeypatch.setattr(owner, "step", patch)
    result = ql.train(gymnasium.make("FrozenLake-v1"), steps=1, alpha=1)
    assert (result.path, result.q.max()) == ("stepped", 7)


@pytest.mark.parametrize("edits", [{(0, 1): b"H"}, {(1, 1): b"F"}, {(1, 1): b"G", (3, 3): b"H"}])
def test_an_edited_desc_is_not_drawn_over_the_old_model(edits):
    env = gymnasium.make("FrozenLake-v1")
    assert ql.MDP.from_gymnasium(env).grid.rows == ("S...", ".H.H", "...H", "H..G")
    for cell, letter in edits.items():
        env.unwrapped.desc[cell] = letter
    assert ql.MDP.from_gymnasium(env).grid is None


def test_a_wrapper_that_only_watches_sees_all_and_keeps_the_exact_score(folder):
    env = wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1"))
    result = ql.train(env, episodes=500, seed=0)
    result.save("saved.npz")
    assert result.path == "stepped"
    assert "RecordEpisodeStatistics has to see every step" in result.summary()
    for each in (result, ql.load("saved.npz")):
        assert each.score().learned == ql.evaluate(toy("FrozenLake-v1"), result.policy)
        assert each.score().optimal == pytest.approx(0.74016, abs=1e-5)
    assert env.episode_count == 500
    assert ql.train(ql.MDP.from_gymnasium(env), steps=1).path == "model"


class Chooser(gymnasium.Env):
    """Pays what `reset` was told to, or else what `draw` gives."""

    def __init__(self, draw=None):
        self.observation_space, self.action_space = spaces.Discrete(1), spaces.Discrete(9)
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pay = options and options.pop("pay")[1]
        return 0, {}

    def step(self, action):
        return 0, self.pay or self.draw(self), True, False, {}


def test_reset_options_reach_every_episode_and_are_saved(folder):
    options = {"pay": (0, 4)}
    ql.train(Chooser(), episodes=5, reset_options=options).save("saved.npz")
    result = ql.load("saved.npz").resume(episodes=5, env=Chooser())
    assert (result.curve.returns == 4).all() and options == {"pay": (0, 4)}
    assert ql.sweep(Chooser(), {}, runs=2, steps=5, reset_options=options).estimate(0).mean == 4
    with pytest.raises(TypeError, match="cannot be saved"):
        ql.train(Chooser(), reset_options={"pay": object()})


@pytest.mark.parametrize(
    ("make", "caveat"),
    [
        (lambda: Chooser(lambda env: env.action_space.sample()), None),
        (lambda: Chooser(lambda env: env.np_random.random()), None),
        (
            lambda: wrappers.TransformAction(
                e := FrozenLakeEnv(), lambda a: e.action_space.sample(), None
            ),
            None,
        ),
        (lambda: Chooser(lambda env: np.random.random()), "draws from np.random"),
        (lambda: wrappers.NormalizeReward(gymnasium.make("Taxi-v4")), "keeps state"),
    ],
)
def test_a_seed_reproduces_a_stepped_result_or_the_summary_says_why_not(make, caveat):
    env = make()
    first, second = (ql.train(env, steps=300, seed=0) for _ in range(2))
    assert np.array_equal(first.q, second.q) == (caveat is None)
    if caveat:
        assert caveat in first.summary()
    elif isinstance(env, Chooser):
        assert "does not reproduce" not in first.summary()


def test_vector_and_old_gym_environments_get_advice():
    with pytest.raises(TypeError, match=r"gymnasium\.make\(id\), and use runs="):
        ql.train(gymnasium.make_vec("FrozenLake-v1", 2))
    old = type("Env", (), {"__module__": "gym.core", "step": None})
    with pytest.raises(TypeError, match=r"old gym package.*terminated, truncated"):
        ql.train(type("Mine", (old,), {})())


def test_an_integer_box_too_large_for_a_table_is_refused_at_once():
    with pytest.raises(ValueError, match="too many for a table"):
        ql.train(Echo(spaces.Box(0, 255, (210, 160, 3), np.uint8), spaces.Discrete(2), None))


@pytest.mark.parametrize(
    "name", [each for each in gymnasium.registry if each.startswith(("Taxi", "Cliff", "Frozen"))]
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_each_toy_of_this_version_steps_as_its_model_says(name):
    env = gymnasium.make(name)
    result, random = ql.train(env, steps=1), np.random.default_rng(0)
    assert (result.path, result.mdp.time_limit) == ("model", env.spec.max_episode_steps)
    for seed in range(50):
        state, over = env.reset(seed=seed)[0], False
        assert result.mdp.start[state] > 0
        for action in random.integers(env.action_space.n, size=50).tolist():
            if not over:
                outcomes = [each[1:] for each in result.mdp.transitions(state, action)]
                state, reward, over, *_ = env.step(action)
                assert (state, reward, over) in outcomes


def test_a_gymnasium_before_1_0_gets_a_clear_message(monkeypatch):
    env = gymnasium.make("FrozenLake-v1")
    monkeypatch.setattr(gymnasium, "__version__", "0.29.1")
    for call in (
        lambda: ql.train(env),
        lambda: ql.solve(env),
        lambda: ql.Agent(env.observation_space, env.action_space),
        ql.envs.windy().to_gymnasium,
    ):
        with pytest.raises(ImportError, match=r"1\.0 or newer, and this is 0\.29\.1.*--upgrade"):
            call()
