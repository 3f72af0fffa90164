"""Telling which values of a sample are fields, and which have an entry for each of its boxes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastload.errors import UnmarkedError
from fastload.fields import nest
from fastload.fields.objects import Boxes, Instances, Keypoints, PerObject, as_array
from fastload.fields.raster import Field, Mask, snapshot
from fastload.fields.spec import MASK, PHOTO, PLAIN_MODES, FieldSpec
from fastload.libraries import _pillow
from fastload.libraries._torch import is_marked

_PER_OBJECT_KEYS = ("labels", "label", "classes", "category_id", "area", "iscrowd")


def as_field(value: Any) -> Field | None:
    """A field, or something that can only be one: a PIL image, or one of torchvision's tensors."""
    if isinstance(value, Field):
        return value
    if _pillow.is_image(value):
        return Field(value, PHOTO if value.mode in PLAIN_MODES else FieldSpec(own_mode=value.mode))
    if not is_marked(kind := type(value)):
        return None
    if is_marked(kind, "Image") or is_marked(kind, "Video"):
        return Field(value, PHOTO)
    if is_marked(kind, "Mask"):
        return Field(value, MASK)
    if is_marked(kind, "BoundingBoxes"):
        return Boxes(value, value.format, canvas_size=value.canvas_size)
    if is_marked(kind, "KeyPoints"):
        return Keypoints(value, canvas_size=value.canvas_size)
    raise UnmarkedError(
        f"{kind.__name__} is a TVTensor that no transform here knows how to move: mark it with the "
        "field that fits it, such as fl.Mask or fl.Map, or with fl.Keep"
    )


def is_plain_list(value: Any) -> bool:
    """Whether it is unmarked data with a length."""
    if isinstance(value, list | tuple):
        return not any(isinstance(one, Field | Mapping) for one in value)
    return getattr(value, "ndim", 0) > 0 and not is_marked(type(value))


def with_objects(holder: Any, removes_boxes: bool) -> Any:
    """Of a nest that holds boxes, a copy that marks what has to stay in step with them."""
    entries = nest.entries_of(holder)
    for key, value in entries.items():
        if is_marked(type(value), "BoundingBoxes"):
            entries[key] = as_field(value)
    boxes = next(value for value in entries.values() if isinstance(value, Boxes))
    count, per_object = len(boxes.array), _per_object_keys(entries, boxes)
    for key, value in entries.items():
        if (stack := _instance_stack(value, count)) is not None:
            entries[key] = Instances(stack, boxes.spec.orientation)
        elif key in per_object and (removes_boxes or len(value) == count):
            entries[key] = PerObject(value)
        elif removes_boxes and count:
            _refuse_if_in_doubt(key, value, count)
    if boxes.labels and isinstance(holder, Mapping):
        entries = {"labels": boxes.labels, **entries}
    return nest.like(holder, entries)


def _per_object_keys(entries: Mapping[Any, Any], boxes: Boxes) -> list[Any]:
    """As in torchvision, a key with "label" in it has the labels if no key is "labels"."""
    names = {key: str(key).lower() for key, value in entries.items() if is_plain_list(value)}
    keys = [key for key, name in names.items() if name in _PER_OBJECT_KEYS]
    if boxes.labels or "labels" in (str(key).lower() for key in entries):
        return keys
    alike = [key for key, name in names.items() if "label" in name]
    return keys + alike if len(alike) == 1 else keys


def _instance_stack(value: Any, count: int) -> Any:
    """The planes of a Mask that has one for each box, or None for a mask of classes."""
    is_snapshot = isinstance(value, Mask) and value.is_snapshot
    if isinstance(value, Mask) and value.is_bare:
        value = value.source
    elif not is_marked(type(value), "Mask"):
        return None
    if getattr(value, "ndim", 0) != 3 or len(value) != count:
        return None
    if isinstance(value, np.ndarray) and value.shape[2] == 1:  # channels last
        return None
    if count == 1:  # the shape fits both, but an object is one value on zeros
        array = as_array(value)
        if (top := array.max()) > 255 or ((array != 0) & (array != top)).any():
            return None
    return value if is_snapshot else snapshot(value, MASK)


def _refuse_if_in_doubt(key: Any, value: Any, count: int) -> None:
    """It may have an entry for each box, or may have that length by chance."""
    if isinstance(field := as_field(value), Keypoints) and field.array.ndim == 2:
        length, advice = len(field.array), "shape it (objects, points, 2 or 3)"
    elif isinstance(value, list | tuple) and any(map(_is_annotation, value)):
        length, advice = len(value), "stack the objects into one fl.Mask or fl.Keypoints"
    elif is_plain_list(value) and (isinstance(key, int) or "label" in str(key).lower()):
        length, advice = len(value), "mark it with fl.PerObject, or else give it another key"
    else:
        return
    if length == count:
        raise UnmarkedError(
            f"field [{key!r}] has as many entries as there are boxes, but would not lose any "
            f"when a box is dropped: {advice}"
        )


def _is_annotation(value: Any) -> bool:
    return (field := as_field(value)) is not None and field.spec.role in ("mask", "keypoints")
