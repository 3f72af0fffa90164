"""The "annotations" of a COCO file, packed into columns as they are read."""

from __future__ import annotations

import collections
import enum
import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.sources.coco.outlines import (
    Corners,
    Outlines,
    Rle,
    corners_of,
    corners_round,
    read_outline,
)
from fastload.sources.coco.values import (
    bad_value,
    cause_of,
    flag,
    identifier,
    is_blank,
    number,
    numbers,
    whole_number,
)

_USUAL_KEYS = frozenset(
    "id image_id bbox area iscrowd segmentation keypoints num_keypoints".split()
)
_NO_BOX = (0.0, 0.0, 0.0, 0.0)


class Kind(enum.IntEnum):
    OBJECT = 0  # these two are the values of "iscrowd"
    CROWD = 1
    EMPTY = 2


class Annotations:
    """Every record has a row, also one that is left out, so that it can be named."""

    def __init__(self, masks: bool, keeps_crowds: bool) -> None:
        self._masks, self._keeps_crowds = masks, keeps_crowds
        self._ids: list[Any] = []
        self._image_ids: dict[int | str, int | str] = {}  # so that a photo's rows share one object
        self.image_ids: list[int | str] = []
        self.kinds, self.labels = array("b"), array("q")
        self.corners, self.areas = array("d"), array("f")
        self._points, self.point_starts = array("f"), array("q", [0])  # x, y and visibility
        self.outlines = Outlines()
        self.without_category = array("q")  # rows
        self.tolerated: dict[str, array[int]] = collections.defaultdict(_no_rows)

    def read(self, records: Iterable[Any]) -> None:
        for row, record in enumerate(records, len(self.kinds)):
            if not isinstance(record, dict):
                raise ValueError(f"annotations[{row}] is not a record, but {record!r:.80}")
            try:
                self._add(row, record)
            except (KeyError, ValueError) as error:
                name = _name(row, record.get("id"), record.get("image_id"))
                raise ValueError(f"{name}: {cause_of(error)}") from None

    def name(self, row: int) -> str:
        return _name(row, self._ids[row], self.image_ids[row])

    def padded_points(self, rows: Iterable[int], count: int) -> NDArray[np.float32]:
        """As (rows, count, 3)."""
        values, starts = array("f"), self.point_starts
        for row in rows:
            own = self._points[3 * starts[row] : 3 * starts[row + 1]]
            values += own
            values.frombytes(bytes(values.itemsize * (3 * count - len(own))))
        return np.asarray(values).reshape(-1, count, 3)

    def _add(self, row: int, record: dict[str, Any]) -> None:
        image_id = identifier("image_id", record["image_id"])
        self._ids.append(record.get("id"))
        self.image_ids.append(self._image_ids.setdefault(image_id, image_id))
        is_crowd = flag("iscrowd", record.get("iscrowd"))
        if is_crowd and not self._keeps_crowds:
            return self._append(Kind.CROWD)
        points = _read_points(given) if (given := record.get("keypoints")) else None
        corners = self._corners(row, record, points)
        if corners is None:
            return self._append(Kind.EMPTY)
        if self._masks:
            if not (outline := read_outline(record.get("segmentation"))):
                raise ValueError("its 'segmentation' has no outline, which masks=True needs")
            self.outlines.add(row, outline)
        if points:
            self._points.fromlist(points.tolist())
        kind = Kind.CROWD if is_crowd else Kind.OBJECT
        return self._append(
            kind, self._label(row, record), corners, self._area(row, record, corners)
        )

    def _append(
        self, kind: Kind, label: int = 0, corners: Corners = _NO_BOX, area: float = 0
    ) -> None:
        self.kinds.append(kind)
        self.labels.append(label)
        self.corners.extend(corners)
        self.areas.append(area)
        self.point_starts.append(len(self._points) // 3)

    def _label(self, row: int, record: dict[str, Any]) -> int:
        # Any other key might hold the category.
        if "category_id" not in record and record.keys() <= _USUAL_KEYS:
            self.without_category.append(row)
            return 0
        return whole_number("category_id", record["category_id"])

    def _area(self, row: int, record: dict[str, Any], corners: Corners) -> float:
        if not is_blank(area := record.get("area")):
            return number("area", area)
        self.tolerated["The area of the box stands in for a missing 'area'"].append(row)
        return (corners[2] - corners[0]) * (corners[3] - corners[1])

    def _corners(
        self, row: int, record: dict[str, Any], points: array[float] | None
    ) -> Corners | None:
        """None for a record that marks nothing."""
        box = _NO_BOX if is_blank(given := record.get("bbox")) else numbers("bbox", given)
        if len(box) != 4:
            raise bad_value("bbox", given, "x, y, width and height")
        x, y, width, height = box
        if x == y == width == height < 0:  # -1 for "none"
            width = height = 0
        if not (width and height):
            return self._derived_corners(row, record, points, (x, y, x + width, y + height))
        if width < 0 or height < 0:
            self.tolerated["A 'bbox' with a negative size is read from its far corner"].append(row)
            x, y, width, height = min(x, x + width), min(y, y + height), abs(width), abs(height)
        if "attributes" in record and (angle := _rotation(record)):
            self.tolerated["A rotated 'bbox' becomes the upright box round it"].append(row)
            cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
            across, down = width * cos + height * sin, width * sin + height * cos
            x, y, width, height = x + (width - across) / 2, y + (height - down) / 2, across, down
        return x, y, x + width, y + height

    def _derived_corners(
        self, row: int, record: dict[str, Any], points: array[float] | None, flat: Corners
    ) -> Corners | None:
        outline = read_outline(record.get("segmentation"))
        if outline and (corners := corners_of(outline)):
            self.tolerated["The box round the outline stands in for an empty 'bbox'"].append(row)
            if isinstance(outline, Rle):  # its size has yet to be checked against the photo's
                self.outlines.add(row, outline)
            return corners
        is_line = flat[:2] != flat[2:]  # drawn so, and not a stand-in for a missing box
        corners = _corners_of_points(points) if points else None
        if corners and (not is_line or math.dist(corners, flat) <= 1):
            self.tolerated["The box round the keypoints stands in for an empty 'bbox'"].append(row)
            left, top, right, bottom = corners
            dx, dy = max(1 - (right - left), 0) / 2, max(1 - (bottom - top), 0) / 2
            return left - dx, top - dy, right + dx, bottom + dy  # at least a pixel each way
        if "bbox" not in record:
            raise KeyError("bbox")
        return None


def _no_rows() -> array[int]:
    return array("q")


def _name(row: int, id: Any, image_id: Any) -> str:
    own = f"annotations[{row}]" if id is None else f"annotation {id}"
    return own if image_id is None else f"{own} of image {image_id}"


def _read_points(given: Any) -> array[float]:
    try:
        points = numbers("keypoints", given)
    except ValueError:
        if not isinstance(given, list):
            raise
        # A point that is not labelled may have null for its place.
        points = numbers("keypoints", [0 if is_blank(value) else value for value in given])
        triples = (given[at : at + 3] for at in range(0, len(given), 3))
        if any(any(map(is_blank, one)) and one[-1] not in (0, "0") for one in triples):
            raise
    if len(points) % 3:
        raise bad_value("keypoints", given, "triples of x, y and visibility")
    return points


def _corners_of_points(points: array[float]) -> Corners | None:
    labelled = [at for at in range(0, len(points), 3) if points[at + 2] > 0]
    xs, ys = [points[at] for at in labelled], [points[at + 1] for at in labelled]
    return corners_round(xs, ys) if labelled else None


def _rotation(record: dict[str, Any]) -> float:
    """CVAT writes a rotated rectangle as it was before its turn, and the angle beside it."""
    attributes = record["attributes"]
    if not (isinstance(attributes, dict) and "occluded" in attributes) or record.get(
        "segmentation"
    ):
        return 0
    return math.radians(number("rotation", attributes.get("rotation") or 0))
