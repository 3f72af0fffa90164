"""Cropping and padding."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from fastload.native.op import Op
from fastload.transforms import arguments as read
from fastload.transforms.arguments import Fill, Interpolation, Size
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class CenterCrop(Transform):
    """Keeps the middle `(height, width)`. A smaller image is padded with zeros."""

    size: Size

    def _describe(self) -> Op:
        return Op("center_crop", read.height_and_width(self.size), fill=read.fill_of(0))


@dataclass(frozen=True)
class RandomCrop(Transform):
    """Pads as `Pad` does, then keeps a random `(height, width)`.

    A smaller image is an error, unless `pad_if_needed`.
    """

    size: Size
    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    def _describe(self) -> Op:
        args = (
            *read.height_and_width(self.size),
            *read.margins(0 if self.padding is None else self.padding),
            bool(self.pad_if_needed),
            read.border(self.padding_mode),
        )
        return Op("random_crop", args, fill=read.fill_of(self.fill))


@dataclass(frozen=True)
class RandomResizedCrop(Transform):
    """Crops a share of the area drawn from `scale`, at an aspect from `ratio`, and resizes it."""

    size: Size
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    antialias: bool | None = True

    def _describe(self) -> Op:
        args = (
            *read.height_and_width(self.size),
            read.filter_of(self.interpolation),
            *read.interval("scale", self.scale, low=0),
            *read.interval("ratio", self.ratio, low=sys.float_info.min),
        )
        return Op("random_resized_crop", args)


@dataclass(frozen=True)
class Pad(Transform):
    """Adds a margin: one for all sides, `(sides, top and bottom)` or `(left, top, right, bottom)`.

    `padding_mode` is "constant" (the `fill`), "edge", "reflect" or "symmetric".
    """

    padding: Size
    fill: Fill = 0
    padding_mode: str = "constant"

    def _describe(self) -> Op:
        args = (*read.margins(self.padding), read.border(self.padding_mode))
        return Op("pad", args, fill=read.fill_of(self.fill))


@dataclass(frozen=True)
class PadIfSmaller(Transform):
    """Pads on the right and at the bottom, up to `(height, width)`.

    This is the transform of torchvision's segmentation reference scripts.
    """

    size: Size
    fill: Fill = 0

    def _describe(self) -> Op:
        size = read.height_and_width(self.size)
        return Op("pad_if_smaller", size, fill=read.fill_of(self.fill))
