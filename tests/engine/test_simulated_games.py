"""Simulated games give the reference's bits, on their functions and on their tables."""

import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ALGORITHMS, assert_same_bits, assert_same_result, example
from markets import KUHN, PLAIN_KUHN, bar, minority, nothing, plain_sellers, sellers, with_table
from reference.games import Together, Turns

import qlearn_c as ql

COMMON = {"alpha": 0.3, "gamma": 0.9, "epsilon": 0.25}


def check(kind, game, plain, agents, steps=300, runs=35, **options):
    options |= {"agents": agents, "steps": steps, "bins": 1, "runs": runs, "seed": 4, **COMMON}
    result, *others = (ql.train(game, backend=each, **options) for each in ql.backends())
    for other in others:
        assert_same_result(result, other)
    for run in (0, runs - 1):
        own = [
            COMMON | each | ({"power": 1} if each.get("alpha") == ql.visits(1) else {})
            for each in agents
        ]
        found = kind(with_table(plain, result), own, 4, run).train(steps)
        expected = [agent.q for agent in found.agents]
        assert_same_bits(np.where(result.q[run] == -np.inf, 0, result.q[run]), expected)
        assert result.episodes[run] == len(found.returns)
        if found.returns:
            assert result.curve.returns[run, :, 0] == pytest.approx(np.mean(found.returns, axis=0))
    return result


@pytest.mark.parametrize("tabulate", [True, False])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_players_move_at_once(algorithm, tabulate):
    agents = [
        {"algorithm": algorithm, **ALGORITHMS[algorithm]},
        {"alpha": 0.5},
        {"algorithm": "sarsa"},
    ]
    game, plain = sellers(3, [3, 2, 3]), plain_sellers([3, 2, 3])
    result = check(Together, game, plain, agents, tabulate=tabulate)
    assert result.path == ("tabulated game" if tabulate else "compiled")
    assert (result.truncations > 0).all() and (result.truncations < result.episodes).any()


@pytest.mark.parametrize("runs", [1, 5])
def test_a_crowd_of_several_teams(runs):
    kinds = [
        {},
        {"algorithm": "double_q"},
        {"alpha": ql.visits(1)},
        {"epsilon": None, "temperature": 0.5},
    ]
    agents = [kinds[k % 7 % 4] | {"gamma": 0.5 + k / 100} for k in range(41)]
    check(Together, sellers(41), plain_sellers([3] * 41), agents, 60, runs)


def test_a_crowd_without_a_state():
    plain = SimpleNamespace(reset=nothing, step=minority, states=1, actions=2, time_limit=None)
    plain.see, plain.mask = lambda *_: 0, lambda *_: True
    check(Together, bar(41), plain, [{}] * 41, 60, 7)
    check(Together, bar(3), plain, [{"initial_q": 0}] * 3)


@pytest.mark.parametrize("tabulate", [True, False])
@pytest.mark.parametrize("discount", ["move", "step"])
@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "expected_sarsa", "double_q"])
def test_turns_with_private_cards(algorithm, discount, tabulate):
    agents = [{"algorithm": algorithm, "discount": discount}, {"discount": "step", "ties": "first"}]
    result = check(Turns, KUHN, PLAIN_KUHN, agents, tabulate=tabulate)
    if tabulate and algorithm == "q_learning":
        assert ql.train(KUHN, steps=10, runs=35).backend == next(
            b for b in ql.backends()[::-1] if b != "avx512"
        )
    assert result.settings.agents[1].discount == "step"


def test_kleins_game():
    klein = example("sequential_pricing")
    plain = SimpleNamespace(states=7, actions=7, time_limit=None)
    check(Turns, klein["market"], plain, [{"discount": "step"}, {"ties": "first"}])


def test_binning_gives_the_crowds_own_table():
    options = {"steps": 300, "seed": 0, "runs": 3, **COMMON}
    binned = ql.train(sellers(41), features=ql.Tiles(1, [2, 3]), **options)
    assert_same_bits(binned.q, ql.train(sellers(41), **options).q)


MIXED = [{"algorithm": "dyna_q"}, {"policy": [0.5, 0.25, 0.25]}, {"algorithm": "monte_carlo"}]


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (sellers(3, [3, 2, 3]), {"agents": [MIXED[0], {"policy": 0}, MIXED[2]]}),
        (sellers(3, [3, 2, 3], 0, None), {"until_stable": 40}),
        (sellers(3, [3, 2, 3]), {"until_stable": 40, "tabulate": False, "record": ["q", "visits"]}),
        (sellers(41), {"agents": (MIXED * 14)[:41]}),
        (sellers(41), {"features": ql.Tiles(4, 2), "algorithm": "sarsa_lambda"}),
        (KUHN, {"discount": "step"}),
        (KUHN, {"discount": "step", "tabulate": False}),
    ],
)
def test_it_resumes_exactly(folder, game, options):
    options = {"runs": 11, "seed": 1, **COMMON, **options}
    whole = ql.train(game, steps=400, **options)
    ql.train(game, steps=400, callback=lambda r: r.steps.max() > 30, **options).save("part.npz")
    part = ql.load("part.npz")
    assert not part.finished and part.settings == whole.settings
    for each in (pickle.loads(pickle.dumps(part)), copy.copy(part), part):
        assert_same_result(each.resume(env=game, threads=2), whole)
    longer = ql.train(game, steps=150, **options).resume(steps=250)
    assert_same_bits(longer.q[~whole.stable], whole.q[~whole.stable])
    assert_same_bits(ql.train(game, steps=400, **options | {"runs": 2}).q, whole.q[:2])


def test_a_crowd_stops_once_all_are_stable():
    result = ql.train(bar(41), until_stable=30, steps=5000, epsilon=ql.decay(0.02), runs=9, seed=0)
    assert result.stable.all() and (result.steps - result.stable_since == 30).all()
    assert len(set(result.steps)) > 1


def test_ten_thousand_players():
    result = ql.train(bar(10_000), steps=50, runs=2, seed=0)
    assert result.q.shape == (2, 10_000, 1, 2) and result.curve.returns.shape == (2, 10_000, 20)
    ones = result.last_actions.sum(axis=1)
    assert result.score().learned.sum(axis=1) == pytest.approx(
        np.where(ones == 5000, 5000, np.minimum(ones, 10_000 - ones))
    )
    assert len(repr(result)) + len(repr(result.settings)) < 1500
