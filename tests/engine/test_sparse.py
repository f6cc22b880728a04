"""A sparse table is a dense one that leaves out the states never met."""

import copy
import pickle
import threading

import gymnasium
import numpy as np
import pytest
from helpers import ALGORITHMS, METHODS, stepped

import qlearn_c as ql
from qlearn_c._support import checks, machine

SPARSE = ql.Sparse()


def assert_same_bits(ours, theirs):
    assert np.shape(ours) == np.shape(theirs) and ours.tobytes() == theirs.tobytes()


def scatter(s, rng):
    s.place[0], s.place[1] = rng.integers(0, 30), rng.integers(-5, 15)


def wander(s, action, rng):
    s.place[0] = (s.place[0] * 7 + action + rng.integers(0, 2)) % 30
    s.place[1] = (s.place[1] + 5 + action) % 20 - 5
    return float((s.place[0] + s.place[1]) % 3), s.place[0] == 0 and action == 1


def wander_on(s, action, rng):
    return wander(s, action, rng)[0], False


def allows(s, action):
    return action != s.place[0] % 4


def maze(wide=False, step=wander, **options):
    """600 states. A wide one declares 10^39, which take three words."""
    place = [range(2**62), range(-5, 2**62)] if wide else [range(30), range(-5, 15)]
    state = {"place": place} | ({"spare": range(100)} if wide else {})
    return ql.Simulator(scatter, step, state, 3, tabulate=False, time_limit=40, **options)


def number_of(state):
    return int(state["place"][0] * 20 + state["place"][1] + 5)


def assert_same_values(sparse, dense, number=number_of, agents=(None,)):
    """The dense rows of the states that were never met must be untouched, and alike."""
    assert_same_bits(sparse.curve.returns, dense.curve.returns)
    name = "v" if isinstance(dense, ql.Prediction) else "q"
    for run in range(dense.runs):
        for agent in agents:
            ours, theirs = (getattr(each, name)[run] for each in (sparse, dense))
            ours, theirs = (ours, theirs) if agent is None else (ours[agent], theirs[agent])
            rows = list(map(number, sparse.states(run, agent=agent)))
            assert len(set(rows)) == len(rows) > 1
            assert_same_bits(ours[: len(rows)], theirs[rows])
            assert len(np.unique(np.delete(theirs, rows, axis=0), axis=0)) <= 1


def both(problem, wide=None, train=ql.train, **options):
    options = {"steps": 4000, "runs": 11, "seed": 3, "alpha": 0.3} | options
    if options.get("algorithm") == "certainty_equivalence":
        del options["alpha"]
    return train(wide or problem, features=SPARSE, **options), train(problem, **options)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_gives_the_dense_values(algorithm):
    assert_same_values(*both(maze(mask=allows), algorithm=algorithm, **ALGORITHMS[algorithm]))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_does_so_with_packed_keys(method):
    algorithm, options = METHODS[method]
    options = options | ({"recall": 2} if algorithm == "dyna_q" else {})
    problems = maze(step=wander_on), maze(True, wander_on)
    assert_same_values(*both(*problems, algorithm=algorithm, **options))


def test_each_backend_does_so_with_starting_values_and_records(backend):
    options = {"initial_q": 7, "record": ["visits", "q"], "bins": 4, "until_stable": 1500}
    sparse, dense = both(maze(), backend=backend, **options)
    assert_same_values(sparse, dense)
    rows = list(map(number_of, sparse.states(5)))
    assert (sparse.visits[5, : len(rows)] == dense.visits[5, rows]).all()
    assert_same_bits(sparse.curve.q[5][:, : len(rows)], dense.curve.q[5][:, rows])


def test_the_defaults_are_the_dense_tables_too():
    sparse, dense = (ql.train(maze(), features=each, seed=0, runs=1) for each in (SPARSE, None))
    assert sparse.settings.algorithm == "certainty_equivalence"
    assert_same_values(sparse, dense)
    assert sparse.score().learned == dense.score().learned


def forget(q, t):
    q[t.state, t.action] += t.alpha * (
        t.reward + t.gamma * q[t.next_state].max() * (not t.terminated)
    )
    q[t.state, t.action] *= 0.9


