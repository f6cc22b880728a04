import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, linux_only, toy

import qlearn_c as ql
from qlearn_c.cli import main
from qlearn_c.cli.parser import _EXAMPLES

MINE = """
import qlearn_c as ql

machine = ql.MDP.from_log([("new", "run", 5, "worn"), ("worn", "fix", -2, "new")])

def bandit(best=1):
    return ql.envs.bandit([0, best], deviation=0)

def reset(s, rng):
    s.stock = 0

def step(s, action, rng):
    return s.price * action, True

shop = ql.Simulator(reset, step, {"stock": range(1)}, actions=2, parameters={"price": 5.0})

def rule(q, t):
    q[t.state, t.action] = 3 * t.reward

def misspelt(q, t):
    q[t.state, t.action] = t.r

def second(state):
    return 1
"""


@pytest.fixture
def run(folder, capsys):
    (folder / "maze.txt").write_text("S..\n.#H\n..G\n")

    (folder / "endless.txt").write_text("S.F")
    (folder / "mine.py").write_text(MINE)
    (folder / "broken.py").write_text("\nshop = unknown")
    (folder / "log.csv").write_text("state,action,reward,next_state")

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_article_prints_the_wins_and_the_arrows(run):
    status, out, _ = run("article --seed 3")
    assert status == 0
    assert out.splitlines()[1].split()[1:] == [str(n) for n in ql.train_article(3).wins[:10]]
    assert "→ → → G ← ← ←" in out


def test_the_module_runs_in_a_checkout_whatever_the_locale():
    command, env = [sys.executable, "-m", "qlearn_c", "article"], {"PYTHONIOENCODING": "ascii"}

    assert "G ←" in subprocess.check_output(
        command, cwd=ROOT, env=os.environ | env, encoding="utf-8"
    )


def test_train_gives_the_arrows_and_the_return_beside_the_optimum(run, folder):
    status, out, _ = run(
        "train maze.txt --steps 1e4 --seed 0 --json a.json --csv a.csv --save a.npz --plot a.png"
    )
    assert status == 0
    assert out.startswith("greedy return 0.7, optimal 0.7\nits episodes end 100% at a goal, 0% in")
    assert out.endswith("↓ # H\n→ → G\n")
    assert out == ql.train(ql.MDP.read_map("maze.txt"), steps=10**4, seed=0).summary() + "\n"
    assert json.loads((folder / "a.json").read_text())["optimal_return"] == pytest.approx(0.7)
    assert list(csv.DictReader((folder / "a.csv").read_text().splitlines()))[-1]["steps"] == "10000"
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")
    assert run("show a.npz")[1] == out


def test_json_is_strict(run, folder):
    run("solve maximization_bias --gamma 1 --json a.json")
    assert json.loads((folder / "a.json").read_text())["q"][0][:3] == [-0.1, 0, None]


def test_options_reach_gymnasium_and_schedules_parse(run):
    line = "train FrozenLake-v1 --option is_slippery=no --alpha visits:0.5 --steps 20000"
    out = run(f"{line} --epsilon linear:1:0.5:episodes=9 --seed 0")[1]
    assert "alpha visits(0.5), epsilon linear(1, 0.5, episodes=9)" in out
    assert out.splitlines()[0].endswith("optimal 1")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("train Blackjack-v1 --steps 100", "sampled in"),
        ("train gridworld --gamma 1 --steps 100", "no optimum"),
        ("train windy --steps 1", "may never end"),
        ("solve maze.txt --step-reward -1e-2", "policy: 0.97"),
        (
            "train windy --steps 9 --epsilon decay:0.005:1:0.05:unit=episodes",
            "decay(0.005, 1, 0.05",
        ),
        ("train windy --steps 9 --alpha array:1:0.5:0.25", "from 1 to 0.25"),
        (f"train maze.txt --steps 9 --save {os.devnull} --json {os.devnull}", "greedy return"),
        ("train endless.txt --steps 9 --time-limit 5", "greedy return -0.5"),
        ("solve gridworld --gamma 0.9", "reward per step of this policy: 2"),
        ("show Blackjack-v1", "usable ace; 2 actions"),
        (
            "train mountain_car --features 4:6 --steps 9 --time-limit 9 --plot a.png",
            "tilings=4, tiles=6",
        ),
        ("solve windy --gamma 1", "return of this policy: -15"),
    ],
)
def test_what_is_said(run, line, said):
    status, out, _ = run(line)
    assert (status, said in out) == (0, True)


