"""Fields with an entry for each object in a photo. A batch has them as lists, an array a sample."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.fields.items import Item
from fastload.fields.raster import Field
from fastload.fields.spec import FieldSpec, Orientation, checked_orientation
from fastload.libraries import _torch
from fastload.libraries.delivery import Delivery
from fastload.libraries.pixels import Pixels

# Rows as in src/steps/marks.h: a header, then one for each mark.
Rows = NDArray[np.float64]
_WIDTH, _HEIGHT, _IS_NORMALISED, _IS_MIRRORED, _IS_KEPT = range(5)
_IS_LOST = 2  # of a keypoint that a Python step removed, so that its place is unknown

Pairs = Sequence[Sequence[int]]

_TO_XYXY = {
    "xyxy": np.eye(4),
    "xywh": np.array([[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1.0]]),
    "cxcywh": np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]),
}
_FROM_XYXY = {name: np.linalg.inv(matrix) for name, matrix in _TO_XYXY.items()}
BOX_FORMATS = tuple(_TO_XYXY)
_FORMAT = 4  # in the header: a place in BOX_FORMATS, from 1, or 0 for the format that went in


class Target(dict[str, Any]):
    """A dict that stays with its sample, as torchvision's detection models want it."""


def as_array(values: Any) -> NDArray[Any]:
    return _torch.to_array(values) if _torch.is_tensor(values) else np.asarray(values)


def _kept(values: Any, boxes: Rows | None) -> Any:
    """The entries whose boxes the transform has left."""
    if boxes is None or (kept := boxes[1:, _IS_KEPT] > 0).all():
        return values
    return values[kept]


class _Objects(Field):
    """These fields are their own source."""

    owner: object = None  # shared by one Boxes and all that has an entry for each of its boxes

    def __init__(self, spec: FieldSpec) -> None:
        self.spec, self.is_snapshot = spec, True

    @property
    def source(self) -> Any:
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __getstate__(self) -> Any:
        return vars(self), {"spec": self.spec, "is_snapshot": True}

    def as_item(self) -> Item:
        return b""

    def result(self, moved: Any, boxes: Rows | None, delivery: Delivery) -> Any:
        """From what the core made of the item, and the rows of its Boxes."""
        raise NotImplementedError

    def boxes_among(self, sources: Sequence[Any]) -> Iterator[int]:
        """The positions of its Boxes. Where boxes may be removed, no field is in doubt."""
        for at, source in enumerate(sources):
            if isinstance(source, Boxes) and self.owner in (None, source.owner):
                yield at


def _rows(coordinates: NDArray[Any], canvas_size: Sequence[int] | None, normalized: bool) -> Rows:
    rows = np.zeros((1 + len(coordinates), 5))
    rows[0, _HEIGHT], rows[0, _WIDTH] = (0, 0) if canvas_size is None else canvas_size
    rows[0, _IS_NORMALISED], rows[1:, _IS_KEPT] = normalized, 1
    rows[1:, : coordinates.shape[1]] = coordinates
    return rows


def _frame(rows: Rows, normalized: bool) -> Any:
    """What to divide x and y by."""
    return rows[0, :2] if normalized else np.ones(2)


def numbered_boxes(fields: Sequence[Rows]) -> NDArray[np.float32]:
    """For a Python step: the corners and number of each box that has some area in the frame."""
    marks, size = np.concatenate([rows[1:] for rows in fields]), fields[0][0, :2]
    corners = np.minimum(np.maximum(marks[:, :4], 0), np.tile(size, 2))
    has_area = (corners[:, 2:] - corners[:, :2] > size * 1e-6).all(1)  # even in single precision
    numbered = np.column_stack([corners, np.arange(len(marks))]).astype(np.float32)
    shown: NDArray[np.float32] = numbered[has_area & (marks[:, _IS_KEPT] > 0)]
    return shown


def with_boxes(fields: Sequence[Rows], numbered: NDArray[Any], size: Sequence[int]) -> list[Rows]:
    """New rows, in a frame of `(height, width)`, that keep only these `numbered_boxes`."""
    marks = np.zeros((sum(len(rows) - 1 for rows in fields), 5))
    if len(numbered):
        places = numbered[:, 4].astype(np.intp)
        marks[places, :4], marks[places, _IS_KEPT] = numbered[:, :4], 1
    return _under_headers(fields, marks, size)


def numbered_points(fields: Sequence[Rows]) -> NDArray[np.float32]:
    """For a Python step: each keypoint's x, y, whether it has stayed in the frame, and number."""
    marks = np.concatenate([rows[1:] for rows in fields])
    numbered = np.column_stack([marks[:, :2], marks[:, _IS_KEPT], np.arange(len(marks))])
    shown: NDArray[np.float32] = numbered[marks[:, _IS_LOST] == 0].astype(np.float32)
    return shown


