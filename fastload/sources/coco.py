"""Photos with annotations in COCO's format."""

from __future__ import annotations

import collections
import copy
import json
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastload.fields import Image, Orientation, checked_orientation
from fastload.objects import Boxes, Constant, FrameSize, Instances, Keypoints, PerObject, Target
from fastload.sources.files import positions_of

if TYPE_CHECKING:
    from typing_extensions import Self


class Coco:
    """Batches are `(images, targets)`, as torchvision's detection models take them.

    A target has "boxes" (xyxy), "labels" (category ids), "area", "iscrowd", "image_id" and "size"
    (the photo's height and width after the transform). It also has "keypoints" if the file does,
    and "masks" if asked for. Crowds and empty boxes are left out. A photo may have no objects.

    Args:
        root: The folder of the photos.
        annotations: The JSON file.
        masks: Whether to give a mask for each object. This needs pycocotools.
        with_paths: Whether a batch ends with the list of its files' paths.
        orientation: As for `Files`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        annotations: str | os.PathLike[str],
        *,
        masks: bool = False,
        with_paths: bool = False,
        orientation: Orientation = "auto",
    ) -> None:
        self.root = os.path.abspath(os.path.expanduser(root))
        self._masks, self._with_paths = masks, with_paths
        self._orientation = checked_orientation(orientation)
        if masks:
            _mask_tools()
        try:
            with open(os.path.expanduser(annotations), "rb") as file:
                self._read(json.load(file))
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{annotations} is not in COCO's format: {cause}") from None

    def _read(self, data: dict[str, Any]) -> None:
        categories = sorted(data.get("categories", []), key=lambda category: category["id"])
        self.classes = [category["name"] for category in categories]
        self.class_to_idx = {category["name"]: category["id"] for category in categories}
        point_names = filter(None, (category.get("keypoints") for category in categories))
        self._flip_pairs = _flip_pairs(next(point_names, []))
        annotations = data.get("annotations", [])
        self._points = max((len(one.get("keypoints") or ()) for one in annotations), default=0) // 3
        objects = collections.defaultdict(list)
        for one in annotations:
            if not one.get("iscrowd"):
                objects[str(one["image_id"])].append(one)
        self._photos = [
            self._photo(photo, objects.pop(str(photo["id"]), [])) for photo in data["images"]
        ]
        if objects:
            raise ValueError(f"it annotates the image {min(objects)}, which it does not list")

    def _photo(self, photo: dict[str, Any], objects: list[dict[str, Any]]) -> dict[str, Any]:
        """Only what is needed is kept: parsed JSON is many times larger."""
        size = int(photo["height"]), int(photo["width"])
        boxes = np.array([one["bbox"] for one in objects], np.float64).reshape(len(objects), 4)
        if not np.isfinite(boxes).all():
            raise ValueError(f"a bbox of the image {photo['id']} has a value that is not a number")
        boxes[:, 2:] += boxes[:, :2]
        boxes = boxes.clip(0, size[::-1] * 2)
        is_real = (boxes[:, 2:] > boxes[:, :2]).all(1)
        objects, boxes = [objects[at] for at in np.flatnonzero(is_real)], boxes[is_real]
        areas = [one.get("area", float(one["bbox"][2]) * float(one["bbox"][3])) for one in objects]
        points = [one.get("keypoints") or [0, 0, 0] * self._points for one in objects]
        return {
            "name": photo["file_name"],
            "id": photo["id"],
            "size": size,
            "boxes": boxes,
            "labels": np.array([one["category_id"] for one in objects], np.int64),
            "area": np.array(areas, np.float32),
            "keypoints": np.array(points, np.float32).reshape(len(objects), self._points, 3),
            "shapes": [one["segmentation"] for one in objects] if self._masks else None,
        }

    def __len__(self) -> int:
        return len(self._photos)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        photo = self._photos[index]
        path, size = os.path.join(self.root, photo["name"]), photo["size"]
        target = Target(
            boxes=Boxes(photo["boxes"], "xyxy", canvas_size=size),
            labels=PerObject(photo["labels"]),
            area=PerObject(photo["area"]),
            iscrowd=PerObject(np.zeros_like(photo["labels"])),
            image_id=Constant(photo["id"]),
            size=FrameSize(),
        )
        if self._points:
            target["keypoints"] = Keypoints(photo["keypoints"], self._flip_pairs, canvas_size=size)
        if self._masks:
            target["masks"] = Instances(_draw(photo["shapes"], *size))
        image = Image(path, orientation=self._orientation)
        return (image, target, path) if self._with_paths else (image, target)

    def subset(self, indices: Iterable[Any]) -> Self:
        part = copy.copy(self)
        part._photos = [self._photos[position] for position in positions_of(indices, len(self))]
        return part


def _flip_pairs(names: list[str]) -> list[tuple[int, int]]:
    names = [name.lower() for name in names]
    partners = (name.replace("left", "right") for name in names)
    return [
        (at, names.index(other))
        for at, other in enumerate(partners)
        if other != names[at] and other in names
    ]


def _mask_tools() -> Any:
    try:
        from pycocotools import mask
    except ImportError:
        raise ImportError("masks=True needs pycocotools: pip install pycocotools") from None
    return mask


def _draw(shapes: list[Any], height: int, width: int) -> NDArray[np.uint8]:
    tools = _mask_tools()

    def encoded(shape: Any) -> Any:
        if isinstance(shape, dict):
            is_compressed = not isinstance(shape["counts"], list)
            return shape if is_compressed else tools.frPyObjects(shape, height, width)
        polygons = [polygon for polygon in shape if len(polygon) >= 6] or [[0] * 6]
        return tools.merge(tools.frPyObjects(polygons, height, width))

    if not shapes:
        return np.zeros((0, height, width), np.uint8)
    masks: NDArray[np.uint8] = tools.decode(list(map(encoded, shapes)))
    return masks.transpose(2, 0, 1)
