"""The GPU and its compiler, through NVIDIA's bindings."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._support import cache
from ..._support.extras import require
from ..._support.native import Array

_OPTIONS = (
    *("--std=c++17", "--device-as-default-execution-space", "--ptxas-options=--verbose", "-w"),
    *("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"),  # as a CPU rounds
)
_OLDEST_DRIVER = 13_000


class Compiled(NamedTuple):
    binary: bytes
    log: str


def _call(function: Any, *arguments: object) -> Any:
    """Returns what a function of the bindings gives beside its status."""
    status, *results = function(*arguments)
    if status.name.endswith("OUT_OF_MEMORY"):
        raise MemoryError("the GPU is out of memory: end other programs that use it")
    if status:
        raise RuntimeError(f"{function.__name__} failed with {status.name}: use another backend")
    return results[0] if len(results) == 1 else results


def compile_kernel(source: str, architecture: int) -> Compiled:
    """It needs no GPU. The architecture is a compute capability, such as 90."""
    nvrtc = require("cuda.bindings.nvrtc", "cuda")
    program = _call(nvrtc.nvrtcCreateProgram, source.encode(), b"qlearn_c.cu", 0, [], [])
    try:
        options = [each.encode() for each in (*_OPTIONS, f"--gpu-architecture=sm_{architecture}")]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = bytearray(_call(nvrtc.nvrtcGetProgramLogSize, program))
        _call(nvrtc.nvrtcGetProgramLog, program, log)
        if status:
            raise RuntimeError(f"the GPU's kernel did not compile: {log.decode()}")
        binary = bytearray(_call(nvrtc.nvrtcGetCUBINSize, program))
        _call(nvrtc.nvrtcGetCUBIN, program, binary)
        return Compiled(bytes(binary), log.decode())
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def cached_kernel(source: str, architecture: int) -> bytes:
    version = _call(require("cuda.bindings.nvrtc", "cuda").nvrtcVersion)
    if (binary := cache.read(key := (source, architecture, version, _OPTIONS))) is None:
        cache.write(key, binary := compile_kernel(source, architecture).binary)
    return binary


class Device:
    """The first GPU that CUDA_VISIBLE_DEVICES leaves. Its addresses are plain integers."""

    def __init__(self) -> None:
        self._api = api = require("cuda.bindings.driver", "cuda")
        try:
            (status,), version = api.cuInit(0), _call(api.cuDriverGetVersion)
        except RuntimeError:
            raise ValueError(
                "backend='cuda' needs NVIDIA's driver, and none is installed: install it, or leave "
                "backend out"
            ) from None
        if status or version < _OLDEST_DRIVER:
            cause = f"found none that works ({status.name})" if status else "its driver is older"
            raise ValueError(
                f"backend='cuda' needs an NVIDIA GPU with a driver for CUDA 13, and {cause}: check "
                "nvidia-smi and CUDA_VISIBLE_DEVICES, or leave backend out"
            )
        self._device = _call(api.cuDeviceGet, 0)
        self._context = _call(api.cuDevicePrimaryCtxRetain, self._device)
        self.processors = self._attribute("MULTIPROCESSOR_COUNT")
        self.shared_memory = self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        """The bytes that the threads on one processor can have."""
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR"))
        self._architecture = 10 * major + minor
        if self._architecture < 75:
            raise ValueError(
                f"backend='cuda' needs compute capability 7.5 or more, and this GPU has {major}."
                f"{minor}: leave backend out"
            )

    def _attribute(self, name: str) -> int:
        attribute = getattr(self._api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call(self._api.cuDeviceGetAttribute, attribute, self._device))

    def _do(self, name: str, *arguments: object) -> Any:
        _call(self._api.cuCtxSetCurrent, self._context)  # Any thread may be calling.
        return _call(getattr(self._api, name), *arguments)

    def free_memory(self) -> int:
        return int(self._do("cuMemGetInfo")[0])

    def allocate(self, size: int) -> int:
        return int(self._do("cuMemAlloc", size))

    def release(self, address: int) -> None:
        self._do("cuMemFree", address)

    def clear(self, address: int, size: int) -> None:
        self._do("cuMemsetD8", address, 0, size)

    def upload(self, address: int, array: Array) -> None:
        assert array.flags.c_contiguous
        self._do("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)

    def download(self, array: Array, address: int) -> None:
        assert array.flags.c_contiguous
        self._do("cuMemcpyDtoH", array.ctypes.data, address, array.nbytes)

    def load(self, source: str) -> object:
        """Returns the kernel of that source."""
        module = self._do("cuModuleLoadData", cached_kernel(source, self._architecture))
        kernel = self._do("cuModuleGetFunction", module, b"ql_kernel")
        most = self._api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self._do("cuFuncSetAttribute", kernel, most, self.shared_memory)
        return kernel

    def blocks_that_fit(self, kernel: object, threads: int, shared: int) -> int:
        """Returns how many blocks one processor can run at a time."""
        return int(self._do("cuOccupancyMaxActiveBlocksPerMultiprocessor", kernel, threads, shared))

    def launch(
        self, kernel: object, blocks: int, threads: int, shared: int, arguments: Sequence[Array]
    ) -> object:
        """Starts the kernel after all copies so far, beside later ones. Returns its stream."""
        addresses = np.array([each.ctypes.data for each in arguments], np.uint64)
        self._do("cuStreamSynchronize", 0)
        stream = self._do("cuStreamCreate", self._api.CUstream_flags.CU_STREAM_NON_BLOCKING)
        sizes = blocks, 1, 1, threads, 1, 1, shared
        self._do("cuLaunchKernel", kernel, *sizes, stream, addresses.ctypes.data, 0)
        return stream

    def wait(self, stream: object) -> None:
        self._do("cuStreamSynchronize", stream)
        self._do("cuStreamDestroy", stream)


@functools.cache
def open_device() -> Device:
    return Device()
