"""Reading a torchvision transform's attributes, and refusing any that are not those expected."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from fastload.libraries import _torch

Step: TypeAlias = Callable[..., Any]  # a transform of torchvision's, or any other callable

# As in torchvision 0.29. Only v1 has those marked "1:", and only v2 those marked "2:".
_FILL, _RESIZE = "fill 2:_fill", "interpolation antialias"
_WARP = f"interpolation {_FILL}"
_ROWS = {
    "Identity PILToTensor ToImage ToPureTensor ToTensor": "",
    "Compose RandomOrder": "transforms",
    "RandomApply RandomChoice": "transforms p",
    "RandomHorizontalFlip RandomVerticalFlip RandomGrayscale": "p",
    "RandomAutocontrast RandomEqualize RandomInvert": "p",
    "Resize": f"size max_size {_RESIZE}",
    "RandomResize RandomShortestSize": f"min_size max_size {_RESIZE}",
    "RandomResizedCrop": f"size scale ratio 2:_log_ratio {_RESIZE}",
    "ScaleJitter": f"target_size scale_range {_RESIZE}",
    "CenterCrop": "size",
    "Pad": f"padding padding_mode {_FILL}",
    "RandomCrop": f"size padding pad_if_needed padding_mode {_FILL}",
    "RandomZoomOut": f"side_range p {_FILL}",
    "RandomIoUCrop": "min_scale max_scale min_aspect_ratio max_aspect_ratio options trials",
    "RandomAffine": f"degrees translate scale shear center {_WARP}",
    "RandomRotation": f"degrees expand center {_WARP}",
    "RandomPerspective": f"distortion_scale p {_WARP}",
    "ElasticTransform": f"alpha sigma {_WARP}",
    "AutoAugment": f"policy 1:policies 2:_policies {_WARP}",
    "RandAugment": f"num_ops magnitude num_magnitude_bins {_WARP}",
    "TrivialAugmentWide": f"num_magnitude_bins {_WARP}",
    "ColorJitter": "brightness contrast saturation hue",
    "RandomPhotometricDistort": "brightness contrast saturation hue p",
    "Grayscale": "num_output_channels",
    "RandomPosterize": "bits p",
    "RandomSolarize": "threshold p",
    "RandomAdjustSharpness": "sharpness_factor p",
    "GaussianBlur": "kernel_size sigma",
    "GaussianNoise": "mean sigma clip",
    "RandomErasing": "p scale ratio value inplace 2:_log_ratio",
    "Normalize": "mean std inplace",
    "ToDtype": "dtype scale",
    "ConvertImageDtype": "dtype",
    "ClampBoundingBoxes": "clamping_mode",
    "ConvertBoundingBoxFormat": "format",
    "SanitizeBoundingBoxes": "min_size min_area labels_getter _labels_getter",
    "MixUp CutMix": "alpha num_classes _dist _labels_getter",
}
EXPECTED = {name: row.split() for names, row in _ROWS.items() for name in names.split()}
_METHODS = "__call__ forward transform make_params get_params _get_params _call_kernel".split()
_DEFAULT_GETTER = "_find_labels_default_heuristic"
_KEYS = {
    "pil": "PIL.Image.Image",
    "tensor": "torch.Tensor",
    "image": "torchvision.tv_tensors._image.Image",
    "mask": "torchvision.tv_tensors._mask.Mask",
}


class Untranslatable(Exception):
    """Its message says why."""


def full_name(kind: object) -> str:
    return f"{getattr(kind, '__module__', '')}.{getattr(kind, '__name__', '')}"


def name_of(step: object) -> str:
    """Empty but for torchvision's own types, since a subclass may mean something else."""
    kind = type(step)
    return kind.__name__ if kind.__module__.startswith("torchvision.transforms.") else ""


def is_v2(step: object) -> bool:
    return ".v2." in type(step).__module__


