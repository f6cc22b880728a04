"""In games too, every backend gives the pure-Python learners' bits."""

import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ALGORITHMS, assert_same_bits, assert_same_result
from reference.games import Repeated, Turns

import qlearn_c as ql

COMMON = {"alpha": 0.3, "gamma": 0.9, "epsilon": 0.25}


def random_payoffs(*counts):
    return np.random.default_rng(sum(counts)).integers(-8, 9, (*counts, len(counts))) / 4


def on_all_backends(problem, **options):
    first, *others = (
        ql.train(problem, runs=35, seed=4, backend=backend, **options) for backend in ql.backends()
    )
    for other in others:
        assert_same_result(first, other)
    return first


def check(counts, memory, agents, steps=300, until_stable=None, restart_after=None):
    payoffs, whole = random_payoffs(*counts), {"restart_after": restart_after}
    options = {"steps": steps, "until_stable": until_stable, "bins": 1, **whole, **COMMON}
    result = on_all_backends(ql.RepeatedGame(payoffs, memory), agents=agents, **options)
    plain = [COMMON | own for own in agents]
    for own in plain:
        own |= {"power": 1} if own["alpha"] == ql.visits(1) else {}
    for run in (0, 13, 34):
        game = Repeated(payoffs, memory, plain, 4, run, **whole).train(steps, until_stable or steps)
        for k, agent in enumerate(game.agents):
            assert_same_bits(result.q[run, k, :, : counts[k]], agent.q)
            assert (result.q[run, k, :, counts[k] :] == -np.inf).all()
        assert result.steps[run] == game.steps
        assert result.curve.returns[run, :, 0] == pytest.approx(game.totals / game.steps)
        if not any(own.keys() & {"lam", "planning_steps"} for own in agents):
            assert result.stable_since[run] == game.since
    return result


@pytest.mark.parametrize("ties", ["random", "first"])
@pytest.mark.parametrize("start", [{}, {"initial_q": 0}])
@pytest.mark.parametrize(
    ("counts", "memory"),
    [((2, 2), 0), ((3, 3), 1), ((2, 2), 3), ((15, 15), 1), ((2, 2, 2), 1), ((2, 5, 3), 1)],
)
def test_q_learners(counts, memory, ties, start):
    check(counts, memory, [{"ties": ties, **start}] * len(counts))


@pytest.mark.parametrize("first", ALGORITHMS)
@pytest.mark.parametrize("second", ALGORITHMS)
def test_each_agent_has_its_own_algorithm(first, second):
    agents = [{"algorithm": name, **ALGORITHMS[name]} for name in (first, second)]
    agents[1] |= {"alpha": 0.1, "gamma": 0.5}
    check((3, 4), 1, agents, restart_after=40)


def test_each_agent_has_its_own_kind_of_exploration_and_step_size():
    check((3, 3), 1, [{"epsilon": None, "temperature": 0.5}, {"alpha": ql.visits(1)}])


@pytest.mark.parametrize("memory", [0, 1, 2])
@pytest.mark.parametrize("counts", [(3, 3), (2, 3)])
@pytest.mark.parametrize("own", [{}, {"algorithm": "expected_sarsa"}, {"alpha": 1e-4}])
def test_counterfactual_updates(counts, memory, own):
    check(counts, memory, [{"counterfactual": True, **own}, {}])
    check(counts, memory, [{"counterfactual": True, **own}] * 2)


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "double_q"])
def test_each_run_stops_once_it_is_stable(algorithm):
    result = check((3, 3), 1, [{"algorithm": algorithm}, {}], steps=400, until_stable=45)
    assert 0 < result.stable.sum() < 35 and result.finished
    assert (result.steps[~result.stable] == 400).all()
    assert (result.steps - result.stable_since)[result.stable].tolist() == [
        45
    ] * result.stable.sum()


def deal(s, rng):
    s.x = 3 + rng.integers(6)
    if rng.random() < 0.3:
        s.player = 1


def take(s, action, rng):
    """A player may get to move again, and the third seldom moves."""
    s.x -= action
    mover, s.player = s.player, rng.integers(2) if rng.random() < 0.9 else 2
    return (0.25 * action, 1 if mover else -1, rng.random()), s.x == 0


def within_the_heap(s, action):
    return action <= s.x


HEAP = ql.Simulator(deal, take, {"x": range(9)}, 3, mask=within_the_heap, players=3, time_limit=7)
PLAIN_HEAP = SimpleNamespace(reset=deal, step=take, states=9, actions=3, time_limit=7)
PLAIN_HEAP.see, PLAIN_HEAP.mask = lambda s, k: s.x, lambda s, k, action: action <= s.x


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_players_take_turns(algorithm):
    agents = [
        {"algorithm": algorithm, **ALGORITHMS[algorithm]},
        {"alpha": 0.5},
        {"algorithm": "sarsa"},
    ]
    result = on_all_backends(HEAP, agents=agents, steps=500, bins=1, **COMMON)
    assert (result.truncations > 0).all() and (result.truncations < result.episodes).all()
    for run in (0, 34):
        game = Turns(PLAIN_HEAP, [COMMON | own for own in agents], 4, run).train(500)
        assert_same_bits(result.q[run], [agent.q for agent in game.agents])
        assert result.episodes[run] == len(game.returns)
        assert result.curve.returns[run, :, 0] == pytest.approx(np.mean(game.returns, axis=0))


def test_binning_gives_the_table_of_the_same_turns():
    options = {"steps": 500, "seed": 0, **COMMON}
    assert_same_bits(
        ql.train(HEAP, features=ql.Tiles(1, 9), **options).q, ql.train(HEAP, **options).q
    )


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (ql.envs.logit_pricing(prices=4), {"until_stable": 60}),
        (ql.RepeatedGame(random_payoffs(2, 3), 2), {"agents": [{"policy": [0.5, 0.5]}, {}]}),
        (ql.envs.first_price_auction(3, 4), {"counterfactual": True}),
        (
            ql.envs.prisoners_dilemma(),
            {"agents": [{"algorithm": "dyna_q"}, {"algorithm": "sarsa_lambda"}]},
        ),
        (HEAP, {"agents": [{"algorithm": "sarsa"}, {"policy": 1}, {}], "until_stable": 50}),
        (HEAP, {"algorithm": "q_lambda", "features": ql.Tiles(4, 3)}),
    ],
)
def test_a_game_resumes_exactly(folder, problem, options):
    options = {"runs": 11, "seed": 1, **COMMON, **options}
    whole = ql.train(problem, steps=700, **options)
    ql.train(problem, steps=700, callback=lambda r: r.steps.max() > 100, **options).save("part.npz")
    part = ql.load("part.npz")
    assert not part.finished and part.settings == whole.settings
    for each in (pickle.loads(pickle.dumps(part)), copy.copy(part), part):
        assert_same_result(each.resume(env=problem, threads=2), whole)
    again = ql.train(problem, runs=11, seed=1, **whole.settings.options())
    assert_same_result(again, whole)
    longer = ql.train(problem, steps=300, **options).resume(steps=400)
    assert_same_bits(longer.q[~whole.stable], whole.q[~whole.stable])


def test_lanes_that_finish_on_a_restart_idle_within_the_tables():
    check((15, 15), 1, [{}, {}], steps=40, restart_after=20)
