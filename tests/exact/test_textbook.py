"""A finite horizon, and the record of value and policy iteration."""

import functools
import itertools

import numpy as np
import pytest
from helpers import forest, random_mdp, toy

import qlearn_c as ql


def backup(mdp, gamma, later, state, action):
    outcomes = mdp.transitions(state, action)
    return sum(p * (r + (0 if ends else gamma * later(to))) for p, to, r, ends in outcomes)


def allowed(mdp, state):
    return [a for a in range(mdp.n_actions) if mdp.mask is None or mdp.mask[state, a]]


def best_with(mdp, gamma):
    @functools.cache
    def best(left, state):
        later = functools.partial(best, left - 1)
        return left and max(backup(mdp, gamma, later, state, a) for a in allowed(mdp, state))

    return best


@pytest.mark.parametrize(("seed", "gamma"), [(0, None), (1, 0.5), (2, 1)])
def test_a_horizon_gives_the_best_action_of_each_step(seed, gamma):
    mdp = random_mdp(seed, masked=True)
    solution, best = ql.solve(mdp, gamma, horizon=6), best_with(mdp, gamma or 1)
    for step, state in np.ndindex(6, 7):
        assert solution.v[step, state] == pytest.approx(best(6 - step, state))
        later, action = functools.partial(best, 5 - step), solution.act(state, step=step)
        assert backup(mdp, gamma or 1, later, state, action) == pytest.approx(best(6 - step, state))
    row = solution.rows()[-1]
    assert (row["step"], row["value"]) == (5, pytest.approx(best(1, row["state"])))
    with pytest.raises(ValueError, match="give step="):
        solution.act(0)


def test_the_best_of_any_policy_on_the_lake():
    solution = ql.solve(toy("FrozenLake8x8-v1"), horizon=200)
    assert round(solution.value, 3) == 0.913 and "over 200 steps" in repr(solution)


def test_value_iteration_is_recorded_sweep_by_sweep():
    mdp = random_mdp(3, masked=True)
    solution, best = ql.solve(mdp, 0.8, record=True), best_with(mdp, 0.8)
    for number, each in enumerate(solution.iterations[:8], 1):
        np.testing.assert_allclose(each.v, [best(number, state) for state in range(7)])
    np.testing.assert_allclose(solution.iterations[-1].v, solution.v, atol=1e-9)
    assert ql.solve(mdp).iterations is None


@pytest.mark.parametrize(
    ("mdp", "gamma"), [(forest(), 0.99), (ql.envs.windy(), 1), (toy("FrozenLake-v1"), 1)]
)
def test_policy_iteration_improves_until_it_is_optimal(mdp, gamma):
    solution = ql.solve(mdp, gamma, method="policy_iteration", record=True)
    for v, policy in solution.iterations:
        ahead = [backup(mdp, gamma, v.item, s, int(a)) for s, a in enumerate(policy)]
        np.testing.assert_allclose(v, ahead, atol=1e-8)
    for before, after in itertools.pairwise(solution.iterations):
        assert (after.v >= before.v - 1e-9).all() and (after.v > before.v).any()
    np.testing.assert_allclose(solution.iterations[-1].v, solution.v, atol=1e-7)


def test_a_gamma_near_1_costs_nothing_where_the_problem_mixes():
    random = np.random.default_rng(0)
    rows = [(s, 0, 0.25, to, s % 2) for s in range(3000) for to in random.integers(3000, size=4)]
    mdp, gamma = ql.MDP.from_transitions(rows), 1 - 1e-6
    v = ql.solve(mdp, gamma).v
    ahead = [backup(mdp, gamma, v.item, s, 0) for s in range(100)]
    np.testing.assert_allclose(v[:100], ahead, rtol=1e-13)


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": 0},
        {"horizon": 3, "record": True},
        {"horizon": 3, "average_reward": True},
        {"method": "lp"},
    ],
)
def test_what_has_no_meaning_is_refused(options):
    with pytest.raises(ValueError, match=r"horizon|method"):
        ql.solve(forest(), **options)
