"""Grids over a game's own parameters, and the metrics of games."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_same_bits
from markets import bar, sellers

import qlearn_c as ql

SHORT = {"steps": 3000, "runs": 6, "seed": 2}


def test_each_cell_is_its_own_market(folder):
    grid = {"firms": [2, 3], "mu": [0.25, 0.5], "agents[1].alpha": [0.3]}
    study = ql.sweep(ql.envs.logit_pricing(prices=4), grid, **SHORT)
    study.save("study.npz")
    assert ql.load("study.npz").rows()[3]["gain"] == study.rows()[3]["gain"]
    for k, cell in enumerate(study.configurations):
        game = ql.envs.logit_pricing(cell["firms"], 4, mu=cell["mu"])
        result = ql.train(game, agents=[{}, {"alpha": 0.3}, {}][: cell["firms"]], **SHORT)
        assert_same_bits(ql.train(ql.envs.logit_pricing(prices=4), **cell, **SHORT).q, result.q)
        crossed = result.cross_play()[np.arange(6), (np.arange(6) + 1) % 6]
        assert study.per_run("gain")[k] == pytest.approx(result.limit_play().gain)
        assert study.per_run("cross_gain")[k] == pytest.approx(game.gain(crossed))
        assert study.per_run("forgone")[k] == pytest.approx(result.best_response().forgone.mean(1))
        assert np.isnan(study.per_run("payoff_2")[k]).all() == (cell["firms"] == 2)
    assert "deviating for one period" in study.summary()


def test_a_cost_for_each_firm(folder):
    grid = {"cost": [[1, 1], (1, 0.5)]}
    options = {"prices": 3, "checkpoint": "study.npz", "metric": "exploitability", **SHORT}
    study = ql.sweep(ql.envs.logit_pricing, grid, **options)
    result = ql.train(ql.envs.logit_pricing(2, 3, cost=[1, 0.5]), **SHORT)
    assert study.per_run("payoff_1")[1] == pytest.approx(result.score().learned[:, 1])
    assert study.index(study.best.configuration) == study.per_run().mean(axis=1).argmin()
    with pytest.warns(UserWarning, match="already finished"):
        assert ql.sweep(ql.envs.logit_pricing, grid, **options).rows() == study.rows()
    with pytest.raises(ValueError, match="differs"):
        ql.sweep(ql.envs.logit_pricing, grid, **options | {"prices": 4})


@pytest.mark.parametrize("tabulate", [True, False])
def test_benchmarks_follow_a_simulators_parameters(folder, tabulate):
    game = sellers(3, [3, 2, 3], 0, None, nash=lambda s: 0.1 * s.price, monopoly=lambda s: s.price)
    with ThreadPoolExecutor(2) as executor:
        study = ql.sweep(game, {"price": [1, 4]}, tabulate=tabulate, executor=executor, **SHORT)
    # Four times the price changes no bit of the choices, and nor of the gain.
    returns, gains = study.per_run("final_return"), study.per_run("gain")
    assert returns[1] == pytest.approx(4 * returns[0]) and gains[1] == pytest.approx(gains[0])
    assert gains[0] == pytest.approx((returns[0] - 0.1) / 0.9)
    ql.train(game, price=4, tabulate=tabulate, **SHORT).save("one.npz")
    loaded = ql.load("one.npz")
    assert loaded.gain(loaded.score(env=game).learned) == pytest.approx(gains[1])


def test_a_function_makes_each_cells_crowd(folder):
    study = ql.sweep(bar, {"players": [3, 41], "alpha": [0.1, 0.2]}, **SHORT)
    result = ql.train(bar(41), alpha=0.2, **SHORT)
    assert study.per_run("final_return")[3] == pytest.approx(result.score().learned.mean(axis=1))
    study.save("study.npz")
    assert ql.load("study.npz").resume(env=bar).summary() == study.summary()
    with pytest.raises(ValueError, match="only where that makes games"):
        ql.sweep(ql.envs.random_walk, {"states": [3, 5]})


def test_an_argument_with_a_settings_name():
    def dilemma(alpha=3.0):
        return ql.envs.prisoners_dilemma(reward=alpha)

    options = {"agents": [{"policy": 0}] * 2, **SHORT}
    with pytest.raises(ValueError, match="both a setting and an argument"):
        ql.sweep(dilemma, {"alpha": [0.5, 1]}, **options)
    study = ql.sweep(dilemma, {"parameters.alpha": [2, 4]}, **options)
    assert study.per_run().mean(axis=1).tolist() == [2, 4]
