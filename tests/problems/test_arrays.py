import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sparse
from helpers import random_mdp

import qlearn_c as ql

# pymdptoolbox's forest, whose documented values at gamma 0.9 are 26.244, 29.484 and 33.484.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
R_FULL = np.broadcast_to(R.T[:, :, None], P.shape)


@pytest.mark.parametrize(
    "p",
    [
        P,
        P.tolist(),
        *([kind(m) for m in P] for kind in (sparse.csr_matrix, sparse.coo_array, sparse.lil_array)),
    ],
)
@pytest.mark.parametrize(
    "r",
    [
        R,
        R.tolist(),
        sparse.csr_array(R),
        R_FULL,
        [sparse.csr_matrix(m) for m in R_FULL],
        [sparse.coo_array(m) for m in R_FULL],
    ],
)
def test_every_form_of_the_forest_is_the_same_problem(p, r):
    mdp = ql.MDP.from_arrays(p, r)
    assert mdp == ql.MDP.from_arrays(P, R)
    np.testing.assert_allclose(ql.solve(mdp, 0.9).v, [26.244, 29.484, 33.484], atol=1e-8)


def test_a_reward_by_state_is_paid_on_leaving():
    assert ql.MDP.from_arrays(P, [5, 6, 7]).transitions(2, 1) == [(1, 0, 7, False)]


def test_sparse_matrices_stay_sparse():
    states = 1_000_000
    step = sparse.eye(states, k=1, format="csr")
    mdp = ql.MDP.from_arrays([step], [-step], terminal=[states - 1], start=states - 4)
    assert ql.evaluate(mdp, np.zeros(states, int)) == -3


def test_terminal_states_and_masked_actions_need_no_rows():
    p = P.copy()
    p[:, 2] = p[1, 0] = 0
    mask = [[1, 0], [1, 1], [0, 0]]
    mdp = ql.MDP.from_arrays(p, R, terminal=[2], mask=mask, time_limit=9, reward_noise=0.5)
    assert mdp.transitions(1, 0) == [(0.1, 0, 0, False), (0.9, 2, 0, True)]
    assert (mdp.start.tolist(), mdp.time_limit, mdp.reward_noise[1, 1]) == ([0.5, 0.5, 0], 9, 0.5)
    assert ql.solve(mdp).q[0, 1] == -np.inf


def test_three_float32_thirds_are_accepted():
    mdp = ql.MDP.from_arrays(np.full((1, 3, 3), 1 / 3, np.float32), np.zeros(3))
    assert sum(p for p, *_ in mdp.transitions(0, 0)) == pytest.approx(1, abs=1e-15)


def changed(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"P": changed(P, (0, 1, 2), 0.89999)}, "state 1, action 0 sum to 0.99999"),
        ({"P": changed(P, (1, 2), 0)}, "state 2, action 1 has no outcome.* sum to 0"),
        ({"P": changed(P, (1, 2), [1.5, -0.5, 0])}, "state 2, action 1 has a probability of -0.5"),
        ({"P": changed(P, (0, 0, 2), np.nan)}, "probability of nan"),
        ({"P": P.transpose(1, 0, 2)}, "transpose"),
        ({"P": P[0]}, r"\(A, S, S\)"),
        ({"R": R.T}, r"got \(2, 3\)"),
        ({"R": changed(R, (1, 1), np.inf)}, "state 1, action 1 has a reward of inf"),
        ({"R": changed(R, (1, 1), 1e39)}, "reward of 1e"),
        ({"R": [0, 0, 1], "terminal": [2]}, "state 2 is terminal"),
        ({"terminal": [3]}, "0 to 2, got 3"),
        ({"terminal": [0, 0, 1]}, "looks like flags"),
        ({"terminal": [0, 1, 2]}, "no state to start in"),
        ({"terminal": [1], "start": 1}, "no episode can start"),
        ({"start": [0.5, 0.2, 0.2]}, "sum to 0.9"),
        ({"start": [0, 1]}, "3 probabilities"),
        ({"mask": [[1, 1], [0, 0], [1, 1]]}, "no action in state 1"),
        ({"mask": [[1, 2]] * 3}, "only true and false"),
        ({"reward_noise": -1}, "0 or more"),
        ({"time_limit": 0}, "time_limit"),
    ],
)
def test_faults_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ql.MDP.from_arrays(**{"P": P, "R": R} | arguments)


