"""The handler of OpenCV's `imread` and `imdecode`.

A file that they may refuse is left to them, so that they can return None. The core decodes where
its pixels are OpenCV's, and otherwise OpenCV does on a thread. OpenCV also decodes a PNG until the
file is remembered, since it refuses damage that Pillow and the core forgive.
"""

from __future__ import annotations

import contextlib
import functools
import io
import operator
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fastload._core import Node
from fastload.deferral.arrays import array_of, interleaved
from fastload.deferral.blocks import Call, call_node
from fastload.deferral.files import File
from fastload.deferral.images import unrecorded
from fastload.deferral.operations import Function
from fastload.deferral.standins import require
from fastload.usercode.current import current

_UNCHANGED, _GRAYSCALE, _COLOR, _ANY_DEPTH, _IGNORE_ORIENTATION, _COLOR_RGB = -1, 0, 1, 2, 128, 256
_FORMATS = "JPEG", "PNG", "BMP", "WEBP", "TIFF"
_CRITICAL = b"IHDR", b"PLTE", b"IDAT"
_ORIENTATION = 274
# By Pillow's mode: the mode to decode to, and its channels as OpenCV orders them.
_NATIVE = {
    "L": ("L", (0,)),
    "P": ("RGB", (2, 1, 0)),
    "RGB": ("RGB", (2, 1, 0)),
    "RGBA": ("RGBA", (2, 1, 0, 3)),
}


def read(original: Function, *args: Any, **kwargs: Any) -> Any:
    bind: Function = _of_imread if original.__name__ == "imread" else _of_imdecode
    return _read(original, *bind(*args, **kwargs))


def _of_imread(filename: Any, flags: int = _COLOR) -> tuple[Any, int]:
    return filename, flags


def _of_imdecode(buf: Any, flags: int) -> tuple[Any, int]:
    return buf, flags


def _read(original: Function, source: Any, flags: int) -> Any:
    require(type(flags) is not bool)  # which OpenCV refuses
    recorder, flags = current.recorder, operator.index(flags)
    wanted = flags if flags < 0 else flags & ~_IGNORE_ORIENTATION
    require(recorder.defers_arrays)
    require(wanted in (_UNCHANGED, _GRAYSCALE, _COLOR, _ANY_DEPTH, _COLOR_RGB))
    if original.__name__ == "imdecode":
        require(source.dtype == np.uint8 and source.size == max(source.shape))
        source = io.BytesIO(source.tobytes())
    else:
        require(type(source := os.fspath(source)) is str)
    file = recorder.open(_header, source)
    try:
        file.load()
    except Exception:
        file.close()
        raise
    tag = _orientation(file)
    tag = 1 if flags & _IGNORE_ORIENTATION else tag  # which -1 has too
    node = _by_the_core(file, wanted) or _by_opencv(file, wanted, flags, tag)
    if tag > 1 and not node.call:
        node = node.moved("orient", (tag,), file.size[:: -1 if tag > 4 else 1])
    return array_of(interleaved(node))


def _header(source: Any) -> Any:
    with unrecorded(), contextlib.suppress(Exception):
        return Image.open(source, formats=_FORMATS)


def _plan(file: File, wanted: int) -> tuple[str, tuple[int, ...]] | None:
    """The mode in which Pillow has OpenCV's pixels, and the channels to take."""
    kind = file.kind
    if kind.has_transparency or not kind.has_final_header:
        return None
    if (kind.format, kind.mode) == ("PNG", "I;16") and wanted in (_UNCHANGED, _ANY_DEPTH):
        return "I;16", (0,)
    if not kind.has_bytes or kind.mode not in _NATIVE:
        return None
    mode, own = _NATIVE[kind.mode]
    if wanted in (_GRAYSCALE, _ANY_DEPTH) and mode != "L":
        return None
    colours = (own * 3)[:3]
    return mode, {_COLOR: colours, _COLOR_RGB: colours[::-1]}.get(wanted, own)


