"""Nodes as dense memory, and computing them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload._core import Block, Node
from fastload.fields.spec import PHOTO
from fastload.native.op import IDENTITY
from fastload.usercode.current import current

Memory: TypeAlias = NDArray[Any]  # flat, and of a dtype that carries the node's
# A node, and where it goes: an offset, and the strides of its channels, rows and pixels.
Output: TypeAlias = tuple[Node, Memory, int, tuple[int, ...]]
# Native work, and perhaps a function to call once that has succeeded.
Job: TypeAlias = list[Output] | tuple[list[Output], Callable[[], None]]

AXES = "nchw"
_FOR_VALUES = _core.Recipe(IDENTITY, [PHOTO])


@functools.cache
def carrier(dtype: str) -> np.dtype[Any]:
    return np.dtype({"bfloat16": "int16", "bool": "uint8"}.get(dtype, dtype))


def room_for(block: Block) -> Memory:
    return np.empty(math.prod(block.shape), carrier(block.dtype))


def planes_in(block: Block, memory: Memory) -> NDArray[Any]:
    """Of the first frame."""
    strides = [one * memory.itemsize for one in block.strides[1:]]
    return np.ndarray(block.shape[1:], memory.dtype, memory, 0, strides)


def as_computed(block: Block) -> Memory | None:
    """Its memory, if its frame already lies there as it should."""
    if len(block.frames) > 1 or (planes := block.frames[0].value) is None:
        return None
    laid_out = planes.transpose([AXES.index(axis) - 1 for axis in block.order if axis != "n"])
    return laid_out.reshape(-1) if laid_out.flags.c_contiguous else None


class Call(NamedTuple):
    """The function gets each input's memory, which it must not change, and returns planes."""

    name: str
    function: Callable[..., NDArray[Any]]
    inputs: tuple[Block, ...]


def call_node(shape: tuple[int, int, int, str], call: Call) -> Node:
    node = Node(*shape, None, [frame for block in call.inputs for frame in block.frames])
    node.call = call
    return node


def roots_of(nodes: Iterable[Node], found: dict[Node, None] | None = None) -> dict[Node, None]:
    """The files, values and calls that they depend on, each after those that it depends on."""
    found = {} if found is None else found
    for node in nodes:
        if (root := node.root) not in found:
            for block in call.inputs if (call := root.call) else ():
                roots_of(block.frames, found)
            found[root] = None
    return found


def program(jobs: list[Job]) -> _core.Program:
    return _core.Program(jobs, _FOR_VALUES)


def _run_natively(outputs: list[Output]) -> None:
    if outputs:
        task = program([outputs])
        task.run_here()
        for error in task.failures().values():
            raise error


def compute(outputs: list[Output], made: dict[Block, Memory] | None = None) -> None:
    """On this thread. Whatever is ready at the same time shares its decodes.

    Some inputs of calls may have been `made` already.
    """
    waiting = [(root, call) for root in roots_of(one[0] for one in outputs) if (call := root.call)]
    while waiting:
        # Each is asked once, since another thread may be making the same call.
        asked = [(one, one[0].root.call) for one in outputs]
        now = [one for one, call in asked if not call]
        outputs = [one for one, call in asked if call]
        ready: list[tuple[Node, Call]] = []
        later: list[tuple[Node, Call]] = []
        memories = []
        for node, call in waiting:
            is_ready = not any(one.root.call for block in call.inputs for one in block.frames)
            (ready if is_ready else later).append((node, call))
        for block in (block for _, call in ready for block in call.inputs):
            if (memory := made[block] if made and block in made else as_computed(block)) is None:
                now += block.outputs(memory := room_for(block))
            memories.append(memory)
        _run_natively(now)
        for node, call in ready:
            planes = call.function(*memories[: len(call.inputs)])
            del memories[: len(call.inputs)]
            if (*planes.shape, planes.dtype) != (*node.shape[:3], carrier(node.dtype)):
                raise ValueError(f"{call.name} gave another shape or dtype than was recorded")
            node.value, node.call = planes, None
        waiting = later
    _run_natively(outputs)


def force(block: Block, use: str) -> Memory:
    """Computes it at once, because of a `use` that cannot be recorded."""
    recorder, current.recorder = current.recorder, None
    memory, roots = room_for(block), roots_of(block.frames)
    is_work = any(root.value is None for root in roots) or any(one.op for one in block.frames)
    try:
        compute(block.outputs(memory))
    except Exception:
        current.recorder = recorder
        if recorder:
            recorder.give_up()
        raise
    finally:
        if recorder and not recorder.has_given_up:
            current.recorder = recorder
    for root in roots:
        if root.file:
            root.file.is_decoded = True
    if recorder and is_work:
        recorder.note_forced(use)
    return memory
