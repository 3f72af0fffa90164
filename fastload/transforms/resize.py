"""Resizing. It is always antialiased, as on Pillow, where torchvision too ignores `antialias`."""

from __future__ import annotations

from dataclasses import dataclass

from fastload.op import Op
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
