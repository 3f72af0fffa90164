"""Makes the manual's pictures from drawn images: python docs/pictures.py"""

from pathlib import Path

import numpy as np

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes
from fastload.cli.sheet import contact_sheet

IMAGES = Path(__file__).parent / "images"


def pairs() -> None:
    photos, masks = zip(
        *(shapes.scene(shape, (320, 240), 1) for shape in ("square", "triangle")), strict=True
    )
    source = fl.Files(photos * 3, masks=masks * 3, remap={255: 1}, mask_fill=2)
    warp = T.RandomAffine(30, (0.1, 0.1), (0.7, 1.2), interpolation="bilinear")
    transform = T.Compose([T.Resize((120, 140)), warp, T.ColorJitter(0.4, 0.4, 0.4, 0.2)])
    ((images, labels),) = fl.Loader(source, 6, transform=transform, seed=0, output="numpy")
    colours = np.array([(40, 50, 90), (250, 200, 60), (190, 190, 190)], np.uint8)
    contact_sheet([*images, *colours[labels].transpose(0, 3, 1, 2)], 6).save(
        IMAGES / "pairs.jpg", quality=85
    )


if __name__ == "__main__":
    pairs()
