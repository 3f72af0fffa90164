"""Finding a flat sample's fields, and refusing what a transform would leave behind."""

from __future__ import annotations

import collections
import copy
import itertools
from typing import Any

import numpy as np

from fastload import _core
from fastload.batching.flattening import flattener
from fastload.batching.schema import Node, Path, Schema, spelt
from fastload.errors import UnmarkedError
from fastload.fields.objects import Boxes, Constant, Instances, Keypoints, PerObject
from fastload.fields.raster import Field, snapshot, spec_for
from fastload.fields.recognising import as_field, is_plain_list
from fastload.fields.spec import PHOTO, FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.native.headers import read_header
from fastload.native.limits import DEFAULT_LIMITS, Limits
from fastload.native.op import Op
from fastload.usercode.current import current

Fields = dict[int, Field]  # by position among the leaves

_CURES = (
    "mark a mask with fl.Mask, other values for each pixel with fl.Map, boxes with fl.Boxes, "
    "points with fl.Keypoints, a second photo with fl.Image, and what is to stay as it is with "
    "fl.Keep"
)
_ENOUGH_MISFITS = 32  # files that are opened for a shape: a mask would fit its photo every time
_LEAST_SIDE = 5  # under this, an array is a table of coordinates, not worth opening a file for


class Slot(int):
    """Stands among a sample's leaves for the result of its field with this number."""


class Translated(Field):
    """A photo of a dataset that has a transform of its own, which takes the loader's place."""

    __slots__ = ("op",)

    def __init__(self, source: Any, spec: FieldSpec, op: Op) -> None:
        self.source, self.spec, self.op, self.is_snapshot = source, spec, op, True


class Marker:
    """Flattens the samples of one pass. `takes_pil` is for a loader that has no transform."""

    def __init__(
        self,
        op: Op | None,
        takes_pil: bool = True,
        limits: Limits = DEFAULT_LIMITS,
        copies: bool = True,
        refuses_none: bool = False,
    ) -> None:
        self._has_transform, self._copies, self._refuses_none = op is not None, copies, refuses_none
        self._moves = bool(op and op.moves_pixels)
        self._alters_greys = self._moves or bool(op and op.recolours)
        # Such a transform only resizes or crops, just as it would in torchvision.
        self._spares_bilevel = bool(
            op and not (op.is_random or op.recolours) and _is_torchvisions(op)
        )
        self._removes_boxes = bool(op and op.removes_boxes)
        foreign = (one.label for one in (op.walk() if op else ()) if one.call and one.translator)
        self._unknown_step = next(foreign, None)
        self._misfits: collections.Counter[tuple[Path, tuple[int, ...]]] = collections.Counter()
        self.flatten = flattener(
            True,
            takes_pil or op is not None,
            op is not None,
            self._removes_boxes,
            limits.nesting,
            self._mark,
        )

    def _mark(self, flat: _core.Flat) -> None:
        """Its fields go to `sources` and `specs`, and a Slot takes the place of each."""
        schema, leaves = flat.schema, flat.leaves
        if flat.original is None and self._refuses_none:
            raise TypeError("the dataset gave None for it")
        if schema.has_video and self._unknown_step:
            raise UnmarkedError(
                f"a Video is transformed frame by frame, but {self._unknown_step} runs as Python "
                "and may need it whole: apply that step in the dataset"
            )
        fields: Any = {node.at: as_field(leaves[node.at]) for node in schema.fields}
        if current.call and current.transformed_in == current.call.key:
            _refuse_left_behind(schema, fields)
        if len(fields) > 1 or schema.others or schema.coordinates:
            self._settle(schema, leaves, fields)
        sources, specs = [], []
        for number, (at, field) in enumerate(fields.items()):
            spec, is_safe = (
                spec_for(field.source, field.spec),
                field.is_snapshot or not self._copies,
            )
            sources.append(field.source if is_safe else snapshot(field.source, spec))
            specs.append(spec)
            leaves[at] = Slot(number)
            if type(field) is Translated:
                flat.op = field.op
        flat.sources, flat.specs = tuple(sources), tuple(specs)

    def _settle(self, schema: Schema, leaves: list[Any], fields: Fields) -> None:
        """Adds the fields that only the whole sample shows, and checks it."""
        unmarked = [node for node in schema.others if not node.is_kept]
        if self._has_transform and not any(one.spec.role == "photo" for one in fields.values()):
            _add_photo(unmarked, leaves, fields)
        if self._removes_boxes:
            _tie_to_boxes(schema, unmarked, leaves, fields)
        photos = {at: field for at, field in fields.items() if field.spec.role == "photo"}
        if len(photos) > 1:
            self._check_bare_images(schema, photos)
        if self._moves:
            self._check_unmarked(
                schema, [one for one in unmarked if one.at not in fields], leaves, photos
            )

    def _check_bare_images(self, schema: Schema, photos: Fields) -> None:
        bare = {
            at: one.source
            for at, one in photos.items()
            if type(one) is Field and _pillow.is_image(one.source)
        }
        greys = {at: image for at, image in bare.items() if len(image.getbands()) == 1}
        for at, image in greys.items():
            if image.mode == "P":
                raise _refusal(
                    schema.nodes[at], "is a PIL image with a palette beside another photo"
                )
            is_spared = self._spares_bilevel and np.isin(np.asarray(image), (0, 255)).all()
            if self._alters_greys and len(greys) < len(photos) and not is_spared:
                raise _refusal(
                    schema.nodes[at],
                    "is a grey PIL image beside another photo, and may hold labels",
                )

    def _check_unmarked(
        self, schema: Schema, unmarked: list[Node], leaves: list[Any], photos: Fields
    ) -> None:
        left_behind = "but is not marked, so the transform would move the photo without it"
        for node in schema.coordinates:
            if node.keys is not None or (_shape_of(leaves[node.at]) and node in unmarked):
                raise _refusal(node, f"holds coordinates {left_behind}")
        for node in unmarked:
            shape = _shape_of(leaves[node.at])
            if len(shape) > 1 and any(self._fits(node.path, shape, one) for one in photos.values()):
                raise _refusal(node, f"has the photo's height and width {left_behind}")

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
        fits = (height, width) in sizes or (tag > 4 and (width, height) in sizes)
        self._misfits[path, shape] += not fits
        return fits


