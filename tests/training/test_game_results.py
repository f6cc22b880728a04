"""Games as a user meets them: the catalogue, what was learned, studies, and mistakes."""

import json
import runpy
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import ROOT, assert_same_bits, assert_same_study
from reference.games import Strategies

import qlearn_c as ql
from qlearn_c.cli import main

DILEMMA, MARKET = ql.envs.prisoners_dilemma(), ql.envs.logit_pricing()


def tit_for_tat(last):
    return last[0]


@pytest.fixture(scope="module")
def baseline():
    settings = {"alpha": 0.15, "gamma": 0.95, "epsilon": ql.decay(4e-6), "until_stable": 100_000}
    return ql.train(MARKET, runs=200, seed=0, **settings)


def test_the_market_is_the_papers():
    assert MARKET.nash.actions == pytest.approx(1.47293, abs=1e-5)
    assert MARKET.nash.payoffs == pytest.approx(0.22293, abs=1e-5)
    assert MARKET.monopoly.actions == pytest.approx(1.92498, abs=1e-5)
    assert MARKET.monopoly.payoffs == pytest.approx(0.33749, abs=1e-5)
    assert MARKET.action_values[1][[0, -1]] == pytest.approx([1.427725, 1.970185], abs=1e-5)


@pytest.mark.parametrize("mu", [0.05, 0.5])
def test_the_benchmarks_of_unequal_firms_are_optimal(mu):
    quality, cost = np.array([2, 2.5, 1.5]), np.array([1, 1.2, 0.4])
    market = ql.envs.logit_pricing(3, 4, quality=quality, cost=cost, outside=0.3, mu=mu)

    def profits(prices):
        weights = np.exp((quality - prices) / mu)
        return (prices - cost) * weights / (weights.sum() + np.exp(0.3 / mu))

    assert market.nash.payoffs == pytest.approx(profits(market.nash.actions))
    prices = [values[a] for values, a in zip(market.action_values, (3, 0, 2), strict=True)]
    assert market.payoffs[3, 0, 2] == pytest.approx(profits(np.array(prices)))
    for k, change in product(range(3), (-1e-4, 1e-4)):
        change = change * np.eye(3)[k]
        assert profits(market.nash.actions + change)[k] < market.nash.payoffs[k]
        assert profits(market.monopoly.actions + change).sum() < market.monopoly.payoffs.sum()


def test_the_auctions_and_the_dilemma():
    first, second = ql.envs.first_price_auction(3, 9), ql.envs.second_price_auction(3, 9)
    assert first.payoffs[6, 2, 0] == pytest.approx([0.3, 0, 0])
    assert second.payoffs[6, 2, 0] == pytest.approx([0.7, 0, 0])
    assert second.payoffs[4, 1, 4] == pytest.approx([0.25, 0, 0.25])
    assert DILEMMA.payoffs.tolist() == [[[3, 3], [0, 5]], [[5, 0], [1, 1]]]
    assert DILEMMA.gain(np.array([[1, 1], [3, 3], [0, 5]])).tolist() == [0, 1, 0.75]


def test_the_papers_baseline(baseline):
    """Within 3.5 standard errors of the difference from the authors' 1,000 runs."""
    play, error = baseline.limit_play(), 3.5 * np.sqrt(1 / 200 + 1 / 1000)
    assert baseline.stable.all() and baseline.q.shape == (200, 2, 225, 15)
    assert play.gain.mean() == pytest.approx(0.849, abs=0.112 * error)
    assert baseline.stable_since.mean() == pytest.approx(1.751e6, abs=0.293e6 * error)
    assert np.mean(play.cycle_length == 1) == pytest.approx(0.643, abs=0.48 * error)
    assert play.equilibrium.mean() == pytest.approx(0.505, abs=0.5 * error)
    rival = baseline.impulse_response()[:, :, 1]
    falls = 1 - rival[:, 2] / rival[:, 0]
    assert falls.mean() == pytest.approx(0.127, abs=falls.std() * error)
    assert rival[:, 15].mean() == pytest.approx(rival[:, 0].mean(), abs=0.01)


