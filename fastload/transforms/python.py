"""Steps that run Python between native steps."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.libraries import _torch
from fastload.native.op import Op, Planes, Stage
from fastload.transforms.foreign import outside_value
from fastload.transforms.transform import Transform
from fastload.usercode.current import rng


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
        return Op("python", call=self._run, why_python="it is your function")

    def _run(self, stage: Stage, output: str) -> Stage:
        def run(planes: NDArray[Any]) -> Any:
            given = _torch.from_array(planes, "") if output == "torch" else _channels_last(planes)
            return self.lambd(given)

        pairs = zip(stage.values, stage.roles, strict=True)
        values = [run(one) if role == "photo" else Planes(one) for one, role in pairs]
        return stage._replace(values=values)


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
        why = "Albumentations is Python"
        return Op("python", call=self._run, may_move=_moves(self.transform), why_python=why)

    def _run(self, stage: Stage, output: str) -> Stage:
        copies = vars(vars(self)["_copies"])
        if not copies:
            own = copy.deepcopy(self.transform)
            # 0 is the default of fill_mask, so it does not show that the user chose a label.
            copies.update(own=own, given=[(one, one.fill_mask or None) for one in _fillers(own)])
        own, seed = copies["own"], int(rng().integers(2**32))
        values = [
            _channels_last(one.astype(np.int32) if one.dtype == np.int64 else one)
            for one in stage.values
        ]
        lead = stage.roles.index("photo") if "photo" in stage.roles else None
        photo = np.zeros((*values[0].shape[:2], 3), np.uint8) if lead is None else values[lead]
        results: dict[int | None, Any] = {}
        # One call a field, each with the same draw, since their dtypes and channels may differ.
        for at in sorted(range(len(values)), key=lambda at: at == lead):
            own.set_random_seed(seed)
            if stage.roles[at] != "photo":
                for one, given in copies["given"]:
                    one.fill_mask = outside_value(one, given, stage.roles[at], stage.fills[at])
                pair = own(image=photo, mask=values[at])
                results[lead], results[at] = pair["image"], _as_given(pair["mask"], values[at])
            elif at not in results:
                results[at] = own(image=values[at])["image"]
        return stage._replace(values=[results[at] for at in range(len(values))])


def _moves(transform: Any) -> bool:
    """Only the steps that move pixels do anything to a mask."""
    inner = getattr(transform, "transforms", None)
    if inner is not None:
        return any(map(_moves, inner))
    is_conversion = type(transform).__name__ == "ToTensorV2"
    return hasattr(transform, "apply_to_mask") and not is_conversion


def _fillers(transform: Any) -> Iterator[Any]:
    """The steps that can bring in `fill_mask` from outside the image."""
    for inner in getattr(transform, "transforms", ()):
        yield from _fillers(inner)
    if (
        hasattr(transform, "fill_mask")
        and getattr(transform, "border_mode", None) == 0  # cv2.BORDER_CONSTANT
        and getattr(transform, "pad_if_needed", True)
        and not getattr(transform, "crop_border", False)
    ):
        yield transform


def _as_given(mask: Any, given: NDArray[Any]) -> Any:
    """ToTensorV2 leaves a mask's channels last, unless told otherwise."""
    is_last = _torch.is_tensor(mask) and mask.ndim == 3 and mask.shape[2] == given.shape[2]
    return _torch.to_array(mask) if is_last else mask
