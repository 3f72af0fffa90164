"""From what a field holds to what the core reads."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload.fields.archives import Member
from fastload.fields.raster import pixels_of
from fastload.fields.spec import DTYPES, FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.libraries.pixels import Pixels, StandIn

# Boxes and keypoints are a bare array.
Item: TypeAlias = str | Member | bytes | Pixels | NDArray[np.float64]

_READABLE = frozenset(map(np.dtype, DTYPES))


def as_item(value: Any, spec: FieldSpec) -> Item:
    if isinstance(value, np.ndarray) or _torch.is_tensor(value):
        planes = planes_of(value)
        # torchvision's masks have a plane for each object, and never colours.
        is_mask = spec.role == "mask" and spec.tensor_form != "image"
        if is_mask and len(planes) not in (1, 3, 4):
            raise ValueError(
                f"a mask has 1 channel or 3, not {len(planes)}: make a Mask of each, or use a Map"
            )
        return Pixels(
            planes, "colours" if (is_mask or spec.converts) and len(planes) <= 4 else "bands"
        )
    if isinstance(value, str) and "\0" in value:
        raise ValueError(f"the path {value!r} has a null character")
    if isinstance(value, (str, bytes, Member, Pixels)):
        return value
    if not spec.stacks:
        item: Item = value.as_item()
        return item
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if _pillow.is_image(value):
        return pixels_of(value, spec)
    raise TypeError(
        f"an image must be a path, bytes, an array, a tensor or a PIL image, not {value!r:.60}"
    )


def planes_of(value: Any) -> NDArray[Any]:
    """Of an array or a tensor."""
    channels_first = not isinstance(value, np.ndarray)
    array: NDArray[Any] = _torch.to_array(value) if channels_first else value
    array = array.__array__() if isinstance(array, StandIn) else array
    shape = array.shape if channels_first else array.shape[::-1]
    is_reversed = len(shape) == 3 and shape[2] in (1, 3) and shape[0] > 4 and shape[1] > 4
    if is_reversed or len(shape) not in (2, 3) or 0 in shape:
        layout = "an array (height, width, channels)"
        if channels_first:
            layout = "a tensor (channels, height, width)"
        raise ValueError(f"an image must be {layout} or (height, width), not {array.shape}")
    if array.dtype not in _READABLE or not array.flags.aligned:
        array = array.astype(np.uint8 if array.dtype == bool else array.dtype.newbyteorder("="))
        if array.dtype not in _READABLE:
            names = ", ".join(DTYPES)
            raise TypeError(f"an image's dtype must be one of {names}, not {array.dtype}")
    if array.ndim == 2:
        return array[np.newaxis]
    return array if channels_first else array.transpose(2, 0, 1)


def path_of(item: object, root: str | None = None) -> str | None:
    if isinstance(item, Member):
        return repr(item)
    return os.path.join(root or "", item) if isinstance(item, str | os.PathLike) else None
