"""A transform in the form that the C core reads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Fills(NamedTuple):
    """What shows where an op looks outside the image."""

    photo: tuple[float, ...] = ()
    mask: float | None = None  # None leaves it to the mask


@dataclass(frozen=True)
class Op:
    name: str  # of an fl_op_kind in src/ops, whose draw function lists the args
    args: tuple[float, ...] = ()
    children: tuple[Op, ...] = ()
    fill: Fills = Fills()  # noqa: RUF009
    draws: bool = False
    fills: bool = False  # whether it is meant to show the fill, as opposed to on odd sizes only

    def walk(self) -> Iterator[Op]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def is_random(self) -> bool:
        return any(op.draws for op in self.walk())


IDENTITY = Op("sequence")


def maybe(p: float, *ops: Op) -> Op:
    return Op("maybe", (p,), ops, draws=0 < p < 1)