SHOP_FILE = """
import qlearn_c as ql

def reset(s, rng):
    s.stock = 0

def step(s, order, rng):
    stock = min(s.stock + order, 9)
    s.stock = stock - min(stock, rng.poisson(3.0))
    return s.price * (stock - s.stock) - 2 * order, False

def base_stock(s):
    return max(0, 5 - s.stock)

shop = ql.Simulator(reset, step, {"stock": range(10)}, 6, parameters={"price": 5.0})
"""


def test_compare_and_export_give_what_python_does(run):
    lake = toy("FrozenLake-v1")
    assert run("train FrozenLake-v1 --steps 50000 --runs 2 --seed 0 --save a.npz")[0] == 0
    policies = {"a.npz": ql.load("a.npz"), "optimal": ql.solve(lake, 0.9), "1": 1}
    status, text, _ = run("compare FrozenLake-v1 a.npz optimal 1 --gamma 0.9 --json c.json")
    table = ql.compare(lake, policies)
    assert (status, text) == (0, f"{table}\n")
    assert json.loads(Path("c.json").read_text())["rows"] == table.rows()
    assert run("export a.npz a.h a.csv --run 1")[::2] == (0, "")
    written = Path("a.h").read_text()
    policies["a.npz"].export("a.h", run=1)
    assert Path("a.h").read_text() == written and Path("a.csv").exists()
    for line, said in (
        ("export a.npz a.txt", "ending of an exported file"),
        ("export a.npz a.h --gamma 0.5", "--gamma is for an optimal policy"),
        ("compare FrozenLake-v1 random --set price 4", "a simulator's parameters"),
        ("compare FrozenLake-v1 a.npz --csv a.npz", "would overwrite the input"),
    ):
        assert said in run(line)[2]


