"""A later process loads compiled code from disk, and never runs code that is stale or damaged."""

import os

import pytest
from helpers import output_of, posix_only

from qlearn_c._support import cache

SCRIPT = """
import sys, numpy as np, qlearn_c as ql
PRICES = np.full({size}, {price})
def reset(s, rng):
    s.x = 0
def step(s, action, rng):
    for _ in range(300):
        s.x = 1 - s.x
    return PRICES[s.x] * action + (rng.random() < 0), True
def update(q, t):
    q[t.state, t.action] = t.reward
shop = ql.Simulator(reset, step, {{"x": range(2)}}, 2)
rule = ql.Rule(update)
learned = ql.train(shop, rule, steps=100, epsilon=1, tabulate=False).q[0, 1]
print(learned, ql.solve(shop).value, "qlearn_c.compiling.jit" in sys.modules)
"""


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.setenv("QLEARN_C_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def start(price, size=2):
    """Returns the learned and the exact reward, and whether anything was compiled."""
    return output_of(SCRIPT.format(price=price, size=size)).split()


def test_a_second_start_compiles_nothing(place):
    assert start(3.0) == ["3.0", "3.0", "True"]
    assert start(3.0) == ["3.0", "3.0", "False"]


@pytest.mark.slow
def test_an_edit_is_compiled_and_the_earlier_code_stays(place):
    assert [start(3.0), start(4.0)] == [["3.0", "3.0", "True"], ["4.0", "4.0", "True"]]
    assert start(3.0) == ["3.0", "3.0", "False"]


@pytest.mark.slow
def test_code_that_holds_an_address_is_not_kept(place):
    """Numba refers to an array of over a megabyte by its address."""
    assert [start(3.0, 10**6), start(3.0, 10**6)] == [["3.0", "3.0", "True"]] * 2


def test_a_damaged_or_renamed_file_is_not_read(place):
    cache.write("one", b"first")
    (first,) = place.iterdir()
    cache.write("two", b"second")
    (second,) = set(place.iterdir()) - {first}
    assert (cache.read("one"), cache.read("two"), cache.read("three")) == (
        b"first",
        b"second",
        None,
    )
    second.write_bytes(first.read_bytes())
    first.write_bytes(first.read_bytes()[:-1])
    assert (cache.read("one"), cache.read("two")) == (None, None)


@posix_only
def test_a_folder_that_others_can_write_to_is_not_used(place):
    cache.write("one", b"first")
    assert place.stat().st_mode & 0o777 == 0o700
    place.chmod(0o777)
    cache.write("two", b"second")
    assert cache.read("one") is None and len(list(place.iterdir())) == 1


@pytest.mark.parametrize("folder_name", ["", "file/below"])
def test_it_does_without_a_folder(folder, monkeypatch, folder_name):
    (folder / "file").touch()
    monkeypatch.setenv("QLEARN_C_CACHE", folder_name)
    cache.write("one", b"first")
    assert cache.read("one") is None and os.listdir() == ["file"]


def test_the_files_used_longest_ago_make_room_and_no_others(place, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    cache.write("one", bytes(1000)), cache.write("two", bytes(1000))
    (place / "notes.txt").write_bytes(bytes(5000))
    for each in place.iterdir():
        os.utime(each, (1, 1))
    cache.read("one"), cache.write("three", bytes(1000))
    assert [bool(cache.read(key)) for key in ("one", "two", "three")] == [True, False, True]
    assert (place / "notes.txt").exists()


ONE_STEP = """
import sys, numba.extending, numpy as np
{}
problem = ql.Simulator(lambda s, rng: None, lambda s, a, rng: ({}, True), {{"x": range(1)}}, 1)
learned = ql.train(problem, steps=1, alpha=1, epsilon=0, tabulate=False).q[0, 0]
print(learned, "qlearn_c.compiling.jit" in sys.modules)
"""


@pytest.mark.slow
def test_an_edit_of_an_overload_counts(place):
    overload = "numba.extending.overload(np.polyval)(lambda p, x: lambda p, x: {})"
    for value in (1.0, 2.0):
        code = ONE_STEP.format(overload.format(value), "np.polyval((0, 0), 0)")
        assert output_of(code).split() == [str(value), "True"]


@pytest.mark.slow
def test_code_that_needs_scipy_is_not_kept(place):
    code = ONE_STEP.format("V = np.array([1.0, 2.0])", "np.dot(V, V)")
    assert [output_of(code).split() for _ in range(2)] == [["5.0", "True"]] * 2


@pytest.mark.slow
def test_an_arrays_order_in_memory_changes_nothing(place, monkeypatch):
    monkeypatch.setenv("QLEARN_C_CACHE", "")
    head = "M = np.array([[1e16, 1.0], [-1e16, 1.0]], order='F')"
    assert output_of(ONE_STEP.format(head, "M.sum()")).split()[0] == str(1e16 + 1 - 1e16 + 1)
