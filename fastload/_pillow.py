"""Everything that needs Pillow: the formats that the core does not decode, and PIL images."""

from __future__ import annotations

import ctypes
import functools
import io
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeGuard

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageFile, UnidentifiedImageError, features

Reading: TypeAlias = Literal["photo", "values", "colours"]  # as fl_reading

IMAGE = Image.Image
VERSION = int("{}{:0>2}".format(*PIL.__version__.split(".")))  # 12.2 is 1202

_ORIENTATION = 0x0112
_BITS_PER_SAMPLE = 0x0102
_PLANES_FIRST = (2, 0, 1)
_PLAIN_ORDERS = ("L", "RGB", "BGR", "RGBA", "RGBX", "BGRA", "BGRX")

# EPS would start Ghostscript, and the others are data or video that Pillow only recognises.
_NOT_PHOTOS = {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}


@functools.cache
def _formats() -> tuple[str, ...]:
    with _importing:
        Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_PHOTOS)


# A child forked while a pool thread imports the plugins would inherit half-made modules.
_importing = threading.Lock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


def find_in_libwebp(function: str) -> int:
    """Its address in the library that Pillow decodes with, or 0 if this Pillow shows none."""
    try:
        from PIL import _webp

        return ctypes.cast(ctypes.CDLL(_webp.__file__)[function], ctypes.c_void_p).value or 0
    except (ImportError, AttributeError):
        return 0


def libwebp_version() -> str:
    return str(features.version_module("webp"))


def is_image(value: object) -> TypeGuard[Image.Image]:
    return isinstance(value, Image.Image)


def colour_named(name: str) -> tuple[int, ...]:
    return ImageColor.getrgb(name)


def plugin_suffixes() -> frozenset[str]:
    """The extensions, without their dots, that plugins from outside Pillow have registered."""
    openers = {name: opener for name, (opener, _) in Image.OPEN.items()}
    return frozenset(
        suffix[1:]
        for suffix, name in Image.EXTENSION.items()
        if name in openers and not openers[name].__module__.startswith("PIL.")
    )


def recognises(path: str) -> bool:
    try:
        with Image.open(path, formats=_formats()):
            return True
    except Exception:  # a plugin may raise anything at a file that is not its own
        return False


def decode(
    encoded: memoryview, reading: Reading, most_pixels: int, scratch: Callable[[int], memoryview]
) -> tuple[NDArray[Any], int]:
    """As `pixels_of`. Fresh pages would cost more than most decoders, so a photo's pixels stay in
    `encoded` or go to `scratch`."""
    try:
        image = Image.open(io.BytesIO(encoded), formats=_formats())
    except UnidentifiedImageError:
        raise ValueError(
            f"not an image that can be read; it starts {bytes(encoded[:16])!r}"
        ) from None
    with image:
        if image.width * image.height > most_pixels:
            size = f"{image.width}x{image.height}"
            raise ValueError(f"an image of {size} is past the limit pixels={most_pixels}")
        if reading == "photo" and (stored := _stored_rgb(image, encoded)) is not None:
            return stored, 1
        _refuse_truncation(image)
        return pixels_of(image, reading, scratch)


def _stored_rgb(image: Any, encoded: memoryview) -> NDArray[Any] | None:
    """A view of the file, if that has 8-bit pixels in one uncompressed, upright block."""
    if image.format not in ("BMP", "PPM", "TIFF") or len(image.tile) != 1:
        return None
    codec, box, start, args = image.tile[0]
    is_whole = box in (None, (0, 0, *image.size))
    if codec != "raw" or not is_whole or image.getexif().get(_ORIENTATION, 1) != 1:
        return None
    order, stride, direction = (args, 0, 1) if isinstance(args, str) else args
    row = len(order) * image.width
    stride = stride or row
    if order not in _PLAIN_ORDERS or stride < row or start + stride * image.height > len(encoded):
        return None
    shape, strides = (3, image.height, image.width), (int(order != "L"), stride, len(order))
    planes: NDArray[Any] = np.ndarray(shape, np.uint8, encoded, start, strides)
    return planes[:: -1 if order[0] == "B" else 1, ::direction]


def _refuse_truncation(image: Any) -> None:
    """Under ImageFile.LOAD_TRUNCATED_IMAGES, which many scripts set, Pillow would fill in black."""
    if not ImageFile.LOAD_TRUNCATED_IMAGES:
        return
    own_read, weak = getattr(type(image), "load_read", None), weakref.proxy(image)

    def read(count: int) -> Any:
        if data := own_read(weak, count) if own_read else weak.fp.read(count):
            return data
        raise OSError("the file is truncated")

    image.load_read = read


def _fresh_memory(size: int) -> NDArray[np.uint8]:
    return np.empty(size, np.uint8)


def pixels_of(
    image: Image.Image, reading: Reading, memory: Callable[[int], Any] = _fresh_memory
) -> tuple[NDArray[Any], int]:
    """The pixels as (channels, height, width), and the EXIF orientation."""
    image.load()  # TIFF turns itself upright here, and drops its tag
    wants_colours = reading == "colours" and image.mode in ("1", "P", "PA")
    pixels = _rgb(image, memory) if reading == "photo" or wants_colours else _values(image)
    return pixels, _orientation_of(image)


def _values(image: Image.Image) -> NDArray[Any]:
    values = np.atleast_3d(np.asarray(image))
    dtype = np.uint8 if values.dtype == bool else values.dtype.newbyteorder("=")
    return values.astype(dtype, copy=False).transpose(_PLANES_FIRST)


def _rgb(image: Image.Image, memory: Callable[[int], Any]) -> NDArray[Any]:
    if _is_deep_grey(image):
        grey = (np.asarray(image).clip(0, 65535).astype(np.uint32) + 128) // 257
        return np.broadcast_to(grey.astype(np.uint8), (3, *grey.shape))
    if image.mode == "La":  # which Pillow converts to LA alone
        image = image.convert("LA")
    # A palette with transparency converts to RGB with a warning, but to RGBA without.
    mode = "RGBA" if "transparency" in image.info else "RGB"
    converted = image if image.mode in ("RGB", "RGBA") else image.convert(mode)
    # Pillow keeps both as four bytes a pixel, and its only public way out copies them twice.
    pixels = memory(4 * image.width * image.height)
    target: Any = Image.frombuffer("RGBX", image.size, pixels, "raw", "RGBX", 0, 1)
    target.im.paste(converted.im, (0, 0, *image.size))
    return np.ndarray((3, image.height, image.width), np.uint8, pixels, 0, (1, 4 * image.width, 4))


def _is_deep_grey(image: Image.Image) -> bool:
    """Whether these are 16-bit values, which Pillow's own conversion would clip to white."""
    if image.mode != "I":
        return image.mode.startswith("I;16")
    tags = getattr(image, "tag_v2", {})
    return image.format in ("PNG", "PPM") or tags.get(_BITS_PER_SAMPLE) == (16,)


def _orientation_of(image: Image.Image) -> int:
    tags = Image.Exif()  # getexif() would also take XMP's word, which the core does not
    try:
        tags.load(image.info.get("exif", b""))
        tag = tags.get(_ORIENTATION)
    except Exception:  # damaged EXIF must not cost the photo
        return 1
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def from_planes(planes: NDArray[Any]) -> Image.Image:
    return Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
