import numpy as np
import pytest
from helpers import bandit, random_mdp, toy
from reference.planning import policy_return

import qlearn_c as ql


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("limit", [1, 7, 900])
def test_many_policies_match_backward_induction(seed, limit):
    mdp = random_mdp(seed, outcomes=1 + seed % 3)
    policies = np.random.default_rng(seed).integers(4, size=(4, 7))
    expected = [policy_return(mdp, policy, limit) for policy in policies]
    for form in (policies, np.asfortranarray(policies), np.eye(4)[policies]):
        np.testing.assert_allclose(ql.evaluate(mdp, form, time_limit=limit), expected, 1e-10, 1e-12)


def test_a_policy_that_never_ends_earns_what_the_cap_allows():
    left = np.full((1000, 48), 3)
    assert ql.evaluate(toy("CliffWalking-v1"), left).tolist() == [-100_000] * 1000


def test_a_loop_is_summed_without_walking_it():
    ring = ql.MDP.from_transitions([(s, 0, 1, (s + 1) % 7, s) for s in range(7)], start=0)
    assert ql.evaluate(ring, [0] * 7, time_limit=7 * 10**12 + 3) == 21 * 10**12 + 3


def test_slices_of_time_leave_no_mark(monkeypatch):
    mdp, policies = (
        toy("Taxi-v4", is_rainy=True),
        np.random.default_rng(0).integers(6, size=(3, 500)),
    )
    whole = ql.evaluate(mdp, policies)
    monkeypatch.setattr("qlearn_c.exact.evaluation.SLICE", 0)
    np.testing.assert_array_equal(ql.evaluate(mdp, policies), whole)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([3], "from 0 to 2, got 3"),
        ([-1], "got -1"),
        ([np.nan], "got nan"),
        ([1, 1], "shape"),
        ([0], "masked action in state 0"),
        ([[0.5, 0.5, 0]], "masked action"),
        ([[0, 0.5, 0.4]], "sum to 1"),
    ],
)
def test_a_bad_policy_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        ql.evaluate(bandit(1, 2, 3, mask=[[0, 1, 1]]), policy)


def test_a_policy_may_have_zero_rows_at_terminal_states_alone():
    lake = toy("FrozenLake-v1")
    shares = np.eye(4)[ql.solve(lake).policy]
    shares[[5, 7, 11, 12, 15]] = 0
    assert ql.evaluate(lake, shares) == pytest.approx(0.74016, abs=1e-5)
    shares[4] = 0
    with pytest.raises(ValueError, match="state 4"):
        ql.evaluate(lake, shares)


def test_a_problem_that_never_ends_is_evaluated_per_step():
    ring = ql.MDP.from_transitions([(s, 0, 1, (s + 1) % 7, s) for s in range(7)], start=0)
    assert ql.evaluate(ring, [0] * 7) == pytest.approx(3, abs=1e-12)
    assert ql.evaluate(ring.with_time_limit(8), [0] * 7) == 21


def test_an_absorbing_state_without_a_flag_still_ends_the_return():
    mdp = ql.MDP.from_arrays([[[0.5, 0.5], [0, 1]]], [1, 0], start=0)
    assert ql.evaluate(mdp, [0, 0]) == pytest.approx(2)
