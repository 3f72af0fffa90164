"""Telling a file's format from its first bytes, and what reads those that Pillow cannot."""

from __future__ import annotations

import re
from typing import NamedTuple

HEAD_BYTES = 132  # enough for every pattern below


class Format(NamedTuple):
    name: str
    start: bytes  # a regular expression
    suffixes: str
    reader: str = ""  # what the user can do about it, if it cannot be read


def _plugin(package: str, step: str) -> str:
    return f"install the Pillow plugin {package}, and {step} before loading"


def _no_plugin(library: str) -> str:
    return f"read it with {library} and pass the array, or register a Pillow plugin for it"


_FORMATS = (
    Format("JPEG", rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo"),
    Format("PNG", rb"\x89PNG", "png apng"),
    Format("GIF", rb"GIF8", "gif"),
    Format("WebP", rb"RIFF....WEBP", "webp"),
    Format("BMP", rb"BM", "bmp dib"),
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    Format(
        "AVIF",
        rb"....ftyp(avi[fs]|m(if|sf)1(....){1,6}?avi[fs])",
        "avif",
        _plugin("pillow-avif-plugin", "import pillow_avif"),
    ),
    Format(
        "HEIC",
        rb"....ftyp(he[iv][cxms]|m(if|sf)1)",
        "heic heif hif",
        _plugin("pillow-heif", "call pillow_heif.register_heif_opener()"),
    ),
    Format(
        "JPEG XL",
        rb"\xff\x0a|\0\0\0\x0cJXL ",
        "jxl",
        _plugin("pillow-jxl-plugin", "import pillow_jxl"),
    ),
    Format("EXR", rb"v/1\x01", "exr", _no_plugin("the OpenEXR package")),
    Format("Radiance HDR", rb"#\?(RADIANCE|RGBE)", "hdr", _no_plugin("OpenCV")),
    Format("DICOM", rb".{128}DICM", "dcm dicom", _no_plugin("pydicom")),
    Format("NumPy", rb"\x93NUMPY", "npy", _no_plugin("numpy.load")),
)


def format_of(head: bytes) -> Format | None:
    return next((one for one in _FORMATS if re.match(one.start, head, re.DOTALL)), None)


def format_named(path: str) -> Format | None:
    """The one that the extension stands for."""
    suffix = path.rpartition(".")[2].lower()
    return next((one for one in _FORMATS if suffix in one.suffixes.split()), None)
