"""Generated images, and the comparisons that the tests share."""

import io
import json
import os
import signal
import struct
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps, features
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

ROOT = Path(__file__).parent.parent
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# pillow-simd rounds its resizes and its greys differently from Pillow, by up to a level.
SIMD_LEVEL = int(".post" in Image.__version__)
# fastload's pixels are Pillow 13.1's. An older one truncates blends and autocontrast, by up to a
# level, and may take a resize's two passes in the other order.
OLD_PILLOW_LEVEL = int(tuple(map(int, Image.__version__.split(".")[:2])) < (13, 1))
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Made:
    def __init__(self, make, count=12):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def noise(width, height, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), dtype=np.uint8)


def photo(width, height, seed=0):
    """Smooth colours with some grain and a hard edge, as a photo has."""
    smooth = Image.fromarray(noise(7, 6, seed=seed)).resize((width, height), Image.BICUBIC)
    pixels = np.asarray(smooth) * 0.9 + noise(width, height, seed=seed) * 0.1
    pixels[height // 3 : height // 2, width // 4 : width // 2] *= 0.3
    return Image.fromarray(pixels.astype(np.uint8))


def encode(image, format="JPEG", **options):
    if format == "WEBP" and not features.check("webp"):
        pytest.skip("this Pillow was built without WebP")
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def tiff(array, **options):
    tifffile.imwrite(buffer := io.BytesIO(), array, **options)
    return buffer.getvalue()


def png(values, colour_type, depth, interlaced=False, before=b"", after=b""):
    """Pillow cannot write most of the colour types and depths."""
    passes = [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
    rows = [
        row
        for x, y, across, down in (passes if interlaced else [(0, 0, 1, 1)])
        for row in values[y::down, x::across]
    ]
    bits = [row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1 for row in rows]
    pixels = b"".join(b"\0" + np.packbits(row).tobytes() for row in bits)
    header = struct.pack(">IIBBBBB", *values.shape[1::-1], depth, colour_type, 0, 0, interlaced)
    chunks = [chunk(b"IHDR", header), before, chunk(b"IDAT", zlib.compress(pixels)), after]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + chunk(b"IEND", b"")


def png_that_claims(width, height):
    small = encode(Image.new("RGB", (2, 2)), "PNG")
    return small[:8] + chunk(b"IHDR", struct.pack(">II", width, height) + small[24:29]) + small[33:]


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def pillow(source):
    """The upright RGB image that Pillow makes of a path or of bytes."""
    with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def planes(image):
    """Channels first, from a tensor or a PIL image."""
    if isinstance(image, torch.Tensor):
        return image.numpy()
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def difference(ours, theirs):
    ours, theirs = planes(ours), planes(theirs)
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(float) - theirs)


def same(ours, theirs):
    return difference(ours, theirs).max() == 0


def psnr(ours, theirs):
    return 10 * np.log10(255**2 / max(np.mean(difference(ours, theirs) ** 2), 1e-9))


def first(dataset, size=1, **options):
    return next(iter(fl.Loader(dataset, size, **options)))


def loaded(field, transform=None):
    return T.Compose([transform] if transform else [])(field, output="numpy")


def as_bytes(loader):
    """One pass, as something that can be compared."""
    return [[np.asarray(part).tobytes() for part in batch] for batch in loader]


def python_command(script, *arguments):
    prelude = "import os, sys\nimport fastload as fl\nfrom fastload import transforms as T\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(script), *map(str, arguments)]


def run_python(script, *arguments, **environment):
    """Runs a script in a new process, which must end cleanly, and returns what it printed."""
    done = subprocess.run(
        python_command(script, *arguments),
        capture_output=True,
        text=True,
        timeout=200,
        env={**os.environ, **environment},
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def assert_ctrl_c_ends(script, *arguments):
    """The script prints "stuck" when it is ready for the signal."""
    handler = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = python_command(handler + textwrap.dedent(script), *arguments)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "stuck\n"
        child.send_signal(signal.SIGINT)
        _, errors = child.communicate(timeout=60)
    assert errors.count("Traceback") == 1
    assert errors.endswith("KeyboardInterrupt\n")


def same_distribution(ours, theirs):
    """A two-sample Kolmogorov-Smirnov test on each column, at about one false alarm in 10,000."""
    ours, theirs = (np.array(draws, float).reshape(len(draws), -1) for draws in (ours, theirs))
    bound = 2.2 * np.sqrt(1 / len(ours) + 1 / len(theirs))
    for a, b in zip(np.sort(ours.T), np.sort(theirs.T), strict=True):
        points = np.concatenate([a, b])
        shares = [np.searchsorted(side, points, "right") / len(side) for side in (a, b)]
        if np.abs(shares[0] - shares[1]).max() > bound:
            return False
    return True


def coordinates(width, height):
    """An image whose first two channels say where each pixel came from, counting from 1."""
    y, x = np.indices((height, width)) + 1
    return np.dstack([x, y, x]).astype(np.uint8)


def reference(name, *args, **options):
    """torchvision's transform. Only its latest releases take a filter by name."""

    def spelt(value):
        is_filter = isinstance(value, str) and value in (
            "nearest",
            "bilinear",
            "bicubic",
            "lanczos",
        )
        return v2.InterpolationMode(value) if is_filter else value

    return getattr(v2, name)(*map(spelt, args), **{key: spelt(options[key]) for key in options})


def both(name, pixels, *args, **options):
    """The results of our transform and of torchvision's on Pillow."""
    theirs = reference(name, *args, **options)(Image.fromarray(pixels))
    return getattr(T, name)(*args, **options)(pixels), theirs


def many_draws(name, pixels, count=1500, **options):
    """The same, as two arrays of many results."""
    torch.manual_seed(0)
    ((ours,),) = fl.Loader(fl.Files([pixels] * count), count, transform=getattr(T, name)(**options))
    theirs, image = reference(name, **options), Image.fromarray(pixels)
    return ours.numpy().astype(int), np.array([planes(theirs(image)) for _ in range(count)], int)


def crop_to(size, left, top, right, bottom):
    return T.Pad((-left, -top, right - size[0], bottom - size[1]))


def write_coco(folder):
    """`coco/` and `coco.json`: white rectangles on black, the last photo with none."""
    (folder / "coco").mkdir()
    images, annotations = [], []
    for number, boxes in enumerate([[(10, 20, 30, 20), (60, 5, 25, 50)], [(0, 0, 40, 40)], []]):
        pixels = np.zeros((70, 100 + 10 * number), np.uint8)
        for at, (x, y, w, h) in enumerate(boxes):
            pixels[y : y + h, x : x + w] = 255
            shape = [[x, y, x + w, y, x + w, y + h, x, y + h]]
            points = [x + 1, y + 1, 2, x + w - 1, y + 1, 1, 0, 0, 0]
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": number,
                    "category_id": 3 + at,
                    "bbox": [x, y, w, h],
                    "segmentation": shape,
                    "keypoints": points,
                }
            )
        Image.fromarray(pixels).save(folder / "coco" / f"{number}.png")
        images.append(
            {"id": number, "file_name": f"{number}.png", "height": 70, "width": pixels.shape[1]}
        )
    line = {"bbox": [5, 5, 0, 9], "segmentation": []}
    annotations += [{**annotations[0], "iscrowd": 1}, annotations[0] | line]
    categories = [
        {"id": 3, "name": "a", "keypoints": ["left_top", "right_top", "middle"]},
        {"id": 4, "name": "b"},
    ]
    (folder / "coco.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / "coco", folder / "coco.json"
