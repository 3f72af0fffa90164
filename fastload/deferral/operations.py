"""What can be recorded on a view, for NumPy and torch alike: calls, joins, writes and padding."""

from __future__ import annotations

import contextlib
import enum
import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload._core import Block, Node, View, dense_strides
from fastload.deferral import canvases, tables
from fastload.deferral.blocks import AXES, Call, Memory, carrier, planes_in
from fastload.deferral.standins import require
from fastload.deferral.views import (
    Shape,
    array_over,
    called,
    copy_of,
    laid_out,
    layout_of,
    order_of,
    overwrite,
    whole,
)
from fastload.errors import Unrecordable
from fastload.libraries.pixels import StandIn

Function = Callable[..., Any]
Edits = tuple[tuple[Function, View, tuple[Any, ...]], ...]  # each of a part, with some numbers

BORDERS = ("constant", "edge", "reflect", "symmetric")  # as fl_border
# Arguments that cannot change.
PLAIN = (
    float,
    int,
    str,
    type(None),
    numbers.Number,
    np.generic,
    type(...),
    slice,
    enum.Enum,
    type,
    np.dtype,
)


class Library(NamedTuple):
    array: type
    plain: tuple[type, ...]  # beside PLAIN
    wrap: Callable[[NDArray[Any], str], Any]  # an array that carries this dtype
    unwrap: Callable[[Any], tuple[NDArray[Any], str]]
    # What results depend on beside the arguments, such as torch's default dtype.
    settings: Callable[[], Any]
    on_thread: Callable[[], None]  # before any of its functions runs on the pool


def pending(value: object) -> View | None:
    """Its view, if it is an array or a tensor whose contents are still recorded."""
    view: Any = value._view if isinstance(value, StandIn) else value
    return view if type(view) is View and view.storage.block is not None else None


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", function)).strip("_")


class _Input(NamedTuple):
    number: int
    view: View
    strides: Shape | None  # of what it is a copy of. They choose a kernel, and kernels round apart.


class _Holder(NamedTuple):
    """A list or a tuple with an _Input in it."""

    items: Any


_ATOMS = frozenset([int, float, bool, str, type(None)])


def _set_aside(library: Library, inputs: list[Block], value: Any) -> Any:
    if (kind := type(value)) in _ATOMS:
        return value
    if kind is tuple or kind is list:
        if _ATOMS.issuperset(map(type, value)):
            return value[:]
        count, items = len(inputs), kind([_set_aside(library, inputs, one) for one in value])
        return _Holder(items) if len(inputs) > count else items
    if view := pending(value):
        own = whole(view)
        inputs.append(own.block)
        has_gaps = own is not view and min(view.strides) > 0
        return _Input(len(inputs) - 1, layout_of(own), view.strides if has_gaps else None)
    if isinstance(value, library.array):
        array, dtype = library.unwrap(value)
        return library.wrap(array.copy("K"), dtype)
    require(isinstance(value, (PLAIN, library.plain)))
    return value


def _spread(array: NDArray[Any], strides: Shape) -> NDArray[Any]:
    span = 1 + sum((size - 1) * step for size, step in zip(array.shape, strides, strict=True))
    steps = [step * array.itemsize for step in strides]
    copy: NDArray[Any] = np.ndarray(array.shape, array.dtype, np.empty(span, array.dtype), 0, steps)
    copy[...] = array
    return copy


def _filled(library: Library, memories: Sequence[Memory], value: Any) -> Any:
    if type(value) is _Input:
        array = array_over(value.view, memories[value.number])
        if value.strides:
            array = _spread(array, value.strides)
        return library.wrap(array, value.view.storage.dtype)
    if type(value) is _Holder:
        return type(value.items)([_filled(library, memories, one) for one in value.items])
    return value


