"""A simulator's exact model, and training on it."""

import math
import pickle
import re
from collections import Counter

import numpy as np
import pytest
from classics import airline, lost_sales, secretary
from helpers import after_ctrl_c, assert_same_bits, assert_same_study, shop_model
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from worlds import SHOP, WALKS, empty_shelves, trade

import qlearn_c as ql
from qlearn_c.problems.simulators import tables, tabulated


def at_zero(s, rng):
    s.x = 0


def simulator(step, reset=at_zero, size=6, actions=2, **options):
    return ql.Simulator(reset, step, {"x": range(size)}, actions, **options)


def by_reward(mdp, state, action):
    found = Counter()
    for probability, _, reward, _ in mdp.transitions(state, action):
        found[reward] += probability
    return found


WEIGHTS, SIZES = np.array([0.2, 0.0, 0.5, 0.3]), np.array([7, 8, 9, 10])


def draw(s, kind, rng):
    value = 0
    if kind == 0:
        value = rng.integers(2, 5, endpoint=True)
    elif kind == 1:
        value = rng.choice(SIZES, p=WEIGHTS)
    elif kind == 2:
        value = rng.binomial(400, 0.3)
    elif kind == 3:
        value = rng.poisson(75.5)
    elif kind == 4:
        value = rng.geometric(0.05)
    elif kind == 5:
        value = rng.binomial(rng.poisson(4.0), 0.25)
    elif kind == 6:
        u = rng.random()
        value = 0 if u < 0.1 else 1 if 0.6 >= u else 2 if 1 - u > 0.15 else 3  # noqa: SIM300
    elif kind == 7:
        value = int(rng.uniform(-2, 2))
    elif kind == 8:
        value = math.floor(3 * rng.random()) + round(rng.random() / 0.5)
    elif kind == 9:
        while rng.random() < 0.8:
            value += 1
    else:
        value = rng.binomial(3, 1.0) + rng.binomial(3, 0.0) + rng.poisson(0.0) + rng.geometric(1.0)
        value += int(rng.normal(2.0, 0.0))
    return value, True


def pmf(distribution, shift=0):
    return {k + shift: distribution.pmf(k) for k in range(1000)}


@pytest.mark.parametrize(
    ("kind", "expected"),
    list(
        enumerate(
            [
                dict.fromkeys([2, 3, 4, 5], 0.25),
                {7: 0.2, 9: 0.5, 10: 0.3},
                pmf(stats.binom(400, 0.3)),
                pmf(stats.poisson(75.5)),
                pmf(stats.geom(0.05)),
                pmf(stats.poisson(1.0)),
                {0: 0.1, 1: 0.5, 2: 0.25, 3: 0.15},
                {-1: 0.25, 0: 0.5, 1: 0.25},
                {0: 1 / 12, 1: 3 / 12, 2: 4 / 12, 3: 3 / 12, 4: 1 / 12},
                pmf(stats.geom(0.2), -1),
                {6: 1},
            ]
        )
    ),
)
def test_every_discrete_draw_has_its_distribution(kind, expected):
    found = by_reward(ql.MDP.from_simulator(simulator(draw, size=1, actions=11)), 0, kind)
    for value in found.keys() | expected.keys():
        assert found[value] == pytest.approx(expected.get(value, 0), rel=1e-9, abs=2e-11)


def scatter(s, rng):
    s.x = rng.integers(s.starts)


def interpret(s, action, rng):
    """Runs the random program that its parameters hold for this state and action."""
    last, total = s.x, 0
    for k in range(3):
        kind, size = s.kinds[s.x, action, k], s.sizes[s.x, action, k]
        if kind == 0:
            last = rng.integers(1 + last % 4)
        elif kind == 1:
            last = rng.binomial(last % 5, size)
        elif kind == 2:
            last = rng.poisson(size * (1 + last % 3))
        elif kind == 3:
            last = rng.geometric(0.5 + size / 2)
        elif kind == 4:
            last = rng.choice(4, p=WEIGHTS)
        else:
            u = rng.random()
            last = last * (u < size) + (u > 0.5)
        total += last
    s.x = (s.x + total) % 5
    return last % 3 - 0.5 * action, total % 7 == 6


