"""Photos with annotations in COCO's format."""

from __future__ import annotations

import collections
import contextlib
import copy
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastload.fields.image import Image
from fastload.fields.objects import (
    Boxes,
    Constant,
    FrameSize,
    Instances,
    KeypointsByCategory,
    PerObject,
    Target,
)
from fastload.fields.spec import Background, Mode, Orientation, photo_spec
from fastload.sources.coco.annotations import Kind
from fastload.sources.coco.categories import classes_of
from fastload.sources.coco.file import CocoFile, Rows, remark
from fastload.sources.coco.flips import FlipPairs, mirror_orders
from fastload.sources.coco.outlines import Size, mask_tools
from fastload.sources.coco.photos import Paths, Photo, frame_of
from fastload.sources.coco.values import cause_of
from fastload.sources.files import positions_of

if TYPE_CHECKING:
    from typing_extensions import Self


class Coco:
    """Batches are `(images, targets)`, as torchvision's detection models take them.

    A target has "boxes" (xyxy), "labels" (category ids), "area", "iscrowd", "image_id" and "size"
    (the photo's height and width after the transform). It also has "keypoints" if the file does,
    and "masks" if asked for. A photo may have no objects. `classes[label]` is a label's name.

    Args:
        root: The folder of the photos.
        annotations: The JSON file.
        crowds: "drop" or "keep". By default they are dropped, unless every object is one, which
            is an error.
        flip_pairs: The indices of keypoints that change places in a mirror image, as
            `[(1, 2), ...]`, or a dict of such lists by category id or name. By default, the points'
            names show them.
        masks: Whether to give a mask for each object. This needs pycocotools.
        with_paths: Whether a batch ends with the list of its files' paths.
        orientation: As for `Files`.
        mode: As for `Image`.
        background: As for `Image`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        annotations: str | os.PathLike[str],
        crowds: Literal["drop", "keep"] | None = None,
        flip_pairs: FlipPairs | None = None,
        *,
        masks: bool = False,
        with_paths: bool = False,
        orientation: Orientation = "auto",
        mode: Mode | None = None,
        background: Background | None = None,
    ) -> None:
        if crowds not in (None, "drop", "keep"):
            raise ValueError(f"crowds must be 'drop' or 'keep', not {crowds!r}")
        self.root = os.path.abspath(os.path.expanduser(root))
        self._masks, self._with_paths = masks, with_paths
        self._spec = photo_spec(orientation, mode, background)
        if masks:
            mask_tools()
        try:
            self._file = file = CocoFile(os.path.expanduser(annotations), masks, crowds == "keep")
        except (KeyError, ValueError) as error:
            raise ValueError(f"{annotations} is not in COCO's format: {cause_of(error)}") from None
        if crowds is None and Kind.CROWD in file.kinds and not file.is_kept.any():
            first = file.annotations.name(int(np.argmax(file.kinds == Kind.CROWD)))
            raise ValueError(
                f"every object in {annotations} is a crowd, such as {first}. CVAT sets 'iscrowd' "
                "for any mask drawn with a brush: pass crowds='keep' to load them, or crowds='drop'"
            )
        self.classes = classes_of(file.categories)
        self.class_to_idx: dict[str, int] = {}
        for label, (name, _) in file.categories.items():
            # Roboflow's unused category 0 often has the name of a real one.
            if label in file.used_labels or self.class_to_idx.get(name) not in file.used_labels:
                self.class_to_idx[name] = label
        self._mirror_orders = mirror_orders(file.categories, file.point_counts, flip_pairs)
        self._points = max(file.point_counts.values(), default=0)
        self._paths = Paths(self.root, (photo.name for photo in file.photos))
        self._ids_are_text = any(isinstance(photo.id, str) for photo in file.photos)
        self._positions = list(range(len(file.photos)))

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        file, position = self._file, self._positions[index]
        photo, rows = file.photos[position], file.rows_of(position)
        path = self._paths.find(photo.name)
        size = self._size(photo, rows)
        boxes, is_inside = _clipped(file.boxes.take(rows, 0), size)
        if not is_inside.all():
            self._frame(photo, rows)  # a wrong size could cut away all that the core checks it by
            boxes, rows = boxes[is_inside], rows[is_inside]
        labels = file.labels[rows]
        target = Target(
            boxes=Boxes(boxes, "xyxy", canvas_size=size),
            labels=PerObject(labels),
            area=PerObject(file.areas[rows]),
            iscrowd=PerObject(file.kinds[rows].astype(np.int64)),
            image_id=Constant(str(photo.id) if self._ids_are_text else photo.id),
            size=FrameSize(),
        )
        if self._points:
            points = file.annotations.padded_points(rows.tolist(), self._points)
            target["keypoints"] = KeypointsByCategory(points, labels, self._mirror_orders, size)
        if self._masks:
            target["masks"] = Instances(self._draw(rows, size))
        spec = self._spec
        image = Image(path, spec.mode, spec.background, orientation=spec.orientation)
        return (image, target, path) if self._with_paths else (image, target)

    def _size(self, photo: Photo, rows: Rows) -> Size:
        """Of the frame that its objects are in, which their RLEs must share."""
        annotations = self._file.annotations
        size = self._frame(photo, rows) if 0 in photo.size else photo.size
        for row in rows.tolist() if annotations.outlines.rles else ():
            if (rle := annotations.outlines.rles.get(row)) and rle.size != size:
                raise ValueError(
                    f"{annotations.name(row)}: the 'size' of its 'segmentation' is "
                    f"{list(rle.size)}, but {photo.name} has the height and width {list(size)}"
                )
        return size

    def _frame(self, photo: Photo, rows: Rows) -> Size:
        path = self._paths.find(photo.name)
        try:
            return frame_of(path, photo.size, self._file.boxes[rows], self._spec.orientation)
        except ValueError as error:
            raise ValueError(f"image {photo.id} ({path}): {error}") from None

    def _draw(self, rows: Rows, size: Size) -> NDArray[np.uint8]:
        annotations = self._file.annotations
        masks = np.empty((len(rows), *size[::-1]), np.uint8).swapaxes(1, 2)  # in RLE's order
        for mask, row in zip(masks, rows.tolist(), strict=True):
            try:
                mask[:] = annotations.outlines.draw(row, size)
            except ValueError as error:
                raise ValueError(f"{annotations.name(row)}: {error}") from None
        return masks

    def subset(self, indices: Iterable[Any]) -> Self:
        part = copy.copy(self)
        part._positions = [self._positions[at] for at in positions_of(indices, len(self))]
        return part

    @property
    def left_out(self) -> dict[str, list[str]]:
        """The annotations that no sample has, by cause."""
        file = self._file
        # One that is left out may belong to no photo at all.
        is_ours = np.isin(file.owners, self._positions) | (file.owners < 0)
        _, is_inside = _clipped(file.boxes, self._frames())
        causes = {
            "Crowds": is_ours & ~file.is_kept & (file.kinds == Kind.CROWD),
            "Empty boxes": is_ours & (file.kinds == Kind.EMPTY),
            "Boxes outside their photo": is_ours & file.is_kept & ~is_inside,
        }
        return {
            cause: [self._entry(row) for row in np.flatnonzero(is_so).tolist()]
            for cause, is_so in causes.items()
            if is_so.any()
        }

    def _entry(self, row: int) -> str:
        name, owner = self._file.annotations.name(row), self._file.owners[row]
        return name if owner < 0 else f"{name} ({self._file.photos[owner].name})"

    def _frames(self) -> NDArray[np.float64]:
        """The height and width for each row: endless outside this subset, or where unknown."""
        file = self._file
        sizes = np.full((len(file.photos) + 1, 2), np.inf)
        for position in self._positions:
            if len(rows := file.rows_of(position)):
                with contextlib.suppress(OSError, ValueError):  # reading the sample reports it
                    sizes[position] = self._size(file.photos[position], rows)
        return sizes[file.owners]

    @property
    def remarks(self) -> list[str]:
        """What was tolerated in the file, or may surprise."""
        return [*self._file.remarks_on_categories(), *self._file.remarks, *self._remarks()]

    def _remarks(self) -> Iterator[str]:
        file = self._file
        for fact, rows in file.annotations.tolerated.items():
            yield remark(fact, rows, "annotation", file.annotations.name)
        clipped, is_inside = _clipped(file.boxes, self._frames())
        if len(cut := np.flatnonzero(is_inside & (abs(clipped - file.boxes) > 1).any(1))):
            fact = "A box that reaches past its photo is cut to it"
            yield remark(fact, cut, "annotation", file.annotations.name)
        if file.is_kept.any() and file.boxes.max() <= 1:
            yield "Every box lies within the first pixel: COCO's are in pixels, not in shares."
        if unsized := [photo.name for photo in file.photos if 0 in photo.size]:
            yield remark("A missing size is read from the photo", unsized, "image")
        names = collections.Counter(photo.name for photo in file.photos)
        if moved := [
            name for name in names if self._paths.find(name) != os.path.join(self.root, name)
        ]:
            yield remark(
                "A URL or another machine's path is looked for under the root", moved, "image"
            )
        if repeated := [name for name, count in names.items() if count > 1]:
            yield remark("A photo with several ids is a sample for each", repeated, "photo")
        for order in self._mirror_orders.values():
            if isinstance(order, str):
                yield f"{order[0].upper()}{order[1:]}."


def _clipped(boxes: NDArray[np.float64], sizes: Any) -> tuple[Any, Any]:
    """The boxes cut to one height and width, or to one each, and which have anything left."""
    limits = np.asarray(sizes, np.float64).take((1, 0, 1, 0), -1)
    boxes = np.minimum(np.maximum(boxes, 0), limits)
    return boxes, (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
