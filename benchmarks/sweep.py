"""Corners far from the tuned workload, each beside the best of DataLoader with and without workers.

python benchmarks/sweep.py [CASE ...]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from harness import DATA, MEAN, STD, pipeline, repeated
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T
from fastload.host import default_threads
from fastload.sources.listing import all_images

PHOTOS = all_images(str(DATA / "photos"))
FOLDER = tempfile.TemporaryDirectory()
Pair = tuple[float, float]  # our seconds, and the alternative's


def seconds(run: Callable[[], Any], rounds: int = 2) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def drain(loader: Any) -> None:
    for _ in loader:
        pass


class Pillow:
    def __init__(self, sources: list[Any], transform: Any, masks: Any = None) -> None:
        self.sources, self.transform, self.masks = sources, transform, masks

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: int) -> Any:
        source = self.sources[index]
        image = Image.open(source) if isinstance(source, str) else Image.fromarray(source)
        if self.masks is None:
            return self.transform(image.convert("RGB")), 0
        return self.transform(image.convert("RGB"), tv_tensors.Mask(Image.open(self.masks[index])))


class Typed(Pillow):
    def __getitem__(self, index: int) -> Any:
        return fl.Image(self.sources[index]), 0


def saved(count: int, size: Any, suffix: str, **options: Any) -> list[str]:
    folder = Path(tempfile.mkdtemp(dir=FOLDER.name), "class")
    folder.mkdir()
    for number, path in enumerate(PHOTOS[:count]):
        image = Image.open(path).convert("RGB")
        image.resize(size or image.size).save(folder / f"{number}.{suffix}", **options)
    return all_images(str(folder))


def steps(module: Any, *first: Any, dtype: Any = torch.float32) -> Any:
    last = [module.ToDtype(dtype, scale=True), module.Normalize(MEAN, STD)]
    return module.Compose([*first, module.ToImage(), *last * (dtype != torch.uint8)])


def tiny(module: Any) -> Any:
    return steps(module, module.RandomCrop(32, 4), module.RandomHorizontalFlip())


def cropped(module: Any, size: int = 224, **options: Any) -> Any:
    return steps(module, module.RandomResizedCrop(size), module.RandomHorizontalFlip(), **options)


def best_dataloader(dataset: Any, size: int) -> float:
    loaders = [DataLoader(dataset, size, num_workers=count) for count in (0, default_threads())]
    return min(seconds(partial(drain, loader), 1) for loader in loaders)


def ours(dataset: Any, size: int, transform: Any) -> float:
    """Always a first epoch."""
    return seconds(lambda: drain(fl.Loader(dataset, size, transform=transform, index=False)))


def loading(sources: Any, count: int, size: int, chain: Any = cropped, masks: Any = None) -> Pair:
    sources, masks = repeated(sources, count), masks and repeated(masks, count)
    source = fl.Files(sources, None if masks else [0] * count, masks)
    return ours(source, size, chain(T)), best_dataloader(Pillow(sources, chain(v2), masks), size)


def tiny_arrays() -> list[Any]:
    return [np.asarray(Image.open(path)) for path in saved(64, (32, 32), "png")]


def python_dataset() -> Pair:
    arrays = repeated(tiny_arrays(), 8192)
    return ours(Typed(arrays, None), 1024, tiny(T)), best_dataloader(Pillow(arrays, tiny(v2)), 1024)


def own_python() -> Pair:
    dataset = Pillow(repeated(PHOTOS, 512), cropped(v2))
    return ours(dataset, 64, None), best_dataloader(dataset, 64)


def translated() -> Pair:
    folder = torchvision.datasets.ImageFolder(DATA / "photos", pipeline(v2))
    dataset = torch.utils.data.Subset(folder, repeated(range(len(folder)), 512))
    return ours(dataset, 64, None), best_dataloader(dataset, 64)


def png_pairs() -> Pair:
    photos = saved(4, (2048, 1024), "png", compress_level=3)
    for path in photos:
        Image.open(path).resize((64, 32)).quantize(20).resize((2048, 1024)).save(
            path + ".mask", "PNG"
        )
    return loading(photos, 32, 4, partial(cropped, size=768), [path + ".mask" for path in photos])


def direct() -> Pair:
    mine, theirs = pipeline(T, "eval"), Pillow(PHOTOS[:200], pipeline(v2, "eval"))
    return seconds(lambda: drain(map(mine, theirs.sources))), seconds(lambda: drain(theirs))


def checking() -> Pair:
    """Beside this loader's own decoding of whole images."""
    source = fl.Files(repeated(PHOTOS, 2048))
    whole = fl.Loader(source, 16, ragged="list", index=False, output="numpy")
    return seconds(partial(fl.check, source, progress=False)), seconds(partial(drain, whole))


