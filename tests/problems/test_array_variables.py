"""An array of ranges is the same as one variable for each of its items."""

import shutil
import subprocess

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import assert_same_bits

import qlearn_c as ql

BOOK = {"alpha": 0.2, "epsilon": 0.3, "steps": 3000, "seed": 0}


def clear(s, rng):
    s.jars[:] = 0


def pour(s, jar, rng):
    s.jars[0, jar] = min(s.jars[0, jar] + rng.integers(0, 2), 2 + jar)
    s.jars[1, 1] = -jar
    return s.jars[0, 0] - 0.5 * s.jars[0, 1], s.jars[0].sum() == 5


def clear_each(s, rng):
    s.a = s.b = s.c = s.d = 0


def pour_each(s, jar, rng):
    drop = rng.integers(0, 2)
    s.a, s.b, s.d = min(s.a + drop * (1 - jar), 2), min(s.b + drop * jar, 3), -jar
    return s.a - 0.5 * s.b, s.a + s.b == 5


RANGES = [[range(3), range(4)], [range(1), range(-1, 1)]]
JARS = ql.Simulator(clear, pour, {"jars": RANGES}, 2, time_limit=20)
EACH = ql.Simulator(
    clear_each,
    pour_each,
    dict(zip("abcd", [*RANGES[0], *RANGES[1]], strict=True)),
    2,
    time_limit=20,
)


@pytest.mark.parametrize(
    "options", [{}, {"tabulate": False}, {"features": ql.Tiles(2, 2)}], ids=str
)
def test_it_trains_alike(options):
    array, apart = (ql.train(each, **BOOK, **options) for each in (JARS, EACH))
    assert array.path == apart.path and array.score().learned == apart.score().learned
    assert_same_bits(array.q, apart.q)
    assert_same_bits(array.values({"jars": [[1, 2], [0, -1]]}), apart.values((1, 2, 0, -1)))


def test_a_function_sees_the_array_compiled_or_not():
    def in_python(s):
        return int(str(s["jars"][0, 0]) == "2")

    expected = ql.simulate(EACH, lambda s: int(s.a == 2)).returns
    wide = ql.Simulator(clear, pour, {"jars": RANGES, "spare": range(2**40)}, 2, time_limit=20)
    for policy in (lambda s: int(s.jars[0, 0] == 2), in_python):
        assert (ql.simulate(wide, policy).returns == expected).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_is_a_gymnasium_environment():
    check_env(JARS.to_gymnasium(), skip_render_check=True)


def test_an_item_out_of_range_is_named():
    def spill(s, jar, rng):
        s.jars[1, 1] = 1
        return 0, False

    with pytest.raises(ValueError, match=r"s.jars\[1, 1\] became 1, outside range\(-1, 1\)"):
        ql.train(ql.Simulator(clear, spill, {"jars": RANGES}, 2))


def deal(s, rng):
    s.hand[0, 0], s.hand[1, 1] = rng.integers(0, 2), rng.integers(0, 3)
    s.hand[0, 1] = s.hand[1, 0] = 0


def guess(s, actions, rng):
    return (1.0 * (actions[0] == s.hand[0, 0]), 1.0 * (actions[1] == s.hand[1, 1])), True


@pytest.mark.parametrize("tabulate", [True, False])
def test_each_player_sees_its_own_private_array(tabulate):
    hands = {"hand": [range(2), range(3)]}
    game = ql.Simulator(deal, guess, {}, 3, players=2, simultaneous=True, private=hands)
    result = ql.train(game, tabulate=tabulate, **BOOK)
    assert result.path == ("tabulated game" if tabulate else "compiled")
    assert [result.act({"hand": [k, 0]}, agent=0) for k in range(2)] == [0, 1]
    assert [result.act({"hand": [0, k]}, agent=1) for k in range(3)] == [0, 1, 2]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_sparse_tables_header_acts_in_the_states_met_and_no_others(folder):
    result = ql.train(JARS, features=ql.Sparse(), **BOOK | {"steps": 25})
    result.export("jars.h")
    states = [(a, b, 0, d) for a in range(3) for b in range(4) for d in (-1, 0)]
    calls = "".join(f'printf("%d ", jars_act((float[]){{{str(s)[1:-1]}}}));' for s in states)
    (folder / "main.c").write_text(
        f'#include <stdio.h>\n#include "jars.h"\nint main(void) {{{calls}}}'
    )
    subprocess.check_call(
        ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "main.c", "-o", "main"]
    )
    met = {tuple(each["jars"].flat) for each in result.states()}
    expected = [result.act({"jars": np.reshape(s, (2, 2))}) if s in met else -1 for s in states]
    assert list(map(int, subprocess.check_output("./main").split())) == expected
    assert set(expected) == {-1, 0, 1}


def zero(s, rng):
    s.line[:] = 0


def push(s, action, rng):
    s.line[1:] = s.line[:-1].copy()
    s.line[0] = 1 + s.line[1] % 2
    return 1.0, False


def push_for_two(s, actions, rng):
    return (push(s, 0, rng)[0], 1.0), False


@pytest.mark.parametrize("players", [1, 2])
@pytest.mark.parametrize("length", [20, 42])
def test_no_state_of_a_large_space_is_taken_for_the_end_of_an_episode(length, players):
    step, state = [push, push_for_two][players - 1], {"line": [range(3)] * length}
    game = ql.Simulator(
        zero, step, state, 2, time_limit=60, players=players, simultaneous=players > 1
    )
    for policy in ("random", 1, lambda s: 0, ql.train(game, steps=100)):
        assert (ql.simulate(game, policy, 3).returns == 60).all()


def test_a_lone_array_needs_no_name_and_a_picture_holds_the_rest_as_first_met():
    result = ql.train(JARS, features=ql.Sparse(), **BOOK)
    assert result.act([[1, 2], [0, -1]]) == result.act({"jars": [[1, 2], [0, -1]]})
    drawn = ql.plot.values(result).collections[0].get_array()
    assert drawn[0, 1] == result.values([[1, 0], [0, 0]]).max()
