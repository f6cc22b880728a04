"""Each shortcut that a vector backend takes gives the pure-Python learner's bits."""

import threading

import gymnasium
import numpy as np
import pytest
from helpers import ALGORITHMS, assert_same_bits, assert_same_result, random_mdp, toy
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.learner import Learner
from worlds import SHOP

import qlearn_c as ql
from qlearn_c.engine import threads

COMMON = {"alpha": 0.3, "epsilon": 0.2, "gamma": 0.9, "seed": 5}


def check(mdp, backend, steps=600, **options):
    options = COMMON | options
    result = ql.train(mdp, steps=steps, runs=70, threads=1, backend=backend, **options)
    for run in (0, 47, 69):
        assert_same_bits(result.q[run], Learner(mdp, run=run, **options).train(steps).q)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 40), st.integers(1, 24), st.integers(1, 12)),
    masked=st.booleans(),
    algorithm=st.sampled_from(["q_learning", "expected_sarsa", "q_lambda", "dyna_q"]),
    exploration=st.sampled_from([{"epsilon": 0.2}, {"temperature": 0.5}, {"ucb": 1}]),
    power=st.sampled_from([None, 1, 0.6]),
)
def test_random_shapes_take_any_shortcut_to_the_same_bits(
    seed, shape, masked, algorithm, exploration, power
):
    mdp, steps = random_mdp(seed, *shape, masked), 1000
    options = {"algorithm": algorithm, "gamma": 0.9, "seed": seed, **exploration}
    options |= ALGORITHMS[algorithm]
    alpha = ql.visits(power) if power else 0.3
    expected = Learner(mdp, run=47, alpha=0.3, power=power, **options).train(steps).q
    for backend in ql.backends():
        result = ql.train(mdp, steps=steps, runs=70, alpha=alpha, backend=backend, **options)
        assert_same_bits(result.q[47], expected)


def with_probabilities(shares):
    random = np.random.default_rng(0)
    rows = [
        (s, a, p, random.integers(3), random.normal())
        for s, a in np.ndindex(3, 2)
        for p in np.roll(shares / shares.sum(), s + a)
    ]
    return ql.MDP.from_transitions(rows)


@pytest.mark.parametrize("large", [0, 2**20])
@pytest.mark.parametrize(
    "shares", [np.arange(1.0, 6), np.ones(64), 0.7 ** np.arange(100), np.append(np.ones(300), 3000)]
)
def test_guides_find_what_a_search_would(monkeypatch, backend, shares, large):
    monkeypatch.setattr("qlearn_c.problems.models.sampler._LARGE", large)
    check(with_probabilities(shares), backend, algorithm="sarsa")


@pytest.mark.parametrize("actions", [10, 16, 21, 33])
@pytest.mark.parametrize("outcomes", [1, 6])
def test_wide_rows_keep_their_greedy_actions(backend, actions, outcomes):
    check(random_mdp(1, 5, actions, outcomes), backend)


@pytest.mark.parametrize("actions", [1, 5, 7, 8, 33, 64, 65])
@pytest.mark.parametrize("masked", [False, True])
def test_one_lane_picks_from_rows_of_any_width(actions, masked):
    mdp = random_mdp(2, 9, actions, 2, masked)
    check(mdp, "scalar", algorithm="sarsa")
    options = COMMON | {"steps": 600, "ties": "first"}
    assert_same_result(*(ql.train(mdp, backend=ql.backends()[k], **options) for k in (0, -1)))


@pytest.mark.parametrize("temperature", [1e-35, 1e-3, 0.3, 1e35])
@pytest.mark.parametrize("actions", [2, 300])
def test_rough_softmax_weights_settle_only_what_exact_ones_would(temperature, actions):
    """With 300 actions, about one draw in twenty falls near a border."""
    options = {"epsilon": None, "temperature": temperature}
    check(random_mdp(3, 4, actions), ql.backends()[-1], 200, **options)


@pytest.mark.parametrize("c", [0, 1e-35, 1e-6, 2, 1e35])
@pytest.mark.parametrize("mdp", [toy("FrozenLake-v1"), random_mdp(3, 4, 7, masked=True)])
def test_rough_bounds_settle_only_what_exact_ones_would(backend, mdp, c):
    check(mdp, backend, 300, epsilon=None, ucb=c)


