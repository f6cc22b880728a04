import numpy as np
import pytest
from helpers import after_ctrl_c, bandit, random_mdp, toy
from reference.planning import backup, optimal_values

import qlearn_c as ql

chain = ql.MDP.from_transitions


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("gamma", [0, 0.5, 0.95])
def test_random_problems_match_plain_value_iteration(seed, gamma):
    mdp = random_mdp(seed, actions=1 + seed % 4, masked=seed % 2)
    solution, v = ql.solve(mdp, gamma), optimal_values(mdp, gamma, 600)
    np.testing.assert_allclose(solution.v, v, rtol=0, atol=1e-9)
    chosen = [backup(mdp, s, a, v, gamma) for s, a in enumerate(solution.policy)]
    np.testing.assert_allclose(chosen, v, rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", range(150))
def test_undiscounted_problems_match_the_best_of_all_policies(seed):
    """Small integer rewards make ties and loops of every sign. An exit is always on offer."""
    random = np.random.default_rng(seed)
    rows = [(s, 0, 1, s, random.integers(-5, 2), True) for s in range(4)]
    for s, a in np.ndindex(4, 2):
        targets = random.choice(4, random.integers(1, 3), replace=False)
        reward = random.choice([-3, -1, 0, 0, 1], p=[0.3, 0.25, 0.15, 0.15, 0.15])
        rows += [(s, a + 1, 1 / len(targets), sp, reward) for sp in targets]
    mdp = chain(rows)
    early, late = (np.array(optimal_values(mdp, 1, sweeps)) for sweeps in (300, 600))
    if (late - early).max() > 1:
        with pytest.raises(ValueError, match="no finite value"):
            ql.solve(mdp, 1)
        return

    solution, policies = ql.solve(mdp, 1), list(np.ndindex(3, 3, 3, 3))
    for s in range(4):
        from_s = chain(rows, start=s)
        assert ql.evaluate(from_s, solution.policy, time_limit=2000) == pytest.approx(solution.v[s])
        # Only a policy whose rewards die out has a total.
        squares = chain([(*row[:4], row[4] ** 2, *row[5:]) for row in rows], start=s)
        first, second = (ql.evaluate(squares, policies, time_limit=n) for n in (1000, 2000))
        totals = ql.evaluate(from_s, policies, time_limit=2000)[second - first < 1e-6]
        assert totals.max() == pytest.approx(solution.v[s])


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-9])
def test_the_tolerance_holds_on_a_problem_too_large_to_eliminate(tolerance):
    ring = chain([(s, 0, 1, (s + 1) % 3001, s / 3000) for s in range(3001)])
    weights = 0.999 ** np.arange(3001) / (1 - 0.999**3001)
    exact = [weights @ np.roll(np.arange(3001) / 3000, -s) for s in range(3001)]
    assert abs(ql.solve(ring, 0.999, tolerance=tolerance).v - exact).max() <= tolerance


def test_a_large_undiscounted_board():
    mdp = ql.MDP.from_map(["." * 80] * 79 + ["." * 79 + "G"], step_reward=-1, goal_reward=-1)
    assert ql.solve(mdp, 1).v.tolist() == [-(158 - r - c) for r, c in np.ndindex(80, 80)]


def test_very_long_episodes_are_solved_at_once():
    slow = chain([(0, 0, 1, 1, -1), (1, 0, 1 - 1e-10, 0, -1), (1, 0, 1e-10, 0, -1, True)])
    assert ql.solve(slow, 1).v[0] == pytest.approx(-2e10, rel=1e-9)
    loop = chain([(0, 0, 1, 1, 1), (1, 0, 1, 0, 1)])
    assert ql.solve(loop, 1 - 2**-30).v[0] == pytest.approx(2**30, rel=1e-12)


def test_an_absorbing_state_needs_no_terminal_flag():
    mdp = ql.MDP.from_arrays([[[0.5, 0.5], [0, 1]]], [-1, 0])
    assert ql.solve(mdp, 1).v.tolist() == [-2, 0]


