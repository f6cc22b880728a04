import numpy as np
import pytest
import scipy.stats
from helpers import bandit, random_mdp, toy
from logs import comparisons, judged

import qlearn_c as ql

LAKE = toy("FrozenLake-v1")
BEST = ql.solve(LAKE)


def test_it_gives_estimates_paired_differences_and_exact_values():
    arms = bandit(0, 0.01, reward_noise=1)
    table = ql.compare(arms, {"old": 0, "new": 1}, 50, seed=3)
    returns = ql.simulate(arms, 0, 50, seed=3).returns
    student = scipy.stats.ttest_1samp(returns, 0).confidence_interval()
    assert table["old"] == pytest.approx((returns.mean(), *student, 50))
    assert table.difference("new", "old")[:3] == pytest.approx([0.01] * 3, abs=1e-6)
    assert table.exact == {"old": 0, "new": 0.01} and list(table) == ["old", "new"]
    assert [row["difference"] for row in table.rows()] == [None, pytest.approx(0.01, abs=1e-6)]
    assert repr(table).splitlines()[3].endswith("better")
    with pytest.raises(KeyError, match="choose from"):
        table["newer"]


def test_exact_values_are_the_published_ones():
    lake = toy("FrozenLake8x8-v1")
    policies = {"optimal": ql.solve(lake), "timed": ql.solve(lake, horizon=200), "up": lambda s: 3}
    exact = ql.compare(lake, policies, 2).exact
    assert exact == pytest.approx({"optimal": 0.86296, "timed": 0.9132, "up": 0}, abs=1e-4)
    assert ql.compare(ql.envs.blackjack(), {"stick": 0}, 2).exact == {"stick": None}


def test_there_is_no_exact_value_of_a_policy_with_a_gap_that_can_be_reached():
    rows = [(0, 0, 1 - 1e-9, 2, 1, True), (0, 0, 1e-9, 1, 0), (1, 0, 1, 2, 0, True)]
    mdp = ql.MDP.from_transitions(rows, terminal=[2], start=0)
    exact = ql.compare(mdp, {"part": {0: 0}, "whole": {0: 0, 1: 0}}, 2).exact
    assert exact == {"part": None, "whole": pytest.approx(1)}


def test_the_spread_over_runs_counts():
    runs = np.array([[0], [0], [1], [1], [1]])
    found = ql.compare(bandit(0, 1), {"runs": runs}, 100)["runs"]
    student = scipy.stats.ttest_1samp(runs[:, 0], 0).confidence_interval()
    assert found[:3] == pytest.approx((0.6, *student))


def test_a_mistake_names_its_policy_and_a_log_its_flattery():
    with pytest.raises(ValueError, match="'mine': the policy has no action"):
        ql.compare(LAKE, {"best": BEST, "mine": {0: 1}})
    with pytest.raises(TypeError, match="a dict by name"):
        ql.compare(LAKE, [BEST])
    log = ql.MDP.from_log(ql.simulate(random_mdp(0), "random", 50, time_limit=9).rows())
    assert "fitted to a log" in repr(ql.compare(log, {"a": ql.solve(log)}, 5, time_limit=9))


def test_names_stay_text():
    table = ql.compare(LAKE, {"<b>$x$": BEST, "a\nb": "random"}, 20)
    assert "<b>" not in table._repr_html_() and len(repr(table).splitlines()) == 4
    for differences in (False, True):
        ax = ql.plot.comparison(table, differences=differences)
        ax.figure.canvas.draw()
        assert ax.get_yticklabels()[0].get_text() == r"<b>\$x\$"
    assert ax.lines[0].get_xdata()[1] == table.difference("a\nb", "<b>$x$").mean


@pytest.mark.slow
@pytest.mark.parametrize("name", comparisons())
def test_the_intervals_of_differences_cover_the_truth_and_are_not_much_wider(name):
    covered, width = judged(*comparisons()[name](200))
    assert covered >= 0.9 and width < 1.5