def test_kept_step_sizes_are_those_of_each_runs_own_power():
    """The counts pass the 4,096 for which there is room."""
    options = {"steps": 30_000, "runs": 2, "seed": 0, "epsilon": 0.2, "keep_tables": True}
    mdp, grid = random_mdp(1, 2, 2), {"alpha": [ql.visits(0.6), ql.visits(0.8)]}
    one, many = (ql.sweep(mdp, grid, backend=ql.backends()[k], **options) for k in (0, -1))
    assert_same_bits(np.array(one.tables), np.array(many.tables))


@pytest.mark.parametrize("make", [ql.envs.mountain_car, ql.envs.cart_pole])
@pytest.mark.parametrize("tilings", [1, 8, 16])
@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa"])
def test_one_lane_finds_the_tiles_that_vectors_find(make, tilings, algorithm):
    options = COMMON | {"features": ql.Tiles(tilings, 4), "steps": 3000, "runs": 2}
    one, many = (ql.train(make(), algorithm, backend=ql.backends()[k], **options) for k in (0, -1))
    assert_same_result(one, many)


@pytest.mark.parametrize("states", [3, 127, 128])
@pytest.mark.parametrize("lam", [0.3, 0.95])
def test_blocks_of_traces_come_into_use_and_leave_it(backend, states, lam):
    check(random_mdp(1, states, 4), backend, 400, algorithm="sarsa_lambda", lam=lam)


def test_wide_rows_follow_edits_between_segments(backend):
    def edit(result):
        result.q[..., 3] += 1

    options = {"steps": 8000, "runs": 9, "bins": 2, "backend": backend, **COMMON}
    first = ql.train(SHOP, **options | {"steps": 4000, "bins": 1})
    edit(first)
    edit(first.resume(4000))
    followed = ql.train(SHOP, until_stable=10**6, **options | {"steps": 4000, "bins": 1})
    edit(followed)
    edit(followed.resume(4000))
    assert_same_bits(first.q, followed.q)


@pytest.mark.parametrize("actions", [1, 3, 4, 9])
@pytest.mark.parametrize("recall", [1, 3])
def test_planning_across_lanes(backend, actions, recall):
    options = {"algorithm": "dyna_q", "planning_steps": 3, "recall": recall}
    check(random_mdp(1, actions=actions, masked=True), backend, 300, **options)


@pytest.mark.parametrize("states", [7, 32, 129])
@pytest.mark.parametrize("traces", ["replacing", "accumulating", "dutch"])
@pytest.mark.parametrize("algorithm", ["q_lambda", "sarsa_lambda"])
def test_traces_dense_and_listed(monkeypatch, backend, states, traces, algorithm):
    monkeypatch.setattr(threads, "SLICE", 0)
    check(random_mdp(1, states), backend, 300, algorithm=algorithm, lam=0.8, traces=traces)


@pytest.mark.parametrize(
    ("algorithm", "grid"),
    [
        ("q_learning", {"alpha": [ql.visits(1), ql.visits(0.6), ql.visits(0)]}),
        ("dyna_q", {"planning_steps": [1, 4, 0]}),
        ("q_lambda", {"lam": [0, 0.5, 0.9]}),
        ("sarsa", {"n_step": [1, 70, 3]}),
    ],
)
def test_lanes_of_one_vector_may_differ_in_their_settings(backend, algorithm, grid):
    mdp, ((name, values),) = random_mdp(1).with_time_limit(99), grid.items()
    options = {"algorithm": algorithm, "steps": 500, "runs": 11, "seed": 0, "epsilon": 0.2}
    study = ql.sweep(mdp, grid, keep_tables=True, backend=backend, **options)
    for value, tables in zip(values, study.tables, strict=True):
        assert_same_bits(tables, ql.train(mdp, backend="scalar", **options, **{name: value}).q)


@pytest.mark.parametrize("count", [2, 3, 16])
def test_threads_share_runs_of_unequal_length(monkeypatch, count):
    monkeypatch.setattr(threads, "_FEWEST_STEPS", 1)
    options = {"steps": 10**6, "until_stable": 2000, "runs": 150, "seed": 0, "alpha": ql.visits()}
    whole = ql.train(random_mdp(1), threads=1, **options)
    assert len(set(whole.steps)) > 100
    assert_same_result(ql.train(random_mdp(1), threads=count, **options), whole)


