"""The memory that batches are written into, and its reuse once nobody holds it."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import mmap
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload.libraries import _torch
from fastload.libraries.delivery import Delivery

Bytes: TypeAlias = NDArray[np.uint8]


class Buffer(NamedTuple):
    value: Any  # what the user gets
    memory: Bytes  # the same bytes


def _carrier(dtype: str) -> np.dtype[Any]:
    """NumPy has no bfloat16, so int16 carries its bits."""
    return np.dtype("int16" if dtype == "bfloat16" else dtype)


class _Lease:
    """The base of every view of a batch, so it dies, and gives its block back, after the last."""

    def __init__(self, block: Bytes, size: int, spare: collections.deque[Bytes]) -> None:
        self._block, self._spare = block, spare
        self.__array_interface__ = {
            "data": block.__array_interface__["data"],
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }

    def __del__(self) -> None:
        self._spare.append(self._block)


class BufferPool:
    """The buffers of one field. Up to `depth` wait for reuse; if none does, a new one is made."""

    def __init__(self, delivery: Delivery, depth: int) -> None:
        self._delivery, self._depth = delivery, depth
        self._spare: collections.deque[Bytes] = collections.deque(maxlen=depth)
        self._size = 0
        self._warm = False

    def take(self, shape: tuple[int, ...], dtype: str) -> Buffer:
        size = math.prod(shape) * _carrier(dtype).itemsize
        if self._delivery.pinned:
            return self._take_pinned(size, shape, dtype)
        memory = self.lease(size)
        return Buffer(
            self._delivery.wrap(memory.view(_carrier(dtype)).reshape(shape), dtype), memory
        )

    def lease(self, size: int) -> Bytes:
        return np.asarray(_Lease(self._block(size), size, self._spare))

    def _block(self, size: int) -> Bytes:
        with contextlib.suppress(IndexError):
            while (block := self._spare.pop()).size < size:
                pass
            return block
        # An epoch's short last batch gets a block that the next epoch can use.
        self._size = room = max(size, min(self._size, 64 * size))
        # NumPy's own memory asks for huge pages, whose first touch can stall a virtual machine.
        try:
            block = np.frombuffer(mmap.mmap(-1, room, flags=mmap.MAP_PRIVATE), np.uint8)
        except OSError as error:
            raise MemoryError(f"out of memory for a batch of {size:,} bytes") from error
        block[size :: mmap.PAGESIZE] = 0  # what this batch will not touch
        return block

    def _take_pinned(self, size: int, shape: tuple[int, ...], dtype: str) -> Buffer:
        # Only torch's allocator knows when a non-blocking copy has finished, so it does the reuse.
        if not self._warm:
            self._warm = True
            [_torch.empty_pinned(size) for _ in range(self._depth)]
        tensor, memory = _torch.empty_pinned(size)
        return Buffer(_torch.view_bytes(tensor, shape, dtype), memory)


class Buffers:
    """A loader's buffers, in a pool for each field."""

    def __init__(self, delivery: Delivery, depth: int) -> None:
        self.delivery = delivery
        # Bounded, in case the keys of a sample's dict change from batch to batch.
        self._pool_of = functools.lru_cache(256)(lambda field: BufferPool(delivery, depth))

    def take(self, field: Hashable, shape: tuple[int, ...], dtype: str) -> Buffer:
        return self._pool_of(field).take(shape, dtype)

    def scratch(self, size: int) -> Bytes:
        """Never pinned. Only the pages that are touched take memory."""
        return self._pool_of("scratch").lease(size)