def with_points(
    fields: Sequence[Rows], numbered: NDArray[Any], size: Sequence[int], reflects: bool
) -> list[Rows]:
    """New rows, in a frame of `(height, width)`, that have lost all but these `numbered_points`."""
    marks = np.zeros((sum(len(rows) - 1 for rows in fields), 5))
    marks[:, _IS_LOST] = 1
    if len(numbered):
        places = numbered[:, 3].astype(np.intp)
        marks[places, :2], marks[places, _IS_KEPT] = numbered[:, :2], numbered[:, 2]
        marks[places, _IS_LOST] = 0
    moved = _under_headers(fields, marks, size)
    for rows in moved:
        rows[0, _IS_MIRRORED] = bool(rows[0, _IS_MIRRORED]) != reflects
    return moved


def _under_headers(fields: Sequence[Rows], marks: Rows, size: Sequence[int]) -> list[Rows]:
    moved, start = [], 0
    for old in fields:
        rows = np.concatenate([old[:1], marks[start : start + len(old) - 1]])
        rows[0, _HEIGHT], rows[0, _WIDTH] = size
        moved.append(rows)
        start += len(old) - 1
    return moved


class Boxes(_Objects):
    """Bounding boxes, as (objects, 4). They come out as float32, in this format unless converted.

    Args:
        format: "xyxy" (two corners), "xywh" (a corner and a size) or "cxcywh" (centre and size).
        labels: One for each box. They come as the result's `.labels`, and in a dict under "labels".
        normalized: Whether coordinates are shares of the width and height, not pixels.
        canvas_size: The `(height, width)` that they were drawn on, which is then checked.
    """

    def __init__(
        self,
        boxes: Any,
        format: str,
        labels: Any = None,
        *,
        normalized: bool = False,
        canvas_size: Sequence[int] | None = None,
        orientation: Orientation = "auto",
    ) -> None:
        super().__init__(FieldSpec("boxes", checked_orientation(orientation)))
        self.format = str(getattr(format, "value", format)).lower()
        if self.format not in _TO_XYXY:
            raise ValueError(f"format must be 'xyxy', 'xywh' or 'cxcywh', not {format!r}")
        array = as_array(boxes)
        if array.size and (array.ndim > 2 or array.shape[-1] != 4):
            raise ValueError(f"boxes must be (objects, 4), not {array.shape}")
        self.array = array.reshape(-1, 4) @ _TO_XYXY[self.format]
        if not (np.isfinite(self.array).all() and (self.array[:, 2:] >= self.array[:, :2]).all()):
            raise ValueError(f"as {self.format}, a box is not finite or has a negative size")
        if normalized and self.array.size and self.array.max() > 2:
            raise ValueError(
                f"normalized boxes lie within 0..1, but one reaches {self.array.max():g}"
            )
        self.labels = None if labels is None else PerObject(labels)
        if self.labels and len(self.labels.array) != len(self.array):
            raise ValueError(f"there are {len(self.array)} boxes but {len(labels)} labels")
        self.owner = object()
        if self.labels:
            self.labels.owner = self.owner
        self._normalized, self._canvas_size = normalized, canvas_size

    def as_item(self) -> Item:
        return _rows(self.array, self._canvas_size, self._normalized)

    def result(self, moved: Rows, boxes: Rows | None, delivery: Delivery) -> Any:
        corners = _kept(moved[1:, :4], moved)
        if self._normalized:
            corners = corners / np.tile(_frame(moved, True), 2)
        format = (self.format, *BOX_FORMATS)[int(moved[0, _FORMAT])]
        result = delivery.adopt((corners @ _FROM_XYXY[format]).astype(np.float32))
        if self.labels:
            result = result if delivery.output == "torch" else result.view(_Labelled)
            result.labels = self.labels.result(None, moved, delivery)
        return result


class _Labelled(np.ndarray[Any, Any]):
    """An array that can have `.labels`, as any tensor can."""