def _refusal(node: Node, fault: str) -> UnmarkedError:
    return UnmarkedError(f"field {spelt(node.path)} {fault}: {_CURES}")


def _refuse_left_behind(schema: Schema, fields: Fields) -> None:
    for at, field in fields.items():
        if field.spec.role != "photo":
            raise UnmarkedError(
                f"field {spelt(schema.nodes[at].path)} would be left behind, since another "
                "library's transform was given an fl.Image, and knows no other field of "
                "fastload's: pass that transform as the loader's transform= instead"
            )


def _is_torchvisions(op: Op) -> bool:
    return bool(op.original) or (op.name == "sequence" and all(map(_is_torchvisions, op.children)))


def _add_photo(unmarked: list[Node], leaves: list[Any], fields: Fields) -> None:
    """As in torchvision, the first pure tensor is the photo of a sample that marks no other."""
    tensor = next((node for node in unmarked if _torch.is_tensor(leaves[node.at])), None)
    if tensor and _is_image_like(leaves[tensor.at]):
        fields[tensor.at] = Field(leaves[tensor.at], PHOTO)
    elif like := next((node for node in unmarked if _is_image_like(leaves[node.at])), None):
        raise _refusal(like, "may be the photo of the annotations that the transform would move")


def _is_image_like(leaf: Any) -> bool:
    is_array = isinstance(leaf, np.ndarray) or _torch.is_tensor(leaf)
    return is_array and (leaf.ndim > 2 or (leaf.ndim == 2 and min(leaf.shape) > 4))


def _tie_to_boxes(schema: Schema, unmarked: list[Node], leaves: list[Any], fields: Fields) -> None:
    """Gives each field that has an entry for each object the Boxes that it is to follow."""
    boxes = {schema.nodes[at].path: one for at, one in fields.items() if isinstance(one, Boxes)}
    for node in unmarked if boxes else ():
        if node.path[-1] == "labels" and is_plain_list(leaves[node.at]):
            fields[node.at] = PerObject(leaves[node.at])
    for at, field in fields.items() if boxes else ():
        is_per_object = isinstance(field, PerObject | Instances) or (
            isinstance(field, Keypoints) and field.array.ndim == 3
        )
        if not is_per_object or isinstance(field, Constant) or getattr(field, "owner", None):
            continue
        *holder, key = schema.nodes[at].path
        owner, *others = [
            one for path, one in boxes.items() if [*path[:-1]] == holder
        ] or boxes.values()
        tied: Any = copy.copy(field)
        if others:
            raise UnmarkedError(
                f"field [{key!r}] could go with any of {1 + len(others)} Boxes, and the transform "
                "may remove some: put each Boxes in a dict of its own, with what goes with it"
            )
        if len(tied.array) != len(owner.array):
            raise ValueError(
                f"there are {len(owner.array)} boxes, but field [{key!r}] has "
                f"{len(tied.array)} entries, so they cannot be removed together"
            )
        tied.owner, fields[at] = owner.owner, tied


def _shape_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, list) and not (value and isinstance(value[0], str)):
        return len(value), *(_shape_of(value[0]) if value else ())
    return tuple(getattr(value, "shape", ()))


def _decoded_size(source: Any) -> tuple[int, ...] | None:
    if _pillow.is_image(source):
        return source.height, source.width
    if isinstance(source, np.ndarray):
        return tuple(source.shape[:2])
    planes = source if _torch.is_tensor(source) else getattr(source, "planes", None)
    return None if planes is None else tuple(planes.shape[-2:])
