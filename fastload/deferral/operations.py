"""What can be recorded on a view, for NumPy and torch alike."""

from __future__ import annotations

import contextlib
import enum
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload._core import Node
from fastload.deferral import tables
from fastload.deferral.blocks import AXES, Block, Call, Memory, dense_strides
from fastload.deferral.standins import Unrecordable, require
from fastload.deferral.views import Shape, Storage, View, called
from fastload.libraries.pixels import StandIn

Function = Callable[..., Any]

BORDERS = ("constant", "edge", "reflect", "symmetric")  # as fl_border

_PLAIN = (numbers.Number, np.generic, str, type(None), type(...), slice, enum.Enum, type, np.dtype)


class Library(NamedTuple):
    array: type
    plain: tuple[type, ...]  # of other arguments that cannot change
    wrap: Callable[[NDArray[Any], str], Any]  # an array that carries this dtype
    unwrap: Callable[[Any], tuple[NDArray[Any], str]]
    # What results depend on beside the arguments, such as torch's default dtype.
    settings: Callable[[], Any]
    on_thread: Callable[[], None]  # before any of its functions runs on the pool


def pending(value: object) -> View | None:
    """Its view, if it is an array or a tensor whose contents are still recorded."""
    view: Any = (
        value._view if isinstance(value, StandIn) else value if type(value) is View else None
    )
    return view if view is not None and view.storage.block is not None else None


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", function)).strip("_")


class _Input(NamedTuple):
    number: int
    view: View  # with none of its contents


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
    """The library's own function, on a thread. With `writes`, it gets copies of its inputs."""
    inputs: list[Block] = []

    def set_aside(value: Any) -> Any:
        if view := pending(value):
            view = view.whole()
            inputs.append(view.block)
            return _Input(
                len(inputs) - 1,
                View(Storage(None, view.storage.dtype, 0), view.shape, view.strides),
            )
        if isinstance(value, library.array):
            array, own = library.unwrap(value)
            return library.wrap(array.copy("K"), own)
        if type(value) in (list, tuple):
            return type(value)(map(set_aside, value))
        require(isinstance(value, (_PLAIN, library.plain, tuple)))
        return value

    def run(*memories: Memory) -> NDArray[Any]:
        def filled(value: Any) -> Any:
            if type(value) is _Input:
                memory = memories[value.number]
                array = value.view.over(memory.copy() if writes else memory)
                return library.wrap(array, value.view.storage.dtype)
            return type(value)(map(filled, value)) if type(value) in (list, tuple) else value

        library.on_thread()
        array, own = library.unwrap(function(*filled(kept), **dict(filled(named))))
        if own != dtype:
            raise TypeError(f"{name_of(function)} gave {own}, and not {dtype}")
        return array

    kept, named = set_aside(list(args)), set_aside(list(kwargs.items()))
    require(inputs)
    return called(Call(name_of(function), run, tuple(inputs)), tuple(shape), dtype, order)


def elementwise(
    library: Library,
    function: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    writes: bool = False,
) -> View:
    """With `writes`, the function changes its first argument, and returns it."""
    values = [view.whole() if (view := pending(one)) else one for one in (*args, *kwargs.values())]
    views = [one for one in values if type(one) is View]
    require(views)

    def apply(operands: Sequence[Any]) -> Any:
        with np.errstate(all="ignore"):
            return function(
                *operands[: len(args)], **dict(zip(kwargs, operands[len(args) :], strict=True))
            )

    with contextlib.suppress(Exception):
        return _by_table(library, apply, (function, *kwargs), values, views)
    shapes = [one.shape for one in values if type(one) is View or isinstance(one, library.array)]
    lead = max(views, key=lambda view: math.prod(view.shape))
    require(np.broadcast_shapes(*shapes) == lead.shape)
    _, dtype = library.unwrap(apply([_one_element(library, one) for one in values]))
    named = dict(zip(kwargs, values[len(args) :], strict=True))
    return later(
        library, function, values[: len(args)], named, lead.shape, dtype, lead.memory_order, writes
    )


