"""Where the runs' tables lie on the GPU, and how many threads work on them. No bit depends on it.

The numbers are those that were fastest on an H100.
"""

from __future__ import annotations

from typing import NamedTuple

from ..batch import Batch
from .device import Device
from .source import TABLES

WARP = 32
PLAYING_THREADS = 64
"""The threads on one processor that play greedy policies."""
_ROWS_IN_FLIGHT = 384
"""A processor's threads read this many rows at a step. With more, they crowd each other out of the
caches. Shared memory is faster if it has room for an eighth of those threads."""
_WARPS_IN_SHARED = 4
"""A processor runs this many side by side. In global memory a warp waits for its slowest thread's
row, so there the threads are spread over as many warps as fit."""


class Layout(NamedTuple):
    shared: int
    """The bytes of shared memory that each thread has; 0 if the tables stay in global memory."""
    threads: int
    """The most that work on one processor."""
    narrowest: int = 1
    """The fewest threads that a block has, if there is room for them."""


def layout_for(device: Device, batch: Batch, runs: int) -> Layout:
    arrays = (array for each in batch.learners for n, array in each.arrays.items() if n in TABLES)
    # An odd number of 16-byte units puts neighbouring threads' rows into different banks.
    size = 16 * (sum(-(-array[0].nbytes // 16) for array in arrays) | 1)
    rows = sum(each.shapes.tilings + ("best_actions" in each.arrays) for each in batch.learners)
    fit, wanted = int(0.98 * device.shared_memory) // size, max(WARP, _ROWS_IN_FLIGHT // rows)
    if 8 * fit >= wanted or fit * device.processors >= runs:
        return Layout(size, fit)
    return Layout(0, wanted)


def grid_for(device: Device, kernel: object, layout: Layout, runs: int) -> tuple[int, int]:
    """Returns the number of blocks, and of threads in each. A block is one warp, or part of one."""
    each = min(layout.threads, -(-runs // device.processors))  # on one processor
    at_once = device.blocks_that_fit(kernel, 1, layout.shared)
    warps = max(-(-each // WARP), _WARPS_IN_SHARED if layout.shared else at_once)
    threads = each // warps if each == layout.threads else -(-each // warps)
    threads = min(layout.threads, max(threads, layout.narrowest))
    warps = min(
        -(-each // threads), device.blocks_that_fit(kernel, threads, threads * layout.shared)
    )
    return min(-(-runs // threads), warps * device.processors), threads
