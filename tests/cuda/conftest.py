"""Each test here runs on the stand-in, and on a real GPU where there is one."""

import shutil
import sys

import pytest
from stand_in import StandIn

from qlearn_c.engine.cuda import device


@pytest.fixture(scope="session")
def the_stand_in(tmp_path_factory):
    if not shutil.which("g++") or sys.platform != "linux":
        pytest.skip("the stand-in needs Linux and g++")
    return StandIn(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def stand_in(the_stand_in, monkeypatch):
    the_stand_in.reset()
    monkeypatch.setattr(device, "open_device", lambda: the_stand_in)
    yield the_stand_in
    assert not the_stand_in.blocks, "memory was not released"


@pytest.fixture
def real_gpu():
    try:
        return device.open_device()
    except (ImportError, ValueError) as error:
        pytest.skip(f"no GPU: {error}")


@pytest.fixture(params=["stand_in", "real_gpu"])
def gpu(request):
    return request.getfixturevalue(request.param)
