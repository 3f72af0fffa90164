"""torchvision's v1 and v2 transforms into ours. What has no exact twin runs as Python."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from fastload import _core, transforms
from fastload.fields.spec import PHOTO
from fastload.native.op import IDENTITY, Op
from fastload.transforms import arguments
from fastload.transforms.foreign import Foreign, NotingForm
from fastload.transforms.transform import Transform

_SEQUENTIAL = "torch.nn.modules.container.Sequential"
_CONTAINERS = ("Compose", "RandomApply", "RandomChoice", "RandomOrder")
_RESIZES = ("Resize", "RandomResizedCrop", "RandomResize", "ScaleJitter", "RandomShortestSize")
# What torchvision holds after these.
_FORMS = {
    "ToTensor": "tensor",
    "PILToTensor": "tensor",
    "ToPureTensor": "tensor",
    "ToImage": "image",
}
# These leave each pixel in its place.
_IN_PLACE = (
    *_FORMS,
    *"""ToPILImage ToDtype ConvertImageDtype Normalize LinearTransformation Grayscale RGB
    ColorJitter RandomPhotometricDistort RandomChannelPermutation RandomInvert RandomPosterize
    RandomSolarize RandomAutocontrast RandomEqualize RandomAdjustSharpness GaussianBlur
    RandomGrayscale GaussianNoise JPEG RandomErasing Identity""".split(),
)
_PROBE = (3, 64, 64, "uint8")
# The core runs these on 8-bit levels, where torchvision goes by the dtype's white.
_LEVEL_OPS = ("adjust", "sharpness", "mask_bits", "gamma", "autocontrast", "equalize")
# Whether the core can run a chain depends on these ops alone.
_VALUE_OPS = (
    *_LEVEL_OPS,
    *"normalize to_dtype to_tensor grey shuffle_channels noise erase".split(),
)


class _Untranslatable(Exception):
    """Its message says why."""


def op_of(transform: Any) -> Op:
    if isinstance(transform, Transform):
        return transform.op
    ops = chain([transform])
    return ops[0] if len(ops) == 1 else Op("sequence", children=ops)


def chain(steps: Iterable[Any]) -> tuple[Op, ...]:
    """The ops for steps that run in order, ours and others mixed."""
    steps = list(_flattened(steps))
    ops: list[Op] = []
    form, all_python = "pil", False
    new_form = None  # that the steps since the last Python step have left
    for at, step in enumerate(steps):
        rest = steps[at + 1 :]
        try:
            if isinstance(step, Transform):
                op = placed(step.op, bool(rest), new_form)
            elif all_python:
                raise _Untranslatable("it follows a Python step on floats")
            else:
                original = _in_python(step, "the PIL image is not L or RGB", new_form, rest)
                op = dataclasses.replace(_checked(_twin(step, form), ops), original=original)
        except _Untranslatable as why:
            op = _in_python(step, str(why), new_form, rest)
            all_python = all_python or _gives_floats(ops)
        if any(not isinstance(one, Transform) or _has_foreign(one.op) for one in rest):
            op = _noting_form(op, new_form)
        ops.append(op)
        new_form = _form_after(op, new_form)
        if _has_foreign(op) or _always_runs_python(op):
            # Only a call shows whether it returns a PIL image or a tensor.
            had_pil = form in ("pil", "unknown") or _name_of(step) == "ToPILImage"
            form = "unknown" if had_pil else "likely a tensor"
        form = new_form or form
    return tuple(ops)


def _in_python(step: Any, why: str, form: str | None, rest: list[Any]) -> Op:
    has_ours = any(isinstance(one, Transform) for one in rest)
    call = Foreign(step, form, None if has_ours else rest)
    label = getattr(step, "__name__", type(step).__name__)
    may_move = _name_of(step) not in _IN_PLACE
    return Op("python", draws=True, call=call, may_move=may_move, label=label, why_python=why)


def placed(op: Op, is_followed: bool, form: str | None = None) -> Op:
    """Tells the op's Python steps about what is round it, which they were made without knowing."""
    if isinstance(call := op.call, Foreign):
        call = Foreign(call.transform, call.form or form, None if is_followed else call.rest)
        return dataclasses.replace(op, call=call)
    if op.original:
        return dataclasses.replace(op, original=placed(op.original, is_followed, form))
    if not any(one.call or one.original for one in op.walk()):
        return op
    children = []
    for child in op.children:
        children.append(placed(child, is_followed, form))
        if op.name in ("sequence", "maybe"):
            form = _form_after(child, form)
    return dataclasses.replace(op, children=tuple(children))


def _noting_form(op: Op, form: str | None) -> Op:
    """Makes our own Python steps pass on the type that they return, if they run in every draw.

    One that is drawn does not, or later steps would treat the samples of a batch differently.
    """
    if op.name == "python" and op.call and not isinstance(op.call, Foreign):
        return dataclasses.replace(op, call=NotingForm(op.call, form))
    if op.name != "sequence":
        return op
    children = []
    for child in op.children:
        children.append(_noting_form(child, form))
        form = _form_after(child, form)
    return dataclasses.replace(op, children=tuple(children))


def _has_foreign(op: Op) -> bool:
    return any(isinstance(one.call, Foreign) for one in op.walk())


def _always_runs_python(op: Op) -> bool:
    if op.name == "sequence":
        return any(map(_always_runs_python, op.children))
    return op.name == "python"


def _form_after(op: Op, form: str | None) -> str | None:
    """None if it is whatever the last Python step returned."""
    if op.name == "python":
        return None
    for child in op.children if op.name == "sequence" else ():
        form = _form_after(child, form)
    return _FORMS.get(op.label, form)


