"""The best average reward, against a linear program and published values."""

import numpy as np
import pytest
from helpers import random_mdp, shop_model, toy
from scipy.optimize import linprog

import qlearn_c as ql


def by_linear_program(mdp):
    """Puterman's 9.3.1, which also holds where there are several recurrent classes."""
    states, left, right = mdp.n_states, [], []
    for s, a in np.ndindex(states, mdp.n_actions):
        if mdp.mask is None or mdp.mask[s, a]:
            own, flow = np.eye(states)[s], -np.eye(states)[s]
            for p, following, *_ in mdp.transitions(s, a):
                flow[following] += p
            left += [[*flow, *np.zeros(states)], [*-own, *flow]]
            right += [0, -sum(p * reward for p, _, reward, _ in mdp.transitions(s, a))]
    cost = [1] * states + [0] * states
    return mdp.start @ linprog(cost, left, right, bounds=(None, None)).x[:states]


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("outcomes", [1, 2])
def test_random_problems(seed, outcomes):
    mdp = random_mdp(seed, 9, 2, outcomes, masked=seed % 2, ends=0).with_time_limit(None)
    solution = ql.solve(mdp, average_reward=True)
    assert solution.average_reward == pytest.approx(by_linear_program(mdp), abs=1e-7)
    earned = [ql.evaluate(mdp, solution.policy, time_limit=steps) for steps in (25_200, 50_400)]
    assert (earned[1] - earned[0]) / 25_200 == pytest.approx(solution.average_reward, abs=1e-6)


def test_the_shop():
    solution = ql.solve(shop_model(), average_reward=True)
    assert solution.average_reward == pytest.approx(13.792, abs=5e-4)
    assert "average reward 13.79" in repr(solution)


def test_a_long_cycle_and_its_differential_values():
    ring = ql.MDP.from_transitions(
        [(s, 0, 1, (s + 1) % 1000, float(s == 999)) for s in range(1000)]
    )
    solution = ql.solve(ring, average_reward=True)
    assert solution.average_reward == pytest.approx(0.001, abs=1e-9)
    np.testing.assert_allclose(np.diff(solution.v), 0.001, atol=1e-7)


def test_a_discount_or_an_end_is_refused():
    with pytest.raises(ValueError, match="leave gamma out"):
        ql.solve(shop_model(), 0.9, average_reward=True)
    with pytest.raises(ValueError, match="can terminate"):
        ql.solve(toy("FrozenLake-v1"), average_reward=True)


@pytest.mark.parametrize("p", [1e-4, 1e-7])
def test_rare_transitions_are_solved_and_scored(p):
    rows = [(0, 0, 1 - p, 0, 0), (0, 0, p, 1, 0), (1, 0, 1 - p, 1, 1), (1, 0, p, 0, 1)]
    swings = ql.MDP.from_transitions(rows, start=0)
    rows = [(0, 0, 1 - 2 * p, 0, 0), (0, 0, p, 1, 0), (0, 0, p, 2, 0), (1, 0, 1, 1, 1)]
    forks = ql.MDP.from_transitions([*rows, (2, 0, 1, 2, 3)], start=0)
    for mdp, average in ((swings, 0.5), (forks, 2)):
        assert ql.solve(mdp, average_reward=True).average_reward == pytest.approx(average)
        assert ql.evaluate(mdp, np.ones((mdp.n_states, 1))) == pytest.approx(average)
        for problem in (mdp, [mdp, mdp]):
            score = ql.train(problem, "differential_q", steps=100).score()
            np.testing.assert_allclose([*score, score.upper_bound], average, rtol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_slow_problems_with_several_recurrent_classes(seed):
    """Staying put, but for one step in a million, changes no average of a reward by state."""
    random = np.random.default_rng(seed)
    following = np.minimum(np.arange(8)[:, None, None] + random.integers(-1, 3, (8, 2, 2)), 7)
    following, rewards = np.maximum(following, 0), random.normal(size=(8, 2))
    following[[4, 7]] = [[[4]], [[7]]]

    def staying(stay):
        pairs = list(np.ndindex(8, 2))
        rows = [(s, a, (1 - stay) / 2, t, rewards[s, a]) for s, a in pairs for t in following[s, a]]
        return ql.MDP.from_transitions(rows + [(s, a, stay, s, rewards[s, a]) for s, a in pairs])

    solution, best = (
        ql.solve(staying(1 - 1e-6), average_reward=True),
        by_linear_program(staying(0.5)),
    )
    assert solution.average_reward == pytest.approx(best, abs=1e-5)
    assert ql.evaluate(staying(0.5), solution.policy) == pytest.approx(best, abs=1e-6)
