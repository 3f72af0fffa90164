"""The parts of a sample that the core decodes and transforms."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload import _pillow, _torch
from fastload.current import is_loading
from fastload.op import Op

Orientation: TypeAlias = Literal["auto", "stored", "upright"]
Role: TypeAlias = Literal["photo", "mask", "map", "instances", "boxes", "keypoints", "passenger"]
Mode: TypeAlias = Literal["RGB", "L", "RGBA", "unchanged"]
Background: TypeAlias = int | str | Sequence[int]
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


DTYPES = ("uint8", "uint16", "int16", "int32", "int64", "float32", "float64")  # the core reads


class FieldSpec(NamedTuple):
    """How one field is treated in every sample."""

    role: Role = "photo"
    orientation: Orientation = "auto"
    fill: float | None = None
    dtype: str | None = None
    remap: tuple[tuple[int, int], ...] = ()  # sorted; a colour is 0xRRGGBB
    by_colour: bool = False
    is_grey: bool = False  # a photo that keeps its one channel
    mode: Mode | None = None
    background: tuple[int, ...] | None = None  # red, green and blue
    threshold: float | None = None
    # For files that another library would open: the result is Pillow's `convert` to this mode.
    pillow_converts_to: str | None = None

    @property
    def stacks(self) -> bool:
        """Whether a batch has it as one array, as opposed to a list."""
        return self.role in ("photo", "mask", "map")

    @property
    def has_pixels(self) -> bool:
        return self.stacks or self.role == "instances"

    @property
    def reading(self) -> _pillow.Reading:
        if self.role == "photo" and not self.is_grey:
            return "photo"
        return "colours" if self.by_colour else "values"


def checked_orientation(orientation: Orientation) -> Orientation:
    if orientation not in ("auto", "stored", "upright"):
        raise ValueError(f"orientation must be 'auto', 'stored' or 'upright', not {orientation!r}")
    return orientation


def photo_spec(
    orientation: Orientation, mode: Mode | None = None, background: Background | None = None
) -> FieldSpec:
    if mode not in (None, "RGB", "L", "RGBA", "unchanged"):
        raise ValueError(f"mode must be 'RGB', 'L', 'RGBA' or 'unchanged', not {mode!r}")
    if background is not None and mode in ("RGBA", "unchanged"):
        raise ValueError(f"background= takes the place of the alpha that mode={mode!r} keeps")
    colour = None if background is None else _colour(background)
    return FieldSpec("photo", checked_orientation(orientation), mode=mode, background=colour)


def _colour(given: Any) -> tuple[int, ...]:
    parts = np.ravel(_pillow.colour_named(given) if isinstance(given, str) else given)
    if len(parts) not in (1, 3):
        raise ValueError(f"background must be a grey, (red, green, blue) or a name, not {given!r}")
    return tuple(_label("a value in background", part, "uint8") for part in np.resize(parts, 3))


def mask_spec(
    fill: int | None,
    remap: Remap | None,
    dtype: Any,
    orientation: Orientation,
    threshold: float | None = None,
) -> FieldSpec:
    if remap is not None and not isinstance(remap, Mapping):
        raise TypeError(f"remap must be a dict of ids or colours to labels, not {remap!r:.80}")
    return _mask_spec(fill, tuple(remap.items()) if remap else (), dtype, orientation, threshold)


@functools.lru_cache(64)  # a dataset makes the same one for every sample
def _mask_spec(
    fill: int | None,
    remap: tuple[tuple[Any, int], ...],
    dtype: Any,
    orientation: Orientation,
    threshold: float | None,
) -> FieldSpec:
    name = dtype_name("int64" if dtype is None else dtype)
    if name not in DTYPES:
        raise ValueError(f"a mask's dtype must be one of {', '.join(DTYPES)}, not {name}")
    kinds = {isinstance(key, tuple) for key, _ in remap}
    if len(kinds) > 1:
        raise ValueError("remap's keys must be all ids or all (red, green, blue) colours")
    if threshold is not None and (True in kinds or not math.isfinite(threshold)):
        raise ValueError("threshold must be a finite number, and leaves no colours to remap")
    pairs = [(_remap_key(key), _label("a label in remap", label, name)) for key, label in remap]
    return FieldSpec(
        "mask",
        checked_orientation(orientation),
        fill=None if fill is None else _label("the mask's fill", fill, name),
        dtype=name,
        remap=tuple(sorted(pairs)),
        by_colour=True in kinds,
        threshold=None if threshold is None else float(threshold),
    )


def _remap_key(key: Any) -> int:
    if not isinstance(key, tuple):
        return _label("a key of remap", key, "int64")
    if len(key) != 3:
        raise ValueError(f"a colour in remap must be (red, green, blue), not {key!r}")
    return int.from_bytes([_label("a colour in remap", part, "uint8") for part in key], "big")


def _label(what: str, value: Any, dtype: str) -> int:
    limits = np.iinfo(dtype if "int" in dtype else "int64")
    is_number = np.asarray(value).dtype.kind in "biuf"
    if not is_number or not limits.min <= value <= limits.max or value % 1:
        raise ValueError(f"{what} must be a whole number that {dtype} can hold, not {value!r}")
    return int(value)


class Decoded(NamedTuple):
    """A PIL image's channels-first pixels."""

    planes: NDArray[Any]
    orientation: int