def test_transitions_to_one_state_with_different_rewards_stay_apart():
    mdp = ql.MDP.from_transitions(
        [(0, 0, 0.5, 0, -1), (0, 0, 0.25, 0, -9), (0, 0, 0.25, 1, 3, True)]
    )
    assert mdp.transitions(0, 0) == [(0.5, 0, -1, False), (0.25, 0, -9, False), (0.25, 1, 3, True)]
    assert mdp.start.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([(0, 0, 1, 0)], "row 0 is"),
        ([(0, 0, 1, 1, 0)], "state 1, action 0 has no outcome"),
        ([(0, None, 1, 0, 0)], "transition 0 has no action"),
        ([(0, 0, 1, 0.5, 0)], "state 0.5 has no transitions"),
        ([(0, 0, "all", 0, 0)], "probability must hold plain numbers"),
    ],
)
def test_faulty_transitions_are_named(rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ql.MDP.from_transitions(rows)


def test_a_problem_cannot_be_changed():
    p = P.copy()
    mdp = ql.MDP.from_arrays(p, R)
    p[:] = 0
    assert mdp == ql.MDP.from_arrays(P, R)
    with pytest.raises(AttributeError):
        mdp.n_actions = 9
    for array in (*mdp.outcomes, mdp.start):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.setflags(write=True)


def test_a_problem_pickles_and_copies():
    mdp = random_mdp(2, masked=True, noisy=True)
    ql.train(mdp, steps=10)
    assert pickle.loads(pickle.dumps(mdp)) == copy.copy(mdp) == copy.deepcopy(mdp) == mdp
    assert mdp != mdp.with_time_limit(1000)


ROWS = [(0, 0, 0.5, 1, 2.0, False), (0, 0, 0.5, 2, 0.0, True), (1, 0, 1.0, 0, 1.0, False)]
NAMES = ["state", "action", "probability", "next_state", "reward", "terminated"]
SWAPPED = pd.DataFrame(ROWS, columns=NAMES)[[*NAMES[:3], "reward", "terminated", "next_state"]]


@pytest.mark.parametrize(
    "transitions",
    [
        SWAPPED,
        SWAPPED.set_axis(["S", "Action", "prob", "Reward", "done", "Next State"], axis=1),
        SWAPPED.to_dict("list"),
        SWAPPED.to_dict("records"),
        SWAPPED.to_records(index=False),
        list(SWAPPED.itertuples()),
        [row for _, row in SWAPPED.iterrows()],
        pd.DataFrame(ROWS),
        SWAPPED.rename(columns={"terminated": "is_done"}).assign(**{"Unnamed: 0": 7}),
    ],
)
def test_columns_are_read_by_name(transitions):
    assert ql.MDP.from_transitions(transitions) == ql.MDP.from_transitions(ROWS)


@pytest.mark.parametrize(
    ("transitions", "message"),
    [
        ([(0, 0, 1.0, 1, False), (1, 0, 1.0, 2, True)], "logged steps"),
        (np.array([(0, 0, -1, 1, 0), (0, 0, -1, 1, 0), (1, 0, 10, 2, 1)]), "logged steps"),
        (pd.DataFrame([(0, 0, 1, 1, 1)], columns=["s", "a", "r", "s2", "done"]), "logged steps"),
        (SWAPPED.rename(columns={"reward": "cost"}), "no reward among"),
        (SWAPPED.rename(columns={"terminated": "over"}), "'over' is unknown"),
        (SWAPPED.rename(columns={"terminated": "over"}).assign(note=""), "'over' is unknown"),
        (SWAPPED.assign(done=False), "both mean terminated"),
    ],
)
def test_a_log_or_unknown_columns_do_not_pass_as_a_model(transitions, message):
    with pytest.raises(ValueError, match=message):
        ql.MDP.from_transitions(transitions)


@pytest.mark.parametrize("states", [[0, 1, 2], ["new", "worn", "broken"], [10, 20, 30]])
def test_labelled_tables_are_matched_by_label(states):
    random, order = np.random.default_rng(0), [2, 0, 1]
    P, R = random.dirichlet(np.ones(3), (2, 3)), random.normal(size=(3, 2))
    start, mask = np.array([0.25, 0.75, 0]), np.array([[1, 0], [1, 1], [0, 1]], bool)
    frames = [pd.DataFrame(each, states, states) for each in P]
    labelled = ql.MDP.from_arrays(
        [frames[0], frames[1].iloc[order, ::-1]],
        pd.DataFrame(R, states).iloc[order, ::-1],
        start=pd.Series(start, states).iloc[[1, 0]],
        mask=pd.DataFrame(mask, states).iloc[order],
        terminal=pd.Series([False, False, True], states).iloc[order],
    )
    assert labelled == ql.MDP.from_arrays(P, R, start=start, mask=mask, terminal=[2])


def test_a_policy_and_starting_values_are_read_by_label_too():
    mdp = ql.envs.russell_norvig()
    best = ql.solve(mdp, 1)
    assert ql.evaluate(mdp, pd.Series(best.policy)[::-1]) == pytest.approx(0.7453, abs=1e-4)
    result = ql.train(mdp, steps=1, alpha=0, initial_q=pd.DataFrame(best.q).iloc[::-1, ::-1])
    np.testing.assert_allclose(result.q, best.q, 1e-6)
    with pytest.raises(ValueError, match="nothing for state 0"):
        ql.evaluate(mdp, pd.Series(best.policy)[1:])


def test_the_advice_for_other_conventions_works():
    P, R = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2)), np.ones((3, 2, 3))
    with pytest.raises(ValueError, match=r"np\.transpose\(P, \(1, 0, 2\)\), and likewise an R"):
        ql.MDP.from_arrays(P, R)
    with pytest.raises(ValueError, match=r"np\.transpose\(R, \(1, 0, 2\)\)"):
        ql.MDP.from_arrays(P := np.transpose(P, (1, 0, 2)), R)
    assert ql.solve(ql.MDP.from_arrays(P, np.transpose(R, (1, 0, 2))), 0.5).v == pytest.approx(2)
    R = np.array([[1, -np.inf], [1, 0], [-np.inf, 1]])
    with pytest.raises(ValueError, match=r"mask=np\.isfinite\(R\)"):
        ql.MDP.from_arrays(P, R)
    assert ql.solve(ql.MDP.from_arrays(P, R, mask=np.isfinite(R))).policy.tolist() == [0, 0, 1]


def test_labels_that_cannot_be_matched_are_not_read_by_position():
    P = [pd.DataFrame(np.eye(3)[[1, 2, 2]], [1, 2, 3], [1, 2, 3])]
    mdp = ql.MDP.from_arrays(P, [1, 1, 0], start=1, terminal=[3])
    assert mdp == ql.MDP.from_arrays([P[0].to_numpy()], [1, 1, 0], start=0, terminal=[2])
    with pytest.raises(ValueError, match="only by their numbers"):
        ql.evaluate(mdp, pd.Series([0, 0, 0], ["young", "mid", "old"]))
    assert ql.Agent(1, 3).act(0, mask=pd.Series([True, False, False], [2, 1, 0])) == 2