class Keypoints(_Objects):
    """Points, as (points, 2) or (objects, points, 2), with pixel centres at 0.5.

    A third value is the visibility, which becomes 0 when a point leaves the frame.

    Args:
        flip_pairs: The indices of points that change places in a mirror image, as `[(1, 2), ...]`.
    """

    def __init__(
        self,
        points: Any,
        flip_pairs: Pairs = (),
        *,
        normalized: bool = False,
        canvas_size: Sequence[int] | None = None,
        orientation: Orientation = "auto",
    ) -> None:
        super().__init__(FieldSpec("keypoints", checked_orientation(orientation)))
        array = as_array(points).copy()  # it is read again at hand-over
        self.array = array.reshape(0, 2) if array.shape == (0,) else array
        if self.array.ndim not in (2, 3) or self.array.shape[-1] not in (2, 3):
            raise ValueError(
                f"keypoints must be (points, 2 or 3), or several such, not {array.shape}"
            )
        pairs = flip_pairs if self.array.size and flip_pairs is not None else ()
        self._mirror_order = mirror_order(pairs, self.array.shape[-2])
        self._normalized, self._canvas_size = normalized, canvas_size

    def as_item(self) -> Item:
        return _rows(self.array[..., :2].reshape(-1, 2), self._canvas_size, self._normalized)

    def result(self, moved: Rows, boxes: Rows | None, delivery: Delivery) -> Any:
        points, marks = self.array.astype(np.float32), moved[1:].reshape(*self.array.shape[:-1], 5)
        points[..., :2] = marks[..., :2] / _frame(moved, self._normalized)
        points[marks[..., _IS_LOST] != 0] = 0
        if points.shape[-1] == 3:
            points[(self.array == 0).all(-1)] = 0  # COCO's way to say that there is no such point
            points[..., 2] *= marks[..., _IS_KEPT]
        if moved[0, _IS_MIRRORED]:
            points = self._with_sides_swapped(points)
        return delivery.adopt(_kept(points, boxes) if points.ndim == 3 else points)

    def _with_sides_swapped(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.ascontiguousarray(points[..., self._mirror_order, :])


class KeypointsByCategory(Keypoints):
    """`orders` has each label's `mirror_order`, or the message for a flip that must be refused.

    It is refused at hand-over. Any route to a mirror image ends there, and no on_error skips it.
    """

    def __init__(
        self,
        points: Any,
        labels: NDArray[np.int64],
        orders: Mapping[int, list[int] | str],
        canvas_size: Sequence[int],
    ) -> None:
        super().__init__(points, canvas_size=canvas_size)
        self._labels, self._orders = labels, orders

    def _with_sides_swapped(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        for at in np.flatnonzero(self.array.any((1, 2))):
            order = self._orders[self._labels[at]]
            if isinstance(order, str):
                raise ValueError(order)
            points[at, : len(order)] = points[at, order]
        return points


def mirror_order(flip_pairs: Pairs, count: int) -> list[int]:
    """For each of `count` points, the one that takes its place in a mirror image."""
    try:
        pairs = [(operator.index(a), operator.index(b)) for a, b in flip_pairs]
    except (TypeError, ValueError):
        raise ValueError(f"flip_pairs must be pairs of indices, not {flip_pairs!r:.80}") from None
    order = list(range(count))
    for a, b in pairs:
        if not 0 <= min(a, b) <= max(a, b) < count:
            raise ValueError(f"flip_pairs has ({a}, {b}), of {count} points")
        if order[a] not in (a, b) or order[b] not in (a, b):
            raise ValueError(f"flip_pairs has ({a}, {b}), and another pair with one of those")
        order[a], order[b] = b, a
    return order


class PerObject(_Objects):
    """Values with an entry for each of the sample's boxes, which goes when its box does."""

    def __init__(self, values: Any) -> None:
        super().__init__(FieldSpec("passenger"))
        self.array = as_array(values).copy()  # it is not read until hand-over
        if not self.array.size and isinstance(values, list | tuple):
            self.array = self.array.astype(np.int64)

    def result(self, moved: Any, boxes: Rows | None, delivery: Delivery) -> Any:
        kept = _kept(self.array, boxes)
        return delivery.adopt(kept.copy()) if kept.dtype.kind in "biuf" else kept.tolist()


class Constant(PerObject):
    """A value that is handed over as an array, so that a target can be moved to a device whole."""

    def result(self, moved: Any, boxes: Rows | None, delivery: Delivery) -> Any:
        return super().result(moved, None, delivery)


class FrameSize(_Objects):
    """The `(height, width)` that the sample's boxes end up in."""

    def __init__(self) -> None:
        super().__init__(FieldSpec("passenger"))

    def result(self, moved: Any, boxes: Any, delivery: Delivery) -> Any:
        return delivery.adopt(boxes[0, [_HEIGHT, _WIDTH]].astype(np.int64))


class Instances(_Objects):
    """A mask for each object, as (objects, height, width). They come out as uint8."""

    def __init__(self, masks: Any, orientation: Orientation = "auto") -> None:
        super().__init__(FieldSpec("instances", orientation, fill=0))
        array = as_array(masks)
        self.array = array.astype(np.uint8, copy=False)
        if array.dtype not in (np.uint8, bool) and not np.array_equal(array, self.array):
            raise ValueError("a mask for each box must hold whole numbers from 0 to 255")

    def as_item(self) -> Item:
        return Pixels(
            self.array if len(self.array) else np.zeros((1, *self.array.shape[1:]), np.uint8)
        )

    def result(self, moved: Any, boxes: Rows | None, delivery: Delivery) -> Any:
        return delivery.wrap(_kept(moved[: len(self.array)], boxes), "")
