"""Flips and quarter turns."""

from __future__ import annotations

from dataclasses import dataclass

from fastload.native.op import Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class RandomHorizontalFlip(Transform):
    """Swaps left and right, with probability `p`."""

    p: float = 0.5

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("flip", (False,)))


@dataclass(frozen=True)
class RandomVerticalFlip(Transform):
    """Swaps top and bottom, with probability `p`."""

    p: float = 0.5

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("flip", (True,)))


@dataclass(frozen=True)
class RandomRotate90(Transform):
    """With probability `p`, turns by zero to three right angles, as in Albumentations."""

    p: float = 1.0

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("rotate90"))
