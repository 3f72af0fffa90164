"""Flips."""

from __future__ import annotations

from dataclasses import dataclass

from fastload.op import Op
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class RandomHorizontalFlip(Transform):
    """Swaps left and right, with probability `p`."""

    p: float = 0.5

    def _describe(self) -> Op:
        return Op("flip", (read.probability(self.p), False), draws=True)


@dataclass(frozen=True)
class RandomVerticalFlip(Transform):
    """Swaps top and bottom, with probability `p`."""

    p: float = 0.5

    def _describe(self) -> Op:
        return Op("flip", (read.probability(self.p), True), draws=True)