@pytest.mark.slow
@settings(max_examples=20, deadline=None)
@given(seed=st.integers(0, 10**6))
def test_a_random_simulators_model_agrees_with_its_own_samples(seed):
    random, count = np.random.default_rng(seed), 20_000
    program = {"kinds": random.integers(6, size=(5, 2, 3)), "sizes": random.random((5, 2, 3))}
    own = simulator(interpret, scatter, 5, parameters=program | {"starts": 1 + seed % 5})
    exact, sampled = (
        ql.MDP.from_simulator(own),
        ql.MDP.from_simulator(own, samples=count, seed=seed),
    )
    np.testing.assert_allclose(exact.start, sampled.start, atol=0.01)
    for state, action in np.argwhere(sampled.structure.usable).tolist():
        ours, theirs = (
            {(to["x"], *rest): p for p, to, *rest in mdp.transitions(state, action)}
            for mdp in (exact, sampled)
        )
        assert theirs.keys() <= ours.keys()
        for outcome, p in ours.items():
            low, high = stats.binom.interval(1 - 1e-9, count, min(p, 1))
            assert low <= round(count * theirs.get(outcome, 0)) <= high


def test_a_model_agrees_with_the_functions_run_uncompiled():
    program = {"kinds": np.arange(30).reshape(5, 2, 3) % 6, "sizes": np.full((5, 2, 3), 0.4)}
    own = simulator(interpret, scatter, 5, parameters=program | {"starts": 2}, time_limit=5)
    env, returns = own.to_gymnasium(), np.zeros(1500)
    for episode in range(len(returns)):
        (seen, _), over = env.reset(seed=episode), False
        while not over:
            seen, reward, *ends, _ = env.step(seen["x"] % 2)
            returns[episode], over = returns[episode] + reward, any(ends)
    exact = ql.evaluate(own, lambda seen: seen["x"] % 2)
    assert abs(returns.mean() - exact) < 4 * stats.sem(returns)


def test_the_shop_is_the_model_written_by_hand():
    ours, theirs = ql.solve(SHOP), ql.solve(shop_model())
    np.testing.assert_allclose(ours.q, theirs.q, rtol=1e-9)
    assert ql.solve(SHOP, average_reward=True).average_reward == pytest.approx(13.792, abs=5e-4)
    assert ours.act({"stock": 0}) == theirs.act(0) and "stock=50" not in repr(ours)
    dearer = ql.MDP.from_simulator(SHOP, parameters={"price": 7})
    assert by_reward(dearer, {"stock": 1}, 0)[7.0] == pytest.approx(1 - math.exp(-6))
    assert "at price 7" in repr(dearer)


@pytest.mark.slow
def test_published_optima():
    for lead, cost in ((2, 4.3953), (3, 4.5987), (4, 4.7285)):
        best = ql.solve(lost_sales(lead).simulator(), average_reward=True)
        assert best.average_reward == pytest.approx(-cost, abs=5e-5)
    assert ql.solve(airline().simulator(), 1).value == pytest.approx(10_859, abs=0.5)
    assert ql.solve(secretary().simulator(), 1).value == pytest.approx(0.37104, abs=5e-6)


def climb(s, action, rng):
    s.x += action
    s.total += action
    return 1.0 * action + s.fixed, False


def test_masks_limits_and_unreached_states_carry_over():
    options = {"hidden": {"total": 0, "fixed": 2}, "size": 9}
    masked = simulator(climb, mask=lambda s, a: s.x + a < 3, time_limit=4, **options)
    mdp = ql.MDP.from_simulator(masked)
    assert mdp.time_limit == 4 and mdp.mask[:3].tolist() == [[1, 1], [1, 1], [1, 0]]
    assert ql.solve(mdp, horizon=4).value == 10
    assert [row["state"] for row in ql.solve(mdp).rows()] == [{"x": 0}, {"x": 1}, {"x": 2}]
    with pytest.raises(ValueError, match="no episode of simulator acts in the state"):
        ql.solve(pickle.loads(pickle.dumps(mdp))).act({"x": 5})
    assert ql.train(masked, steps=100).values({"x": 2})[1] == -np.inf


