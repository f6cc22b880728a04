"""Times this library beside its peers: python benchmarks/run.py [section ...]"""

from __future__ import annotations

import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import gymnasium
import markets
import mdpsolver
import numpy as np
from default_methods import rivals as by_default
from games import BASELINE, BY_HAND, MARKET
from methods import ROWS, random_mdp
from peers import (
    ALPHA,
    EPSILON,
    GAMMA,
    Work,
    clock_cycles,
    gymnasium_loop,
    jax_loop,
    numba_loop,
    numpy_learner,
)
from playing import EPISODES
from playing import rivals as played
from simulators import RIVALS
from timing import processor, race, table

import qlearn_c as ql

LAKE, TAXI = (
    ql.MDP.from_gymnasium(gymnasium.make(name)) for name in ("FrozenLake8x8-v1", "Taxi-v4")
)
MILLION = 1_000_000


def ours(mdp: Any, **options: Any) -> Work:
    options = {"alpha": ALPHA, "epsilon": EPSILON, "gamma": GAMMA, "threads": 1, **options}
    return lambda: int(np.sum(ql.train(mdp, **{"seed": 0} | options).steps))


def repeated(work: Work, times: int) -> Work:
    return lambda: sum(work() for _ in range(times))


def field(side: int) -> str:
    """A square map with one cell in fifty a hole, and the goal in the corner."""
    cells = np.where(np.random.default_rng(0).random((side, side)) < 0.02, "H", ".")
    cells[-2:, -2:] = [[".", "."], [".", "G"]]
    return "\n".join(map("".join, cells))


def peers() -> None:
    many = {"steps": MILLION, "runs": 256}
    rows = []
    for name, mdp in (("FrozenLake8x8", LAKE), ("Taxi", TAXI)):
        speeds = race(
            {
                "clock": clock_cycles,
                "Gymnasium + NumPy": gymnasium_loop(partial(gymnasium.make, mdp.name), 20_000),
                "JAX, 256 runs": jax_loop(mdp, 20_000, 256),
                "Numba": numba_loop(mdp, MILLION, 4),
                "qlearn_c, one run": repeated(ours(mdp, steps=MILLION), 10),
                "qlearn_c, 256 runs, one thread": ours(mdp, **many),
                "qlearn_c, 256 runs, two threads": ours(mdp, **many, threads=2),
            }
        )
        hertz = speeds.pop("clock")
        rows += [
            f"{name} | {loop} | {speed / MILLION:.4g} | {hertz / speed:,.1f} | "
            f"{speed / speeds['Numba']:.3g}×"
            for loop, speed in speeds.items()
        ]
        *_, one, two = speeds.values()
        rows[-1] += f" ({two / one:.2f}× one thread)"
    table("problem | loop | M steps/s | cycles a step | against Numba", rows)
    print(f"\nThe clock ran at {hertz / 1e9:.2f} GHz.")


def algorithms() -> None:
    one_step = ("q_learning", "sarsa", "expected_sarsa", "double_q")
    work = {name: {"algorithm": name, "steps": 500_000} for name in one_step}
    for name in ("q_lambda", "sarsa_lambda", "dyna_q"):
        work[name] = {"algorithm": name, "steps": 50_000}
    work["q_learning, softmax"] = {"steps": 50_000, "epsilon": None, "temperature": 0.1}
    columns = [race({n: ours(mdp, runs=64, **o) for n, o in work.items()}) for mdp in (LAKE, TAXI)]
    table(
        "algorithm | FrozenLake8x8, M steps/s | Taxi, M steps/s",
        [
            " | ".join(
                [
                    name,
                    *(
                        f"{c[name] / MILLION:.3g} ({c[name] / c['q_learning']:.0%})"
                        for c in columns
                    ),
                ]
            )
            for name in work
        ],
    )


def _against(speeds: dict[str, float]) -> list[str]:
    """Numba's speed, and then each other with its ratio to that."""
    (_, numba), *others = speeds.items()
    return [f"{numba / MILLION:.3g}", *(f"{s / MILLION:.3g} ({s / numba:.1f}×)" for _, s in others)]


