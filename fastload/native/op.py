"""A transform in the form that the C core reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

from fastload import _core

if TYPE_CHECKING:
    from fastload.native.fallback import Translator

# What an op declares of itself in src/ops, given its arguments.
Trait: TypeAlias = Literal[
    "random",  # its result can differ from sample to sample, so the cache stops before it
    "moves pixels",
    "shows fill",  # by design, as opposed to on odd sizes only
    "recolours",  # it can change the values of a grey photo, not just cover some
    "needs 8 bits",
    "white is 255",  # even after a change of dtype with no scaling
    "reads values",  # it works on what the numbers mean, not on how they are stored
    "changes meaning",  # of the stored numbers
]


def _shared_nan(value: float) -> float:
    """Tuples compare and hash a NaN by its identity."""
    return math.nan if math.isnan(value) else value


class _Fills(NamedTuple):
    photo: tuple[float, ...]
    mask: float | None  # None leaves it to the mask


class Fills(_Fills):
    """What shows where an op looks outside the image."""

    __slots__ = ()

    def __new__(cls, photo: Iterable[float] = (), mask: float | None = None) -> Fills:
        return super().__new__(cls, tuple(map(_shared_nan, photo)), mask and _shared_nan(mask))


class Planes(NamedTuple):
    """Marks an array as (channels, height, width), where a bare one has its channels last."""

    array: Any


class Stage(NamedTuple):
    """A sample's fields between native steps and a Python step."""

    values: list[Any]  # arrays of (channels, height, width) going in; anything coming out
    roles: Sequence[str]
    form: str  # what torchvision would be holding: "pil", "tensor", "image" or "array"
    fills: list[float | None]  # each field's own
    models: Sequence[Any] = ()  # each field's, as in Pixels
    is_final: bool = False  # the values skip all later steps
    may_finish: bool = True  # false beside boxes and the like, which only the core can finish
    # The rows of each field of boxes and of keypoints. A step that moves them returns new ones.
    boxes: Sequence[Any] = ()
    keypoints: Sequence[Any] = ()
    # Whether the field at a place is a mask that was widened from uint8, and would still fit it.
    is_widened: Callable[[int], bool] = lambda _: False


class PythonStep(Protocol):
    def __call__(self, stage: Stage, output: str) -> Stage: ...


@dataclass(frozen=True, slots=True)
class Op:
    name: str  # of an fl_op_kind in src/ops, which declares the args
    args: tuple[float, ...] = ()
    children: tuple[Op, ...] = ()
    fill: Fills = Fills()  # noqa: RUF009
    names: tuple[Any, ...] | None = None  # of views that come as a dict
    call: PythonStep | None = field(default=None, compare=False)
    may_move: bool = False  # a Python step that is not known to leave each pixel in its place
    # A Python step that moves boxes, keypoints and instance masks itself, and may drop boxes.
    takes_objects: bool = False
    refusals: tuple[tuple[str, str], ...] = ()  # the roles that it cannot move, each with why
    # For explain(): the transform as the user knows it, and why it is not native.
    label: str = field(default="", compare=False)
    why_python: str = field(default="", compare=False)
    # Of an op that was translated from torchvision: the step that runs the original.
    original: Op | None = field(default=None, compare=False)
    # Of any step that is not fastload's own: makes the op again, for another kind of input.
    translator: Translator | None = field(default=None, compare=False)
    # Its own, without those of its children.
    traits: frozenset[Trait] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "traits", _core.op_traits(self))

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
    def fills(self) -> bool:
        return "shows fill" in self.traits

    @property
    def moves_pixels(self) -> bool:
        return any("moves pixels" in op.traits or op.may_move for op in self.walk())

    @property
    def removes_boxes(self) -> bool:
        return any(op.name == "tidy_boxes" or op.takes_objects for op in self.walk())

    @property
    def recolours(self) -> bool:
        return any("recolours" in op.traits for op in self.walk())

    @property
    def is_random(self) -> bool:
        return any("random" in op.traits for op in self.walk())


IDENTITY = Op("sequence")


def maybe(p: float, *ops: Op) -> Op:
    return Op("maybe", (p,), ops)
