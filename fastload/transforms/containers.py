"""Transforms that hold other transforms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fastload.op import Op
from fastload.transforms.transform import Transform, op_of


@dataclass(frozen=True)
class _Container(Transform):
    transforms: Sequence[Transform]

    def _children(self) -> tuple[Op, ...]:
        if not isinstance(self.transforms, Iterable):
            raise TypeError(f"transforms must be a list, not {self.transforms!r:.80}")
        # A tuple, so that an edit to `.transforms` fails where it would otherwise do nothing.
        vars(self)["transforms"] = tuple(self.transforms)
        return tuple(map(op_of, self.transforms))


@dataclass(frozen=True)
class Compose(_Container):
    """Applies the transforms in order."""

    def _describe(self) -> Op:
        return Op("sequence", children=self._children())
