"""Whatever the problem, method and moment, a file of format 2 holds all that a run needs."""

import pytest
from helpers import ALGORITHMS, METHODS, assert_same_result, random_mdp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import qlearn_c as ql

LOG = [("a", "x", 1, "b"), ("b", "x", 0, "a"), ("b", (1, 2), 2, "b"), ("a", "x", 3, "a")]
PROBLEMS = {
    "model": (random_mdp(3, masked=True, noisy=True, ends=0), {"record": ["visits", "actions"]}),
    "wide": (random_mdp(4, actions=12, outcomes=9), {}),
    "log": (ql.MDP.from_log(LOG), {"record": ["q", "optimal"]}),
    "list": (ql.envs.testbed(19, 3), {"runs": None}),
    "compiled": (ql.envs.blackjack(), {}),
    "bins": (ql.envs.mountain_car(), {"features": ql.Tiles(1, 5), "time_limit": 40}),
    "tiles": (ql.envs.cart_pole(), {"features": ql.Tiles(3, 2)}),
    "game": (ql.envs.prisoners_dilemma(), {"time_limit": 30}),
}
EACH_METHOD = {name: (name, options) for name, options in ALGORITHMS.items()} | METHODS


@pytest.mark.parametrize("name", PROBLEMS)
@settings(max_examples=25)
@given(
    method=st.sampled_from(list(EACH_METHOD)),
    alpha=st.sampled_from([0.1, 1e-4, ql.visits(0.7), ql.linear(0.3, 0.01, steps=150)]),
    runs=st.sampled_from([None, 5, 35]),
    stop=st.integers(1, 299),
    backends=st.tuples(*[st.sampled_from(ql.backends())] * 2),
)
def test_a_saved_run_finishes_as_an_unbroken_one(
    tmp_path_factory, name, method, alpha, runs, stop, backends
):
    (problem, own), (algorithm, options) = PROBLEMS[name], EACH_METHOD[method]
    options = {"alpha": alpha, "epsilon": 0.2, "runs": runs, "seed": 1, "bins": 1} | options | own
    try:
        whole = ql.train(problem, algorithm, steps=300, backend="scalar", **options)
    except ValueError:  # a combination that has no meaning
        assume(False)
    path = tmp_path_factory.getbasetemp() / "part.npz"
    ql.train(problem, algorithm, steps=stop, backend=backends[0], **options).save(path)
    resumed = ql.load(path).resume(steps=300 - stop, backend=backends[1])
    assert_same_result(resumed, whole)
