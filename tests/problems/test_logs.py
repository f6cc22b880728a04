"""Models from logs, and labels for states and actions."""

import csv
import enum
import io
import json
import pickle
from collections import Counter, defaultdict, namedtuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import toy
from hypothesis import given
from hypothesis import strategies as st
from reference.learner import Learner

import qlearn_c as ql
from qlearn_c.cli import main

NAMES = ["state", "action", "reward", "next_state", "terminated"]
ROWS = [
    ("new", "run", 5, "worn", False),
    ("worn", "run", 2, "worn", False),
    ("worn", "fix", -3, "new", False),
    ("new", "run", 7, "worn", False),
    ("worn", "run", -20, "broken", True),
]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
MACHINE = ql.MDP.from_log(FRAME)


def read(text, **options):
    return ql.MDP.from_log(pd.read_csv(io.StringIO(text), **options))


LABELS = st.sampled_from(["a", "b", (1, "x"), -3, 2.5])


@given(st.lists(st.tuples(LABELS, LABELS, st.integers(-3, 3), LABELS, st.booleans()), min_size=1))
def test_the_model_is_the_logs_frequencies_and_mean_rewards(rows):
    acts = {row[0] for row in rows}
    rows = [(*row[:4], row[4] or row[3] not in acts) for row in rows]
    mdp, rewards, seen = ql.MDP.from_log(rows), defaultdict(list), Counter(row[:2] for row in rows)
    for s, a, reward, following, terminated in rows:
        rewards[s, a, following, terminated].append(reward)
    found = defaultdict(lambda: np.zeros(2))
    for s, a in seen:
        for p, following, reward, terminated in mdp.transitions(s, a):
            found[s, a, following, terminated] += np.array([p, p * reward]) * seen[s, a]
    assert found.keys() == rewards.keys()
    for key, each in rewards.items():
        np.testing.assert_allclose(found[key], [len(each), sum(each)], atol=1e-9)
    listed = ql.solve(mdp, 0.5).rows(all_actions=True)
    assert {(row["state"], row["action"]): row["count"] for row in listed} == seen


def test_a_log_of_the_lake_gives_a_good_policy_for_the_lake():
    lake = toy("FrozenLake-v1")
    history = Learner(lake, alpha=0, epsilon=1).train(60_000).history
    mdp = ql.MDP.from_log([(s, a, r, sp, ends) for s, a, sp, r, ends in history])
    assert mdp.states == range(16) and mdp.start[0] == 1
    assert ql.evaluate(lake, ql.solve(mdp).policy) > 0.7


@pytest.mark.parametrize(
    "log",
    [
        ROWS,
        iter(ROWS),
        np.array(ROWS, object),
        FRAME.to_dict("list"),
        {name: FRAME[name].to_numpy() for name in NAMES},
        FRAME.to_dict("records"),
        FRAME.to_records(index=False),
        list(map(namedtuple("Step", NAMES)._make, ROWS)),
        pd.DataFrame(ROWS),
        FRAME[NAMES[::-1]].assign(user=7).set_index(pd.Index(list("vwxyz"))),
        FRAME.set_axis(["State", " ACTION", "Reward", "NextState", "done"], axis=1),
        FRAME.set_axis(
            ["observations", "actions", "rewards", "next-observations", "terminals"], axis=1
        ),
        FRAME.convert_dtypes(),
        FRAME.astype({"state": "category", "next_state": "category"}),
        FRAME.astype(str),
        FRAME.assign(terminated=["no", "No", "N", "0", "YES"]),
        FRAME.assign(terminated=[None, None, None, None, 1]),
        FRAME.assign(done=True),
        FRAME.drop(columns="terminated").assign(done=[0, 0, 0, 1, 1], truncated=[0, 0, 0, 1, 0]),
    ],
)
def test_any_form_gives_the_same_model(log):
    mdp = ql.MDP.from_log(log, start="new")
    assert mdp == MACHINE and (mdp.states, mdp.actions) == (
        ("broken", "new", "worn"),
        ("fix", "run"),
    )


def test_columns_can_be_given():
    frame = FRAME.rename(columns={"reward": "profit", "state": "before"}).assign(reward=0)
    assert ql.MDP.from_log(frame, columns={"reward": "profit", "state": "before"}) == MACHINE


