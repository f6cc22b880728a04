"""Sutton and Barto's experiments, against a separate simulation's values and the book's."""

import numpy as np
import pytest

import qlearn_c as ql


def agrees(ours, sampled, error):
    """Both figures come from samples, so their intervals must overlap."""
    return ours.low <= sampled + error and sampled - error <= ours.high


def test_figure_6_3():
    grid = {"algorithm": ["q_learning", "sarsa", "expected_sarsa"]}
    options = {"episodes": 100, "alpha": 0.5, "epsilon": 0.1, "gamma": 1, "bins": 1}
    study = ql.sweep(ql.envs.cliff_walking(), grid, runs=20_000, seed=0, **options)
    for index, sampled in enumerate([-81.0, -71.3, -56.2]):
        assert agrees(study.estimate(index, "mean_return"), sampled, error=0.4)


def test_figure_6_5():
    options = {"episodes": 300, "alpha": 0.1, "epsilon": 0.1, "gamma": 1, "bins": 300}
    grid = {"algorithm": ["q_learning", "double_q"]}
    study = ql.sweep(ql.envs.maximization_bias(), grid, runs=10_000, seed=0, **options)
    single, double = (study.curve(index, "lengths").mean - 1 for index in range(2))
    assert single[15:25].max() == pytest.approx(0.94, abs=0.01)
    assert double[0] == pytest.approx(0.5, abs=0.015)

    study = ql.sweep(
        ql.envs.maximization_bias(), grid, runs=10_000, seed=0, **options | {"bins": 30}
    )
    for index, sampled in enumerate([0.115, 0.065]):
        late = ql.Estimate(*(field[-1] for field in study.curve(index, "lengths")))
        assert agrees(late, 1 + sampled, error=late.high - late.mean)  # as many runs as ours


def test_figure_8_2():
    options = {"algorithm": "dyna_q", "episodes": 50, "alpha": 0.1, "epsilon": 0.1, "gamma": 0.95}
    study = ql.sweep(
        ql.envs.dyna_maze(), {"planning_steps": [0, 5, 50]}, runs=1000, seed=0, **options
    )
    for index, book in enumerate([25, 5, 3]):
        steps = study.curve(index, "lengths")
        assert steps.low[0] < 868.7 < steps.high[0]
        assert np.argmax(steps.mean < 28) + 1 == pytest.approx(book, rel=0.25)
