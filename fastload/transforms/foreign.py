"""Running a torchvision transform, or any callable, on what torchvision would have given it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastload.libraries import _pillow, _torch
from fastload.native.op import PythonStep, Stage
from fastload.transforms.arguments import fill_of

# v1's transforms that may run on each photo by itself: beside a mask, and beside another photo.
_POINTWISE = """
    ToTensor PILToTensor ToPILImage Normalize ConvertImageDtype Grayscale
""".split()
_BESIDE_MASKS = (*_POINTWISE, "ColorJitter")
_BESIDE_PHOTOS = (*_POINTWISE, "Resize", "CenterCrop", "Pad", "FiveCrop", "TenCrop")


@dataclass(frozen=True)
class Foreign:
    transform: Any
    form: str | None  # that the steps since the last Python step left; None if they changed none
    rest: Sequence[Any] | None  # all later steps of the root; None if not all could run as Python

    def __call__(self, stage: Stage, output: str) -> Stage:
        refuse_objects(stage, type(self.transform).__name__)
        form = self.form or stage.form
        fields = zip(stage.values, stage.roles, stage.models, strict=True)
        values = [_in_form(*field, form) for field in fields]
        values = _apply(self.transform, values, stage)
        forms = {_form_of(values[at]) for at, role in enumerate(stage.roles) if role == "photo"}
        if self.rest is None or (self.rest and None not in forms):
            if any(isinstance(value, np.ndarray) for value in values):
                form = "array"
            return stage._replace(values=values, form=next(filter(None, forms), form))
        for transform in self.rest:  # the core might not read this value as they would
            values = _apply(transform, values, stage)
        values = [
            value[0] if role != "photo" and len(value) == 1 else value
            for value, role in zip(values, stage.roles, strict=True)
        ]
        return stage._replace(values=values, is_final=True)


@dataclass(frozen=True)
class NotingForm:
    """One of our own Python steps, which tells those after it whether it returned a tensor."""

    step: PythonStep
    form: str | None  # as for Foreign; an array leaves it as it is

    def __call__(self, stage: Stage, output: str) -> Stage:
        stage, form = self.step(stage, output), self.form or stage.form
        photo = stage.values[stage.roles.index("photo")] if "photo" in stage.roles else None
        if _pillow.is_image(photo):
            form = "pil"
        elif _torch.is_tensor(photo) and form != "image":
            form = "tensor"
        return stage._replace(form=form)


def refuse_objects(stage: Stage, name: str) -> None:
    if {"boxes", "keypoints"} & set(stage.roles):
        raise TypeError(
            f"{name} runs as Python, which cannot move boxes or keypoints. If it changes only "
            "colours, call it from fastload's Lambda"
        )


def _in_form(planes: Any, role: str, model: Any, form: str) -> Any:
    if role == "photo" and form == "pil" and (image := _pillow.from_planes(planes, model)):
        return image
    if role == "photo" and form == "array":
        return np.ascontiguousarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
    tensor, marks = _torch.from_array(planes, ""), _torch.loaded("torchvision.tv_tensors")
    if role != "photo":
        return marks.Mask(tensor) if marks else tensor
    return marks.Image(tensor) if marks and form == "image" else tensor


def _form_of(value: Any) -> str | None:
    """None for anything but a plain 8-bit image."""
    if _pillow.is_image(value):
        return "pil" if value.mode in ("RGB", "L") else None
    if not _torch.is_tensor(value) or value.dtype != _torch.module().uint8:
        return None
    if value.ndim != 3 or len(value) not in (1, 3):
        return None
    return "image" if type(value).__name__ == "Image" else "tensor"


def _apply(transform: Any, values: list[Any], stage: Stage) -> list[Any]:
    v2, kind = _torch.loaded("torchvision.transforms.v2"), type(transform)
    if list(stage.roles) != ["photo"] and v2 and isinstance(transform, v2.Transform):
        return _apply_v2(transform, values, stage)
    v1_name = kind.__name__ if kind.__module__ == "torchvision.transforms.transforms" else None
    if set(stage.roles) != {"photo"} and v1_name not in _BESIDE_MASKS:
        raise TypeError(
            f"{kind.__name__} would get the photo without its mask, so they could fall "
            "out of line. If it changes only colours, wrap it in fastload's Lambda"
        )
    if stage.roles.count("photo") > 1 and v1_name not in _BESIDE_PHOTOS:
        raise TypeError(
            f"{kind.__name__} would get each photo by itself, so their draws could differ. Use a "
            "v2 transform, or if that does no harm, wrap it in fastload's Lambda"
        )
    pairs = zip(values, stage.roles, strict=True)
    return [transform(one) if role == "photo" else one for one, role in pairs]


def _apply_v2(transform: Any, values: list[Any], stage: Stage) -> list[Any]:
    marks, inputs, fields = _torch.loaded("torchvision.tv_tensors"), [], {}
    for at, (one, role, fill) in enumerate(zip(values, stage.roles, stage.fills, strict=True)):
        if role != "photo":
            fields[_mask_type(at)] = role, fill
            inputs.append(one.as_subclass(_mask_type(at)))
        else:  # beside a mask or another image, v2 would pass a bare tensor over
            inputs.append(marks.Image(one) if type(one) is _torch.module().Tensor else one)
    results = (_with_fills(transform, fields) if fields else transform)(*inputs)
    return [
        one.as_subclass(marks.Mask) if type(one) in fields else one
        for one in (results if len(inputs) > 1 else [results])
    ]


@functools.cache
def _mask_type(field: int) -> type:
    """v2 looks a fill up by type, so each field has its own. As a mask, a map keeps its values."""
    return type("Mask", (_torch.loaded("torchvision.tv_tensors").Mask,), {})


def _with_fills(transform: Any, fields: dict[type, tuple[str, float | None]]) -> Any:
    """A copy of a v2 transform that has the fields' fills, in any transforms inside it too."""
    inner, fills = getattr(transform, "transforms", None), getattr(transform, "_fill", None)
    if isinstance(inner, list | tuple | _torch.module().nn.ModuleList):
        transform = copy.copy(transform)
        vars(transform)["transforms"] = [_with_fills(one, fields) for one in inner]
    if not isinstance(fills, dict) or getattr(transform, "padding_mode", "constant") != "constant":
        return transform
    if not (getattr(transform, "pad_if_needed", True) or getattr(transform, "padding", None)):
        return transform  # a crop that stays inside
    given = fill_of(getattr(transform, "fill", 0)).mask
    transform = copy.copy(transform)
    transform._fill = fills | {
        kind: outside_value(transform, given, role, fill) for kind, (role, fill) in fields.items()
    }
    return transform


def outside_value(transform: Any, given: Any, role: str, fill: float | None) -> Any:
    """As in the core, a fill that the transform was given for masks comes before the mask's."""
    value = given if role == "mask" and given is not None else fill
    if value is None:
        raise ValueError(
            f"{type(transform).__name__} can show pixels from outside the mask, and no label for "
            "them is known: give the source a mask_fill, or the Mask a fill"
        )
    return value
