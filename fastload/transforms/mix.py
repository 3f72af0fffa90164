"""Mixing the samples of a batch. These go to the loader as `batch_transform=`."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastload.buffers import Delivery
from fastload.mixing import mix
from fastload.op import Op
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
        return Op(
            name,
            args,
            draws=True,
            call=self.labels_getter if callable(self.labels_getter) else None,
        )

    def __call__(self, image: Any, *others: Any, output: Any = None) -> Any:
        """Mixes a copy of a batch: images and labels, or a dict of them."""
        delivery = Delivery(output or ("numpy" if isinstance(image, np.ndarray) else "torch"))
        batch = copy.deepcopy((image, *others) if others else image)
        work = mix(self.op, batch, np.random.default_rng(delivery.draw_seed()), delivery)
        try:
            while True:
                next(work).run_here()
        except StopIteration as end:
            return end.value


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
