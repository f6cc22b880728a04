"""Other processors, under qemu-user. Debian has the tools: see .ci/run."""

import os
import platform
import runpy
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ALGORITHMS, METHODS, ROOT, random_mdp, toy

import qlearn_c as ql
from qlearn_c._support.native import ffi
from qlearn_c.engine.cuda.copies import arrays_in
from qlearn_c.engine.starting import Group, keys_of, start_batch

pytestmark = pytest.mark.slow


def needs(*tools):
    usable = platform.machine() == "x86_64" and all(map(shutil.which, tools))
    sanitized = "asan" in os.environ.get("LD_PRELOAD", "")
    return pytest.mark.skipif(not usable or sanitized, reason=f"needs x86-64 and {tools}")


arm = needs("aarch64-linux-gnu-gcc", "qemu-aarch64")


def emulated(folder, compiler, *emulator, options=()):
    program = folder / "replay"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        flags = runpy.run_path("csrc/build.py")["FLAGS"]
    sources = [*(ROOT / "csrc").rglob("*.c"), ROOT / "tests/native/replay.c"]
    objects = [folder / f"{k}.o" for k in range(len(sources))]
    build = [compiler, *flags, *options, "-Werror", "-Wall", "-Wextra", f"-I{ROOT / 'csrc'}", "-c"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda s, o: subprocess.check_call([*build, s, "-o", o]), sources, objects))
    subprocess.check_call([compiler, "-static", *objects, "-lm", "-o", program])

    def run(blocks, *arguments):
        """Returns the bytes of each block after the first two, once it has worked on them."""
        buffers = [b.tobytes() if isinstance(b, np.ndarray) else ffi.buffer(b)[:] for b in blocks]
        addresses = [
            b.ctypes.data if isinstance(b, np.ndarray) else int(ffi.cast("size_t", b))
            for b in blocks
        ]
        image = b"".join(
            struct.pack("<QQ", a, len(b)) + b for a, b in zip(addresses, buffers, strict=True)
        )
        output = subprocess.check_output([*emulator, program, *arguments], input=image)
        ends = np.cumsum([len(b) for b in buffers[2:]])
        return [output[end - len(b) : end] for end, b in zip(ends, buffers[2:], strict=True)]

    return run


@pytest.fixture(scope="module")
def on_arm(tmp_path_factory):
    return emulated(tmp_path_factory.mktemp("arm"), "aarch64-linux-gnu-gcc", "qemu-aarch64")


def assert_same_there(there, backends, here):
    """Trains the same runs again on the other processor."""
    batch, count = here.internals.batch, len(here.q)
    fresh = start_batch(batch.problem, [Group(here.settings, range(count))], here.seed, 100)
    for ours, theirs in zip(fresh.learners, batch.learners, strict=True):
        for name in ours.arrays.keys() & {"pending", "links"}:  # Python makes their room.
            ours.arrays[name] = np.zeros_like(theirs.arrays[name])
        if "records" in ours.arrays:  # Seeding there resets them again.
            ours.arrays["records"][:] = batch.problem.code.record(here.settings.parameters or {})
    fresh.job.follow_arrays()
    jobs, arrays = fresh.job.by_agent, fresh.arrays()
    blocks = [fresh.job.c, *(job.kept["settings"] for job in jobs)]
    blocks += [keys_of(here.seed, False, len(jobs)), np.arange(count, dtype=np.uint64)]
    first = len(blocks) - 2
    blocks += [*arrays.values(), *(array for job in jobs for array in arrays_in(job.kept))]
    expected = {name: array.tobytes() for name, array in batch.arrays().items()}
    same = [name for name in expected if name != "traces"]  # Their order is the backend's own.
    for backend in backends:
        output = there(blocks, backend, getattr(batch.problem.code, "function", ""))
        found = dict(zip(arrays, output[first:], strict=False))
        assert [name for name in same if found[name] != expected[name]] == []


@arm
@pytest.mark.parametrize("own", [{}, {"counterfactual": True}, {"algorithm": "sarsa_lambda"}])
def test_a_game_gives_the_same_bits_on_arm(on_arm, own):
    game, options = ql.envs.logit_pricing(prices=5), {"steps": 3000, "until_stable": 200}
    here = ql.train(game, agents=[own, {}], runs=37, seed=7, **options)
    assert_same_there(on_arm, ["neon"], here)


@arm
def test_the_article_gives_the_same_bits_on_arm(on_arm):
    table, game = ql.QTable(35, 4, seed=(200, 100, 50, 1)), ql.Game()
    exploration = np.array([ql.article_exploration(t) for t in range(100)], np.float32)
    blocks = [table._struct.c, game._struct.c, table.values, exploration, *arrays_in(game._struct)]
    assert on_arm(blocks)[0] == ql.train_article((200, 100, 50, 1)).table.values.tobytes()


@arm
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("mdp", "options"),
    [
        (toy("FrozenLake8x8-v1"), {"steps": 3000}),
        (toy("Taxi-v4"), {"episodes": 9}),
        (random_mdp(1, actions=3, outcomes=4, shared=True), {"steps": 500, "alpha": 1e-4}),
        (random_mdp(2, actions=9, masked=True, noisy=True), {"steps": 500, "temperature": 0.3}),
        (random_mdp(5, actions=40, outcomes=9), {"episodes": 50, "alpha": ql.visits(0.7)}),
    ],
)
def test_the_engine_gives_the_same_bits_on_arm(on_arm, algorithm, mdp, options):
    here = ql.train(mdp, algorithm, runs=37, seed=7, **options, **ALGORITHMS[algorithm])
    assert_same_there(on_arm, ("neon", "scalar"), here)


@arm
@pytest.mark.parametrize("method", METHODS)
def test_the_other_methods_give_the_same_bits_on_arm(on_arm, method):
    (algorithm, options), mdp = METHODS[method], random_mdp(2, masked=True, ends=0)
    here = ql.train(mdp, algorithm, steps=500, runs=37, seed=7, record=["error"], **options)
    assert_same_there(on_arm, ("neon", "scalar"), here)


@arm
@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "double_q", "q_lambda"])
@pytest.mark.parametrize("name", ["blackjack", "mountain_car", "cart_pole", "acrobot"])
def test_the_built_in_environments_and_tiles_give_the_same_bits_on_arm(on_arm, algorithm, name):
    features = None if name == "blackjack" else ql.Tiles(3, 2)
    here = ql.train(
        ql.envs.CATALOGUE[name](), algorithm, steps=700, runs=13, seed=7, features=features
    )
    assert_same_there(on_arm, ("neon", "scalar"), here)


@needs("qemu-x86_64", "gcc")
def test_a_processor_without_avx2_is_told_apart_and_gives_the_same_bits(tmp_path):
    """Without NumPy, whose BLAS may have been told to use AVX2."""
    old = ["qemu-x86_64", "-cpu", "Nehalem"]
    code = (
        "from _qlearn_c import lib as c; print(*map(c.ql_backend_usable, range(c.QL_AVX512 + 1)))"
    )
    assert subprocess.check_output([*old, sys.executable, "-c", code], text=True) == "1 0 0\n"
    here = ql.train(ql.Game(), steps=2000, runs=40, seed=0)
    there = emulated(tmp_path, "gcc", *old, options=["-DQL_UNSPECIALISED"])
    assert_same_there(there, ["scalar"], here)
