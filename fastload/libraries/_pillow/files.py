"""Decoding the files that the core leaves to Pillow."""

from __future__ import annotations

import io
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from fastload.libraries._pillow import depth
from fastload.libraries._pillow.images import LOSSY_FORMATS, pixels_of
from fastload.libraries._pillow.installed import formats
from fastload.libraries.formats import HEAD_BYTES, format_of
from fastload.libraries.pixels import Pixels, Reading

Scratch = Callable[[int], Any]

_SUBFILE_TYPE, _COMPRESSION, _ORIENTATION = 254, 259, 274
_PLAIN_ORDERS = ("L", "RGB", "BGR", "RGBA", "RGBX", "BGRX")


class Wanted(NamedTuple):
    reading: Reading
    keeps_pages: bool
    counts_pages: bool
    converted_to: str | None  # the mode, if the result has to be just what Pillow's convert gives
    most_pixels: int


def decode(encoded: memoryview, wanted: Wanted, scratch: Scratch) -> Pixels:
    """The pixels as stored. Fresh pages would cost more than most decoders, so where they can, they
    stay in `encoded` or go to `scratch`."""
    try:
        image = Image.open(io.BytesIO(encoded), formats=formats())
    except UnidentifiedImageError:
        raise ValueError(_why_unreadable(bytes(encoded[:HEAD_BYTES]))) from None
    with image:
        _check_size(image, 1, wanted)
        _refuse_truncation(image)
        is_lossy, bits = _is_lossy(image, encoded), depth.bits_in(image, encoded)
        # A photo has no use for an animation's later frames, and nothing has for a JPEG's previews.
        keeps = wanted.keeps_pages and (wanted.reading != "bands" or image.format == "TIFF")
        is_counted = (keeps or wanted.counts_pages) and image.format != "MPO"
        pages = getattr(image, "n_frames", 1) if is_counted else 1
        if wanted.converted_to:
            pixels = _converted(image, encoded, wanted, scratch)
        elif deep := depth.exact_pixels(image, encoded, wanted.reading):
            pixels = deep._replace(orientation=_orientation_of(image))
        elif keeps and pages > 1:
            pixels = _all_pages(image, encoded, wanted)
        else:
            pixels = _page(image, encoded, wanted.reading, scratch)
        dropped_bits = max(bits - 8 * pixels.planes.itemsize, 0)
        if dropped_bits and wanted.reading != "colours" and not wanted.converted_to:
            raise ValueError(
                f"Pillow would keep only 8 of this {image.format} file's {bits} bits: "
                "save it as PNG or TIFF, or pass its array"
            )
        return pixels._replace(is_lossy=is_lossy, pages=pages, dropped_bits=dropped_bits)


def _why_unreadable(head: bytes) -> str:
    if (known := format_of(head)) and known.reader:
        return f"the format is {known.name}, which Pillow cannot read here: {known.reader}"
    return f"not an image that can be read; it starts {head[:16]!r}"


def _check_size(image: Image.Image, pages: int, wanted: Wanted) -> None:
    if image.width * image.height * max(pages / 4, 1) > wanted.most_pixels:
        size = f"{image.width}x{image.height}" + f" in {pages} pages" * (pages > 1)
        raise ValueError(f"an image of {size} is past the limit pixels={wanted.most_pixels}")


def _is_lossy(image: Any, encoded: memoryview) -> bool:
    if image.format == "TIFF":
        return image.tag_v2.get(_COMPRESSION) in (6, 7)
    if image.format == "WEBP":
        return bytes(encoded[12:16]) == b"VP8 "
    return image.format in LOSSY_FORMATS


def _converted(image: Image.Image, encoded: memoryview, wanted: Wanted, scratch: Scratch) -> Pixels:
    mode = wanted.converted_to
    reading = wanted.reading if mode == "1" else "values"  # as a photo, its white is 255
    if image.mode == mode and (stored := _in_place(image, encoded)) is not None:
        return Pixels(stored, "colours")
    image.load()  # which turns a TIFF, and drops its tag
    tag = _orientation_of(image)
    if tag == 1 or mode not in ("1", "P"):
        return pixels_of(
            image if image.mode == mode else image.convert(mode), reading, scratch
        )._replace(orientation=tag)
    # Dithering depends on the direction.
    return _turned_back(pixels_of(ImageOps.exif_transpose(image).convert(mode), reading), tag)


def _page(image: Any, encoded: memoryview, reading: Reading, scratch: Scratch) -> Pixels:
    if (stored := _in_place(image, encoded)) is not None:
        return Pixels(stored, "colours")
    if image.format != "TIFF":
        return pixels_of(image, reading, scratch)._replace(orientation=_orientation_of(image))
    tag = _orientation_of(image)  # Pillow turns a TIFF as it loads it, and drops the tag
    return _turned_back(depth.as_declared(image, pixels_of(image, reading, scratch), reading), tag)


def _turned_back(pixels: Pixels, tag: int) -> Pixels:
    planes = pixels.planes.swapaxes(1, 2) if tag > 4 else pixels.planes
    down, across = (-1 if tag in tags else 1 for tags in ((3, 4, 6, 7), (2, 3, 7, 8)))
    return pixels._replace(planes=planes[:, ::down, ::across], orientation=tag)


def _all_pages(image: Any, encoded: memoryview, wanted: Wanted) -> Pixels:
    pages: list[Pixels] = []
    for page in ImageSequence.Iterator(image):
        if pages and image.format == "TIFF" and image.tag_v2.get(_SUBFILE_TYPE, 0) & 5:
            continue  # a smaller copy, or a transparency mask
        _check_size(page, (len(pages) + 1) * len(page.getbands()), wanted)
        pages.append(_page(page, encoded, wanted.reading, bytearray))
    if len({(page.planes.shape, page.planes.dtype) for page in pages}) > 1:
        raise ValueError(
            "its pages differ in size, bands or dtype, so they cannot be the channels of one image"
        )
    if len(pages) == 1:
        return pages[0]
    planes = np.concatenate([page.planes for page in pages])
    return pages[0]._replace(planes=planes, meaning="bands")


def _in_place(image: Any, encoded: memoryview) -> NDArray[Any] | None:
    """A view of the file, if that has 8-bit pixels in one uncompressed, upright block."""
    if image.format not in ("BMP", "PPM", "TIFF") or len(image.tile) != 1:
        return None
    codec, box, start, args = image.tile[0]
    is_whole = box in (None, (0, 0, *image.size))
    if codec != "raw" or not is_whole or _orientation_of(image) != 1:
        return None
    order, stride, direction = (args, 0, 1) if isinstance(args, str) else args
    row = len(order) * image.width
    stride = stride or row
    if order not in _PLAIN_ORDERS or stride < row or start + stride * image.height > len(encoded):
        return None
    shape, strides = (len(image.getbands()), image.height, image.width), (1, stride, len(order))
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


def _orientation_of(image: Image.Image) -> int:
    try:
        tag = image.getexif().get(_ORIENTATION, 1)
    except Exception:  # damaged EXIF must not cost the photo
        return 1
    return int(tag) if tag in range(1, 9) else 1
