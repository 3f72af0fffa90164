"""The parts of a sample that the core decodes and transforms."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _pillow, _torch
from fastload.op import Op

Orientation: TypeAlias = Literal["auto", "stored", "upright"]
Role: TypeAlias = Literal["photo", "mask", "map", "instances", "boxes", "keypoints", "passenger"]
Remap: TypeAlias = Mapping[Any, int]
# Channels, height, width and the dtype's name.
Shape: TypeAlias = tuple[int, int, int, str]


class Member:
    """A file inside an uncompressed archive."""

    __slots__ = ("archive", "name", "offset", "size")

    def __init__(self, archive: str, name: str, offset: int, size: int) -> None:
        self.archive, self.name, self.offset, self.size = archive, name, offset, size

    def __repr__(self) -> str:
        return f"{self.archive}/{self.name}"


# What the core reads: a file, encoded bytes, or channels-first pixels with their EXIF orientation.
# Boxes and keypoints are a bare array.
Item: TypeAlias = str | Member | bytes | tuple[NDArray[Any], int] | NDArray[np.float64]

_READABLE = {
    np.dtype(name): name
    for name in ("uint8", "uint16", "int16", "int32", "int64", "float32", "float64")
}


_MASK_DTYPES = ("uint8", "uint16", "int16", "int32", "int64", "float32", "float64")


class FieldSpec(NamedTuple):
    """How one field is treated in every sample."""

    role: Role = "photo"
    orientation: Orientation = "auto"
    fill: float | None = None
    dtype: str | None = None
    remap: tuple[tuple[int, int], ...] = ()  # sorted; a colour is 0xRRGGBB
    by_colour: bool = False
    is_grey: bool = False  # a photo that keeps its one channel

    @property
    def stacks(self) -> bool:
        """Whether a batch has it as one array, as opposed to a list."""
        return self.role in ("photo", "mask", "map")

    @property
    def has_pixels(self) -> bool:
        return self.stacks or self.role == "instances"

    @property
    def reading(self) -> _pillow.Reading:
        if self.is_grey:
            return "values"
        return "photo" if self.role == "photo" else "colours" if self.by_colour else "values"


def checked_orientation(orientation: Orientation) -> Orientation:
    if orientation not in ("auto", "stored", "upright"):
        raise ValueError(f"orientation must be 'auto', 'stored' or 'upright', not {orientation!r}")
    return orientation


def photo_spec(orientation: Orientation) -> FieldSpec:
    return FieldSpec("photo", checked_orientation(orientation))


def mask_spec(
    fill: int | None, remap: Remap | None, dtype: Any, orientation: Orientation
) -> FieldSpec:
    if remap is not None and not isinstance(remap, Mapping):
        raise TypeError(f"remap must be a dict of ids or colours to labels, not {remap!r:.80}")
    return _mask_spec(fill, tuple(remap.items()) if remap else (), dtype, orientation)


@functools.lru_cache(64)  # a dataset makes the same one for every sample
def _mask_spec(
    fill: int | None, remap: tuple[tuple[Any, int], ...], dtype: Any, orientation: Orientation
) -> FieldSpec:
    name = dtype_name("int64" if dtype is None else dtype)
    if name not in _MASK_DTYPES:
        raise ValueError(f"a mask's dtype must be one of {', '.join(_MASK_DTYPES)}, not {name}")
    kinds = {isinstance(key, tuple) for key, _ in remap}
    if len(kinds) > 1:
        raise ValueError("remap's keys must be all ids or all (red, green, blue) colours")
    pairs = sorted(
        (_remap_key(key), _label("a label in remap", label, name)) for key, label in remap
    )
    fill = None if fill is None else _label("the mask's fill", fill, name)
    return FieldSpec(
        "mask", checked_orientation(orientation), fill, name, tuple(pairs), True in kinds
    )


def _remap_key(key: Any) -> int:
    if not isinstance(key, tuple):
        return _label("a key of remap", key, "int64")
    if len(key) != 3:
        raise ValueError(f"a colour in remap must be (red, green, blue), not {key!r}")
    return int.from_bytes([_label("a colour in remap", part, "uint8") for part in key], "big")


def _label(what: str, value: Any, dtype: str) -> int:
    limits = np.iinfo(dtype if "int" in dtype else "int64")
    if (
        np.asarray(value).dtype.kind not in "biuf"
        or not limits.min <= value <= limits.max
        or value % 1
    ):
        raise ValueError(f"{what} must be a whole number that {dtype} can hold, not {value!r}")
    return int(value)


class Field:
    """Marks a value as something to decode and transform."""

    __slots__ = ("op", "source", "spec")

    def __init__(self, source: Any, spec: FieldSpec, op: Op | None = None) -> None:
        self.source, self.spec, self.op = source, spec, op  # the op replaces the loader's

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r:.80})"


class Image(Field):
    """A photo: a path, encoded bytes, a PIL image, an array (channels last) or a tensor (first)."""

    __slots__ = ()

    def __init__(self, source: Any, *, orientation: Orientation = "auto") -> None:
        super().__init__(source, photo_spec(orientation))


class Mask(Field):
    """A label for each pixel. It moves with the photo, and is never interpolated or recoloured.

    Args:
        source: As for `Image`. Its palette indices or grey values are the labels.
        fill: The label of pixels that a transform brings in from outside.
        remap: From ids, or from `(red, green, blue)` colours, to labels.
        dtype: Of the result; int64 by default.
        orientation: "upright" says that it was drawn on the photo as shown, whatever its tag.
    """

    __slots__ = ()

    def __init__(
        self,
        source: Any,
        fill: int | None = None,
        remap: Remap | None = None,
        dtype: Any = None,
        *,
        orientation: Orientation = "auto",
    ) -> None:
        super().__init__(source, mask_spec(fill, remap, dtype, orientation))


class Map(Field):
    """Depth or other continuous values. It moves with the photo, and is never recoloured.

    It keeps its channels and dtype, unless `dtype` is given. One channel comes as (height, width).
    """

    __slots__ = ()

    def __init__(
        self, source: Any, fill: float = 0, dtype: Any = None, *, orientation: Orientation = "auto"
    ) -> None:
        name = None if dtype is None else dtype_name(dtype)
        if name not in (None, *_MASK_DTYPES, "float16", "bfloat16"):
            raise ValueError(f"a map's dtype cannot be {name}")
        super().__init__(
            source, FieldSpec("map", checked_orientation(orientation), float(fill), name)
        )


PHOTO, MASK = FieldSpec(), FieldSpec("mask", dtype="int64")


def as_item(value: object, spec: FieldSpec) -> Item:
    if isinstance(value, str) and "\0" in value:
        raise ValueError(f"the path {value!r} has a null character")
    if isinstance(value, (str, bytes, Member)):
        return value
    if isinstance(value, np.ndarray) or _torch.is_tensor(value):
        array = value if isinstance(value, np.ndarray) else _torch.to_array(value)
        planes = _planes(array, channels_first=array is not value)
        if spec.role == "mask" and len(planes) == 2:  # only in a file is the second one alpha
            raise ValueError("a mask has 1 channel or 3, not 2: make a Mask of each, or use a Map")
        return planes, 1
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if _pillow.is_image(value):
        return _pillow.pixels_of(value, spec.reading)
    raise TypeError(
        f"an image must be a path, bytes, an array, a tensor or a PIL image, not {value!r:.60}"
    )


def _planes(array: NDArray[Any], channels_first: bool) -> NDArray[Any]:
    shape = array.shape if channels_first else array.shape[::-1]
    is_reversed = len(shape) == 3 and shape[2] in (1, 3) and shape[0] > 4 and shape[1] > 4
    if is_reversed or len(shape) not in (2, 3) or 0 in shape:
        layout = (
            "a tensor (channels, height, width)"
            if channels_first
            else "an array (height, width, channels)"
        )
        raise ValueError(f"an image must be {layout} or (height, width), not {array.shape}")
    if array.dtype not in _READABLE or not array.flags.aligned:
        array = array.astype(np.uint8 if array.dtype == bool else array.dtype.newbyteorder("="))
        if array.dtype not in _READABLE:
            names = ", ".join(_READABLE.values())
            raise TypeError(f"an image's dtype must be one of {names}, not {array.dtype}")
    if array.ndim == 2:
        return array[np.newaxis]
    return array if channels_first else array.transpose(2, 0, 1)


def path_of(item: object, root: str | None = None) -> str | None:
    if isinstance(item, Member):
        return repr(item)
    return os.path.join(root or "", item) if isinstance(item, str | os.PathLike) else None


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is torch's, NumPy's or a name already."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
