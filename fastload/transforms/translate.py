"""Translating torchvision's v1 and v2 transforms into native ops. Any other step runs as Python."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fastload import transforms
from fastload.fields.spec import PHOTO
from fastload.native.fallback import ANY_TYPE, CONVERSIONS, TENSOR_TYPES, Input, op_for
from fastload.native.op import IDENTITY, Op
from fastload.transforms.attributes import (
    EXPECTED,
    Step,
    Untranslatable,
    arguments_of,
    full_name,
    name_of,
    patch_of,
    surprise_in,
)
from fastload.transforms.foreign import Foreign, may_move
from fastload.transforms.mismatch import mismatch
from fastload.transforms.transform import Transform

_SEQUENTIAL = "torch.nn.modules.container.Sequential"
_TO_TENSOR = ("ToTensor", "PILToTensor", "ToImage")


def op_of(transform: Step) -> Op:
    if isinstance(transform, Transform):
        return transform.op
    ops = chain([transform])
    return ops[0] if len(ops) == 1 else Op("sequence", children=ops)


def chain(steps: Iterable[Step]) -> tuple[Op, ...]:
    """The ops for steps that run in order, ours and others mixed, as they would be for a file."""
    flat, ops = tuple(_flattened(steps)), []
    for at, step in enumerate(flat):
        rest = flat[at + 1 :]
        if isinstance(step, Transform):
            ops.append(placed(step.op, bool(rest)))
        else:
            has_ours = any(isinstance(one, Transform) for one in rest)
            ops.append(_Translator(step, None if has_ours else rest).in_python())
    return op_for(Op("sequence", children=tuple(ops)), [PHOTO]).children


def placed(op: Op, is_followed: bool) -> Op:
    """If other steps follow the op, its Python steps must hand their results back to the core."""
    if not is_followed or not any(one.translator for one in op.walk()):
        return op
    if isinstance(op.translator, _Translator):
        return replace(op, translator=replace(op.translator, rest=None))
    return replace(op, children=tuple(placed(child, True) for child in op.children))


def folder_op(transform: Step | None, then: Op | None, is_raw: bool, defers: bool) -> Op | None:
    """A dataset's own transform and the loader's, or None if the dataset is to run its own.

    Raw samples are seen before any collation.
    """
    steps = list(_flattened([] if transform is None else [transform]))
    has_ours = any(isinstance(one, Transform) for one in steps)
    if is_raw and not (then or has_ours or any(name_of(one) in _TO_TENSOR for one in steps)):
        return None
    if defers and not has_ours and any(one.call for op in chain(steps) for one in op.walk()):
        return None
    return Op("sequence", children=chain([*steps, _Translated(then)] if then else steps))


def _flattened(steps: Iterable[Any]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, type) or not callable(step):
            raise TypeError(f"expected a transform, not {step!r:.80}")
        if name_of(step) == "Compose" and not surprise_in(step):
            yield from _flattened(step.transforms)
        elif full_name(type(step)) == _SEQUENTIAL and not patch_of(step):
            yield from _flattened(step)
        elif any(base.__module__.startswith("albumentations.") for base in type(step).__mro__):
            yield transforms.Albumentations(step)
        else:
            yield step


@dataclass(frozen=True)
class _Translator:
    step: Step
    rest: tuple[Step, ...] | None  # as for Foreign

    def op_for(self, given: Input) -> Op:
        try:
            op = _native(self.step, given)
        except Untranslatable as why:
            return self.in_python(str(why))
        if reason := mismatch(self.step, op, given):
            return self.in_python(reason)
        return replace(op, original=self.in_python(), translator=self)

    def in_python(self, why: str = "") -> Op:
        label = getattr(self.step, "__name__", type(self.step).__name__)
        return Op(
            "python",
            call=Foreign(self.step, self.rest),
            may_move=may_move(self.step),
            label="Compose([...])" if label == "Compose" else label,  # explain() hides a plain one
            why_python=why,
            translator=self,
        )

    def after_python(self, given: Input) -> Input:
        after = given.converted(name_of(self.step))
        try:
            return after.after(_native(self.step, given)).from_python(after.types)
        except Untranslatable:
            if name_of(self.step) == "ToPILImage":
                return Input(given.specs)
        if self.rest is None and may_move(self.step):
            return after.from_python(ANY_TYPE)
        # If it turns a PIL image into a tensor, or the reverse, Foreign runs the rest itself.
        tensors = TENSOR_TYPES if after.types != {"pil"} else frozenset()
        return after.from_python(after.types | tensors)


def _native(step: Step, given: Input) -> Op:
    name = name_of(step)
    if name not in EXPECTED:
        raise Untranslatable(_why_unknown(step))
    try:
        arguments = arguments_of(step, given.types)
        if name in ("PILToTensor", "ToPureTensor"):
            return replace(IDENTITY, label=name)
        if name == "ConvertImageDtype":
            return transforms.ToDtype(**arguments, scale=True).op
        if "transforms" in arguments:
            return _container(name, arguments, given)
        if not hasattr(transforms, name):
            raise Untranslatable("it has no native op")
        transform: Transform = getattr(transforms, name)(**arguments)
    except (TypeError, ValueError) as error:
        raise Untranslatable(str(error)) from None
    return transform.op


def _why_unknown(step: Step) -> str:
    if name := name_of(step):
        return "it is your function" if name == "Lambda" else "it has no native op"
    if full_name(type(step)) == _SEQUENTIAL and (patch := patch_of(step)):
        return patch
    bases = (one for one in type(step).__mro__ if one.__module__.startswith("torchvision."))
    if (base := next(bases, Transform).__name__) != "Transform":
        return f"a subclass of {base} may mean something else"
    return "it is not one of torchvision's"


def _container(name: str, arguments: dict[str, Any], given: Input) -> Op:
    children = []
    for child in arguments.pop("transforms"):
        if name_of(child) in CONVERSIONS:
            raise Untranslatable(f"it holds {name_of(child)}")
        if not isinstance(child, Transform):
            try:
                op = _native(child, given)
            except Untranslatable as why:
                raise Untranslatable(f"it holds {type(child).__name__}, and {why}") from None
            child = _Translated(replace(op, translator=_Translator(child, None)))
        children.append(_Translated(placed(child.op, True)))
    container: Transform = getattr(transforms, name)(children, **arguments)
    return container.op


class _Translated(Transform):
    def __init__(self, op: Op) -> None:
        self.op = op

    def _describe(self) -> Op:
        return self.op
