"""Whatever is edited in a simulator or a rule, the next call runs the new code."""

import multiprocessing
import pickle
import random
import sys
import types
from concurrent.futures import ProcessPoolExecutor

import numba
import numpy as np
import pytest

import qlearn_c as ql
from qlearn_c.compiling import program

HEAD = """
import collections, enum, math, numba, numpy as np
def margin(income=0.0, cost=0.0):
    return income - cost
"""
# Each has definitions and a term of the reward, in which {} is one of two texts.
EDITS = {
    "a literal": ("", "{}", "2.0", "3.0"),
    "the sign of a zero": ("", "math.copysign(1.0, {})", "0.0", "-0.0"),
    "an operator": ("", "7.0 {} s.x", "+", "*"),
    "a keyword": ("", "margin({}=5.0)", "income", "cost"),
    "the order of arguments": ("def gap({}):\n    return u - v", "gap(1, 4)", "u, v", "v, u"),
    "a default": ("def fee(x={}):\n    return x", "fee()", "2", "3"),
    "a slice": ("ROW = np.arange(9.0)", "ROW[{}].sum()", "1:3", "1:4"),
    "an array's item": ("ITEMS = np.zeros(3); ITEMS[1] = {}", "ITEMS[1]", "4", "5"),
    "an array's shape": ("GRID = np.arange(6).reshape({})", "GRID[1, 0]", "2, 3", "3, 2"),
    "a list": ("LISTED = [1, {}]", "LISTED[1]", "4", "5"),
    "a nested tuple": ("NESTED = ((1, 2), (3, {}))", "NESTED[1][1]", "4", "5"),
    "a NumPy number": ("SMALL = np.float32({})", "SMALL", "4", "5"),
    "an enum's member": (
        "Plan = enum.Enum('Plan', 'BASIC PLUS'); plan = Plan.{}",
        "(3.0 if plan == Plan.PLUS else 2.0)",
        *("BASIC", "PLUS"),
    ),
    "an enum's value": ("Size = enum.IntEnum('Size', dict(BIG={}))", "Size.BIG.value", "4", "5"),
    "a named tuple's fields": (
        "costs = collections.namedtuple('Costs', '{}')(1, 6)",
        "costs.fixed",
        *("fixed unit", "unit fixed"),
    ),
    "a library's function": ("from math import {} as cut", "cut(2.5)", "floor", "ceil"),
    "a closure": ("scaled = (lambda k: lambda x: k * x)({})", "scaled(2.0)", "4", "5"),
    "an inner function": ("", "(lambda x: x + {})(1)", "4", "5"),
    "a jitted helper": ("jitted = numba.njit(lambda x: {} * x)", "jitted(1.0)", "4", "5"),
    "a signature": ("cast = numba.njit('{}(f8)')(lambda x: x / 2)", "cast(5.0)", "i8", "f8"),
    "a ufunc": ("ufunc = numba.vectorize(lambda x: {} * x)", "ufunc(1.0)", "4", "5"),
    "a module's number": ("config.PRICE = {}", "config.PRICE", "4", "5"),
    "a module's list": ("config.FEES = [1, {}]", "config.FEES[1]", "4", "5"),
    "a module's function": ("config.tax = lambda x: {} * x", "config.tax(1.0)", "4", "5"),
    "a submodule": ("config.inner.RATE = {}", "config.inner.RATE", "4", "5"),
    "a module handed on": (
        "config.WAGE = {}\ndef wage(m):\n    return m.WAGE",
        "wage(config)",
        *("4", "5"),
    ),
}


def written(choices):
    """Returns a notebook's simulator with those variants, and the reward that Python gives."""
    config = types.ModuleType("config")
    config.inner = types.ModuleType("config.inner")
    cells = [EDITS[name][0].format(EDITS[name][2 + k]) for name, k in choices.items()]
    terms = [EDITS[name][1].format(EDITS[name][2 + k]) for name, k in choices.items()]
    step = f"def step(s, action, rng):\n    return 0.0 + ({') + ('.join(terms)}), True"
    scope = {"__name__": "__main__", "config": config}
    exec("\n".join([HEAD, *cells, step]), scope)
    simulator = ql.Simulator(lambda s, rng: None, scope["step"], {"x": range(1)}, 1)
    return simulator, float(scope["step"](types.SimpleNamespace(x=0), 0, None)[0])


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_the_digest_and_the_uncompiled_reward(name):
    (old, before), (new, after) = written({name: 0}), written({name: 1})
    assert before != after and old.problem().difference(new.problem())
    assert not old.problem().difference(written({name: 0})[0].problem())
    code = pickle.loads(pickle.dumps(new.problem().program))
    assert code.step(code.record({}), 0).reward == after


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_each_edit_of_a_random_simulator_gives_the_new_result_here_and_on_a_worker(pool, seed):
    names = random.Random(0).sample(list(EDITS), len(EDITS))[seed::3]  # together, all of them
    chance = random.Random(seed)
    choices = {name: chance.randrange(2) for name in names}
    for edited in [None, *names]:
        choices = {name: k ^ (name == edited) for name, k in choices.items()}
        simulator, reward = written(choices)
        assert ql.train(simulator, steps=1, alpha=1).q[0, 0] == reward, edited
        study = ql.sweep(simulator, {}, runs=1, steps=1, executor=pool)
        assert study.per_run("mean_return")[0, 0] == reward, edited