def folder_op(transform: Any, then: Op | None, is_raw: bool) -> Op:
    """A dataset's own transform and the loader's. Raw samples are seen before any collation."""
    steps = list(_flattened([] if transform is None else [transform]))
    if then:
        steps.append(_Translated(then))
    if is_raw and not any(isinstance(one, Transform) or _name_of(one) in _FORMS for one in steps):
        steps.append(to_pil_image)
    return Op("sequence", children=chain(steps))


def to_pil_image(image: Any) -> Any:
    """A Python step is given a PIL image, and a last one ends on it."""
    return image


def _name_of(step: Any) -> str | None:
    """Only for torchvision's own types, since a subclass may mean something else."""
    kind = type(step)
    return kind.__name__ if kind.__module__.startswith("torchvision.transforms.") else None


def _flattened(steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        if isinstance(step, type) or not callable(step):
            raise TypeError(f"expected a transform, not {step!r:.80}")
        if _name_of(step) == "Compose":
            yield from _flattened(step.transforms)
        elif f"{type(step).__module__}.{type(step).__name__}" == _SEQUENTIAL:
            yield from _flattened(step)
        elif type(step).__module__.startswith("albumentations."):
            yield transforms.Albumentations(step)
        else:
            yield step


def _twin(step: Any, form: str) -> Op:
    if step is to_pil_image:
        raise _Untranslatable("your code gets single samples, as torchvision would give them")
    name = _name_of(step)
    if name is None:
        bases = (one for one in type(step).__mro__ if one.__module__.startswith("torchvision."))
        if (base := next(bases, Transform).__name__) != "Transform":
            raise _Untranslatable(f"a subclass of {base} may mean something else")
        raise _Untranslatable("it is not one of torchvision's")
    if name == "ToTensor" and ".v2." in type(step).__module__ and form != "pil":
        if form not in _FORMS.values():
            raise _Untranslatable("it scales a PIL image, but not a tensor")
        return IDENTITY
    if name in ("PILToTensor", "ToPureTensor"):
        return dataclasses.replace(IDENTITY, label=name)
    if name == "ConvertImageDtype":
        return transforms.ToDtype(step.dtype, scale=True).op
    if name == "Lambda":
        raise _Untranslatable("it is your function")
    if name not in transforms.__all__ or name == "Transform":
        raise _Untranslatable("it has no native twin")
    try:
        kind = getattr(transforms, name)
        options = _options(step, kind, form)
        op: Op = kind(**options).op
    except (TypeError, ValueError) as error:
        raise _Untranslatable(str(error)) from None
    return op


def _options(step: Any, kind: Any, form: str) -> dict[str, Any]:
    name = kind.__name__
    options = {
        field.name: getattr(step, field.name)
        for field in dataclasses.fields(kind)
        if hasattr(step, field.name)
    }
    if hasattr(step, "_labels_getter") and name != "SanitizeBoundingBoxes":  # MixUp and CutMix
        getter = step._labels_getter
        options["labels_getter"] = "default" if "default" in getter.__name__ else getter
    if name == "RandomIoUCrop":
        options["sampler_options"] = step.options
    if name in _CONTAINERS:
        options["transforms"] = [_Translated(_nested(child, form)) for child in step.transforms]
    if name == "RandomCrop" and ".v2." in type(step).__module__ and step.padding:
        left, right, top, bottom = step.padding
        options["padding"] = left, top, right, bottom
    if name in _RESIZES and form != "pil":
        mode = getattr(step.interpolation, "value", step.interpolation)
        if mode == "nearest" or (arguments.filter_of(mode) and not step.antialias):
            raise _Untranslatable("on tensors, torchvision resizes another way at these settings")
    if name == "ToDtype" and form in ("pil", "unknown"):
        raise _Untranslatable("torchvision leaves a PIL image as it is here")
    return options


def _nested(step: Any, form: str) -> Op:
    if _name_of(step) in _FORMS:
        raise _Untranslatable(f"it holds {_name_of(step)}")
    try:
        return step.op if isinstance(step, Transform) else _twin(step, form)
    except _Untranslatable as why:
        raise _Untranslatable(f"it holds {type(step).__name__}, and {why}") from None


class _Translated(Transform):
    def __init__(self, op: Op) -> None:
        self.op = op

    def _describe(self) -> Op:
        return self.op


def _value_ops(ops: Iterable[Op]) -> list[Op]:
    """With every branch taken, and without geometry, views and Python."""
    found = []
    for op in ops:
        if op.name in _VALUE_OPS:
            found.append(op)
        elif op.name != "views":
            found += _value_ops(op.children)
    return found


def _resulting_dtype(ops: Iterable[Op]) -> str:
    recipe = _core.Recipe(Op("sequence", children=tuple(_value_ops(ops))), [PHOTO])
    return recipe.foresee([_PROBE], 0)[0][3]


def _checked(op: Op, before: list[Op]) -> Op:
    """The core refuses a few orders that torchvision allows, such as colour after Normalize."""
    try:
        _resulting_dtype([*before, op])
    except ValueError as error:
        raise _Untranslatable(str(error)) from None
    if any(one.name in _LEVEL_OPS for one in op.walk()) and _moves_white([*before, op]):
        raise _Untranslatable("after a ToDtype with no scale, torchvision has another white")
    return op


def _moves_white(ops: list[Op]) -> bool:
    """Whether a dtype changes without the values being scaled to it."""
    ops = _value_ops(ops)
    for at, op in enumerate(ops):
        if op.name == "to_dtype" and not op.args[1]:
            old, new = _resulting_dtype(ops[:at]), _resulting_dtype(ops[: at + 1])
            if old != new and not ("float" in old and "float" in new):
                return True
    return False


def _gives_floats(ops: list[Op]) -> bool:
    try:
        return _resulting_dtype(ops) != "uint8"
    except ValueError:
        return True
