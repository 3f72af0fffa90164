"""Steps that run Python between native steps."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload import _torch
from fastload.op import Op, Planes, Stage
from fastload.transforms.foreign import refuse_objects
from fastload.transforms.transform import Transform
from fastload.user_code import rng


def _channels_last(planes: NDArray[Any]) -> NDArray[Any]:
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
        return Op("python", draws=True, call=self._run, why_python="it is your function")

    def _run(self, stage: Stage, output: str) -> Stage:
        def run(planes: NDArray[Any]) -> Any:
            return self.lambd(
                _torch.from_array(planes, "") if output == "torch" else _channels_last(planes)
            )

        pairs = zip(stage.values, stage.roles, strict=True)
        return stage._replace(
            values=[run(one) if role == "photo" else Planes(one) for one, role in pairs]
        )


class _Copies(threading.local):
    """An Albumentations transform keeps its generator and last draw, so each thread has a copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copies, ()


@dataclass(frozen=True)
class Albumentations(Transform):
    """Runs an Albumentations transform on the photo, with its masks and maps."""

    transform: Any

    def _describe(self) -> Op:
        if not hasattr(self.transform, "set_random_seed"):
            raise TypeError(f"expected a transform of Albumentations 2, not {self.transform!r:.80}")
        vars(self)["_copies"] = _Copies()
        return Op("python", draws=True, call=self._run, why_python="Albumentations is Python")

    def _run(self, stage: Stage, output: str) -> Stage:
        refuse_objects(stage, "Albumentations")
        copies = vars(vars(self)["_copies"])
        own = copies["own"] = copies.get("own") or copy.deepcopy(self.transform)
        seed = int(rng().integers(2**32))
        lead = stage.roles.index("photo") if "photo" in stage.roles else 0
        values = [
            _channels_last(one.astype(np.int32) if one.dtype == np.int64 else one)
            for one in stage.values
        ]
        results = {}
        # One call a field, each with the same draw, since their dtypes and channels may differ.
        for at in set(range(len(values))) - {lead}:
            own.set_random_seed(seed)
            if stage.roles[at] == "photo":
                results[at] = own(image=values[at])["image"]
            else:
                pair = own(image=values[lead], mask=values[at])
                results[lead], results[at] = pair["image"], pair["mask"]
        if lead not in results:
            own.set_random_seed(seed)
            results[lead] = own(image=values[lead])["image"]
        return stage._replace(values=[results[at] for at in range(len(values))])
