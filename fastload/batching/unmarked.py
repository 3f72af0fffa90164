"""Refusing annotations that a transform would leave behind, or take for a photo."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastload.batching.stacking import Path, spelt
from fastload.fields import nest
from fastload.fields.raster import Field, Keep
from fastload.fields.recognising import as_field
from fastload.libraries import _pillow, _torch
from fastload.native.headers import read_header
from fastload.native.op import Op

_SETTLED = (Field, Keep, int, float, str, bytes, np.generic, type(None))
_CURES = (
    "mark a mask with fl.Mask, other values for each pixel with fl.Map, boxes with fl.Boxes, "
    "points with fl.Keypoints, a second photo with fl.Image, and what is to stay as it is with "
    "fl.Keep"
)
_COORDINATE_KEYS = frozenset(
    "boxes box bboxes bbox bounding_boxes gt_boxes gt_bboxes keypoints gt_keypoints".split()
)
_ENOUGH_MISFITS = 32  # files that are opened for a shape: a mask would fit its photo every time
_LEAST_SIDE = 5  # under this, an array is a table of coordinates, not worth opening a file for


class Unmarked:
    """For the samples of one pass."""

    def __init__(self, op: Op | None) -> None:
        self._moves = bool(op and op.moves_pixels)
        self._alters_greys = self._moves or bool(op and op.recolours)
        # Such a transform only resizes or crops, just as it would in torchvision.
        self._spares_bilevel = bool(
            op and not op.is_random and not op.recolours and _is_torchvisions(op)
        )
        self._misfits: collections.Counter[tuple[Path, tuple[int, ...]]] = collections.Counter()

    def may_be_in(self, samples: list[Any]) -> bool:
        """A quick look, which settles the usual batch."""
        if not self._alters_greys:
            return False
        kinds = set(map(type, samples))
        if kinds != {tuple} and kinds != {dict}:
            return True
        values = itertools.chain.from_iterable(
            map(dict.values, samples) if dict in kinds else samples
        )
        return not all(issubclass(kind, _SETTLED) for kind in set(map(type, values)))

    def check(self, sample: Any) -> None:
        found = list(_entries(sample, ()))
        fields = {path: field for path, value in found if (field := as_field(value))}
        photos = [one for one in fields.values() if one.spec.role == "photo"]
        if self._alters_greys:
            self._check_greys(fields)
        for path, value in found if self._moves and fields else ():
            if path in fields:
                continue
            if path and _is_coordinates(path[-1], value):
                raise _left_behind(path, "holds coordinates")
            if len(shape := _shape_of(value)) > 1 and any(
                self._fits(path, shape, one) for one in photos
            ):
                raise _left_behind(path, "has the photo's height and width")

    def _check_greys(self, fields: dict[Path, Field]) -> None:
        photos = {path: field for path, field in fields.items() if field.spec.role == "photo"}
        greys = {path: one.source for path, one in photos.items() if _is_bare_grey(one)}
        for path, image in greys.items() if len(greys) < len(photos) else ():
            if not (self._spares_bilevel and np.isin(np.asarray(image), (0, 255)).all()):
                raise ValueError(
                    f"field {spelt(path)} is a grey PIL image beside another photo, and the "
                    f"transform would treat any labels in it as a photo's pixels: {_CURES}"
                )

    def _fits(self, path: Path, shape: tuple[int, ...], photo: Field) -> bool:
        sizes = set(itertools.pairwise(shape))
        if (size := _decoded_size(photo.source)) is not None:
            return size in sizes
        if self._misfits[path, shape] >= _ENOUGH_MISFITS or max(map(min, sizes)) < _LEAST_SIDE:
            return False
        try:
            height, width, tag, _ = read_header(photo.source)
        except (OSError, TypeError, ValueError):  # which loading it will report
            return False
        if (height, width) in sizes or (tag > 4 and (width, height) in sizes):
            return True
        self._misfits[path, shape] += 1
        return False


def _is_torchvisions(op: Op) -> bool:
    return bool(op.original) or (op.name == "sequence" and all(map(_is_torchvisions, op.children)))


def _entries(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Every part of a sample, those that hold others too."""
    yield path, value
    if (isinstance(value, Mapping | list | tuple) and not nest.is_data(value)) or nest.is_dataclass(
        value
    ):
        for key, part in nest.entries_of(value).items():
            yield from _entries(part, (*path, key))


def _is_bare_grey(field: Field) -> bool:
    image = field.source
    is_bare = type(field) is Field and _pillow.is_image(image)
    return is_bare and len(image.getbands()) == 1 and image.mode != "P"  # which has its own rule


def _is_coordinates(key: Any, value: Any) -> bool:
    if not isinstance(key, str) or key.lower() not in _COORDINATE_KEYS:
        return False
    if isinstance(value, list | tuple):
        return not any(
            isinstance(leaf, Keep | str) or as_field(leaf) for leaf in nest.leaves(value)
        )
    return getattr(value, "ndim", 0) > 0


def _shape_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, list) and value and isinstance(value[0], list | int | float):
        return len(value), *_shape_of(value[0])
    return tuple(getattr(value, "shape", ()))


def _decoded_size(source: Any) -> tuple[int, ...] | None:
    if _pillow.is_image(source):
        return source.height, source.width
    if isinstance(source, np.ndarray):
        return tuple(source.shape[:2])
    planes = source if _torch.is_tensor(source) else getattr(source, "planes", None)
    return None if planes is None else tuple(planes.shape[-2:])


def _left_behind(path: Path, trait: str) -> ValueError:
    return ValueError(
        f"field {spelt(path)} {trait} but is not marked, so the transform would move the photo "
        f"without it: {_CURES}"
    )
