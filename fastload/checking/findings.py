"""Adding the facts about each file up into a report."""

from __future__ import annotations

import collections
import re
from typing import Any

import numpy as np

from fastload.checking.report import Report
from fastload.errors import name_sample
from fastload.images import Images

# How a format starts, and the extensions that it goes by.
_FORMATS = {
    "JPEG": (rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo"),
    "PNG": (rb"\x89PNG", "png apng"),
    "GIF": (rb"GIF8", "gif"),
    "WebP": (rb"RIFF....WEBP", "webp"),
    "BMP": (rb"BM", "bmp dib"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    "AVIF": (rb"....ftypavi[fs]", "avif"),
}
_START = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, (start, _) in _FORMATS.items()),
    re.DOTALL,
)
_FORMAT_OF = {suffix: name for name, (_, usual) in _FORMATS.items() for suffix in usual.split()}


class Findings:
    def __init__(self) -> None:
        self.report = Report()
        self.labels: collections.Counter[Any] = collections.Counter()
        self._sizes: collections.Counter[str] = collections.Counter()
        self._mask_values: collections.Counter[int] = collections.Counter()
        self._by_content: dict[bytes, list[str]] = collections.defaultdict(list)
        self._pixels, self._totals = 0, [0] * 6

    def add_error(self, error: Any, is_mask: bool = False) -> None:
        entries = self.report.bad_masks if is_mask else self.report.unreadable
        entries.append({"index": error.index, "path": error.path, "error": str(error)})

    def add_images(self, images: Images) -> None:
        failed = set()
        for sample, field, error in images.failures():
            self.add_error(error, images.routes[sample].specs[field].role != "photo")
            failed.add(sample)
        for sample, route in enumerate(images.routes):
            for field, spec in enumerate(route.specs if sample not in failed else ()):
                if spec.role == "photo":
                    self._add_photo(images, sample, field)
                elif spec.role == "mask":
                    self._add_mask(images.native.take(sample, field)[0].ravel())

    def _add_photo(self, images: Images, sample: int, field: int) -> None:
        width, height, tag, content, head, totals = images.native.survey(sample, field)
        path = images.path(sample, field)
        name = path or name_sample(images.indices[sample])
        is_turned = tag > 4 and images.routes[sample].specs[field].orientation != "stored"
        self._sizes[f"{height}x{width}" if is_turned else f"{width}x{height}"] += 1
        if tag != 1:
            self.report.orientations[name] = tag
        if content:
            self._by_content[content].append(name)
        if totals:
            self._pixels += width * height
            self._totals = [a + b for a, b in zip(self._totals, totals, strict=True)]
        found = match.lastgroup if (match := _START.match(head)) else None
        if path and _FORMAT_OF.get(path.rpartition(".")[2].lower(), found) != found:
            self.report.wrong_extensions[path] = found or "another format"

    def _add_mask(self, labels: Any) -> None:
        # Masks are mostly long runs, and there are few of those to sort.
        ends = np.append(np.flatnonzero(labels[1:] != labels[:-1]), len(labels) - 1)
        values, which = np.unique(labels[ends], return_inverse=True)
        counts = np.bincount(which, np.diff(ends, prepend=-1)).astype(np.int64)
        self._mask_values.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    def finish(self, class_to_idx: dict[str, int]) -> Report:
        report = self.report
        names = {label: name for name, label in class_to_idx.items()}
        report.classes = dict.fromkeys(names.values(), 0)
        report.classes.update({names.get(label, label): n for label, n in self.labels.items()})
        report.sizes = dict(self._sizes)
        report.mask_values = dict(sorted(self._mask_values.items()))
        report.duplicates = [group for group in self._by_content.values() if len(group) > 1]
        report.unreadable.sort(key=lambda entry: entry["index"])
        if self._pixels:
            mean, square = np.reshape(np.array(self._totals, float), (2, 3)) / self._pixels
            report.mean = (mean / 255).tolist()
            report.std = (np.sqrt((square - mean**2).clip(0)) / 255).tolist()
        return report
