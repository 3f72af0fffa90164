"""Recorded arrays and tensors, as strided views of a storage."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload._core import Node
from fastload.deferral.blocks import AXES, Block, Call, Memory, call_node, dense_strides, force
from fastload.deferral.standins import Unrecordable, require
from fastload.usercode.current import current

Shape = tuple[int, ...]

# The EXIF tag that flips the rows, the columns, or both.
_FLIPS = {(False, True): 2, (True, True): 3, (True, False): 4}
_TRANSPOSE = 5


class Storage:
    """It has a `block` while its contents are recorded, and from then on `memory`."""

    __slots__ = ("block", "dtype", "image", "is_readonly", "memory", "size", "tensor")

    def __init__(self, block: Block | None, dtype: str, size: int) -> None:
        self.block, self.dtype, self.size = block, dtype, size
        self.memory: Memory | None = None
        self.tensor: Any = None  # over the same memory, if torch pinned it
        self.is_readonly = False
        self.image: Callable[[], Any] | None = None  # weakly, one that Pillow would map onto it

    def force(self, use: str) -> Memory:
        if (block := self.block) is not None:
            self._leave_image()
            self.memory, self.block = force(block, use), None
        assert self.memory is not None
        return self.memory

    def write(self, block: Block) -> None:
        require(not self.is_readonly and block.dtype == self.dtype)
        self._leave_image()
        self.block = block

    def _leave_image(self) -> None:
        if self.image and self.image() is not None and current.recorder and not self.is_readonly:
            current.recorder.give_up()


class View:
    """The strides and the offset count elements."""

    __slots__ = ("offset", "shape", "storage", "strides")

    def __init__(self, storage: Storage, shape: Shape, strides: Shape, offset: int = 0) -> None:
        self.storage, self.shape, self.strides, self.offset = storage, shape, strides, offset

    @classmethod
    def of(cls, block: Block, shape: Shape, strides: Shape | None = None) -> View:
        """All of a new storage."""
        storage = Storage(block, block.dtype, math.prod(shape))
        return cls(storage, shape, strides or dense_strides(shape))

    @property
    def block(self) -> Block:
        if (block := self.storage.block) is None:
            raise Unrecordable
        return block

    @property
    def is_whole(self) -> bool:
        """Whether it shows each element of its storage once, in any order of its dimensions."""
        return math.prod(self.shape) == self.storage.size and min(self.strides) > 0

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides(self.shape)
        return self.strides == dense or all(
            size == 1 or own == other
            for size, own, other in zip(self.shape, self.strides, dense, strict=True)
        )

    @property
    def is_dense(self) -> bool:
        """Whether it is whole and contiguous."""
        return self.is_contiguous and math.prod(self.shape) == self.storage.size

    @property
    def memory_order(self) -> Shape:
        strides = self.strides
        if 0 in strides:
            return tuple(range(len(strides)))
        return tuple(sorted(range(len(strides)), key=lambda dim: -abs(strides[dim])))

    def is_axis(self, dim: int, axis: str) -> bool:
        """Whether a dimension of a whole view runs along just that axis of its block."""
        block, at = self.block, AXES.index(axis)
        size = self.shape[dim]
        return size == block.shape[at] and (size == 1 or self.strides[dim] == block.strides[at])

    def permuted(self, dims: Sequence[int]) -> View:
        shape, strides = (tuple(one[dim] for dim in dims) for one in (self.shape, self.strides))
        return View(self.storage, shape, strides, self.offset)

    def flipped(self, dims: Sequence[int]) -> View:
        strides, offset = list(self.strides), self.offset
        for dim in dims:
            offset += (self.shape[dim] - 1) * strides[dim]
            strides[dim] *= -1
        return View(self.storage, self.shape, tuple(strides), offset)

    def whole(self) -> View:
        """Itself if it is whole, or else a copy. For reading."""
        return self if self.is_whole else self.copy(self.memory_order)

    def copy(self, order: Shape | None = None) -> View:
        """Into a new storage, with its dimensions in this order there. By default contiguous."""
        strides = dense_strides(self.shape, order)
        if self.is_whole and (self.is_contiguous if order is None else strides == self.strides):
            return View.of(self.block, self.shape, strides)
        dims = tuple(range(len(self.shape))) if order is None else order
        try:
            return View.of(self._natively(dims), self.shape, strides)
        except Unrecordable:
            own, dtype = View(self.storage, self.shape, self.strides, self.offset), self.block.dtype
            own.storage = Storage(None, dtype, 0)  # so that the call keeps no block alive
            call = Call("copy", lambda memory: own.over(memory), (self.block,))
            return called(call, self.shape, dtype, order)

    def over(self, memory: Memory) -> NDArray[Any]:
        size = memory.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, memory.dtype, memory, self.offset * size, strides)

    def locate(self, dims: Shape) -> tuple[dict[str, Sequence[int]], str]:
        """The positions that it takes on each axis, and the axes that these dimensions run along."""
        block = self.block
        axes = sorted(zip(block.strides, block.shape, AXES, strict=True), reverse=True)
        taken: dict[str, Sequence[int]] = {
            axis: [self.offset // stride % size] for stride, size, axis in axes
        }
        order = ""
        for dim in reversed(dims):
            count, stride = self.shape[dim], self.strides[dim]
            if count > 1 and not stride:
                order = "*" + order
                taken["*"] = range(count)
            while count > 1 and stride:
                for unit, size, axis in axes:  # noqa: B007
                    if size > 1 and unit <= abs(stride):
                        break
                step, start = stride // unit, taken[axis][0]
                own = size if step == 1 and count > size else count  # the rest go on to the next
                require(not (stride % unit or count % own or axis in order))
                require(0 <= start + (own - 1) * step < size)
                taken[axis] = range(start, start + own * step, step)
                order, count, stride = axis + order, count // own, stride * own
        if "*" in order:  # a broadcast repeats a channel, or else a frame
            axis = "n" if "c" in order else "c"
            require(order.count("*") == 1 and axis not in order)
            taken[axis], order = [*taken[axis]] * len(taken["*"]), order.replace("*", axis)
        return taken, "".join(axis for axis in AXES if axis not in order) + order

    def _natively(self, dims: Shape) -> Block:
        taken, order = self.locate(dims)
        channels, rows, columns = taken["c"], taken["h"], taken["w"]
        require(all(abs(one[-1] - one[0]) < len(one) for one in (rows, columns)))
        size = len(columns), len(rows)
        window = min(columns[0], columns[-1]), min(rows[0], rows[-1]), *size
        flip = _FLIPS.get((rows[0] > rows[-1], columns[0] > columns[-1]))
        is_transposed = min(size) > 1 and order.index("w") < order.index("h")

        def part(node: Node) -> Node:
            if size != (node.width, node.height):
                node = node.moved("crop", window, size)
            node = with_channels(node, channels)
            node = node.moved("orient", (flip,)) if flip else node
            return node.moved("orient", (_TRANSPOSE,), size[::-1]) if is_transposed else node

        frames = [part(self.block.frames[at]) for at in taken["n"]]
        return Block(frames, order.translate(str.maketrans("hw", "wh")) if is_transposed else order)

    def frame(self, dims: str) -> Node:
        """As one node, where its dimensions are these axes: "chw", "hwc" or "hw"."""
        whole = self.whole()
        if len(whole.block.frames) == 1 and all(map(whole.is_axis, range(len(dims)), dims)):
            return whole.block.frames[0]
        copy = self.copy()
        if len(copy.block.frames) == 1 and all(map(copy.is_axis, range(len(dims)), dims)):
            return copy.block.frames[0]
        sizes = {"c": 1, **dict(zip(dims, self.shape, strict=True))}
        layout = Block([Node(sizes["c"], sizes["h"], sizes["w"], "uint8")], ("nc" + dims)[-4:])
        layout.order = {"chw": "nchw", "hwc": "nhwc", "hw": "nchw"}[dims]
        return call_node(
            (*layout.shape[1:], copy.block.dtype), Call("copy", layout.planes, (copy.block,))
        )


def with_channels(node: Node, channels: Sequence[int]) -> Node:
    """Chosen before any table, which later arithmetic can then join."""
    if list(channels) == list(range(node.channels)):
        return node
    if node.value is None and node.op == "lookup":
        table = node.operand
        if table.channels > 1:
            table = Node(len(channels), 1, 256, table.dtype, table.value[list(channels)])
        return with_channels(node.parent, channels).then("lookup", operand=table)
    if node.value is None and node.op == "channels":
        return with_channels(node.parent, [node.args[one] for one in channels])
    return node.then("channels", tuple(channels), channels=len(channels))


def called(call: Call, shape: Shape, dtype: str, order: Shape | None = None) -> View:
    """The result of a call whose function gives an array of this shape, and not planes."""
    stored = [shape[dim] for dim in order] if order else list(shape)
    sizes = [size for size in stored if size > 1] or [1]
    # Which axes those are decides only which later steps can be native.
    is_interleaved = len(sizes) > 2 and sizes[-1] <= 4
    channels = sizes.pop() if is_interleaved else math.prod(sizes[:-2])
    height = math.prod(sizes[:-1] if is_interleaved else sizes[-2:-1])
    width, function = sizes[-1], call.function

    def planes(*memories: Memory) -> NDArray[Any]:
        array = function(*memories)
        if array.shape != shape:
            raise ValueError(f"{call.name} gave the shape {array.shape}, and not {shape}")
        array = array.transpose(order) if order else array
        if is_interleaved:
            return array.reshape(height, width, channels).transpose(2, 0, 1)
        return array.reshape(channels, height, width)

    node = call_node((channels, height, width, dtype), call._replace(function=planes))
    return View.of(
        Block([node], "nhwc" if is_interleaved else "nchw"), shape, dense_strides(shape, order)
    )
