"""Doing on the pool what the user's code has recorded for one batch."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastload import _core
from fastload._core import Block, dense_strides
from fastload.batching.stages import in_stages
from fastload.deferral import arrays
from fastload.deferral.blocks import (
    Memory,
    Output,
    carrier,
    force,
    program,
    roots_of,
)
from fastload.deferral.images import RecordedImage, as_real
from fastload.deferral.kept import Kept, images_in, replace_arrays
from fastload.deferral.recorder import Recorder, corner_of
from fastload.deferral.results import Picture, Result
from fastload.deferral.stacks import Stack
from fastload.deferral.views import (
    copy_of,
)
from fastload.fields import nest
from fastload.fields.raster import snapshot
from fastload.fields.spec import PLAIN_MODES, FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.libraries.pixels import Pixels, StandIn
from fastload.native.buffers import Buffers
from fastload.native.load import Work

_SMALL = 1 << 17  # bytes; below this, malloc reuses memory better than a pool would


class Layout(NamedTuple):
    channels_last: bool = False
    is_passed_on: bool = False  # to a collate_fn


class Computation:
    """Work is added under the key of the call that recorded it, and fails by that key.

    It keeps little for each sample, since the garbage collector would have to visit all of it.
    """

    def __init__(self, recorder: Recorder, buffers: Buffers, layout: Layout = Layout()) -> None:  # noqa: B008
        self._recorder, self._buffers, self._layout = recorder, buffers, layout
        self._recorded = recorder.take()
        self._keys: list[int] = []  # of the samples
        self._stacks: dict[tuple[Any, ...], tuple[Stack, list[int], list[Block]]] = {}
        self._pictures: dict[int, tuple[int, Picture]] = {}  # by the id of the image
        self._with_sources: dict[int, _core.Flat] = {}
        self._kept: list[tuple[int, Kept]] = []
        self.outdated: set[int] = set()  # the failed keys that were recorded on a changed file

    def add(self, key: int, flat: _core.Flat) -> _core.Flat:
        """A copy of the sample, with a Result or a Picture in the place of each stand-in."""
        leaves, sources = flat.leaves, flat.sources
        for node in flat.schema.others:
            if isinstance(leaf := leaves[node.at], StandIn):
                leaves = leaves.copy() if leaves is flat.leaves else leaves
                leaves[node.at] = self._result(leaf, node.path)
            elif not self._recorder.can_repeat:  # and so does not look for what is kept
                self._kept += [(key, Kept(one, _no_memory, set())) for one in images_in(leaf)]
        if sources and any(isinstance(one, StandIn) for one in sources):
            leaves = leaves.copy()
            sources = tuple(
                self._result(one, None) if isinstance(one, StandIn) else one for one in sources
            )
        if leaves is not flat.leaves:
            for node in flat.schema.models:
                leaves[node.at] = _emptied(leaves[node.at], node.keys or ())
            flat = flat.with_values(leaves, sources)
            if sources:
                self._with_sources[key] = flat
        self._keys.append(key)
        return flat

    def _result(self, stand_in: Any, path: Any) -> Any:
        view, sample = stand_in._view, len(self._keys)
        if isinstance(stand_in, RecordedImage):
            try:
                picture = Picture(stand_in if stand_in._file else stand_in.frozen())
            except Exception:  # a file that only Pillow can load
                return as_real(stand_in, "")
            return self._pictures.setdefault(id(picture.image), (sample, picture))[1]
        if view is None or (block := view.storage.block) is None:
            return stand_in.frozen()
        shape = view.shape
        order = (
            (1, 2, 0) if self._layout.channels_last and len(shape) == 3 and shape[0] <= 4 else None
        )
        if (found := self._stacks.get(place := (path, shape, block.dtype))) is None:
            found = self._stacks[place] = Stack(shape, block.dtype), [], []
            found[0].strides = dense_strides(shape, order)
        stack, samples, blocks = found
        samples.append(sample)
        blocks.append(block if order is None and view.is_dense else copy_of(view, order).block)
        stack.count += 1
        return Result(stack, stack.count - 1, stand_in._real_type)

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
        if self._kept_arrays():
            gc.collect(1)  # a traceback's cycle keeps nothing for good
            if kept := self._kept_arrays():
                self._recorder.deferral.why_no_arrays = "your code keeps arrays"
                replace_arrays(kept)
        storages: set[Any] = set()
        for key, one in self._recorded.stand_ins.find_alive():
            if isinstance(one, StandIn) and id(one) not in self._pictures:
                allocate = functools.partial(
                    self._allocate, ("kept", len(storages)), is_batch=are_batches
                )
                self._kept.append((key, Kept(one, allocate, storages)))

    def _kept_arrays(self) -> list[Any]:
        alive = self._recorded.stand_ins.find_alive()
        return [one for _, one in alive if isinstance(one, arrays.RecordedArray)]

    def _jobs(self) -> list[list[Output]]:
        """One for each key."""
        jobs: list[list[Output]] = [[] for _ in self._keys]
        for (path, *_), (stack, samples, blocks) in self._stacks.items():
            self._allocate(
                ("recorded", path), stack, path is not None and 2 * stack.count > len(jobs)
            )
            for number, block in enumerate(blocks):
                jobs[samples[number]] += block.outputs(stack.memory, number * stack.size)
            if self._layout.is_passed_on:
                stack.again = functools.partial(_computed_again, blocks)
        self._stacks.clear()
        for sample, picture in self._pictures.values():
            jobs[sample] += picture.outputs()
        for key, kept in self._kept:
            self._keys += [key] * len(kept.outputs)
            jobs += [[one] for one in kept.outputs]
        return jobs

    def _program(self) -> _core.Program | None:
        recorder, jobs, files = self._recorder, self._jobs(), set()
        if not recorder.has_described:
            recorder.describe(one[0] for outputs in jobs for one in outputs)
        for outputs in jobs:
            for root in roots_of([one[0] for one in outputs]):
                if (file := root.file) and file not in files:
                    files.add(file)
                    is_new_png = file.header and file.kind.format == "PNG"
                    if is_new_png and root.recipe and root.value is None:
                        outputs += corner_of(root)  # once, for damage below what is wanted
        for key, node in self._recorded.decoded if recorder.can_repeat else ():
            if (file := node.file) not in files and file.is_loaded and not file.is_decoded:
                files.add(file)
                self._keys.append(key)  # its decode may be the dataset's test of the file
                jobs.append(corner_of(node))
            if file.contents:
                recorder.deferral.files.remember(file)
        parted = in_stages(jobs, self._buffers)
        for key, file in self._recorded.recalled:
            if file not in files and not file.is_decoded and file.contents is None:
                self._keys.append(key)  # only its header was wanted
                parted.append(([], file.check))
        return program(parted) if any(parted) else None

    def run(self, are_batches: bool = False) -> Work[dict[int, Exception]]:
        """It returns the keys that failed. `are_batches` is for what a `collate_fn` returned."""
        if self._recorder.can_repeat:
            self._find_kept(are_batches)
        failures: dict[int, Exception] = {}
        if task := self._program():
            yield task
            failures = {self._keys[number]: error for number, error in task.failures().items()}
        self._finish(failures)
        return failures

    def _finish(self, failures: dict[int, Exception]) -> None:
        files = self._recorder.deferral.files
        self.outdated = {key for key in failures if self._recorded.forget(key, files)}
        for sample, picture in self._pictures.values():
            if self._keys[sample] not in failures:
                picture.finish()
        kept = [one for key, one in self._kept if key not in failures]
        for one in kept:
            one.take_pixels()
        for one in kept:
            one.become_real()
        for key, flat in self._with_sources.items():
            if key not in failures:
                flat.sources = tuple(map(_source, flat.sources, flat.specs))


def _no_memory(stack: Stack) -> None:
    """An image has its own."""


def _computed_again(blocks: list[Block], number: int) -> Memory:
    return force(blocks[number], "")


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
