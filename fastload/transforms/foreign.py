"""Running a torchvision transform, or any callable, on what torchvision would have given it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastload import _pillow, _torch
from fastload.op import Stage


@dataclass(frozen=True)
class Foreign:
    transform: Any
    form: str | None  # that the steps since the last Python step left; None if they changed none
    rest: Sequence[Any] | None  # the steps after it; None if not all of them could run as Python

    def __call__(self, stage: Stage, output: str) -> Stage:
        refuse_objects(stage, type(self.transform).__name__)
        form = self.form or stage.form
        values = [
            _in_form(planes, role, form)
            for planes, role in zip(stage.values, stage.roles, strict=True)
        ]
        values = _apply(self.transform, values, stage.roles)
        forms = {
            _form_of(value)
            for value, role in zip(values, stage.roles, strict=True)
            if role == "photo"
        }
        if self.rest is None or (self.rest and None not in forms):
            return stage._replace(values=values, form=next(filter(None, forms), form))
        for transform in self.rest:  # the core might not read this value as they would
            values = _apply(transform, values, stage.roles)
        values = [
            value[0] if role != "photo" and len(value) == 1 else value
            for value, role in zip(values, stage.roles, strict=True)
        ]
        return stage._replace(values=values, is_final=True)


def refuse_objects(stage: Stage, name: str) -> None:
    if {"boxes", "keypoints"} & set(stage.roles):
        raise TypeError(
            f"{name} runs as Python, which cannot move boxes or keypoints. If it changes only "
            "colours, call it from fastload's Lambda"
        )


def _in_form(planes: Any, role: str, form: str) -> Any:
    if role == "photo" and form == "pil" and planes.dtype == np.uint8 and len(planes) in (1, 3):
        return _pillow.from_planes(planes)
    tensor, marks = _torch.from_array(planes, ""), _torch.loaded("torchvision.tv_tensors")
    if role != "photo":
        return marks.Mask(tensor) if marks else tensor
    return marks.Image(tensor) if form == "image" else tensor


def _form_of(value: Any) -> str | None:
    """None for anything but a plain 8-bit image."""
    if _pillow.is_image(value):
        return "pil" if value.mode in ("RGB", "L") else None
    if (
        _torch.is_tensor(value)
        and value.ndim == 3
        and len(value) in (1, 3)
        and "uint8" in str(value.dtype)
    ):
        return "image" if type(value).__name__ == "Image" else "tensor"
    return None


def _apply(transform: Any, values: list[Any], roles: list[str]) -> list[Any]:
    v2 = _torch.loaded("torchvision.transforms.v2")
    if len(values) > 1 and v2 and isinstance(transform, v2.Transform):
        marks = _torch.loaded("torchvision.tv_tensors")
        # Beside a mask or another image, v2 would pass a bare tensor over.
        return list(
            transform(
                *(
                    marks.Image(one) if type(one) is _torch.module().Tensor else one
                    for one in values
                )
            )
        )
    if set(roles) != {"photo"} and not _is_v1_photometric(transform):
        raise TypeError(
            f"{type(transform).__name__} would get the photo without its mask, so they could fall "
            "out of line. If it changes only colours, wrap it in fastload's Lambda"
        )
    return [
        transform(one) if role == "photo" else one for one, role in zip(values, roles, strict=True)
    ]


def _is_v1_photometric(transform: Any) -> bool:
    kind = type(transform)
    names = ("Lambda", "ToTensor", "PILToTensor", "Normalize", "ConvertImageDtype", "ColorJitter")
    return kind.__module__ == "torchvision.transforms.transforms" and kind.__name__ in names
