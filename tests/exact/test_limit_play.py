"""Limit play, best responses and cross-play, against plain linear algebra and `solve`."""

from itertools import product

import numpy as np
import pytest
from helpers import example
from markets import KUHN, bar, sellers

import qlearn_c as ql

COURNOT, KLEIN = example("cournot")["market"], example("sequential_pricing")["market"]
QUANTITIES = np.linspace(70, 105, 15)


def cournot_mdp(agent, rival):
    """The problem that a rival's strategy leaves."""
    moves, rewards = np.zeros((15, 37, 37)), np.zeros((37, 15))
    for s, a, shock in product(range(37), range(15), (0, 8)):
        moves[a, s, following := 28 - a - rival[s] + shock] += 0.5
        rewards[s, a] += 0.5 * (80 + 2.5 * following) * QUANTITIES[a]
    return moves, rewards


def abel_limit(moves, start):
    lazy = (moves + np.eye(len(moves))) / 2
    for _ in range(50):
        lazy = lazy @ lazy
        lazy /= lazy.sum(axis=1, keepdims=True)
    return start @ lazy


@pytest.fixture(scope="module")
def cournot():
    return ql.train(COURNOT, steps=30_000, runs=12, seed=0)


def last_of(result):
    return result.internals.batch.runs["state"]


def test_the_long_run_under_random_transitions(cournot):
    found, states, crossed = cournot.limit_play(), np.arange(37), cournot.cross_play()
    for i, j, k in product(range(12), range(12), range(2)):
        both = cournot.policy[i, 0], cournot.policy[j, 1]
        moves, rewards = cournot_mdp(k, both[1 - k])
        shares = abel_limit(moves[both[k], states], np.eye(37)[last_of(cournot)[i]])
        assert crossed[i, j, k] == pytest.approx(shares @ rewards[states, both[k]])
        if i == j:
            assert found.payoffs[i, k] == pytest.approx(crossed[i, i, k])
            assert found.actions[i, k] == pytest.approx(shares @ QUANTITIES[both[k]])
            assert found.cycle_length[i] == (shares > 1e-12).sum()
    assert found.gain == pytest.approx((found.payoffs.mean(axis=1) - 10_000) / 1250)
    assert cournot.gain() == pytest.approx(found.gain)


def test_the_impulse_response_under_random_transitions(cournot):
    paths, states = cournot.impulse_response(1, 4), np.arange(37)
    for run, (rival, own) in enumerate(cournot.policy):
        moves, rewards = cournot_mdp(1, rival)
        shares = abel_limit(moves[own, states], np.eye(37)[last_of(cournot)[run]])
        for period in range(5):
            taken = rewards.argmax(axis=1) if period == 1 else own
            assert paths[run, period] == pytest.approx(
                shares @ QUANTITIES[np.stack([rival, taken], 1)]
            )
            shares = shares @ moves[taken, states]


def check_response(best, run, k, moves, rewards, own, last, gamma=0.95):
    states = np.arange(len(own))

    def worth(policy):
        chain = np.eye(len(own)) - gamma * moves[policy, states]
        return np.linalg.solve(chain, rewards[states, policy])[last]

    optimal = ql.solve(ql.MDP.from_arrays(moves, rewards), gamma=gamma).v[last]
    assert best.value[run, k] == pytest.approx(optimal, rel=1e-7)
    assert worth(best.policy[run, k]) == pytest.approx(optimal, rel=1e-7)
    assert best.own_value[run, k] == pytest.approx(worth(own))
    assert best.exploitability[run, k] == pytest.approx(
        optimal - worth(own), abs=1e-6 * abs(optimal)
    )


def test_best_responses_agree_with_solve(cournot):
    best = cournot.best_response()
    for run, k in product(range(12), range(2)):
        problem = cournot_mdp(k, cournot.policy[run, 1 - k])
        check_response(best, run, k, *problem, cournot.policy[run, k], last_of(cournot)[run])
    assert best.exact and best.forgone == pytest.approx(best.exploitability / best.value)
    assert cournot.best_response(1).value == pytest.approx(best.value[:, 1])


@pytest.mark.parametrize("mixed", [False, True])
def test_best_responses_in_a_repeated_game(mixed):
    game = ql.envs.logit_pricing(3, 3)
    third = {"policy": [0.2, 0.0, 0.8]} if mixed else {}
    result = ql.train(game, steps=20_000, runs=5, seed=0, agents=[{}, {}, third])
    best = result.best_response()
    for run, k in product(range(5), range(2)):
        chances = np.eye(3)[result.policy[run]]
        chances[2] = third.get("policy", chances[2])
        moves, rewards = np.zeros((3, 27, 27)), np.zeros((27, 3))
        for s, (following, joint) in product(range(27), enumerate(product(range(3), repeat=3))):
            chance = np.prod([chances[j, s, a] for j, a in enumerate(joint) if j != k])
            moves[joint[k], s, following] += chance
            rewards[s, joint[k]] += chance * game.payoffs[joint][k]
        check_response(best, run, k, moves, rewards, result.policy[run, k], last_of(result)[run])


