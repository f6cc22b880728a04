import hashlib

import numpy as np
import pytest
from helpers import after_ctrl_c, assert_same_bits
from reference.article import EXITS, OPTIMAL_VALUES, REWARDS, Table, neighbour

import qlearn_c as ql

VECTORS = [
    (
        (123456789, 362436069, 521288629, 88675123),
        ([118, 111, 98, 434, 406, 600], 93_274, 364_631),
        "befead3afd7b436f3abec23264dfbbcf3a501052301d3c3f8d884f53c135b0c7",
    ),
    (
        (200, 100, 50, 1),
        ([128, 102, 113, 403, 404, 633], 93_220, 362_701),
        "7b2dfb531d3d4a9473785179b6a6ca4fce69b054b5889aaa36dd1eac8e341a98",
    ),
]


@pytest.mark.parametrize(("words", "counts", "digest"), VECTORS)
def test_the_experiment_matches_the_authors_program_to_the_byte(folder, words, counts, digest):
    run = ql.train_article(words)
    assert (run.wins[:6].tolist(), run.wins.sum(), run.moves) == counts
    run.table.write("table")
    assert hashlib.sha256((folder / "table").read_bytes()).hexdigest() == digest


@pytest.mark.parametrize("seed", [0, 1, VECTORS[0][0], VECTORS[1][0]])
def test_the_learned_policy_is_optimal_in_all_30_states(seed):
    table = ql.train_article(seed).table
    np.testing.assert_allclose(table.values.max(axis=1), OPTIMAL_VALUES, atol=2e-5)
    for s in np.flatnonzero(np.logical_not(EXITS)):
        sp = neighbour(s, table.policy[s])
        assert REWARDS[sp] + 0.98 * OPTIMAL_VALUES[sp] == pytest.approx(OPTIMAL_VALUES[s], abs=2e-6)


@pytest.mark.parametrize("exploration", [0, 0.3, 1])
def test_whole_games_have_the_bits_of_pure_python(exploration):
    ours, theirs = ql.QTable(35, 4, 0.98, (9, 8, 7, 6)), Table(35, 4, 0.98, (9, 8, 7, 6))
    wins = ql.play_game(ours, ql.Game(), exploration, games=300)
    assert wins == sum(theirs.play(exploration) for _ in range(300))
    assert_same_bits(ours.values, theirs.q)


@pytest.mark.parametrize("shape", [(1, 6), (6, 1), (3, 8)])
def test_any_rectangle_plays_as_in_pure_python(shape):
    rewards = np.random.default_rng(0).normal(size=shape[::-1]).T
    exits = np.arange(rewards.size).reshape(shape) % 5 == 0
    ours, theirs = (kind(rewards.size, 4, 0.9, (1, 2, 3, 4)) for kind in (ql.QTable, Table))
    wins = ql.play_game(ours, ql.Game(rewards, exits, max_moves=20), 0.2, games=200)
    board = rewards.ravel().tolist(), exits.ravel().tolist(), shape[1], 20
    assert wins == sum(theirs.play(0.2, *board) for _ in range(200))
    assert_same_bits(ours.values, theirs.q)


def test_a_board_that_pays_for_loitering_still_ends():
    game, table = ql.Game([[1, 1, 1]], [[0, 0, 1]]), ql.QTable(3, 4, seed=0)
    table.values[:, 0] = 50
    assert ql.play_game(table, game, 0) == 0
    assert game.moves == 100_000


@pytest.mark.parametrize(
    ("rewards", "exits", "message"),
    [
        ([[0, 0]], [[1, 1]], "cell to start on"),
        ([[0, 0]], [[0, 0]], "needs an exit"),
        ([[0, np.nan]], [[0, 1]], r"rewards\[0, 1\] is nan"),
        ([[0, 0]], [[0, 1, 0]], "shape"),
        ([0, 0], [0, 1], "height, width"),
        ([[0, 0], [0]], [[0, 1], [0]], "unequal"),
    ],
)
def test_a_board_that_cannot_be_played_is_refused(rewards, exits, message):
    with pytest.raises(ValueError, match=message):
        ql.Game(rewards, exits)


def test_the_board_cannot_be_changed_under_c():
    with pytest.raises(ValueError, match="WRITEABLE"):
        ql.Game().exits.setflags(write=True)


def test_a_table_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match=r"needs QTable\(35, 4\)"):
        ql.play_game(ql.QTable(34, 4), ql.Game(), 0.1)


def test_ctrl_c_stops_endless_play():
    code = """
        print()
        try:
            ql.play_game(ql.QTable(35, 4), ql.Game(), 0.5, games=10**15)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert after_ctrl_c(code) == "stopped\n"
