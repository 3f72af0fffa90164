"""The handler of OpenCV's `imread` and `imdecode`.

A file that they may refuse is left to them, so that they can return None. The core decodes where
its pixels are OpenCV's, and otherwise OpenCV does on a thread.
"""

from __future__ import annotations

import contextlib
import functools
import io
import operator
import os
import sys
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
# By Pillow's mode: the mode to decode to, and its channels as OpenCV orders them.
_NATIVE = {
    "L": ("L", (0,)),
    "P": ("RGB", (2, 1, 0)),
    "RGB": ("RGB", (2, 1, 0)),
    "RGBA": ("RGBA", (2, 1, 0, 3)),
}


def read(original: Function, source: Any, flags: int = _COLOR) -> Any:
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
    tag = 1 if flags & _IGNORE_ORIENTATION else _orientation(file)  # which -1 has too
    node = _by_the_core(file, wanted) or _by_opencv(file, wanted, flags, tag)
    if tag > 1 and not node.call:
        node = node.moved("orient", (tag,), file.size[:: -1 if tag > 4 else 1])
    return array_of(interleaved(node))


def _header(source: Any) -> Any:
    with unrecorded(), contextlib.suppress(Exception):
        return Image.open(source, formats=_FORMATS)


def _by_the_core(file: File, wanted: int) -> Node | None:
    kind, decoded = file.kind, current.recorder.decoded
    if kind.has_transparency or not kind.has_final_header or kind.is_animated:
        return None
    if (kind.format, kind.mode) == ("PNG", "I;16") and wanted in (_UNCHANGED, _ANY_DEPTH):
        return decoded(file, "I;16")  # type: ignore[no-any-return]
    if not kind.has_bytes or kind.mode not in _NATIVE:
        return None
    mode, own = _NATIVE[kind.mode]
    if wanted in (_GRAYSCALE, _ANY_DEPTH) and mode != "L":
        return None
    colours = (own * 3)[:3]
    node: Node = decoded(file, mode)
    return node.with_channels({_COLOR: colours, _COLOR_RGB: colours[::-1]}.get(wanted, own))


def _by_opencv(file: File, wanted: int, flags: int, tag: int) -> Node:
    """If the size should be another, the sample runs again."""
    require(wanted in (_GRAYSCALE, _COLOR, _COLOR_RGB))  # the others depend on the file

    def run() -> NDArray[Any]:
        return np.atleast_3d(_decoded(file.read(), flags, decode)).transpose(2, 0, 1)

    decode, (width, height) = _imdecode(), file.size[:: -1 if tag > 4 else 1]
    shape, call = (3 if wanted else 1, height, width, "uint8"), Call("imdecode", run, ())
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
        if file.kind.format == "PNG":
            require(b"eXIf" not in file.read() and b"Raw profile type" not in file.read())
        file.opencv_orientation = 1
    return file.opencv_orientation
