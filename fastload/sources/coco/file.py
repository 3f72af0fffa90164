"""A whole COCO file: its images, annotations and categories, checked against each other."""

from __future__ import annotations

import collections
import difflib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.sources.coco.annotations import Annotations, Kind
from fastload.sources.coco.categories import Category, read_categories
from fastload.sources.coco.json_stream import sections
from fastload.sources.coco.photos import Photo, read_photos
from fastload.sources.coco.values import as_whole_number, bad_value

Rows = NDArray[np.intp]

_EXAMPLES = 5  # in a remark


class CocoFile:
    """Columns have a row for each annotation, in the file's order."""

    def __init__(self, path: str, masks: bool, keeps_crowds: bool) -> None:
        self.annotations = Annotations(masks, keeps_crowds)
        self.categories: dict[int, Category] = {}
        self.remarks: list[str] = []
        self.photos = self._read(path)
        self.kinds = np.asarray(self.annotations.kinds)
        self.labels = np.asarray(self.annotations.labels)
        self.areas = np.asarray(self.annotations.areas)
        self.boxes = np.asarray(self.annotations.corners).reshape(-1, 4)
        self.is_kept = self.kinds <= (Kind.CROWD if keeps_crowds else Kind.OBJECT)
        self.owners = self._owners()
        kept = np.flatnonzero(self.is_kept)
        self._kept_by_owner = kept[np.argsort(self.owners[kept], kind="stable")]
        counts = np.bincount(self.owners[kept], minlength=len(self.photos))
        self._starts = [0, *counts.cumsum().tolist()]
        self._label_the_only_class(len(kept))
        self.used_labels = set(np.unique(self.labels[kept]).tolist())
        self._name_unlisted_categories()
        self.point_counts = self._point_counts()

    def rows_of(self, position: int) -> Rows:
        """A photo's objects."""
        return self._kept_by_owner[self._starts[position] : self._starts[position + 1]]

    def _read(self, path: str) -> list[Photo]:
        photos: dict[int | str, Photo] = {}
        listed, near_misses, alike_keys = set(), [], []
        for key, records in sections(path):
            if key not in ("images", "annotations", "categories"):
                first = next(records, None) if isinstance(records, Iterator) else records
                if _holds_objects([first, records]):
                    near_misses.append(repr(key))
                elif _is_named_like_annotations(key, first):
                    alike_keys.append(repr(key))
            elif isinstance(records, Iterator):
                listed.add(key)
                if key == "images":
                    read_photos(records, photos)
                elif key == "categories":
                    read_categories(records, self.categories)
                else:
                    self.annotations.read(records)
            elif records is not None:
                raise bad_value(key, records, "a list")
        if "images" not in listed:
            raise KeyError("images")
        if not self.annotations.kinds:
            near_misses += [
                f"some inside image {photo.id}"
                for photo in photos.values()
                if photo.holds_annotations
            ]
            if "annotations" not in listed:  # an empty list says that there are none
                near_misses += alike_keys
            if near_misses:
                raise ValueError(f"it has no list of 'annotations', but it has {near_misses[0]}")
            self.remarks.append("The file has no annotations.")
        return list(photos.values())

    def _owners(self) -> Rows:
        """The position of each row's photo."""
        positions = {photo.id: at for at, photo in enumerate(self.photos)}
        image_ids = self.annotations.image_ids
        owners = np.fromiter((positions.get(id, -1) for id in image_ids), np.intp, len(image_ids))
        strays = np.flatnonzero(owners < 0).tolist()
        by_number = collections.defaultdict(list)  # 123 finds "000123", if no id is 123
        for at, photo in enumerate(self.photos if strays else ()):
            if (whole := as_whole_number(photo.id)) is not None:
                by_number[whole].append(at)
        for row in strays:
            whole = as_whole_number(image_ids[row])
            alike = [] if whole is None else by_number[whole]
            if len(alike) == 1:
                owners[row] = alike[0]
            elif self.is_kept[row]:
                ids = " or ".join(repr(self.photos[at].id) for at in alike)
                cause = f"its 'image_id' may be {ids}" if ids else "no image has that 'image_id'"
                raise ValueError(f"{self.annotations.name(row)}: {cause}")
        return owners

    def _label_the_only_class(self, objects: int) -> None:
        """VIA writes no 'category_id' for a project without classes."""
        if not (rows := self.annotations.without_category):
            return
        if len(rows) < objects or len(self.categories) > 1:
            raise ValueError(f"{self.annotations.name(rows[0])}: it lacks 'category_id'")
        self.categories = self.categories or {1: Category("object")}
        (label,) = self.categories
        self.labels[rows] = label
        self.remarks.append(f"No annotation has a 'category_id', so all have the label {label}.")

    def _name_unlisted_categories(self) -> None:
        if unlisted := sorted(self.used_labels - self.categories.keys()):
            self.categories.update({label: Category(str(label)) for label in unlisted})
            self.remarks.append(
                remark("An id that 'categories' does not list is its own name", unlisted, "id")
            )
        self.categories = dict(sorted(self.categories.items()))

    def _point_counts(self) -> dict[int, int]:
        """For each label whose objects have keypoints."""
        counts, most = np.diff(self.annotations.point_starts), {}
        for label in np.unique(self.labels[counts > 0]).tolist():
            rows = np.flatnonzero((self.labels == label) & (counts > 0))
            named = len(self.categories[label].keypoints)
            most[label] = max(named, int(counts[rows].max()))
            for row in rows[3 * counts[rows] == 2 * named]:
                if self.annotations.padded_points([row], named)[..., 2].max() > 2:
                    raise ValueError(
                        f"{self.annotations.name(row)}: its 'keypoints' must be triples of x, y "
                        f"and visibility, but it has two numbers for each of {named} names"
                    )
        if len(short := np.flatnonzero((counts > 0) & (counts < max(most.values(), default=0)))):
            self.annotations.tolerated["Short 'keypoints' are padded with zeros"].extend(short)
        return most

    def remarks_on_categories(self) -> Iterator[str]:
        if 0 in self.used_labels:
            yield (
                f"Objects have the category 0 ({self.categories[0].name}), which torchvision's "
                "detection models take for background."
            )
        names = collections.Counter(self.categories[label].name for label in self.used_labels)
        if shared := [name for name, count in names.items() if count > 1]:
            yield remark("Several categories in use have the same name", shared, "name")


def _holds_objects(value: Any) -> bool:
    """At any depth, since records may be grouped by photo."""
    if not isinstance(value, dict):
        return isinstance(value, list | Iterator) and any(map(_holds_objects, value))
    has_shape = any(isinstance(value.get(key), list | dict) for key in ("bbox", "segmentation"))
    return has_shape or "image_id" in value or any(map(_holds_objects, value.values()))


def _is_named_like_annotations(key: str, first: Any) -> bool:
    is_alike = key.lower().startswith("ann") or difflib.get_close_matches(
        key.lower(), ["annotations"], cutoff=0.75
    )
    # "annotator": "Ann" is no list of records, but an empty list may have been meant as one.
    return bool(is_alike) and isinstance(first, dict | list | None)


def remark(fact: str, cases: Sequence[Any] | Rows, noun: str, name: Any = str) -> str:
    """A sentence with the count of the cases, and the first few."""
    examples = ", ".join(map(name, cases[:_EXAMPLES])) + ", ..." * (len(cases) > _EXAMPLES)
    return f"{fact} ({len(cases):,} {noun}{'s' * (len(cases) > 1)}: {examples})."
