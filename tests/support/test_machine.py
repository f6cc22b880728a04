import os

import psutil
import pytest

import qlearn_c as ql
from qlearn_c._support import machine

VERSION_2 = (
    "0::/jobs/mine\n",
    {
        "jobs/memory.max": "1048576\n",
        "jobs/mine/memory.max": "max\n",
        "jobs/mine/cpu.max": "50000 100000\n",
        "cpu.max": "max 100000\n",
    },
)
VERSION_1 = (
    "4:memory:/docker/mine\n3:cpu,cpuacct:/docker/mine\n1:name=systemd:/\n",
    {
        "memory/memory.limit_in_bytes": "1048576\n",
        "cpu/cpu.cfs_quota_us": "50000\n",
        "cpu/cpu.cfs_period_us": "100000\n",
    },
)


@pytest.fixture
def container(tmp_path, monkeypatch):
    def make(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    for name in ("_physical_memory", "_cpu_quota"):
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)
    return make


@pytest.mark.parametrize("version", [VERSION_1, VERSION_2])
def test_a_containers_limits_hold(container, version):
    container(*version)
    assert machine.cores() == 1
    with pytest.raises(MemoryError, match="this process may use"):
        ql.train(ql.Game(), runs=1000, steps=100)


def test_without_limits_the_whole_machine_is_used(container):
    container("3:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"})
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()
    assert (machine.cores(), machine.memory()) == (cores, psutil.virtual_memory().total)
