"""Batches that a `collate_fn` makes of one number, and then copies its samples into."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastload._core import Block, Node, Storage, View, dense_strides
from fastload.deferral.blocks import AXES, carrier
from fastload.deferral.standins import require
from fastload.deferral.views import Shape, copy_of, frames_for, overwrite
from fastload.usercode.current import current

LEAST = 1 << 15  # elements; fewer are filled sooner than recorded


def is_collating() -> bool:
    """Samples that are real would force a canvas at once."""
    recorder = current.recorder
    return bool(recorder and recorder.collates and recorder.stand_ins.keys)


class Canvas(Storage):
    """A frame that is the `ground` has `number` everywhere."""

    __slots__ = ("ground", "number")

    def __init__(self, shape: Shape, dtype: str, number: float) -> None:
        count, frame, order = frames_for(shape)
        self.ground, self.number = _plain(frame, dtype, number), number
        super().__init__(Block([self.ground] * count, order), dtype, math.prod(shape))


def blank(shape: Shape, dtype: str, number: float) -> View:
    """The number is one that the dtype holds."""
    return View(Canvas(shape, dtype, number), shape, dense_strides(shape))


def _plain(shape: Shape, dtype: str, number: float) -> Node:
    require(abs(number) <= 2**53 and dtype != "bfloat16")  # the core takes it as a double
    channels, height, width = shape
    pixel = Node(channels, 1, 1, dtype, np.full((channels, 1, 1), number, carrier(dtype)))
    return _placed(pixel, 0, 0, (width, height), number)


def _placed(node: Node, left: int, top: int, size: tuple[int, int], number: float) -> Node:
    margins = left, top, size[0] - left - node.width, size[1] - top - node.height
    return node.then("pad", (*margins, 0), size, (float(number),)) if any(margins) else node


def is_untouched(target: View) -> bool:
    """Whether it lies in frames of a canvas that nothing has been written to."""
    canvas = target.storage
    if type(canvas) is not Canvas or canvas.block is None:
        return False
    frames = canvas.block.frames
    return all(frames[at] is canvas.ground for at in target.locate()[0][0])


def paint(target: View, value: View | float) -> None:
    """Writes a view of its shape and dtype, or a number, to a rectangle that is untouched."""
    canvas: Any = target.storage
    block = target.block
    if not isinstance(value, View) and type(canvas) is Canvas and target.is_whole:
        canvas.ground, canvas.number = _plain(block.shape[1:], block.dtype, value), value
        return overwrite(canvas, Block([canvas.ground] * len(block.frames), block.order))
    require(is_untouched(target))
    (places, channels, rows, columns), order = target.locate()
    shape = len(places), len(channels), len(rows), len(columns)
    require(channels == range(block.shape[1]) and rows.step == columns.step == 1)
    require(math.prod(shape) == target.size)  # or it shows an element twice
    if isinstance(value, View):
        require((value.shape, value.storage.dtype) == (target.shape, block.dtype))
        given = copy_of(value).block
        require(given.shape == shape and _axes(given.order, shape) == _axes(order, shape))
        parts: Sequence[Node] = given.frames
    else:
        parts = [_plain(shape[1:], block.dtype, value)] * len(places)
    frames, size = list(block.frames), (block.shape[3], block.shape[2])
    for at, part in zip(places, parts, strict=True):
        frames[at] = _placed(part, columns[0], rows[0], size, canvas.number)
    return overwrite(canvas, Block(frames, block.order))


def _axes(order: str, shape: Shape) -> list[str]:
    return [axis for axis in order if shape[AXES.index(axis)] > 1]
