"""Copying, forcing and writing to the views that stand behind arrays and tensors."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload._core import Block, Node, Storage, View, dense_strides
from fastload.deferral.blocks import Call, Memory, call_node, force, planes_in
from fastload.deferral.standins import require
from fastload.errors import Unrecordable
from fastload.usercode.current import current

Shape = tuple[int, ...]

_MOST_FRAMES = 64  # of a sample; more are the rows of something that is no picture


def memory_of(storage: Storage, use: str) -> Memory:
    """Forces it, if it is still recorded."""
    if (block := storage.block) is not None:
        _leave_image(storage)
        storage.memory, storage.block = force(block, use), None
    elif storage.memory is None:
        storage.fill()  # type: ignore[attr-defined]
    assert storage.memory is not None
    return storage.memory


def overwrite(storage: Storage, block: Block) -> None:
    require(not storage.is_readonly and block.dtype == storage.dtype)
    _leave_image(storage)
    storage.block = block


def _leave_image(storage: Storage) -> None:
    """An image that Pillow had mapped onto the array would show what is written there."""
    if (
        storage.image
        and storage.image() is not None
        and current.recorder
        and not storage.is_readonly
    ):
        current.recorder.give_up()


def layout_of(view: View) -> View:
    """Without its contents, for a call to hold."""
    return View(Storage(None, view.storage.dtype, 0), view.shape, view.strides, view.offset)


def array_over(view: View, memory: Memory) -> NDArray[Any]:
    size = memory.itemsize
    strides = [stride * size for stride in view.strides]
    return np.ndarray(view.shape, memory.dtype, memory, view.offset * size, strides)


def copy_of(view: View, order: Shape | None = None) -> View:
    """In a new storage, with its dimensions in this order there. By default it is contiguous."""
    block = view.block
    try:
        return view.copy_natively(order)
    except Unrecordable:
        call = Call("copy", functools.partial(array_over, layout_of(view)), (block,))
        return called(call, view.shape, block.dtype, order)


def clone_of(view: View) -> View:
    return copy_of(view, view.memory_order)


def order_of(strides: Shape) -> Shape:
    """The dimensions, from the outermost in memory to the innermost."""
    return tuple(sorted(range(len(strides)), key=lambda dim: -abs(strides[dim])))


def laid_out(result: View, order: Shape | None) -> View:
    """As the library would have it. That decides what shares memory later, and how sums round."""
    return (
        result if result.strides == dense_strides(result.shape, order) else copy_of(result, order)
    )


def whole(view: View) -> View:
    """For reading: itself, or a copy if it is not whole."""
    return view if view.is_whole else clone_of(view)


def frame_of(view: View) -> Node:
    """One node for rows, columns and perhaps channels."""
    for make in (whole, copy_of):
        own = make(view)
        if len(own.block.frames) == 1 and all(map(own.is_axis, range(len(view.shape)), "hwc")):
            return own.block.frames[0]
    height, width, channels = (*view.shape, 1)[:3]
    shape = channels, height, width, own.block.dtype
    planes = functools.partial(planes_in, Block([Node(*shape)], "nhwc"))
    return call_node(shape, Call("copy", planes, (own.block,)))


def frames_for(shape: Shape) -> tuple[int, tuple[int, int, int], str]:
    """For a dense batch: the number of frames, their channels, rows and columns, and the order."""
    own = shape[1:]
    if len(own) > 2 and own[-3] <= 4:
        frame, order = (own[-3], own[-2], own[-1]), "nchw"
    elif len(own) > 2 and own[-1] <= 4:
        frame, order = (own[-1], own[-3], own[-2]), "nhwc"
    else:
        frame, order = (1, math.prod(own[-2:-1]), math.prod(own[-1:])), "nchw"
    each = math.prod(own) // math.prod(frame)
    require(each <= _MOST_FRAMES)
    return shape[0] * each, frame, order


def called(call: Call, shape: Shape, dtype: str, order: Shape | None = None) -> View:
    """The result of a call whose function gives an array of this shape, and not planes."""
    stored = [shape[dim] for dim in order] if order else list(shape)
    sizes = [size for size in stored if size > 1] or [1]
    # Which axes those are decides only which later steps can be native.
    is_interleaved = len(sizes) > 2 and sizes[-1] <= 4
    channels = sizes.pop() if is_interleaved else math.prod(sizes[:-2])
    height = math.prod(sizes[:-1] if is_interleaved else sizes[-2:-1])
    own = channels, height, sizes[-1]
    planes = functools.partial(_as_planes, call, shape, order, own, is_interleaved)
    node = call_node((*own, dtype), Call(call.name, planes, call.inputs))
    return View.of(
        Block([node], "nhwc" if is_interleaved else "nchw"), shape, dense_strides(shape, order)
    )


def _as_planes(
    call: Call,
    shape: Shape,
    order: Shape | None,
    own: Shape,
    is_interleaved: bool,
    *memories: Memory,
) -> NDArray[Any]:
    array = call.function(*memories)
    if array.shape != shape:
        raise ValueError(f"{call.name} gave the shape {array.shape}, and not {shape}")
    array = array.transpose(order) if order else array
    return array.reshape(*own[1:], -1).transpose(2, 0, 1) if is_interleaved else array.reshape(own)
