"""A step that runs an Albumentations transform on all the fields of a sample."""

from __future__ import annotations

import copy
import importlib
import random
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.fields.objects import numbered_boxes, numbered_points, with_boxes, with_points
from fastload.libraries import _torch
from fastload.native.op import Op, Planes, Stage
from fastload.transforms import albumentations_rules as rules
from fastload.transforms.foreign import outside_value
from fastload.transforms.python import channels_last
from fastload.transforms.transform import Transform
from fastload.usercode.current import rng

_TARGETS = {"photo": "image", "mask": "mask", "map": "mask", "instances": "masks"}
# Three keypoints whose winding shows a reflection, in Albumentations' inner format.
_TRIANGLE = np.pad(np.array([[1, 1], [5, 1], [1, 5]], np.float32), ((0, 0), (0, 5)))
_TRIANGLE_KEY = "fastload_triangle"


class _Plans(threading.local):
    """An Albumentations transform keeps its generator and last draw, so each thread has copies."""

    def __init__(self) -> None:
        self.by_layout: dict[Hashable, list[_Call]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Plans, ()


@dataclass(frozen=True)
class Albumentations(Transform):
    """Runs an Albumentations transform on the photo, with its masks, maps, boxes and keypoints."""

    transform: Any

    def _describe(self) -> Op:
        if not hasattr(self.transform, "set_random_seed"):
            raise TypeError(f"expected a transform of Albumentations 2, not {self.transform!r:.80}")
        vars(self)["_plans"] = _Plans()
        moves = rules.moves(self.transform)
        return Op(
            "python",
            call=self._run,
            may_move=moves,
            takes_objects=moves or rules.params_for(self.transform, "bboxes") is not None,
            refusals=tuple(rules.refusals(self.transform)),
            why_python="Albumentations is Python",
        )

    def _run(self, stage: Stage, output: str) -> Stage:
        calls, generator = self._calls_for(stage), rng()
        seed = int(generator.integers(2**62))
        if len(calls) == 1:
            calls[0].compose.set_random_state(generator, random.Random(seed))
        else:  # noise takes more draws for more channels, which must not shift a later step's
            for call in calls:
                for number, step in enumerate(rules.walk(call.compose)):
                    step.set_random_seed(seed + number)
        values = list(stage.values)
        for call in reversed(calls):  # the first has the last word on a field that several get
            results = call(stage)
            for key, at in call.fields.items():
                values[at] = _from_albumentations(results[key], stage.roles[at], stage.values[at])
        return _with_objects(stage._replace(values=values), results)

    def _calls_for(self, stage: Stage) -> list[_Call]:
        kinds = _kinds_of_photo(stage)
        layout = (*stage.roles, *kinds, repr(stage.fills), bool(stage.boxes), bool(stage.keypoints))
        plans: dict[Hashable, list[_Call]] = vars(self)["_plans"].by_layout
        if layout not in plans:
            plans[layout] = _plan(self.transform, stage, kinds)
        return plans[layout]


class _Call:
    """A copy of the transform that is set up for some of a sample's fields."""

    def __init__(self, transform: Any, stage: Stage, places: list[int], fills: list[Any]) -> None:
        self.fields: dict[str, int] = {}  # the place in the stage of each keyword
        further = {}
        for at in places:
            key = target = _TARGETS[stage.roles[at]]
            is_decoy = stage.roles[at] == "map" and "instances" in stage.roles
            if key in self.fields or is_decoy:  # a draw that looks at masks looks at these keys
                key = f"fastload_{at}"
                further[key] = target
            self.fields[key] = at
        own = copy.deepcopy(transform)
        for step, fill in zip(filter(rules.shows_fill, rules.walk(own)), fills, strict=False):
            step.fill_mask = fill
        self._paints_only_bytes = all(map(rules.paints_only_bytes, rules.walk(own)))
        self.compose, self._is_wrapped = _composed(own, stage, further)

    def __call__(self, stage: Stage) -> dict[str, Any]:
        data = {key: self._pixels(stage, at) for key, at in self.fields.items()}
        if "image" not in data:
            data["image"] = np.zeros((*stage.values[0].shape[1:], 3), np.uint8)
        if stage.boxes:
            data["bboxes"] = numbered_boxes(stage.boxes)
        if stage.keypoints:
            data["keypoints"] = numbered_points(stage.keypoints)
            data[_TRIANGLE_KEY] = _TRIANGLE.copy()
        results: dict[str, Any] = self.compose(force_apply=self._is_wrapped, **data)
        return results

    def _pixels(self, stage: Stage, at: int) -> Any:
        planes, role = stage.values[at], stage.roles[at]
        if role == "instances":
            return planes
        if planes.dtype == np.int64:  # which OpenCV lacks. It warps uint8 and int32 differently.
            is_narrow = self._paints_only_bytes and stage.is_widened(at)
            planes = planes.astype(np.uint8 if is_narrow else np.int32)
        return planes[0] if role != "photo" and planes.shape[0] == 1 else channels_last(planes)


def _kinds_of_photo(stage: Stage) -> list[int]:
    """For each photo, the first one that has its shape and dtype."""
    fields = zip(stage.values, stage.roles, strict=True)
    kinds = [(one.shape, one.dtype) for one, role in fields if role == "photo"]
    return [kinds.index(kind) for kind in kinds]


def _plan(transform: Any, stage: Stage, kinds: Sequence[int]) -> list[_Call]:
    """One call, unless the photos are of several kinds or the masks need several fills."""
    steps = list(rules.walk(transform))
    if any(rules.is_a(step, "SelectiveChannelTransform") for step in steps):
        kinds = range(len(kinds))  # it passes over further images
    photos: dict[int, list[int]] = {}
    places = [at for at, role in enumerate(stage.roles) if role == "photo"]
    for at, kind in zip(places, kinds, strict=True):
        photos.setdefault(kind, []).append(at)
    masks: dict[str, tuple[list[int], list[Any]]] = {}
    for role in ("mask", "instances", "map"):
        for at in (at for at, one in enumerate(stage.roles) if one == role):
            # 0 is the default of fill_mask, so it does not show that the user chose a label.
            fills = [
                outside_value(step, step.fill_mask or None, role, stage.fills[at])
                for step in filter(rules.shows_fill, steps)
            ]
            alike = repr([np.asarray(one, float).tolist() for one in fills])
            masks.setdefault(alike, ([], fills))[0].append(at)
    if len(masks) > 1 and (reader := next(filter(rules.reads_mask, steps), None)):
        raise ValueError(
            f"{type(reader).__name__} draws from the mask, so it cannot keep masks and maps with "
            "different fills in line: give them one fill, or pad them in a step of its own"
        )
    first_photos, *other_photos = photos.values() or [[]]
    (first_masks, fills), *other_masks = masks.values() or [([], [])]
    return [
        _Call(transform, stage, first_photos + first_masks, fills),
        *(_Call(transform, stage, some + first_masks, fills) for some in other_photos),
        *(_Call(transform, stage, first_photos[:1] + some, own) for some, own in other_masks),
    ]


def _composed(own: Any, stage: Stage, further: dict[str, str]) -> tuple[Any, bool]:
    """A Compose for these targets, and whether it is round the transform and not in its place."""
    library = importlib.import_module("albumentations")
    box_params = point_params = None
    if stage.boxes:
        box_params = copy.copy(rules.params_for(own, "bboxes")) or library.BboxParams("coco")
        box_params.format, box_params.label_fields = "pascal_voc", None
    if stage.keypoints:
        point_params = library.KeypointParams("xy", remove_invisible=False)
    hides_points = getattr(rules.params_for(own, "keypoints"), "remove_invisible", True)
    is_wrapped = type(own) is not library.Compose
    steps = [own] if is_wrapped else list(own.transforms)
    if (box_params or point_params) and not rules.moves(own):
        steps.append(library.NoOp(p=0))  # or it warns that no step takes them
    p = 1 if is_wrapped else own.p
    compose = library.Compose(steps, box_params, point_params, further, p, is_check_shapes=False)
    if point_params:
        _follow_points(compose, hides_points)
    return compose, is_wrapped


def _follow_points(compose: Any, hides_points: bool) -> None:
    """Points that leave the frame are marked and go on moving, where they would be removed."""
    for_steps = copy.deepcopy(compose.processors["keypoints"])
    for_steps.params.remove_invisible = hides_points  # which is how a dropout knows
    compose.processors["keypoints"].filter = _marked_if_outside
    for step in rules.walk(compose):
        if hasattr(step, "set_processors"):
            step.set_processors({**compose.processors, "keypoints": for_steps})
        if rules.may_reflect(step):
            step.add_targets({_TRIANGLE_KEY: "keypoints"})


def _marked_if_outside(points: NDArray[Any], shape: dict[str, int]) -> NDArray[Any]:
    if not len(points):
        return points
    x, y, marked = points[:, 0], points[:, 1], points.copy()
    marked[:, -2] *= (x >= 0) & (x < shape["width"]) & (y >= 0) & (y < shape["height"])
    return marked


def _from_albumentations(value: Any, role: str, given: NDArray[Any]) -> Any:
    if role == "instances":
        return Planes(value)
    # ToTensorV2 leaves a mask's channels last, unless told otherwise.
    is_last = role != "photo" and _torch.is_tensor(value) and value.shape[2:] == given.shape[:1]
    return Planes(value.permute(2, 0, 1)) if is_last else value


def _with_objects(stage: Stage, results: dict[str, Any]) -> Stage:
    if not (stage.boxes or stage.keypoints):
        return stage
    image = results["image"]
    size = image.shape[-2:] if _torch.is_tensor(image) else image.shape[:2]
    if stage.boxes:
        boxes = _checked(results["bboxes"], 5, "boxes")
        stage = stage._replace(boxes=with_boxes(stage.boxes, boxes, size))
    if stage.keypoints:
        points = _checked(results["keypoints"], 4, "keypoints")
        reflects = _is_reflected(results[_TRIANGLE_KEY])
        stage = stage._replace(keypoints=with_points(stage.keypoints, points, size, reflects))
    return stage


def _checked(numbered: Any, columns: int, role: str) -> NDArray[Any]:
    """A transform of the user's own may do anything to them."""
    array = np.asarray(numbered)
    if len(array) and array.shape[1:] != (columns,):
        raise ValueError(
            f"an Albumentations transform must keep the further columns of the {role}, which say "
            "whose they are"
        )
    if len(array) and len(set(array[:, -1].tolist())) < len(array):
        raise ValueError(
            f"an Albumentations transform multiplied the {role}, so they cannot be kept in step "
            "with the other fields: call it in the dataset"
        )
    return array


def _is_reflected(triangle: Any) -> bool:
    if len(triangle) != 3:
        raise ValueError(
            "an Albumentations transform of your own adds or removes keypoints, so it is not known "
            "whether it mirrors them: have apply_to_keypoints return every point"
        )
    (ax, ay), (bx, by), (cx, cy) = np.asarray(triangle)[:, :2].tolist()
    return bool((bx - ax) * (cy - ay) < (by - ay) * (cx - ax))