def test_a_rule_and_a_prediction_give_the_dense_values():
    assert_same_values(*both(maze(mask=allows), maze(True, mask=allows), algorithm=ql.Rule(forget)))
    policy = np.random.default_rng(0).dirichlet(np.ones(3), 600)
    assert_same_values(*both(maze(), train=ql.predict, policy=policy))
    assert_same_values(*both(maze(), maze(True), train=ql.predict, lam=0.5))


def deal(s, rng):
    for k in range(3):
        s.hand[k, 0], s.hand[k, 1] = rng.integers(0, 12), rng.integers(0, 9)


def in_turn(s, action, rng):
    s.hand[s.player, 0] = (s.hand[s.player, 0] + action) % 12
    s.pot = (s.pot + s.hand[s.player, 1]) % 5
    s.player = (s.player + 1 + action) % 3
    return (float(s.pot), float(action), -1.0), s.pot == action == 1


def at_once(s, actions, rng):
    s.hand[:, 0] = (s.hand[:, 0] + actions) % 12
    s.pot = (s.pot + s.hand[actions[0], 1]) % 5
    return s.pot - 1.0 * actions, s.pot == actions[1] == 1


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("step", [in_turn, at_once])
def test_each_player_has_the_dense_values_of_its_own_states(step, wide):
    def game(top):
        options = {"private": {"hand": [range(12), range(top)]}, "simultaneous": step is at_once}
        return ql.Simulator(
            deal, step, {"pot": range(5)}, 3, players=3, tabulate=False, time_limit=30, **options
        )

    agents = [{}, {"algorithm": "sarsa_lambda"}, {"policy": [0.2, 0.3, 0.5]}]
    sparse, dense = both(game(9), game(2**62 if wide else 9), agents=agents, epsilon=0.3, runs=3)
    assert_same_values(
        sparse, dense, lambda s: (s["pot"] * 12 + s["hand"][0]) * 9 + s["hand"][1], range(3)
    )
    assert_same_bits(sparse.score().learned, dense.score().learned)
    assert_same_bits(sparse.cross_play(), dense.cross_play())


@pytest.mark.parametrize("algorithm", ["q_learning", "prioritized_sweeping", "sarsa_lambda"])
def test_a_stepped_environment_gives_the_dense_values(algorithm):
    env = stepped("Taxi-v4")
    sparse, dense = both(env, algorithm=algorithm, action_mask=True, runs=2, steps=3000)
    assert_same_values(sparse, dense, int)
    assert_same_bits(sparse.rollout(5), dense.rollout(5))
    taxi = ql.MDP.from_gymnasium(gymnasium.make("Taxi-v4"), action_mask=True)
    assert_same_bits(ql.simulate(taxi, sparse).returns, ql.simulate(taxi, dense).returns)


def test_a_built_in_simulator_gives_the_dense_values():
    sparse, dense = both(ql.envs.blackjack())
    assert_same_values(sparse, dense, dense.state)


def test_an_exact_evaluation_goes_by_state_and_not_by_row():
    sparse, dense = both(stepped("FrozenLake-v1"), steps=20_000, runs=2)
    lake = gymnasium.make("FrozenLake-v1")
    assert_same_bits(ql.evaluate(lake, sparse), ql.evaluate(lake, dense))


@pytest.mark.parametrize("problem", [maze(True, mask=allows), stepped("Taxi-v4")], ids=["c", "py"])
def test_it_resumes_to_the_bit_from_a_file_a_pickle_or_a_copy(problem, folder):
    options = {"features": SPARSE, "runs": 2, "seed": 1, "alpha": 0.3, "epsilon": 0.5}
    options |= {"algorithm": "dyna_q", "initial_q": 1}
    whole, part = (ql.train(problem, steps=n, **options) for n in (3000, 300))
    part.save("part.npz")
    assert "q" in dict(np.load("part.npz", allow_pickle=False))
    for each in (ql.load("part.npz"), pickle.loads(pickle.dumps(part)), copy.copy(part)):
        each.resume(2700, env=problem)
        assert_same_bits(each.q, whole.q)
        assert str(each.rows(1)) == str(whole.rows(1))


def test_a_study_scores_as_a_dense_one_does():
    options = {"steps": 3000, "runs": 5, "seed": 0, "alpha": 0.2}
    study = ql.sweep(maze(), {"features": [SPARSE, "dense"]}, **options)
    assert_same_bits(*study.per_run("final_return"))
    with pytest.raises(ValueError, match="leave keep_tables out"):
        ql.sweep(maze(True), {}, keep_tables=True, **options)


