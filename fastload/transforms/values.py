"""From 8-bit pixels to the numbers that a model takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastload import _core
from fastload.fields.spec import dtype_name
from fastload.native.op import IDENTITY, Op
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class Normalize(Transform):
    """`(value - mean) / std` in each channel. Integer pixels are first scaled to float32 in 0..1.

    The input is never changed, whatever `inplace` says.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False

    def _describe(self) -> Op:
        mean, std = read.numbers("mean", self.mean), read.numbers("std", self.std)
        count = max(len(mean), len(std))
        if {len(mean), len(std)} - {1, count}:
            raise ValueError(f"mean has {len(mean)} values, but std has {len(std)}")
        if 0 in std:
            raise ValueError("std must not be zero")
        return Op("normalize", mean * (count // len(mean)) + std * (count // len(std)))


@dataclass(frozen=True)
class ToDtype(Transform):
    """Changes the dtype. With `scale`, white stays white: 255 in uint8 and 1 in a float."""

    dtype: Any
    scale: bool = False

    def _describe(self) -> Op:
        wanted = self.dtype
        if isinstance(wanted, Mapping):  # by type, as in torchvision
            wanted = read.for_photo(wanted)
            if wanted is None:
                return IDENTITY
        dtype = read.choice("dtype", dtype_name(wanted), _core.DTYPES)
        return Op("to_dtype", (dtype, bool(self.scale)))


@dataclass(frozen=True)
class ToTensor(Transform):
    """Scales integer pixels to float32 in 0..1."""

    def _describe(self) -> Op:
        return Op("to_tensor")


@dataclass(frozen=True)
class ToImage(Transform):
    """Does nothing, since images always come out channels first."""

    def _describe(self) -> Op:
        return IDENTITY
