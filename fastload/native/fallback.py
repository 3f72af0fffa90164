"""Choosing, for a sample's fields, which translated steps are native and which fall back to Python.

The choice follows what torchvision would hold at each step, since it has one implementation for
PIL images, which the core matches, and another for tensors.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from fastload import _core
from fastload.fields.spec import PHOTO, FieldSpec
from fastload.libraries import _pillow, _torch
from fastload.native.op import Op, Planes, PythonStep, Stage

# An image's type in torchvision is "pil", "tensor", "image" (a tv_tensor) or "array".
TENSOR_TYPES = frozenset(["tensor", "image"])
ANY_TYPE = TENSOR_TYPES | {"pil"}
CONVERSIONS = {
    "ToTensor": {"pil": "tensor", "array": "tensor"},
    "PILToTensor": {"pil": "tensor"},
    "ToPureTensor": {"image": "tensor"},
    "ToImage": dict.fromkeys([*ANY_TYPE, "array"], "image"),
    "ToPILImage": dict.fromkeys([*ANY_TYPE, "array"], "pil"),
}
# Whether the core can run a chain depends only on ops with these traits.
_VALUE_TRAITS = frozenset(["needs 8 bits", "reads values", "changes meaning"])
_STACKING_ROLES = ("photo", "mask", "map")
_PIXEL_ROLES = (*_STACKING_ROLES, "instances")


class Translator(Protocol):
    def op_for(self, given: Input) -> Op:
        """The native op if that gives the step's own result, or else a Python step."""

    def after_python(self, given: Input) -> Input:
        """What the next step gets when this one has run as Python."""


@dataclass(frozen=True)
class Input:
    """What is known of a step's input before any sample is loaded. The default is a photo file."""

    specs: tuple[FieldSpec, ...] = (PHOTO,)
    types: frozenset[str] = frozenset(["pil"])  # that torchvision might hold
    stored_dtype: str = "uint8"  # that the core was handed, by the dataset or a Python step
    value_ops: tuple[Op, ...] = ()  # since then
    conversions: tuple[str, ...] = ()  # since then, which the core has no need to make
    follows_python_floats: bool = False  # or any other dtype but uint8

    @classmethod
    def of(cls, specs: Sequence[FieldSpec]) -> Input:
        photos = [spec for spec in specs if spec.role == "photo"] or [PHOTO]
        dtypes = {spec.tensor_dtype or "uint8" for spec in photos} - {"uint8"}
        types = frozenset(spec.tensor_form or "pil" for spec in photos)
        return cls(tuple(specs), types, min(dtypes, default="uint8"))

    @property
    def dtype(self) -> str:
        return functools.reduce(_dtype_after, self.value_ops, self.stored_dtype)

    @property
    def has_objects(self) -> bool:
        return any(spec.role in ("boxes", "keypoints", "instances") for spec in self.specs)

    def after(self, op: Op) -> Input:
        """A native op, with every branch taken."""
        return replace(self, value_ops=(*self.value_ops, *_value_ops([op])))

    def converted(self, name: str) -> Input:
        if name not in CONVERSIONS:
            return self
        types = frozenset(type_after(one, name) for one in self.types)
        return replace(self, types=types, conversions=(*self.conversions, name))

    def from_python(self, types: frozenset[str]) -> Input:
        is_deep = self.follows_python_floats or self.dtype != "uint8"
        return Input(self.specs, types, self.dtype, follows_python_floats=is_deep)

    def refusal(self, op: Op) -> str | None:
        """The core cannot run a few orders that torchvision can, such as colour after Normalize."""
        if not (own := _value_ops([op])):
            return None
        try:
            recipe = _core.Recipe(Op("sequence", children=(*self.value_ops, *own)), [PHOTO])
            recipe.foresee([(3, 64, 64, self.stored_dtype)], 0)
        except ValueError as error:
            return str(error)
        if any("white is 255" in one.traits for one in own) and self._has_moved_white():
            return "after a ToDtype with no scale, torchvision has another white"
        return None

    def _has_moved_white(self) -> bool:
        old = self.stored_dtype
        for op in self.value_ops:
            new = _dtype_after(old, op)
            is_scaled = op.name != "to_dtype" or op.args[1]
            if not is_scaled and old != new and not ("float" in old and "float" in new):
                return True
            old = new
        return False


def type_after(image_type: str, name: str) -> str:
    return CONVERSIONS.get(name, {}).get(image_type, image_type)