def _one_element(library: Library, value: Any) -> Any:
    if type(value) is View:
        dtype = value.storage.dtype
        return library.wrap(np.ones((1,) * len(value.shape), value.block.room().dtype), dtype)
    if not isinstance(value, library.array):
        return value
    array, dtype = library.unwrap(value)
    return library.wrap(np.ones((1,) * array.ndim, array.dtype), dtype)


def _by_table(
    library: Library, apply: Function, key: Any, values: list[Any], views: list[View]
) -> View:
    """Constants may differ from channel to channel, but not from pixel to pixel."""
    lead = views[0]
    block, dims = lead.block, len(lead.shape)
    channels = block.shape[1]
    along = (
        next((dim for dim in range(dims) if lead.is_axis(dim, "c")), None) if channels > 1 else None
    )
    keys: list[Any] = [key, library.settings(), dims, along]
    for one in values:
        if type(one) is View:
            require(
                (one.shape, one.strides, one.block.order) == (lead.shape, lead.strides, block.order)
            )
            keys.append(View)
        elif isinstance(one, library.array):
            array, dtype = library.unwrap(one)
            varying = [dim for dim, size in enumerate(array.shape, dims - array.ndim) if size != 1]
            require(array.ndim <= dims and varying in ([], [along]))
            keys.append((dtype, array.shape, array.tobytes()))
        else:
            require(isinstance(one, (_PLAIN, library.plain)))
            keys.append((type(one), one))
    shape = [1] * dims
    shape[0 if along is None else along] = channels
    levels = 0 if along == dims - 1 else dims - 1
    require(channels == 1 or dims > 1)
    shape[levels] = 256

    def make(*given: Node) -> tuple[NDArray[Any], str]:
        rows = (np.broadcast_to(one.value[:, 0], (channels, 256)) for one in given)
        arrays = (np.array(row if levels else row.T, order="C").reshape(shape) for row in rows)
        wrapped = map(library.wrap, arrays, (one.dtype for one in given))
        array, dtype = library.unwrap(
            apply([next(wrapped) if type(one) is View else one for one in values])
        )
        require(list(array.shape) == shape)
        return array if levels or dims == 1 else array.reshape(256, -1).T, dtype

    operands = zip(*(view.block.frames for view in views), strict=True)
    frames = [tables.looked_up(own, tuple(keys), make) for own in operands]
    return View.of(Block(frames, block.order), lead.shape, lead.strides)


def indexed(library: Library, table: Any, indices: View) -> View:
    """`table[indices]`, for a real table of one dimension."""
    array, dtype = library.unwrap(table)
    require(array.ndim == 1 and "int" in indices.storage.dtype)
    kept = library.wrap(array.copy(), dtype)
    with contextlib.suppress(Exception):
        whole, key = indices.whole(), ("index", dtype, array.tobytes())
        return _by_table(library, lambda own: kept[own[0]], key, [whole], [whole])
    return later(library, type(kept).__getitem__, [kept, indices], {}, indices.shape, dtype)


def write(library: Library, target: View, value: Any) -> None:
    """`target[...] = value`, where the value is a view, a real array or a number."""
    storage, block = target.storage, target.block
    if type(value) is View:
        is_alike = (value.shape, value.storage.dtype) == (target.shape, storage.dtype)
        if is_alike and target.is_whole:
            return storage.write(value.copy(target.memory_order).block)
        require(np.broadcast_shapes(value.shape, target.shape) == target.shape)
    else:
        patch = np.empty(math.prod(target.shape), block.room().dtype)
        given, value = value, library.wrap(patch.reshape(target.shape), storage.dtype)
        value[...] = given
        with contextlib.suppress(Unrecordable):
            return storage.write(_pasted(target, patch))
    require(
        0
        not in [
            stride for stride, size in zip(target.strides, target.shape, strict=True) if size > 1
        ]
    )
    place = View(Storage(None, storage.dtype, 0), target.shape, target.strides, target.offset)

    def assignment(whole: Any, part: Any) -> Any:
        memory, dtype = library.unwrap(whole)
        library.wrap(place.over(memory.reshape(-1)), dtype)[...] = part
        return whole

    stored = tuple(block.shape[AXES.index(axis)] for axis in block.order)
    args = [View.of(block, stored), value]
    return storage.write(
        later(library, assignment, args, {}, stored, storage.dtype, writes=True).block
    )


