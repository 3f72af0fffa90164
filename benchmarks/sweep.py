"""Corners far from the tuned workload, each beside the quickest of several alternatives.

A loader's alternatives are DataLoader, with workers and without, over Pillow, pillow-simd (where
`make pillow-simd` has built it), torchvision's own decoders and Albumentations on OpenCV.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np
import torch
import torchvision
from harness import (
    DATA,
    MEAN,
    PILLOW_SIMD,
    STD,
    Mapped,
    finished,
    open_rgb,
    pipeline,
    repeated,
    run_again,
)
from PIL import Image, features
from torch.utils.data import DataLoader
from torchvision import io, tv_tensors
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T
from fastload.native.host import default_threads
from fastload.sources.listing import all_images

PHOTOS = all_images(str(DATA / "photos"))
SCRATCH = tempfile.TemporaryDirectory()
Run = Callable[[], Any]


class Race(NamedTuple):
    ours: Run
    theirs: dict[str, Run]


class Steps(NamedTuple):
    """A crop of either kind, a flip, and the conversion."""

    side: int = 224
    padding: int | None = None
    dtype: Any = torch.float32

    def of(self, module: Any) -> Any:
        crop = (
            module.RandomCrop(self.side, self.padding)
            if self.padding
            else module.RandomResizedCrop(self.side)
        )
        return finished(module, [crop, module.RandomHorizontalFlip()], self.dtype)

    def on_opencv(self) -> Callable[..., Any]:
        side = self.side
        padded = [A.Pad(self.padding or 0), A.RandomCrop(side, side)]
        steps = [
            *(padded if self.padding else [A.RandomResizedCrop((side, side))]),
            A.HorizontalFlip(),
        ]
        if self.dtype != torch.uint8:
            steps.append(A.Normalize(MEAN, STD))
        chain = A.Compose([*steps, A.ToTensorV2()])

        def run(image: Any, *masks: Any) -> Any:
            done = chain(image=image, **dict(zip(["mask"], masks, strict=False)))
            return done["image"].to(self.dtype), done["mask"].long() if masks else 0

        return run


CROPS, TINY = Steps(), Steps(32, 4)


def drain(loader: Any) -> None:
    for _ in loader:
        pass


def folder_of(paths: list[str], count: int) -> list[str]:
    """Under different names, or the index would make a first epoch a later one."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name), "class")
    folder.mkdir()
    for number, path in enumerate(repeated(paths, count)):
        (folder / f"{number:05}{Path(path).suffix}").symlink_to(os.path.abspath(path))
    return all_images(str(folder))


def saved(count: int, size: Any, suffix: str, **options: Any) -> list[str]:
    folder = tempfile.mkdtemp(dir=SCRATCH.name)
    for number, image in enumerate(map(open_rgb, PHOTOS[:count])):
        image.resize(size or image.size).save(f"{folder}/{number}.{suffix}", **options)
    return all_images(folder)


def tiny_arrays(count: int) -> list[Any]:
    return repeated([np.array(open_rgb(path).resize((32, 32))) for path in PHOTOS[:64]], count)


def samplers(steps: Steps, first: Any) -> dict[str, Callable[[Any], Any]]:
    """Each library's way from (source, mask's path or nothing) to a sample."""
    theirs, on_opencv, is_file = steps.of(v2), steps.on_opencv(), isinstance(first, str)

    def with_torchvision(read: Callable[[Any], Any], row: Any) -> Any:
        return theirs(read(row[0]), *(tv_tensors.Mask(Image.open(mask)) for mask in row[1:]))

    def as_tensor(source: Any) -> Any:
        return (
            io.decode_image(source, "RGB") if is_file else torch.from_numpy(source).permute(2, 0, 1)
        )

    def with_opencv(row: Any) -> Any:
        image = cv2.imread(row[0], cv2.IMREAD_COLOR_RGB) if is_file else row[0]
        return on_opencv(image, *(np.asarray(Image.open(mask)) for mask in row[1:]))

    found = {
        "Pillow": partial(with_torchvision, open_rgb if is_file else Image.fromarray),
        "OpenCV": with_opencv,
    }
    if not is_file or first.lower().endswith(("jpg", "jpeg", "png", "webp")):
        found["tensors"] = partial(with_torchvision, as_tensor)
    return found


def dataloaders(
    rows: list[Any], size: int, steps: Steps, take: Callable[[Any], Any] = drain
) -> dict[str, Run]:
    return {
        f"{name}, {workers} workers": partial(
            take, DataLoader(Mapped(load, rows), size, num_workers=workers)
        )
        for name, load in samplers(steps, rows[0][0]).items()
        for workers in (0, default_threads())
    }


