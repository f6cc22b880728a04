"""A stand-in for the GPU, which runs the kernel's own source on the host, one thread at a time."""

import ctypes
import hashlib
import subprocess

import numpy as np

PRELUDE = r"""
#include <float.h>
#include <stddef.h>
#include <stdint.h>
#define QL_UNSPECIALISED
#define KERNEL static
#define ARGUMENT const
static uint64_t ticks;
static uint8_t *shared_memory;
static uint8_t *own_shared_memory(uint32_t) { return shared_memory; }
static void prefetch(const void *) {}
static uint32_t take_next(uint32_t *next) { return (*next)++; }
static bool any_in_block(bool own) { return own; }
static uint64_t nanoseconds(void) { return ticks += 5000000; }
"""
POSTLUDE = r"""
extern "C" void run(uint32_t threads, uint8_t *shared, residents *given, ql_launch *launch)
{
    for (shared_memory = shared; threads > 0; threads--)
        ql_kernel(*given, *launch);
}
"""


class StandIn:
    """It has two small processors. A slice is over once a thread has read the clock 40 times."""

    processors = 2

    def __init__(self, folder):
        self.folder, self.blocks = folder, {}
        self.reset()

    def reset(self):
        self.shared_memory, self.memory, self.launches, self.downloaded = 10**5, 10**9, 0, 0
        self.widest = 0

    def free_memory(self):
        return self.memory - sum(each.nbytes for each in self.blocks.values())

    def allocate(self, size):
        block = np.full(size, 0xA5, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def release(self, address):
        del self.blocks[address]

    def _at(self, address, size):
        (start,) = [k for k, each in self.blocks.items() if k <= address <= k + each.size - size]
        return self.blocks[start][address - start :][:size]

    def clear(self, address, size):
        self._at(address, size)[:] = 0

    def upload(self, address, array):
        self._at(address, array.nbytes)[:] = np.frombuffer(array.tobytes(), np.uint8)

    def download(self, array, address):
        self.downloaded += array.nbytes
        ctypes.memmove(array.ctypes.data, self._at(address, array.nbytes).ctypes.data, array.nbytes)

    def load(self, source):
        path = self.folder / f"{hashlib.sha256(source.encode()).hexdigest()}.so"
        command = ["g++", "-xc++", "-std=c++17", "-w", "-ffp-contract=off", "-shared", "-fPIC"]
        text = PRELUDE + source + POSTLUDE
        subprocess.run([*command, "-", "-o", path], input=text.encode(), check=True)
        return ctypes.CDLL(str(path))

    def blocks_that_fit(self, kernel, threads, shared):
        assert 1 <= threads <= 32 and shared <= self.shared_memory
        return 1

    def launch(self, kernel, blocks, threads, shared, arguments):
        """The work is done in `wait`, so that whatever happens in between comes before it."""
        self.launches += 1
        self.widest = max(self.widest, threads)
        buffers = [np.zeros(shared + 16, np.uint8), *(each.copy() for each in arguments)]
        return lambda: kernel.run(
            blocks * threads, *(ctypes.c_void_p(b.ctypes.data) for b in buffers)
        )

    def wait(self, stream):
        stream()