def snapshot(source: Any, spec: FieldSpec) -> Any:
    """The source as it is now. A dataset may fill it again before the pool has read it."""
    if isinstance(source, str):
        return source
    if isinstance(source, np.ndarray):
        if source.flags.writeable:
            source = source.copy("K")
            source.setflags(write=False)
        return source
    if _torch.is_tensor(source):
        return source.clone()
    if _pillow.is_image(source):
        return Decoded(*_pillow.pixels_of(source, spec.reading))
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


class Field:
    """Marks a value as something to decode and transform."""

    __slots__ = ("op", "source", "spec")

    def __init__(self, source: Any, spec: FieldSpec, op: Op | None = None) -> None:
        self.source, self.spec, self.op = source, spec, op  # the op replaces the loader's

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r:.80})"


class _Pixels(Field):
    __slots__ = ()

    def __init__(self, source: Any, spec: FieldSpec) -> None:
        # Fields that are made beforehand are not copied, or a list of them would double in size.
        self.source = snapshot(source, spec) if is_loading() else source
        self.spec, self.op = spec, None


class Image(_Pixels):
    """A photo: a path, encoded bytes, a PIL image, an array (channels last) or a tensor (first)."""

    __slots__ = ()

    def __init__(
        self,
        source: Any,
        mode: Mode | None = None,
        background: Background | None = None,
        *,
        orientation: Orientation = "auto",
    ) -> None:
        super().__init__(source, photo_spec(orientation, mode, background))


class Mask(_Pixels):
    """A label for each pixel. It moves with the photo, and is never interpolated or recoloured.

    Args:
        source: As for `Image`. Its palette indices or grey values are the labels.
        fill: The label of pixels that a transform brings in from outside.
        remap: From ids, or from `(red, green, blue)` colours, to labels.
        dtype: Of the result; int64 by default.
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
        orientation: Orientation = "auto",
    ) -> None:
        super().__init__(source, mask_spec(fill, remap, dtype, orientation))
        # Only then may its planes be those of objects. The spec cannot tell int64 from no dtype.
        self.is_bare = fill is None and not remap and dtype is None


class Map(_Pixels):
    """Depth or other continuous values. It moves with the photo, and is never recoloured.

    It keeps its channels and dtype, unless `dtype` is given. One channel comes as (height, width).
    """

    __slots__ = ()

    def __init__(
        self, source: Any, fill: float = 0, dtype: Any = None, *, orientation: Orientation = "auto"
    ) -> None:
        name = None if dtype is None else dtype_name(dtype)
        if name not in (None, *DTYPES, "float16", "bfloat16"):
            raise ValueError(f"a map's dtype cannot be {name}")
        spec = FieldSpec("map", checked_orientation(orientation), float(fill), name)
        super().__init__(source, spec)


PHOTO, MASK = FieldSpec(), FieldSpec("mask", dtype="int64")


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is torch's, NumPy's or a name already."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