def first_batch() -> Pair:
    paths = repeated(PHOTOS, 512)
    theirs = DataLoader(Pillow(paths, cropped(v2)), 64, num_workers=default_threads())
    start = time.perf_counter()
    next(batches := iter(theirs))
    waited = time.perf_counter() - start
    del batches
    return seconds(lambda: next(iter(fl.Loader(fl.Files(paths), 64, transform=cropped(T))))), waited


def importing() -> Pair:
    def run(modules: str) -> float:
        return seconds(lambda: subprocess.check_call([sys.executable, "-c", f"import {modules}"]))

    return run("torch, fastload"), run("torch, torchvision.transforms.v2")


def million_files() -> Pair:
    with tempfile.TemporaryDirectory() as root:
        for folder in range(1000):
            Path(root, str(folder)).mkdir()
            Path(root, f"{folder}/0.jpg").touch()
            for number in range(1, 1000):
                Path(root, f"{folder}/{number}.jpg").hardlink_to(f"{root}/{folder}/0.jpg")
        folders = fl.ImageFolder, torchvision.datasets.ImageFolder
        return seconds(partial(folders[0], root), 1), seconds(partial(folders[1], root), 1)


def growth() -> None:
    def cost(paths: list[str], count: int) -> float:
        return ours(fl.Files(repeated(paths, count)), 16, cropped(T))

    small, large = (saved(8, size, "jpg", quality=90) for size in ((632, 474), (2000, 1500)))
    print(f"10x the samples: {cost(small, 5120) / cost(small, 512):.1f}x the time (at most 11)")
    print(f"10x the pixels: {cost(large, 256) / cost(small, 256):.1f}x the time (at most 11)")


CASES: dict[str, Callable[[], Pair]] = {
    "tiny_png": lambda: loading(saved(64, (32, 32), "png"), 8192, 1024, tiny),
    "tiny_arrays": lambda: loading(tiny_arrays(), 8192, 1024, tiny),
    "tiny_python_dataset": python_dataset,
    "batches_of_1": lambda: loading(PHOTOS, 512, 1),
    "tiny_batches_of_1": lambda: loading(tiny_arrays(), 2048, 1, tiny),
    "24_megapixels": lambda: loading(saved(3, (6000, 4000), "jpg", quality=92), 16, 4),
    "png_pairs": png_pairs,
    "progressive": lambda: loading(saved(64, None, "jpg", progressive=True, quality=90), 512, 64),
    "webp": lambda: loading(saved(48, None, "webp", method=0), 384, 32),
    "uint8": lambda: loading(PHOTOS, 512, 64, partial(cropped, dtype=torch.uint8)),
    "float16": lambda: loading(PHOTOS, 512, 64, partial(cropped, dtype=torch.float16)),
    "translated": translated,
    "own_python": own_python,
    "direct": direct,
    "check": checking,
    "first_batch": first_batch,
    "import": importing,
    "million_files": million_files,
}


def main() -> None:
    torch.set_num_threads(1)  # as in a worker; more slows DataLoader's small tensors down
    for name in sys.argv[1:] or [*CASES, "growth"]:
        if name == "growth":
            growth()
            continue
        mine, theirs = CASES[name]()
        print(f"{name:20} {mine:7.3f} s {theirs:7.3f} s {theirs / mine:6.2f}x", flush=True)


if __name__ == "__main__":
    main()
