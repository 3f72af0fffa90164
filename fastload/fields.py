"""The parts of a sample that the core decodes and transforms."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _pillow, _torch

Orientation: TypeAlias = Literal["auto", "stored"]
# Channels, height, width and the dtype's name.
Shape: TypeAlias = tuple[int, int, int, str]
# What the core reads: a path, encoded bytes, or channels-first pixels with their EXIF orientation.
Item: TypeAlias = str | bytes | tuple[NDArray[Any], int]

_READABLE = {
    np.dtype(name): name
    for name in ("uint8", "uint16", "int16", "int32", "int64", "float32", "float64")
}


@dataclass(frozen=True)
class FieldSpec:
    """How one field is treated in every sample."""

    orientation: Orientation = "auto"

    def __post_init__(self) -> None:
        if self.orientation not in ("auto", "stored"):
            raise ValueError(f"orientation must be 'auto' or 'stored', not {self.orientation!r}")


def as_item(value: object) -> Item:
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, np.ndarray):
        return _planes(value, channels_first=False), 1
    if _torch.is_tensor(value):
        return _planes(_torch.to_array(value), channels_first=True), 1
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if _pillow.is_image(value):
        return _pillow.pixels_of(value)
    raise TypeError(
        f"an image must be a path, bytes, an array, a tensor or a PIL image, not {value!r:.60}"
    )


def _planes(array: NDArray[Any], channels_first: bool) -> NDArray[Any]:
    if array.ndim not in (2, 3) or not array.size:
        layout = "(channels, height, width)" if channels_first else "(height, width, channels)"
        raise ValueError(f"an image must be {layout} or (height, width), not {array.shape}")
    if array.dtype.itemsize > 1 and not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in _READABLE:
        names = ", ".join(_READABLE.values())
        raise TypeError(f"an image's dtype must be one of {names}, not {array.dtype}")
    if array.ndim == 2:
        return array[np.newaxis]
    return array if channels_first else array.transpose(2, 0, 1)


def path_of(item: object, root: str | None = None) -> str | None:
    return os.path.join(root or "", item) if isinstance(item, str) else None


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is torch's, NumPy's or a name already."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
