import ctypes
import json
import os
import shutil
import subprocess

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import random_mdp, stepped, toy

import qlearn_c as ql

STRICT = ["-Werror", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wfloat-equal"]
STRICT += ["-Wdouble-promotion", "-Wcast-qual", "-Wundef"]


def compiled(folder, header, call, result="int"):
    """Returns a function of (x, allowed, step) that makes the call, once it compiles cleanly."""
    compilers = [("gcc", "c", "c99"), ("g++", "c++", "c++11"), ("clang", "c", "c99")]
    compilers = [each for each in compilers if shutil.which(each[0])]
    if not compilers:
        pytest.skip("needs a C compiler")
    os.replace(header, "policy.h")
    (folder / "use.c").write_text(
        '#include "policy.h"\n#include "policy.h"\n'
        f"{result} call(const float *x, const unsigned char *allowed, long step)\n"
        f"{{ (void)x, (void)allowed, (void)step; return {call}; }}\n"
    )
    for name, language, standard in compilers:
        command = [name, "-x", language, f"-std={standard}", *STRICT, "-fsyntax-only", "use.c"]
        subprocess.check_call(command)
    library = folder / f"{len(list(folder.glob('*.so')))}.so"
    command = [compilers[0][0], "-O3", "-ffp-contract=fast", "-march=native", "-shared", "-fPIC"]
    subprocess.check_call([*command, "use.c", "-o", library])
    function = ctypes.CDLL(str(library)).call
    function.restype = ctypes.c_int if result == "int" else ctypes.c_char_p
    return lambda x, allowed=None, step=0: function(
        np.array(x, np.float32).tobytes(),
        None if allowed is None else np.array(allowed, np.uint8).tobytes(),
        ctypes.c_long(step),
    )


def answer(act, *arguments, **options):
    try:
        return act(*arguments, **options)
    except ValueError:
        return -1


def observations(tiles, count):
    """Half lie on the edges of tiles or a float away from one, and some are far out of range."""
    random, (low, high) = np.random.default_rng(0), np.array([tiles.low, tiles.high])
    places = random.uniform(-0.1, 1.1, (count, len(low)))
    parts = np.array(tiles.tiles) * tiles.tilings
    places[::2] = np.round(places[::2] * parts) / parts
    found = (low + places * (high - low)).astype(np.float32)
    found[::4] = np.nextafter(found[::4], random.choice([-9, 9], found[::4].shape).astype("f4"))
    found[1::50, 0] = np.resize([np.inf, -np.inf, 3e38, -1e30, np.nan], len(found[1::50]))
    return found


def scrambled(problem, **options):
    result = ql.train(problem, steps=10, seed=0, **options)
    result.q = np.random.default_rng(0).normal(size=result.q.shape).round(1)
    return result


@pytest.mark.parametrize(
    ("problem", "tiles"),
    [
        (ql.envs.mountain_car(), None),
        (ql.envs.cart_pole(), ql.Tiles(5, [2, 3, 4, 3])),
        (ql.envs.mountain_car(), ql.Tiles(1, 7)),
    ],
)
def test_a_header_of_tiles_gives_acts_answer(folder, problem, tiles):
    result = scrambled(problem, features=tiles)
    result.export("car.h")
    act = compiled(folder, "car.h", "car_act(x)")
    seen = observations(result.settings.features, 10_000)
    assert [act(x) for x in seen] == [answer(result.act, x) for x in seen]


def test_json_and_csv_of_tiles_can_be_acted_from_as_the_manual_says(folder):
    result = scrambled(ql.envs.mountain_car(), features=ql.Tiles(4, [3, 5]))
    result.export("car.json"), result.export("car.CSV")
    tiles, rows = json.loads((folder / "car.json").read_text())["tiles"], pd.read_csv("car.CSV")
    low, scale, top, weights = (np.float32(tiles[n]) for n in ("low", "scale", "top", "weights"))
    for x in observations(result.settings.features, 600)[3::2]:
        if not np.abs(x).max() < 1e9:
            continue
        parts = np.floor(np.clip((x - low) * scale, 0, top) * 4).astype(int)
        places = (parts + tiles["shifts"]) // 4 @ tiles["strides"]
        np.testing.assert_allclose(weights[range(4), places].sum(0), result.values(x), atol=1e-6)
        inside = ((rows.filter(like=" from") <= x).values & (x < rows.filter(like=" below"))).all(
            axis=1
        )
        np.testing.assert_allclose(
            rows[inside].filter(like="weight").sum(), result.values(x), atol=1e-6
        )


def reset(s, rng):
    s.x, s.y = -3, 0


def step(s, action, rng):
    s.x, s.y = rng.integers(-3, 4), rng.integers(0, 2 + (s.x > 0))
    return action * s.x, False


def fits(s, action):
    return action != (s.x + s.y) % 3


@pytest.mark.parametrize("tabulate", [True, False])
def test_a_header_of_a_table_keeps_to_the_mask_and_refuses_what_act_does(folder, tabulate):
    world = ql.Simulator(reset, step, {"x": range(-3, 4), "y": range(4)}, 3, mask=fits)
    seen = np.random.default_rng(0).choice([*range(-5, 6), 0.5, 1e20, np.nan], (10_000, 2)).tolist()
    for source in (scrambled(world, tabulate=tabulate), ql.solve(world)):
        source.export("world.h")
        act = compiled(folder, "world.h", "world_act(x)")
        assert [act(x) for x in seen] == [answer(source.act, x) for x in seen]
        source.export("world.csv")
        for x, y, action in pd.read_csv("world.csv").values.tolist():
            assert action == source.act((x, y)) != (x + y) % 3


def test_masks_that_change_are_the_callers_to_give(folder):
    random = np.random.default_rng(0)
    taxi = scrambled(stepped("Taxi-v4"), action_mask=True)
    agent = ql.Agent(gymnasium.spaces.Box(0, 1, (1,)), 6, seed=0)
    agent.q = random.normal(size=agent.q.shape)
    agent.act([0.5], [1, 0, 1, 1, 1, 1])
    for source, seen, options in (
        (taxi, random.integers(500, size=300), {}),
        (agent, random.random((300, 1), np.float32), {"greedy": True}),
    ):
        source.export("p.h")
        act = compiled(folder, "p.h", "p_act_masked(x, allowed)")
        for x in seen:
            mask = (random.random(6) < 0.5) | (np.arange(6) == random.integers(6))
            assert act(x, mask) == source.act(x, mask=mask, **options)
        assert act(seen[0], [0] * 6) == -1


def test_a_horizon_a_run_and_an_agent_of_a_game_are_exported(folder):
    timed = ql.solve(toy("FrozenLake-v1"), horizon=9)
    timed.export("timed.h"), timed.export("timed.json")
    act = compiled(folder, "timed.h", "timed_act(x, step)")
    assert [[act(s, None, t) for s in range(16)] for t in range(9)] == timed.policy.tolist()
    assert act(0, None, 9) == act(0, None, -1) == -1
    entries = json.loads((folder / "timed.json").read_text())["policy"]
    assert len(entries) == 9 * 11
    assert all(e["action"] == timed.act(e["state"], e["step"]) for e in entries)

    game = scrambled(ql.envs.prisoners_dilemma(), runs=3)
    game.export("game.csv", run=2, agent=1)
    assert pd.read_csv("game.csv")["action"].tolist() == game.q[2, 1].argmax(axis=1).tolist()


def test_labels_and_file_names_stay_text(folder):
    states = ['*/ "; int x; /*', "??/\n\\", "=cmd()", "çığ\0 7"]
    rows = [
        (s, a, 1, s, float(a == "@go" and k % 2))
        for k, s in enumerate(states)
        for a in ("-1+1", "@go")
    ]
    solution = ql.solve(ql.MDP.from_transitions(rows, name="*/ #error\n"))
    solution.export(name := "9 */ ü-(x).h".replace("/", ""))
    call = "step ? policy_9_x_action_label(policy_9_x_act(x)) : policy_9_x_state_label((long)*x)"
    label = compiled(folder, name, call, "const char *")
    for k, state in enumerate(solution.mdp.states):
        assert label(k).decode() == state.partition("\0")[0]
        assert label(k, None, 1).decode() == solution.act(state)
    solution.export("a.json"), solution.export("a.csv")
    entries = json.loads((folder / "a.json").read_text())["policy"]
    assert {e["state"]: e["action"] for e in entries} == {s: solution.act(s) for s in states}
    cells = pd.read_csv("a.csv")
    assert set(cells["action"]) == {"'-1+1", "'@go"} and "'=cmd()" in set(cells["state"])


def test_an_unknown_ending_is_refused_and_nothing_is_written(folder):
    with pytest.raises(ValueError, match=r"choose from \.h, \.json, \.csv"):
        ql.solve(random_mdp(0)).export("policy.txt")
    assert not list(folder.iterdir())
