import gymnasium
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import forest, stepped, toy
from markets import bar, sellers
from matplotlib.quiver import Quiver
from PIL import Image
from worlds import SHOP

import qlearn_c as ql


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def arrows(ax):
    """The directions drawn in each (row, column)."""
    (quiver,) = (each for each in ax.collections if isinstance(each, Quiver))
    found = {}
    for x, y, right, down in zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True):
        name = "<>"[int(right > 0)] if right else "^v"[int(down > 0)]
        found.setdefault((round(y), round(x)), set()).add(name)
    return found


def test_ties_are_shown_over_the_values():
    _, ax = plt.subplots()
    assert ql.plot.policy(ql.solve(ql.Game(), 0.98), ax=ax) is ax
    drawn = arrows(ax)
    assert (len(drawn), drawn[0, 0], drawn[2, 0], drawn[3, 3]) == (30, {">", "v"}, {">"}, {"^"})
    assert ax.images[0].get_array()[0, 3] == pytest.approx(0.88)


def test_gymnasiums_action_orders_are_minded():
    cliff = arrows(ql.plot.policy(ql.solve(toy("CliffWalking-v1"))))
    assert (cliff[3, 0], cliff[2, 5], cliff[2, 11]) == ({"^"}, {">"}, {"v"})
    lake = arrows(ql.plot.policy(ql.solve(toy("FrozenLake-v1", is_slippery=False))))
    assert (lake[3, 2], lake[2, 2], lake[0, 3]) == ({">"}, {"v"}, {"<"})


@pytest.mark.parametrize(
    "name", ["article", "cliff_walking", "dyna_maze", "russell_norvig", "windy"]
)
def test_nothing_is_clipped(name):
    figure = ql.plot.policy(ql.solve(ql.envs.CATALOGUE[name]())).figure
    figure.canvas.draw()
    drawn = figure.get_tightbbox().get_points()
    assert (drawn >= 0).all() and (drawn <= figure.get_size_inches()).all()


def test_a_problem_without_a_board_is_drawn_as_a_table():
    solution = ql.solve(toy("Taxi-v4"))
    np.testing.assert_allclose(ql.plot.policy(solution).images[0].get_array(), solution.q, 1e-6)
    with pytest.raises(ValueError, match="no board"):
        ql.plot.policy(ql.QTable(3, 2))


def test_curves_have_a_band_and_the_optimum():
    result = ql.train(ql.envs.cliff_walking(), episodes=50, runs=8, gamma=1, exact_curve=True)
    for figure in ("returns", "greedy"):
        ax = ql.plot.curves(result, figure)
        mean, optimum = ax.lines
        np.testing.assert_allclose(mean.get_ydata(), getattr(result.curve, figure).mean(axis=0))
        assert (optimum.get_ydata()[0], len(ax.collections)) == (-13, 1)


def test_labels_stay_text():
    result = ql.train(ql.Game(), steps=100)
    ax = ql.plot.curves({r"_cost $\oops$": result}, optimum=False)
    ax.figure.canvas.draw()
    assert "cost" in ax.get_legend().get_texts()[0].get_text()


def test_sensitivity_draws_a_line_for_each_other_setting():
    grid = {"algorithm": ["sarsa", "q_learning"], "alpha": [0.5, 0.1]}
    study = ql.sweep(ql.Game(), grid, runs=5, steps=300)
    ax = ql.plot.sensitivity(study, "alpha")
    assert [line.get_label() for line in ax.lines] == ["algorithm=sarsa", "algorithm=q_learning"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), study.per_run()[[3, 2]].mean(axis=1))
    ticks = ql.plot.sensitivity(study, "algorithm").get_xticklabels()
    assert [tick.get_text() for tick in ticks] == grid["algorithm"]
    assert len(ql.plot.curves(study).lines) == 5


def test_an_animation_has_a_frame_for_each_stretch(folder):
    ql.plot.animation(ql.Game(), frames=4, steps=20_000, seed=0).save("a.gif", writer="pillow")
    with Image.open("a.gif") as film:
        assert film.n_frames == 4
    assert plt.gcf().axes[0].get_title() == "after 20,000 steps"


