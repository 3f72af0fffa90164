"""Decoded pixels, with what the core has to know about them."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

Reading: TypeAlias = Literal["colours", "bands", "values"]  # as fl_reading
Meaning: TypeAlias = Literal["bands", "colours", "indices"]  # as fl_meaning


class Pixels(NamedTuple):
    """All but the first and the last are as in fl_traits."""

    planes: NDArray[Any]  # (channels, height, width)
    meaning: Meaning = "bands"
    is_lossy: bool = False
    orientation: int = 1
    pages: int = 1
    white: float = 0
    is_inverted: bool = False
    dropped_bits: int = 0
    model: Any = None  # a PIL image in the mode that they had, if that is not L or RGB


class StandIn:
    """An image, an array or a tensor that has no pixels yet: see fastload.deferral."""

    __slots__ = ()
    _view: Any = None  # of an array or a tensor

    def frozen(self) -> Any:
        """A copy that no later write reaches."""
        raise NotImplementedError
