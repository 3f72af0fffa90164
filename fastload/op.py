"""A transform in the form that the C core reads."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Op:
    name: str  # of an fl_op_kind in src/ops, whose draw function lists the args
    args: tuple[float, ...] = ()
    children: tuple[Op, ...] = ()
    fill: tuple[float, ...] = ()
    draws: bool = False

    @property
    def is_random(self) -> bool:
        return self.draws or any(child.is_random for child in self.children)


IDENTITY = Op("sequence")
