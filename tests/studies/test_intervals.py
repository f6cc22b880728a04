import numpy as np
import pytest
import scipy.stats
from helpers import bandit, toy

import qlearn_c as ql
from qlearn_c._support.intervals import skewed_estimate, t_quantile

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 30, 199, 200, 201, 5000, 10**7])
def test_students_quantile_is_scipys(freedom):
    assert t_quantile(freedom) == pytest.approx(scipy.stats.t.ppf(0.975, freedom), rel=1e-8)


@pytest.mark.parametrize("runs", [3, 10])
def test_the_intervals_cover_a_known_mean_95_times_in_100(runs):
    """One arm pays 0 and the other 1, so exploring at epsilon earns 1 - epsilon / 2."""
    mdp, covered = bandit(0, 1, reward_noise=1), []
    options = {"episodes": 40, "bins": 1, "alpha": 0, "initial_q": [[0, 1]], "threads": 1}
    options["metric"] = "mean_return"
    for seed in range(1000):
        study = ql.sweep(mdp, {"epsilon": [0.2, 0.8]}, runs=runs, seed=seed, **options)
        cases = (study.estimate(1), 0.6), (study.compare(0, 1), 0.3), (study.curve(0), 0.9)
        covered.append([bool(np.all((e.low <= truth) & (truth <= e.high))) for e, truth in cases])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.021)  # three sigma


@pytest.fixture(
    scope="module", params=[{"steps": 20_000}, {"steps": 50_000, "alpha": 0.05, "epsilon": 0.3}]
)
def population(request):
    """So many final returns on FrozenLake that their mean can stand for the true one."""
    return ql.sweep(toy("FrozenLake-v1"), {}, runs=10_000, seed=0, **request.param).per_run()[0]


@pytest.mark.parametrize("runs", [3, 10, 30, 100, 300])
def test_a_final_returns_interval_holds_up_though_it_is_skewed(population, runs):
    assert scipy.stats.skew(population) < -1
    samples = np.random.default_rng(0).choice(population, (runs, 4000))
    found, truth = skewed_estimate(samples, (0, 1)), population.mean()
    assert np.mean((found.low <= truth) & (truth <= found.high)) > 0.94


@pytest.mark.parametrize(("runs", "wins"), [(10, 10), (10, 7), (40, 3), (500, 490)])
def test_on_wins_and_losses_it_is_near_clopper_and_pearsons(runs, wins):
    exact = scipy.stats.binomtest(wins, runs).proportion_ci()
    found = skewed_estimate(1.0 * (np.arange(runs) < wins), (0, 1))
    np.testing.assert_allclose([found.low, found.high], exact, atol=0.015)


def test_a_study_gives_that_interval_or_none():
    few = ql.sweep(toy("FrozenLake-v1", is_slippery=False), {}, runs=10, steps=20_000).estimate(0)
    assert (few.mean, few.high) == (1, 1) and few.low == pytest.approx(0.6915, abs=0.015)
    no_bounds = skewed_estimate(np.arange(10.0), (-1e7, 9))
    no_spread = skewed_estimate(np.ones(100), (0, 1))
    assert np.isnan([no_bounds.low, no_bounds.high, no_spread.low, no_spread.high]).all()
