"""Compiled code gives what Python gives, or fails. It never gives another answer."""

import inspect
import math
import os
import random
import re
import types
import typing

import numba
import numpy as np
import pytest
import scipy.stats
from helpers import after_ctrl_c, output_of

import qlearn_c as ql
from qlearn_c._support.native import ffi, lib, pointer
from qlearn_c.compiling import distributions

INTEGERS = [
    *("{i} + {i}", "{i} - {i}", "{i} * {i}", "{i} // {i}", "{i} % {i}", "{i} ** s.j", "{i} << s.j"),
    *(
        "{i} >> s.j",
        "{i} & {i}",
        "{i} & 255",
        "{i} ^ {i}",
        "-{i}",
        "abs({i})",
        "min({i}, {i})",
        "int({r})",
    ),
    *("round({r})", "math.floor({r})", "{i} if {r} < {i} else {i}", "({i} < {i}) + ({r} > 0)"),
    *("ROW[s.j + {i}]", "rng.integers(1, 7)", "rng.poisson(3)"),
]
REALS = [
    *("{r} + {i}", "{r} * {r}", "{i} / {i}", "{r} // {i}", "{r} % {i}", "2 ** -s.j", "s.j ** -2"),
    *("abs({r}) ** 0.5", "{r} ** 0.5", "math.sqrt({r})", "math.acos({r})", "max({r}, {r})"),
    *("rng.random()", "rng.normal(0, 2)", "rng.uniform(-3, 3)", "float({i})"),
]
ROW = (5, -2, 7)


def expression(chance, kind, depth):
    if depth == 0:
        return chance.choice({"i": ["s.i", "s.j", "3", "-7"], "r": ["s.r", "0.75"]}[kind])
    text = chance.choice({"i": INTEGERS, "r": REALS}[kind])
    while (at := text.find("{")) >= 0:
        inner = expression(chance, text[at + 1], chance.randrange(depth))
        text = f"{text[:at]}({inner}){text[at + 3 :]}"
    return text


def compiled_reward(program, record):
    """Returns the reward of one compiled step, or None if that fails."""
    reward, following = ffi.new("float *"), ffi.new("uint32_t *")
    advance = ffi.cast("ql_advance *", program.address())
    advance(1, 0, [pointer("uint64_t", record)], [0], reward, following, ffi.NULL)
    return None if record[lib.QL_FAILURE] else reward[0]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in range(1, 6))]
)
def test_random_simulators_agree_compiled_and_uncompiled(seed):
    chance = random.Random(seed)
    texts = [expression(chance, chance.choice("ir"), 3) for _ in range(25)]
    branches = "".join(
        f"    if s.which == {k}:\n        return 1.0 * ({text}), True\n"
        for k, text in enumerate(texts)
    )
    scope = {"math": math, "ROW": ROW}
    exec(f"def step(s, action, rng):\n{branches}    return 0.0, True", scope)
    parameters = {"which": -1, "i": 0, "j": 0, "r": 0.0}
    simulator = ql.Simulator(
        lambda s, rng: None, scope["step"], {"x": range(1)}, 1, parameters=parameters
    )
    program, agreed = simulator.problem().program, 0
    for trial in range(1500):
        small = trial % 3 > 0
        values = {
            "which": trial % len(texts),
            "i": chance.randint(-9, 9) if small else chance.choice([-(2**62), 10**15, 3**30, 1]),
            "j": chance.randint(0, 2) if small else chance.choice([-3, -1, 0, 5, 40, 64, 70]),
            "r": chance.choice([-2.5, -0.3, 0.0, 0.5, 1.5] if small else [-1e19, 1e-3, 2e18]),
        }
        record = program.record(values)
        record[lib.QL_GENERATOR] = trial
        found, case = compiled_reward(program, record.copy()), (texts[values["which"]], values)
        try:
            expected = program.step(record, 0).reward
        except (ArithmeticError, IndexError, TypeError, ValueError):
            assert found is None, case
            continue
        if found is not None or small:  # only an integer beyond the compiled range may fail
            assert found == pytest.approx(expected, rel=1e-6, abs=1e-30), case
            agreed += 1
    assert agreed > 500


def one_step(step, **options):
    return ql.Simulator(lambda s, rng: None, step, {"x": range(1)}, 1, **options)


def reward_of(step):
    return float(ql.train(one_step(step), steps=1, alpha=1, seed=0).q[0, 0])


def test_ordinary_arithmetic_gives_pythons_answer():
    def hashed(s, a, rng):
        h = s.x + 12345
        for _ in range(5):
            h = h * 6364136223846793005 + 1442695040888963407
        return (h & 1023) + (h * h) % 2**12 + 2 ** -(s.x + 1), True

    assert reward_of(hashed) == hashed(types.SimpleNamespace(x=0), 0, None)[0]