def test_a_checkpoint_refuses_an_edited_keyword(folder):
    ql.train(written({"a keyword": 0})[0], steps=5, checkpoint="kept")
    with pytest.raises(ValueError, match="its code"):
        ql.train(written({"a keyword": 1})[0], steps=5, checkpoint="kept")


def test_an_edited_rule_is_not_left_stale():
    def margin(income=0.0, cost=0.0):
        return income - cost

    def earns(q, t):
        q[0, 0] = margin(income=5.0)

    def pays(q, t):
        q[0, 0] = margin(cost=5.0)

    found = [ql.train(ql.Game(), ql.Rule(each), steps=1).q[0, 0] for each in (earns, pays)]
    assert found == [5, -5]


def test_comments_and_docstrings_are_no_edits():
    def digest(body):
        scope = {}
        exec(f"def step(s, a, rng):\n{body}    return 1.5, True", scope)
        return ql.Simulator(lambda s, rng: None, scope["step"], {"x": range(1)}, 1).problem().traits

    assert digest("") == digest('    """Pays."""\n\n    # once\n')


def one_step(step, **options):
    return ql.Simulator(lambda s, rng: None, step, {"x": range(1)}, 1, **options)


OPTIONS, DEBUG, LOW, HIGH = {"fast": True}, False, [1], [2]
POINTER = numba.cfunc("f8(f8)")(lambda x: x).ctypes


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (lambda s, a, rng: (1.0 if OPTIONS else 2.0, True), "OPTIONS"),
        (lambda s, a, rng: (POINTER(1.0), True), "POINTER|CFunctionType"),
        (lambda s, a, rng: (1.0 * len(LOW + HIGH), True), "cannot join or repeat"),
    ],
)
def test_a_value_that_cannot_be_described_never_reaches_compiled_code(step, name):
    with pytest.raises(TypeError, match=name):
        ql.train(one_step(step), steps=1)


def test_such_a_value_does_no_harm_in_a_branch_that_is_switched_off():
    def step(s, a, rng):
        if DEBUG:
            print(OPTIONS)
        return 2.0, True

    assert ql.train(one_step(step), steps=1, alpha=1).q[0, 0] == 2


def test_in_another_python_it_is_known_by_its_constants_and_behaviour():
    def elsewhere(simulator):
        problem = simulator.problem()
        problem.traits = {n.replace("Python 3", "Python 2"): v for n, v in problem.traits.items()}
        return problem

    saved = elsewhere(written({"a list": 0, "a literal": 0})[0])
    found = [
        saved.difference(written({"a list": i, "a literal": k})[0].problem())
        for i, k in [(0, 0), (1, 0), (0, 1)]
    ]
    assert found == [None, "its constants", "its behaviour in one step"]
    saved.traits = {n: v for n, v in saved.traits.items() if not n.startswith("behaviour")}
    assert "cannot be compared" in saved.difference(
        written({"a list": 0, "a literal": 0})[0].problem()
    )


def test_the_trial_is_made_once_and_leaves_a_heavy_step_unfinished(monkeypatch):
    def heavy(s, a, rng):
        total = 0.0
        for k in range(10**8):  # the better part of a minute, uncompiled and traced
            total += k % 2
        return total, True

    trials, at_most, tracer = [], program.at_most, sys.gettrace()
    counted = lambda seconds: trials.append(seconds) or at_most(seconds)  # noqa: E731
    monkeypatch.setattr("qlearn_c.problems.simulators.program.at_most", counted)
    for _ in range(2):
        result = ql.train(one_step(heavy), steps=1, alpha=1, tabulate=False)
        assert result.q[0, 0] == np.float32(5e7)
    assert len(trials) == 1 and sys.gettrace() is tracer
    assert "behaviour in one step" not in result.internals.batch.problem.traits
