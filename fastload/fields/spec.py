"""How a field is read and treated, and the checks on the options that say so."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fastload.libraries import _pillow

Orientation: TypeAlias = Literal["auto", "stored", "upright"]
Role: TypeAlias = Literal["photo", "mask", "map", "instances", "boxes", "keypoints", "passenger"]
Mode: TypeAlias = Literal["RGB", "L", "RGBA", "unchanged"]
Background: TypeAlias = int | str | Sequence[int]
Remap: TypeAlias = Mapping[Any, int]
# Channels, height, width and the dtype's name.
Shape: TypeAlias = tuple[int, int, int, str]


_MASK_DTYPES = tuple("uint8 int8 uint16 int16 uint32 int32 int64 float32 float64".split())
DTYPES = (*_MASK_DTYPES, "float16")  # the core reads
PLAIN_MODES = ("L", "RGB")  # of PIL images, on which every native step is torchvision's
INDEXED_MODES = ("1", "P", "PA")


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
    is_strict: bool = False  # a file that the core cannot decode is refused, and not left to Pillow
    own_mode: str | None = None  # of a PIL image that is taken as it is, unless that is L or RGB
    # Of a tensor, which torchvision treats otherwise than a file, a PIL image or an array.
    tensor_form: Literal["tensor", "image"] | None = None  # the second is a tv_tensor
    tensor_dtype: str | None = None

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


PHOTO, MASK = FieldSpec(), FieldSpec("mask", dtype="int64")


def dtype_name(dtype: Any) -> str:
    """The name of a dtype that is torch's, NumPy's or a name already."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
