"""Running a torchvision transform, or any callable, on what torchvision would have given it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.libraries import _pillow, _torch
from fastload.native.fallback import CONVERSIONS, type_after
from fastload.native.op import Stage
from fastload.transforms.arguments import fill_of
from fastload.transforms.attributes import Step, entry_for, name_of, patch_of

# These draw nothing, so each photo may have a call of its own.
_FIXED_VALUES = (*CONVERSIONS, "Normalize", "ConvertImageDtype", "Grayscale")
_FIXED = (*_FIXED_VALUES, "Resize", "CenterCrop", "Pad", "FiveCrop", "TenCrop")
_IN_PLACE = (
    *_FIXED_VALUES,
    *"""ToDtype LinearTransformation RGB ColorJitter RandomPhotometricDistort
    RandomChannelPermutation RandomInvert RandomPosterize RandomSolarize RandomAutocontrast
    RandomEqualize RandomAdjustSharpness GaussianBlur RandomGrayscale GaussianNoise JPEG
    RandomErasing Identity""".split(),
)


def may_move(step: Step) -> bool:
    """Whether it is not known to leave each pixel, and each box, as it lies."""
    if not name_of(step) or patch_of(step):
        return True
    if (inner := getattr(step, "transforms", None)) is not None:
        return any(map(may_move, inner))
    return name_of(step) not in _IN_PLACE


@dataclass(frozen=True)
class Foreign:
    """If the core might not treat its result as the later steps would, it runs those too."""

    transform: Step
    rest: Sequence[Step] | None  # all later steps; None if not all could run as Python

    def __call__(self, stage: Stage, output: str) -> Stage:
        fields = zip(stage.values, stage.roles, stage.models, strict=True)
        values = _apply(self.transform, [_as_type(*field, stage.form) for field in fields], stage)
        types = {_type_of(values[at]) for at, role in enumerate(stage.roles) if role == "photo"}
        expected = type_after(stage.form, name_of(self.transform))
        is_expected = all(one and (one == "pil") == (expected == "pil") for one in types)
        if self.rest is None or not stage.may_finish or (self.rest and is_expected):
            has_array = any(isinstance(value, np.ndarray) for value in values)
            otherwise = "array" if has_array else expected
            return stage._replace(values=values, form=next(filter(None, types), otherwise))
        for transform in self.rest:
            values = _apply(transform, values, stage)
        values = [
            value[0] if role != "photo" and len(value) == 1 else value
            for value, role in zip(values, stage.roles, strict=True)
        ]
        return stage._replace(values=values, is_final=True)


def _as_type(planes: NDArray[Any], role: str, model: Any, image_type: str) -> Any:
    if role == "photo" and image_type == "pil" and (image := _pillow.from_planes(planes, model)):
        return image
    if role == "photo" and image_type == "array":
        return np.ascontiguousarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
    tensor, tv_tensors = _torch.from_array(planes, ""), _torch.loaded("torchvision.tv_tensors")
    if role != "photo":
        return tv_tensors.Mask(tensor) if tv_tensors else tensor
    return tv_tensors.Image(tensor) if tv_tensors and image_type == "image" else tensor


def _type_of(value: object) -> str | None:
    """None for anything but a plain 8-bit image."""
    if _pillow.is_image(value):
        return "pil" if value.mode in ("RGB", "L") else None
    if not _torch.is_tensor(value) or value.dtype != _torch.module().uint8:
        return None
    if value.ndim != 3 or len(value) not in (1, 3):
        return None
    return "image" if type(value).__name__ == "Image" else "tensor"


def _apply(transform: Step, values: list[Any], stage: Stage) -> list[Any]:
    v2, name = _torch.loaded("torchvision.transforms.v2"), type(transform).__name__
    if list(stage.roles) != ["photo"] and v2 and isinstance(transform, v2.Transform):
        return _apply_v2(transform, values, stage)
    if set(stage.roles) != {"photo"} and may_move(transform):
        raise TypeError(
            f"{name} would get the photo without its mask, so they could fall "
            "out of line. If it changes only colours, wrap it in fastload's Lambda"
        )
    if stage.roles.count("photo") > 1 and name_of(transform) not in _FIXED:
        raise TypeError(
            f"{name} would get each photo by itself, so their draws could differ. Use a "
            "v2 transform, or if that does no harm, wrap it in fastload's Lambda"
        )
    pairs = zip(values, stage.roles, strict=True)
    return [transform(one) if role == "photo" else one for one, role in pairs]


def _apply_v2(transform: Step, values: list[Any], stage: Stage) -> list[Any]:
    tv_tensors, inputs, fields = _torch.loaded("torchvision.tv_tensors"), [], {}
    for at, (one, role, fill) in enumerate(zip(values, stage.roles, stage.fills, strict=True)):
        if role != "photo":
            fields[_mask_type(at)] = role, fill
            inputs.append(one.as_subclass(_mask_type(at)))
        else:  # beside a mask or another image, v2 would pass a bare tensor over
            inputs.append(tv_tensors.Image(one) if type(one) is _torch.module().Tensor else one)
    results = (_with_fills(transform, fields) if fields else transform)(*inputs)
    return [
        one.as_subclass(tv_tensors.Mask) if type(one) in fields else one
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
    if isinstance(dtypes := getattr(transform, "dtype", None), dict):  # looked up by type too
        transform = copy.copy(transform)
        transform.dtype = dtypes | {
            kind: entry_for(dtypes, "mask") if role == "mask" else None
            for kind, (role, _) in fields.items()
        }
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
