"""A transform in the form that the C core reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from fastload.native.fallback import Translator

_GEOMETRY = frozenset(
    """resize resize_shorter random_resize scale_jitter random_shortest_size random_resized_crop
    center_crop random_crop iou_crop pad pad_if_smaller zoom_out shift flip rotate90
    affine rotation perspective elastic""".split()
)
_COLOUR = frozenset(
    "adjust shuffle_channels sharpness mask_bits gamma autocontrast equalize blur noise".split()
)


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
    models: Sequence[Any] = ()  # each field's, as in Pixels
    is_final: bool = False  # the values skip all later steps
    may_finish: bool = True  # false beside boxes and the like, which only the core can finish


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
    may_move: bool = False  # a Python step that is not known to leave each pixel in its place
    # For explain(): the transform as the user knows it, and why it is not native.
    label: str = field(default="", compare=False)
    why_python: str = field(default="", compare=False)
    # Of an op that was translated from torchvision: the step that runs the original.
    original: Op | None = field(default=None, compare=False)
    # Of any step that is not fastload's own: makes the op again, for another kind of input.
    translator: Translator | None = field(default=None, compare=False)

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
    def moves_pixels(self) -> bool:
        return any(op.name in _GEOMETRY or op.may_move for op in self.walk())

    @property
    def recolours(self) -> bool:
        return any(op.name in _COLOUR for op in self.walk())

    @property
    def is_random(self) -> bool:
        return any(op.draws for op in self.walk())


IDENTITY = Op("sequence")


def maybe(p: float, *ops: Op) -> Op:
    return Op("maybe", (p,), ops, draws=0 < p < 1)
