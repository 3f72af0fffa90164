"""Giving samples to the user's `collate_fn`, whose `torch.stack` then finds its batch ready."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from fastload.batching.collation import Part, without_pillow
from fastload.batching.computing import Computation
from fastload.batching.flattening import flatten, map_leaves
from fastload.batching.marking import Slot
from fastload.batching.resources import Resources
from fastload.batching.rows import Rows
from fastload.deferral import arrays
from fastload.deferral.blocks import (
    Memory,
    carrier,
)
from fastload.deferral.recorder import CHANGED, Recorder
from fastload.deferral.results import Picture, Result
from fastload.deferral.stacks import Stack
from fastload.fields.spec import dtype_name
from fastload.libraries import _torch
from fastload.native.load import Load, Work, eagerly, run_here
from fastload.usercode.runner import Runner, only


def filled(rows: Rows, row: int, value: Any, as_planes: bool = True) -> Any:
    """A leaf or a Part, with results in the place of what stands for them."""
    if type(value) is Part:
        node, leaves = value.node, value.leaves.copy()
        leaves[node.at : node.end] = [
            filled(rows, row, one, as_planes) for one in leaves[node.at : node.end]
        ]
        return node.unflatten(leaves)
    if type(value) is Result or type(value) is Picture:
        return value.value()
    if type(value) is not Slot:
        return value
    load, at = rows.origin(row)
    if views := rows.results.get(value):
        return load.pipelines[at].by_view([Result(one, row, one.kind).value() for one in views])
    result = load.result(at, int(value))
    return without_pillow(result) if as_planes and load.finished_in_python else result


def stack_fields(rows: Rows, resources: Resources) -> None:
    """Where all rows of a field lie in one buffer, each is to be passed on as a row of it."""
    load, delivery = rows.load, resources.settings.delivery
    if not load or rows.origins or len(load.distinct) > 1 or None in load.pipelines:
        return
    for field in load.distinct[0].stacking:
        places = [(field, view) for view in range(load.views)]
        values = [rows.placement.collect(rows, one, rows.reserved.get(one)) for one in places]
        if all(value is not None for value in values):
            rows.results[field] = []
        for view, value in enumerate(values if field in rows.results else ()):
            stack = Stack(tuple(value.shape[1:]), dtype_name(value.dtype), len(value))
            stack.memory, stack.tensor = (
                _memory_of(value),
                value.view(-1) if delivery.pinned else None,
            )
            stack.kind = type(value)
            stack.again = functools.partial(_load_again, load, resources.runner, view, field)
            rows.results[field].append(stack)


def _memory_of(value: Any) -> Memory:
    name = dtype_name(value.dtype)
    if _torch.is_tensor(value):
        value = value.view(_torch.module().uint8).numpy()
    memory: Memory = value.reshape(-1).view(carrier(name))
    return memory


def _load_again(load: Load, runner: Runner, view: int, field: int, row: int) -> Memory:
    alone = load.alone(row)
    run_here(alone.run(eagerly(runner.here)))
    for failure in alone.failures.values():
        raise failure.error
    return _memory_of(alone.slot_result(view, field))


def collate(
    collate_fn: Callable[[Any], Any],
    samples: Callable[[], Any],
    key: int,
    recorder: Recorder,
    resources: Resources,
) -> Work[Any]:
    """What it records is computed afterwards. Should that fail, it runs again, on real values."""

    def call(_: None) -> Any:
        return collate_fn(samples())

    batch = only(recorder.each(call, [None], [key]))
    if not recorder.has_recorded:
        return batch
    computation = Computation(recorder, resources.buffers)
    if recorder.has_arrays:
        batch = map_leaves(_real_array, batch)
    if failures := (yield from computation.run(are_batches=True)):
        if computation.outdated:
            recorder.note_run_again(CHANGED)
            return (yield from collate(collate_fn, samples, key, recorder, resources))
        recorder.note_run_again(f"{type(failures[key]).__name__} on the pool")
        return only(resources.runner.here(call, [None], [key]))
    return batch


def _real_array(leaf: Any) -> Any:
    return arrays.real(leaf, "")


def converted(sample: Any, resources: Resources) -> Any:
    """As by torch's `default_convert`, for a loader with no batch size."""
    flat = flatten(sample)
    leaves = list(map(resources.settings.delivery.convert, flat.leaves))
    is_same = all(new is old for new, old in zip(leaves, flat.leaves, strict=True))
    return sample if is_same else flat.schema.root.unflatten(leaves)