def _by_the_core(file: File, wanted: int) -> Node | None:
    if not (file.kind.has_bytes and (plan := _plan(file, wanted))):
        return None
    node: Node = current.recorder.decoded(file, plan[0], False)
    return node.with_channels(plan[1])


def _by_opencv(file: File, wanted: int, flags: int, tag: int) -> Node:
    """If the size should be another, the sample runs again."""
    if plan := _plan(file, wanted):
        channels, dtype = len(plan[1]), "uint16" if plan[0] == "I;16" else "uint8"
    else:
        require(wanted in (_GRAYSCALE, _COLOR, _COLOR_RGB))  # the others depend on the file
        channels, dtype = 3 if wanted else 1, "uint8"

    def run() -> NDArray[Any]:
        return np.atleast_3d(_decoded(file.read(), flags, decode)).transpose(2, 0, 1)

    decode, (width, height) = _imdecode(), file.size[:: -1 if tag > 4 else 1]
    shape, call = (channels, height, width, dtype), Call("imdecode", run, ())
    node, noted = call_node(shape, call), call_node(shape, call)  # or the batch would hold pixels
    node.file = noted.file = file
    current.recorder.note_decoded(noted)
    return node


def _imdecode() -> Any:
    function = sys.modules["cv2"].imdecode
    return getattr(function, "original", function)


def _decoded(contents: bytes, flags: int, decode: Function) -> Any:
    return decode(np.frombuffer(contents, np.uint8), flags)


@functools.cache
def _probe() -> tuple[bytes, dict[bytes, int]]:
    """A tiny JPEG, and the orientation that each way of turning it stands for."""
    pixels = np.kron(np.array([[0, 80], [160, 240]], np.uint8), np.ones((8, 8), np.uint8))
    contents = sys.modules["cv2"].imencode(".jpg", pixels)[1].tobytes()
    one = _decoded(contents, _GRAYSCALE, _imdecode())
    turned = [one, one[:, ::-1], one[::-1, ::-1], one[::-1]]
    turned += [one.T, one.T[:, ::-1], one.T[::-1, ::-1], one.T[::-1]]
    return contents, {each.tobytes(): tag for tag, each in enumerate(turned, 1)}


def _require_plain(file: File) -> None:
    """That Pillow's header tells the shape of what OpenCV gives."""
    if file.kind.format == "PNG":
        for name in _chunks(file.read()):
            is_critical = not name[:1].islower()
            require(name in _CRITICAL if is_critical else name.isalpha() and name[2:3].isupper())
            # Pillow says nothing of a table of transparency that is all opaque.
            require(name != b"eXIf" and (name != b"tRNS" or file.kind.has_transparency))
        require(b"Raw profile type" not in file.read())
    elif file.kind.format != "BMP":
        with unrecorded():
            header = file.open()
            tag = header.getexif().get(_ORIENTATION, 1)
        require(header.mode not in ("I", "F") and tag == 1)


def _chunks(png: bytes) -> Iterator[bytes]:
    """Their names, up to the last one."""
    at = 8
    while (name := png[at + 4 : at + 8]) not in (b"IEND", b""):
        yield name
        at += 12 + int.from_bytes(png[at : at + 4], "big")


def _orientation(file: File) -> int:
    """OpenCV is asked, since it does not look in all the places that Pillow does."""
    if not file.opencv_orientation and file.kind.format in ("JPEG", "MPO"):
        with unrecorded():
            header, (contents, tags) = file.header or file.open(), _probe()
        segments = [data for name, data in header.applist if name == "APP1"]
        metadata = b"".join(
            b"\xff\xe1" + (len(one) + 2).to_bytes(2, "big") + one for one in segments
        )
        probe = _decoded(contents[:2] + metadata + contents[2:], _GRAYSCALE, _imdecode())
        file.opencv_orientation = tags[probe.tobytes()]
    elif not file.opencv_orientation:
        _require_plain(file)
        file.opencv_orientation = 1
    return file.opencv_orientation