def test_the_command_line_runs_the_baseline(baseline, folder, capsys):
    line = (
        "train logit_pricing --runs 3 --seed 0 --json a.json --plot a.png --curve b.png --csv a.csv"
    )
    assert main([*line.split(), "--save", "a.npz"]) == 0 and "gain 0." in capsys.readouterr().out
    assert_same_bits(ql.load("a.npz").q, baseline.q[:3])
    assert (
        json.loads((folder / "a.json").read_text())["gain"]
        == baseline.limit_play().gain[:3].tolist()
    )
    line = "sweep logit_pricing --option firms=3 --option prices=3 --alpha 0.1 0.2 --runs 2"
    assert main([*line.split(), "--metric", "gain", "--plot", "c.png"]) == 0
    assert "best gain" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("counts", "memory"), [((3, 4), 1), ((2, 2), 2), ((2, 3, 2), 1), ((4, 4), 0)]
)
def test_limit_play_is_exact(counts, memory):
    random, agents = np.random.default_rng(0), len(counts)
    values = [random.random(count) for count in counts]
    game = ql.RepeatedGame(random.random((*counts, agents)), memory, action_values=values)
    gammas = [0.5, 0.99, 0][:agents]
    result = ql.train(game, agents=[{"gamma": g} for g in gammas], steps=30, runs=150, seed=0)
    result.q[:] = random.random(result.q.shape)
    play, response = result.limit_play(), result.impulse_response(1, 4)
    for run, last in enumerate(result.internals.batch.runs["state"].tolist()):
        plain = Strategies(game, result.policy[run], last)
        assert play.cycle_length[run] == len(plain.cycle)
        assert play.payoffs[run] == pytest.approx(plain.payoffs())
        assert play.equilibrium[run] == plain.in_equilibrium(gammas)
        assert response[run] == pytest.approx(plain.response(1, 4))
    assert 0 < play.equilibrium.sum() < 150
    assert result.score().learned.tolist() == play.payoffs.tolist() and result.score().per_step


@pytest.mark.parametrize(("gamma", "holds"), [(0.49, False), (0.51, True)])
def test_grim_trigger_is_an_equilibrium_from_the_textbooks_discount_on(gamma, holds):
    grim = {"policy": lambda last: int(any(last))}
    result = ql.train(DILEMMA, agents=[grim, grim], gamma=gamma, steps=1, runs=40, seed=0)
    play = result.limit_play()
    assert set(play.gain.tolist()) == {0, 1} and play.equilibrium[play.gain == 0].all()
    assert (play.equilibrium[play.gain == 1] == holds).all()


@pytest.mark.parametrize("counterfactual", [False, True])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_lone_learner_reaches_the_answer_of_the_matching_mdp(mixed, counterfactual):
    random = np.random.default_rng(1)
    payoffs = random.random((3, 4, 2))
    rival = random.dirichlet(np.ones(4), 12) if mixed else np.eye(4)[random.integers(4, size=12)]
    rows = [(s, a, rival[s, b], 4 * a + b, payoffs[a, b, 0]) for s, a, b in np.ndindex(12, 3, 4)]
    exact = ql.solve(ql.MDP.from_transitions(rows), gamma=0.8)
    own = {
        "alpha": ql.visits(0.7) if mixed else 0.5,
        "epsilon": 1,
        "counterfactual": counterfactual,
    }
    options = {"gamma": 0.8, "steps": 2 * 10**6 if mixed else 10**5, "restart_after": 10, "seed": 0}
    result = ql.train(ql.RepeatedGame(payoffs), agents=[own, {"policy": rival}], **options)
    assert result.q[0, :, :3] == pytest.approx(exact.q, abs=0.03 if mixed else 1e-5)
    assert mixed or result.policy[0].tolist() == exact.policy.tolist()


@pytest.mark.parametrize(
    "policy", [tit_for_tat, [0, 0, 1, 1], [[0, 0], [1, 1]], np.eye(2)[[0, 0, 1, 1]]]
)
def test_with_defaults_a_patient_learner_cooperates_with_tit_for_tat(policy):
    result = ql.train(DILEMMA, agents=[{}, {"policy": policy}], runs=8, seed=0)
    assert result.limit_play().payoffs.tolist() == [[3, 3]] * 8 and result.stable.all()
    assert (
        result.act((1, 0), agent=1) == 1 and result.to_agent(agent=0).act((1, 1), greedy=True) == 0
    )
    assert "agent 1: a fixed strategy" in result.summary()
    assert result.rollout(3).tolist() == [[[3] * 3] * 2] * 8


def test_against_a_mixed_strategy_the_score_is_exact():
    result = ql.train(
        DILEMMA, agents=[{}, {"policy": [0.25, 0.75]}], steps=10**5, alpha=0.01, seed=0
    )
    assert result.score().learned == pytest.approx([2, 0.75])
    assert "sampled" not in result.summary() and result.limit_play().cycle_length == 2


