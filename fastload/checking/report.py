"""What `check` found."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_SHOWN = 10  # entries of a list in the text; `as_dict` has them all


@dataclass
class Report:
    """`print` it for a summary. Files are named by their path, or else by their sample.

    Args:
        unreadable: Each has `index`, `path` and `error`, as do `bad_masks`.
        bad_masks: Masks that are missing, unreadable or do not fit their photo.
        changes_itself: How the dataset differed when it was read again with the same seed.
        corrupt: From each JPEG that loads although it is damaged to libjpeg's first warning.
        deep: From each photo that loses bits or bands as it loads to what it holds.
        transparent: Photos whose transparency is dropped.
        many_pages: From each photo whose first page or frame alone is loaded to their number.
        left_out: From a reason to the files or objects that the source leaves out for it.
        remarks: What else a user of the source should know.
        wrong_extensions: From each path to the format that it holds.
        orientations: From each path that has an EXIF tag other than 1 to that tag.
        duplicates: Groups of photos with the same bytes.
        classes: Samples by label.
        mask_values: Pixels by label.
        sizes: Photos by their upright "<width>x<height>".
        mean: Of each channel, as is `std`, over the photos that load with the most usual channels
            and dtype. Integers are scaled, as by `Normalize`.
    """

    samples: int = 0
    unreadable: list[dict[str, Any]] = field(default_factory=list)
    bad_masks: list[dict[str, Any]] = field(default_factory=list)
    changes_itself: list[str] = field(default_factory=list)
    corrupt: dict[str, str] = field(default_factory=dict)
    deep: dict[str, str] = field(default_factory=dict)
    transparent: list[str] = field(default_factory=list)
    many_pages: dict[str, int] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    wrong_extensions: dict[str, str] = field(default_factory=dict)
    orientations: dict[str, int] = field(default_factory=dict)
    duplicates: list[list[str]] = field(default_factory=list)
    classes: dict[Any, int] = field(default_factory=dict)
    mask_values: dict[int, int] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    mean: list[float] = field(default_factory=list)
    std: list[float] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether a loader would get through it. The other findings do not count."""
        return not (self.unreadable or self.bad_masks or self.changes_itself)

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **dataclasses.asdict(self)}

    def __str__(self) -> str:
        return "\n".join(map(_printable, self._lines()))

    __repr__ = __str__

    def _lines(self) -> Iterator[str]:
        yield f"{self.samples:,} samples"
        if self.mean:
            for name, values in (("mean", self.mean), ("std", self.std)):
                yield f"{name}: " + ", ".join(f"{value:.4f}" for value in values)
        tolerated = {
            "Corrupt, but loaded": _pairs(self.corrupt),
            "Reduced to 8 bits or fewer bands (see mode=)": _pairs(self.deep),
            "Transparent, with alpha dropped (see background=)": self.transparent,
            "Many pages or frames, of which the first is loaded": _pairs(self.many_pages),
        }
        for title, entries in {
            "Sizes": _counts(self.sizes),
            "Classes": _counts(self.classes),
            "Mask values, in pixels": _counts(self.mask_values),
            "Orientation tags": _pairs(self.orientations),
            "Wrong extensions": [f"{a} is {b}" for a, b in self.wrong_extensions.items()],
            "Duplicates": [" = ".join(group) for group in self.duplicates],
            **{f"Left out: {reason}": some for reason, some in self.left_out.items()},
            **tolerated,
            "Remarks": self.remarks,
            "Unreadable": [entry["error"] for entry in self.unreadable],
            "Missing or mismatched masks": [entry["error"] for entry in self.bad_masks],
            "The dataset changes itself": self.changes_itself,
        }.items():
            yield from _section(title, entries)
        faults = len(self.unreadable) + len(self.bad_masks) + len(self.changes_itself)
        for title, lists in (("Tolerated", tolerated), ("Left out", self.left_out)):
            if count := sum(map(len, lists.values())):
                yield f"{title}: {count:,}"
        yield f"Faults: {faults or 'none'}"


def _pairs(entries: Mapping[str, Any]) -> list[str]:
    return [f"{name}: {value}" for name, value in entries.items()]


def _counts(counts: Mapping[Any, int]) -> list[str]:
    return [f"{name}: {counts[name]:,}" for name in sorted(counts, key=lambda one: -counts[one])]


def _section(title: str, entries: Sequence[str]) -> Iterator[str]:
    if entries:
        yield f"{title} ({len(entries):,})"
        yield from (f"  {entry}" for entry in entries[:_SHOWN])
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN:,} more"


def _printable(line: str) -> str:
    """A file's name may hold control characters, or bytes that are not text."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in line)
