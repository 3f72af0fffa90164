"""Contact sheets."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

_GAP, _LARGEST, _WIDTH = 4, 320, 1400
_COLOURS = np.array([colorsys.hsv_to_rgb(i * 0.618 % 1, 0.9, 255) for i in range(256)])


def tile(pixels: NDArray[Any] | None, overlays: Sequence[tuple[str, Any]] = ()) -> Image.Image:
    """8-bit RGB as (channels, height, width), under "labels", "boxes" and "points".

    Label 0 is left clear, and -1 is hatched.
    """
    masks = [values for kind, values in overlays if kind == "labels"]
    if pixels is None and not masks:
        raise ValueError("a preview needs an Image or a Mask in each sample")
    rgb = np.zeros((*masks[0].shape, 3)) if pixels is None else pixels.transpose(1, 2, 0)
    for labels in masks:
        stripes = np.indices(labels.shape).sum(0) // 4 % 2 * 255
        colours = np.where(labels[..., None] < 0, stripes[..., None], _COLOURS[labels % 256])
        rgb = np.where(labels[..., None] != 0, 0.55 * rgb + 0.45 * colours, rgb)
    image = Image.fromarray(rgb.astype(np.uint8))
    image.thumbnail((_LARGEST, _LARGEST))
    draw, scale = ImageDraw.Draw(image), image.width / rgb.shape[1]
    for kind, values in overlays:
        for number, mark in enumerate(values * scale if kind != "labels" else ()):
            if kind == "boxes":
                colour = tuple(_COLOURS[(number + 1) % 256].astype(int))
                draw.rectangle(mark.tolist(), outline=colour, width=2)
            else:
                draw.ellipse([*(mark - 2.5), *(mark + 2.5)], "yellow", "black")
    return image


def contact_sheet(tiles: Sequence[Image.Image], columns: int | None = None) -> Image.Image:
    width, height = (max(one.size[axis] for one in tiles) + _GAP for axis in (0, 1))
    columns = min(columns or (8 if 8 * width <= _WIDTH else 4), len(tiles))
    rows = -(-len(tiles) // columns)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    for number, one in enumerate(tiles):
        row, column = divmod(number, columns)
        sheet.paste(one, (column * width + _GAP, row * height + _GAP))
    return sheet
