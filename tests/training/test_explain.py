import copy

import gymnasium
import numpy as np
import pytest
from helpers import assert_same_bits

import qlearn_c as ql

EPISODE = [(0, 1, 1, 1, False), (1, 0, 2, 0, False), (0, 1, 3, 2, True)]


def explained(algorithm, **options):
    agent = ql.Agent(3, 2, algorithm, gamma=0.5, alpha=0.5, epsilon=0, seed=0, **options)
    return [tuple(row.values()) for step in EPISODE for row in agent.explain(*step)]


def test_rows_are_those_worked_out_by_hand():
    assert explained("q_learning") == [
        (0, 1, 1, 0, 1, 0.5, "step"),
        (1, 0, 2, 0, 2.25, 1.125, "step"),
        (0, 1, 3, 0.5, 3, 1.75, "step"),
    ]
    assert explained("expected_sarsa", n_step=2) == [
        (0, 1, 1, 0, 2, 1, "return"),
        (1, 0, 2, 0, 3.5, 1.75, "return"),
        (0, 1, 3, 1, 3, 2, "return"),
    ]
    assert explained("monte_carlo", first_visit=True) == [
        (0, 1, 1, 0, 2.75, 1.375, "return"),
        (1, 0, 2, 0, 3.5, 1.75, "return"),
    ]
    assert explained("sarsa_lambda", lam=1)[1:3] == [
        (1, 0, 2, 0, 2.25, 1.125, "step"),
        (0, 1, 2, 0.5, None, 1.0625, "trace"),
    ]


def halve(q, t):
    q[t.state, t.action] += t.reward / 2


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *[(name, {}) for name in ("q_learning", "sarsa", "expected_sarsa", "double_q", "dyna_q")],
        *[(name, {}) for name in ("q_lambda", "prioritized_sweeping", "differential_sarsa")],
        ("sarsa", {"n_step": 3}),
        ("monte_carlo", {}),
        (ql.Rule(halve), {}),
    ],
    ids=str,
)
def test_it_learns_as_update_does_and_its_rows_account_for_every_change(algorithm, options):
    agent = ql.Agent(5, 3, algorithm, alpha=0.25, seed=0, **options)
    twin, random, state = copy.copy(agent), np.random.default_rng(0), 0
    tables = np.zeros((2, 5, 3))
    for t in range(200):
        step = state, random.integers(3), random.normal(), random.integers(5)
        state = step[-1]
        twin.update(*step, False, t % 7 == 6)
        for row in agent.explain(*step, False, t % 7 == 6):
            cell = row.get("table", slice(None)), row["state"], row["action"]
            np.testing.assert_allclose(tables[cell], row["old_value"], atol=1e-6)
            if row["target"] is not None:
                moved = 0.25 * (row["target"] - row["old_value"])
                assert row["new_value"] - row["old_value"] == pytest.approx(moved, abs=1e-5)
            tables[cell] = row["new_value"]
    assert_same_bits(agent.q, twin.q)
    np.testing.assert_allclose(agent.q, tables.mean(axis=0), atol=1e-6)


def test_under_tiles_a_row_has_the_observation_and_the_summed_value():
    agent = ql.Agent(gymnasium.spaces.Box(0, 1, (1,)), 2, "sarsa", n_step=2, alpha=0.5, gamma=1)
    assert agent.explain([0.0], 1, 2, [1.0], False) == []
    rows = agent.explain([1.0], 0, 4, [0.5], True)
    assert [(r["state"], r["target"], r["new_value"]) for r in rows] == [([0], 6, 3), ([1], 4, 2)]


def test_what_has_no_target_is_refused():
    with pytest.raises(ValueError, match="nothing to explain"):
        ql.Agent(3, 2, "certainty_equivalence").explain(*EPISODE[0])
    with pytest.raises(ValueError, match="one transition"):
        ql.Agent(3, 2).explain([0], [1], [1], [1], [False])
