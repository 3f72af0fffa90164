"""MixUp and CutMix on a finished batch: the pool mixes its images in place, and labels go soft."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload import _core
from fastload.batching.flattening import leaves_of, map_leaves
from fastload.fields.objects import as_array
from fastload.fields.recognising import as_field
from fastload.libraries import _torch
from fastload.libraries.delivery import Delivery
from fastload.native.load import Work
from fastload.native.op import Op

_MIXES = ("mixup", "cutmix")


def check_mix(op: Op) -> Op:
    for one in op.walk():
        if one.name not in (*_MIXES, "sequence", "maybe", "choice"):
            raise ValueError(f"batch_transform takes MixUp and CutMix, not {one.label or one.name}")
    return op


def has_mix(op: Op) -> bool:
    return any(one.name in _MIXES for one in op.walk())


def check_roles(roles: Iterable[str]) -> None:
    if others := set(roles) - {"photo", "passenger"}:
        raise ValueError(
            f"MixUp and CutMix mix only photos and labels, so the batch's {min(others)} field "
            "would no longer match its photos"
        )


def _images_in(batch: Any, labels: Any) -> list[tuple[NDArray[Any], str]]:
    leaves = [leaf for leaf in leaves_of(batch) if leaf is not labels]
    marked = filter(None, map(as_field, leaves))
    check_roles(field.spec.role for field in marked)
    images = [_memory_of(leaf) for leaf in leaves if getattr(leaf, "ndim", 0) == 4]
    if not images:
        raise ValueError(
            "MixUp and CutMix need images of one size, as (batch, channels, height, width)"
        )
    mask_shapes = {(len(array), *array.shape[2:]) for array, _ in images}
    check_roles("mask" for leaf in leaves if getattr(leaf, "shape", None) in mask_shapes)
    return images


def _drawn(op: Op, rng: np.random.Generator) -> Iterator[Op]:
    children = op.children
    if op.name in _MIXES:
        yield op
    elif op.name == "choice":
        children = (children[min(bisect.bisect_right(op.args, rng.random()), len(children) - 1)],)
    elif op.name == "maybe" and rng.random() >= op.args[0]:
        return
    for child in children:
        yield from _drawn(child, rng)


def _labels_of(batch: Any, getter: Any) -> Any:
    if callable(getter):
        return getter(batch)
    if isinstance(batch, tuple | list) and len(batch) > 1:
        batch = batch[1]
    if not isinstance(batch, Mapping):
        return batch
    keys = [key for key in batch if "label" in str(key).lower()]
    keys = [key for key in keys if str(key).lower() in ("label", "labels")] or keys
    if len(keys) > 1:
        raise ValueError(f"any of {keys} could be the labels to mix: pass a labels_getter")
    return batch[keys[0]] if keys else None


def _memory_of(value: Any) -> tuple[NDArray[Any], str]:
    """The same memory, and the name of its dtype. 16-bit floats are carried as integers."""
    name = str(value.dtype).removeprefix("torch.")
    if _torch.is_tensor(value):
        carrier = value.view(_torch.module().int16) if name.endswith("float16") else value
        return _torch.to_array(carrier), name
    return value.view(np.int16) if name == "float16" else value, name


def _soft(labels: Any, classes: int) -> NDArray[Any]:
    if getattr(labels, "ndim", 0) not in (1, 2):
        raise ValueError(
            "MixUp and CutMix need a batch of images and labels, a label or a row for each"
        )
    array = as_array(labels)
    if array.ndim == 2:
        if classes and array.shape[1] != classes:
            raise ValueError(
                f"the labels have {array.shape[1]} columns, but num_classes is {classes}"
            )
        return array if array.dtype.kind == "f" else array.astype(np.float32)
    if not classes:
        raise ValueError("MixUp and CutMix need num_classes to make soft labels")
    if array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= classes:
        raise ValueError(
            f"labels must be whole numbers below num_classes={classes}, "
            f"not {array.min()} to {array.max()}"
        )
    return np.asarray(array[:, np.newaxis] == np.arange(classes), np.float32)


def _patch(share: float, height: int, width: int, rng: np.random.Generator) -> tuple[slice, slice]:
    def side(length: int) -> slice:
        centre, half = int(rng.integers(length)), int(math.sqrt(1 - share) / 2 * length)
        return slice(max(centre - half, 0), min(centre + half, length))

    return side(height), side(width)


def _dense_rows(array: NDArray[Any]) -> NDArray[Any]:
    """Channels-last images as one plane of longer rows."""
    if array.strides[3] == array.itemsize or array.shape[3] * array.shape[1] == 1:
        return array
    count, channels, height, width = array.shape
    if array.strides[1::2] != (array.itemsize, channels * array.itemsize):
        raise ValueError("MixUp and CutMix need images that are contiguous or channels-last")
    strides = array.strides[0], 0, array.strides[2], array.itemsize
    return np.lib.stride_tricks.as_strided(array, (count, 1, height, width * channels), strides)


def mix(op: Op, batch: Any, rng: np.random.Generator, delivery: Delivery) -> Work[Any]:
    """Labels become soft even if no mix is drawn, so that every batch has one form."""
    first = next((one for one in op.walk() if one.name in _MIXES), None)
    if first is None:
        return batch
    labels = _labels_of(batch, first.call)
    soft, images = _soft(labels, int(first.args[1])), _images_in(batch, labels)
    for step in _drawn(op, rng):
        share, (height, width) = rng.beta(step.args[0], step.args[0]), images[0][0].shape[2:]
        part, own_share = (slice(None), slice(None)), share
        if step.name == "cutmix":
            if any(array.shape[2:] != (height, width) for array, _ in images):
                raise ValueError("CutMix needs views of one size")
            if width in (1, 3) and min(images[0][0].shape[1:3]) > 4:
                raise ValueError("CutMix needs images as (batch, channels, height, width)")
            part, own_share = _patch(share, height, width, rng), 0.0
            share = 1 - math.prod(side.stop - side.start for side in part) / (height * width)
        for array, dtype in images:
            if (mixed := array[:, :, part[0], part[1]]).size:
                yield _core.Mix(_dense_rows(mixed), dtype, own_share)
        soft = soft * share + np.roll(soft, 1, 0) * (1 - share)
    return map_leaves(lambda leaf: delivery.adopt(soft) if leaf is labels else leaf, batch)
