"""RandAugment and its kin. Each is a tree of choices among ops with fixed strengths."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastload.native.op import IDENTITY, Fills, Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.arguments import Fill, Interpolation
from fastload.transforms.policies import POLICIES
from fastload.transforms.transform import Transform


class AutoAugmentPolicy(enum.Enum):
    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class _Limits(NamedTuple):
    """The strength of each operation at the highest magnitude."""

    shear: float
    shift: float
    shift_is_share: bool
    degrees: float
    factor: float
    bits_lost: int


_USUAL = _Limits(0.3, 150 / 331, True, 30, 0.9, 4)
_WIDE = _Limits(0.99, 32, False, 135, 0.99, 6)

_ADJUSTMENTS = {"Brightness": 0, "Contrast": 1, "Color": 2}
_SIGNED = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", *_ADJUSTMENTS, "Sharpness")
_RANDOM_OPERATIONS = ("Identity", *_SIGNED, "Posterize", "Solarize", "AutoContrast", "Equalize")


def _any_of(ops: list[Op]) -> Op:
    totals = tuple((at + 1) / len(ops) for at in range(len(ops)))
    return Op("choice", totals, tuple(ops))


class _Operations(NamedTuple):
    limits: _Limits
    resampling: int
    fill: Fills

    def op(self, name: str, strength: float) -> Op:
        """`strength` is from 0 to 1."""
        if name in _SIGNED:
            return _any_of([self._signed(name, strength), self._signed(name, -strength)])
        if name == "Posterize":
            keep = 0xFF << round(strength * self.limits.bits_lost) & 0xFF
            return Op("mask_bits", (keep, 256, True))
        if name in ("Solarize", "Invert"):
            threshold = 255 * float(np.float32(1 - strength)) if name == "Solarize" else 0
            return Op("mask_bits", (0xFF, threshold, True))
        return IDENTITY if name == "Identity" else Op(name.lower())

    def _signed(self, name: str, strength: float) -> Op:
        limits, factor = self.limits, 1 + strength * self.limits.factor
        if name in _ADJUSTMENTS:
            return Op("adjust", (_ADJUSTMENTS[name], factor, factor))
        if name == "Sharpness":
            return Op("sharpness", (factor,))
        if name == "Rotate":
            angle = strength * limits.degrees
            return self._warp("rotation", self.resampling, angle, angle, False, *read.centre(None))
        x, y = (strength, 0.0) if name.endswith("X") else (0.0, strength)
        if name.startswith("Translate"):
            return self._warp("shift", x * limits.shift, y * limits.shift, limits.shift_is_share)
        x, y = (math.degrees(math.atan(part * limits.shear)) for part in (x, y))
        ranges = 0, 0, 1, 1, x, x, y, y, 0, 0  # of the angle, scale, shears and shift
        return self._warp("affine", self.resampling, *ranges, *read.centre((0, 0)))

    def _warp(self, kind: str, *args: float) -> Op:
        return Op(kind, args, fill=self.fill)


def _operations(limits: _Limits, interpolation: Interpolation, fill: Fill) -> _Operations:
    return _Operations(limits, read.warp_filter(interpolation), read.fill_of(fill))


def _whole(name: str, value: int, low: int, high: int) -> int:
    if value not in range(low, high + 1):
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class RandAugment(Transform):
    """Applies `num_ops` of 14 operations, each at `magnitude` of `num_magnitude_bins` - 1."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = "nearest"
    fill: Fill = None

    def _describe(self) -> Op:
        top = _whole("num_magnitude_bins", self.num_magnitude_bins, 2, 1000) - 1
        strength = _whole("magnitude", self.magnitude, 0, top) / top
        operations = _operations(_USUAL, self.interpolation, self.fill)
        one = _any_of([operations.op(name, strength) for name in _RANDOM_OPERATIONS])
        return Op("sequence", children=(one,) * _whole("num_ops", self.num_ops, 0, 1000))


@dataclass(frozen=True)
class TrivialAugmentWide(Transform):
    """Applies one of 14 operations, at a random magnitude."""

    num_magnitude_bins: int = 31
    interpolation: Interpolation = "nearest"
    fill: Fill = None

    def _describe(self) -> Op:
        bins = _whole("num_magnitude_bins", self.num_magnitude_bins, 2, 1000)
        operations = _operations(_WIDE, self.interpolation, self.fill)
        strengths = [at / (bins - 1) for at in range(bins)]
        ops = ([operations.op(name, one) for one in strengths] for name in _RANDOM_OPERATIONS)
        return _any_of(list(map(_any_of, ops)))


@dataclass(frozen=True)
class AutoAugment(Transform):
    """Applies one of a policy's pairs of operations: "imagenet", "cifar10" or "svhn"."""

    policy: str | enum.Enum = "imagenet"
    interpolation: Interpolation = "nearest"
    fill: Fill = None

    def _describe(self) -> Op:
        policy = str(getattr(self.policy, "value", self.policy)).lower()
        read.choice("policy", policy, list(POLICIES))
        operations = _operations(_USUAL, self.interpolation, self.fill)

        def step(text: str) -> Op:
            name, tenths, magnitude = text.split(":")
            return maybe(int(tenths) / 10, operations.op(name, int(magnitude) / 9))

        pairs = (pair.split("+") for pair in POLICIES[policy].split())
        return _any_of([Op("sequence", children=tuple(map(step, pair))) for pair in pairs])
