import gymnasium
import numpy as np
import pytest
from helpers import toy

import qlearn_c as ql

CLEAN = "S.#.\n.H..\n...G\n"
ROWS = CLEAN.split()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.lower(),
        CLEAN.replace(".", "F"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n\n  S.#.  \n\n\t.H..\n    ...G",
        *(
            "\n".join(gap.join(row) for row in ROWS)
            for gap in (" ", "   ", "\t", ",", ";", ", ", "\xa0")
        ),
        ",,,,,\n" + "\n,,,,,\n".join("," + ",".join(row) + ",," for row in ROWS),
        "\n".join(";".join(f'"{cell}"' for cell in row) for row in ROWS),
        "".join(f'    "{row}",\n' for row in ROWS),
    ],
)
def test_a_map_as_people_save_it_gives_the_clean_result(folder, text):
    (folder / "map").write_bytes(text.encode())
    assert ql.MDP.read_map("map") == ql.MDP.from_map(text) == ql.MDP.from_map(CLEAN)
    assert ql.MDP.read_map("map").grid.rows == tuple(ROWS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My maze\nS.G", "line 1, column 1: 'M' is not a map letter.*title"),
        ("\nS..\n.x.", "line 3, column 2: 'x'"),
        ("S..\n\n..\n..G", "line 3, column 3: this row has 2 cells and line 1 has 3"),
        ("S G\n. . .", "line 2, column 5: this row has 3"),
        ("S,,G\n.,,.", "line 1, column 3: a cell is empty"),
        ("S,.,\n,.,G", "line 2, column 1: a cell is empty"),
        ("SFFF FHFH FFFG", "one row a line"),
        ("#S  G#", "write . for floor"),
        ("maze.txt", "use read_map"),
        (" \n", "empty"),
        ("HG", "no cell to start on"),
        ("S.#G", "goal in row 1, column 4"),
        ("SG\nH#\nG.", "goal in row 3, column 1"),
    ],
)
def test_a_faulty_map_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        ql.MDP.from_map(text)


def test_a_files_fault_names_the_file(folder):
    (folder / "wide.txt").write_text("S.G", encoding="utf-16")
    with pytest.raises(ValueError, match=r"wide\.txt: .*save the map as UTF-8"):
        ql.MDP.read_map("wide.txt")


def test_the_defaults_are_the_articles():
    board = ql.MDP.from_map(".......\n..H.H..\n...G...\n..H.H..\n.......", time_limit=100_000)
    assert board == ql.envs.article()
    assert sorted(set(board.start)) == [0, 1 / 30]
    assert [board.transitions(10, a) for a in range(4)] == [
        [(1, 9, -1, True)],
        [(1, 3, -0.1, False)],
        [(1, 11, -1, True)],
        [(1, 17, 1, True)],
    ]


def test_a_frozen_lake_pastes_in():
    desc = gymnasium.make("FrozenLake8x8-v1").unwrapped.desc
    ours, theirs = (
        ql.MDP.from_map(desc, slip=2 / 3, step_reward=0, hole_reward=0),
        toy("FrozenLake8x8-v1"),
    )
    np.testing.assert_allclose(ql.solve(ours).q, ql.solve(theirs).q[:, [0, 3, 2, 1]], atol=1e-8)


def landing(mdp, state, action):
    return {next_state: p for p, next_state, *_ in mdp.transitions(state, action)}


def test_walls_and_edges_hold_the_agent():
    mdp = ql.MDP.from_map("S#\n..")
    assert [landing(mdp, 0, a) for a in range(4)] == [{0: 1}, {0: 1}, {0: 1}, {2: 1}]


def test_kings_moves_slip_to_the_neighbouring_directions():
    mdp = ql.MDP.from_map("...\n...\n...", king_moves=True, slip=0.5)
    assert [max(landing(mdp, 4, a), key=landing(mdp, 4, a).get) for a in range(8)] == [
        3,
        1,
        5,
        7,
        0,
        2,
        8,
        6,
    ]
    assert landing(mdp, 4, 4) == {3: 0.25, 0: 0.5, 1: 0.25}


@pytest.mark.parametrize("wind", [[0, 1, 2, 9], [-1, -2, 0, 1]])
def test_wind_on_an_open_board_follows_the_books_formula(wind):
    mdp = ql.MDP.from_map(["...."] * 5, wind=wind)
    for row, column, action in np.ndindex(5, 4, 4):
        down, right = mdp.grid.moves[action]
        end = np.clip(row + down - wind[column], 0, 4) * 4 + np.clip(column + right, 0, 3)
        assert landing(mdp, row * 4 + column, action) == {end: 1}


def test_wind_stops_at_a_wall():
    assert landing(ql.MDP.from_map(".\n#\n.\n.\nS", wind=[4]), 4, 0) == {2: 1}


def test_a_large_map_prints_a_corner():
    assert repr(ql.MDP.from_map(["." * 200] * 100)).endswith("corner of 100 × 200 cells)")
