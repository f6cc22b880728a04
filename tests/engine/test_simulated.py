"""On simulators and tiles too, every backend gives the pure-Python learner's bits."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from helpers import ALGORITHMS, assert_same_bits, assert_same_result
from reference.simulation import Simulated, Tiled, tile_rows
from worlds import FLIGHT_AXES, FLIGHTS, WALKS, flight_tiles

import qlearn_c as ql

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
ON_TILES = [name for name in ALGORITHMS if name != "dyna_q"]
EXTRAS = [
    ({}, {}),
    ({"epsilon": None, "temperature": 0.5},) * 2,
    ({"alpha": ql.visits(1)}, {"power": 1}),
]


def check(worlds, algorithm, extras, axes, tilings=1, features=None):
    common = {"alpha": 0.3, "gamma": 0.9, "epsilon": 0.2, "seed": 5, **ALGORITHMS[algorithm]}
    options = common | extras[0] | {"steps": 400, "runs": 35, "features": features}
    first, *others = (ql.train(worlds[0], algorithm, backend=b, **options) for b in ql.backends())
    for other in others:
        assert_same_result(first, other)
    for run in (0, 34):
        kind = Tiled if tilings > 1 else Simulated
        learner = kind(worlds[1], algorithm, axes, tilings, run=run, **common | extras[1]).train(
            400
        )
        assert_same_bits(first.q[run], learner.weights_table())
        assert first.episodes[run] == learner.episodes > 20
        assert first.truncations[run] == sum(cut for *_, cut in learner.ended)


@each_algorithm
@pytest.mark.parametrize("name", WALKS)
@pytest.mark.parametrize("extras", EXTRAS)
def test_a_table(algorithm, name, extras):
    check(WALKS[name], algorithm, extras, [5, 3])


@pytest.mark.parametrize("algorithm", ON_TILES)
@pytest.mark.parametrize("name", FLIGHTS)
@pytest.mark.parametrize("extras", EXTRAS)
@pytest.mark.parametrize("tilings", [3, 8])
def test_tiles(algorithm, name, extras, tilings):
    check(FLIGHTS[name], algorithm, extras, FLIGHT_AXES, tilings, flight_tiles(tilings))


@each_algorithm
@pytest.mark.parametrize("extras", EXTRAS)
def test_one_tiling_is_a_table_of_bins(algorithm, extras):
    check(FLIGHTS["three actions"], algorithm, extras, FLIGHT_AXES, 1, flight_tiles(1))


def through_a_file(result):
    result.save("saved.npz")
    return ql.load("saved.npz")


@pytest.mark.parametrize("algorithm", ON_TILES)
@pytest.mark.parametrize(
    "clone", [through_a_file, copy.copy, lambda r: pickle.loads(pickle.dumps(r))]
)
@pytest.mark.parametrize(
    ("env", "features", "saved"),
    [
        (WALKS["masked"][0], None, False),
        (FLIGHTS["masked"][0], flight_tiles(4), False),
        (gymnasium.make("CartPole-v1"), None, True),
        (gymnasium.Wrapper(gymnasium.make("CartPole-v1")), ql.Tiles(2, 3, -1, 1), False),
    ],
)
def test_a_resume_in_mid_episode_is_exact(folder, algorithm, clone, env, features, saved):
    options = {"alpha": 0.2, "epsilon": 0.3, "runs": 3, "seed": 0, "bins": 2, "features": features}
    half, whole = (ql.train(env, algorithm, steps=n, **options) for n in (211, 422))
    assert_same_result(clone(half).resume(steps=211, env=None if saved else env), whole)


@pytest.mark.parametrize("algorithm", ON_TILES)
@pytest.mark.parametrize("name", FLIGHTS)
def test_an_agent_on_tiles_ends_with_the_runs_weights(algorithm, name):
    simulator, plain = FLIGHTS[name]
    options = {"alpha": 0.3, "epsilon": 0.2, "seed": 5, **ALGORITHMS[algorithm]}
    log, reference = [], Tiled(plain, algorithm, FLIGHT_AXES, 4, run=0, **options)
    learn = reference.learn

    def seen():
        mask = np.isin(range(plain.actions), reference.allowed_now())
        return tuple(getattr(reference.state, each) for each in plain.names), mask

    def noting(a, sp, reward, terminated):
        (observation, mask), (following, next_mask) = before, seen()
        log.append(
            (mask, observation, a, reward, following, terminated, reference.age == 16, next_mask)
        )
        learn(a, sp, reward, terminated)

    reference.learn = noting
    for _ in range(300):
        before = seen()
        reference.step()
    spaces = simulator.to_gymnasium().observation_space, plain.actions
    one, many = (
        ql.Agent(*spaces, algorithm, features=flight_tiles(4), **options) for _ in range(2)
    )
    for mask, *transition in log:
        one.act(transition[0], mask)
        one.update(*transition)
    assert_same_bits(one.q, reference.weights_table())
    if name != "masked":
        many.update(*list(zip(*log, strict=True))[1:])
        assert_same_bits(many.q, one.q)


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa_lambda"])
def test_a_stepped_box_environment_learns_as_an_agent_does(algorithm):
    class Noting(gymnasium.Wrapper):
        def reset(self, **options):
            self.last, info = super().reset(**options)
            return self.last, info

        def step(self, action):
            answer = super().step(action)
            log.append((self.last, action, answer[1], answer[0], *answer[2:4]))
            self.last = answer[0]
            return answer

    log, env = [], Noting(gymnasium.make("MountainCar-v0"))
    options = {"alpha": 0.5, "epsilon": 0.1, "seed": 0, "features": ql.Tiles(8, 8)}
    result = ql.train(env, algorithm, steps=700, **options)
    agent = ql.Agent(env.observation_space, env.action_space, algorithm, **options)
    agent.update(*map(np.array, zip(*log, strict=True)))
    assert result.path == "stepped" and result.q.any()
    assert_same_bits(agent.q, result.q)
    assert_same_bits(result.to_agent().values(log[9][0]), result.values(log[9][0]))


def test_a_value_is_the_sum_of_its_tiles_and_clips_past_the_bounds():
    result = ql.train(ql.envs.mountain_car(), steps=1, features=ql.Tiles(8, 8))
    result.q = np.random.default_rng(0).integers(100, size=(8 * 81, 3))
    axes = [(8, -1.2, 0.5), (8, -0.07, 0.07)]
    for observation in [(-0.5, 0), (0.3, -0.069), (-1.2, 0.07), (9, -np.inf)]:
        expected = result.q[list(tile_rows(observation, 8, axes))].sum(axis=0)
        assert result.values(observation).tolist() == expected.tolist()
        assert result.act(observation) == expected.argmax()
    assert result.values((9, -9)).tolist() == result.values((0.5, -0.07)).tolist()


def test_alpha_and_starting_values_are_for_the_whole_sum():
    box = gymnasium.spaces.Box(0, 1, (1,))
    agent = ql.Agent(box, 1, alpha=1.5, initial_q=4, features=ql.Tiles(8, 4))
    agent.update([0.5], 0, 6, [0.5], True)
    assert (agent.values([0.5])[0], agent.values([0.625])[0], agent.values([0])[0]) == (7, 5.5, 4)


CAR = ql.envs.mountain_car()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ql.train(CAR, features=ql.Tiles(64, 10**5)), "rows of weights.*fewer tiles"),
        (lambda: ql.train(CAR, features=ql.Tiles(65)), "tilings must be from 1 to 64"),
        (lambda: ql.train(CAR, features=ql.Tiles(low=[0, 0, 0])), "one for each of"),
        (lambda: ql.train(CAR, features=ql.Tiles(low={"speed": 0})), "unknown variable"),
        (lambda: ql.train(CAR, features=ql.Tiles(low=1)), "make high larger"),
        (lambda: ql.train(CAR, features=8), r"ql\.Tiles"),
        (lambda: ql.train(CAR, "dyna_q", features=ql.Tiles(8)), r"tilings=1"),
        (lambda: ql.train(ql.Game(), features=ql.Tiles()), "mere numbers"),
        (
            lambda: ql.Agent(gymnasium.spaces.Box(-np.inf, np.inf), 2),
            r"is unbounded.*low=\.\.\., high=",
        ),
        (lambda: ql.train(CAR, steps=1).policy, "ask about an observation"),
        (lambda: ql.train(CAR, steps=1).act((0, np.nan)), "nan"),
        (lambda: ql.train(CAR, steps=1).act((0,)), "2 parts"),
        (lambda: ql.train(CAR, steps=1).to_agent().act(np.float32([0, np.nan])), "nan"),
        (lambda: ql.Agent(gymnasium.spaces.Box(0, 1, (84, 84)), 2), "from 1 to 16"),
        (lambda: ql.solve(CAR), "no exact answers"),
    ],
)
def test_what_tiles_cannot_do_is_refused_by_name(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("steps", [1000, 100_000])
def test_divergence_is_reported_before_and_after_it_overflows(steps):
    options = {"steps": steps, "epsilon": 0.1, "features": ql.Tiles(8, 8), "seed": 0}
    with pytest.raises(OverflowError, match="diverged: lower alpha"):
        ql.train(CAR, alpha=8, **options)
    study = ql.sweep(CAR, {"alpha": [0.5, 8]}, runs=2, **options)
    assert [row["diverged"] for row in study.rows()] == [0, 2]


def test_a_study_can_vary_the_tiles(folder):
    axis, options = [ql.Tiles(1, 12), ql.Tiles(4, 6)], {"steps": 2000, "runs": 2, "seed": 0}
    study = through_a_file(ql.sweep(CAR, {"features": axis}, time_limit=300, **options))
    assert [row["features"] for row in study.rows()] == list(map(str, axis))
    for features, scores in zip(axis, study.per_run(), strict=True):
        result = ql.train(CAR, features=features, time_limit=300, **options)
        assert scores.tolist() == result.score().learned.tolist()
