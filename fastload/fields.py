"""The parts of a sample that the core decodes and transforms."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fastload import _pillow, _torch
from fastload.current import is_loading
from fastload.op import Op
from fastload.pixels import Pixels, Reading

Orientation: TypeAlias = Literal["auto", "stored", "upright"]
Role: TypeAlias = Literal["photo", "mask", "map", "instances", "boxes", "keypoints", "passenger"]
Mode: TypeAlias = Literal["RGB", "L", "RGBA", "unchanged"]
Background: TypeAlias = int | str | Sequence[int]
Remap: TypeAlias = Mapping[Any, int]
# Channels, height, width and the dtype's name.
Shape: TypeAlias = tuple[int, int, int, str]


class Listed(NamedTuple):
    """An archive as it was when its members were found. If it changes, reading one is an error."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, archive: BinaryIO) -> Listed:
        facts = os.fstat(archive.fileno())
        return cls(facts.st_size, facts.st_mtime_ns % 2**64, facts.st_ctime_ns % 2**64)


class Member:
    """A file inside an archive. The optional arguments are as in fl_file."""

    __slots__ = ("archive", "header", "inflated", "listed", "name", "offset", "size")

    def __init__(
        self,
        archive: str,
        name: str,
        offset: int,
        size: int,
        listed: Listed | None = None,
        header: int = 0,
        inflated: tuple[int, int] | None = None,
    ) -> None:
        self.archive, self.name, self.offset, self.size = archive, name, offset, size
        self.listed, self.header = listed, header
        self.inflated = inflated  # its size and CRC, if it is deflated

    def __repr__(self) -> str:
        return f"{self.archive}/{self.name}"


_MASK_DTYPES = (
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "int64",
    "float32",
    "float64",
)
DTYPES = (*_MASK_DTYPES, "float16")  # the core reads
PLAIN_MODES = ("L", "RGB")  # of PIL images, on which every native step is torchvision's
_INDEXED_MODES = ("1", "P", "PA")


class FieldSpec(NamedTuple):
    """How one field is treated in every sample."""

    role: Role = "photo"
    orientation: Orientation = "auto"
    fill: float | None = None
    dtype: str | None = None
    remap: tuple[tuple[int, int], ...] = ()  # sorted; a colour is 0xRRGGBB
    by_colour: bool = False
    mode: Mode | None = None
    background: tuple[int, ...] | None = None  # red, green and blue
    threshold: float | None = None
    # For files that another library would open: the result is Pillow's `convert` to this mode.
    pillow_converts_to: str | None = None
    own_mode: str | None = None  # of a PIL image that is taken as it is, unless that is L or RGB

    @property
    def stacks(self) -> bool:
        """Whether a batch has it as one array, as opposed to a list."""
        return self.role in ("photo", "mask", "map")

    @property
    def has_pixels(self) -> bool:
        return self.stacks or self.role == "instances"

    @property
    def converts(self) -> bool:
        """Whether even a decoded photo is not to stay as it is."""
        return self.mode in ("L", "RGB", "RGBA") or self.background is not None


_PLAIN_PHOTOS = {one: FieldSpec("photo", one) for one in get_args(Orientation)}


def checked_orientation(orientation: Orientation) -> Orientation:
    if orientation not in ("auto", "stored", "upright"):
        raise ValueError(f"orientation must be 'auto', 'stored' or 'upright', not {orientation!r}")
    return orientation


def photo_spec(
    orientation: Orientation, mode: Mode | None = None, background: Background | None = None
) -> FieldSpec:
    if mode is None and background is None:  # a dataset asks for every sample
        return _PLAIN_PHOTOS[checked_orientation(orientation)]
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
    if name not in _MASK_DTYPES:
        raise ValueError(f"a mask's dtype must be one of {', '.join(_MASK_DTYPES)}, not {name}")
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
    meaning = "indices" if spec.own_mode in _INDEXED_MODES else pixels.meaning
    return pixels._replace(meaning=meaning, model=_pillow.without_pixels(image))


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
        return pixels_of(source, spec)
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


class Field:
    """Marks a value as something to decode and transform."""

    __slots__ = ("op", "source", "spec")

    def __init__(self, source: Any, spec: FieldSpec, op: Op | None = None) -> None:
        self.source, self.spec, self.op = source, spec, op  # the op replaces the loader's

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r:.80})"


class _Raster(Field):
    __slots__ = ()

    def __init__(self, source: Any, spec: FieldSpec) -> None:
        # Fields that are made beforehand are not copied, or a list of them would double in size.
        self.source = snapshot(source, spec) if is_loading() else source
        self.spec, self.op = spec, None


class Image(_Raster):
    """A photo, or any other picture that a model looks at.

    Args:
        source: A path, encoded bytes, a PIL image, an array (channels last) or a tensor (first).
        mode: "unchanged" keeps a file's dtype and bands, and "L", "RGB" and "RGBA" convert to 8
            bits. By default a file becomes 8-bit RGB, or is refused if that would destroy its
            picture, and a decoded image is taken as it is.
        background: The colour that shows through a transparent image: a grey level,
            `(red, green, blue)` or a name such as "white". By default alpha is dropped.
        orientation: As for `Files`.
    """

    __slots__ = ()

    def __init__(
        self,
        source: Any,
        mode: Mode | None = None,
        background: Background | None = None,
        *,
        orientation: Orientation = "auto",
    ) -> None:
        spec = photo_spec(orientation, mode, background)
        is_rare = _pillow.is_image(source) and source.mode not in (*PLAIN_MODES, *_INDEXED_MODES)
        super().__init__(
            source, spec._replace(own_mode=source.mode) if is_rare and not spec.converts else spec
        )


class Mask(_Raster):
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


class Map(_Raster):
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


PHOTO, MASK = FieldSpec(), FieldSpec("mask", dtype="int64")


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is torch's, NumPy's or a name already."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