def test_idling_beats_a_costly_exit():
    solution = ql.solve(chain([(0, 0, 1, 0, -1, True), (0, 1, 1, 0, 0)]), 1)
    assert (solution.v[0], solution.policy[0]) == (0, 1)


def test_shaped_rewards_that_cancel_round_a_loop_are_bounded():
    lake = toy("FrozenLake8x8-v1")
    potential = np.random.default_rng(0).normal(size=64) * lake.grid.floor.ravel()
    rows = [
        (s, a, p, sp, reward + potential[sp] - potential[s], ended)
        for s, a in np.ndindex(64, 4)
        for p, sp, reward, ended in lake.transitions(s, a)
    ]
    assert ql.solve(chain(rows), 1).v[0] + potential[0] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize(
    "mdp",
    [
        ql.envs.gridworld(),
        bandit(1e-9, ends=False),
        bandit(-1, ends=False),
        ql.MDP.from_map(["." * 100] * 99 + ["." * 99 + "G"], step_reward=1e-6),
        chain(
            [(0, 0, 1, 1, 1.001), (1, 0, 1, 0, -1), (0, 1, 1, 0, 500, True), (1, 1, 1, 0, 0, True)]
        ),
    ],
)
def test_unbounded_values_are_an_error(mdp):
    with pytest.raises(ValueError, match=r"no finite value.*gamma below 1"):
        ql.solve(mdp, 1)


def test_the_policy_finds_a_goal_whose_value_is_below_the_tolerance():
    mdp = ql.MDP.from_map("HS" + "." * 400 + "G", step_reward=0, hole_reward=0)
    assert ql.evaluate(mdp, ql.solve(mdp, 0.9).policy) == 1


def test_the_policy_follows_a_winding_way_to_a_faint_goal():
    """Sweeps carry the goal's value round only a bend or two at a time."""
    gaps = ["#" * 24 + ".", "." + "#" * 24]
    rows = ["HS" + "." * 23] + [row for k in range(20) for row in (gaps[k % 2], "." * 25)]
    mdp = ql.MDP.from_map([*rows[:-1], "." * 24 + "G"], step_reward=0, hole_reward=0)
    assert ql.evaluate(mdp, ql.solve(mdp, 0.9).policy) == 1


def test_ctrl_c_stops_a_long_solve():
    code = """
        ring = ql.MDP.from_transitions([(s, 0, 1, (s + 1) % 3001, s) for s in range(3001)])
        print()
        try:
            ql.solve(ring, 1 - 1e-12)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert after_ctrl_c(code) == "stopped\n"


def test_among_policies_tied_at_gamma_1_one_that_ends_soonest_is_taken():
    lake = toy("FrozenLake8x8-v1")
    assert ql.evaluate(lake, ql.solve(lake, 1).policy) == pytest.approx(0.886, abs=5e-4)
    # Both ways pay 1. The one that may end at once takes 10 steps on average, and the other 2.
    rows = [(0, 0, 0.1, 2, 1, True), (0, 0, 0.9, 0, 0), (0, 1, 1, 1, 0)]
    rows += [(1, a, 1, 2, 1, True) for a in range(2)]
    assert ql.solve(ql.MDP.from_transitions(rows), 1).policy[0] == 1


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("scale", [1e-12, 1e-25, 1e12])
def test_the_tolerance_follows_the_rewards_scale(gamma, scale):
    plain, scaled = (
        ql.solve(toy("FrozenLake8x8-v1", reward_schedule=(goal, 0, 0)), gamma)
        for goal in (1, scale)
    )
    np.testing.assert_allclose(scaled.v / scale, plain.v, atol=1e-8)
    cliff = ql.MDP.from_map("S..G", step_reward=-scale, goal_reward=-scale, slip=0.5)
    unit = ql.MDP.from_map("S..G", step_reward=-1, goal_reward=-1, slip=0.5)
    np.testing.assert_allclose(ql.solve(cliff, gamma).v / scale, ql.solve(unit, gamma).v, 1e-8)
