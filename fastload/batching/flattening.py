"""Taking a sample apart. This is the only place that tells its values by their types."""

from __future__ import annotations

import copy
import itertools
import math
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.schema import Kind, Schema
from fastload.fields import nest
from fastload.fields.objects import Boxes, Target
from fastload.fields.raster import Field, Keep
from fastload.fields.recognising import with_objects
from fastload.libraries import _pillow, _torch
from fastload.libraries.pixels import StandIn
from fastload.native.limits import DEFAULT_LIMITS

_SCALARS = (int, float, complex, str, bytes, np.generic, type(None))
_CODE = (type, types.FunctionType, types.MethodType, types.ModuleType)
_MOST_REMEMBERED = 1024  # schemas; a sample with a list of dicts has one for each length
_MOST_SEARCHED = 256  # nested parts of an object of an unknown class


class Memo(dict[Any, Any]):
    """Works out what it lacks. A hit calls no Python."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> Any:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        return self.setdefault(key, self._make(key))


def is_known_nest(kind: type) -> bool:
    return nest.has_names(kind) or (
        issubclass(kind, Sequence) and not issubclass(kind, bytearray | memoryview)
    )


def stays_whole(kind: type) -> bool:
    """Whether a batch has such nests as they are, and not leaf by leaf."""
    is_split = is_known_nest(kind) or _torch.is_marked(kind)
    return not is_split or issubclass(kind, Target) or _torch.registered_collation(kind) is not None


def _is_pil(kind: type) -> bool:
    return issubclass(kind, _pillow.IMAGE) and not issubclass(kind, Field)


def _has_view(value: object) -> bool:
    return isinstance(value, StandIn) and value._view is not None


def flattener(
    takes_fields: bool = False,
    takes_pil: bool = False,
    takes_torchvisions: bool = False,
    removes_boxes: bool = False,
    levels: int = DEFAULT_LIMITS.nesting,
    mark: Callable[[_core.Flat], None] | None = None,
) -> Callable[[Any], _core.Flat]:
    """The first three say what counts as a field: fastload's own, PIL images, torchvision's.

    `mark` is called for a sample that has any, or is None.
    """

    def kind_of(kind: type) -> int:
        is_marked = takes_torchvisions and _torch.is_marked(kind)
        if issubclass(kind, _SCALARS):
            return Kind.SCALAR.value
        if issubclass(kind, Keep):
            return Kind.KEEP.value
        if issubclass(kind, Boxes) or (is_marked and _torch.is_marked(kind, "BoundingBoxes")):
            return Kind.BOXES.value
        if is_marked and _torch.is_marked(kind, "Video"):
            return Kind.NEST.value
        is_photo = takes_pil and _is_pil(kind)
        if is_photo and not takes_torchvisions and _torch.registered_collation(kind):
            return Kind.OTHER.value
        if issubclass(kind, Field) or is_marked or is_photo:
            return Kind.FIELD.value
        is_opaque = hasattr(kind, "__array__") or issubclass(kind, (_pillow.IMAGE, *_CODE))
        is_nest = is_known_nest(kind) or (takes_fields and not is_opaque)
        return Kind.NEST.value if is_nest else Kind.OTHER.value

    def entries_of(value: Any) -> dict[Any, Any] | None:
        if _torch.is_tensor(value):  # its frames are photos, which get the same draws
            image = (
                _torch.loaded("torchvision.tv_tensors").Image if value.ndim == 4 else type(value)
            )
            return {at: frame.as_subclass(image) for at, frame in enumerate(value)}
        return nest.entries_of(value) if is_known_nest(type(value)) or holds_fields(value) else None

    def is_mark(kind: type) -> bool:
        """With no transform, a PIL image inside an object stays as it is."""
        is_spared = _is_pil(kind) and not takes_torchvisions
        return kinds[kind] in (Kind.FIELD, Kind.BOXES, Kind.KEEP) and not is_spared

    def holds_fields(holder: object) -> bool:
        found: list[Any] = [holder]
        for value in itertools.islice(found, _MOST_SEARCHED):
            if _torch.is_tensor(value):  # a Video
                return True
            is_long = (
                isinstance(value, Collection)
                and is_known_nest(type(value))
                and len(value) > _MOST_SEARCHED
            )
            values = value.values() if isinstance(value, Mapping) else value
            parts = list(
                itertools.islice(values, _MOST_SEARCHED)
                if is_long
                else nest.entries_of(value).values()
            )
            if any(map(is_mark, set(map(type, parts)))) or any(map(_has_view, parts)):
                return True
            found += [one for one in parts if kinds[type(one)] == Kind.NEST]
        return False

    kinds = Memo(kind_of)
    schemas = Memo(lambda tokens: Schema(tokens, kinds, stays_whole))
    beside_boxes = (lambda holder: with_objects(holder, removes_boxes)) if takes_fields else None
    return _core.Walker(kinds, schemas, entries_of, beside_boxes, mark, levels)


# For batches and results, which hold no fields.
flatten = flattener(levels=200)


def leaves_of(value: Any) -> list[Any]:
    flat = flatten(value)
    return [flat.leaves[node.at] for node in flat.schema.others]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Of those that are not numbers or text. If none changes, the value itself is returned."""
    flat = flatten(value)
    return value if not change_leaves(function, flat) else flat.schema.root.unflatten(flat.leaves)


def change_leaves(function: Callable[[Any], Any], flat: _core.Flat) -> bool:
    leaves, is_changed = flat.leaves, False
    for node in flat.schema.others:
        leaf, leaves[node.at] = leaves[node.at], function(leaves[node.at])
        is_changed |= leaf is not leaves[node.at]
    return is_changed


def detach(flat: _core.Flat) -> None:
    """Copies what the dataset could fill again, for a sample that has to wait."""
    if flat.is_shared:
        change_leaves(copied, flat)
        flat.original, flat.is_shared = None, False


def copied(leaf: Any) -> Any:
    if isinstance(leaf, StandIn):
        return leaf.frozen()
    if type(leaf) is list:
        return list(map(copied, leaf)) if leaf and type(leaf[0]) is list else leaf.copy()
    if _torch.is_tensor(leaf):
        return leaf.clone()
    if _pillow.is_image(leaf):
        return leaf.copy()
    if isinstance(leaf, np.ndarray | bytearray):
        return copy.copy(leaf)
    own = {} if isinstance(leaf, _CODE) else getattr(leaf, "__dict__", {})
    arrays = {name: copied(one) for name, one in own.items() if _is_buffer(one)}
    return nest.like(leaf, arrays) if arrays and not is_known_nest(type(leaf)) else leaf


def _is_buffer(value: Any) -> bool:
    """A larger array in an object is the dataset's store, and not a part of one sample."""
    return (isinstance(value, np.ndarray) or _torch.is_tensor(value)) and math.prod(
        value.shape
    ) < 2**22