def test_kleins_two_step_values():
    profit = example("sequential_pricing")["profit"]
    result = ql.train(KLEIN, steps=20_000, gamma=0.95, discount="step", runs=6, seed=0)
    best = result.best_response()
    for run, (own, rival) in enumerate(result.policy):  # An even number of steps leaves 0 to move.
        moves = np.repeat(np.eye(7)[rival][:, None], 7, axis=1)
        rewards = np.array(
            [[profit(a, s) + 0.95 * profit(a, rival[a]) for a in range(7)] for s in range(7)]
        )
        check_response(best, run, 0, moves, rewards, own, last_of(result)[run], 0.95**2)


def kuhn_value(first, second):
    """Player 0's mean winnings, from the probabilities of a bet or call by history and card."""
    total = 0.0
    for a, b in ((a, b) for a, b in product(range(3), repeat=2) if a != b):
        won = 1 if a > b else -1
        checked = (
            second[1][b] * (first[3][a] * 2 * won - (1 - first[3][a])) + (1 - second[1][b]) * won
        )
        raised = second[2][b] * 2 * won + (1 - second[2][b])
        total += (first[0][a] * raised + (1 - first[0][a]) * checked) / 6
    return total


@pytest.mark.parametrize("seed", range(4))
def test_a_best_response_does_not_see_the_rivals_card(seed):
    bets = np.random.default_rng(seed).random((4, 3))
    if seed == 0:  # Kuhn's equilibrium, in which the game is worth -1/18.
        bets[1:3] = [[1 / 3, 0, 1], [0, 1 / 3, 1]]
    rival = {"policy": np.stack([1 - bets, bets], axis=-1)}
    result = ql.train(KUHN, agents=[{}, rival], gamma=1, steps=50, seed=seed)
    best = result.best_response(0)
    pure = [np.array([p[:3], p[:3], p[:3], p[3:]]) for p in product((0, 1), repeat=6)]
    assert best.value == pytest.approx(max(kuhn_value(each, bets) for each in pure), abs=1e-6)
    assert best.value == pytest.approx(kuhn_value(best.policy.reshape(4, 3), bets), abs=1e-6)
    assert best.own_value == pytest.approx(
        kuhn_value(result.policy[0].reshape(4, 3), bets), abs=1e-6
    )
    assert not best.exact and (seed or best.value == pytest.approx(-1 / 18, abs=1e-6))


def test_strategies_from_anywhere():
    dilemma = ql.envs.prisoners_dilemma()
    copy = [lambda last: last[1], lambda last: last[0]]
    assert ql.limit_play(dilemma, copy, start=(0, 0))[:2] == (1, pytest.approx([3, 3]))
    assert ql.limit_play(dilemma, copy, start=(0, 1))[:2] == (2, pytest.approx([2.5, 2.5]))
    assert ql.limit_play(dilemma, copy).payoffs == pytest.approx([2.25, 2.25])
    assert ql.limit_play(dilemma, [1, "random"]).payoffs == pytest.approx([3, 0.5])
    grim = np.array([[0, 1, 1, 1]] * 2)  # It holds from gamma = (5 - 3) / (5 - 1) on.
    assert ql.limit_play(dilemma, grim, (0, 0), gamma=0.51).equilibrium is True
    assert ql.limit_play(dilemma, grim, (0, 0), gamma=0.49).equilibrium is False
    by_run = ql.limit_play(dilemma, np.array([grim, 0 * grim + 1]), (0, 0))
    assert by_run.gain == pytest.approx([1, 0])
    assert ql.limit_play(COURNOT, [12, 12]).gain == pytest.approx(0)
    assert ql.limit_play(COURNOT, [lambda s: 2, 2]).payoffs == pytest.approx([11_250] * 2)
    with pytest.raises(ValueError, match="no allowed action in the state"):
        ql.limit_play(dilemma, [{(0, 0): 0}, 0])
    with pytest.raises(ValueError, match="has episodes"):
        ql.limit_play(KUHN, "random")
    with pytest.raises(ValueError, match="over 16 players"):
        ql.limit_play(bar(41), "random")


