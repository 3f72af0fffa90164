"""What is known of Albumentations' transforms before they run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

_BORDER_CONSTANT, _BORDERS_THAT_REFLECT = 0, (2, 4)  # OpenCV's
_MASK_READERS = ("CropNonEmptyMaskIfExists", "MaskDropout", "ConstrainedCoarseDropout")
_REFLECTORS = ("HorizontalFlip", "VerticalFlip", "Transpose", "D4", "Affine", "Lambda")


def walk(transform: Any) -> Iterator[Any]:
    yield transform
    for inner in getattr(transform, "transforms", ()):
        yield from walk(inner)


def is_a(transform: Any, *names: str) -> bool:
    return any(kind.__name__ in names for kind in type(transform).__mro__)


def moves(transform: Any) -> bool:
    """Only the steps that move pixels do anything to a mask."""
    return any(
        hasattr(one, "apply_to_mask") and not is_a(one, "ToTensorV2") for one in walk(transform)
    )


def params_for(transform: Any, target: str) -> Any:
    """The user's BboxParams or KeypointParams, or None."""
    processors = (getattr(one, "processors", {}).get(target) for one in walk(transform))
    return next((one.params for one in processors if one), None)


def _has_border(step: Any, *modes: int) -> bool:
    return getattr(step, "border_mode", None) in modes and getattr(step, "pad_if_needed", True)


def shows_fill(step: Any) -> bool:
    """Whether it can bring in `fill_mask` from outside the image."""
    return (
        hasattr(step, "fill_mask")
        and _has_border(step, _BORDER_CONSTANT)
        and not getattr(step, "crop_border", False)
    )


def paints_only_bytes(step: Any) -> bool:
    """Whether uint8 can hold what it may put in a mask."""
    given = [getattr(step, name, None) for name in ("fill_mask", "mask_drop_value")]
    values = [value for one in given if one is not None for value in np.ravel(one)]
    return all(isinstance(one, np.number) and 0 <= one <= 255 for one in values)


def reads_mask(step: Any) -> bool:
    """Whether its draw depends on what the mask holds."""
    return is_a(step, *_MASK_READERS) or "mask" in getattr(step, "targets_as_params", ())


def may_reflect(step: Any) -> bool:
    rule = getattr(step, "apply_to_keypoints", None)
    is_users = rule is not None and not rule.__module__.startswith("albumentations.")
    return is_users or is_a(step, *_REFLECTORS)


def refusals(transform: Any) -> Iterator[tuple[str, str]]:
    """The roles of the fields that it cannot move, each with the cause."""
    for step in walk(transform):
        if hasattr(step, "transforms") or not moves(step):
            continue
        for role, target in (("boxes", "bboxes"), ("keypoints", "keypoints")):
            if fault := _fault(step, target):
                yield role, f"{type(step).__name__} {fault}"


def _fault(step: Any, target: str) -> str | None:
    rule = step.targets.get(target)
    if rule is None or getattr(rule, "__qualname__", "").startswith("DualTransform."):
        return f"has no rule for them (apply_to_{target})"
    if is_a(step, "Mosaic"):
        return "adds the objects of other samples: call it in the dataset"
    if is_a(step, "RandomGridShuffle") and target == "bboxes":
        return "can split an object into several: call it in the dataset"
    copies_objects = is_a(step, "Pad", "BaseCropAndPad", "Affine", "Rotate")
    if copies_objects and _has_border(step, *_BORDERS_THAT_REFLECT):
        return "can multiply objects in its mirrored border: give it another border_mode"
    if target == "bboxes" and getattr(step, "bbox_labels", None) is not None:
        return "picks boxes by their labels, which it is not given: call it in the dataset"
    return None