def test_an_early_plunge_does_not_flatten_the_greedy_curve():
    result = ql.train(ql.Game(), steps=5000, runs=5, exact_curve=True, seed=0)
    ax = ql.plot.curves(result, "greedy")
    low, high = ax.get_ylim()
    assert result.curve.greedy.mean(axis=0).min() < -1000
    assert -3 < low < 0 and 0.79 < high < 2 and "out of view" in ax.get_title("right")


def test_the_axis_says_what_is_measured():
    episodic, endless = (ql.train(mdp, steps=5000, bins=10) for mdp in (ql.Game(), forest()))
    assert ql.plot.curves(episodic).get_ylabel() == "training return, including exploration"
    ax = ql.plot.curves(endless)
    assert "reward per step" in ax.get_ylabel() and len(ax.lines[0].get_ydata()) == 10
    with pytest.raises(ValueError, match="plot them apart"):
        ql.plot.curves({"a": episodic, "b": endless})


def test_an_unvisited_cell_gets_no_arrow():
    result = ql.train(ql.MDP.from_map("S.G.."), steps=200_000, seed=0)
    assert set(arrows(ql.plot.policy(result))) == {(0, 0), (0, 1)}
    assert "→ → G ? ?" in result.summary()


def test_blackjacks_hands_are_drawn_over_named_variables():
    result = ql.train(gymnasium.make("Blackjack-v1"), steps=10**6, seed=0)
    ax = ql.plot.policy(result, "dealer's card", "player's sum", at={"usable ace": 1})
    assert (ax.get_xlabel(), ax.get_title()) == ("dealer's card", "usable ace = 1")
    assert (ax.get_xlim(), ax.get_ylim()) == ((0.5, 10.5), (11.5, 21.5))
    drawn = ax.collections[0].get_array()
    assert (drawn[12, 5], drawn[21, 5]) == (1, 0)
    drawn = ql.plot.values(result).collections[0].get_array()
    assert drawn[5, 20] == result.values((20, 5, 0)).max()
    with pytest.raises(ValueError, match="unknown variable"):
        ql.plot.values(result, "luck")


def test_the_cars_cost_to_go_is_drawn():
    result = ql.train(ql.envs.mountain_car(), "sarsa", steps=100_000, seed=0)
    ax = ql.plot.values(result, cost=True)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("position", "velocity")
    middle = -1.2 + 1.7 * 80.5 / 160, 0.14 * 0.5 / 160
    assert ax.collections[0].get_array()[80, 80] == -result.values(middle).max() > 20


def test_one_variable_is_drawn_as_a_line():
    result = ql.train(SHOP, steps=300_000, initial_q=0, seed=0)
    drawn = ql.plot.policy(result).lines[0].get_ydata()
    visited = result.q.any(axis=1)
    assert drawn[visited].tolist() == result.policy[visited].tolist()
    assert np.isnan(drawn[~visited]).all()


@pytest.mark.parametrize("make", [gymnasium.make, stepped])
def test_a_gif_shows_the_greedy_agent_in_its_environment(folder, make):
    result = ql.train(toy("Taxi-v4"), steps=10**6, seed=0)
    ql.plot.episode(result, make("Taxi-v4")).save("taxi.gif", writer="pillow")
    with Image.open("taxi.gif") as film:
        steps = film.n_frames - 1
    assert plt.gca().get_title() == f"step {steps}, return {21 - steps}" and steps < 20
    with pytest.raises(ValueError, match="draws no frames"):
        ql.plot.episode(result, result.mdp.to_gymnasium())