@pytest.mark.parametrize("dense", [1000, 0])
def test_the_long_run_agrees_with_the_simulators_own_steps(dense, monkeypatch):
    monkeypatch.setattr("qlearn_c.exact.long_run._MOST_DENSE", dense)
    game = sellers(3, [3, 2, 3], 0, None)
    strategies = ["random", lambda s: min(s.stock, s.demand), lambda s: s.stock]
    played = ql.simulate(game, strategies, 400)
    errors = played.returns.std(axis=1) / 20
    assert (
        abs(ql.limit_play(game, strategies).payoffs - played.returns.mean(axis=1)) < 4 * errors
    ).all()


def test_a_response_is_learned_where_there_is_no_table():
    agents = [{"policy": 0}] * 30 + [{"policy": 1}] * 11
    result = ql.train(bar(41), agents=agents, steps=10, gamma=0.5, runs=2, seed=0)
    crowded, lucky = result.best_response(0), result.best_response(40)
    assert crowded.exploitability.tolist() == [1, 1] and crowded.policy.tolist() == [[1], [1]]
    assert lucky.exploitability.tolist() == [0, 0] and not lucky.exact
    assert result.cross_play().sum(axis=2).tolist() == [[11, 11], [11, 11]]
    with pytest.raises(ValueError, match="agent="):
        result.best_response()


def within_three_errors(values, expected, error):
    spread = np.hypot(np.std(values) / len(values) ** 0.5, error)
    return abs(np.mean(values) - expected) < 3 * spread


@pytest.mark.slow
def test_the_published_games():
    demand = ql.train(example("stochastic_demand")["market"], ties="first", runs=200, seed=0)
    assert within_three_errors(demand.gain(), 0.695, 0.004)
    cournot = ql.train(COURNOT, **example("cournot")["settings"], runs=200, seed=0)
    assert within_three_errors(cournot.gain(), 0.7625, 0.004)
    settings = example("sequential_pricing")["settings"]
    profits = (
        ql.train(KLEIN, **settings, steps=500_000, runs=1000, seed=0).score().learned.mean(axis=1)
    )
    assert within_three_errors(profits, 0.1088, 0.0006)
    assert within_three_errors(profits > 0.1249, 0.241, 0.0135)
    costs = example("braess")["mean_costs"]
    assert within_three_errors(costs(0.01), 1.704, 0.003)
    assert within_three_errors(costs(0.05), 1.782, 0.002)


def hold_a_grudge(s, actions, rng):
    s.cheated[0], s.cheated[1] = max(s.cheated[0], actions[1]), max(s.cheated[1], actions[0])
    return (3 + 2 * actions - 3 * actions[::-1] - actions[0] * actions[1]), False


def grudges(**options):
    def reset(s, rng):
        s.cheated[:] = 0

    options |= {"players": 2, "simultaneous": True, "nash": 1, "monopoly": 3}
    return ql.Simulator(reset, hold_a_grudge, {}, 2, private={"cheated": range(2)}, **options)


def test_values_count_from_where_play_really_is():
    grim = {"policy": lambda s: s.cheated}
    best = ql.train(grudges(), agents=[{"policy": 0}, grim], steps=100).best_response()
    assert best.own_value == pytest.approx([60, 60]) and best.value == pytest.approx([60, 100])


def test_the_gain_is_per_step_in_a_game_with_episodes():
    options = {"agents": [{"policy": 1}] * 2, "steps": 100, "runs": 2}
    result, study = (
        ql.train(grudges(time_limit=10), **options),
        ql.sweep(grudges(time_limit=10), {}, **options),
    )
    assert result.score().learned.tolist() == [[10, 10]] * 2 and result.gain().tolist() == [0, 0]
    assert not study.per_run("gain").any() and not study.per_run("cross_gain").any()


def test_fixed_strategies_under_masks():
    game = sellers(3, [3, 2, 3], 0, None)
    with pytest.raises(ValueError, match="no allowed action"):
        ql.limit_play(game, [0, 0, 2])
    with pytest.raises(ValueError, match="from 0 to 1"):
        ql.limit_play(game, [0, 2, 0])
    result = ql.train(
        game,
        agents=[{"policy": 2}, {"policy": [0.5, 0.5]}, {"policy": 0}],
        steps=10**6,
        bins=1,
        seed=0,
    )
    assert result.score().learned == pytest.approx(result.curve.returns[:, 0], abs=0.005)
    uneven = ql.RepeatedGame(np.arange(12.0).reshape(3, 2, 2))
    assert ql.limit_play(uneven, [0, [0.5, 0.5]]).payoffs == pytest.approx([1, 2])
