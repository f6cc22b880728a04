"""Release 0.2.0's files open whole, and finish with the bits of that release's unbroken runs."""

import runpy
import shutil
import sys

import numpy as np
import pytest
from helpers import ROOT

import qlearn_c as ql

DATA = ROOT / "tests" / "data" / "format2"
WRITER = runpy.run_path(DATA.parent / "write_format2.py")
CALLS, AGENTS = WRITER["CALLS"], WRITER["AGENTS"]
EXPECTED = dict(np.load(DATA / "expected.npz"))


def assert_as_released(work, name, stage):
    prefix = f"{name}/{stage}/"
    expected = {k.removeprefix(prefix): v for k, v in EXPECTED.items() if k.startswith(prefix)}
    found = WRITER["facts"](work)
    assert found.keys() == expected.keys()
    for key, value in found.items():
        # An exact score is a sum in float64, whose order NumPy may choose.
        slack = 1e-11 if key in ("metric", "best", "curve.greedy", "curve.error") else 0
        if (name, stage) == ("study_of_a_simulator", "finished") and key in ("metric", "best"):
            slack = 0.06  # These scores are sampled, and not from that release's episodes.
        np.testing.assert_allclose(value, expected[key], slack, slack, err_msg=key)


def make_the_rule_again(name):
    if "rule" in name:
        if sys.version_info[:2] != (3, 11):
            pytest.skip("a saved rule resumes in the version of Python that saved it")
        WRITER["rule"]()


@pytest.mark.parametrize("name", [*CALLS, *AGENTS])
def test_a_file_opens_whole(folder, name):
    make_the_rule_again(name * (name in AGENTS))
    work = ql.load(DATA / f"{name}.npz")
    assert_as_released(work, name, "stopped")
    work.save("again.npz")
    with np.load(DATA / f"{name}.npz") as old, np.load("again.npz") as new:
        for array in set(old) - {"qlearn_c"}:
            np.testing.assert_array_equal(new[array], old[array], err_msg=array)


def by_resume(name):
    work = ql.load("old.npz")
    make_the_rule_again(name)
    return work.resume(env=CALLS[name][0]())


def by_the_same_call(name):
    make_the_rule_again(name)
    return CALLS[name][1](checkpoint="old.npz")


def after_saving_it_again(name):
    ql.load("old.npz").save("old.npz")
    return by_resume(name)


@pytest.mark.parametrize("finish", [by_resume, by_the_same_call, after_saving_it_again])
@pytest.mark.parametrize("name", CALLS)
def test_work_stopped_midway_finishes_with_the_same_bits(folder, name, finish):
    shutil.copy(DATA / f"{name}.npz", "old.npz")
    assert_as_released(finish(name), name, "finished")


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_goes_on_with_the_same_bits(name):
    make_the_rule_again(name)
    assert_as_released(WRITER["drive"](name, ql.load(DATA / f"{name}.npz")), name, "finished")


@pytest.mark.parametrize("name", ["simulator", "rule"])
def test_code_that_has_changed_since_is_still_refused(folder, monkeypatch, name):
    make_the_rule_again("rule")  # in another Python, only a change in behaviour would show
    shutil.copy(DATA / f"{name}.npz", "old.npz")
    monkeypatch.setitem(WRITER["fee"].__globals__, "FEES", [0.5, 1.0, 2.5, 9.0])
    with pytest.raises(ValueError, match="differs from this call"):
        CALLS[name][1](checkpoint="old.npz")