@pytest.mark.parametrize(
    "problem", [ql.MDP.from_map(["SFFF", "FHFH", "FFFH", "HFFG"]), gymnasium.make("FrozenLake-v1")]
)
def test_a_bare_board_has_its_letters_and_no_values(problem):
    ax = ql.plot.board(problem)
    letters = {(round(t.get_position()[1]), round(t.get_position()[0])): t for t in ax.texts}
    holes = dict.fromkeys([(1, 1), (1, 3), (2, 3), (3, 0)], "H")
    assert {at: t.get_text() for at, t in letters.items()} == holes | {(0, 0): "S", (3, 3): "G"}
    assert (len(ax.images), ax.child_axes) == (1, [])
    with pytest.raises(ValueError, match="no board"):
        ql.plot.board(ql.envs.blackjack())


def test_a_small_table_shows_its_values():
    ax = ql.plot.policy(ql.solve(ql.envs.bandit([1.5, -2]), gamma=0))
    assert [text.get_text() for text in ax.texts] == ["1.5", "-2"]


def test_a_prediction_is_drawn_on_its_board_or_over_its_variables():
    mdp = ql.MDP.from_map(["S..", "#.G"])
    ax = ql.plot.values(ql.predict(mdp, gamma=0.5, steps=10**6, seed=0))
    drawn = ax.images[0].get_array().ravel()[[0, 1, 2, 4]]
    np.testing.assert_allclose(drawn, ql.policy_values(mdp, "random", 0.5)[[0, 1, 2, 4]], atol=0.05)

    hands = ql.predict(ql.envs.blackjack(), lambda hand: int(hand[0] < 20), steps=10**5, seed=0)
    assert ql.plot.values(hands).collections[0].get_array()[6, 21] == hands.value((21, 6, 0))
    assert "return" in ql.plot.curves(hands).get_ylabel()
    with pytest.raises(ValueError, match="no model"):
        ql.plot.curves(hands, "error")


def test_an_empty_picture_says_why():
    ax = ql.plot.policy(ql.train(ql.envs.acrobot(), steps=100, features=ql.Tiles(2, 6), seed=0))
    assert "nothing was learned" in ax.texts[0].get_text()
    stags = ql.train(ql.RepeatedGame([[(4, 4), (0, 3)], [(3, 0), (2, 2)]], memory=0), seed=0)
    assert "already plays its best" in ql.plot.impulse_response(stags).lines[0].get_label()


def test_the_pictures_of_a_simulated_game():
    crowd = ql.train(bar(41), agents=[{"policy": k % 2} for k in range(41)], steps=5)
    cells = ql.plot.players(crowd, 10, labels=["$a$", "b"]).images[0].get_array()
    assert cells.shape == (5, 10) and cells.compressed().tolist() == [k % 2 for k in range(41)]
    assert len(ql.plot.curves(crowd).get_legend().texts) == 1

    result = ql.train(sellers(3, [3, 2, 3], 0, None), steps=2000, runs=3, seed=0)
    points, best = ql.plot.best_response(result).lines[1].get_xydata(), result.best_response()
    assert points.T.tolist() == [best.own_value[:, 1].tolist(), best.value[:, 1].tolist()]
    assert np.array_equal(
        ql.plot.cross_play(result).images[0].get_array(), result.cross_play()[..., 0]
    )
    chosen = ql.plot.strategy(result, 2).images[0].get_array()
    assert chosen[2, 1] == result.act({"demand": 1, "stock": 2}, agent=2)
    assert len(ql.plot.impulse_response(result, periods=4).lines) == 3


def test_the_sweeps_of_value_iteration_are_drawn():
    solution = ql.solve(ql.envs.random_walk(), gamma=0.9, method="value_iteration", record=True)
    lines = ql.plot.iterations(solution).lines
    assert lines[-1].get_ydata() == pytest.approx(solution.v[1:6], abs=1e-6)


def test_actions_are_drawn_as_the_environment_numbers_them():
    spaces = gymnasium.spaces
    agent = ql.Agent(spaces.MultiDiscrete([3]), spaces.Discrete(3, start=-1), initial_q=0, seed=0)
    for state, action in enumerate([1, -1, 0]):
        agent.update([state], action, 5.0, [state], True)
    assert ql.plot.policy(agent).lines[0].get_ydata().tolist() == [1, -1, 0]
