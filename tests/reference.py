"""Hashes of the draws and pixels of a range of pipelines, which no release may change.

They cover fastload's own transforms under exact decoding. `PYTHONPATH=tests/fuzz python
tests/reference.py` adds the hashes of new cases to the stored file, and never replaces one.
"""

import hashlib
import json
import random
from pathlib import Path

import numpy as np
from chains import random_chain

import fastload as fl
from fastload import transforms as T

STORED = Path(__file__).with_name("stored")
HASHES = STORED / "hashes.json"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CROP = T.RandomResizedCrop(24)


def pixels(height, width, channels=3):
    """From arithmetic alone, so that no library's version matters."""
    y, x, c = np.indices((height, width, channels))
    return ((x * x * (c + 1) + 7 * x * y + 3 * y * y) // 5 % 251).astype(np.uint8)


def photos():
    images = [STORED / "photo.jpg", pixels(50, 70), pixels(61, 43)] * 4
    return fl.Files(images, range(12))


def pairs():
    images = [pixels(40 + at, 60 - at) for at in range(6)]
    return fl.Files(images, masks=[one[..., 0] % 5 for one in images], mask_fill=255)


def objects():
    boxes = np.array([[3, 4, 30, 22], [25, 10, 58, 39.5]])
    sample = {
        "image": fl.Image(pixels(40, 60)),
        "boxes": fl.Boxes(boxes, "xyxy", [1, 2]),
        "points": fl.Keypoints(boxes.reshape(2, 2, 2), [(0, 1)]),
        "masks": fl.Mask(pixels(40, 60, 2).transpose(2, 0, 1) % 2),
        "depth": fl.Map(pixels(40, 60, 1).astype(np.float32)),
    }
    return [sample] * 9


def bands():
    return fl.Files([pixels(40, 50, 13).astype(np.uint16) * 200] * 6)


SINGLES = [
    *(T.RandomResizedCrop(20, interpolation=one) for one in ("nearest", "bilinear", "bicubic")),
    T.Resize((90, 20), "lanczos"),
    T.RandomResize(20, 60),
    T.RandomShortestSize([20, 30], 40),
    T.ScaleJitter((30, 30)),
    T.RandomCrop(45, 5, padding_mode="reflect"),
    T.PadIfSmaller(64),
    T.RandomRotate90(),
    T.RandomRotation(50, "bilinear", expand=True),
    T.RandomAffine(30, (0.1, 0.2), (0.7, 1.4), 10, "bicubic"),
    T.RandomPerspective(),
    T.ElasticTransform(),
    T.RandomZoomOut(),
    T.ColorJitter(0.5, 0.5, 0.5, 0.2),
    T.RandomPhotometricDistort(),
    T.RandomGrayscale(0.5),
    T.RandomGamma(),
    T.RandomAutocontrast(),
    T.RandomEqualize(),
    T.RandomPosterize(3),
    T.RandomSolarize(100),
    T.RandomInvert(),
    T.GaussianBlur(5),
    T.GaussianNoise(),
    T.RandomAdjustSharpness(2),
    T.RandomErasing(value="random"),
    T.RandAugment(),
    T.TrivialAugmentWide(),
    T.AutoAugment(),
    T.RandomOrder([T.RandomVerticalFlip(), T.RandomCrop(30), T.ColorJitter(0.4)]),
    T.RandomChoice([T.CenterCrop(30), T.Grayscale(3), T.Identity()]),
]
SSD = [T.RandomZoomOut(), T.RandomIoUCrop(), T.RandomHorizontalFlip(), T.SanitizeBoundingBoxes()]
MIX = T.RandomChoice([T.MixUp(1.0, 12), T.CutMix(1.0, 12)])
CASES = {
    **{f"{at} {type(one).__name__}": (pairs, [one], {}) for at, one in enumerate(SINGLES)},
    **{f"chain {at}": (pairs, [random_chain(random.Random(at))], {}) for at in range(25)},
    "train": (photos, [CROP, T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)], {}),
    "eval": (photos, [T.Resize(32), T.CenterCrop(28), T.ToDtype("float16", True)], {}),
    "views": (photos, [T.RandomCrop(40), T.Views([CROP, T.RandAugment()]), T.GaussianBlur(3)], {}),
    "mix": (photos, [CROP, T.ToTensor()], {"batch_transform": MIX}),
    "sharded": (photos, [CROP], {"shard": (1, 3)}),
    "lambda": (photos, [CROP, T.Lambda(lambda one: one // fl.rng().integers(1, 9)), CROP], {}),
    "ssd": (objects, SSD, {}),
    "turned objects": (objects, [T.RandomRotation(40, "bilinear"), T.RandomResize(30, 50)], {}),
    "bands": (bands, [CROP, T.RandomVerticalFlip(), T.Normalize(0.5, 0.5)], {}),
}


def arrays_in(value):
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [array for part in value for array in arrays_in(part)]
    return [np.asarray(value)]


def hash_of(name):
    make, steps, options = CASES[name]
    options = {"seed": 3, "exact_decode": True, "output": "numpy", "ragged": "list", **options}
    loader, digest = (
        fl.Loader(make(), 3, True, transform=T.Compose(steps), **options),
        hashlib.sha256(),
    )
    try:
        for array in arrays_in([list(loader), list(loader)]):
            digest.update(f"{array.shape} {array.dtype}".encode() + array.tobytes())
    except ValueError:  # a random chain may not fit its images
        return "refused"
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    stored = json.loads(HASHES.read_text()) if HASHES.exists() else {}
    hashes = {name: stored.get(name) or hash_of(name) for name in CASES}
    HASHES.write_text(json.dumps(hashes, indent=0) + "\n")
