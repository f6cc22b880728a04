import math
import multiprocessing
import random
import warnings
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np
import pytest
import scipy.stats
from gymnasium.utils.env_checker import check_env
from helpers import after_ctrl_c, assert_same_bits, assert_same_study, output_of, shop_model
from worlds import FLIGHTS, SHOP, WALKS, empty_shelves, trade

import qlearn_c as ql
from qlearn_c.compiling import distributions, program


@pytest.mark.slow
def test_the_shop_is_learned_with_defaults():
    result = ql.train(SHOP, runs=3, seed=0, tabulate=False)
    exact = ql.evaluate(shop_model(), result.policy)
    assert result.path == "compiled" and exact.min() > 0.99 * 13.792
    np.testing.assert_allclose(result.score().learned, exact, atol=0.1)
    assert result.act({"stock": 3}) == result.act(3) == result.act((3,)) == result.policy[0, 3]


def test_a_study_varies_a_parameter_without_compiling_again():
    options = {"steps": 5000, "runs": 3, "seed": 0}
    expected = [ql.train(SHOP, price=price, **options).q for price in (2, 7.5)]
    compiled = len(program._COMPILED)
    study = ql.sweep(SHOP, {"price": [2, 7.5]}, keep_tables=True, **options)
    assert_same_bits(study.tables, expected)
    assert len(program._COMPILED) == compiled
    assert study.estimate({"price": 2}).mean < 1 < study.estimate({"price": 7.5}).mean
    with pytest.raises(TypeError, match="did you mean 'price'"):
        ql.train(SHOP, prize=1)


def in_a_closure(bonus):
    def extra(stock):
        return bonus * (stock > 0)

    def step(s, action, rng):
        return trade(s, action, rng)[0] + extra(s.stock), False

    return ql.Simulator(
        lambda s, rng: None, step, {"stock": range(51)}, 21, parameters={"price": 5.0}
    )


