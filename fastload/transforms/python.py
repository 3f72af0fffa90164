"""A step that runs the user's function between native steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.libraries import _torch
from fastload.native.op import Op, Planes, Stage
from fastload.transforms.transform import Transform


def channels_last(planes: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(planes.transpose(1, 2, 0))


@dataclass(frozen=True)
class Lambda(Transform):
    """Runs a function on the photo alone, which must keep its size if it has a mask.

    The function gets a tensor with its channels first, or under `output="numpy"` an array with its
    channels last. It may return either, or a PIL image.
    """

    lambd: Callable[[Any], Any]

    def _describe(self) -> Op:
        if not callable(self.lambd):
            raise TypeError(f"expected a function, not {self.lambd!r}")
        return Op("python", call=self._run, why_python="it is your function")

    def _run(self, stage: Stage, output: str) -> Stage:
        def run(planes: NDArray[Any]) -> Any:
            given = _torch.from_array(planes, "") if output == "torch" else channels_last(planes)
            return self.lambd(given)

        pairs = zip(stage.values, stage.roles, strict=True)
        values = [run(one) if role == "photo" else Planes(one) for one, role in pairs]
        return stage._replace(values=values)
