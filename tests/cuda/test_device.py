"""The calls into NVIDIA's driver, through the real bindings to a mock of it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("cuda.bindings")
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux and gcc"
)

CALLS = """
import numpy as np, pytest
from qlearn_c.engine.cuda.device import Device

gpu = Device()
assert (gpu.processors, gpu.shared_memory, gpu.free_memory()) == (132, 232_448, 1000)
with pytest.raises(MemoryError, match="the GPU is out of memory"):
    gpu.allocate(2**62)

address, found = gpu.allocate(32), np.ones(4, np.uint64)
gpu.upload(address, np.array([5, 6, 7, 8], np.uint64))
gpu.clear(address + 8, 8)
gpu.download(found, address)
assert found.tolist() == [5, 0, 7, 8]

kernel = gpu.load('extern "C" __global__ void ql_kernel() {}')
assert gpu.blocks_that_fit(kernel, 32, 1024) == 227 + 32
gpu.wait(gpu.launch(kernel, 3, 17, 64, [np.array([n], np.uint64) for n in (address, 99)]))
gpu.download(found, address)
assert found.tolist() == [3, 17, 64, 99]
gpu.release(address)
"""


def test_each_call_reaches_the_driver_with_its_arguments(tmp_path):
    source = Path(__file__).with_name("mock_driver.c")
    subprocess.check_call(["gcc", "-shared", "-fPIC", source, "-o", tmp_path / "libcuda.so.1"])
    places = {"LD_LIBRARY_PATH": str(tmp_path), "QLEARN_C_CACHE": ""}
    done = subprocess.run(
        [sys.executable, "-c", CALLS], env=os.environ | places, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
