"""What an image's header says, without its pixels."""

from __future__ import annotations

from typing import Any, NamedTuple

from fastload import _pillow


class Header(NamedTuple):
    height: int  # as stored, like the width
    width: int
    orientation: int  # the EXIF tag; from 5 to 8, the sides change places


def read_header(source: Any) -> Header:
    with _pillow.Image.open(source) as image:
        return Header(image.height, image.width, image.getexif().get(0x0112, 1))
