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


def wearing(chance):
    def reset(s, rng):
        s.wear = 0

    def step(s, renew, rng):
        s.wear = 0 if renew else min(s.wear + (rng.random() < s.chance), 4)
        return -3000.0 if renew else 10 * float(s.wear < 4), False

    return ql.Simulator(reset, step, {"wear": range(5)}, 2, parameters={"chance": chance})


def test_a_slow_drift_lengthens_the_stretch():
    """Three stages last 1,500 steps at 10 each, and then a step costs 3,000."""
    table = ql.compare(wearing(0.002), {"never": 0, "at 3": lambda s: int(s.wear >= 3)}, 200)
    gap = table.difference("at 3", "never")
    assert gap.low < 12_000 / 1501 < gap.high and "better" in repr(table)


def test_where_no_stretch_is_long_enough_the_exact_values_decide():
    table = ql.compare(wearing(2e-6), {"never": 0, "at 1": lambda s: int(s.wear >= 1)}, 200)
    assert "'never' may not have settled" in repr(table) and "better" in repr(table)


def test_a_simulators_rows_make_a_log():
    rows = ql.simulate(wearing(0.5), "random", 20, time_limit=30).rows()
    rows = [row | {"odd": row["wear"] % 2, "next_odd": row["next_wear"] % 2} for row in rows]
    with pytest.raises(ValueError, match=r"columns=\{'state': \['wear', 'odd'\]"):
        ql.MDP.from_log(rows)
    rows[0]["odd"] = None
    log = ql.MDP.from_log(
        rows, columns={"state": ["wear", "odd"], "next_state": ["next_wear", "next_odd"]}
    )
    assert log.counts.sum() == 599 and log.transitions((1, 1), 1) == [(1, (0, 0), -3000, False)]


def test_evaluate_takes_what_compare_does():
    lake = ql.envs.russell_norvig()
    for policy in (ql.solve(lake), ql.train(lake, steps=9000, runs=2, seed=0), 2):
        exact = ql.compare(lake, {"it": policy}, 2, time_limit=50).exact["it"]
        assert np.mean(ql.evaluate(lake, policy, time_limit=50)) == pytest.approx(exact)
