"""What needs NVIDIA's compiler, and no GPU."""

import re
import sys

import pytest
from helpers import example, random_mdp, toy

import qlearn_c as ql
from qlearn_c.engine.cuda import device
from qlearn_c.engine.cuda.source import source_of

pytest.importorskip("cuda.bindings")
LAKE = toy("FrozenLake-v1")
MOST_STACK, MOST_REGISTERS = 256, 168
"""With a larger stack, the job or the pack has fallen out of the registers."""


def kernel_of(problem, shared=False, **options):
    return source_of(ql.train(problem, steps=10, **options).internals.batch, shared)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "options", "architecture"),
    [
        (LAKE, {"shared": True}, 90),
        (toy("Taxi-v4"), {"algorithm": "sarsa"}, 75),
        (random_mdp(1, actions=9, masked=True, noisy=True), {"algorithm": "double_q"}, 80),
        (LAKE, {"algorithm": "dyna_q", "temperature": 0.1, "alpha": ql.visits()}, 90),
        (LAKE, {"algorithm": "q_lambda", "traces": "dutch", "shared": True}, 120),
        (LAKE, {"algorithm": "expected_sarsa", "n_step": 3, "ucb": 1}, 90),
        (ql.envs.blackjack(), {}, 86),
        (ql.envs.mountain_car(), {"algorithm": "sarsa", "features": ql.Tiles(8, 8)}, 90),
        (example("cournot")["market"], {"until_stable": 5}, 110),
        (ql.envs.logit_pricing(), {"until_stable": 5}, 90),
    ],
    ids=lambda value: str(getattr(value, "name", "")),
)
def test_a_kernel_compiles_with_its_state_in_registers(problem, options, architecture):
    log = device.compile_kernel(kernel_of(problem, **options), architecture).log
    assert int(re.search(r"(\d+) bytes stack frame", log)[1]) <= MOST_STACK
    assert int(re.search(r"Used (\d+) registers", log)[1]) <= MOST_REGISTERS


@pytest.mark.slow
def test_a_plain_table_needs_no_stack_at_all():
    source = kernel_of(LAKE, shared=True, alpha=0.1, epsilon=0.1)
    assert " 0 bytes stack frame" in device.compile_kernel(source, 90).log


def test_one_kernel_serves_other_sizes_budgets_and_numbers():
    assert kernel_of(LAKE, alpha=0.5, runs=3) == kernel_of(toy("FrozenLake8x8-v1"), gamma=0.9)


def test_the_cache_spares_compiling_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("QLEARN_C_CACHE", str(tmp_path / "qlearn_c"))
    source, compile_kernel, calls = 'extern "C" __global__ void f() {}', device.compile_kernel, []
    monkeypatch.setattr(device, "compile_kernel", lambda *a: calls.append(a) or compile_kernel(*a))
    binary = device.cached_kernel(source, 90)
    assert device.cached_kernel(source, 90) == binary and len(calls) == 1
    (file,) = (tmp_path / "qlearn_c").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert device.cached_kernel(source, 90) == binary and len(calls) == 2


def test_the_error_says_what_is_missing(monkeypatch):
    from cuda.bindings import driver

    def no_library(flags):
        raise RuntimeError("libcuda.so.1")

    monkeypatch.setattr(device, "open_device", device.Device)
    monkeypatch.setattr(driver, "cuInit", no_library)
    with pytest.raises(ValueError, match="needs NVIDIA's driver"):
        ql.train(LAKE, backend="cuda")
    monkeypatch.setattr(driver, "cuInit", lambda flags: (driver.CUresult.CUDA_ERROR_NO_DEVICE,))
    monkeypatch.setattr(
        driver, "cuDriverGetVersion", lambda: (driver.CUresult.CUDA_SUCCESS, 13_000)
    )
    with pytest.raises(ValueError, match=r"found none that works \(CUDA_ERROR_NO_DEVICE"):
        ql.train(LAKE, backend="cuda")
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(ImportError, match=r"\[cuda\]"):
        ql.train(LAKE, backend="cuda")
