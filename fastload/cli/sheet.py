"""Contact sheets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from PIL import Image

_GAP = 4


def contact_sheet(images: Sequence[NDArray[Any]], columns: int = 8) -> Image.Image:
    """A grid of 8-bit RGB images, each (channels, height, width)."""
    height, width = (max(image.shape[axis] for image in images) + _GAP for axis in (1, 2))
    columns = min(columns, len(images))
    rows = -(-len(images) // columns)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    for number, image in enumerate(images):
        row, column = divmod(number, columns)
        corner = column * width + _GAP, row * height + _GAP
        sheet.paste(Image.fromarray(image.transpose(1, 2, 0)), corner)
    return sheet
