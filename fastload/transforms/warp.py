"""Warps. Unlike a resize they are not antialiased, and they can show the `fill`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fastload.native.op import Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.arguments import Fill, Interpolation
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class RandomAffine(Transform):
    """Turns clockwise, shifts, scales and shears by random amounts, about `center` or the middle.

    Args:
        degrees: `(min, max)`, or one number for that much either way.
        translate: The most to shift by, as shares of the width and the height.
        scale: `(min, max)`.
        shear: In degrees: along x, given as `degrees` is, or `(min x, max x, min y, max y)`.
    """

    degrees: float | Sequence[float]
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: float | Sequence[float] | None = None
    interpolation: Interpolation = "nearest"
    fill: Fill = 0
    center: Sequence[float] | None = None

    def _describe(self) -> Op:
        shear = read.numbers("shear", 0 if self.shear is None else self.shear, [1, 2, 4])
        shift = read.numbers("translate", (0, 0) if self.translate is None else self.translate, [2])
        scale = read.numbers("scale", (1, 1) if self.scale is None else self.scale, [2])
        args = (
            read.warp_filter(self.interpolation),
            *read.symmetric("degrees", self.degrees),
            *(read.number("scale", factor, low=1e-6) for factor in scale),
            *read.symmetric("shear", shear[:2] if len(shear) > 1 else shear[0]),
            *(shear[2:] or (0, 0)),
            *(read.number("translate", share, 0, 1) for share in shift),
            *read.centre(self.center),
        )
        return Op("affine", args, fill=read.fill_of(self.fill))


@dataclass(frozen=True)
class RandomRotation(Transform):
    """Turns anticlockwise by a random angle. With `expand`, the frame grows to hold all of it."""

    degrees: float | Sequence[float]
    interpolation: Interpolation = "nearest"
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill = 0

    def _describe(self) -> Op:
        args = (
            read.warp_filter(self.interpolation),
            *read.symmetric("degrees", self.degrees),
            bool(self.expand),
            *read.centre(self.center),
        )
        return Op("rotation", args, fill=read.fill_of(self.fill))


@dataclass(frozen=True)
class RandomPerspective(Transform):
    """With probability `p`, moves each corner inwards by up to `distortion_scale` half-sides."""

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: Interpolation = "bilinear"
    fill: Fill = 0

    def _describe(self) -> Op:
        args = (
            read.warp_filter(self.interpolation),
            read.number("distortion_scale", self.distortion_scale, 0, 1),
        )
        warp = Op("perspective", args, fill=read.fill_of(self.fill))
        return maybe(read.probability(self.p), warp)


@dataclass(frozen=True)
class ElasticTransform(Transform):
    """Shifts each pixel by smooth noise, whose strength is `alpha` and smoothness `sigma`."""

    alpha: float | Sequence[float] = 50.0
    sigma: float | Sequence[float] = 5.0
    interpolation: Interpolation = "bilinear"
    fill: Fill = 0

    def _describe(self) -> Op:
        sigma = (read.number("sigma", one, 0, 1000) for one in read.pair("sigma", self.sigma))
        args = (read.warp_filter(self.interpolation), *read.pair("alpha", self.alpha), *sigma)
        return Op("elastic", args, fill=read.fill_of(self.fill))