def _dtype_after(dtype: str, op: Op) -> str:
    if op.name == "to_dtype":
        return _core.DTYPES[int(op.args[0])]
    return "float32" if op.name in ("to_tensor", "normalize") and "float" not in dtype else dtype


def _value_ops(ops: Iterable[Op]) -> list[Op]:
    found = []
    for op in ops:
        if op.traits & _VALUE_TRAITS:
            found.append(op)
        elif op.name != "views":
            found += _value_ops(op.children)
    return found


def op_for(op: Op, specs: Sequence[FieldSpec]) -> Op:
    """The op to run on samples that have these fields."""
    return _resolved(op, Input.of(specs), is_drawn=False)[0]


def _resolved(op: Op, given: Input, is_drawn: bool) -> tuple[Op, Input]:
    """With what the next step gets. A drawn op is one that only some samples go through."""
    if op.translator:
        op = op.translator.op_for(given)
    if op.name == "python":
        return _resolved_python(op, given, is_drawn)
    if not any(_has_choices(child) for child in op.children):
        return op, given.after(op).converted(op.label)
    children, ends, current = [], [given], given
    for child in op.children:
        start = given if op.name in ("choice", "views") else current
        child, current = _resolved(child, start, is_drawn or op.name != "sequence")
        children.append(child)
        ends.append(current)
    op = replace(op, children=tuple(children))
    if op.name == "sequence":
        return op, current
    types = frozenset().union(*(end.types for end in ends))
    deep = next((end for end in reversed(ends) if end.follows_python_floats), None)
    merged = replace(deep or given.after(op), types=types, conversions=given.conversions)
    if op.name == "shuffled" and any(child.translator for child in children):
        # Any of them may come last, with the input that the others have left.
        op = replace(op, children=tuple(_resolved(one, merged, True)[0] for one in children))
    return op, merged


def _has_choices(op: Op) -> bool:
    return any(
        one.translator or one.name == "python" or one.label in CONVERSIONS for one in op.walk()
    )


def _resolved_python(op: Op, given: Input, is_drawn: bool) -> tuple[Op, Input]:
    for role, why in op.refusals:
        if any(spec.role == role for spec in given.specs):
            raise ValueError(f"{op.label} cannot move this sample's {role}: {why}")
    if op.may_move and given.has_objects and not op.takes_objects:
        raise ValueError(
            f"{op.label} runs as Python, which cannot move boxes or keypoints: {op.why_python}. "
            "Use fastload's own transform, or if it changes only colours, call it from T.Lambda"
        )
    if op.translator:
        after = op.translator.after_python(given)
    else:
        after = given.from_python(given.types if is_drawn else ANY_TYPE)
    step = op.call.step if isinstance(op.call, _OnPixels) else op.call
    assert step
    return replace(op, call=_OnPixels(step, given.conversions, is_drawn, op.takes_objects)), after


@dataclass(frozen=True)
class _OnPixels:
    """Runs a Python step on a sample's photos, masks and maps, and keeps track of their type."""

    step: PythonStep
    conversions: tuple[str, ...]
    is_drawn: bool
    takes_objects: bool

    def __call__(self, stage: Stage, output: str) -> Stage:
        roles = _PIXEL_ROLES if self.takes_objects else _STACKING_ROLES
        shown = [at for at, role in enumerate(stage.roles) if role in roles]
        pixels = Stage(
            [stage.values[at] for at in shown],
            [stage.roles[at] for at in shown],
            functools.reduce(type_after, self.conversions, stage.form),
            [stage.fills[at] for at in shown],
            [stage.models[at] for at in shown],
            may_finish=len(shown) == len(stage.roles),
            boxes=stage.boxes if self.takes_objects else (),
            keypoints=stage.keypoints if self.takes_objects else (),
            is_widened=lambda at: stage.is_widened(shown[at]),
        )
        done = self.step(pixels, output)
        results = dict(zip(shown, done.values, strict=True))
        values = [results.get(at, Planes(one)) for at, one in enumerate(stage.values)]
        # After a drawn step, later ones would otherwise treat a batch's samples differently.
        image_type = done.form if self.is_drawn else _type_returned(done)
        return stage._replace(
            values=values,
            form=image_type,
            is_final=done.is_final,
            boxes=done.boxes,
            keypoints=done.keypoints,
        )


def _type_returned(stage: Stage) -> str:
    photo = stage.values[stage.roles.index("photo")] if "photo" in stage.roles else None
    if _pillow.is_image(photo):
        return "pil"
    return "tensor" if _torch.is_tensor(photo) and stage.form != "image" else stage.form
