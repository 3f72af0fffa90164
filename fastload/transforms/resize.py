"""Resizing. It is always antialiased, as on Pillow, where torchvision too ignores `antialias`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fastload.native.op import Op
from fastload.transforms import arguments as read
from fastload.transforms.arguments import Interpolation, Size
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class Resize(Transform):
    """Resizes to `(height, width)`, or the shorter side to `size`, the longer within `max_size`.

    With `size=None` the longer side becomes `max_size`.
    """

    size: Size | None
    interpolation: Interpolation = "bilinear"
    max_size: int | None = None
    antialias: bool | None = True

    def _describe(self) -> Op:
        resampling = read.filter_of(self.interpolation)
        size = (0,) if self.size is None else read.pixels("size", self.size, [1, 2])
        (most,) = (0,) if self.max_size is None else read.pixels("max_size", self.max_size, [1])
        if self.size is None and not most:
            raise ValueError("size=None needs max_size")
        if most and (len(size) == 2 or most <= size[0]):
            raise ValueError("max_size needs a size that is one number, and smaller than it")
        if len(size) == 2:
            return Op("resize", (*size, resampling))
        return Op("resize_shorter", (size[0], most, resampling))


@dataclass(frozen=True)
class RandomResize(Transform):
    """Resizes the shorter side to a length from `min_size` up to, but not including, `max_size`."""

    min_size: int
    max_size: int
    interpolation: Interpolation = "bilinear"
    antialias: bool | None = True

    def _describe(self) -> Op:
        low, high = read.pixels("min_size and max_size", (self.min_size, self.max_size), [2])
        if low > high:
            raise ValueError("min_size must not be more than max_size")
        return Op("random_resize", (low, high, read.filter_of(self.interpolation)))


@dataclass(frozen=True)
class ScaleJitter(Transform):
    """Scales the image to fit `target_size`, times a factor from `scale_range`.

    As in torchvision, the first of `target_size` bounds the width and the second the height.
    """

    target_size: Sequence[int]
    scale_range: Sequence[float] = (0.1, 2.0)
    interpolation: Interpolation = "bilinear"
    antialias: bool | None = True

    def _describe(self) -> Op:
        args = (
            *read.pixels("target_size", self.target_size, [2]),
            *read.interval("scale_range", self.scale_range, low=0),
            read.filter_of(self.interpolation),
        )
        return Op("scale_jitter", args)


@dataclass(frozen=True)
class RandomShortestSize(Transform):
    """Resizes the shorter side to one of `min_size`, keeping the longer within `max_size`."""

    min_size: Size
    max_size: int | None = None
    interpolation: Interpolation = "bilinear"
    antialias: bool | None = True

    def _describe(self) -> Op:
        most = (0,) if self.max_size is None else read.pixels("max_size", self.max_size, [1])
        sides = read.pixels("min_size", self.min_size, None)
        args = (read.filter_of(self.interpolation), *most, *sides)
        return Op("random_shortest_size", args)
