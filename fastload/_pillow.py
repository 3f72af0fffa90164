"""Everything that needs Pillow: the formats that the core does not decode, and PIL images."""

from __future__ import annotations

import functools
import io
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

_ORIENTATION = 0x0112
_BITS_PER_SAMPLE = 0x0102
_PLANES_FIRST = (2, 0, 1)

# EPS would start Ghostscript, and the others are data or video that Pillow only recognises.
_NOT_PHOTOS = {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}


@functools.cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_PHOTOS)


def is_image(value: object) -> TypeGuard[Image.Image]:
    return isinstance(value, Image.Image)


def recognises(path: str) -> bool:
    try:
        with Image.open(path, formats=_formats()):
            return True
    except Exception:  # a plugin may raise anything at a file that is not its own
        return False


def decode(encoded: memoryview) -> tuple[NDArray[Any], int]:
    try:
        image = Image.open(io.BytesIO(encoded), formats=_formats())
    except UnidentifiedImageError:
        raise ValueError(
            f"not an image that can be read; it starts {bytes(encoded[:16])!r}"
        ) from None
    with image:
        return pixels_of(image)


def pixels_of(image: Image.Image) -> tuple[NDArray[Any], int]:
    """8-bit RGB as (channels, height, width), and the EXIF orientation."""
    image.load()  # TIFF turns itself upright here, and drops its tag
    if _is_deep_grey(image):
        grey = (np.asarray(image).clip(0, 65535).astype(np.uint32) + 128) // 257
        pixels = np.broadcast_to(grey.astype(np.uint8), (3, *grey.shape))
    else:
        # A palette with transparency converts to RGB with a warning, but to RGBA without.
        mode = "RGBA" if "transparency" in image.info else "RGB"
        converted = image if image.mode == mode else image.convert(mode)
        pixels = np.asarray(converted).transpose(_PLANES_FIRST)[:3]
    return pixels, _orientation_of(image)


def _is_deep_grey(image: Image.Image) -> bool:
    """Whether these are 16-bit values, which Pillow's own conversion would clip to white."""
    if image.mode != "I":
        return image.mode.startswith("I;16")
    tags = getattr(image, "tag_v2", {})
    return image.format in ("PNG", "PPM") or tags.get(_BITS_PER_SAMPLE) == (16,)


def _orientation_of(image: Image.Image) -> int:
    try:
        tag = image.getexif().get(_ORIENTATION)
    except Exception:  # damaged EXIF must not cost the photo
        return 1
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1
