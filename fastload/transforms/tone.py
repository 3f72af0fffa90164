"""Changes that map each level to another. They touch the photo alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fastload.native.op import Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class RandomInvert(Transform):
    """With probability `p`, makes the negative."""

    p: float = 0.5

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("mask_bits", (0xFF, 0, True)))


@dataclass(frozen=True)
class RandomSolarize(Transform):
    """With probability `p`, inverts the levels from `threshold` up.

    The threshold is on the scale that the pixels have at that point: 0..1 after `ToTensor`.
    """

    threshold: float
    p: float = 0.5

    def _describe(self) -> Op:
        threshold = read.number("threshold", self.threshold)
        return maybe(read.probability(self.p), Op("mask_bits", (0xFF, threshold, False)))


@dataclass(frozen=True)
class RandomPosterize(Transform):
    """With probability `p`, keeps the top `bits` of each value."""

    bits: int
    p: float = 0.5

    def _describe(self) -> Op:
        if self.bits not in range(9):
            raise ValueError(f"bits must be a whole number from 0 to 8, not {self.bits!r}")
        keep = 0xFF00 >> int(self.bits) & 0xFF
        return maybe(read.probability(self.p), Op("mask_bits", (keep, 256, True)))


@dataclass(frozen=True)
class RandomGamma(Transform):
    """With probability `p`, raises values in 0..1 to a power, as in Albumentations.

    `gamma_limit` is the range of the power in hundredths, so 100 changes nothing.
    """

    gamma_limit: Sequence[float] = (80, 120)
    p: float = 0.5

    def _describe(self) -> Op:
        low, high = read.interval("gamma_limit", self.gamma_limit, low=0)
        if high < 10:
            raise ValueError(
                f"gamma_limit is in hundredths, as in (80, 120), not {self.gamma_limit!r}"
            )
        gamma = Op("gamma", (low / 100, high / 100))
        return maybe(read.probability(self.p), gamma)


@dataclass(frozen=True)
class RandomAutocontrast(Transform):
    """With probability `p`, stretches each channel to the full range."""

    p: float = 0.5

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("autocontrast"))


@dataclass(frozen=True)
class RandomEqualize(Transform):
    """With probability `p`, evens out each channel's histogram."""

    p: float = 0.5

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("equalize"))
