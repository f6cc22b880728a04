"""Copies of C's structs for the GPU, with pointers that lead to copies of their targets."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._support.native import Array, Struct, ffi
from .device import Device

_ALIGNMENT = 256


def address_of(cdata: object) -> int:
    return int(ffi.cast("uintptr_t", cdata))


def bytes_of(cdata: object) -> Array:
    return np.frombuffer(ffi.buffer(cdata), np.uint8)


def arrays_in(kept: object) -> Iterator[Any]:
    """Yields the C arrays among all that a struct keeps alive."""
    if isinstance(kept, Struct | dict):
        kept = list((kept.kept if isinstance(kept, Struct) else kept).values())
    if isinstance(kept, list | tuple):
        yield from (array for each in kept for array in arrays_in(each))
    elif isinstance(kept, ffi.CData) and ffi.typeof(kept).kind == "array":
        yield kept


@functools.cache
def _pointer_words(ctype: Any) -> list[int]:
    """Returns which of a type's 8-byte words are pointers."""
    if ctype.kind != "struct":
        return [0] * (ctype.kind == "pointer")
    return [f.offset // 8 + word for _, f in ctype.fields for word in _pointer_words(f.type)]


def relocated(structs: Any, addresses: dict[int, int]) -> Array:
    """Returns an array's bytes, with pointers changed as `addresses` says, or else to NULL."""
    if not (pointers := _pointer_words(item := ffi.typeof(structs).item)):
        return bytes_of(structs)
    words = bytes_of(structs).view(np.uint64).reshape(-1, ffi.sizeof(item) // 8).copy()
    old = words[:, pointers].tolist()
    words[:, pointers] = [[addresses.get(each, 0) for each in row] for row in old]
    return words.view(np.uint8).ravel()


class Block:
    """Memory on the GPU. It grows as needed, since releasing it would wait for the kernel."""

    def __init__(self, device: Device) -> None:
        self._device, self._size, self.address = device, 0, 0

    def reserve(self, size: int) -> int:
        if size > self._size:
            self.release()
            self.address, self._size = self._device.allocate(size), size
        return self.address

    def hold(self, arrays: list[Any]) -> dict[int, int]:
        """Copies C arrays that may point to each other. Returns their new addresses by the old."""
        distinct = {address_of(each): each for each in arrays}
        sizes = [ffi.sizeof(each) // _ALIGNMENT + 1 for each in distinct.values()]
        starts = (_ALIGNMENT * np.cumsum([0, *sizes])).tolist()
        first = self.reserve(1 << starts[-1].bit_length() if starts[-1] < 2**24 else starts[-1])
        addresses = {old: first + start for old, start in zip(distinct, starts, strict=False)}
        for old, each in distinct.items():
            self._device.upload(addresses[old], relocated(each, addresses))
        return addresses

    def release(self) -> None:
        address, self.address, self._size = self.address, 0, 0
        if address:
            self._device.release(address)
