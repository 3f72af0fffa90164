"""Adding the facts about each file up into a report."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.batching.rows import Rows
from fastload.checking.report import Report
from fastload.errors import name_sample
from fastload.fields.spec import FieldSpec
from fastload.libraries.formats import format_named, format_of
from fastload.native.survey import Survey
from fastload.sources.coco.source import Coco
from fastload.sources.files import Files
from fastload.sources.source import sources_in


class Findings:
    def __init__(self) -> None:
        self.report = Report()
        self.labels: collections.Counter[Any] = collections.Counter()
        self._sizes: collections.Counter[str] = collections.Counter()
        self._mask_values: collections.Counter[int] = collections.Counter()
        self._by_content: dict[bytes, list[str]] = collections.defaultdict(list)
        # Each channel's count, sum and sum of squares, by the photos' channels and dtype.
        self._totals: dict[tuple[int, str], NDArray[np.float64]] = {}

    def add_error(self, error: Any, is_mask: bool = False) -> None:
        entries = self.report.bad_masks if is_mask else self.report.unreadable
        entries.append({"index": error.index, "path": error.path, "error": str(error)})

    def add_rows(self, rows: Rows) -> None:
        roles = {row: failure.role for row, failure in rows.failures.items()}
        for row, error in rows.take_errors().items():
            self.add_error(error, roles[row] != "photo")
        for row, index in enumerate(rows.indices):
            load, _ = rows.origin(row)
            for field, spec in enumerate(load.specs(row) if row not in roles else ()):
                if spec.role == "photo":
                    self._add_photo(
                        load.native.survey(row, field), spec, index, load.path(row, field)
                    )
                elif spec.role == "mask":
                    self._add_mask(load.native.take(row, field)[0].ravel())

    def _add_photo(self, survey: Survey, spec: FieldSpec, index: int, path: str | None) -> None:
        name = path or name_sample(index)
        _, height, width, _ = survey.stored
        is_turned = survey.orientation > 4 and spec.orientation != "stored"
        self._sizes[f"{height}x{width}" if is_turned else f"{width}x{height}"] += 1
        if survey.content:
            self._by_content[survey.content].append(name)
        if survey.totals:
            kind = survey.loaded[0], survey.loaded[3]
            self._totals[kind] = np.add(self._totals.get(kind, 0), survey.totals)
        if path and (named := format_named(path)) and named != (found := format_of(survey.head)):
            self.report.wrong_extensions[path] = found.name if found else "another format"
        self._add_tolerated(name, survey, spec)

    def _add_tolerated(self, name: str, survey: Survey, spec: FieldSpec) -> None:
        report, (bands, *_, dtype) = self.report, survey.stored
        loses_bands = survey.meaning == "bands" and bands > survey.loaded[0]
        if survey.orientation != 1:
            report.orientations[name] = survey.orientation
        if survey.warning:
            report.corrupt[name] = survey.warning
        if dtype != survey.loaded[3] or loses_bands:
            bits = int(survey.white).bit_length() or 8 * np.dtype(dtype).itemsize
            report.deep[name] = f"{bits}-bit {dtype}" + f", {bands} bands" * loses_bands
        elif survey.dropped_bits:
            report.deep[name] = f"{8 + survey.dropped_bits}-bit"
        if survey.loses_transparency and spec.background is None:
            report.transparent.append(name)
        if survey.pages > 1 and (spec.mode != "unchanged" or survey.meaning != "bands"):
            report.many_pages[name] = survey.pages

    def _add_mask(self, labels: Any) -> None:
        # Masks are mostly long runs, and there are few of those to sort.
        ends = np.append(np.flatnonzero(labels[1:] != labels[:-1]), len(labels) - 1)
        values, which = np.unique(labels[ends], return_inverse=True)
        counts = np.bincount(which, np.diff(ends, prepend=-1)).astype(np.int64)
        self._mask_values.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    def finish(self, dataset: Any) -> Report:
        report = self.report
        names = {label: name for name, label in getattr(dataset, "class_to_idx", {}).items()}
        report.classes = dict.fromkeys(names.values(), 0)
        for label, count in self.labels.items():
            name = dataset.classes[label] if isinstance(dataset, Coco) else names.get(label, label)
            report.classes[name] = report.classes.get(name, 0) + count
        for source in sources_in(dataset, Files | Coco):
            for heading, entries in source.left_out.items():
                report.left_out.setdefault(heading, []).extend(entries)
            report.remarks += source.remarks if isinstance(source, Coco) else ()
        report.sizes = dict(self._sizes)
        report.mask_values = dict(sorted(self._mask_values.items()))
        report.duplicates = [group for group in self._by_content.values() if len(group) > 1]
        report.unreadable.sort(key=lambda entry: entry["index"])
        if self._totals:
            (_, dtype), totals = max(self._totals.items(), key=lambda entry: entry[1][0, 0])
            white = (
                np.iinfo(dtype).max if "int" in dtype and dtype not in ("int32", "int64") else 1
            )  # as for Normalize
            mean, square = totals.T[1:] / totals.T[0].clip(1)
            report.mean = (mean / white).tolist()
            report.std = (np.sqrt((square - mean**2).clip(0)) / white).tolist()
        return report
