import numpy as np
import pytest
import scipy.stats
from helpers import bandit
from qlearn_c.studies.statistics import t_quantile

import qlearn_c as ql


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 30, 199, 200, 201, 5000, 10**7])
def test_students_quantile_is_scipys(freedom):
    assert t_quantile(freedom) == pytest.approx(scipy.stats.t.ppf(0.975, freedom), rel=1e-8)


@pytest.mark.parametrize("runs", [3, 10])
def test_the_intervals_cover_a_known_mean_95_times_in_100(runs):
    """One arm pays 0 and the other 1, so exploring at epsilon earns 1 - epsilon / 2."""
    mdp, covered = bandit(0, 1, reward_noise=1), []
    options = {"episodes": 40, "bins": 1, "alpha": 0, "initial_q": [[0, 1]], "threads": 1}
    for seed in range(1000):
        study = ql.sweep(mdp, {"epsilon": [0.2, 0.8]}, runs=runs, seed=seed, **options)
        cases = (study.estimate(1), 0.6), (study.compare(0, 1), 0.3), (study.curve(0), 0.9)
        covered.append([bool(np.all((e.low <= truth) & (truth <= e.high))) for e, truth in cases])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.021)  # three sigma
