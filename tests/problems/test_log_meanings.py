"""A log means what its owner means: its ends, its starts, its gaps and its containers."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import qlearn_c as ql

NAMES = ["state", "action", "reward", "next_state"]


def cashing_in(**flags):
    """Cashing in pays 1 and ends the episode, and the last observation repeats."""
    frame = pd.DataFrame([(0, 0, 0.0, 1), (1, 1, 1.0, 1)] * 20, columns=NAMES)
    return frame.assign(**{name: each * 20 for name, each in flags.items()})


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        ({"terminations": [0, 1], "truncations": [0, 0]}, 1),  # Minari
        ({"terminals": [0.0, 1.0], "timeouts": [False, False]}, 1),  # D4RL
        ({"terminal": [0, 1], "episode_terminals": [0, 1]}, 1),  # d3rlpy
        ({"is_first": [1, 0], "is_last": [0, 1], "is_terminal": [0, 1], "discount": [1, 0]}, 1),
        ({"is_last": [0, 1]}, 1),
        ({"dones": [0, 1]}, 1),
        ({"is_last": [0, 1], "is_terminal": [0, 0]}, 100),
        ({"done": [0, 1], "TimeLimit.truncated": [0, 1]}, 100),
        ({"weight": [1, 1], "shop": ["a", "b"]}, 100),
    ],
)
def test_the_usual_names_of_end_flags_are_known(flags, value):
    assert ql.solve(ql.MDP.from_log(cashing_in(**flags)), 0.99).v[1] == pytest.approx(value)


@pytest.mark.parametrize("name", ["game_over", "t"])
@pytest.mark.parametrize("flags", [[False, True], [0, 1], ["no", "yes"], [None, 1.0]])
def test_a_flag_column_that_is_left_over_is_not_guessed_at(name, flags):
    log = cashing_in(**{name: flags})
    for form in (log, log.to_dict("records")):
        with pytest.raises(ValueError, match=f"'{name}' holds flags"):
            ql.MDP.from_log(form)
    for meaning, value in [(name, 1), (None, 100)]:
        mdp = ql.MDP.from_log(log, columns={"terminated": meaning})
        assert ql.solve(mdp, 0.99).v[1] == pytest.approx(value)


def walks(marked):
    """Returns 300 random walks on six states, and the share that starts in each."""
    chance, rows, starts = np.random.default_rng(0), [], np.zeros(6)
    for episode in range(300):
        starts[state := chance.choice(3, p=[0.6, 0.3, 0.1])] += 1 / 300
        for step in range(length := chance.integers(2, 15)):
            following = (state + chance.integers(-1, 2)) % 6
            rows.append((state, 0, state / 2, following, step == length - 1, f"e{episode}", step))
            state = following
    frame = pd.DataFrame(rows, columns=[*NAMES, "truncated", "episode", "step"])
    return frame.drop(columns=[] if marked else "truncated"), starts


ORDERS = {
    "as logged": lambda log: log,
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
    "sorted": lambda log: log.sort_values("state"),
    "reversed": lambda log: log[::-1],
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("marked", "left_out"),
    [(True, ["episode", "step"]), (True, ["step"]), (False, ["episode"]), (False, [])],
)
def test_the_starts_do_not_depend_on_the_order_of_the_rows(order, marked, left_out):
    log, starts = walks(marked)
    mdp = ql.MDP.from_log(ORDERS[order](log.drop(columns=left_out)))
    np.testing.assert_allclose(mdp.start, starts, atol=1e-12)
    assert not [note for note in mdp.notes if "start" in note]


def test_is_first_text_steps_and_dropped_rows_give_the_same_starts():
    log, starts = walks(False)
    for other in (
        log.assign(is_first=log.step == 0).drop(columns=["episode", "step"])[::-1],
        log.assign(step=(log.step + 9).astype(str)),
        log.assign(reward=log.reward.mask(log.step == 1)).drop(columns="step"),
    ):
        np.testing.assert_allclose(ql.MDP.from_log(other).start, starts, atol=1e-12)


@pytest.mark.parametrize("order", ORDERS)
def test_where_nothing_settles_the_starts_the_notes_say_so(order):
    log = walks(False)[0][NAMES]
    mdp = ql.MDP.from_log(ORDERS[order](log))
    assert "give start=" in repr(ql.solve(mdp))
    if order != "as logged":
        np.testing.assert_allclose(mdp.start, log.state.value_counts(normalize=True).sort_index())


COSTS = [("a", "work", -1, "a")] * 100 + [("a", "gamble", -5, "b"), ("b", "work", -1, "c")]


def test_a_state_in_which_the_log_stops_is_no_free_exit():
    with pytest.raises(ValueError, match=r"1 state \('c'\) that it never leaves"):
        ql.MDP.from_log(COSTS)
    flagged = [(*row, False, row[3] == "c") for row in COSTS]
    for mdp in (ql.MDP.from_log(COSTS, terminal=[]), ql.MDP.from_log(flagged)):
        solution = ql.solve(mdp, 0.99)
        assert solution.act("a") == "work" and solution.v[0] == pytest.approx(-100)
        assert "unknown: 2 rows" in repr(mdp)
    assert ql.solve(ql.MDP.from_log(COSTS, terminal=["c"])).act("a") == "gamble"
    with pytest.raises(ValueError, match="most of the log leads only"):
        ql.MDP.from_log([(k, 0, -1, k + 1) for k in range(10**5)], terminal=[])


def test_without_costs_such_a_state_is_worth_nothing():
    solution = ql.solve(ql.MDP.from_log([("a", "x", 0, "b"), ("b", "x", 3, "goal")]), 0.5)
    assert solution.v.tolist() == [1.5, 3, 0] and "value 0: 1 state ('goal')" in repr(solution)


def test_no_action_is_made_up_for_a_state_that_never_occurs():
    log = [(1, 1, 0, 2), (1, 2, 1, 4), (2, 1, 0, 4), (2, 2, 3, 1), (4, 1, 1, 1), (4, 2, 0, 2)]
    mdp = ql.MDP.from_log(log)
    for source in (ql.solve(mdp), ql.train(mdp, steps=1000, seed=0)):
        assert set(source.policy) <= {1, 2} and source.act(2) == 2
        with pytest.raises(ValueError, match="no step from the state 3"):
            source.act(3)


FRAME = pd.DataFrame(
    [("a", "x", 1, "b"), ("b", "x", 0, "a"), ("a", "y", 5, "a"), ("b", "y", 2, "b")], columns=NAMES
)


@pytest.mark.parametrize(
    "log",
    [
        dict(FRAME) | {"reward": FRAME.reward.sort_values()},
        pa.Table.from_pandas(FRAME),
        pa.RecordBatch.from_pandas(FRAME),
        {name: pa.array(FRAME[name]) for name in NAMES},
        {name: pa.chunked_array([FRAME[name]]).dictionary_encode() for name in NAMES},
        [tuple(map(pa.scalar, row)) for row in FRAME.itertuples(index=False)],
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).cast({"state": pl.Categorical}),
        pl.from_pandas(FRAME).to_dict(),
        pd.read_csv(io.StringIO(FRAME.to_csv().replace(",", ", "))),
    ],
)
def test_any_container_gives_the_same_values_and_labels(log):
    solution = ql.solve(ql.MDP.from_log(log), 0.99)
    np.testing.assert_allclose(solution.v, [500, 495])
    assert (solution.act("a"), solution.act("b")) == ("y", "x")


@pytest.mark.parametrize("table", [pa.table, pl.DataFrame])
def test_a_missing_value_leaves_large_ids_whole(table):
    big = 2**53 + 1
    log = {"s": [big, big], "a": [0, 0], "r": [1, 1], "sp": [big, None], "done": [False, True]}
    assert ql.MDP.from_log(table(log)).states == (big,)


def test_series_that_cannot_be_matched_are_refused():
    shifted = {"state": FRAME.state[:-1], "next_state": FRAME.state[1:]}
    for log in (
        dict(FRAME[:-1]) | shifted,
        dict(FRAME) | {"reward": FRAME.reward[::-1], "action": list("xxyy")},
    ):
        with pytest.raises(ValueError, match="another index"):
            ql.MDP.from_log(log)
    with pytest.raises(TypeError, match=r"collect\(\)"):
        ql.MDP.from_log(pl.from_pandas(FRAME).lazy())


def test_labels_that_differ_on_purpose_stay_apart():
    boards = ql.MDP.from_log([("X  ", 0, 1, " X "), (" X ", 0, 1, "X  ")])
    pieces = ql.MDP.from_log([("k", 0, 1, "K"), ("K", 0, 1, "k")], exact_labels=True)
    assert (boards.states, pieces.states) == ((" X ", "X  "), ("K", "k"))


@pytest.mark.parametrize(
    "other", ["run.", "run\0", "<b>run</b>", "**run**", "\x1b[31mrun\x1b[0m", "\uff52un"]
)
def test_markup_around_a_label_makes_no_second_label(other):
    with pytest.raises(ValueError, match="look like one action"):
        ql.MDP.from_log([(0, "run", 1, 0), (0, other, 1, 0)])


def test_a_label_that_pandas_takes_for_a_missing_value_is_not_dropped():
    text = "s,a,r,sp\n" + "x,None,2,x\nx,fix,1,x\n" * 10
    with pytest.raises(ValueError, match=r"10 rows have no action.*keep_default_na"):
        ql.MDP.from_log(pd.read_csv(io.StringIO(text)))
    log = pd.read_csv(io.StringIO(text), keep_default_na=False)
    assert ql.solve(ql.MDP.from_log(log)).act("x") == "None"
    with pytest.raises(ValueError, match="blank in every row"):
        ql.MDP.from_log(cashing_in(done=[0, 1]).assign(next_state=None))


@pytest.mark.parametrize(
    "more",
    [
        {"T": [21, 20, 22] * 10},
        {"t": [2, 1, 0] * 10},
        {"t": np.arange(30) // 2},
        {"step": ["weld", "cut", "paint"] * 10},
        {"step": [0, 1, 2] * 10, "t": np.arange(30)},
        {"episode": np.arange(30) // 3, "episode_id": np.arange(30) // 3},
        {"is_last": [0, 0, 1] * 10},
        {"termination": ["", "", "goal"] * 10},
        {"episode_start": pd.Timestamp("2020-01-01")},
        {"trajectory": [[1, 2]] * 30},
    ],
)
def test_a_column_with_a_usual_name_and_another_meaning_changes_nothing(more):
    rows = [("a", "go", 0, "b", 0), ("b", "go", 0, "c", 0), ("c", "go", 1, "a", 1)] * 10
    mdp = ql.MDP.from_log(pd.DataFrame(rows, columns=[*NAMES, "done"]).assign(**more))
    assert mdp.start.tolist() == [1, 0, 0]
    assert ql.solve(mdp, 0.9).v == pytest.approx([0.81, 0.9, 1])


@pytest.mark.parametrize(
    "boards", [(" X ", " XO", " XX"), ("  X", " OX", "XOX"), ("   ", "X  ", "XO ")]
)
def test_boards_keep_their_spaces_even_when_empty(boards):
    rows = [(boards[0], "<left>", 0, boards[1], 0), (boards[1], "<right>", 1, boards[2], 1)] * 20
    mdp = ql.MDP.from_log(rows)
    assert set(mdp.states) == set(boards) and ql.solve(mdp).act(boards[0]) == "<left>"