def test_q_is_the_memory_that_c_trains():
    result = ql.train(DILEMMA, alpha=0, epsilon=0, steps=10, runs=3, seed=0)
    assert result.q[0, 0, 0].tolist() == pytest.approx([30, 60])
    result.q[1, 0, :, 0] = 99
    rates = result.resume(steps=10).curve.returns[:, :, -1]
    assert rates.tolist() == [[1, 1], [0, 5], [1, 1]]
    table = np.arange(16).reshape(2, 4, 2)
    assert_same_bits(ql.train(DILEMMA, alpha=0, steps=5, initial_q=table).q, table)


def test_a_study_varies_one_agents_setting(folder):
    game, grid = (
        ql.envs.logit_pricing(prices=4),
        {"agents[1].alpha": [0.05, 0.5], "gamma": [0.5, 0.9]},
    )
    fixed = {"runs": 9, "seed": 0, "until_stable": 2000, "epsilon": ql.decay(1e-3)}
    study = ql.sweep(game, grid, metric="payoff_1", keep_tables=True, checkpoint="s.npz", **fixed)
    result = ql.train(game, agents=[{}, {"alpha": 0.5}], gamma=0.5, **fixed)
    play, response = result.limit_play(), result.impulse_response()
    assert_same_bits(study.tables[2], result.q)
    expected = {"payoff_1": play.payoffs[:, 1], "final_return": play.payoffs.mean(axis=1)}
    expected |= {name: getattr(play, name) for name in ("gain", "cycle_length", "equilibrium")}
    expected["response"] = response[:, 2, 1] - response[:, 0, 1]
    for name, values in expected.items():
        assert study.per_run(name)[2].tolist() == values.tolist()
    assert study.rows()[2]["gain"] == pytest.approx(play.gain.mean())
    assert_same_study(ql.load("s.npz"), study)
    with ProcessPoolExecutor(1) as pool:
        assert_same_study(ql.sweep(game, grid, metric="payoff_1", executor=pool, **fixed), study)
    with pytest.raises(ValueError, match="its payoffs"):
        ql.sweep(ql.envs.logit_pricing(prices=4, cost=0.5), grid, checkpoint="s.npz", **fixed)

    image = ql.plot.heat_map(study, "gamma", "agents[1].alpha", "gain").images[0].get_array()
    assert image.tolist() == study.per_run("gain").mean(axis=1).reshape(2, 2).tolist()
    plt.close("all")


def test_pictures(baseline):
    drawn = ql.plot.impulse_response(baseline, 1).lines[0].get_ydata()
    assert drawn == pytest.approx(baseline.impulse_response(1)[:, :, 0].mean(axis=0))
    image = ql.plot.strategy(baseline, 1, run=2).images[0].get_array()
    assert image[3, 9] == MARKET.action_values[1][baseline.act((3, 9), run=2, agent=1)]
    auction = ql.train(ql.envs.first_price_auction(), steps=99)
    assert ql.plot.strategy(auction).lines[0].get_ydata().tolist() == auction.q[0, 0].tolist()
    lines = ql.plot.curves(baseline).lines
    assert [line.get_label() for line in lines] == ["agent 0", "agent 1"]
    assert lines[0].get_xdata()[-2] < baseline.steps.min() <= lines[0].get_xdata()[-1]
    plt.close("all")


@pytest.mark.slow
def test_tic_tac_toe_loses_to_no_sequence_of_moves(folder):
    result = runpy.run_path(ROOT / "examples" / "tic_tac_toe.py")["result"]
    lines = [*np.arange(9).reshape(3, 3), *np.arange(9).reshape(3, 3).T, [0, 4, 8], [2, 4, 6]]

    def can_lose(cells, side):
        mover, free = sum(map(bool, cells)) % 2, [k for k in range(9) if not cells[k]]
        if any(cells[a] == cells[b] == cells[c] != 0 for a, b, c in lines):
            return mover == side
        if free and mover == side:
            board = sum(cell * 3**k for k, cell in enumerate(cells))
            free = [result.act({"board": board}, agent=side, mask=np.equal(cells, 0))]
        return any(can_lose([*cells[:k], mover + 1, *cells[k + 1 :]], side) for k in free)

    assert not can_lose([0] * 9, 0) and not can_lose([0] * 9, 1)
    assert result.score().learned.tolist() == [0, 0] and "against each other: 0, 0" in repr(result)


