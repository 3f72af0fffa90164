"""Transforms that hold other transforms."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastload.native.op import IDENTITY, Op, maybe
from fastload.transforms import arguments as read
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class _Container(Transform):
    transforms: Sequence[Any]

    def _children(self, in_order: bool = False) -> tuple[Op, ...]:
        from fastload.transforms import translate  # which builds containers in its turn

        if not isinstance(self.transforms, Iterable):
            raise TypeError(f"transforms must be a list, not {self.transforms!r:.80}")
        # A tuple, so that an edit to `.transforms` fails where it would otherwise do nothing.
        vars(self)["transforms"] = tuple(self.transforms)
        if in_order:
            return translate.chain(self.transforms)
        return tuple(map(translate.op_of, self.transforms))


@dataclass(frozen=True)
class Compose(_Container):
    """Applies the transforms in order."""

    def _describe(self) -> Op:
        return Op("sequence", children=self._children(in_order=True))


@dataclass(frozen=True)
class RandomApply(_Container):
    """With probability `p`, applies all of the transforms in order."""

    p: float = 0.5

    def _describe(self) -> Op:
        return maybe(read.probability(self.p), *self._children(in_order=True))


@dataclass(frozen=True)
class RandomChoice(_Container):
    """Applies one of the transforms, picked by the weights `p`, or evenly."""

    p: Sequence[float] | None = None

    def _describe(self) -> Op:
        children = self._children()
        if not children:
            raise ValueError("there is no transform to choose")
        count = len(children)
        weights = [1] * count if self.p is None else read.numbers("p", self.p, [count])
        totals = list(itertools.accumulate(weights))
        if min(weights) < 0 or not totals[-1]:
            raise ValueError(f"p must be weights of 0 or more, not all 0, but is {self.p!r}")
        return Op("choice", tuple(total / totals[-1] for total in totals), children)


@dataclass(frozen=True)
class RandomOrder(_Container):
    """Applies all of the transforms, in a random order."""

    def _describe(self) -> Op:
        from fastload.transforms.translate import placed

        children = self._children()
        followed = tuple(placed(child, len(children) > 1) for child in children)
        return Op("shuffled", children=followed)


@dataclass(frozen=True)
class Identity(Transform):
    """Does nothing: the plain option of a `RandomChoice`."""

    def _describe(self) -> Op:
        return IDENTITY


@dataclass(frozen=True)
class Views(Transform):
    """Several results from one read and one decode: a list, or a dict if `transforms` is one.

    Each view has draws of its own. Steps before it in a `Compose` are drawn once for all of them.
    """

    transforms: Sequence[Any] | Mapping[Any, Any]

    def _describe(self) -> Op:
        given = self.transforms
        names = tuple(given) if isinstance(given, Mapping) else None
        views = list(given.values() if isinstance(given, Mapping) else given)
        if not views:
            raise ValueError("there must be at least one view")
        children = RandomChoice(views).op.children
        return Op("views", children=children, names=names)
