"""Changes of colour."""

from __future__ import annotations

from dataclasses import dataclass

from fastload.op import Op
from fastload.transforms.transform import Transform


@dataclass(frozen=True)
class Grayscale(Transform):
    """Keeps the brightness alone, in one channel or in three equal ones."""

    num_output_channels: int = 1

    def _describe(self) -> Op:
        if self.num_output_channels not in (1, 3):
            raise ValueError(
                f"num_output_channels must be 1 or 3, not {self.num_output_channels!r}"
            )
        return Op("grey", (self.num_output_channels,))