@pytest.mark.slow
def test_a_simulator_runs_on_a_process_pool_and_on_dask():
    from distributed import Client

    shop, options = in_a_closure(3), {"steps": 2000, "runs": 3, "seed": 0}
    local = ql.sweep(shop, {"price": [4, 6]}, **options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same_study(ql.sweep(shop, {"price": [4, 6]}, executor=pool, **options), local)
    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        remote = ql.sweep(shop, {"price": [4, 6]}, executor=client.get_executor(), **options)
    assert_same_study(remote, local)


RARELY = 1


def rare_bonus(s, action, rng):
    return RARELY * (rng.random() < 1e-12), False


def test_a_saved_result_holds_no_code_and_refuses_a_changed_simulator(folder, monkeypatch):
    shop = ql.Simulator(empty_shelves, rare_bonus, {"stock": range(2)}, 1, tabulate=False)
    ql.train(shop, steps=10, checkpoint="kept")
    assert b"rare_bonus" not in (folder / "kept").read_bytes()
    with pytest.raises(ValueError, match="hand it in as env="):
        ql.load("kept").resume(steps=5)
    again = ql.Simulator(empty_shelves, rare_bonus, {"stock": range(2)}, 1)
    assert ql.load("kept").resume(steps=5, env=again).steps == 15

    monkeypatch.setitem(globals(), "RARELY", 2)
    with pytest.raises(ValueError, match="differs in its code"):
        ql.load("kept").resume(steps=5, env=shop)
    with pytest.raises(ValueError, match="differs from this call in problem"):
        ql.train(shop, steps=10, checkpoint="kept")
    with pytest.raises(ValueError, match="variables or actions"):
        ql.load("kept").resume(env=SHOP)


PAY = np.array([1.0])


def test_a_global_that_changes_is_not_left_stale(monkeypatch):
    paid = ql.Simulator(empty_shelves, lambda s, a, rng: (PAY[0], True), {"stock": range(1)}, 1)
    first = ql.train(paid, steps=1, alpha=1)
    monkeypatch.setitem(globals(), "PAY", np.array([5.0]))
    assert (ql.train(paid, steps=1, alpha=1).q[0, 0], first.resume(steps=1).q[0, 0]) == (5, 1)


TABLE = np.arange(3.0)


@numba.njit
def look_up(index):
    return TABLE[index]


def counting(s, rng):
    s.x = 0


def goes_wrong(s, action, rng):
    """After more steps than the uncompiled trial takes."""
    s.age += 1
    s.x = 2
    if s.age < 5000 or action != 1:
        return 0.0, False
    if s.fault == 0:
        raise ValueError("my own complaint")
    if s.fault == 1:
        return look_up(s.age), False
    if s.fault == 2:
        s.x = 3
    if s.fault == 3:
        s.level = math.nan
    if s.fault == 4:
        return math.nan, True
    if s.fault == 5:
        return 1 / (s.x - 2), False
    if s.fault == 6:
        s.counts[4] += 1
    if s.fault == 7:
        return 1.0 * rng.poisson(-1.0), False
    s.shut = s.fault == 8
    return 0.0, s.fault == 9


def resets_wrong(s, rng):
    s.x = 7 if s.age else 0


FAULTY = ql.Simulator(
    resets_wrong,
    goes_wrong,
    {"x": range(3)},
    2,
    hidden={"age": 0, "level": (0, 1), "counts": np.zeros(4, int), "shut": range(2)},
    parameters={"fault": 0},
    mask=lambda s: (not s.shut, not s.shut),
)


@pytest.mark.parametrize(
    ("fault", "cause"),
    list(
        enumerate(
            [
                "my own complaint",
                "IndexError",
                r"s\.x became 3, outside range\(0, 3\)",
                r"s\.level became nan",
                "the reward is nan",
                "ZeroDivisionError",
                "index 4 is out of bounds",
                "rng.poisson needs",
                "mask allows no action",
            ]
        )
    ),
)
def test_a_mistake_gives_its_cause_state_and_action(backend, fault, cause):
    with pytest.raises(ValueError, match=rf"with action 1 in the state x=2, age=\d+.*{cause}"):
        ql.train(FAULTY, fault=fault, runs=9, steps=10**12, epsilon=1, backend=backend)


def test_a_mistake_in_a_later_reset_or_in_a_study_is_told_too():
    with pytest.raises(ValueError, match=r"reset failed .* s\.x became 7") as failure:
        ql.train(FAULTY, fault=9, steps=10**6, epsilon=1)
    with pytest.raises(ValueError, match="reset failed"):
        failure.value.result.resume()
    with pytest.raises(ValueError, match="my own complaint"):
        ql.sweep(FAULTY, {}, runs=3, steps=10**6)
    with pytest.raises(ValueError, match=r"declare it as 0\.0"):
        ql.train(FAULTY, fault=0.5)


def halves_rarely(s, action, rng):
    if rng.random() < 1e-9:
        s.x = s.x / 2
    return 0, False


def edits_a_parameter_rarely(s, action, rng):
    if rng.random() < 1e-9:
        s.rate = 1.0
    return 0, False


def mistypes(s, action, rng):
    s.xx = 1
    return 0, False


def recurses(s, action, rng):
    return recurses(s, action, rng)


NAMES = {0: "left"}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda s, a, rng: (np.random.random(), False), "draw from its argument rng"),
        (lambda s, a, rng: (random.random(), False), "draw from its argument rng"),
        (lambda s, a, rng: (len(NAMES[0]), False), "Numba cannot compile.*NAMES.*test_simulators"),
        (lambda s, a, rng: 1.0, r"return \(reward, terminated\)"),
        (lambda s, a, rng: (False, 0.5), r"return \(reward, terminated\)"),
        (lambda s, a, rng: (rng.randint(3), False), "rng has no randint: it has random"),
        (lambda s, a: (0, False), r"def step\(s, action, rng\)"),
        (halves_rarely, r"s\.x is an integer, and a float is assigned"),
        (edits_a_parameter_rarely, r"s\.rate is a parameter"),
        (mistypes, "s has no xx, only x, rate"),
        (recurses, "calls itself"),
    ],
)
def test_code_that_would_go_wrong_is_refused_before_training(step, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ql.train(
            ql.Simulator(counting, step, {"x": range(3)}, 2, parameters={"rate": 0.5}), steps=1
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": {"x": 5}}, r"range\(n\) if it is an integer"),
        ({"state": {"x": range(0, 9, 2)}}, "step of 1"),
        ({"state": {"x": (1, 0)}}, "rise"),
        ({"state": {}}, "state is empty"),
        ({"state": {"my x": range(2)}}, "cannot follow"),
        ({"hidden": {"x": 0}}, "declared twice"),
        ({"parameters": {"rate": "high"}}, "must hold numbers"),
        ({"state": {"x": [range(3), 3]}}, "declare an array as a list of ranges"),
        ({"state": {"x": [[range(3)] * 2, [range(3)]]}}, "rows differ in length"),
        ({"actions": 0}, "actions"),
    ],
)
def test_a_bad_declaration_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ql.train(
            ql.Simulator(
                counting,
                lambda s, a, rng: (0, True),
                **{"state": {"x": range(3)}, "actions": 2} | options,
            )
        )


def test_a_wide_integer_range_can_be_tiled():
    def anywhere(s, rng):
        s.x = rng.integers(10**9)

    guess = ql.Simulator(
        anywhere, lambda s, a, rng: (a == (s.x > 6e8), True), {"x": range(10**9)}, 2
    )
    result = ql.train(guess, features=ql.Tiles(), steps=100_000, seed=0)
    assert [result.act(x) for x in (10**8, 55 * 10**7, 65 * 10**7)] == [0, 0, 1]


@pytest.mark.parametrize("simulator", [SHOP, WALKS["masked"][0], FLIGHTS["masked"][0]])
def test_to_gymnasium_gives_a_sound_environment(simulator):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*infinity")
        check_env(simulator.to_gymnasium())


