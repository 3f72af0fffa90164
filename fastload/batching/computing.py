"""Doing on the pool what the user's code has recorded for one batch."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fastload import _core
from fastload.deferral import arrays
from fastload.deferral.blocks import (
    Output,
    carrier,
    compute,
    dense_strides,
    force,
    program,
    roots_of,
)
from fastload.deferral.images import RecordedImage, as_real
from fastload.deferral.kept import Kept, replace_arrays
from fastload.deferral.operations import pending
from fastload.deferral.recorder import Recorder, corner_of
from fastload.deferral.results import Picture, Result, Stack
from fastload.fields import nest
from fastload.fields.raster import snapshot
from fastload.fields.spec import PLAIN_MODES, FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.libraries.pixels import Pixels, StandIn
from fastload.native.buffers import Buffers
from fastload.native.load import Work

_SMALL = 1 << 17  # bytes; below this, malloc reuses memory better than a pool would


class Computation:
    """Work is added under the key of the call that recorded it, and fails by that key."""

    def __init__(self, recorder: Recorder, buffers: Buffers, channels_last: bool = False) -> None:
        self._recorder, self._buffers, self._channels_last = recorder, buffers, channels_last
        self._recorded = recorder.take()
        self._stacks: dict[Hashable, Stack] = {}
        self._samples: list[tuple[int, _core.Flat, list[tuple[Any, Any]]]] = []
        self._pictures: dict[int, tuple[int, Picture]] = {}  # by the id of the image
        self._kept: list[tuple[int, Kept]] = []

    def add(self, key: int, flat: _core.Flat) -> _core.Flat:
        """A copy of the sample, with a Result or a Picture in the place of each stand-in."""
        parts: list[tuple[Any, Any]] = []
        leaves = flat.leaves.copy()
        for node in flat.schema.others:
            if isinstance(leaf := leaves[node.at], StandIn):
                leaves[node.at] = self._result(key, leaf, node.path, parts)
        sources = flat.sources and tuple(
            self._result(key, one, None, parts) if isinstance(one, StandIn) else one
            for one in flat.sources
        )
        if not parts:
            return flat
        for node in flat.schema.models:
            leaves[node.at] = _emptied(leaves[node.at], node.keys or ())
        flat = flat.with_values(leaves, sources)
        self._samples.append((key, flat, parts))
        return flat

    def _result(self, key: int, stand_in: Any, path: Any, parts: list[tuple[Any, Any]]) -> Any:
        if isinstance(stand_in, RecordedImage):
            try:
                picture = Picture(stand_in if stand_in._file else stand_in.frozen())
            except Exception:  # a file that only Pillow can load
                parts.append((None, None))
                return as_real(stand_in, "")
            self._pictures[id(picture.image)] = key, picture
            parts.append((picture, None))
            return picture
        if not (view := pending(stand_in)):
            parts.append((None, None))
            return stand_in.frozen()
        shape, dtype = view.shape, view.storage.dtype
        order = (1, 2, 0) if self._channels_last and len(shape) == 3 and shape[0] <= 4 else None
        block = view.block if order is None and view.is_dense else view.copy(order).block
        if (stack := self._stacks.get(place := (path, shape, dtype))) is None:
            stack = self._stacks[place] = Stack(shape, dtype)
        result = Result(
            stack,
            stand_in._real_type,
            dense_strides(shape, order),
            functools.partial(force, block, ""),
        )
        parts.append((result, block))
        return result

    def _allocate(self, place: Hashable, stack: Stack, is_batch: bool = True) -> None:
        shape, dtype = (stack.count, *stack.shape), carrier(stack.dtype)
        is_pinned = self._buffers.delivery.pinned
        if is_batch and (is_pinned or stack.count * stack.size * dtype.itemsize >= _SMALL):
            value, memory = self._buffers.take(place, shape, stack.dtype)
            stack.memory, stack.tensor = memory.view(dtype), value.view(-1) if is_pinned else None
        else:
            stack.memory = np.empty(stack.count * stack.size, dtype)

    def _find_kept(self, are_batches: bool) -> None:
        """Once the samples themselves have been let go."""
        alive = [(key, one) for key, ref in self._recorded.stand_ins if (one := ref()) is not None]
        if any(isinstance(one, arrays.RecordedArray) for _, one in alive):
            del alive, one
            gc.collect(1)  # a traceback's cycle keeps nothing for good
            kept = [
                one
                for _, ref in self._recorded.stand_ins
                if isinstance(one := ref(), arrays.RecordedArray)
            ]
            del one
            if kept:
                self._recorder.deferral.why_no_arrays = "your code keeps arrays"
                replace_arrays(kept)
            alive = [
                (key, one) for key, ref in self._recorded.stand_ins if (one := ref()) is not None
            ]
        storages: set[Any] = set()
        for key, one in alive:
            if isinstance(one, StandIn) and id(one) not in self._pictures:
                allocate = functools.partial(
                    self._allocate, ("kept", len(storages)), is_batch=are_batches
                )
                self._kept.append((key, Kept(one, allocate, storages)))

    def _jobs(self) -> list[tuple[int, list[Output]]]:
        for (path, *_), stack in self._stacks.items():  # type: ignore[misc]
            self._allocate(
                ("recorded", path), stack, path is not None and 2 * stack.count > len(self._samples)
            )
        jobs = []
        for key, _, parts in self._samples:
            outputs = []
            for part, block in parts:
                if block:
                    outputs += block.outputs(part.stack.memory, part.number * part.stack.size)
                elif part:
                    outputs += part.outputs()
            jobs.append((key, outputs))
        return jobs + [(key, [one]) for key, kept in self._kept for one in kept.outputs]

    def run(self, are_batches: bool = False) -> Work[dict[int, Exception]]:
        """It returns the keys that failed. `are_batches` is for what a `collate_fn` returned."""
        recorder, decoded = self._recorder, self._recorded.decoded
        if recorder.can_repeat:
            self._find_kept(are_batches)
        jobs, tasks, reached = self._jobs(), list[Any](), set()
        for _, outputs in jobs:
            has_calls = False
            for root in roots_of([one[0] for one in outputs]):
                has_calls = has_calls or root.call is not None
                reached.add(root.file)
            tasks.append(functools.partial(compute, outputs) if has_calls else outputs)
        if not recorder.has_described:
            recorder.describe(one[0] for _, outputs in jobs for one in outputs)
        keys = [key for key, _ in jobs]
        for key, node in decoded if recorder.can_repeat else ():
            if node.file not in reached and node.file.is_loaded and not node.file.is_decoded:
                keys.append(key)  # its decode may be the dataset's test of the file
                tasks.append(corner_of(node))
        for file in self._recorded.opened:
            recorder.deferral.files.remember(file)
        failures: dict[int, Exception] = {}
        if any(tasks):
            yield (task := program(tasks))
            failures = {keys[number]: error for number, error in task.failures().items()}
        self._finish(failures)
        return failures

    def _finish(self, failures: dict[int, Exception]) -> None:
        for key, node in self._recorded.decoded if failures else ():
            if key in failures:
                self._recorder.deferral.files.forget(node.file)
        for key, picture in self._pictures.values():
            if key not in failures:
                picture.finish()
        kept = [one for key, one in self._kept if key not in failures]
        for one in kept:
            one.take_pixels()
        for one in kept:
            one.become_real()
        for key, flat, _ in self._samples:
            if flat.sources and key not in failures:
                flat.sources = tuple(map(_source, flat.sources, flat.specs))


def _emptied(model: Any, keys: Sequence[Any]) -> Any:
    """A nest like it, which keeps no stand-in alive."""
    with contextlib.suppress(Exception):
        empty = (
            _torch.module().empty(0)
            if _torch.is_tensor(model)
            else nest.like(model, dict.fromkeys(keys))
        )
        if _torch.is_tensor(model) or type(empty) is type(model):
            return empty
    return model


def _source(source: Any, spec: FieldSpec) -> Any:
    """Of a field, for the loader's own transform."""
    if type(source) is Result:
        return source.value()
    if type(source) is not Picture:
        return source
    image = source.image
    is_lossy = image.format in _pillow.LOSSY_FORMATS
    if spec.role == "photo" and image.mode in PLAIN_MODES and not image.model().matters:
        return Pixels(image._node.value, "colours", is_lossy)
    return snapshot(source.value(), spec)._replace(is_lossy=is_lossy)
