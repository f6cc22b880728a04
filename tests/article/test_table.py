import copy
import gc
import pickle
import struct

import numpy as np
import pytest
from helpers import assert_same_bits
from hypothesis import given
from hypothesis import strategies as st
from reference.article import Table

import qlearn_c as ql

WORDS = st.tuples(*[st.integers(0, 2**32 - 1)] * 4).filter(any)
VALUES = st.sampled_from([0.0, 1.0]) | st.floats(-1e6, 1e6, width=32).map(lambda x: x + 0.0)
ROWS = st.integers(1, 6).flatmap(
    lambda n: st.lists(st.lists(VALUES, min_size=n, max_size=n), min_size=3, max_size=3)
)
UNIT, STATE = st.floats(0, 1), st.integers(0, 2)


def pair_of_tables(rows, gamma=0.9, words=(1, 2, 3, 4)):
    ours, theirs = (kind(3, len(rows[0]), gamma, words) for kind in (ql.QTable, Table))
    ours.values[:], theirs.q = rows, [list(row) for row in rows]
    return ours, theirs


@given(ROWS, STATE, st.integers(0, 5), STATE, UNIT, UNIT, VALUES, st.booleans())
def test_update_has_the_bits_of_pure_python(rows, s, a, sp, alpha, gamma, reward, terminated):
    ours, theirs = pair_of_tables(rows, gamma)
    for table in (ours, theirs):
        table.update(s, a % len(rows[0]), sp, alpha, reward, terminated=terminated)
    assert_same_bits(ours.values, theirs.q)


@given(ROWS, WORDS, UNIT)
def test_actions_and_draws_are_those_of_pure_python(rows, words, exploration):
    ours, theirs = pair_of_tables(rows, words=words)
    for s in [0, 1, 2] * 5:
        assert ours.get_action(s, exploration) == theirs.get_action(s, exploration)
    assert ours.generator == theirs.words


def test_the_search_for_the_maximum_does_not_shadow_the_action():
    """With the bug, the write would land on values[1, 0], one past the row."""
    table = ql.QTable(3, 4, gamma=0.5)
    table.values[2] = [1, 8, 2, 4]
    table.update(0, 2, 2, alpha=1, reward=1)
    assert table.values.tolist() == [[0, 0, 5, 0], [0, 0, 0, 0], [1, 8, 2, 4]]


def test_the_generator_gives_the_published_draws():
    table = ql.QTable(1, 1, seed=(123456789, 362436069, 521288629, 88675123))
    table.get_action(0, 0)
    table.get_action(0, 0)
    assert table.generator[1:] == (58037040, 3297231672, 1254528582)


def test_values_are_the_c_memory_both_ways():
    table = ql.QTable(2, 3, gamma=1, seed=0)
    view = table.values
    view[1, 2] = 7
    assert table.get_action(1, 0) == 2
    table.update(0, 1, 1, 1, 0)
    assert view[0, 1] == 7
    table.values += 1
    assert view[0, 1] == 8


def test_a_slice_outlives_its_table():
    table = ql.QTable(100_000, 4)
    table.update(99_999, 3, 0, 1, 5)
    part = table.values[-1, 2:]
    del table
    gc.collect()
    np.ones((100_000, 4), np.float32)
    assert part.tolist() == [0, 5]


def test_an_integer_seed_repeats_and_none_does_not():
    assert ql.QTable(1, 1, seed=5).generator == ql.QTable(1, 1, seed=5).generator
    assert ql.QTable(1, 1).generator != ql.QTable(1, 1).generator


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.update(3, 0, 0, 0.1, 0), "s must be from 0 to 2"),
        (lambda t: t.update(0, 4, 0, 0.1, 0), "a must be from 0 to 3"),
        (lambda t: t.update(0, 0, -1, 0.1, 0), "sp must be"),
        (lambda t: t.update(0, 0, 0, np.nan, 0), "alpha"),
        (lambda t: t.update(0, 0, 0, 0.1, 1e39), "reward"),
        (lambda t: t.get_action(0.5, 0), "whole number"),
        (lambda t: t.get_action(0, 1.1), "exploration"),
        (lambda t: ql.QTable(0, 4), "num_states"),
        (lambda t: ql.QTable(2**26, 2**16), "states × actions"),
        (lambda t: ql.QTable(1, 1, seed=(0, 0, 0, 0)), "not all zero"),
        (lambda t: ql.QTable(1, 1, seed=-1), "seed"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(ql.QTable(3, 4))


def test_nan_written_through_the_view_is_named():
    table = ql.QTable(3, 4)
    table.values[1, 2] = np.nan
    for call in (lambda: table.get_action(1, 0), lambda: table.update(0, 0, 1, 1, 0)):
        with pytest.raises(ValueError, match=r"values\[1, 2\] is nan"):
            call()


def test_an_update_that_overflows_changes_nothing():
    table = ql.QTable(1, 1, gamma=1)
    table.values[:] = 3e38
    with pytest.raises(OverflowError):
        table.update(0, 0, 0, 1, 3e38)
    assert table.values[0, 0] == np.float32(3e38)


def test_a_masked_cell_is_not_updated():
    table = ql.QTable(1, 2)
    table.values[0, 0] = -np.inf
    with pytest.raises(ValueError, match="masked"):
        table.update(0, 0, 0, 0.5, 1)


def test_the_file_is_the_originals(folder):
    original = struct.pack("<IIf6f", 2, 3, 0.5, *range(6))
    (folder / "in").write_bytes(original)
    table = ql.QTable.read("in")
    assert (table.gamma, table.values.tolist()) == (0.5, [[0, 1, 2], [3, 4, 5]])
    table.write("out")
    assert (folder / "out").read_bytes() == original


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"abc", "too few"),
        (struct.pack("<IIf", 2**31, 2**31, 0.5), "it has 12"),
        (struct.pack("<IIf2f", 1, 1, 0.5, 0, 0), "take 16 bytes"),
        (struct.pack("<IIf", 0, 4, 0.5), "num_states"),
        (struct.pack("<IIff", 1, 1, 7, 0), "gamma"),
        (struct.pack("<IIff", 1, 1, 0.5, np.nan), "nan"),
    ],
)
def test_a_damaged_file_is_named(folder, content, message):
    (folder / "bad.bin").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.bin .*{message}"):
        ql.QTable.read("bad.bin")


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_clone_plays_on_alike_and_apart(clone):
    table, game = ql.QTable(35, 4, seed=1), ql.Game()
    ql.play_game(table, game, 1, 50)
    twin, twin_game = clone(table), clone(game)
    assert not np.shares_memory(table.values, twin.values)
    assert ql.play_game(table, game, 0.5, 50) == ql.play_game(twin, twin_game, 0.5, 50)
    assert_same_bits(twin.values, table.values)
    assert (twin_game.moves, twin_game.state) == (game.moves, game.state)