def sometimes_unassigned(s, a, rng):
    if rng.random() > 1e-4:
        reward = 1.0
    return reward, True


PRICES = np.ones(3)
helpers = types.ModuleType("helpers")
helpers.at = numba.njit(lambda array, index: array[index])


def rarely(rng):
    return int(rng.random() < 1e-4)


def in_an_inner_function(s, a, rng):
    return sorted([0, 1, 10**12 * rarely(rng)], key=lambda k: PRICES[k])[0], True


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (sometimes_unassigned, "UnboundLocalError"),
        (lambda s, a, rng: (1.0 * 2 ** (s.x - rarely(rng)), True), "negative power"),
        (lambda s, a, rng: (1.0 * 10 ** (19 * rarely(rng)), True), "more than 64 bits"),
        (lambda s, a, rng: (math.sqrt(-rarely(rng)) > 0, True), "ValueError"),
        (lambda s, a, rng: (helpers.at(PRICES, 10**12 * rarely(rng)), True), "IndexError"),
        (lambda s, a, rng: (PRICES[np.array([10**12 * rarely(rng)])].sum(), True), "IndexError"),
        (in_an_inner_function, "IndexError"),
    ],
)
@pytest.mark.slow
def test_a_rare_difference_is_an_error_that_names_its_cause(step, cause):
    with pytest.raises(ValueError, match=cause):
        ql.train(one_step(step), steps=10**6, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("switch", [{"NUMBA_BOUNDSCHECK": "0"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_no_switch_of_numbas_turns_the_checks_off(switch):
    code = """
        import numpy as np
        prices = np.ones(3)
        step = lambda s, a, rng: (prices[5 * (rng.random() < 1e-5)], True)
        try:
            ql.train(ql.Simulator(lambda s, rng: None, step, {"x": range(1)}, 1), seed=0)
        except ValueError as error:
            print(error)
    """
    assert "index 5 is out of bounds" in output_of(code, env=os.environ | switch)


@pytest.mark.parametrize("name", distributions._UNCOMPILED)
def test_each_method_of_rng_has_numpys_arguments(name):
    theirs = getattr(np.random.Generator, name).__doc__.strip().partition(")")[0].partition("(")[2]
    ours = inspect.signature(getattr(distributions.Generator, name)).parameters
    expected = [each.partition("=") for each in theirs.split(", ")]
    assert list(ours)[1:] == [each[0] for each in expected]
    for argument, _, default in expected:
        if argument not in ("dtype", "axis"):
            assert ours[argument].default == (eval(default) if default else inspect.Parameter.empty)


@pytest.mark.parametrize(
    "step",
    [
        lambda s, a, rng: (rng.integers(0, 4, 1), True),
        lambda s, a, rng: (rng.choice(2, (0.5, 0.5)), True),
        lambda s, a, rng: (rng.integers(0, 4, 1) if rng.random() < 1e-9 else 0, True),
        lambda s, a, rng: (rng.normal(size=1) if rng.random() < 1e-9 else 0, True),
    ],
)
def test_numpys_size_is_refused_in_its_place(step):
    with pytest.raises((TypeError, ValueError), match=r"draws one number a call.*size"):
        reward_of(step)


@pytest.mark.parametrize(("a", "b"), [(1e-12, 3e-12), (1e-320, 1e-320), (4e-5, 2e-5), (1e-9, 2)])
def test_beta_with_tiny_shapes_follows_its_law(a, b):
    tiny = one_step(lambda s, _, rng: (rng.beta(s.a, s.b), True), parameters={"a": 1.0, "b": 1.0})
    drawn = ql.train(tiny, a=a, b=b, episodes=10**6, bins=10**6, seed=0).curve.returns
    assert drawn.mean() == pytest.approx(a / (a + b), abs=2e-3)
    if a > 1e-5:
        between = np.diff(scipy.stats.beta(a, b).cdf([1e-7, 1 - 1e-7]))[0]
        assert ((drawn > 1e-7) & (drawn < 1 - 1e-7)).mean() == pytest.approx(between, rel=0.2)


ENDLESS = """
    def spin(rng):
        while rng.random() < 2:
            pass
    def reset(s, rng):
        if s.in_reset:
            spin(rng)
    def step(s, action, rng):
        s.age += 1
        if s.age > 30_000:
            spin(rng)
        return 1.0, False
    def update(q, t, rng):
        spin(rng)
    world = ql.Simulator(
        reset, step, {"x": range(1)}, 2, hidden={"age": 0}, parameters={"in_reset": 0}
    )
    ql.train(world, steps=1), ql.Agent(1, 1, rule := ql.Rule(update))
    print()
    try:
        %s
    except KeyboardInterrupt as stop:
        print(stop)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ql.train(world, runs=500, threads=1)", "in the state x=0, age=30000.*never ends"),
        ("ql.train(world, runs=500, threads=2)", "never ends"),
        ("ql.train(world, runs=500, in_reset=1)", "reset failed.*never ends"),
        ("ql.sweep(world, {'alpha': [0.1, 0.2, 0.3]}, threads=2)", "the work so far"),
        ("ql.sweep(world, {}, threads=4)", "the work so far"),
        ("ql.train(ql.Game(), rule, runs=50)", "update failed.*never ends"),
        ("ql.Agent(1, 1, rule).update(0, 0, 0, 0, True)", "update failed.*never ends"),
    ],
)
def test_ctrl_c_ends_a_call_that_never_returns(call, message):
    assert re.search(message, after_ctrl_c(ENDLESS % call))


@pytest.mark.slow
def test_the_checkpoint_from_before_such_a_call_stays_whole(folder):
    options = "steps=10**5, bins=5, alpha=0.5, seed=0, checkpoint='kept', checkpoint_seconds=0"
    call = f"ql.train(world, {options}, callback=lambda _: __import__('time').sleep(0.1))"
    assert "kept is as it was last saved" in after_ctrl_c(ENDLESS % call, wait=2)
    kept = ql.load("kept")
    assert 0 < kept.steps <= 30_000 and kept.episodes == 0 and not kept.internals.failed
    assert kept.q.max() == pytest.approx(100, abs=0.01)  # 1 / (1 - γ), with no false ending


IMAGE, LEVELS, ROUTES = np.array([[5, 9]], np.uint8), [1, 2], [(1, 2), (3, 4)]


class Costs(typing.NamedTuple):
    fixed: float = 1.0
    each: float = 2.0


@numba.njit("int64(int64, int64)")
def total(first, second):
    return first + second


def log_or_floor(s, a, rng):
    try:
        return math.log(s.x), True
    except Exception:
        return -50.0, True


@pytest.mark.parametrize(
    ("step", "reward"),
    [
        (lambda s, a, rng: (int(IMAGE[0, 0]) - int(IMAGE[0, 1]), True), -4),
        (lambda s, a, rng: (total(3, second=2), True), 5),
        (lambda s, a, rng: (ROUTES[1][0] * LEVELS[1] + LEVELS[0], True), 7),
        (log_or_floor, -50),
    ],
)
def test_small_integers_keywords_and_handlers_behave_as_in_python(step, reward):
    assert reward_of(step) == reward


def overflows_in_a_try(s, a, rng):
    power = 3 + s.x
    try:
        for _ in range(50):
            power *= 3
    except Exception:
        pass
    return float(power), True


def masked_to_64_bits(s, a, rng):
    return (((s.x - 3) * 1099511628211) & 0xFFFFFFFFFFFFFFFF) % 1000, True


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (overflows_in_a_try, "64 bits"),
        (masked_to_64_bits, "64 bits"),
        (lambda s, a, rng: (max(math.log(1 - rarely(rng)), -50.0), True), "ValueError"),
        (lambda s, a, rng: (sum(LEVELS[1:] + LEVELS[:1]), True), "cannot join"),
        (lambda s, a, rng: (max(ROUTES[0] + ROUTES[1]), True), "cannot join"),
        (lambda s, a, rng: (len(LEVELS * (s.x + 3)), True), "cannot join or repeat"),
        (lambda s, a, rng: (Costs(each=5.0).fixed, True), "every field of Costs"),
    ],
)
def test_what_would_differ_from_python_is_refused(step, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ql.train(one_step(step), steps=10**6, seed=0)


ROWS = np.array([[1.0, 5.0, -2.0], [1.0, np.nan, 7.0], [-np.inf, -3.0, -np.inf]])


def extremes(s, a, rng):
    row = ROWS[a]
    most, least = row.max(), np.min(row[::-1])
    unordered = 100 * (most != most) + 200 * (least != least)
    return unordered if unordered else most + max(least, -50) + ROWS[::2].max(), True


def test_the_extremes_of_a_row_are_numpys():
    rows = ql.Simulator(lambda s, rng: None, extremes, {"x": range(1)}, 3)
    result = ql.train(rows, steps=99, alpha=1, epsilon=1, tabulate=False, seed=0)
    assert result.q[0].tolist() == [5 - 2 + 5, 300, -3 - 50 + 5]
