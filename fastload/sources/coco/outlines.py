"""An object's "segmentation": polygons, or a run-length encoding (RLE) of its mask."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastload.sources.coco.values import bad_value, numbers

Size: TypeAlias = tuple[int, int]  # height and width
Corners: TypeAlias = tuple[float, float, float, float]

_KEY = "segmentation"
_FARTHEST = 1e6  # pycocotools takes memory for every pixel of an edge, in the frame or not
_SPECK = 4  # pixels; rounding can put the corners of so small an object on one line
_LONGEST_EMPTY_RLE = 16  # characters; expanding every RLE would slow the reading of a large file


class Rle(NamedTuple):
    size: Size
    counts: str | NDArray[np.uint32]

    def mask(self) -> NDArray[np.uint8]:
        runs = _expanded(self.counts) if isinstance(self.counts, str) else self.counts
        height, width = self.size
        if runs.sum() != height * width or runs.min() < 0:
            raise ValueError(f"the 'counts' of its {_KEY!r} do not fill {width}x{height} pixels")
        values = (np.arange(len(runs)) % 2).astype(np.uint8)
        return values.repeat(runs).reshape(width, height).T


Outline: TypeAlias = "Rle | tuple[array[float], ...]"


def read_outline(given: Any) -> Outline | None:
    """None if it encloses nothing."""
    if not given:
        return None
    if isinstance(given, dict):
        return _read_rle(given)
    if not isinstance(given, list):
        raise bad_value(_KEY, given, "polygons or an RLE")
    if not isinstance(given[0], list) or all(_is_point(part) for part in given):
        given = [given]
    polygons = [numbers(_KEY, part) for part in given]
    for polygon in polygons:
        if len(polygon) % 2:
            raise bad_value(_KEY, polygon.tolist(), "pairs of x and y")
    polygons = [polygon for polygon in polygons if len(polygon) >= 6]
    return tuple(polygons) if any(map(_has_area, polygons)) else None


def _has_area(polygon: array[float]) -> bool:
    """Whether any triangle from its first point has. A bow tie's signed area would be 0."""
    x, y = polygon[0], polygon[1]
    for at in range(2, len(polygon) - 2, 2):
        x1, y1, x2, y2 = polygon[at : at + 4]
        if not math.isclose((x1 - x) * (y2 - y), (x2 - x) * (y1 - y)):
            return True
    left, top, right, bottom = corners_round(polygon[::2], polygon[1::2])
    return 0 < right - left <= _SPECK and 0 < bottom - top <= _SPECK


def _is_point(part: Any) -> bool:
    return isinstance(part, list) and len(part) == 2


def _read_rle(given: dict[str, Any]) -> Rle | None:
    counts, size = given["counts"], numbers("size", given["size"])
    if len(size) != 2:
        raise bad_value("size", given["size"], "a height and a width")
    if not counts:
        return None
    if not isinstance(counts, str):
        runs = np.asarray(numbers("counts", counts))
        if not 0 <= runs.min() <= runs.max() < 2**32:
            raise bad_value("counts", counts, "lengths of runs")
        if not runs[1::2].any():
            return None
        counts = runs.astype(np.uint32)
    elif len(counts) <= _LONGEST_EMPTY_RLE and not _expanded(counts)[1::2].any():
        return None
    return Rle((int(size[0]), int(size[1])), counts)


def _expanded(text: str) -> NDArray[np.int64]:
    """The runs of a compressed RLE. pycocotools would not notice if they fell short of the mask."""
    # A character has five bits of a signed number, lowest first, and a sixth if more follow.
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    if codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise bad_value("counts", text, "a compressed RLE")
    is_last = codes < 32
    starts = np.flatnonzero(np.append(True, is_last[:-1]))
    places = np.arange(len(codes)) - starts.repeat(np.diff(starts, append=len(codes)))
    digits = np.where(is_last, (codes ^ 16) - 16, codes & 31)
    runs = np.add.reduceat(digits << 5 * places, starts)
    # From the fourth on, each is the change from the run before last.
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def corners_round(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def corners_of(outline: Outline) -> Corners | None:
    if not isinstance(outline, Rle):
        values = [value for polygon in outline for value in polygon]
        return corners_round(values[::2], values[1::2])
    mask = outline.mask()
    xs, ys = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
    return (xs[0], ys[0], xs[-1] + 1, ys[-1] + 1) if len(xs) else None


def mask_tools() -> Any:
    try:
        from pycocotools import mask
    except ImportError:
        raise ImportError("masks=True needs pycocotools: pip install pycocotools") from None
    return mask


class Outlines:
    """By row. Polygons share one array, since an object for each would take half as much again."""

    def __init__(self) -> None:
        self.rles: dict[int, Rle] = {}
        self._values, self._starts, self._rows = array("d"), array("q", [0]), array("q")

    def add(self, row: int, outline: Outline) -> None:
        """Rows come in order."""
        if isinstance(outline, Rle):
            self.rles[row] = outline
            return
        for polygon in outline:
            self._values += polygon
            self._starts.append(len(self._values))
            self._rows.append(row)

    def draw(self, row: int, size: Size) -> NDArray[np.uint8]:
        if row in self.rles:
            return self.rles[row].mask()
        starts = self._starts[bisect_left(self._rows, row) : bisect_right(self._rows, row) + 1]
        polygons = [self._values[start:end].tolist() for start, end in pairwise(starts)]
        if (reach := max(max(map(abs, polygon)) for polygon in polygons)) > _FARTHEST:
            raise ValueError(f"its {_KEY!r} reaches {reach:g}, far outside the photo")
        tools = mask_tools()
        mask: NDArray[np.uint8] = tools.decode(tools.merge(tools.frPyObjects(polygons, *size)))
        return mask
