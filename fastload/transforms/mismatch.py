"""The inputs on which a native op would not give torchvision's result: see docs/torchvision.md."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastload.fields.spec import dtype_name
from fastload.native.fallback import Input
from fastload.native.op import Op
from fastload.transforms.arguments import filter_of
from fastload.transforms.attributes import entry_for, is_v2, name_of

BOX_STEPS = ("ClampBoundingBoxes", "ConvertBoundingBoxFormat", "SanitizeBoundingBoxes")
_WARPS = "RandomAffine RandomRotation RandomPerspective RandAugment TrivialAugmentWide".split()
_NEAREST, _BILINEAR = filter_of("nearest"), filter_of("bilinear")


def mismatch(step: Any, op: Op, given: Input) -> str | None:
    """Why the step must run as Python on this input, where `op` is its translation."""
    name = name_of(step)
    if name in BOX_STEPS or hasattr(step, "transforms"):  # whose steps are judged one by one
        return None
    if mode := next(filter(None, (spec.own_mode for spec in given.specs)), None):
        return f"the PIL image has mode {mode!r}, which fl.Image(image, mode='RGB') would convert"
    if given.follows_python_floats and not (given.has_objects and op.moves_pixels):
        return "it follows a Python step on floats"
    if name in ("ToDtype", "ConvertImageDtype") and "pil" in given.types:
        return "torchvision leaves a PIL image as it is here"
    on_tensors = _on_tensors(step, op, given) if given.types != {"pil"} else None
    return given.refusal(op) or on_tensors or _on_masks(step, given)


def _on_tensors(step: Any, op: Op, given: Input) -> str | None:
    name, dtype = name_of(step), given.dtype
    if hasattr(step, "antialias"):
        resampling = filter_of(step.interpolation)
        # The other filters overshoot, which the core clips unless it holds floats.
        is_alike = resampling == _BILINEAR or (
            resampling != _NEAREST and "float" in given.stored_dtype
        )
        weighs_by_alpha = any(spec.mode == "RGBA" for spec in given.specs)
        if weighs_by_alpha or not (is_alike and step.antialias):
            return "on tensors, torchvision resizes another way at these settings"
    if name in (*_WARPS, "ElasticTransform") and dtype in ("float16", "bfloat16"):
        return f"torchvision computes a warp's positions in {dtype}"
    if name in _WARPS and (filter_of(step.interpolation) != _NEAREST or _has_ties(step)):
        return "on tensors, torchvision samples a warp another way at these settings"
    jitters = hasattr(step, "hue") and (
        step.hue or (dtype == "uint8" and (step.contrast or step.saturation))
    )
    if jitters or name == "AutoAugment":
        return "on tensors, torchvision rounds these changes of colour another way"
    if op.name == "to_dtype" and not _converts_alike(dtype, given.after(op).dtype, op.args[1]):
        return f"torchvision rounds or overflows another way from {dtype}"
    if name == "ToTensor" and not (is_v2(step) and "float" in dtype and "pil" not in given.types):
        return "it scales a PIL image, but not a tensor"
    if _is_refused(step, dtype) or _has_fill_outside(op, dtype):
        return f"torchvision may not take a tensor of {dtype} at these settings"
    return None


def _has_ties(step: Any) -> bool:
    """Whether a fixed warp can put whole rows half-way between pixels, where rounding decides."""
    if not hasattr(step, "degrees"):
        return False
    angle, scale = step.degrees, getattr(step, "scale", None) or (1, 1)
    shear = getattr(step, "shear", None) or (0, 0)
    is_fixed = all(list(one[::2]) == list(one[1::2]) for one in (angle, scale, shear))
    is_shift = angle[0] == 0 and scale[0] == 1 and not any(shear)
    return is_fixed and not is_shift and angle[0] % 45 == 0


def _converts_alike(old: str, new: str, is_scaled: float) -> bool:
    if old == new or new in ("float32", "float64"):
        return True
    if "float" in new:
        return old == "uint8" or "float" in old
    return "float" not in old and (bool(is_scaled) or (old == "uint8" and new != "int8"))


def _is_refused(step: Any, dtype: str) -> bool:
    """By torchvision, whose error the user then gets."""
    name = name_of(step)
    if name in ("Normalize", "GaussianNoise") and "float" not in dtype:
        return name == "Normalize" or dtype != "uint8"
    if is_v2(step):
        return False
    needs_bytes = ("RandomEqualize", "RandomPosterize", "RandAugment", "TrivialAugmentWide")
    if hasattr(step, "antialias"):
        return filter_of(step.interpolation) == filter_of("lanczos")
    return name == "PILToTensor" or (name in needs_bytes and dtype != "uint8")


def _has_fill_outside(op: Op, dtype: str) -> bool:
    if "int" not in dtype:
        return False
    limits = np.iinfo(dtype)
    return any(not limits.min <= fill <= limits.max for one in op.walk() for fill in one.fill.photo)


def _on_masks(step: Any, given: Input) -> str | None:
    masks = [spec for spec in given.specs if spec.role == "mask"]
    if isinstance(by_type := getattr(step, "dtype", None), Mapping):
        wanted = entry_for(by_type, "mask")
        if wanted and any(spec.dtype != dtype_name(wanted) for spec in masks):
            return "it changes the dtype of masks"
    # Beside boxes Python cannot run it, so there masks are sampled at pixel centres, as ours are.
    is_torchvisions = is_v2(step) and any(spec.tensor_form for spec in masks)
    if (
        is_torchvisions
        and not given.has_objects
        and (hasattr(step, "antialias") or _has_ties(step))
    ):
        return "torchvision picks other pixels of its own Mask"
    return None
