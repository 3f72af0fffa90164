"""The fields that hold pixels, and `Keep`, which marks a value as no field."""

from __future__ import annotations

import functools
import math
import mmap
from typing import Any, Literal

import numpy as np

from fastload.fields.spec import (
    DTYPES,
    INDEXED_MODES,
    FieldSpec,
    Orientation,
    Remap,
    checked_orientation,
    dtype_name,
    mask_spec,
)
from fastload.libraries import _pillow, _torch
from fastload.libraries.pixels import Pixels, Reading, StandIn
from fastload.usercode.current import current


def pixels_of(image: Any, spec: FieldSpec) -> Pixels:
    """Of a PIL image, which is never turned: its tag may be left over from before it was."""
    reading: Reading = "values"
    if spec.converts or spec.by_colour or spec.threshold is not None:
        reading = "colours"
    elif spec.role == "photo" and spec.own_mode not in ("P", "PA"):
        reading = "bands"
    pixels = _pillow.pixels_of(image, reading)
    if spec.own_mode is None:
        return pixels
    meaning = "indices" if spec.own_mode in INDEXED_MODES else pixels.meaning
    return pixels._replace(meaning=meaning, model=_pillow.without_pixels(image))


def snapshot(source: Any, spec: FieldSpec) -> Any:
    """The source as it is now. A dataset may fill it again before the pool has read it."""
    if isinstance(source, str | bytes):
        return source
    if isinstance(source, StandIn):
        return source.frozen()
    if isinstance(source, np.ndarray):
        if _can_change(source):
            source = source.copy("K")
            source.setflags(write=False)
        return source
    if _torch.is_tensor(source):
        return source.clone()
    if _pillow.is_image(source):
        return pixels_of(source, spec)
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


def _can_change(memory: object) -> bool:
    """A read-only view can, through its base."""
    if isinstance(memory, np.ndarray):
        return memory.flags.writeable or (memory.base is not None and _can_change(memory.base))
    if isinstance(memory, memoryview):
        return _can_change(memory.obj)
    return not (isinstance(memory, bytes | mmap.mmap) and memoryview(memory).readonly)


def spec_for(source: object, spec: FieldSpec) -> FieldSpec:
    """With what depends on the source, and equal for equal treatment."""
    if spec.fill != spec.fill:  # a NaN equals only the same object
        spec = spec._replace(fill=math.nan)
    if type(source) is str or not _torch.is_tensor(source):
        return spec
    form: Literal["image", "tensor"] = "image" if _torch.is_marked(type(source)) else "tensor"
    return _of_tensor(spec, form, source.dtype)


@functools.lru_cache(64)
def _of_tensor(spec: FieldSpec, form: Literal["image", "tensor"], dtype: object) -> FieldSpec:
    return spec._replace(tensor_form=form, tensor_dtype=dtype_name(dtype))


class Field:
    """Marks a value as something to decode and transform."""

    __slots__ = ("is_snapshot", "source", "spec")

    def __init__(self, source: Any, spec: FieldSpec) -> None:
        self.source, self.spec, self.is_snapshot = source, spec, False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r:.80})"


class Raster(Field):
    __slots__ = ()

    def __init__(self, source: Any, spec: FieldSpec) -> None:
        # Fields that are made beforehand are not copied, or a list of them would double in size.
        self.spec, self.is_snapshot = spec, current.call is not None
        self.source = snapshot(source, spec) if self.is_snapshot else source


class Mask(Raster):
    """A label for each pixel. It moves with the photo, and is never interpolated or recoloured.

    Args:
        source: As for `Image`. Its palette indices or grey values are the labels.
        fill: The label of pixels that a transform brings in from outside.
        remap: From ids, or from `(red, green, blue)` colours, to labels.
        dtype: Of the result; int64 by default.
        threshold: Makes it 1 where its brightest colour is above this, and 0 elsewhere. A mask
            that was saved as JPEG needs one.
        orientation: "upright" says that it was drawn on the photo as shown, whatever its tag.
    """

    __slots__ = ("is_bare",)

    def __init__(
        self,
        source: Any,
        fill: int | None = None,
        remap: Remap | None = None,
        dtype: Any = None,
        *,
        threshold: float | None = None,
        orientation: Orientation = "auto",
    ) -> None:
        super().__init__(source, mask_spec(fill, remap, dtype, orientation, threshold))
        # Only then may its planes be those of objects. The spec cannot tell int64 from no dtype.
        self.is_bare = fill is None and not remap and dtype is None and threshold is None


class Map(Raster):
    """Depth or other continuous values. It moves with the photo, and is never recoloured.

    It keeps its bands, pages and dtype, unless `dtype` is given. One channel comes as
    (height, width).
    """

    __slots__ = ()

    def __init__(
        self, source: Any, fill: float = 0, dtype: Any = None, *, orientation: Orientation = "auto"
    ) -> None:
        name = None if dtype is None else dtype_name(dtype)
        if name not in (None, *DTYPES, "bfloat16"):
            raise ValueError(f"a map's dtype cannot be {name}")
        spec = FieldSpec("map", checked_orientation(orientation), float(fill), name)
        super().__init__(source, spec)


class Keep:
    """Marks a value that lies beside a photo, but is not to be transformed with it."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        if isinstance(value, Field | Keep):
            raise TypeError(f"Keep takes a plain value, such as an array, and not {value!r}")
        self.value = value

    def __repr__(self) -> str:
        return f"Keep({self.value!r:.80})"
