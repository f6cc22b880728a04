import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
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
        ("S..F", "no episode on this map can end.*F is floor.*time_limit"),
        ("S.#H", "no episode on this map can end"),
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


def test_the_articles_board_can_be_drawn():
    board = ql.MDP.from_map(
        ".......\n..H.H..\n...G...\n..H.H..\n.......", time_limit=100_000, hole_reward=-1
    )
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
    mdp = ql.MDP.from_map("S#\n..", time_limit=9)
    assert [landing(mdp, 0, a) for a in range(4)] == [{0: 1}, {0: 1}, {0: 1}, {2: 1}]


def test_kings_moves_slip_to_the_neighbouring_directions():
    mdp = ql.MDP.from_map("...\n...\n...", king_moves=True, slip=0.5, time_limit=9)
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
    mdp = ql.MDP.from_map(["...."] * 5, wind=wind, time_limit=9)
    for row, column, action in np.ndindex(5, 4, 4):
        down, right = mdp.grid.moves[action]
        end = np.clip(row + down - wind[column], 0, 4) * 4 + np.clip(column + right, 0, 3)
        assert landing(mdp, row * 4 + column, action) == {end: 1}


def test_wind_stops_at_a_wall():
    assert landing(ql.MDP.from_map(".\n#\n.\n.\nS", wind=[4], time_limit=9), 4, 0) == {2: 1}


def test_a_large_map_prints_a_corner():
    assert repr(ql.MDP.from_map(["." * 200] * 100, time_limit=9)).endswith(
        "corner of 100 × 200 cells)"
    )


def chance_of_the_goal(rows, gamma, **options):
    policy = ql.solve(ql.MDP.from_map(rows, **options), gamma).policy
    return ql.evaluate(ql.MDP.from_map(rows, **options | WINS), policy)


WINS = {"step_reward": 0, "goal_reward": 1, "hole_reward": 0}


@pytest.mark.parametrize("gamma", [0.99, 0.999, 1])
@pytest.mark.parametrize("length", [28, 700])
@pytest.mark.parametrize(
    "rewards", [{}, {"step_reward": -3}, {"step_reward": -1, "goal_reward": -1}]
)
def test_a_hole_is_never_the_best_way_out(gamma, length, rewards):
    rows = ["S.H" + "#" * (length - 3), "." * (length - 1) + "G"]
    assert chance_of_the_goal(rows, gamma, **rewards) == 1


def test_the_slippery_lake_is_crossed_with_default_rewards():
    desc = gymnasium.make("FrozenLake8x8-v1").unwrapped.desc
    assert chance_of_the_goal(desc, 0.99, slip=2 / 3) > 0.98


@pytest.mark.parametrize("gamma", [0.999, 1])
def test_nor_is_it_where_the_safe_way_is_long(gamma):
    rows = generate_random_map(16, 0.8, seed=3)
    best = ql.solve(ql.MDP.from_map(rows, slip=2 / 3, **WINS), 1).v[0]
    assert chance_of_the_goal(rows, gamma, slip=2 / 3) > 0.9 * best