def first_epoch(dataset: Any, size: int, transform: Any, take: Callable[[Any], Any] = drain) -> Run:
    return lambda: take(fl.Loader(dataset, size, transform=transform))


def loading(
    sources: list[Any], size: int, steps: Steps = CROPS, masks: Any = None, **how: Any
) -> Race:
    source = fl.Files(sources, range(len(sources)), masks)
    rows = list(zip(sources, *[masks] * bool(masks), strict=True))
    return Race(
        first_epoch(source, size, steps.of(T), **how), dataloaders(rows, size, steps, **how)
    )


def in_format(suffix: str, **options: Any) -> Race:
    return loading(folder_of(saved(64, None, suffix, **options), 768), 32)


def png_pairs() -> Race:
    photos = saved(4, (2048, 1024), "png", compress_level=3)
    for path in photos:
        Image.open(path).resize((64, 32)).quantize(20).resize((2048, 1024)).save(
            path + ".mask", "PNG"
        )
    return loading(
        repeated(photos, 32), 4, Steps(768), repeated([path + ".mask" for path in photos], 32)
    )


def python_dataset() -> Race:
    arrays = tiny_arrays(8192)
    return loading(arrays, 1024, TINY)._replace(
        ours=first_epoch(Mapped(fl.Image, arrays), 1024, TINY.of(T))
    )


def own_python() -> Race:
    """The same dataset on both sides."""
    transform = pipeline(v2)
    dataset = Mapped(lambda path: transform(open_rgb(path)), repeated(PHOTOS, 512))
    theirs = DataLoader(dataset, 64, num_workers=default_threads())
    return Race(first_epoch(dataset, 64, None), {"the same dataset": partial(drain, theirs)})


def translated() -> Race:
    paths = folder_of(PHOTOS, 768)
    folder = torchvision.datasets.ImageFolder(Path(paths[0]).parents[1], pipeline(v2))
    return loading(paths, 64)._replace(ours=first_epoch(folder, 64, None))


def direct(sources: list[Any], steps: Steps) -> Race:
    rows = [(source,) for source in sources]

    def each(load: Callable[[Any], Any], values: list[Any]) -> Run:
        return lambda: drain(map(load, values))

    return Race(
        each(steps.of(T), sources),
        {name: each(load, rows) for name, load in samplers(steps, sources[0]).items()},
    )


def command(*words: Any) -> Run:
    return partial(subprocess.check_output, [sys.executable, *words], stderr=subprocess.DEVNULL)


def command_line(name: str, script: str, *options: str) -> Race:
    """Beside the least that a user would write in its place, which is given the files' paths."""
    paths = folder_of(PHOTOS, 2048)
    prelude = "import glob, sys\nfrom PIL import Image\npaths = glob.glob(sys.argv[1] + '/*')\n"
    folder = os.path.dirname(paths[0])
    return Race(
        command("-m", "fastload", name, folder, *options),
        {"Pillow script": command("-c", prelude + script, folder)},
    )


CHECK = """
import hashlib, multiprocessing
from PIL import ImageStat
def look(path):
    digest = hashlib.sha1(open(path, "rb").read()).digest()
    return digest, ImageStat.Stat(Image.open(path).convert("RGB")).sum2
multiprocessing.get_context("fork").Pool().map(look, paths)
"""
PREVIEW = """
from torchvision import transforms, utils
crop = transforms.Compose([transforms.RandomResizedCrop(256), transforms.ToTensor()])
crops = [crop(Image.open(path).convert("RGB")) for path in paths[:16]]
utils.save_image(crops, sys.argv[1] + ".png")
"""


def importing(beside: str) -> Race:
    theirs = command("-c", "import torchvision.transforms.v2")
    return Race(command("-c", f"import fastload, {beside}"), {"torchvision": theirs})


def listing(classes: int, files_each: int) -> Race:
    root = tempfile.mkdtemp(dir=SCRATCH.name)
    for folder in range(classes):
        Path(root, str(folder)).mkdir()
        Path(root, f"{folder}/0.jpg").touch()
        for number in range(1, files_each):
            os.link(f"{root}/{folder}/0.jpg", f"{root}/{folder}/{number}.jpg")
    return Race(
        partial(fl.ImageFolder, root),
        {"torchvision": partial(torchvision.datasets.ImageFolder, root)},
    )