def methods() -> None:
    rows = []
    for row in ROWS:
        mdp = random_mdp(*row.shape)
        work = {
            "Numba": row.peer(mdp),
            "many": ours(mdp, steps=row.steps, runs=64, **row.options),
            "one": repeated(ours(mdp, steps=row.steps, **row.options), 4),
        }
        shape = " × ".join(map(str, row.shape[:3]))
        rows.append(" | ".join([row.label, shape, *_against(race(work, 5))]))
    table("method | states × actions × outcomes | Numba, M steps/s | 64 runs | one run", rows)


def defaults() -> None:
    rows, unset = [], {"alpha": None, "epsilon": None, "gamma": None}
    for name, (problem, options, by_hand) in by_default().items():
        many, one = (ours(problem, runs=runs, **unset, **options) for runs in (32, 1))
        speeds = race({"Numba": by_hand, "many": many, "one": one}, 2)
        rows.append(" | ".join([name, *_against(speeds)]))
    table("`train(problem)` | Numba by hand, M steps/s | 32 runs | one run", rows)


_START = """
import time, qlearn_c as ql
start = time.perf_counter()
def reset(s, rng):
    s.stock = 0
def step(s, action, rng):
    stock = min(s.stock + action, 50)
    sold = min(stock, rng.poisson(6.0))
    s.stock = stock - sold
    return 5.0 * sold - 2 * action, False
ql.train(ql.Simulator(reset, step, {"stock": range(51)}, 21), steps=10_000, tabulate=%s)
print(f"{time.perf_counter() - start:.2f}")
"""


def starts() -> None:
    """From the end of a script's imports to the end of a short training. It includes Numba's."""
    rows = []
    for name, tabulate in (("the shop", None), ("the shop, with `tabulate=False`", False)):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", _START % tabulate]
            places = os.environ | {"QLEARN_C_CACHE": folder}
            seconds = [subprocess.check_output(command, env=places, text=True) for _ in range(2)]
        rows.append(" | ".join([name, *map(str.strip, seconds)]))
    table("a script | seconds of its first start | of its second", rows)


def _in_process(work: tuple[Any, dict[str, Any]]) -> int:
    return ours(work[0], **work[1])()