def test_the_summary_counts_what_was_assumed():
    mdp = read(
        "s,a,r,sp,done\nnew,run,1,worn,0\n,,,,\nworn,run,,new,0\nworn,fix,1,lost,0\n"
        "worn,run,1,,0\nworn,run,3,,1\n" + "worn,fix,1,new,0\n" * 9
    )
    assert mdp.transitions("worn", "run") == [(1, "worn", 3, True)]
    for text in (repr(mdp), repr(ql.solve(mdp)), ql.train(mdp, steps=9).summary()):
        assert "from 11 logged steps" in text and "missing value: 3 rows" in text
        assert "masked: 1 state-action pair" in text and "fewer than 10 times: 3 of 3 pairs" in text
        assert "stops in 1 state ('lost')" in text and "unknown: 1 row" in text


def test_min_count_masks_thin_pairs_but_leaves_each_state_an_action():
    log = [("a", "lucky", 9, "b"), *[("a", "usual", 1, "b")] * 3, ("b", "lucky", 0, "a")]
    assert ql.solve(ql.MDP.from_log(log)).act("a") == "lucky"
    careful = ql.solve(ql.MDP.from_log(log, min_count=2))
    assert (careful.act("a"), careful.act("b")) == ("usual", "lucky")
    assert "min_count: 1 pair" in repr(careful)


def test_small_whole_numbers_stand_for_themselves_and_ids_do_not():
    mdp = read("s,a,r,sp,done\n3,1,1,5,0\n5,0,1,,1\n")
    assert (mdp.n_states, ql.solve(mdp).policy[[3, 5]].tolist()) == (6, [1, 0])
    mdp = read("s,a,r,sp,done\n3000000,1,1,5,0\n5,0,1,,1\n")
    assert mdp.states == (5, 3000000) and ql.solve(mdp).act(3000000) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ql.MDP.from_log("log.csv"), "with pandas first"),
        (lambda: ql.MDP.from_log([]), "no rows"),
        (lambda: ql.MDP.from_log(FRAME[:0]), "no rows"),
        (lambda: ql.MDP.from_log([NAMES, *ROWS]), "reward must hold plain numbers"),
        (lambda: ql.MDP.from_log([(0, 0, 0)]), "row 0 is"),
        (lambda: ql.MDP.from_log([([0], 0, 0, [0])]), "make each a tuple"),
        (lambda: ql.MDP.from_log({"s": [0], "a": [0], "r": [0], "sp": [0, 1]}), "differ in length"),
        (
            lambda: ql.MDP.from_log(FRAME.rename(columns={"reward": "profit"})),
            "no reward.*'profit'",
        ),
        (lambda: ql.MDP.from_log(FRAME, columns={"reward": "x"}), "no column 'x'"),
        (lambda: ql.MDP.from_log(FRAME.assign(s=0)), "both mean state"),
        (lambda: ql.MDP.from_log(FRAME.assign(reward=np.inf)), "row 0 has a reward of inf"),
        (lambda: ql.MDP.from_log(FRAME.assign(reward=None)), "every row"),
        (lambda: ql.MDP.from_log(FRAME.assign(terminated=2)), "true and false"),
        (lambda: ql.MDP.from_log(FRAME, terminal=["brokn"]), "did you mean 'broken'"),
        (lambda: ql.MDP.from_log(FRAME, start=0), "0 is unknown as a state"),
        (lambda: ql.MDP.from_log(FRAME, n_states=3), "leave n_states out"),
        (lambda: read("s;a;r;sp\nx;y;1;x\n"), "no state.*'s;a;r;sp'"),
        (lambda: read("s;a;r;sp\nx;y;1,5;x\n", sep=";"), "decimal"),
        (lambda: read("s,a,r,sp\nx,y,1,x \n"), "'x' and 'x ' look like one state"),
        (lambda: read("s,a,r,sp\nx,y,1,X\nX,y,1,x\n"), "'X' and 'x' look like one state"),
        (lambda: read("s,a,r,sp\nx,sell,1,x\nx,sell ,1,x\n"), "look like one action"),
        (
            lambda: ql.MDP.from_transitions([(0, "a b", 1, 0, 0), (0, "a  b", 1, 0, 0)]),
            "one action",
        ),
        (lambda: read("s,a,r,sp\n1,y,1,2\n2,y,1,end\n"), "2 and '2' look like one state"),
        (lambda: read("s,a,r,sp\nx,y,1,x\nx,y,9,\n"), "row 1 has no next_state"),
        (lambda: ql.solve(MACHINE).act("Worn"), "did you mean 'worn'"),
        (lambda: ql.MDP.from_transitions([("a", "x", 0.5, "a", 1)]), "state 'a', action 'x' sum"),
        (lambda: ql.MDP.from_transitions([("a", "x", 1, "b", 1)]), "'b' has no transitions"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


class Gear(enum.Enum):
    LOW, HIGH = 1, 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("çay", "a\nb"),
        ((0, "x"), (1, "y")),
        (-1, 0.5),
        (b"x", 0),
        (Gear.LOW, Gear.HIGH),
        (pd.Interval(0, 1), pd.Timestamp("2020-01-01")),
        (frozenset("ab"), frozenset()),
    ],
)
def test_any_hashable_labels_come_back(folder, first, second):
    rows = [
        (first, "stay", 1, first, 0),
        (first, ("go", 1), 1, second, 1),
        (second, "stay", 1, first, 0),
    ]
    mdp = pickle.loads(pickle.dumps(ql.MDP.from_transitions(rows, start=first)))
    result = ql.train(mdp, steps=5000, seed=0)
    assert mdp.start[mdp.states.index(first)] == 1
    assert {row["state"]: row["action"] for row in result.rows()} == {
        first: ("go", 1),
        second: "stay",
    }
    result.save("run.npz")
    result.to_agent().save("agent.npz")
    for source in (ql.solve(mdp), result, ql.load("run.npz")):
        assert (source.act(first), source.act(second)) == (("go", 1), "stay")
    agent = ql.load("agent.npz")
    agent.update(second, "stay", 10_000, first, True)
    assert agent.values(second).max() > 100


