"""The stand-ins that the user's code has kept, or returned inside objects of its own.

Images and tensors are computed with the batch, and then become real in place. An array cannot, so
whatever refers to it gets the real array instead.
"""

from __future__ import annotations

import collections
import contextlib
import gc
import itertools
import types
import weakref
from collections.abc import Callable
from typing import Any

from fastload.deferral import arrays
from fastload.deferral.blocks import (
    Output,
)
from fastload.deferral.images import RecordedImage
from fastload.deferral.results import Picture
from fastload.deferral.stacks import Stack
from fastload.libraries._torch import is_tensor
from fastload.libraries.pixels import StandIn

_MOST_SEARCHED = 256
_OPAQUE = (StandIn, type, types.ModuleType, types.FunctionType, types.GeneratorType)


class Kept:
    """`allocate` gives a Stack its memory."""

    def __init__(
        self, stand_in: Any, allocate: Callable[[Stack], None], storages: set[Any]
    ) -> None:
        self._stand_in, self.outputs = weakref.ref(stand_in), list[Output]()
        self._picture = self._block = None
        if isinstance(stand_in, RecordedImage):
            if "_node" in vars(stand_in):
                self._picture = Picture(stand_in)
                self.outputs, self._picture.image = self._picture.outputs(), None
        elif (storage := stand_in._view.storage).block is not None and storage not in storages:
            storages.add(storage)
            self._storage, self._block = storage, storage.block
            self._stack = Stack((storage.size,), storage.dtype, 1)
            allocate(self._stack)
            self.outputs = storage.block.outputs(self._stack.memory)

    def take_pixels(self) -> None:
        if self._picture:
            self._picture.finish()
        elif self._block and self._storage.block is self._block:  # or it has been written to since
            self._stack.back(self._storage)

    def become_real(self) -> None:
        stand_in: Any = self._stand_in()
        if isinstance(stand_in, StandIn) and not isinstance(stand_in, arrays.RecordedArray):
            stand_in.become_real()  # type: ignore[attr-defined]


def images_in(holder: Any) -> list[Any]:
    """Those inside an object of the user's own class."""
    if isinstance(holder, _OPAQUE) or is_tensor(holder):
        return []
    found, seen = [holder], {id(holder)}
    for value in itertools.islice(found, _MOST_SEARCHED):
        if not isinstance(value, _OPAQUE):
            parts = {id(one): one for one in gc.get_referents(value)[:_MOST_SEARCHED]}
            found += [one for at, one in parts.items() if at not in seen]
            seen.update(parts)
    return [one for one in found if isinstance(one, RecordedImage)]


def replace_arrays(kept: list[Any]) -> None:
    """It searches all of Python's objects, so it is for once in a loader's life."""
    pairs = {id(one): (one, arrays.real(one, "")) for one in kept}
    kept.clear()
    while pairs:
        olds, tuples = tuple(old for old, _ in pairs.values()), {}
        ours = {id(olds), *map(id, pairs.values())}
        for holder in gc.get_referrers(*olds):
            if id(holder) in ours or isinstance(holder, types.FrameType):
                continue
            if isinstance(holder, tuple):
                items = [pairs[id(one)][1] if id(one) in pairs else one for one in holder]
                tuples[id(holder)] = holder, tuple.__new__(type(holder), items)
            else:
                _replace_in(holder, pairs)
        pairs = tuples


def _replace_in(holder: Any, pairs: dict[int, tuple[Any, Any]]) -> None:
    if isinstance(holder, dict | list | collections.deque):
        entries = dict.items(holder) if isinstance(holder, dict) else enumerate(holder)
        for key, value in list(entries):
            if id(value) in pairs:
                holder[key] = pairs[id(value)][1]
    elif hasattr(holder, "cache_clear"):  # functools.lru_cache, whose entries are out of reach
        holder.cache_clear()
    else:
        slots = (name for base in type(holder).__mro__ for name in vars(base).get("__slots__", ()))
        for name in ("cell_contents", *getattr(holder, "__dict__", ()), *slots):
            with contextlib.suppress(AttributeError, KeyError):
                object.__setattr__(holder, name, pairs[id(getattr(holder, name))][1])