def later(
    library: Library,
    function: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    shape: Shape,
    dtype: str,
    order: Shape | None = None,
    writes: bool = False,
) -> View:
    """The library's own function, on a thread. With `writes`, it may change its first input."""
    inputs: list[Block] = []
    kept = [_set_aside(library, inputs, one) for one in (*args, *kwargs.values())]
    require(inputs)
    run = functools.partial(_run, library, function, kept, tuple(kwargs), dtype, writes)
    return called(Call(name_of(function), run, tuple(inputs)), tuple(shape), dtype, order)


def _run(
    library: Library,
    function: Function,
    kept: list[Any],
    names: tuple[str, ...],
    dtype: str,
    writes: bool,
    *memories: Memory,
) -> NDArray[Any]:
    if writes:
        memories = memories[0].copy(), *memories[1:]
    values = [_filled(library, memories, one) for one in kept]
    library.on_thread()
    array, own = library.unwrap(call_with(function, names, values))
    if own != dtype:
        raise TypeError(f"{name_of(function)} gave {own}, and not {dtype}")
    return array


def call_with(function: Function, names: Sequence[str], values: Sequence[Any]) -> Any:
    """The last values go by these names."""
    count = len(values) - len(names)
    return function(*values[:count], **dict(zip(names, values[count:], strict=True)))


def is_basic(index: Any) -> bool:
    """Whether it gives a view."""
    for one in index if type(index) is tuple else (index,):
        if not (
            type(one) in (slice, int) or one is ... or one is None or isinstance(one, np.integer)
        ):
            return False
    return True


def miniature(library: Library, shape: Shape, strides: Shape) -> Any:
    """An array whose dimensions lie in the same order, to learn the order of a result."""
    shape = tuple(min(size, 2) for size in shape)
    strides, memory = dense_strides(shape, order_of(strides)), bytearray(math.prod(shape))
    return library.wrap(np.ndarray(shape, np.uint8, memory, 0, strides), "uint8")


def chosen(library: Library, view: View, index: Any) -> View:
    """For a list of channels among whole slices, as in `image[..., [2, 1, 0]]`."""
    parts = list(index) if type(index) is tuple else [index]
    (at,) = (at for at, one in enumerate(parts) if type(one) in (list, tuple))
    picks = parts.pop(at)
    require(all(type(one) is int for one in picks) and len(picks) <= 8)
    require(all(one is ... or (type(one) is slice and one == slice(None)) for one in parts))
    planes = [view.sliced((*parts[:at], one, None, *parts[at:])) for one in picks]
    dim = len(view.shape) - 1 - len(parts) + at if ... in parts[:at] else at
    small = miniature(library, view.shape, view.strides)[(*parts[:at], [0, 0], *parts[at:])]
    return laid_out(joined(planes, dim, False), order_of(library.unwrap(small)[0].strides))


def write(library: Library, target: View, value: Any) -> None:
    """`target[...] = value`, where the value is a view, a real array or a number."""
    storage, block = target.storage, target.block
    require(
        all(stride or size == 1 for stride, size in zip(target.strides, target.shape, strict=True))
    )
    # Any other write to a part of a batch would copy all of it, once for each sample.
    is_batch = canvases.is_collating() and (
        type(storage) is canvases.Canvas or len(block.frames) > 1
    )
    if type(value) is View:
        is_alike = (value.shape, value.storage.dtype) == (target.shape, storage.dtype)
        if is_alike and target.is_whole:
            return overwrite(storage, copy_of(value, target.memory_order).block)
        if is_batch:
            return canvases.paint(target, value)
        require(np.broadcast_shapes(value.shape, target.shape) == target.shape)
        with contextlib.suppress(Unrecordable):
            require(is_alike)
            return overwrite(storage, _with_channel(target, value))
    else:
        require(not (is_batch and np.ndim(value)))
        # The library casts, but NumPy copies: torch would wake its threads, which have no CPU.
        if not (isinstance(value, library.array) and library.unwrap(value)[1] == storage.dtype):
            cast = library.wrap(np.empty(np.shape(value), carrier(storage.dtype)), storage.dtype)
            cast[...] = value
            value = cast
        if is_batch:
            return canvases.paint(target, library.unwrap(value)[0].item())
        patch = np.empty(target.size, carrier(storage.dtype))
        patch.reshape(target.shape)[...] = library.unwrap(value)[0]
        with contextlib.suppress(Unrecordable):
            return overwrite(storage, _pasted(target, patch))
    result = _edited(library, block, ((_assignment, layout_of(target), ()),), value)
    if type(value) is View and (result.shape, result.order) == (block.shape, block.order):
        with contextlib.suppress(Unrecordable):
            result.frames[0].inset = _inset(target, value)
    return overwrite(storage, result)


