"""Transforms for samples with boxes."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastload.fields.objects import BOX_FORMATS
from fastload.native.op import IDENTITY, Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.arguments import Fill
from fastload.transforms.transform import Transform

_OVERLAPS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


@dataclass(frozen=True)
class RandomIoUCrop(Transform):
    """SSD's crop, which overlaps some box by an amount from `sampler_options`; 1 means no crop.

    Boxes whose centres it leaves out become empty, for `SanitizeBoundingBoxes` to remove.
    """

    min_scale: float = 0.3
    max_scale: float = 1.0
    min_aspect_ratio: float = 0.5
    max_aspect_ratio: float = 2.0
    sampler_options: Sequence[float] | None = None
    trials: int = 40

    def _describe(self) -> Op:
        overlaps = read.numbers("sampler_options", self.sampler_options or _OVERLAPS)
        args = (
            *read.interval("the scale", (self.min_scale, self.max_scale), 0, 1),
            *read.interval("the aspect ratio", (self.min_aspect_ratio, self.max_aspect_ratio), 0),
            read.number("trials", self.trials, 1, 10_000),
            *(max(overlap, 0) for overlap in overlaps),
        )
        return Op("iou_crop", args)


@dataclass(frozen=True)
class RandomZoomOut(Transform):
    """With probability `p`, puts the image somewhere on a canvas `side_range` times its size."""

    fill: Fill = 0
    side_range: Sequence[float] = (1.0, 4.0)
    p: float = 0.5

    def _describe(self) -> Op:
        sides = read.interval("side_range", self.side_range, low=1)
        zoom = Op("zoom_out", sides, fill=read.fill_of(self.fill))
        return maybe(read.probability(self.p), zoom)


@dataclass(frozen=True)
class ClampBoundingBoxes(Transform):
    """Cuts boxes to the frame, as crops, pads and warps do by themselves."""

    clamping_mode: str | None = "auto"

    def _describe(self) -> Op:
        return IDENTITY if self.clamping_mode is None else Op("clamp_boxes")


@dataclass(frozen=True)
class ConvertBoundingBoxFormat(Transform):
    """Makes boxes come out as "xyxy", "xywh" or "cxcywh", whatever format they went in."""

    format: str | enum.Enum

    def _describe(self) -> Op:
        name = str(getattr(self.format, "value", self.format)).lower()
        return Op("box_format", (1 + read.choice("format", name, BOX_FORMATS),))


@dataclass(frozen=True)
class SanitizeBoundingBoxes(Transform):
    """Removes boxes that are too small or not within the frame.

    Their labels, instance masks, keypoints and `PerObject` values go with them.
    """

    min_size: float = 1.0
    min_area: float = 1.0
    labels_getter: Any = "default"

    def _describe(self) -> Op:
        if self.labels_getter not in ("default", None):
            raise ValueError("in place of labels_getter, wrap per-box values in fl.PerObject")
        size = read.number("min_size", self.min_size, low=1)
        area = read.number("min_area", self.min_area, low=1)
        return Op("tidy_boxes", (size, area))