def _pasted(target: View, patch: Memory) -> Block:
    block = target.block
    taken, order = target.locate(tuple(range(len(target.shape))))
    require(list(taken["c"]) == list(range(block.shape[1])))
    require(all(taken[axis][-1] - taken[axis][0] == len(taken[axis]) - 1 for axis in "hw"))
    require(len(taken["n"]) == 1)
    node = Node(block.shape[1], len(taken["h"]), len(taken["w"]), block.dtype)
    node.value = Block([node], order).planes(patch)
    frames, (at,) = list(block.frames), taken["n"]
    frames[at] = frames[at].then("paste", (taken["w"][0], taken["h"][0]), operand=node)
    return Block(frames, block.order)


def joined(views: Sequence[View], dim: int, stacks: bool) -> View:
    """Views of one shape, stacked along a new dimension or else concatenated."""
    first = views[0]
    require(
        all((one.shape, one.storage.dtype) == (first.shape, first.storage.dtype) for one in views)
    )
    dim, shape = range(len(first.shape) + stacks)[dim], list(first.shape)
    inner = math.prod(shape[dim:])
    shape[dim : dim + 1 - stacks] = [len(views) * (1 if stacks else shape[dim])]
    blocks = [one.copy().block for one in views]
    block, frames = blocks[0], [frame for one in blocks for frame in one.frames]
    sizes = dict(zip(AXES, block.shape, strict=True))
    axes = [axis for axis in block.order if sizes[axis] > 1]
    require(all(one.shape == block.shape and one.strides == block.strides for one in blocks))
    at = [math.prod(sizes[axis] for axis in axes[at:]) for at in range(len(axes) + 1)].index(inner)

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
    views = [pending(one) for one in parts]
    with contextlib.suppress(Unrecordable, ValueError):
        require(all(views))
        return joined([*filter(None, views)], dim, stacks)
    shapes = [list(one.shape) for one in parts]
    dim = range(len(shapes[0]) + stacks)[dim]
    length = len(parts) if stacks else sum(shape.pop(dim) for shape in shapes)
    require(all(shape == shapes[0] for shape in shapes) and len({one.dtype for one in parts}) == 1)
    shapes[0].insert(dim, length)
    dtype = next(filter(None, views)).storage.dtype
    return later(library, function, [list(parts), dim], {}, tuple(shapes[0]), dtype)


def spatial(view: View, dims: tuple[int, int], step: Callable[[Node], Node]) -> View:
    """A native step on each frame, where these two dimensions are its rows and columns."""
    for whole in (view.whole(), view.copy()):
        if (
            whole.is_axis(dims[0], "h")
            and whole.is_axis(dims[1], "w")
            and min(whole.block.shape[2:]) > 1
        ):
            frames, shape = list(map(step, whole.block.frames)), list(view.shape)
            shape[dims[0]], shape[dims[1]] = frames[0].height, frames[0].width
            strides = dense_strides(tuple(shape), whole.memory_order)
            return View.of(Block(frames, whole.block.order), tuple(shape), strides)
    raise Unrecordable


def padded(node: Node, margins: Sequence[int], border: str, fill: Sequence[float] = (0,)) -> Node:
    """The margins are left, top, right and bottom. A negative one cuts."""
    left, top, right, bottom = margins
    require(
        max(-left, 0) + max(-right, 0) < node.width and max(-top, 0) + max(-bottom, 0) < node.height
    )
    size = node.width + left + right, node.height + top + bottom
    if border != "constant":
        require(
            min(margins) >= 0 and max(left, right) < node.width and max(top, bottom) < node.height
        )
        return node.moved("pad", (*margins, BORDERS.index(border)), size)
    if "float" not in node.dtype and any(fill):
        limits = np.iinfo(node.dtype)
        require(all(one % 1 == 0 and limits.min <= one <= limits.max for one in fill))
    return node.then("pad", (*margins, 0), size, tuple(fill))
