"""What the core finds out about a photo, when it is asked for that in place of pixels."""

from __future__ import annotations

from typing import NamedTuple

from fastload.fields.spec import Shape
from fastload.libraries.pixels import Meaning


class Survey(NamedTuple):
    stored: Shape
    meaning: Meaning
    orientation: int
    pages: int
    white: float  # if the file declares one
    dropped_bits: int  # of each value, before the core got it
    content: bytes  # a hash of the file, and empty for decoded pixels
    head: bytes
    warning: str  # the first damage that the decoder tolerated
    loses_transparency: bool
    loaded: Shape
    totals: list[tuple[float, float, float]]  # each channel's count, sum and sum of squares