def test_to_gymnasium_runs_plain_python_and_needs_no_numba():
    code = """
        import sys
        sys.modules["numba"] = None
        def step(s, action, rng):
            print(type(s.x).__name__, action)
            return 0, True
        walk = ql.Simulator(lambda s, rng: None, step, {"x": range(3)}, 2)
        env = walk.to_gymnasium()
        env.reset()
        env.step(1)
        print(ql.train(ql.envs.cart_pole(), steps=9).path)
        quiet = ql.Simulator(lambda s, rng: None, lambda s, a, rng: (0, True), {"x": range(3)}, 2)
        try:
            ql.train(quiet)
        except ImportError as error:
            print(str(error).split('"')[1])
    """
    assert output_of(code).split() == ["int", "1", "compiled", ".[simulator]"]


@pytest.mark.slow
def test_ctrl_c_stops_a_simulator_with_slow_steps():
    code = """
        def step(s, action, rng):
            s.age += 1
            for _ in range(100_000 * (s.age > 200)):
                rng.random()
            return rng.random(), False
        slow = ql.Simulator(lambda s, rng: None, step, {"x": range(1)}, 2, hidden={"age": 0})
        ql.train(slow, steps=1)
        print()
        try:
            ql.train(slow, steps=10**15, runs=64)
        except ql.Interrupted as stop:
            print(stop.result.finished)
    """
    assert after_ctrl_c(code) == "False\n"


WEIGHTS = np.array([0.2, 0, 0.8])


def draws(s, action, rng):
    k, x = s.which, 0.0
    x = rng.random() if k == 0 else rng.integers(-2, 5) if k == 1 else x
    x = rng.integers(3, endpoint=True) if k == 2 else rng.uniform(high=3) if k == 3 else x
    x = rng.normal(1, scale=2) if k == 4 else rng.exponential(3) if k == 5 else x
    x = rng.poisson(6) if k == 6 else rng.poisson(2500.5) if k == 7 else x
    x = rng.binomial(12, 0.7) if k == 8 else rng.binomial(100_000, 0.01) if k == 9 else x
    x = rng.gamma(0.3, 2) if k == 10 else rng.beta(2, 5) if k == 11 else x
    x = rng.geometric(0.1) if k == 12 else rng.choice(3, p=WEIGHTS) if k == 13 else x
    x = rng.choice((4, 5)) if k == 14 else rng.poisson(35) if k == 15 else x
    return x, True


DRAWS = ql.Simulator(counting, draws, {"x": range(1)}, 1, parameters={"which": 0})
STATS = scipy.stats
LAWS = [
    *(STATS.uniform(), STATS.randint(-2, 5), STATS.randint(0, 4), STATS.uniform(0, 3)),
    *(STATS.norm(1, 2), STATS.expon(0, 3), STATS.poisson(6), STATS.poisson(2500.5)),
    *(STATS.binom(12, 0.7), STATS.binom(100_000, 0.01), STATS.gamma(0.3, 0, 2), STATS.beta(2, 5)),
    *(STATS.geom(0.1), STATS.rv_discrete(values=([0, 2], [0.2, 0.8])), STATS.randint(4, 6)),
    STATS.poisson(35),
]


@pytest.mark.parametrize("which", range(len(LAWS)))
@pytest.mark.slow
def test_rng_draws_from_scipys_distributions_compiled_or_not(which):
    count = 200_000
    result = ql.train(DRAWS, which=which, episodes=count, bins=count, seed=0)
    drawn = np.sort(result.curve.returns)
    points = drawn[:: count // 200]
    found = np.searchsorted(drawn, points, side="right") / count
    assert np.abs(found - LAWS[which].cdf(points)).max() < 1.95 / count**0.5  # Kolmogorov's 0.1%

    first = ql.train(DRAWS, which=which, episodes=1, seed=0)
    record, code = first.internals.batch.arrays()["records"][0].copy(), DRAWS.problem().program
    plain = [np.float32(code.step(record, 0).reward) for _ in range(300)]
    assert plain == result.curve.returns[1:301].tolist()


def test_its_exp_and_log_are_as_good_as_libms():
    for x in np.linspace(-40, 0, 401):
        assert distributions.exp(x) == pytest.approx(math.exp(x), rel=2e-14)
    for x in np.geomspace(1e-300, 1e300, 401):
        assert distributions.log(x) == pytest.approx(math.log(x), rel=1e-15, abs=1e-15)


@pytest.mark.slow
def test_an_array_method_that_numpy_imports_on_first_use_works():
    code = """
        import numpy as np
        def step(s, action, rng):
            return s.cells.std() + s.cells.var(), s.cells.all() or s.cells.any()
        hidden = {"cells": np.ones(2)}
        env = ql.Simulator(lambda s, rng: None, step, {"x": range(1)}, 1, hidden=hidden)
        print(ql.train(env, steps=3).episodes)
    """
    assert output_of(code).split() == ["3"]
