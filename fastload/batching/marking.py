"""Deciding, from a whole sample, what a transform has to move and what goes with which boxes."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fastload.fields import nest
from fastload.fields.objects import Boxes, Constant, Instances, Keypoints, PerObject
from fastload.fields.raster import Field
from fastload.fields.recognising import (
    as_field,
    is_boxes,
    is_plain_list,
    per_object_keys,
    with_objects,
)
from fastload.fields.spec import PHOTO
from fastload.libraries import _torch
from fastload.native.op import Op


def removes_boxes(op: Op) -> bool:
    return any(one.name == "tidy_boxes" and one.args for one in op.walk())


def with_photo(sample: Any) -> Any:
    """As in torchvision, the first pure tensor is the photo of a sample that marks no other."""
    # Most samples show their photo at once, and walking them would cost more than collating.
    values = sample.values() if type(sample) is dict else sample
    first = next(iter(values), None) if type(sample) in (dict, tuple) else None
    if isinstance(first, Field) and first.spec.role == "photo":
        return sample
    leaves = nest.leaves(sample)
    fields = list(map(as_field, leaves))
    roles = {field.spec.role for field in fields if field}
    if not roles or "photo" in roles:
        return sample
    bare = [leaf for leaf, field in zip(leaves, fields, strict=True) if not field]
    tensor = next(filter(_torch.is_tensor, bare), None)
    if _is_image_like(tensor):
        return nest.map_leaves(lambda leaf: Field(leaf, PHOTO) if leaf is tensor else leaf, sample)
    if any(map(_is_image_like, bare)):
        raise ValueError(
            "the transform would move the annotations, but not the unmarked array beside them: "
            "if that is the photo, mark it with fl.Image"
        )
    return sample


def _is_image_like(leaf: Any) -> bool:
    is_array = isinstance(leaf, np.ndarray) or _torch.is_tensor(leaf)
    return is_array and (leaf.ndim > 2 or (leaf.ndim == 2 and min(leaf.shape) > 4))


def with_owners(sample: Any) -> Any:
    """Ties each per-object field to its Boxes, for a transform that removes some."""
    sample = nest.map_leaves(lambda leaf: as_field(leaf) if is_boxes(leaf) else leaf, sample)
    everywhere = [leaf for leaf in nest.leaves(sample) if is_boxes(leaf)]

    def tied(holder: Any) -> Any:
        if isinstance(holder, list | tuple) and len(holder) > 32:  # data, not fields
            return holder
        entries = nest.entries_of(with_objects(holder))
        beside = [value for value in entries.values() if is_boxes(value)]
        keys = per_object_keys(entries, beside[0]) if beside else ["labels"]
        for key, value in entries.items():
            if key in keys and is_plain_list(value):
                value = PerObject(value)
            elif beside:
                value = _unless_in_doubt(key, value, len(beside[0].array))
            entries[key] = _owned(key, value, beside or everywhere)
        return nest.like(holder, entries)

    return nest.map_leaves(lambda leaf: leaf, sample, tied) if everywhere else sample


def _unless_in_doubt(key: Any, value: Any, count: int) -> Any:
    """Refuses what may have an entry for each box, or may have that length by chance."""
    field = as_field(value)
    if isinstance(field, Keypoints):
        if field.array.ndim == 3:
            return field
        length, advice = len(field.array), "shape it (objects, points, 2 or 3)"
    elif isinstance(value, list | tuple) and any(map(_is_annotation, value)):
        length, advice = len(value), "stack the objects into one fl.Mask or fl.Keypoints"
    elif is_plain_list(value) and (isinstance(key, int) or "label" in str(key).lower()):
        length, advice = len(value), "mark it with fl.PerObject, or else give it another key"
    else:
        return value
    if length == count and count:
        raise ValueError(
            f"field [{key!r}] has as many entries as there are boxes, but would not lose any "
            f"under SanitizeBoundingBoxes: {advice}"
        )
    return value


def _is_annotation(value: Any) -> bool:
    return (field := as_field(value)) is not None and field.spec.role in ("mask", "keypoints")


def _owned(key: Any, value: Any, candidates: list[Boxes]) -> Any:
    is_per_object = isinstance(value, PerObject | Instances) or (
        isinstance(value, Keypoints) and value.array.ndim == 3
    )
    if not is_per_object or isinstance(value, Constant) or value.owner:
        return value
    if len(candidates) > 1:
        raise ValueError(
            f"field [{key!r}] could go with any of {len(candidates)} Boxes under "
            "SanitizeBoundingBoxes: put each Boxes in a dict of its own, with what goes with it"
        )
    if len(value.array) != len(candidates[0].array):
        raise ValueError(
            f"there are {len(candidates[0].array)} boxes, but field [{key!r}] has "
            f"{len(value.array)} entries, so SanitizeBoundingBoxes cannot keep them in step"
        )
    value = copy.copy(value)
    value.owner = candidates[0].owner
    return value