CASES: dict[str, Callable[[], Race]] = {
    "tiny_png": lambda: loading(repeated(saved(64, (32, 32), "png"), 8192), 1024, TINY),
    "tiny_jpeg": lambda: loading(repeated(saved(64, (32, 32), "jpg"), 8192), 1024, TINY),
    "tiny_arrays": lambda: loading(tiny_arrays(8192), 1024, TINY),
    "tiny_python_dataset": python_dataset,
    "batches_of_1": lambda: loading(folder_of(PHOTOS, 512), 1),
    "tiny_batches_of_1": lambda: loading(tiny_arrays(2048), 1, TINY),
    "24_megapixels": lambda: loading(folder_of(saved(3, (6000, 4000), "jpg", quality=92), 16), 4),
    "png_pairs": png_pairs,
    "png": partial(in_format, "png", compress_level=3),
    "progressive": partial(in_format, "jpg", progressive=True, quality=90),
    "webp": partial(in_format, "webp", method=0),
    "bmp": partial(in_format, "bmp"),
    "tiff": partial(in_format, "tif", compression="tiff_lzw"),
    "uint8": lambda: loading(folder_of(PHOTOS, 768), 64, Steps(dtype=torch.uint8)),
    "float16": lambda: loading(folder_of(PHOTOS, 768), 64, Steps(dtype=torch.float16)),
    "translated": translated,
    "own_python": own_python,
    "direct_files": lambda: direct(PHOTOS[:200], CROPS),
    "direct_arrays": lambda: direct([np.array(open_rgb(path)) for path in PHOTOS[:200]], CROPS),
    "direct_tiny": lambda: direct(tiny_arrays(2048), TINY),
    "check_command": partial(command_line, "check", CHECK),
    "preview_command": partial(command_line, "preview", PREVIEW, "-o", f"{SCRATCH.name}/sheet.png"),
    "first_batch": lambda: loading(
        folder_of(PHOTOS, 128), 64, take=lambda loader: next(iter(loader))
    ),
    "import_with_torch": partial(importing, "torch"),
    "import_alone": partial(importing, "numpy"),
    "million_files": partial(listing, 1000, 1000),
    "100k_classes_of_1": partial(listing, 100_000, 1),
    "100k_classes_of_5": partial(listing, 100_000, 5),
}


def seconds(runs: dict[str, Run], rounds: int = 3) -> dict[str, float]:
    """The best of each one's turns. One that is far behind the others gets no more."""
    best = dict.fromkeys(runs, float("inf"))
    for turn in range(rounds):
        pace = min([best[name] for name in runs if name != "fastload"], default=float("inf"))
        for name, run in runs.items():
            if not turn or name == "fastload" or best[name] < 1.3 * pace:
                start = time.perf_counter()
                run()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def report(name: str) -> None:
    race = CASES[name]()
    times = seconds({"fastload": race.ours, **race.theirs})
    if (PILLOW_SIMD / "PIL").is_dir() and any("Pillow" in label for label in times):
        times |= run_again("--simd", name, PYTHONPATH=str(PILLOW_SIMD))
    ours, best = times.pop("fastload"), min(times, key=times.__getitem__)
    print(
        f"{name:20} {ours:7.3f} s {times[best]:7.3f} s {times[best] / ours:6.2f}x  {best}",
        flush=True,
    )


def under_pillow_simd(name: str) -> dict[str, float]:
    if not features.check({"webp": "webp", "tiff": "libtiff"}.get(name, "pil")):
        return {}
    runs = CASES[name]().theirs.items()
    return seconds(
        {label.replace("Pillow", "pillow-simd"): run for label, run in runs if "Pillow" in label}
    )


def growth() -> None:
    small, large = (saved(8, size, "jpg", quality=90) for size in ((632, 474), (2000, 1500)))
    for what, less, more in (
        ("samples", (small, 512), (small, 5120)),
        ("pixels", (small, 256), (large, 256)),
    ):
        runs = (first_epoch(fl.Files(folder_of(*files)), 16, CROPS.of(T)) for files in (less, more))
        before, after = (seconds({"fastload": run})["fastload"] for run in runs)
        print(f"10x the {what}: {after / before:.1f}x the time (at most 11)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help=f"of {', '.join(CASES)} and growth; all by default"
    )
    parser.add_argument("--simd", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # As in a worker; more threads slow the alternatives' small arrays down.
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    if options.simd:
        print(json.dumps(under_pillow_simd(options.simd)))
    else:
        for case in options.cases or [*CASES, "growth"]:
            growth() if case == "growth" else report(case)