def _assignment(part: Any, value: Any) -> None:
    part[...] = value


def _inset(target: View, value: View) -> tuple[int, int, Node]:
    """So that a crop of what was written needs no more than the value."""
    (_, channels, rows, columns), order = target.locate()
    given, block = copy_of(value).block, target.block
    require((value.shape, given.dtype) == (target.shape, block.dtype) and len(block.frames) == 1)
    require(given.shape == (1, block.shape[1], len(rows), len(columns)) and given.order == order)
    require(channels.step == rows.step == columns.step == 1)
    return columns[0], rows[0], given.frames[0]


def _edit(library: Library, edits: Edits, everything: Any, *values: Any) -> Any:
    memory, dtype = library.unwrap(everything)
    for function, place, given in edits:
        function(library.wrap(array_over(place, memory.reshape(-1)), dtype), *given, *values)
    return everything


def _edited(library: Library, block: Block, edits: Edits, *values: Any) -> Block:
    function = functools.partial(_edit, library, edits)
    vars(function)["__name__"] = name_of(edits[-1][0])
    stored = tuple(block.shape[AXES.index(axis)] for axis in block.order)
    args = [View.of(block, stored), *values]
    return later(library, function, args, {}, stored, block.dtype, writes=True).block


def edit(library: Library, target: View, function: Function, given: tuple[Any, ...]) -> None:
    """`function(target, *given)` changes a part in place. A run of them shares one copy."""
    storage, block = target.storage, target.block
    require(all(target.strides) and len(block.frames) == 1)
    last = storage.edits
    start, earlier = last[2:] if last and last[:2] == (block, library) else (block, ())
    edits = *earlier, (function, layout_of(target), given)
    overwrite(storage, _edited(library, start, edits))
    storage.edits = storage.block, library, start, edits


def with_frame(block: Block, at: int, frame: Node) -> Block:
    return Block((*block.frames[:at], frame, *block.frames[at + 1 :]), block.order)


def one_plane(view: View) -> tuple[int, int]:
    """The frame and the channel of a view that is just one whole plane, as it lies."""
    (frames, channels, rows, columns), order = view.locate()
    require(len(frames) == len(channels) == 1 and order.index("h") < order.index("w"))
    require((rows, columns) == tuple(map(range, view.block.shape[2:])))
    return frames[0], channels[0]


def _with_channel(target: View, value: View) -> Block:
    (at, channel), block, new = one_plane(target), target.block, copy_of(value).block
    require(new.shape == (1, 1, *block.shape[2:]))
    bands = [block.frames[at].with_channels([one]) for one in range(block.shape[1])]
    bands[channel] = new.frames[0]
    return with_frame(block, at, tables.merged(bands))


def _pasted(target: View, patch: Memory) -> Block:
    (frames, channels, rows, columns), order = target.locate()
    block = target.block
    require(
        len(frames) == 1 and channels == range(block.shape[1]) and rows.step == columns.step == 1
    )
    node = Node(len(channels), len(rows), len(columns), block.dtype)
    node.value = planes_in(Block([node], order), patch)
    frame = block.frames[frames[0]].then("paste", (columns[0], rows[0]), operand=node)
    return with_frame(block, frames[0], frame)