def test_a_time_limit_may_be_all_that_bounds_a_variable():
    own = simulator(climb, size=4, time_limit=3, hidden={"total": 0, "fixed": 0})
    assert ql.train(own, steps=1000, seed=0).score() == (3, 3)
    with pytest.raises(ValueError, match=r"s\.x became 4"):
        ql.train(own, steps=1000, time_limit=5, seed=0)


def noisy(s, action, rng):
    return rng.normal(), False  # noisy


def pays_the_draw(s, action, rng):
    return rng.random(), False  # pays_the_draw


def seldom_noisy(s, action, rng):
    s.x = rng.integers(6)
    return rng.exponential() if s.x == 4 else 0.0, False  # seldom_noisy


def seldom_rooted(s, action, rng):
    s.x = rng.integers(6)
    return math.sqrt(rng.random()) if s.x == 4 else 0.0, False  # seldom_rooted


def races(s, action, rng):
    return 1.0 * (rng.random() < rng.random()), False  # races


def counts_unseen(s, action, rng):
    s.total += 1
    return 0.0, s.total > 4  # counts_unseen


@pytest.mark.parametrize(
    "step", [noisy, pays_the_draw, seldom_noisy, seldom_rooted, races, counts_unseen]
)
def test_what_prevents_an_exact_model_is_named_by_its_line(step):
    own = simulator(step, hidden={"total": 0})
    line = rf"line \d+ of test_enumeration.py \(`return .*# {step.__name__}`\)"
    with pytest.raises(ValueError, match=line + ".*samples="):
        ql.solve(own)
    if step in (noisy, counts_unseen):
        result = ql.train(own, steps=10)
        assert result.path == "compiled" and re.search(line, result.summary())


def wander(s, action, rng):
    s.x = rng.integers(6)
    return 0.0, rng.random() < 0.5


def leaves_it(s, rng):
    pass


def reads_it(s, rng):
    s.x = 0 if s.x != 5 else 1


@pytest.mark.parametrize("reset", [leaves_it, reads_it])
def test_a_reset_that_depends_on_the_last_episode_is_refused(reset):
    with pytest.raises(ValueError, match="lets the variable x carry over"):
        ql.MDP.from_simulator(simulator(wander, reset))


def floods(s, action, rng):
    return 1.0 * rng.integers(10**12 * action + 1), True


