"""Makes the manual's pictures from drawn images: python docs/pictures.py"""

import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes
from fastload.loader.sheet import contact_sheet, tile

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
    contact_sheet(list(map(tile, [*images, *colours[labels].transpose(0, 3, 1, 2)])), 6).save(
        IMAGES / "pairs.jpg", quality=85
    )


ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "CenterCrop": (60,),
    "ColorJitter": (0.5, 0.5, 0.5, 0.3),
    "ElasticTransform": (120,),
    "GaussianBlur": (15, 3),
    "Pad": (10,),
    "PadIfSmaller": (110,),
    "RandomAdjustSharpness": (6,),
    "RandomAffine": (30, (0.1, 0.1), (0.6, 0.8), 20),
    "RandomCrop": (60,),
    "RandomGamma": ((40, 50),),
    "RandomPosterize": (2,),
    "RandomResize": (40, 70),
    "RandomResizedCrop": (90,),
    "RandomRotation": ((20, 40),),
    "RandomShortestSize": ([50, 60],),
    "RandomSolarize": (100,),
    "Resize": ((50, 110),),
    "ScaleJitter": ((110, 110), (0.4, 0.8)),
    "RandAugment": (2, 20),
}
# These hold other transforms, or change nothing that a picture shows.
UNSEEN = """
    Albumentations AutoAugmentPolicy ClampBoundingBoxes Compose ConvertBoundingBoxFormat
    InterpolationMode Lambda Normalize RandomApply RandomChoice RandomOrder SanitizeBoundingBoxes
    ToDtype ToImage ToTensor Transform Views
""".split()


def shown(name: str) -> Image.Image:
    """The draw, of a few, that changes the image most."""
    photo, other = (
        shapes.scene(shape, (120, 90), seed)[0] for seed, shape in [(1, "triangle"), (5, "disc")]
    )
    sample = [(fl.Image(image), 0) for image in (photo, other)]
    if name in ("MixUp", "CutMix"):
        options = {"batch_transform": getattr(T, name)(8, 1)}
    else:
        options = {"transform": getattr(T, name)(*ARGUMENTS.get(name, ()))}
        sample = [(fl.Image(photo), fl.Boxes([30, 20, 90, 70], "xyxy"))]
    loader = fl.Loader(sample, len(sample), seed=1, output="numpy", **options)
    draws = [
        Image.fromarray(images[0].transpose(1, 2, 0).squeeze()).convert("RGB")
        for images, _ in islice(loader.forever(), 12)
    ]
    return max(
        draws, key=lambda draw: np.abs(np.asarray(draw.resize(photo.size), int) - photo).mean()
    )


def gallery() -> None:
    tiles = []
    for name in sorted(set(T.__all__) - set(UNSEEN), key=lambda name: (name != "Identity", name)):
        card, picture = Image.new("RGB", (140, 128), "white"), shown(name)
        picture.thumbnail((140, 112))
        card.paste(picture, ((140 - picture.width) // 2, (112 - picture.height) // 2))
        ImageDraw.Draw(card).text((70, 114), name, "black", anchor="mt")
        tiles.append(card)
    contact_sheet(tiles, 7).save(IMAGES / "gallery.jpg", quality=85)


def speed() -> None:
    """The first table of performance.md, as bars."""
    page = (IMAGES.parent / "performance.md").read_text()
    rows = re.findall(r"^\| (.+?) \| (\d+) \| (\d+) \| (\d+) \| (\d+) \|", page, re.M)
    scale = 330 / max(int(row[3]) for row in rows)
    parts = [f'<rect width="720" height="{66 * len(rows) + 36}" fill="white"/>']
    parts.append('<text x="10" y="20" font-weight="bold">Samples a second on 2 cores</text>')
    for number, (name, first, peer_first, later, peer_later) in enumerate(rows):
        top = 34 + 66 * number
        parts.append(f'<text x="10" y="{top + 30}">{name}</text>')
        bars = [
            (int(later), "later epochs", "#14609e"),
            (int(first), "first epoch", "#6fb1e4"),
            (max(int(peer_first), int(peer_later)), "best peer", "#aaa"),
        ]
        for at, (rate, label, colour) in enumerate(bars):
            y, width = top + 18 * at, round(rate * scale)
            parts.append(f'<rect x="240" y="{y}" width="{width}" height="16" fill="{colour}"/>')
            parts.append(f'<text x="{246 + width}" y="{y + 13}">{rate:,} {label}</text>')
    (IMAGES / "speed.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{66 * len(rows) + 36}" '
        f'font-family="sans-serif" font-size="13">{"".join(parts)}</svg>\n'
    )


if __name__ == "__main__":
    speed()
    pairs()
    gallery()
