"""Other processors, under qemu-user. Debian has the tools: see .ci/run."""

import os
import platform
import runpy
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from helpers import ALGORITHMS, ROOT, random_mdp, toy

import qlearn_c as ql
from qlearn_c._support.native import Struct, ffi
from qlearn_c.engine.batch import Batch, Group


def needs(*tools):
    usable = platform.machine() == "x86_64" and all(map(shutil.which, tools))
    sanitized = "asan" in os.environ.get("LD_PRELOAD", "")
    return pytest.mark.skipif(not usable or sanitized, reason=f"needs x86-64 and {tools}")


arm = needs("aarch64-linux-gnu-gcc", "qemu-aarch64")


@pytest.fixture(scope="module")
def on_arm(tmp_path_factory):
    program = tmp_path_factory.mktemp("arm") / "replay"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        flags = runpy.run_path("csrc/build.py")["FLAGS"]
    sources = [*(ROOT / "csrc").rglob("*.c"), ROOT / "tests/native/replay.c"]
    build = ["aarch64-linux-gnu-gcc", *flags, "-static", f"-I{ROOT / 'csrc'}", *sources]
    subprocess.run([*build, "-lm", "-o", program], check=True)

    def run(blocks, *arguments):
        """Returns the bytes of each block after the first two, once Arm has worked on them."""
        buffers = [b.tobytes() if isinstance(b, np.ndarray) else ffi.buffer(b)[:] for b in blocks]
        addresses = [
            b.ctypes.data if isinstance(b, np.ndarray) else int(ffi.cast("size_t", b))
            for b in blocks
        ]
        image = b"".join(
            struct.pack("<QQ", a, len(b)) + b for a, b in zip(addresses, buffers, strict=True)
        )
        output = subprocess.check_output(["qemu-aarch64", program, *arguments], input=image)
        ends = np.cumsum([len(b) for b in buffers[2:]])
        return [output[end - len(b) : end] for end, b in zip(ends, buffers[2:], strict=True)]

    return run


def arrays_of(owner):
    found = (arrays_of(k) if isinstance(k, Struct) else [k] for k in owner.kept.values())
    return [array for arrays in found for array in arrays]


@arm
def test_the_article_gives_the_same_bits_on_arm(on_arm):
    table, game = ql.QTable(35, 4, seed=(200, 100, 50, 1)), ql.Game()
    exploration = np.array([ql.article_exploration(t) for t in range(100)], np.float32)
    blocks = [table._struct.c, game._struct.c, table.values, exploration, *arrays_of(game._struct)]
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
    fresh = Batch.start(mdp, [Group(here.settings, range(37))], 0, 100)
    key = np.random.SeedSequence(7).generate_state(8, np.uint64)
    blocks = [fresh.job.c, fresh.job.kept["settings"], key, np.arange(37, dtype=np.uint64)]
    blocks += [*fresh.arrays().values(), *arrays_of(fresh.job)]
    expected = {name: array.tobytes() for name, array in here.internals.batch.arrays().items()}
    for backend in ("neon", "scalar"):
        assert dict(zip(expected, on_arm(blocks, backend)[2:], strict=False)) == expected


@needs("qemu-x86_64")
def test_a_processor_without_avx2_falls_back_to_scalar():
    call = "ql.train(ql.Game(), steps=2000, runs=40, seed=0)"
    code = (
        f"import qlearn_c as ql; r = {call}; print(ql.backends(), r.backend, r.q.tobytes().hex())"
    )
    output = subprocess.check_output(
        ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-c", code], text=True
    )
    assert output.split() == ["('scalar',)", "scalar", eval(call).q.tobytes().hex()]