def patch_of(step: Step) -> str | None:
    """Names any code of the user's that calling a module or a torchvision transform would run."""
    if getattr(step, "_forward_hooks", None) or getattr(step, "_forward_pre_hooks", None):
        return "it has forward hooks"
    own = [name for name, value in vars(step).items() if callable(value)]
    replaced = [name for name in own if hasattr(type(step), name)]
    for name in _METHODS:
        if method := getattr(type(step), name, None):
            home = getattr(method, "__globals__", {}).get("__name__", "")
            replaced += [] if home.startswith(("torch.", "torchvision.")) else [name]
    return f"its {replaced[0]} has been replaced" if replaced else None


def surprise_in(step: Step) -> str | None:
    """How one of the `EXPECTED` transforms is not as we know it."""
    if patch := patch_of(step):
        return patch
    version = "2:" if is_v2(step) else "1:"
    marked = [name.removeprefix(version) for name in EXPECTED[name_of(step)]]
    expected = {name for name in marked if ":" not in name}
    found = set(vars(step)) - _module_attributes()
    for registry in ("_modules", "_buffers", "_parameters"):
        found.update(getattr(step, registry, ()))
    if found - expected:
        return f"it has the unknown attribute {min(found - expected)}"
    return f"it lacks the attribute {min(expected - found)}" if expected - found else None


@functools.cache
def _module_attributes() -> frozenset[str]:
    return frozenset(vars(_torch.module().nn.Module()))


def arguments_of(step: Any, image_types: frozenset[str]) -> dict[str, Any]:
    """The arguments for fastload's transform of the same name."""
    if surprise := surprise_in(step):
        raise Untranslatable(surprise)
    name = name_of(step)
    given = {key: getattr(step, key) for key in EXPECTED[name] if ":" not in key and key[0] != "_"}
    if stale := _stale_attribute(step):
        raise Untranslatable(f"its {stale} does not follow from its other attributes")
    if hasattr(step, "_fill"):  # which is the one that v2 reads
        for_masks = entry_for(step._fill, "mask") if isinstance(step.fill, Mapping) else None
        given["fill"] = {"Image": _photos_entry(step._fill, image_types), "Mask": for_masks}
    if isinstance(given.get("dtype"), Mapping):
        given["dtype"] = {"Image": _photos_entry(step.dtype, image_types)}
    if getter := getattr(step, "_labels_getter", None):
        if getattr(getter, "__name__", "") == _DEFAULT_GETTER:
            getter = "default"
        given["labels_getter"] = None if _is_torchvisions(getter) else getter
    if name == "RandomIoUCrop":
        given["sampler_options"] = given.pop("options")
    if name == "RandomCrop" and is_v2(step) and step.padding:
        left, right, top, bottom = step.padding
        given["padding"] = left, top, right, bottom
    return given


def _is_torchvisions(getter: object) -> bool:
    """Besides the default, its only getter is the one for `labels_getter=None`."""
    return full_name(getter) == "torchvision.transforms.v2._utils.<lambda>"


def _stale_attribute(step: Any) -> str | None:
    """torchvision derives these once, and then reads them in place of the arguments."""
    if hasattr(step, "_log_ratio") and not np.allclose(step._log_ratio.exp().tolist(), step.ratio):
        return "_log_ratio"
    if hasattr(step, "_dist") and not np.isclose(step._dist.concentration0.item(), step.alpha):
        return "_dist"
    for name in ("policies", "_policies"):
        if hasattr(step, name) and getattr(step, name) != step._get_policies(step.policy):
            return name
    return None


def entry_for(by_type: Mapping[object, Any], image_type: str) -> Any:
    """As v2 looks up a fill or a dtype: by the exact type."""
    by_name = {full_name(kind): value for kind, value in by_type.items()}
    return by_name.get(_KEYS[image_type], by_type.get("others"))


def _photos_entry(by_type: Mapping[object, Any], image_types: frozenset[str]) -> Any:
    first, *others = (entry_for(by_type, one) for one in image_types)
    if any(one != first for one in others):
        raise Untranslatable("it goes by the image's type, which only a call will show")
    return first
