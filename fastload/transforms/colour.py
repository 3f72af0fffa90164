"""Changes of colour. They touch the photo alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fastload.native.op import Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform

Jitter: TypeAlias = float | Sequence[float] | None

_ADJUSTMENTS = ("brightness", "contrast", "saturation", "hue")  # as src/ops/colour.c has them


def _adjust(name: str, jitter: Jitter) -> Op | None:
    """From `(min, max)`, or one number for that much either way. None if it changes nothing."""
    if jitter is None:
        return None
    neutral, low, high = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
    if np.ndim(jitter) == 0:
        most = read.number(name, jitter, 0, high)
        jitter = max(neutral - most, low), neutral + most
    start, end = read.interval(name, jitter, low, high)
    if start == end == neutral:
        return None
    return Op("adjust", (_ADJUSTMENTS.index(name), start, end))


@dataclass(frozen=True)
class Grayscale(Transform):
    """Keeps the brightness alone, in one channel or in three equal ones."""

    num_output_channels: int = 1

    def _describe(self) -> Op:
        if self.num_output_channels not in (1, 3):
            raise ValueError(
                f"num_output_channels must be 1 or 3, not {self.num_output_channels!r}"
            )
        return Op("grey", (self.num_output_channels,))


@dataclass(frozen=True)
class RandomGrayscale(Transform):
    """With probability `p`, makes every channel the brightness."""

    p: float = 0.1

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), Op("grey", (0,)))


@dataclass(frozen=True)
class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Each is `(min, max)`, or one number for that much either way. The first three are factors round
    1, and hue is a share of the colour circle, from -0.5 to 0.5.
    """

    brightness: Jitter = None
    contrast: Jitter = None
    saturation: Jitter = None
    hue: Jitter = None

    def _describe(self) -> Op:
        ops = tuple(filter(None, (_adjust(name, getattr(self, name)) for name in _ADJUSTMENTS)))
        return Op("shuffled", children=ops)


@dataclass(frozen=True)
class RandomPhotometricDistort(Transform):
    """SSD's colour changes: the four of `ColorJitter` and a shuffle of channels, each with `p`."""

    brightness: Sequence[float] = (0.875, 1.125)
    contrast: Sequence[float] = (0.5, 1.5)
    saturation: Sequence[float] = (0.5, 1.5)
    hue: Sequence[float] = (-0.05, 0.05)
    p: float = 0.5

    def _describe(self) -> Op:
        p = read.probability(self.p)
        brightness, contrast, saturation, hue = (
            maybe(p, *filter(None, [_adjust(name, getattr(self, name))])) for name in _ADJUSTMENTS
        )
        colour = Op("sequence", children=(saturation, hue))
        either_order = Op("shuffled", children=(contrast, colour))
        shuffle = maybe(p, Op("shuffle_channels"))
        return Op("sequence", children=(brightness, either_order, shuffle))
