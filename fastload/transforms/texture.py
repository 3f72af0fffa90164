"""Blur, sharpness, noise and erasing. They touch the photo alone."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from fastload.native.op import Fills, Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.arguments import Size
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class GaussianBlur(Transform):
    """Blurs with a kernel of odd `(width, height)`, and a sigma that is fixed or `(min, max)`."""

    kernel_size: Size
    sigma: float | Sequence[float] = (0.1, 2.0)

    def _describe(self) -> Op:
        size = read.height_and_width(self.kernel_size, "kernel_size")
        if not all(side % 2 for side in size):
            raise ValueError(f"kernel_size must be odd, not {self.kernel_size!r}")
        low, high = read.interval("sigma", read.pair("sigma", self.sigma), low=1e-9)
        return Op("blur", (*size, low, high))


@dataclass(frozen=True)
class RandomAdjustSharpness(Transform):
    """With probability `p`, changes sharpness: 0 softens, 1 does nothing, 2 sharpens."""

    sharpness_factor: float
    p: float = 0.5

    def _describe(self) -> Op:
        factor = read.number("sharpness_factor", self.sharpness_factor, low=0)
        return maybe(read.probability(self.p), Op("sharpness", (factor,)))


@dataclass(frozen=True)
class GaussianNoise(Transform):
    """Adds noise to each value. `mean` and `sigma` are on the scale where white is 1."""

    mean: float = 0.0
    sigma: float = 0.1
    clip: bool = True

    def _describe(self) -> Op:
        mean = read.number("mean", self.mean, -1e5, 1e5)
        sigma = read.number("sigma", self.sigma, 0, 1e5)
        return Op("noise", (mean, sigma, bool(self.clip)))


@dataclass(frozen=True)
class RandomErasing(Transform):
    """With probability `p`, overwrites a rectangle with `value`, or with noise for "random"."""

    p: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: float | Sequence[float] | str | None = 0.0
    inplace: bool = False

    def _describe(self) -> Op:
        is_noise = self.value is None or (isinstance(self.value, str) and self.value == "random")
        fill = Fills(() if is_noise else read.numbers("value", self.value, [1, 2, 3, 4]))
        args = (
            *read.interval("scale", self.scale, 0, 1),
            *read.interval("ratio", self.ratio, low=sys.float_info.min),
        )
        return maybe(read.probability(self.p), Op("erase", args, fill=fill))
