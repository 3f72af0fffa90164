"""Mixing the samples of a batch. These go to the loader as `batch_transform=`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fastload.native.op import Op
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class _Mix(Transform):
    alpha: float = 1.0
    num_classes: int | None = None
    labels_getter: Any = "default"

    def _op(self, name: str) -> Op:
        if self.labels_getter != "default" and not callable(self.labels_getter):
            raise TypeError(
                f"labels_getter must be 'default' or a function, not {self.labels_getter!r}"
            )
        args = (
            read.number("alpha", self.alpha, low=1e-9),
            read.number("num_classes", self.num_classes or 0, low=0),
        )
        getter = self.labels_getter if callable(self.labels_getter) else None
        return Op(name, args, call=getter)


@dataclass(frozen=True)
class MixUp(_Mix):
    """Blends each image and label with the one before, by a share drawn from Beta(alpha, alpha)."""

    def _describe(self) -> Op:
        return self._op("mixup")


@dataclass(frozen=True)
class CutMix(_Mix):
    """Pastes a patch of the image before into each image, and blends their labels by area."""

    def _describe(self) -> Op:
        return self._op("cutmix")