@pytest.mark.slow
def test_every_example_in_the_help_works(run):
    Path("shop.py").write_text(SHOP_FILE)
    assert run("train shop.py:shop --steps 2000 --save shop.npz")[0] == 0
    for command, lines in _EXAMPLES.items():
        for line in lines:
            assert line in run(f"{command} --help")[1]
            brief = " --steps 2000" * (command in ("train", "sweep") and "episodes" not in line)
            assert run(line.removeprefix("qlearn ") + brief)[::2] == (0, "")
    assert "→ → → G" in run("show table.bin")[1]
    assert "on fresh seeds" in run("show study.npz --plot s.svg --curve c.pdf --json s.json")[1]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "required"),
        ("train", "required"),
        ("train nowhere.txt", "no such file"),
        ("train maze.txt --lr 0.1", "qlearn train --help"),
        ("solve .", "is a folder"),
        ("train cliff", "cliff_walking"),
        ("train Taxi-v2", "Taxi-v4"),
        ("train Pendulum-v1", "Box"),
        ("train FrozenLake-v1 --option map_name=9x9", "9x9"),
        ("train FrozenLake-v1 --option colour=red", "colour"),
        ("train windy --slip 0.1", "for a map file"),
        ("train maze.txt --alpha fast", "schedule"),
        ("train maze.txt --alpha 2", "alpha must be"),
        ("train maze.txt --steps 1e15 --plot a.doc", ".png"),
        ("train maze.txt --steps 1e15 --save no/a.npz", "folder that exists"),
        pytest.param("train maze.txt --steps 1e15 --save /proc/a", "/proc/a", marks=linux_only),
        (f"train maze.txt --steps 1e15 --checkpoint {os.devnull}", "not a plain file"),
        ("train endless.txt", "no episode on this map can end"),
        ("train maze.txt --csv maze.txt", "would overwrite the input"),
        ("train Taxi-v4 --algorithm td --steps 1e15 --plot a.png", "nothing for --plot"),
        ("train mountain_car --steps 1e15 --rows a.csv", "nothing for --rows"),
        ("solve gridworld --gamma 1", "no finite value"),
        ("solve Blackjack-v1", "no table P"),
        ("sweep maze.txt --plot a.png", "several values"),
        ("show maze.txt --csv a.csv", "nothing for --csv"),
        ("show Blackjack-v1 --plot a.png", "nothing for --plot"),
        ("train mine.py", "it has ql, "),
        ("train gone.py:shop", "No such file"),
        ("train mine.py:machine --json mine.py", "would overwrite the input"),
        ("train windy --algorithm mine.py:rule --csv mine.py", "would overwrite the input"),
        ("train mine.py:machine --option size=1", "no --option size"),
        ("train mine.py:shop --set price 1 2", "one value"),
        ("train mine.py:shop --set prize 1", "price"),
        ("train prisoners_dilemma --set 'agents[0].alpha' fast", "schedule"),
        ("train mine.py:shop --set price=1", "--set NAME VALUE"),
        ("train broken.py:shop", "broken.py, line 2: NameError"),
        ("train windy --algorithm mine.py:misspelt", "reads 'r', but has only"),
        ("solve log.csv", "from_log"),
        ("show gone.npz", "gone.npz: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_a_status(run, line, said):
    status, _, err = run(line)
    assert status in (1, 2)
    assert said in err
    assert err.count("\n") == 1


@linux_only
def test_a_save_that_fails_after_the_work_loses_nothing(run, folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    status, out, err = run("train maze.txt --steps 500 --save /dev/full --csv a.csv")
    assert (status, "greedy return" in out, (folder / "a.csv").exists()) == (1, True, True)
    assert ql.load(err.split()[-2]).steps == 500


def test_a_finished_checkpoint_is_said_to_be_merely_loaded(run):
    first, second = (run("sweep maze.txt --steps 9 --runs 2 --checkpoint kept") for _ in range(2))
    assert ("nothing was trained" in first[1], "nothing was trained" in second[1]) == (False, True)


def test_the_version_is_the_changelogs_newest(run):
    newest = re.findall(r"^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)[0]
    assert run("--version")[:2] == (0, f"qlearn_c {newest}\n")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("solve mine.py:machine", "worn  fix"),
        ("solve mine.py:bandit --option best=7", "of this policy: 7"),
        ("train mine.py:shop --steps 1e4 --set price 3", "greedy return 3"),
        ("sweep mine.py:shop --steps 1e4 --runs 2 --set price 3 8", "price=8, with 8"),
        ("train prisoners_dilemma --set 'agents[1].policy' 0", "long run: 5, 0"),
        ("train FrozenLake-v1 --algorithm td --steps 9", "values: 0: "),
        ("show maze.txt --plot maze.png", "S . ."),
    ],
)
def test_problems_and_settings_from_python_are_reached(run, line, said):
    status, out, err = run(line)
    assert (status, err) == (0, "")
    assert said in out


@pytest.mark.parametrize(
    ("flags", "table"),
    [
        ("--algorithm mine.py:rule", [0, 3]),
        ("--algorithm td --policy mine.py:second --gamma 0", [1]),
        ("--algorithm td --policy 0.0,1.0 --gamma 0", [1]),
        ("--algorithm monte_carlo --policy 0 --gamma 0", [0]),
    ],
)
def test_rules_and_policies_are_reached(run, flags, table):
    assert run(f"train mine.py:bandit --steps 1000 --save a.npz {flags}")[0] == 0
    result = ql.load("a.npz")
    assert (result.v if "policy" in flags else result.q[0]) == pytest.approx(table, abs=1e-4)


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_no_progress_silences_every_bar(run, monkeypatch, command):
    monkeypatch.setattr("qlearn_c._support.progress._DELAY", 0)
    monkeypatch.setattr("qlearn_c._support.progress._watched", lambda: True)
    line = f"{command} blackjack --steps 1000 --runs 2 --json a.json"
    assert ("%|" in run(line)[2], run(f"{line} --no-progress")[2]) == (True, "")
