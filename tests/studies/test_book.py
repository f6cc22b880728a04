"""Sutton and Barto's experiments, against a separate simulation's values and the book's."""

import numpy as np
import pytest

import qlearn_c as ql

pytestmark = pytest.mark.slow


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


@pytest.mark.parametrize(
    ("algorithm", "sampled"),
    [
        ("td", {0.05: 0.0353, 0.1: 0.0554, 0.15: 0.0703}),
        ("monte_carlo", {0.01: 0.0970, 0.02: 0.0817, 0.04: 0.1071}),
    ],
)
def test_example_6_2(algorithm, sampled):
    options = {"gamma": 1, "initial_v": 0.5, "episodes": 100, "runs": 20_000, "bins": 1, "seed": 0}
    for alpha, error in sampled.items():
        found = ql.predict(ql.envs.random_walk(), "random", algorithm, alpha=alpha, **options)
        assert found.curve.error.mean() == pytest.approx(error, rel=0.015)


@pytest.mark.parametrize(
    ("explore", "optimal", "reward"),
    [
        ({"epsilon": 0}, 0.355, 1.024),
        ({"epsilon": 0.01}, 0.583, 1.192),
        ({"epsilon": 0.1}, 0.800, 1.309),
        ({"ucb": 2}, 0.852, 1.393),
    ],
)
def test_figures_2_2_and_2_4(explore, optimal, reward):
    """Both sides have 20,000 bandits, so each difference has a standard error of up to 0.006."""
    options = {"steps": 1000, "bins": 10, "alpha": ql.visits(), "record": ["optimal"], "seed": 0}
    curve = ql.train(ql.envs.testbed(20_000), **options, **explore).curve
    assert curve.optimal[:, -1].mean() == pytest.approx(optimal, abs=0.013)
    assert curve.returns.mean() == pytest.approx(reward, abs=0.015)


@pytest.mark.parametrize(
    ("options", "sampled"),
    [
        ({"algorithm": "sarsa", "n_step": 1, "alpha": 1.5, "episodes": 50}, 229.7),
        ({"algorithm": "sarsa", "n_step": 4, "alpha": 0.75, "episodes": 50}, 223.3),
        ({"algorithm": "sarsa", "n_step": 16, "alpha": 0.25, "episodes": 50}, 240.7),
        ({"algorithm": "sarsa_lambda", "lam": 0.9, "alpha": 1, "episodes": 50}, 186.0),
        ({"algorithm": "sarsa_lambda", "lam": 0.9, "alpha": 1, "episodes": 20}, 272.4),
        (
            {
                "algorithm": "sarsa_lambda",
                "lam": 0.9,
                "alpha": 1,
                "episodes": 20,
                "traces": "dutch",
            },
            259.6,
        ),
    ],
)
def test_figures_10_4_and_12_10_and_12_11(options, sampled):
    common = {"features": ql.Tiles(8, 8), "epsilon": 0, "gamma": 1, "runs": 200, "bins": 1}
    lengths = ql.train(ql.envs.mountain_car(), seed=0, **common, **options).curve.lengths
    assert np.median(lengths) == pytest.approx(sampled, rel=0.015)


def test_example_10_2():
    queue = ql.envs.access_control()
    assert ql.solve(queue, average_reward=True).average_reward == pytest.approx(2.7476, abs=5e-5)
    result = ql.train(queue, "differential_q", runs=3, seed=0)
    learned, optimal = result.score()
    assert optimal == pytest.approx(2.7476, abs=5e-5)
    assert np.median(learned) == pytest.approx(2.7476, rel=0.005)
    assert np.median(result.average_reward) == pytest.approx(2.7476, rel=0.03)
