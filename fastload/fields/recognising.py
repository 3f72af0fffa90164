"""Telling which values of a sample are fields, and which have an entry for each of its boxes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastload.fields import nest
from fastload.fields.objects import Boxes, Instances, Keypoints, PerObject, as_array
from fastload.fields.raster import Field, Mask
from fastload.fields.spec import MASK, PHOTO, PLAIN_MODES, FieldSpec
from fastload.libraries import _pillow

_PER_OBJECT_KEYS = ("labels", "label", "classes", "category_id", "area", "iscrowd")


def as_field(value: Any) -> Field | None:
    """A field, or something that can only be one: a PIL image, or one of torchvision's tensors."""
    if isinstance(value, Field):
        return value
    if _pillow.is_image(value):
        return Field(value, PHOTO if value.mode in PLAIN_MODES else FieldSpec(own_mode=value.mode))
    match _torchvision_kind(value):
        case "Image":
            return Field(value, PHOTO)
        case "Mask":
            return Field(value, MASK)
        case "BoundingBoxes":
            return Boxes(value, value.format, canvas_size=value.canvas_size)
        case "KeyPoints":
            return Keypoints(value, canvas_size=value.canvas_size)
    return None


def _torchvision_kind(value: object) -> str | None:
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("torchvision.tv_tensors") else None


def check_palettes(fields: Sequence[Field]) -> None:
    photos = [field for field in fields if field.spec.role == "photo"]
    for field in photos if len(photos) > 1 else ():
        if type(field) is Field and _pillow.is_image(field.source) and field.source.mode == "P":
            raise ValueError(
                "a PIL image with a palette lies beside another image: mark it with fl.Mask if "
                "it holds labels, or else with fl.Image"
            )


def is_boxes(value: Any, takes_torchvisions: bool = True) -> bool:
    return isinstance(value, Boxes) or (
        takes_torchvisions and _torchvision_kind(value) == "BoundingBoxes"
    )


def _boxes_in(holder: Any, takes_torchvisions: bool) -> Any:
    if nest.is_dataclass(holder):
        holder = nest.entries_of(holder)
    if not isinstance(holder, Mapping) and len(holder) > 32:  # data, not fields
        return None
    values = holder.values() if isinstance(holder, Mapping) else holder
    return next((value for value in values if is_boxes(value, takes_torchvisions)), None)


def holds_boxes(holder: Any, takes_torchvisions: bool) -> bool:
    return _boxes_in(holder, takes_torchvisions) is not None


def is_plain_list(value: Any) -> bool:
    """Whether it is unmarked data with a length."""
    if isinstance(value, list | tuple):
        return not any(isinstance(one, Field | Mapping) for one in value)
    return getattr(value, "ndim", 0) > 0 and not _torchvision_kind(value)


def per_object_keys(entries: Mapping[Any, Any], boxes: Boxes) -> list[Any]:
    """As in torchvision, a key with "label" in it has the labels if no key is "labels"."""
    names = {key: str(key).lower() for key, value in entries.items() if is_plain_list(value)}
    keys = [key for key, name in names.items() if name in _PER_OBJECT_KEYS]
    if boxes.labels or "labels" in (str(key).lower() for key in entries):
        return keys
    alike = [key for key, name in names.items() if "label" in name]
    return keys + alike if len(alike) == 1 and alike[0] not in keys else keys


def _instance_stack(value: Any, count: int) -> Any:
    """The planes of a Mask that has one for each box, or None for a mask of classes."""
    if isinstance(value, Mask) and value.is_bare:
        value = value.source
    elif _torchvision_kind(value) != "Mask":
        return None
    if getattr(value, "ndim", 0) != 3 or len(value) != count:
        return None
    if isinstance(value, np.ndarray) and value.shape[2] == 1:  # channels last
        return None
    if count == 1:  # the shape fits both, but an object is one value on zeros
        array = as_array(value)
        if (top := array.max()) > 255 or ((array != 0) & (array != top)).any():
            return None
    return value


def with_objects(holder: Any, takes_torchvisions: bool = True) -> Any:
    """In a dict, tuple or dataclass that holds boxes, marks what has to stay in step with them."""
    if (found := _boxes_in(holder, takes_torchvisions)) is None:
        return holder
    boxes: Any = as_field(found)
    entries, count = nest.entries_of(holder), len(boxes.array)
    keys = per_object_keys(entries, boxes)
    for key, value in entries.items():
        if (stack := _instance_stack(value, count)) is not None:
            entries[key] = Instances(stack, boxes.spec.orientation)
        elif key in keys and len(value) == count:
            entries[key] = PerObject(value)
    if boxes.labels and isinstance(holder, Mapping):
        entries = {"labels": boxes.labels, **entries}
    return nest.like(holder, entries)
