"""The runs that are on the GPU. They come and go in chunks, while the kernel works on the rest."""

from __future__ import annotations

import functools
import mmap
import time
from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ..._support.native import Array, Struct, ffi, lib
from ..._support.signals import uninterrupted
from ..batch import Batch
from .copies import Block, address_of, arrays_in, bytes_of, relocated
from .device import Device
from .layout import PLAYING_THREADS, Layout, grid_for
from .source import Column, columns_of, source_of

SLICE = 0.2
"""The seconds for which the kernel works before it hands back control."""
MOST_RUNS = 2**19
"""This many keep the largest GPU busy, even if most of them stop early."""
_RUNS_PER_CPU_THREAD = 8
"""A thread of a CPU is at least as fast as this many of a GPU."""
_FINISHED = np.uint64(2**64 - 1)


class Chunk(NamedTuple):
    batch: Batch
    runs: slice


@functools.cache
def _kernel(device: Device, source: str) -> object:
    return device.load(source)


class Pool:
    """All its chunks must be of the family of `example`, and have arrays of the same widths."""

    def __init__(
        self, device: Device, example: Batch, size: int, most: int, layout: Layout
    ) -> None:
        """It has places for up to `most` chunks, each of up to `size` runs."""
        self._device, self._size, self._agents = device, size, len(example.learners)
        self._kernel = _kernel(device, source_of(example, bool(layout.shared)))
        self._layout = layout
        self._rounds = int(np.clip(2**14 // example.job.step_cost, 1, 1024) | 1)
        self._columns = {c: self._array(example, c)[0].nbytes for c in columns_of(example)}
        self._blocks: list[Block] = []
        self._plays = self._block()
        self._stream: object = None
        self._unmapped = deque[Array](maxlen=4096)
        self.chunks: dict[int, Chunk] = {}
        """The chunks on the GPU, by their places."""
        self.changed: set[int] = set()
        """The places whose runs have moved on since they were last fetched."""
        try:
            self._allocate(example, most)
        except BaseException:
            self.close()
            raise

    @staticmethod
    def _array(batch: Batch, column: Column) -> Array:
        return batch.learners[column.agent].arrays[column.name]

    def _block(self) -> Block:
        self._blocks.append(Block(self._device))
        return self._blocks[-1]

    def _allocate(self, example: Batch, most: int) -> None:
        own = {address_of(ffi.from_buffer(self._array(example, c))): c for c in self._columns}
        kept = [
            {n: v for n, v in j.kept.items() if n not in _BY_CHUNK} for j in example.job.by_agent
        ]
        addresses = self._block().hold([a for a in arrays_in(kept) if address_of(a) not in own])
        each = self._size * (sum(self._columns.values()) + 12)
        fit = int(0.9 * self._device.free_memory()) // each
        self.places = max(1, min(most, fit, MOST_RUNS // self._size))
        runs, padding = self.places * self._size, 4 * lib.QL_PADDING
        self._bases = {
            c: self._block().reserve(runs * n + padding) for c, n in self._columns.items()
        }
        addresses |= {old: self._bases[column] for old, column in own.items()}

        self._residents = ffi.new("struct ql_resident[]", [[job] for job in example.job.c])
        for column, size in self._columns.items():
            self._residents[column.agent].row_bytes[column.number] = size
        self._given = relocated(self._residents, addresses)
        self._settings = [self._block() for _ in range(self.places)]
        self._lists = {
            name: self._block().reserve(size)
            for name, size in [("runs", 4 * runs), ("next", 4), ("reached", 8 * runs)]
        } | {"settings": self._block().reserve(8 * self.places * self._agents)}
        self._device.clear(self._lists["settings"], 8 * self.places * self._agents)
        self._queue = np.zeros(0, np.uint32)
        self._reached, self._gained = np.zeros(runs, np.uint64), np.zeros(runs)

    def _rows(self, place: int) -> Iterator[tuple[Column, Array, int]]:
        """Yields each of a chunk's arrays on the host, and its address on the GPU."""
        batch, runs = self.chunks[place]
        for column, size in self._columns.items():
            address = self._bases[column] + place * self._size * size
            yield column, self._array(batch, column)[runs], address

    @property
    def has_room(self) -> bool:
        return len(self.chunks) < self.places

    def add(self, chunk: Chunk, progress: Array, stop: int) -> int:
        """Copies a chunk to the GPU, and returns its place. `progress` is that of its runs."""
        place, (batch, runs) = min(set(range(self.places)) - self.chunks.keys()), chunk
        self.chunks[place], untrained = chunk, not batch.runs["steps"][runs].any()
        for column, array, address in self._rows(place):
            if untrained and array.nbytes > 2**20 and len(array) < len(batch):
                self._unmapped.append(array)
            if untrained and column.name == "curve":  # It is the largest array, and all zeros.
                self._device.clear(address, array.nbytes)
            elif array.size:
                self._device.upload(address, array)
        kept = [[job.kept[name] for name in _BY_CHUNK] for job in batch.job.by_agent]
        addresses = self._settings[place].hold(list(arrays_in(kept)))
        settings = np.array([addresses[address_of(each[0])] for each in kept], np.uint64)
        self._device.upload(self._lists["settings"] + place * settings.nbytes, settings)

        first = place * self._size
        self._reached[first : first + len(progress)] = progress
        waiting = (first + np.flatnonzero(progress < stop)).astype(np.uint32)
        self._queue = np.concatenate([self._queue, waiting])
        return place

    def _start(self, runs: Array, layout: Layout, **fields: object) -> object:
        """Starts the kernel on those runs, and returns its stream."""
        device, shared = self._device, layout.shared
        blocks, threads = grid_for(device, self._kernel, layout, len(runs))
        launch = Struct("ql_launch", count=len(runs), chunk_size=self._size, shared_bytes=shared)
        launch.set(**fields, **{n: ffi.cast("void *", a) for n, a in self._lists.items()})
        device.upload(self._lists["runs"], runs)
        device.clear(self._lists["next"], 4)
        self._threads, arguments = blocks * threads, (self._given, bytes_of(launch.c))
        return device.launch(self._kernel, blocks, threads, threads * shared, arguments)

    def launch(self, stop: int) -> None:
        """Starts one slice of work on the runs that are here now, the earliest arrivals first."""
        self._launched, self._stop = len(self._queue), stop
        if self._launched:
            times = {"nanoseconds": int(1e9 * SLICE), "rounds_per_look": self._rounds}
            with uninterrupted():
                self._stream = self._start(self._queue, self._layout, stop=stop, **times)

    def numbers_in(self, place: int) -> Array:
        """Returns the numbers that a chunk's runs have on the GPU."""
        batch, runs = self.chunks[place]
        return place * self._size + np.arange(len(batch.runs[runs]), dtype=np.uint32)

    def play(self, runs: Array, plays: Array) -> None:
        """Carries on each of those runs' `struct ql_greedy_play`, between two slices."""
        address = self._plays.reserve(plays.nbytes)
        self._device.upload(address, plays)
        with uninterrupted():
            layout = self._layout._replace(shared=0, threads=PLAYING_THREADS)
            self._device.wait(self._start(runs, layout, plays=ffi.cast("void *", address)))
        self._device.download(plays, address)

    def map_pages(self) -> None:
        """Spends some of a slice on writing to each page that runs will come back to. The system
        hands out a page only then, and that takes longer than the copy."""
        end = time.monotonic() + 0.7 * SLICE
        while self._unmapped and time.monotonic() < end:
            self._unmapped.popleft().reshape(-1).view(np.uint8)[:: mmap.PAGESIZE] |= 0

    def wait(self) -> None:
        """Waits for the slice to end, if one is under way."""
        with uninterrupted():
            if (stream := self._stream) is None:
                return
            self._stream, taken = None, np.zeros(1, np.uint32)
            self._device.wait(stream)
            self._device.download(taken, self._lists["next"])
            reached = np.empty(min(int(taken[0]), self._launched), np.uint64)
            self._device.download(reached, self._lists["reached"])
            runs, rest = np.split(self._queue, [len(reached)])
            now = np.minimum(reached, np.uint64(self._stop))
            self._gained[runs] += now - self._reached[runs]
            self._reached[runs] = now
            self._queue = np.concatenate([runs[reached != _FINISHED], rest])
            if len(self._queue) < 3 * self._threads:  # Otherwise a last few would run alone.
                self._queue = self._queue[self._reached[self._queue].argsort(kind="stable")]
            self.changed.update(np.flatnonzero(np.bincount(runs // self._size)).tolist())

    def finished(self) -> list[int]:
        """Returns the places in which no run has work left."""
        left = np.bincount(self._queue // self._size, minlength=self.places)
        return [place for place in self.chunks if not left[place]]

    def has_stragglers(self, runs: int, threads: int) -> bool:
        """Returns whether so few of so many runs are left that a CPU would finish them sooner."""
        return 0 < len(self._queue) <= min(runs // 20, _RUNS_PER_CPU_THREAD * threads)

    @property
    def gained(self) -> float:
        """The steps or episodes that the runs are ahead of their arrays on the host."""
        return float(self._gained.sum())

    def fetch(self, place: int, names: Collection[str] | None = None) -> None:
        """Copies a chunk's arrays, or those of these names, back into its batch."""
        with uninterrupted():
            for column, array, address in self._rows(place) if place in self.changed else ():
                if array.size and (names is None or column.name in names):
                    self._device.download(array, address)
            self.changed.discard(place)
            self._gained[place * self._size : (place + 1) * self._size] = 0

    def remove(self, place: int) -> Chunk:
        """While a slice is under way, only a finished chunk may be removed."""
        if self._stream is None:
            self._queue = self._queue[self._queue // self._size != place]
        return self.chunks.pop(place)

    def close(self) -> None:
        self.wait()
        for block in self._blocks:
            block.release()


_BY_CHUNK = "settings", "by group"
"""What a job keeps that may differ between the batches of one family."""
