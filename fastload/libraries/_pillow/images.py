"""From PIL images to planes of pixels, and back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageMode

from fastload.libraries._pillow.openable import Openable
from fastload.libraries.pixels import Meaning, Pixels, Reading

IMAGE = Image.Image
LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF")

_COLOUR_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def is_image(value: object) -> TypeGuard[Image.Image]:
    return isinstance(value, Image.Image) and not isinstance(value, Openable)


def colour_named(name: str) -> tuple[int, ...]:
    return ImageColor.getrgb(name)


def _fresh_memory(size: int) -> NDArray[np.uint8]:
    return np.empty(size, np.uint8)


def pixels_of(
    image: Image.Image, reading: Reading, memory: Callable[[int], Any] = _fresh_memory
) -> Pixels:
    image.load()
    is_lossy = image.format in LOSSY_FORMATS
    if reading == "colours" or (reading == "bands" and image.mode in ("1", "P", "PA")):
        image = _in_colours(image)
    # A palette's indices count as greys, so that any alpha beside them is known for what it is.
    meaning: Meaning = "colours" if image.mode in (*_COLOUR_MODES, "P", "PA") else "bands"
    if image.mode in ("RGB", "RGBA"):
        return Pixels(_packed_planes(image, memory), meaning, is_lossy)
    values = np.atleast_3d(np.asarray(image))
    dtype = np.uint8 if values.dtype == bool else values.dtype.newbyteorder("=")
    return Pixels(values.astype(dtype, copy=False).transpose(2, 0, 1), meaning, is_lossy)


def _in_colours(image: Image.Image) -> Image.Image:
    if image.mode == "La":  # which Pillow converts to LA alone
        return image.convert("LA")
    has_key = "transparency" in image.info and image.mode in ("1", "L", "P", "RGB")
    has_clear_entries = image.mode == "P" and image.palette and image.palette.mode == "RGBA"
    if has_key or has_clear_entries or image.mode in ("PA", "RGBa"):
        return image.convert("RGBA")
    if image.mode == "1":
        return image.convert("L")
    return image if image.mode in _COLOUR_MODES else image.convert("RGB")


def _packed_planes(image: Image.Image, memory: Callable[[int], Any]) -> NDArray[Any]:
    """Pillow keeps these as four bytes a pixel, and its only public way out copies them twice."""
    pixels = memory(4 * image.width * image.height)
    target: Any = Image.frombuffer("RGBX", image.size, pixels, "raw", "RGBX", 0, 1)
    target.im.paste(image.im, (0, 0, *image.size))
    shape = len(image.mode), image.height, image.width
    return np.ndarray(shape, np.uint8, pixels, 0, (1, 4 * image.width, 4))


def without_pixels(image: Image.Image) -> Image.Image:
    """Its mode and palette, for `from_planes`."""
    return image.crop((0, 0, 1, 1))


def from_planes(planes: NDArray[Any], model: Image.Image | None = None) -> Image.Image | None:
    """In the model's mode if they fit it, or else as 8-bit grey or RGB if they fit that."""
    pixels = planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)
    if model is not None and model.mode == "1" and len(planes) == 1 and planes.dtype == np.uint8:
        return Image.fromarray(pixels > 127)
    if model is not None:
        dtype = np.dtype(ImageMode.getmode(model.mode).typestr)
        if len(planes) == len(model.getbands()) and planes.dtype == dtype.newbyteorder("="):
            image = model.resize(pixels.shape[1::-1], Image.Resampling.NEAREST).copy()
            image.frombytes(pixels.astype(dtype).tobytes())
            return image
    return Image.fromarray(pixels) if planes.dtype == np.uint8 and len(planes) in (1, 3) else None


def from_any_planes(planes: NDArray[Any], model: Image.Image | None) -> Image.Image | None:
    """In whichever mode Pillow gives such an array."""
    try:
        pixels = planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)
        return from_planes(planes, model) or Image.fromarray(pixels)
    except TypeError:
        return None