def threads() -> None:
    """The processes each get half of the runs, and are started beforehand."""
    jobs = {
        "FrozenLake8x8, 256 runs": (LAKE, {"steps": 2 * MILLION}, 256),
        "FrozenLake8x8, 40 runs": (LAKE, {"steps": 8 * MILLION}, 40),
        "pricing, 128 runs that stop when stable": (MARKET, BASELINE, 128),
    }
    rows = []
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for name, (problem, options, runs) in jobs.items():
            halves = [(problem, options | {"runs": runs // 2, "seed": k}) for k in range(2)]
            work = {f"{n}": ours(problem, runs=runs, threads=n, **options) for n in (1, 2)}
            work["apart"] = lambda halves=halves: sum(pool.map(_in_process, halves))
            one, two, apart = race(work, 7).values()
            rows.append(f"{name} | {two / one:.2f}× | {apart / one:.2f}× | {two / apart:.0%}")
    table("work | two threads against one | two processes | threads against processes", rows)


def backends() -> None:
    rows = []
    for name, mdp in (("FrozenLake8x8", LAKE), ("Taxi", TAXI)):
        work = {each: ours(mdp, steps=300_000, runs=256, backend=each) for each in ql.backends()}
        rows.append(" | ".join([name, *(f"{s / MILLION:.3g}" for s in race(work, 5).values())]))
    table(" | ".join(["256 runs, M steps/s", *ql.backends()]), rows)
    counts = (1, 2, 4, 8, 16, 32)
    speeds = race({f"{n}": ours(LAKE, steps=MILLION, runs=n) for n in counts}, 5).values()
    table(
        " | ".join(["runs on one thread", *map(str, counts)]),
        [" | ".join(["FrozenLake8x8, M steps/s", *(f"{s / MILLION:.3g}" for s in speeds)])],
    )


def conditions() -> None:
    rows = []
    for label, mdp, episodes in (("FrozenLake8x8", LAKE, 13_000), ("Taxi", TAXI, 60_000)):
        plain, *others = race(
            {
                "plain": ours(mdp, steps=MILLION, runs=256),
                "default schedules": ours(mdp, steps=MILLION, runs=256, alpha=None, epsilon=None),
                "a budget in episodes": ours(mdp, episodes=episodes, runs=256),
                "α by visits": ours(mdp, steps=MILLION // 10, runs=256, alpha=ql.visits()),
            },
            rounds=5,
        ).items()
        rows += [
            f"{label}, {n} | {s / plain[1]:.0%} of the speed with constants and steps"
            for n, s in others
        ]

    masked = ql.MDP.from_gymnasium(gymnasium.make("Taxi-v4"), action_mask=True)
    kings = ql.MDP.from_map(field(8), slip=0.2, king_moves=True)
    general = {"masked": masked, "plain": TAXI, "kings": kings}
    speeds = race({n: ours(mdp, steps=MILLION, runs=64) for n, mdp in general.items()}, 5)
    with_mask, without, eight = speeds.values()
    rows += [
        f"Taxi with its mask, 64 runs | {with_mask / without:.0%} of its speed without",
        f"an 8×8 slippery map with eight moves, 64 runs | {eight / MILLION:.3g} M steps/s",
    ]

    big = ql.MDP.from_map(field(1000), slip=2 / 3)
    speeds = race(
        {"ours": ours(big, steps=MILLION, runs=16), "Numba": numba_loop(big, MILLION, 4)}, 5
    )
    rows.append(
        f"1000×1000 slippery map, random starts, 16 runs | {speeds['ours'] / MILLION:.3g} "
        f"M steps/s, {speeds['ours'] / speeds['Numba']:.2f}× Numba"
    )
    short = repeated(ours(LAKE, steps=1000), 100)
    speeds = race(
        {
            "ours": short,
            "Gymnasium": repeated(gymnasium_loop(partial(gymnasium.make, LAKE.name), 1000), 5),
        }
    )
    rows.append(
        f"a call of 1,000 steps on a ready MDP | {1000 * MILLION / speeds['ours']:.0f} µs, "
        f"1/{speeds['ours'] / speeds['Gymnasium']:.0f} of the Gymnasium + NumPy loop's time"
    )
    table("work, on one thread | result", rows)


def simulators() -> None:
    rows = []
    for name, (problem, options, by_hand) in RIVALS.items():
        alone = ours(problem, **options | {"steps": 10 * options["steps"]})
        work = {"Numba": by_hand, "many": ours(problem, runs=64, **options), "one": alone}
        rows.append(" | ".join([name, *_against(race(work))]))
    table("simulator | Numba by hand, M steps/s | 64 runs | one run", rows)


def playing() -> None:
    rows = []
    for name, (problem, policy, limit, by_hand) in played().items():

        def ours(threads: int, given: Any = (problem, policy), limit: Any = limit) -> Work:
            options = {"time_limit": limit, "threads": threads}
            return lambda: len(ql.simulate(*given, EPISODES, **options).returns)

        speeds = race({"hand": by_hand, "one": ours(1), "two": ours(2)})
        ratios = (f"{speeds[each] / speeds['hand']:.1f}×" for each in ("one", "two"))
        rows.append(" | ".join([name, f"{1000 * EPISODES / speeds['hand']:.3g}", *ratios]))
    table("100,000 episodes | Numba by hand, ms | ours on one thread | on two", rows)


def games() -> None:
    work = {
        "qlearn_c, 256 runs": ours(MARKET, runs=256, **BASELINE),
        "qlearn_c, one run": repeated(ours(MARKET, **BASELINE), 3),
    }
    speeds = race(BY_HAND | work, 5)
    plain, tuned = (speeds[name] for name in BY_HAND)
    table(
        "pricing duopoly, one thread | M periods/s | against plain | against tuned",
        [
            f"{n} | {s / MILLION:.3g} | {s / plain:.3g}× | {s / tuned:.3g}×"
            for n, s in speeds.items()
        ],
    )
    wide, options = ql.envs.logit_pricing(prices=30), BASELINE | {"runs": 64, "steps": 200_000}
    work = {f"{each}": ours(wide, counterfactual=each, **options) for each in (False, True)}
    usual, every = race(work, 3).values()
    table(
        "30 prices, 64 runs | M periods/s | share",
        [
            f"ordinary updates | {usual / MILLION:.3g} | 1",
            f"counterfactual ones | {every / MILLION:.3g} | {every / usual:.2f}",
        ],
    )
    markets.main()


_STUDY = """
import re, sys, time, qlearn_c as ql
market, options = ql.envs.logit_pricing(), {"runs": int(sys.argv[1]), "steps": 10**5, "seed": 0}
ql.sweep(market, {}, until_stable=10**5, **options)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
result, start = ql.train(market, **options), time.perf_counter()
result.limit_play(), result.impulse_response()
middle = time.perf_counter()
result.best_response()
seconds = f"{middle - start:.2f} | {time.perf_counter() - middle:.2f}"
print(f"{peak:.0f} | {result.q.nbytes / 2**20:.0f} | {seconds}")
"""


def game_studies() -> None:
    rows = [
        f"{runs:,} | "
        + subprocess.check_output([sys.executable, "-c", _STUDY, str(runs)], text=True).strip()
        for runs in (1000, 10_000)
    ]
    table("runs | a study's peak MiB | MiB of all tables | limit play, s | best responses, s", rows)


class Corridor(gymnasium.Env[int, int]):
    """An environment that costs almost nothing, so that the loop around it shows."""

    observation_space, action_space = gymnasium.spaces.Discrete(20), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action: int) -> Any:
        self.position = self.position + 1 if action else max(self.position - 1, 0)
        return self.position, -1.0, self.position == 19, False, {}


def python_loops() -> None:
    random, count = np.random.default_rng(0), 100_000
    s, sp = random.integers(500, size=(2, count))
    a, rewards, ends = random.integers(6, size=count), random.normal(size=count), s < 25
    transitions = list(zip(s.tolist(), rewards.tolist(), sp.tolist(), ends.tolist(), strict=True))
    settings = {"alpha": ALPHA, "epsilon": EPSILON, "gamma": GAMMA, "seed": 0}

    def agent_loop() -> int:
        agent = ql.Agent(500, 6, **settings)
        for state, reward, following, terminated in transitions:
            agent.update(state, agent.act(state), reward, following, terminated)
        return count

    def replay() -> int:
        ql.Agent(500, 6, **settings).update(s, a, rewards, sp, ends)
        return count

    plain = numpy_learner(transitions, (500, 6))
    races = {
        "`act` + `update`, 500 × 6": (agent_loop, plain),
        "`update` on arrays": (replay, plain),
    }
    makers: dict[str, Any] = {
        "Blackjack": lambda: gymnasium.Wrapper(gymnasium.make("Blackjack-v1")),
        "Taxi with a fickle passenger": partial(gymnasium.make, "Taxi-v4", fickle_passenger=True),
        "a corridor, as your own class": Corridor,
    }
    for name, make in makers.items():
        races[f"stepped `train`, {name}"] = ours(make(), steps=30_000), gymnasium_loop(make, 30_000)
    rows = []
    for name, (work, peer) in races.items():
        fast, slow = race({"ours": work, "peer": peer}).values()
        rows.append(f"{name} | {1e6 / fast:.3g} | {1e6 / slow:.3g} | {fast / slow:.3g}×")
    table("work | µs a step | µs by hand, in NumPy | speed against that", rows)


_LOAD = """
import re, sys, time, qlearn_c as ql
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
text, before, start = sys.stdin.read(), peak(), time.perf_counter()
ql.train(ql.MDP.from_map(text, slip=2 / 3), steps=1)
print(f"{time.perf_counter() - start:.2f} | {peak():.0f} | {peak() - before:.0f}")
"""


def maps() -> None:
    """Each in a process of its own, for its peak memory as Linux reports it."""
    rows = [
        f"{side}×{side} | "
        + subprocess.check_output(
            [sys.executable, "-c", _LOAD], input=field(side), text=True
        ).strip()
        for side in (316, 1000)
    ]
    table("slippery map | seconds to load and take a step | peak MiB | of which the map", rows)


_LOG = """
import re, sys, time, numpy as np, pandas as pd, qlearn_c as ql
def memory(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
random, rows = np.random.default_rng(0), int(sys.argv[1])
def column(word, count):
    return random.choice(np.array([f"{word} {k}" for k in range(count)], object), rows)
log = pd.DataFrame({"state": column("state", 300), "action": column("action", 5),
                    "reward": random.normal(size=rows), "next_state": column("state", 300)})
open("/proc/self/clear_refs", "w").write("5")
before, start = memory("VmRSS"), time.perf_counter()
ql.solve(ql.MDP.from_log(log)).held_out
print(f"{time.perf_counter() - start:.2f} | {memory('VmHWM') - before:.0f}")
"""


def logs() -> None:
    rows = [
        f"{size:,} | "
        + subprocess.check_output([sys.executable, "-c", _LOG, str(size)], text=True).strip()
        for size in (MILLION, 10 * MILLION)
    ]
    table("rows of a log | seconds | peak MiB beside the DataFrame", rows)


def solving() -> None:
    mdp, tolerance = ql.MDP.from_map(field(300), slip=2 / 3), 1e-6
    # mdpsolver knows no termination, but a map's exits already lead to themselves for nothing.
    rewards, odds, columns = ([[] for _ in range(mdp.n_states)] for _ in range(3))
    for s, a in np.ndindex(mdp.n_states, mdp.n_actions):
        outcomes, merged = mdp.transitions(s, a), {}
        for p, following, *_ in outcomes:
            merged[following] = merged.get(following, 0) + p
        rewards[s].append(sum(p * reward for p, _, reward, _ in outcomes))
        odds[s].append(list(merged.values()))
        columns[s].append(list(merged))

    exact, rows = ql.solve(mdp, GAMMA, tolerance=1e-12).v, []
    seconds = 1 / race({"": lambda: bool(ql.solve(mdp, GAMMA, tolerance=tolerance))}, 3)[""]
    error = np.abs(ql.solve(mdp, GAMMA, tolerance=tolerance).v - exact).max()
    rows.append(f"ql.solve, one thread | {seconds:.2f} | {error:.0e} | 1×")
    for options in ({}, {"algorithm": "vi"}):
        times = []
        for _ in range(3):
            model = mdpsolver.model()
            model.mdp(discount=GAMMA, rewards=rewards, tranMatProbs=odds, tranMatColumns=columns)
            model.solve(tolerance=tolerance, **options)
            times.append(model.getRuntime() / 1000)
        label = ", ".join(f"{name}={value}" for name, value in options.items()) or "defaults"
        error = np.abs(model.getValueVector() - exact).max()
        rows.append(
            f"mdpsolver, {label} | {min(times):.2f} | {error:.0e} | {min(times) / seconds:.1f}×"
        )
    table(
        "300×300 slippery map, tolerance 1e-6 | seconds | largest error | time against ours", rows
    )


if __name__ == "__main__":
    sections = {
        each.__name__: each
        for each in (
            peers,
            algorithms,
            methods,
            defaults,
            threads,
            backends,
            conditions,
            simulators,
            starts,
            playing,
            games,
            game_studies,
            python_loops,
            maps,
            logs,
            solving,
        )
    }
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(f"choose sections from: {', '.join(sections)}")
    print(f"{processor()}, backends {ql.backends()}")
    for section in sys.argv[1:] or sections:
        sections[section]()
