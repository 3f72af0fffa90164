"""Elementwise functions of views: as a table where the pixels are bytes, or else as a call."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload._core import Block, Node, View
from fastload.deferral import operations, tables
from fastload.deferral.blocks import carrier
from fastload.deferral.operations import PLAIN, Function, Library, pending
from fastload.deferral.standins import require
from fastload.deferral.views import overwrite, whole
from fastload.errors import Unrecordable


def _apply(function: Function, names: Sequence[str], values: Sequence[Any]) -> Any:
    with np.errstate(all="ignore"):  # a table has levels that the image may lack
        return operations.call_with(function, names, values)


def elementwise(
    library: Library,
    function: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    writes: bool = False,
    is_uniform: bool = True,
) -> View:
    """With `writes`, the function changes its first argument, and returns it.

    Unless it `is_uniform`, how an element is rounded depends on where it lies, so no table fits.
    """
    values = [whole(view) if (view := pending(one)) else one for one in (*args, *kwargs.values())]
    views, names = [one for one in values if type(one) is View], tuple(kwargs)
    try:
        require(is_uniform)
        return _by_table(library, function, names, values, views)
    except Exception:  # if the library refuses the call itself, it does so again below
        pass
    arrays: list[Any] = [one for one in values if isinstance(one, (View, library.array))]
    lead = max(views, key=lambda view: view.size)
    require(np.broadcast_shapes(*(one.shape for one in arrays)) == lead.shape)
    _, dtype = library.unwrap(
        _apply(function, names, [_one_element(library, one) for one in values])
    )
    return operations.later(
        library, function, args, kwargs, lead.shape, dtype, lead.memory_order, writes
    )


def in_place(
    library: Library,
    function: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    is_uniform: bool = True,
) -> None:
    """The function changes its first argument, and returns it."""
    target = args[0]._view
    if not target.is_whole and not kwargs and all(type(one) in (int, float) for one in args[1:]):
        with contextlib.suppress(Unrecordable):
            require(is_uniform)
            return _in_one_plane(library, function, target, tuple(args[1:]))
        if "float" in target.storage.dtype:
            _apply(function, (), [_one_element(library, target), *args[1:]])  # which checks them
            with contextlib.suppress(Unrecordable):
                return operations.edit(library, target, function, tuple(args[1:]))
    require(pending(target))
    for source in filter(None, map(pending, (*args[1:], *kwargs.values()))):
        _require_apart(target, source)
    return operations.write(
        library, target, elementwise(library, function, args, kwargs, True, is_uniform)
    )


def _in_one_plane(
    library: Library, function: Function, target: View, numbers: tuple[Any, ...]
) -> None:
    """As when each channel is normalised in turn."""
    (at, channel), block = operations.one_plane(target), target.block

    def make(table: Node) -> tuple[NDArray[Any], str]:
        values = np.broadcast_to(table.value, (block.shape[1], 1, 256)).copy()
        _apply(function, (), [library.wrap(values[channel], table.dtype), *numbers])
        return values, table.dtype

    key = function, channel, numbers, *map(type, numbers)
    overwrite(
        target.storage,
        operations.with_frame(block, at, tables.looked_up([block.frames[at]], key, make)),
    )


def _one_element(library: Library, value: Any) -> Any:
    if type(value) is View:
        dims, dtype = len(value.shape), value.storage.dtype
    elif isinstance(value, library.array):
        array, dtype = library.unwrap(value)
        dims = array.ndim
    else:
        return value
    return library.wrap(np.ones((1,) * dims, carrier(dtype)), dtype)


def _by_table(
    library: Library,
    function: Function,
    names: tuple[str, ...],
    values: list[Any],
    views: list[View],
) -> View:
    """Constants may differ from channel to channel, but not from pixel to pixel."""
    lead = views[0]
    block, dims, along = lead.block, len(lead.shape), None
    channels = block.shape[1]
    key: list[Any] = [function, names, library.settings()]
    for one in values:
        if type(one) is View:
            if one is not lead:
                require(
                    (one.shape, one.strides, one.block.order)
                    == (lead.shape, lead.strides, block.order)
                )
            key.append(View)
        elif isinstance(one, library.array):
            array, dtype = library.unwrap(one)
            require(array.ndim <= dims)
            if array.size != 1:
                (along,) = (
                    dim for dim, size in enumerate(array.shape, dims - array.ndim) if size != 1
                )
                require(array.size == channels and lead.is_axis(along, "c"))
            key.append((dtype, array.shape, array.tobytes(), along))
        else:
            require(isinstance(one, (PLAIN, library.plain)))
            key += type(one), one

    def make(*given: Node) -> tuple[NDArray[Any], str]:
        shape, levels = [1] * max(dims, 2), 0 if along == dims - 1 else -1
        shape[along or 0], shape[levels] = channels, 256
        require(along is None or dims > 1)
        rows = (np.broadcast_to(one.value[:, 0], (channels, 256)) for one in given)
        arrays = (np.array(row if levels else row.T, order="C").reshape(shape) for row in rows)
        wrapped = map(library.wrap, arrays, (one.dtype for one in given))
        operands = [next(wrapped) if type(one) is View else one for one in values]
        array, dtype = library.unwrap(_apply(function, names, operands))
        require(list(array.shape) == shape)
        return array if levels else array.reshape(256, -1).T, dtype

    whole_key, each = tuple(key), zip(*[view.block.frames for view in views], strict=True)
    frames = [tables.looked_up(operands, whole_key, make) for operands in each]
    return View.of(Block(frames, block.order), lead.shape, lead.strides)


def _entries(indices: Any, table: Any) -> Any:
    return table[indices]


def indexed(library: Library, table: Any, indices: View) -> View:
    """`table[indices]`, for a real table of one dimension."""
    array, dtype = library.unwrap(table)
    require(array.ndim == 1 and "int" in indices.storage.dtype)
    kept, view = library.wrap(array.copy(), dtype), whole(indices)

    def make(before: Node) -> tuple[NDArray[Any], str]:
        return array[before.value], dtype

    # The image may lack the levels past the table's end.
    with contextlib.suppress(Unrecordable, IndexError):
        key = _entries, dtype, array.tobytes()
        frames = [tables.looked_up([one], key, make) for one in view.block.frames]
        return View.of(Block(frames, view.block.order), view.shape, view.strides)
    return operations.later(
        library, _entries, [view, kept], {}, view.shape, dtype, view.memory_order
    )


def _masked_write(array: Any, mask: Any, value: Any) -> Any:
    array[mask] = value
    return array


def set_item(library: Library, array: Any, index: Any, value: Any) -> None:
    view = array._view
    if mask := pending(index):
        require(mask.shape == view.shape and mask.storage.dtype == "bool" and np.ndim(value) == 0)
        return in_place(library, _masked_write, (array, index, value), {})
    require(operations.is_basic(index))
    target = view.sliced(index)
    if given := pending(value):
        if _is_same(given, target) and not view.storage.is_readonly:
            return None  # as after `x[0] -= 1`
        _require_apart(target, given)
    elif isinstance(value, library.array):
        value = library.wrap(*library.unwrap(value))
    return operations.write(library, target, given or value)


def _is_same(one: View, other: View) -> bool:
    places = [(view.storage, view.shape, view.strides, view.offset) for view in (one, other)]
    return places[0] == places[1]


def _require_apart(target: View, source: View) -> None:
    """What comes of reading where one writes depends on the library, and on the layout."""
    if source.storage is target.storage and not _is_same(source, target):
        axes = zip(target.locate()[0], source.locate()[0], strict=True)
        require(any(set(own).isdisjoint(other) for own, other in axes))
