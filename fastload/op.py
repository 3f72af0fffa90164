"""A transform in the form that the C core reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Fills(NamedTuple):
    """What shows where an op looks outside the image."""

    photo: tuple[float, ...] = ()
    mask: float | None = None  # None leaves it to the mask


class Planes(NamedTuple):
    """Marks an array as (channels, height, width), where a bare one has its channels last."""

    array: Any


class Stage(NamedTuple):
    """A sample's fields between native steps and a Python step."""

    values: list[Any]  # arrays of (channels, height, width) going in; anything coming out
    roles: Sequence[str]
    form: str  # what torchvision would be holding: "pil", "tensor", "image" or "array"
    fills: list[float | None]  # each field's own
    is_final: bool = False  # the values skip all later steps


class PythonStep(Protocol):
    def __call__(self, stage: Stage, output: str) -> Stage: ...


@dataclass(frozen=True)
class Op:
    name: str  # of an fl_op_kind in src/ops, whose draw function lists the args
    args: tuple[float, ...] = ()
    children: tuple[Op, ...] = ()
    fill: Fills = Fills()  # noqa: RUF009
    draws: bool = False
    fills: bool = False  # whether it is meant to show the fill, as opposed to on odd sizes only
    names: tuple[Any, ...] | None = None  # of views that come as a dict
    call: PythonStep | None = field(default=None, compare=False)
    # For explain(): the transform as the user knows it, and why it is not native.
    label: str = field(default="", compare=False)
    why_python: str = field(default="", compare=False)

    def walk(self) -> Iterator[Op]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def views(self) -> Op | None:
        """The op that makes several views, which only sequences can hold."""
        if self.name == "sequence":
            return next(filter(None, (child.views for child in self.children)), None)
        return self if self.name == "views" else None

    @property
    def is_random(self) -> bool:
        return any(op.draws for op in self.walk())


IDENTITY = Op("sequence")


def maybe(p: float, *ops: Op) -> Op:
    return Op("maybe", (p,), ops, draws=0 < p < 1)
