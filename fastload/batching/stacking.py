"""Stacking one field's numbers or arrays, into the loader's buffers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.batching.flattening import copied
from fastload.batching.schema import Path, spelt
from fastload.libraries import _torch
from fastload.native.buffers import Buffers

Ragged: TypeAlias = Literal["raise", "list", "pad"]

_FLOATS = (float, np.floating)
_SMALL = 1 << 20  # bytes; below this, malloc reuses memory better than a pool would
_ON_SHAPES = (
    "; give them one shape, as a crop or Resize((height, width)) does, "
    "or pass ragged='list' or 'pad'"
)


class Context(NamedTuple):
    buffers: Buffers
    ragged: Ragged
    name: Callable[[int], str]  # of the sample in this row
    fill: float | None = 0  # to pad with
    may_refill: bool = False  # the values are the dataset's, and not results

    def as_list(self, values: Sequence[Any]) -> list[Any]:
        return list(map(copied, values) if self.may_refill else values)

    def disagreement(
        self, path: Path, a: tuple[int, str], b: tuple[int, str], advice: str = ""
    ) -> ValueError:
        where = f"field {spelt(path)}" if path else "the samples"
        return ValueError(
            f"cannot collate {where}: {self.name(a[0])} {a[1]}, "
            f"but {self.name(b[0])} {b[1]}{advice}"
        )

    def difference(
        self, path: Path, traits: Sequence[object], say: Callable[[int], str], advice: str = ""
    ) -> ValueError:
        """Between the first row, and the first whose trait is another."""
        other = next(row for row, trait in enumerate(traits) if trait != traits[0])
        return self.disagreement(path, (0, say(0)), (other, say(other)), advice)


def stack_numbers(values: Sequence[Any], context: Context) -> Any:
    array = np.array(values)
    kind = array.dtype.kind
    if kind == "O" or (kind == "f" and not any(isinstance(one, _FLOATS) for one in values)):
        return list(values)  # integers past 64 bits
    return context.buffers.delivery.adopt(array)


def stack_number_lists(rows: Sequence[list[Any]], path: Path, context: Context) -> Any:
    """Lists that hold anything but numbers, in rows of one length, stay with their samples."""
    if rows[0] and type(rows[0][0]) is float:
        value, array = _take(path, (len(rows), len(rows[0])), np.dtype(np.float64), context)
        if all(type(row) is list for row in rows) and _core.fill_with_floats(rows, array):
            return value
    try:
        arrays = [np.array(row) for row in rows]
    except ValueError:
        return context.as_list(rows)
    if any(array.dtype.kind not in "biufc" for array in arrays):
        return context.as_list(rows)
    filled = [array for array in arrays if array.size]
    empty = np.empty((0, *filled[0].shape[1:]), filled[0].dtype) if filled else arrays[0]
    return stack_arrays([array if len(array) else empty for array in arrays], path, context)


def stack_tensors(tensors: Sequence[Any], path: Path, context: Context) -> Any:
    torch, first, delivery = _torch.module(), tensors[0], context.buffers.delivery
    if delivery.output == "numpy":
        return stack_arrays(tensors, path, context)
    try:
        is_small = not delivery.pinned and first.numel() * first.itemsize * len(tensors) < _SMALL
        if is_small or not _torch.is_plain(first):
            return torch.stack(tensors)
        dtype = functools.reduce(torch.promote_types, {one.dtype for one in tensors})
        shape = len(tensors), *first.shape
        value = context.buffers.take(path, shape, str(dtype).removeprefix("torch.")).value
        return torch.stack(tensors, out=value)
    except RuntimeError as error:
        if first.is_nested:
            raise RuntimeError(
                "nested tensors are not currently supported by the default collate_fn"
            ) from error
        if all(one.shape == first.shape for one in tensors):  # as when only some need gradients
            return torch.stack(tensors)
    if context.ragged == "list":
        return context.as_list(tensors)
    if first.dtype == torch.bfloat16:
        return stack_arrays([one.float() for one in tensors], path, context).bfloat16()
    return stack_arrays(tensors, path, context)


def stack_arrays(values: Sequence[Any], path: Path, context: Context) -> Any:
    arrays = [_torch.to_array(one) if _torch.is_tensor(one) else np.asarray(one) for one in values]
    dtypes, shapes = {array.dtype for array in arrays}, {array.shape for array in arrays}
    if any(dtype.kind not in "biufc" for dtype in dtypes):
        return context.as_list(values)
    dtype = np.result_type(*dtypes).newbyteorder("=")
    if len(shapes) == 1:
        value, out = _take(path, (len(arrays), *arrays[0].shape), dtype, context)
        np.stack(arrays, out=out)
        return value
    if context.ragged == "list":
        return [context.buffers.delivery.adopt(array.astype(dtype)) for array in arrays]
    if context.ragged == "raise" or len(set(map(len, shapes))) > 1:
        each = [list(array.shape) for array in arrays]
        raise context.difference(path, each, lambda row: f"has the shape {each[row]}", _ON_SHAPES)
    if context.fill is None:
        raise ValueError(
            "ragged='pad' needs a label to pad masks with: give a mask_fill, or the Mask a fill"
        )
    value, out = _take(path, (len(arrays), *map(max, *shapes)), dtype, context)
    out[...] = context.fill
    for place, array in zip(out, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return value


def _take(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], context: Context
) -> tuple[Any, NDArray[Any]]:
    """Room for a field: what the user gets, and the same memory as an array."""
    delivery, size = context.buffers.delivery, math.prod(shape) * dtype.itemsize
    if size < (1 if delivery.pinned else _SMALL):
        array = np.empty(shape, dtype)
        return delivery.wrap(array, ""), array
    value, memory = context.buffers.take(path, shape, dtype.name)
    return value, memory.view(dtype).reshape(shape)