def test_a_state_that_was_never_met():
    result = ql.train(maze(True, mask=allows), steps=50, seed=0, initial_q=2)
    assert result.settings.features == SPARSE and len(result.states()) == len(result.q) <= 52
    far = {"place": [2**61, 7], "spare": 0}  # Its mask forbids action 0.
    assert result.values(far).tolist() == [-np.inf, 2, 2] and result.act(far) == 1
    with pytest.raises(ValueError, match="was never met"):
        result.state(far)
    known = set(map(number_of, result.states()))
    episodes = ql.simulate(maze(True, mask=allows), result)
    steps = [row["place_0"] * 20 + row["place_1"] + 5 for row in episodes.rows()]
    assert episodes.unknown_steps == sum(each not in known for each in steps) > 0
    assert result.score().unknown == pytest.approx(episodes.unknown_steps / len(steps), abs=0.05)
    assert "were guesses, in states never met" in result.summary()


@pytest.mark.parametrize("limit", ["memory", "states"])
def test_at_the_limit_training_stops_and_keeps_its_result(monkeypatch, limit):
    options = {"steps": 5000, "seed": 0}
    with monkeypatch.context() as patch:
        if limit == "memory":
            patch.setattr(machine, "memory", lambda: 50_000)
        else:
            patch.setattr(checks, "MAX_PAIRS", 900)
        with pytest.raises(MemoryError, match=r"has met \d+ states.*use fewer steps") as stop:
            ql.train(maze(True), **options)
    assert 0 < stop.value.result.steps < 5000
    assert_same_bits(stop.value.result.resume().q, ql.train(maze(True), **options).q)


