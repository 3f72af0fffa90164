"""The files of which Pillow would drop bits or bands, or rescale the values, without a word."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from fastload.libraries.extras import imported
from fastload.libraries.pixels import Pixels, Reading

_BITS, _PHOTOMETRIC, _SAMPLES, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 258, 262, 277, 338, 339


def exact_pixels(image: Any, encoded: memoryview, reading: Reading) -> Pixels | None:
    """None where Pillow's own pixels will do."""
    if image.format == "PPM" and image.mode in ("L", "I", "RGB"):
        return _netpbm(image, encoded, reading)
    return _jpeg2000(image, encoded) if image.format == "JPEG2000" else None


def bits_in(image: Any, encoded: memoryview) -> int:
    """Of each value in the file."""
    if image.format == "PNG":
        return encoded[24]
    if image.format == "TIFF":
        return int(np.max(image.tag_v2.get(_BITS, 1)))
    if image.format == "SGI":
        return 8 * encoded[3]
    if image.format == "AVIF" and (found := re.search(rb"av1C..(.)", encoded[:4096], re.DOTALL)):
        return {0x40: 10, 0x60: 12}.get(found[1][0] & 0x60, 8)
    return int(image.info.get("bit_depth", 8))  # as HEIF's plugin says it


def _netpbm(image: Any, encoded: memoryview, reading: Reading) -> Pixels | None:
    """Pillow stretches the values so that the file's white is its own."""
    codec, _, start, args = image.tile[0]
    white = args[-1] if codec != "raw" else 65535 if image.mode == "I" else 255
    if white == 255 or (white < 255 and reading == "colours"):
        return None
    shape = image.height, image.width, len(image.getbands())
    count, dtype = int(np.prod(shape)), np.dtype(np.uint8 if white < 256 else np.uint16)
    if codec == "ppm_plain":
        words = re.sub(rb"#.*", b"", encoded[start:]).split()[:count]
        values = np.array(list(map(int, words)), dtype)
    else:
        data = encoded[start : start + count * dtype.itemsize]
        values = np.frombuffer(data, dtype.newbyteorder(">"), len(data) // dtype.itemsize)
    if len(values) < count:
        raise OSError("the file is truncated")
    return Pixels(values.astype(dtype).reshape(shape).transpose(2, 0, 1), "colours", white=white)


def _jpeg2000(image: Any, encoded: memoryview) -> Pixels | None:
    """Pillow shifts the values to fill 8 bits, or 16 for grey, and makes signed ones unsigned."""
    size = re.search(rb"\xff\x4f\xff\x51.{38}(.)", encoded, re.DOTALL)
    is_signed, bits = divmod(size[1][0] + 1, 128) if size else (0, 8)
    if bits <= 8 and not is_signed:
        return None
    if image.mode == "I;16" and bits <= 16 and not is_signed:
        values = np.asarray(image) >> (16 - bits)
    else:
        values = imported("imagecodecs", "tiff").jpeg2k_decode(bytes(encoded))
    planes = np.atleast_3d(values).transpose(2, 0, 1)
    return Pixels(planes, "colours", white=2**bits - 1)


def as_declared(tiff: Any, pixels: Pixels, reading: Reading) -> Pixels:
    """Pillow's pixels of a TIFF, in the dtype and with the white that its tags give."""
    tags = tiff.tag_v2
    bits, kind = (int(np.ravel(tags.get(tag, 1))[0]) for tag in (_BITS, _SAMPLE_FORMAT))
    photometric, extras = tags.get(_PHOTOMETRIC, 1), tuple(np.ravel(tags.get(_EXTRA_SAMPLES, ())))
    is_converted = reading == "colours" and (photometric > 2 or extras == (1,))
    loses_bits = bits > 8 * pixels.planes.itemsize and not is_converted
    if loses_bits or tags.get(_SAMPLES, 1) > len(tiff.getbands()):
        raise ValueError("it would drop some of this TIFF's bits or bands")
    if photometric == 0 and bits <= 8 and reading == "values":  # which Pillow has inverted
        return pixels._replace(planes=(1 if bits == 1 else 255) - pixels.planes)
    if is_converted or (bits <= 8 and kind == 1):
        return pixels
    dtype = np.dtype(f"{'uif'[kind - 1]}{-(-bits // 8)}")
    return Pixels(
        pixels.planes.astype(dtype),
        "colours",
        white=2**bits - 1 if bits % 8 else 0,
        is_inverted=photometric == 0 and kind == 1,
    )