def test_tables_are_read_by_the_problems_labels():
    table = pd.DataFrame([[1, 2], [3, 4], [5, 6]], ["worn", "new", "broken"], ["run", "fix"])
    result = ql.train(MACHINE, alpha=0, steps=1, initial_q=table)
    assert result.values("worn").tolist() == [2, 1]
    assert result.summary().endswith("new   run\nworn  fix")


def test_labels_stay_text_in_plots_html_and_csv(folder):
    state, action = r"$\nosuch$ <b>", "=1+1"
    mdp = ql.MDP.from_log([(state, action, -1, state)])
    ax = ql.plot.policy(ql.solve(mdp))
    ax.figure.savefig("policy.png")
    plt.close("all")
    assert ax.get_yticklabels()[0].get_text() == r"\$\nosuch\$ <b>"
    assert "&lt;b&gt;" in ql.solve(mdp)._repr_html_() and "<b>" not in ql.solve(mdp)._repr_html_()

    ql.train(mdp, steps=1, alpha=1, initial_q=0).save("run.npz")
    assert main(["show", "run.npz", "--rows", "rows.csv", "--json", "run.json"]) == 0
    with open("rows.csv", newline="") as file:
        assert list(csv.reader(file))[1] == [state, "'=1+1", "-1.0", "1"]
    assert json.loads((folder / "run.json").read_text())["actions"] == [action]


def test_columns_that_are_dicts_or_frames_give_their_values():
    frame = pd.DataFrame({"state": ["a", "b"], "action": ["x", "y"], "reward": [10.0, 20.0]})
    frame["next_state"] = ["b", "a"]
    assert ql.MDP.from_log(frame.to_dict()).transitions("a", "x") == [(1, "b", 10, False)]
    pairs = pd.DataFrame({"row": [0, 1], "column": [5, 6]})
    log = {"state": pairs, "action": ["x", "y"], "reward": [1, 2], "next_state": pairs[::-1]}
    log["next_state"] = log["next_state"].reset_index(drop=True)
    assert ql.MDP.from_log(log).transitions((0, 5), "x") == [(1, (1, 6), 1, False)]


def test_a_policy_from_another_log_goes_by_label():
    first = ql.MDP.from_log([("s", "buy", 0, "s"), ("s", "hold", 1, "s")])
    second = ql.MDP.from_log([("s", "hold", 1, "s"), ("s", "sell", -5, "s")])
    for source in (ql.solve(first), ql.train(first, steps=10**4, gamma=0.5, seed=0)):
        assert ql.policy_values(second, source, 0.9) == pytest.approx([10])


def test_a_list_of_logs_that_cannot_share_a_policy_or_a_unit_is_refused():
    one = ql.MDP.from_log([(0, 0, 1, 0)], n_actions=2)
    both = ql.MDP.from_log([(0, 0, 1, 0), (0, 1, 1, 0)])
    with pytest.raises(ValueError, match="allow different actions"):
        ql.predict([one, both])
    prediction = ql.predict([both, both], lambda state: 1, gamma=0.5, steps=10**4)
    assert prediction.v.ravel() == pytest.approx([2, 2], abs=1e-3)
    with pytest.raises(ValueError, match="no common unit"):
        ql.train([one, ql.MDP.from_log([(0, 0, 1, 0, True)], n_actions=2)])
