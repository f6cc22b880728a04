"""Values computed apart from this project, by dynamic programming."""

import numpy as np
import pytest
from helpers import newer_gymnasium, toy
from reference.article import OPTIMAL_VALUES

import qlearn_c as ql


@pytest.mark.parametrize(
    ("name", "limit", "value", "expected", "digits"),
    [
        ("FrozenLake-v1", 100, 0.542026, 0.74016, 5),
        ("FrozenLake8x8-v1", 200, 0.414640, 0.86296, 5),
        ("Taxi-v4", 200, 6.327464, 7.93, 9),
        ("CliffWalking-v1", None, -12.247898, -13, 9),
        pytest.param(
            "CliffWalkingSlippery-v1", None, -46.352672, -64.709, 3, marks=newer_gymnasium
        ),
    ],
)
def test_gymnasiums_optima(name, limit, value, expected, digits):
    mdp = toy(name)
    solution = ql.solve(mdp, 0.99)
    assert mdp.time_limit == limit
    assert round(mdp.start @ solution.v, 6) == value
    assert round(ql.evaluate(mdp, solution.policy), digits) == expected


def test_taxis_last_move_ends_the_episode():
    assert ql.solve(toy("Taxi-v4"), 0.9).q[16, 5] == 20


def test_an_undiscounted_policy_does_not_loop_among_ties():
    mdp = toy("FrozenLake-v1", is_slippery=False)
    solution = ql.solve(mdp, 1)
    assert ql.evaluate(mdp, solution.q.argmax(axis=1)) == 0
    assert ql.evaluate(mdp, solution.policy, time_limit=6) == 1


def test_the_articles_board():
    np.testing.assert_allclose(ql.solve(ql.envs.article(), 0.98).v, OPTIMAL_VALUES, atol=5e-7)


def test_gridworld():
    top = [21.9775, 24.4194, 21.9775, 19.4194, 17.4775]
    np.testing.assert_allclose(ql.solve(ql.envs.gridworld(), 0.9).v[:5], top, atol=5e-5)


def test_russell_and_norvig():
    mdp = ql.envs.russell_norvig()
    values = [0.8516, 0.9078, 0.9578, 0.8016, 0.7003, 0.7453, 0.6953, 0.6514, 0.4279]
    np.testing.assert_allclose(ql.solve(mdp, 1).v[mdp.grid.floor.ravel()], values, atol=5e-5)


@pytest.mark.parametrize(("king_moves", "steps"), [(False, 15), (True, 7)])
def test_windy(king_moves, steps):
    mdp = ql.envs.windy(king_moves)
    assert ql.evaluate(mdp, ql.solve(mdp, 1).policy) == -steps


def test_the_cliff():
    mdp = ql.envs.cliff_walking()
    solution = ql.solve(mdp, 1)
    best = solution.q == solution.v[:, None]
    assert ql.evaluate(mdp, solution.policy) == solution.v[36] == -13
    soft = 0.9 * best / best.sum(axis=1, keepdims=True) + 0.025
    assert round(ql.evaluate(mdp, soft), 3) == -50.800

    # The best epsilon-soft policy is the optimum of a cliff that does the exploring itself.
    rows = [
        (s, a, 0.025 + 0.9 * (a == taken), *mdp.transitions(s, taken)[0][1:])
        for s, a, taken in np.ndindex(48, 4, 4)
    ]
    assert round(ql.solve(ql.MDP.from_transitions(rows), 1).v[36], 3) == -20.708


def test_the_dyna_maze():
    mdp = ql.envs.dyna_maze()
    assert mdp.start @ ql.solve(mdp, 0.95).v == pytest.approx(0.95**13)
    walk = ql.MDP.from_map(mdp.grid.rows, step_reward=1, goal_reward=1)
    assert round(ql.evaluate(walk, np.full((54, 4), 0.25)), 1) == 868.7


def test_maximization_bias():
    assert ql.solve(ql.envs.maximization_bias(), 1).q[0, :3].tolist() == [-0.1, 0, -np.inf]


def test_taxi_always_north():
    assert ql.evaluate(toy("Taxi-v4"), np.ones(500, int), time_limit=99) == pytest.approx(-99)