def test_other_refusals_name_their_cause():
    for call, cause in [
        (lambda: ql.solve(simulator(floods)), "in too many ways"),
        (lambda: ql.solve(simulator(floods, size=2**27)), "134,217,728 states"),
        (lambda: ql.solve(ql.Simulator(at_zero, floods, {"x": (0, 1)}, 2)), "x is continuous"),
        (lambda: ql.solve(WALKS["masked"][0]), "used as a continuous value"),
        (lambda: ql.MDP.from_simulator(SHOP, parameters={"cost": 1}), "unknown parameter"),
        (lambda: ql.MDP.from_simulator(SHOP, samples=0), "samples must be"),
        (lambda: ql.MDP.from_simulator(ql.envs.blackjack()), "takes a ql.Simulator"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            call()


def test_an_estimated_model_says_that_it_is_one():
    mdp = ql.MDP.from_simulator(simulator(noisy, hidden={"total": 0}), samples=4000, seed=1)
    rewards = [reward for _, _, reward, _ in mdp.transitions(0, 1)]
    assert stats.kstest(rewards, "norm").pvalue > 1e-3
    assert "estimate of the model, from 4,000 samples" in repr(ql.solve(mdp))
    assert "Hidden variables" in repr(ql.MDP.from_simulator(WALKS["masked"][0], samples=50))


def test_training_takes_the_table_and_keeps_the_rewards_distribution():
    own = simulator(draw, size=1, actions=11)
    result = ql.train(own, steps=1, alpha=1, epsilon=0, ties="first", runs=4000, seed=0)
    assert result.path == "tabulated" and "trained on its table" in result.summary()
    assert stats.chisquare(np.bincount(result.q[:, 0, 0].astype(int))[2:]).pvalue > 1e-3


def test_the_table_is_used_by_train_and_sweep_unless_it_is_turned_off(tmp_path):
    options = {"steps": 5000, "seed": 3, "alpha": 0.2, "epsilon": 0.3}
    result = ql.train(SHOP, price=7, **options)
    assert_same_bits(
        result.q, ql.train(ql.MDP.from_simulator(SHOP, parameters={"price": 7}), **options).q
    )
    assert ql.train(SHOP, steps=1).score().optimal == pytest.approx(13.792, abs=5e-4)
    study = ql.sweep(SHOP, {"price": [5.0, 7.0]}, runs=3, keep_tables=True, **options)
    assert_same_bits(study.tables[1, 0], result.q)
    assert study.per_run()[1, 0] == result.score().learned and len(study.mdp) == 2
    study.save(tmp_path / "study")
    assert_same_study(ql.load(tmp_path / "study"), study)

    plain = ql.Simulator(
        empty_shelves, trade, {"stock": range(51)}, 21, parameters={"price": 5.0}, tabulate=False
    )
    for off in (ql.train(plain, **options), ql.train(SHOP, tabulate=False, **options)):
        assert off.path == "compiled" and off.score().optimal is None
        assert "tabulate is False" in off.summary()


@pytest.mark.parametrize("begun", [True, False])
def test_a_checkpoint_goes_on_as_it_began(tmp_path, begun):
    options = {"steps": 50_000, "seed": 1, "price": 6.0}
    kept = options | {"checkpoint": tmp_path / "kept"}
    assert not ql.train(SHOP, tabulate=begun, callback=lambda _: True, **kept).finished
    whole = ql.train(SHOP, tabulate=begun, **options)
    assert_same_bits(ql.load(tmp_path / "kept").resume(env=SHOP).q, whole.q)
    assert_same_bits(ql.train(SHOP, **kept).q, whole.q)


def test_past_the_limits_it_trains_on_the_functions_and_still_solves(monkeypatch):
    monkeypatch.setattr(tabulated, "_MOST_OUTCOMES", 40_000)
    assert "outcomes in all" in repr(ql.sweep(SHOP, {"price": [5.0, 7.0]}, runs=1, steps=10))
    monkeypatch.setattr(tables, "SMALL", tables.SMALL._replace(outcomes=1000))
    assert "over 1,000 outcomes" in ql.train(SHOP, steps=10).summary()
    best = ql.solve(SHOP)
    np.testing.assert_allclose(best.q, ql.solve(shop_model()).q, rtol=1e-9)
    assert "mean of the rewards" in repr(best) and "mean of" not in repr(
        ql.MDP.from_simulator(SHOP)
    )


@pytest.mark.slow
@pytest.mark.parametrize("work", ["s.x = rng.poisson(1e6) % 5000", "while s.x >= 0: s.x = 1"])
def test_ctrl_c_stops_an_enumeration(work):
    code = f"""
        def reset(s, rng):
            s.x = rng.integers(1000)
        def step(s, action, rng):
            if s.x == 999:
                {work}
            return 1.0 * rng.poisson(1e6), False
        own = ql.Simulator(reset, step, {{"x": range(5000)}}, 200)
        own.problem().code.addresses(True)
        print()
        try:
            ql.solve(own)
        except KeyboardInterrupt:
            print("stopped")
    """.replace(
        "return 1.0 * rng.poisson(1e6)",
        "return 0.0" if "while" in work else "return 0.0 * rng.poisson(1e6)",
    )
    assert after_ctrl_c(code) == "stopped\n"