def pay(s, action, rng):
    s.player = 2 if s.fault == 1 and action else 1 - s.player
    return (action, np.nan if s.fault == 2 and action else 0.5), rng.random() < 0.2


def duel(step=pay, **options):
    options = {"parameters": {"fault": 0}, "players": 2} | options
    return ql.Simulator(lambda s, rng: None, step, {"x": range(1)}, 2, **options)


def test_players_in_a_study_and_in_gymnasium():
    study = ql.sweep(duel(), {"agents[1].policy": [0, 1]}, runs=2, steps=5000, seed=0)
    assert study.metric == "payoff_0" and study.best.configuration == {"agents[1].policy": 1}
    assert study.per_run("payoff_1") == pytest.approx(2.5, rel=0.03)
    env = duel().to_gymnasium()
    assert env.reset(seed=0)[1] == {"player": 0}
    assert env.step(1)[1::3] == (1, {"player": 1, "rewards": (1, 0.5)})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ql.RepeatedGame(np.zeros((2, 2))), "stack each agent's"),
        (lambda: ql.RepeatedGame(np.full((2, 2, 2), np.nan)), "payoffs"),
        (lambda: ql.envs.logit_pricing(firms=4, memory=2), "2,562,890,625 states"),
        (lambda: ql.envs.logit_pricing(firms=16, memory=0), "joint actions"),
        (lambda: ql.train(DILEMMA, gamma=1), "below 1"),
        (lambda: ql.train(DILEMMA, episodes=5), "never ends"),
        (lambda: ql.train(DILEMMA, agents=[{}]), "list of 2"),
        (lambda: ql.train(DILEMMA, agents=[{"steps": 5}, {}]), "whole game"),
        (lambda: ql.train(DILEMMA, agents=[{"alfa": 5}, {}]), "alpha"),
        (lambda: ql.train(DILEMMA, agents=[{"policy": 2}, {}]), "from 0 to 1"),
        (lambda: ql.train(DILEMMA, agents=[{"policy": [0, 1]}, {}]), "each of 4 states"),
        (lambda: ql.train(DILEMMA, agents=[{"policy": [0.5, 0.6]}, {}]), "add up to 1"),
        (lambda: ql.train(DILEMMA, agents=[{"policy": 0, "alpha": 1}, {}]), "leave its alpha"),
        (lambda: ql.train(DILEMMA, "sarsa", counterfactual=True), "only to q_learning"),
        (lambda: ql.train(DILEMMA, lam=0.5), "lam applies only"),
        (lambda: ql.train(DILEMMA, features=ql.Tiles()), "leave features out"),
        (lambda: ql.train(DILEMMA, steps=5).act((0, 0)), "agent="),
        (lambda: ql.solve(DILEMMA), "several agents"),
        (lambda: ql.train(ql.Game(), agents=[{}, {}]), "for a RepeatedGame"),
        (lambda: ql.train(ql.Game(), counterfactual=True), "RepeatedGame"),
        (lambda: ql.train(ql.Game(), steps=5).limit_play(), "no limit play"),
        (lambda: ql.train(duel(), fault=1), r"action 1 .* s\.player became 2"),
        (lambda: ql.train(duel(), fault=2), "action 1 .* the reward is nan"),
        (lambda: ql.train(duel(players=3)), "each of 3 players"),
        (lambda: ql.train(duel(lambda s, a, rng: (1, True))), "each of 2 players"),
    ],
)
def test_a_mistake_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize(
    "name", ["agent1.runs.steps", "agent0.best_actions.action", "agent1.runs.state"]
)
def test_a_damaged_game_is_refused(folder, name):
    ql.train(DILEMMA, steps=50).save("good.npz")
    arrays = dict(np.load("good.npz"))
    np.savez("bad.npz", **arrays | {name: arrays[name] - 9})
    with pytest.raises(ValueError, match=name.partition(".")[2] + "|after its last step"):
        ql.load("bad.npz")


def test_overflow_in_a_game_is_reported(backend):
    game = ql.RepeatedGame(np.full((2, 5, 2), 3e38))
    with pytest.raises(OverflowError, match="agent 0's Q"):
        ql.train(game, initial_q=0, steps=5000, runs=9, backend=backend)
    study = ql.sweep(game, {"gamma": [0, 0.9]}, initial_q=0, steps=5000, runs=2)
    assert [row["diverged"] for row in study.rows()] == [0, 2]