def test_a_thread_that_never_gets_to_work_holds_up_no_run(monkeypatch):
    class Stalled:
        def __getattr__(self, name):
            return getattr(lib, name)

        def ql_train(self, *arguments):
            main = threading.current_thread() is threading.main_thread()
            return lib.ql_train(*arguments) if main else 0

    lib, options = threads.lib, {"steps": 20_000, "runs": 100, "seed": 0}
    whole = ql.train(random_mdp(1), threads=1, **options)
    monkeypatch.setattr(threads, "lib", Stalled())
    assert_same_result(ql.train(random_mdp(1), threads=2, **options), whole)


LAKE, TAXI, GAME = toy("FrozenLake-v1"), toy("Taxi-v4"), ql.envs.logit_pricing(prices=5)
MASKED_TAXI = ql.MDP.from_gymnasium(gymnasium.make("Taxi-v4"), action_mask=True)


@pytest.mark.parametrize(
    ("problem", "options", "loop"),
    [
        *(
            (problem, {"algorithm": name}, f"TABLE ALONE DENSE {target} ONE_STEP {actions} NONE")
            for problem, actions in ((LAKE, 4), (TAXI, 6))
            for name, target in {
                "q_learning": "MAX",
                "sarsa": "SARSA",
                "expected_sarsa": "EXPECTED",
                "double_q": "DOUBLE",
            }.items()
        ),
        *(
            (random_mdp(0, actions=n), {}, f"TABLE ALONE DENSE MAX ONE_STEP {n} NONE")
            for n in (2, 3, 5)
        ),
        (MASKED_TAXI, {}, "TABLE ALONE DENSE MAX ONE_STEP 6 MASKS"),
        (MASKED_TAXI, {"algorithm": "sarsa"}, "TABLE ALONE DENSE ANY ONE_STEP ANY MASKS"),
        (random_mdp(0, actions=8), {}, "TABLE ALONE DENSE MAX ONE_STEP ANY NONE"),
        (random_mdp(0, actions=20), {}, "TABLE ALONE DENSE MAX ONE_STEP ANY GREEDY"),
        (LAKE, {"temperature": 0.1}, "TABLE ALONE DENSE MAX ANY 4 SOFTMAX"),
        (LAKE, {"algorithm": "dyna_q"}, "TABLE ALONE DENSE MAX ANY 4 SOFTMAX"),
        (TAXI, {"algorithm": "sarsa_lambda"}, "TABLE ALONE DENSE ANY ANY ANY METHODS"),
        (TAXI, {"ucb": 1}, "TABLE ALONE DENSE MAX ONE_STEP ANY UCB"),
        (TAXI, {"record": ["actions"]}, "TABLE ALONE DENSE ANY ANY ANY ALL"),
        (ql.envs.blackjack(), {}, "COMPILED ALONE DENSE MAX ONE_STEP 2 NONE"),
        (ql.envs.blackjack(), {"algorithm": "sarsa"}, "COMPILED ALONE DENSE ANY ONE_STEP ANY NONE"),
        (
            ql.envs.mountain_car(),
            {"algorithm": "sarsa"},
            "COMPILED ALONE TILES SARSA ONE_STEP 3 NONE",
        ),
        (
            ql.envs.cart_pole(),
            {"algorithm": "double_q"},
            "COMPILED ALONE TILES ANY ONE_STEP ANY NONE",
        ),
        (LAKE, {"algorithm": "sarsa", "n_step": 3}, "TABLE ALONE DENSE ANY RETURNS ANY RETURNS"),
        (GAME, {"counterfactual": True}, "REPEATED TOGETHER DENSE MAX ONE_STEP ANY EVERY"),
        (GAME, {}, "REPEATED TOGETHER DENSE MAX ONE_STEP ANY GAME"),
        (GAME, {"algorithm": "sarsa"}, "REPEATED TOGETHER DENSE ANY ANY ANY ALL"),
    ],
)
def test_a_common_job_runs_in_the_loop_that_was_made_for_it(problem, options, loop, backend):
    result = ql.train(problem, steps=2000, runs=3, seed=0, backend=backend, **options)
    assert result.internals.batch.loop.replace(",", "") == loop
