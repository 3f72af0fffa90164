"""The TIFF strips and tiles that the core cannot decompress or unpack."""

from __future__ import annotations

import io
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastload.libraries.extras import imported


class Range(NamedTuple):
    """A file that is too large to have been read whole, and may lie in an archive."""

    path: str
    offset: int
    size: int | None


def decode_part(
    file: memoryview | Range, pages: Sequence[int], x: int, y: int, out: NDArray[Any]
) -> None:
    """Fills `out`, which has the pages' channels in turn, with their pixels from (x, y) on."""
    tifffile = imported("tifffile", "tiff")
    source, offset, size = file if isinstance(file, Range) else (io.BytesIO(file), None, None)
    # Without the flags, it would read a microscope's file by that maker's rules.
    with tifffile.TiffFile(
        source, offset=offset, size=size, is_scanimage=False, is_lsm=False
    ) as tiff:
        for number, planes in zip(pages, np.split(out, len(pages)), strict=True):
            _decode_page(tiff.pages[number].aspage(), x, y, planes)


def _decode_page(page: Any, x: int, y: int, out: NDArray[Any]) -> None:
    planes, _, height, width, samples = page.shaped
    tall, wide = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    rows, columns = -(-height // tall), -(-width // wide)
    bottom, right = y + out.shape[1], x + out.shape[2]
    for plane, top, left in itertools.product(
        range(planes), range(y - y % tall, bottom, tall), range(x - x % wide, right, wide)
    ):
        segment = _segment(page, (plane * rows + top // tall) * columns + left // wide)
        place = out[plane : plane + samples, max(top - y, 0) : top + tall - y]
        place = place[..., max(left - x, 0) : left + wide - x]
        if segment is None:
            place[...] = page.nodata
            continue
        part = segment[0, max(y - top, 0) :, max(x - left, 0) :].transpose(2, 0, 1)
        part = part[:, : place.shape[1], : place.shape[2]]
        if part.shape != place.shape:
            raise ValueError("a strip or a tile has too few pixels")
        if part.dtype == np.uint64 and part.max() >> np.uint64(63):
            raise ValueError("its uint64 values are past what int64 can hold")
        place[...] = part


def _segment(page: Any, index: int) -> Any:
    """As (depth, height, width, samples), or None if the file leaves it out."""
    file, offset, size = page.parent.filehandle, page.dataoffsets[index], page.databytecounts[index]
    if not (offset and size):
        return None
    if offset + size > file.size:
        raise OSError("the file is truncated")
    file.seek(offset)
    return page.decode(file.read(size), index, jpegtables=page.jpegtables)[0]