def joined(views: Sequence[View], dim: int, stacks: bool) -> View:
    """Views of one shape, stacked along a new dimension or else concatenated."""
    first = views[0]
    dim, shape = range(len(first.shape) + stacks)[dim], list(first.shape)
    inner = math.prod(shape[dim:])
    shape[dim : dim + 1 - stacks] = [len(views) * (1 if stacks else shape[dim])]
    if len(views) == 1:
        return View.of(copy_of(first).block, tuple(shape))
    require(
        all((one.shape, one.storage.dtype) == (first.shape, first.storage.dtype) for one in views)
    )
    blocks = [copy_of(one).block for one in views]
    block, frames = blocks[0], [frame for one in blocks for frame in one.frames]
    sizes = dict(zip(AXES, block.shape, strict=True))
    axes = [axis for axis in block.order if sizes[axis] > 1]
    for one in blocks:
        require(
            one.shape == block.shape and [axis for axis in one.order if sizes[axis] > 1] == axes
        )
    inners = [math.prod(sizes[axis] for axis in axes[at:]) for at in range(len(axes) + 1)]
    require(inner in inners)
    at = inners.index(inner)

    def order_with(axis: str) -> str:
        """The views' own part of that axis must be the first of what lies inside the join."""
        require(sizes[axis] == 1 or axes[at : at + 1] == [axis])
        order = "".join(dict.fromkeys([*axes[:at], axis, *axes[at:]]))
        return "".join(one for one in AXES if one not in order) + order

    if sizes["n"] == 1 and len(frames) * sizes["c"] <= 4:
        with contextlib.suppress(Unrecordable):
            return View.of(Block([tables.merged(frames)], order_with("c")), tuple(shape))
    return View.of(Block(frames, order_with("n")), tuple(shape))


def concatenated(
    library: Library, function: Function, parts: Sequence[Any], dim: int, stacks: bool
) -> View:
    """`function(parts, dim)`, of which some may be real."""
    views = [view for one in parts if (view := pending(one))]
    with contextlib.suppress(Unrecordable):
        require(len(views) == len(parts))
        return joined(views, dim, stacks)
    shapes = [list(one.shape) for one in parts]
    dim = range(len(shapes[0]) + stacks)[dim]
    length = len(parts) if stacks else sum(shape.pop(dim) for shape in shapes)
    require(all(shape == shapes[0] for shape in shapes) and len({one.dtype for one in parts}) == 1)
    shapes[0].insert(dim, length)
    return later(
        library, function, [list(parts), dim], {}, tuple(shapes[0]), views[0].storage.dtype
    )


def spatial(view: View, dims: tuple[int, int], step: Callable[[Node], Node]) -> View:
    """A native step on each frame, where these two dimensions are its rows and columns."""
    for make in (whole, copy_of):
        own = make(view)
        if own.is_axis(dims[0], "h") and own.is_axis(dims[1], "w") and min(own.block.shape[2:]) > 1:
            frames, shape = list(map(step, own.block.frames)), list(view.shape)
            shape[dims[0]], shape[dims[1]] = frames[0].height, frames[0].width
            strides = dense_strides(tuple(shape), own.memory_order)
            return View.of(Block(frames, own.block.order), tuple(shape), strides)
    raise Unrecordable


def padded(node: Node, margins: Sequence[int], border: str, fill: Sequence[float] = (0,)) -> Node:
    """The margins are left, top, right and bottom. A negative one cuts."""
    left, top, right, bottom = margins
    width, height = node.width, node.height
    if left < 0 or top < 0 or right < 0 or bottom < 0:
        require(border == "constant")
        require(max(-left, 0) + max(-right, 0) < width and max(-top, 0) + max(-bottom, 0) < height)
    size = width + left + right, height + top + bottom
    if border != "constant":
        require(max(left, right) < width and max(top, bottom) < height)
        return node.moved("pad", (*margins, BORDERS.index(border)), size)
    if any(fill):
        low, high = _range_of(node.dtype)
        require(all(low <= one <= high and ("float" in node.dtype or one % 1 == 0) for one in fill))
    return node.then("pad", (*margins, 0), size, tuple(fill))


@functools.cache
def _range_of(dtype: str) -> tuple[float, float]:
    """Of the fills that the core writes as a library would."""
    limits: Any = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
    return max(float(limits.min), -(2.0**53)), min(float(limits.max), 2.0**53)