@pytest.mark.parametrize(
    ("problem", "options", "cause"),
    [
        (gymnasium.make("FrozenLake-v1"), {"features": SPARSE}, "has a table of all its states"),
        (ql.envs.mountain_car(), {"features": SPARSE}, "continuous states are never met twice"),
        (maze(True), {"features": "dense"}, r"10\^39 states or more.*ql.Sparse"),
        (maze(True), {"initial_q": np.zeros((128, 3))}, "give initial_q as a number"),
        (ql.envs.blackjack(), {"features": SPARSE, "backend": "cuda"}, "a sparse table grows"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(problem, options, cause):
    with pytest.raises(ValueError, match=cause):
        ql.train(problem, steps=10, **options)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_agent_of_anything_gives_the_dense_values(algorithm):
    options = {"seed": 0, "steps": 2000, **ALGORITHMS[algorithm]}
    options |= {} if algorithm == "certainty_equivalence" else {"alpha": 0.3}
    options |= {"recall": 2} if algorithm == "dyna_q" else {}
    dense, sparse = (ql.Agent(n, 3, algorithm, **options) for n in (400, None))
    forms = [lambda s: (s, 1), lambda s: np.array([s, 1], np.uint16), lambda s: [np.int64(s), True]]
    random, state = np.random.default_rng(0), 0
    for k in range(2000):
        action = dense.act(state)
        assert sparse.act(forms[k % 3](state)) == action
        following, reward, ends = int(random.integers(400)), random.normal(), random.random() < 0.1
        dense.update(state, action, reward, following, ends)
        sparse.update(forms[k % 2](state), action, reward, forms[k % 3](following), ends)
        state = 0 if ends else following
        if algorithm == "prioritized_sweeping":  # Equal priorities go in the order of the rows.
            sparse.q[:] = dense.q[[each[0] for each in sparse.states()]]
    assert_same_bits(sparse.q, dense.q[[each[0] for each in sparse.states()]])


OBSERVATIONS = ["x..o", b"x..o", 5, 5.5, None, (), ((1, 2), (3, 4)), (1, 2, 3, 4), {"a": 1}]
OBSERVATIONS += [(("a", 1),), frozenset([1, 2]), {"a": np.eye(2, dtype=int), "b": "text"}, -1, -2]


def test_an_agent_keeps_distinct_observations_apart_and_saves_them(folder):
    agent = ql.Agent(None, 2, alpha=1, seed=0)
    for k, each in enumerate(OBSERVATIONS):
        agent.update(each, 1, k + 1, "the end", True)
    assert agent.act("new", greedy=True) == 0 and len(agent.states()) == len(OBSERVATIONS)
    agent.save("agent.npz")
    for each in (agent, ql.load("agent.npz"), copy.copy(agent)):
        assert [each.values(s)[1] for s in OBSERVATIONS] == list(range(1, len(OBSERVATIONS) + 1))
        assert each.values(np.array([[1, 2], [3, 4]], np.int8))[1] == 7
        assert each.rows()[0] == {"state": "x..o", "action": 1, "value": 1}

    agent.act(range(3))
    with pytest.raises(TypeError, match=r"range\(0, 3\) cannot be saved"):
        agent.save("agent.npz")
    assert len(ql.load("agent.npz").states()) == len(OBSERVATIONS)
    with pytest.raises(TypeError, match="must be hashable"):
        agent.act(bytearray(2))


def test_threads_may_share_an_agent_while_it_grows():
    agent = ql.Agent(None, 2, alpha=1)

    def work(k):
        for n in range(3000):
            agent.update((k % 2, n), k // 2, n, None, True)

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert sorted(agent.states()) == [(k, n) for k in range(2) for n in range(3000)]
    assert (agent.q == np.array(agent.states())[:, 1:]).all()


class Corridor(gymnasium.Env):
    """It gives the same observation in other integer types at each step."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        spaces = gymnasium.spaces
        cells = spaces.Tuple([spaces.MultiBinary(70), spaces.Box(0, 255, (2, 2), np.uint8)])
        self.observation_space = spaces.Dict({"sign": spaces.Text(9), "cells": cells})

    def seen(self):
        kind = [np.int8, np.int64, np.uint8][self.np_random.integers(3)]
        cells = (np.arange(70) == self.place).astype(kind), np.full((2, 2), self.place, kind)
        return {"sign": "exit" * (self.place > 2), "cells": cells}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.seen(), {}

    def step(self, action):
        self.place = max(0, self.place + 2 * action - 1)
        return self.seen(), -1.0, self.place == 6, False, {}


def test_a_stepped_environment_may_observe_arrays_and_text(folder):
    result = ql.train(Corridor(), steps=3000, seed=0, time_limit=50)
    assert sorted(int(each["cells"][1][0, 0]) for each in result.states()) == list(range(6))
    assert result.score().learned == -6 and result.score().unknown == 0
    result.save("result.npz")
    assert ql.load("result.npz").act(Corridor().reset()[0]) == 1
    assert result.to_agent().act(Corridor().reset()[0], greedy=True) == 1
    rows = ql.simulate(Corridor(), result, 1).rows()
    assert [each["next_state"]["sign"] for each in rows] == ["", "", *["exit"] * 4]
    assert ql.simulate(Corridor(), lambda seen: 1, 2).returns.tolist() == [-6, -6]
    result.export("policy.json"), result.export("policy.csv")
    assert (folder / "policy.csv").read_text().count("exit") == 3
    with pytest.raises(ValueError, match="a C header takes states of numbers"):
        result.export("policy.h")
    with pytest.raises(ValueError, match="from 0 to 255, got 256"):
        result.act({"sign": "", "cells": (np.zeros(70, int), np.full((2, 2), 256))})


def test_a_picture_names_each_row_by_its_state():
    agent = ql.Agent(5, 2, features=SPARSE, alpha=1)
    for state in (3, 0, 2):
        agent.update(state, 1, state + 10, 0, True)
    ax = ql.plot.policy(agent)
    assert [each.get_text() for each in ax.get_yticklabels()] == ["0", "2", "3"]
    assert ax.images[0].get_array()[:, 1].tolist() == [10, 12, 13]


def test_an_agent_that_observed_nan_loads(folder):
    agent = ql.Agent(None, 2)
    for _ in range(2):
        agent.update(np.array([np.nan, 1]), 0, 1, None, True)
    agent.save("agent.npz")
    assert_same_bits(ql.load("agent.npz").q, agent.q)


def test_the_default_is_sparse_only_where_nobody_can_have_counted_on_the_rows():
    assert ql.Agent(5_000_000, 4).q.shape == (5_000_000, 4)
    assert ql.Agent((3,) * 42, 7).settings.features == SPARSE
    wide = ql.Simulator(scatter, wander, {"place": [range(30), range(-5, 200_000)]}, 3)
    dense = ql.train(wide, steps=10, features="dense", epsilon=0.1)
    assert ql.train(wide, **dense.settings.options()).q.shape == dense.q.shape == (6_000_150, 3)
    assert ql.train(wide, steps=10).settings.features == SPARSE
