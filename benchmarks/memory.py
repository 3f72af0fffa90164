"""Memory: over 50 epochs, for 1.3 million paths, and for a million annotations."""

import argparse
import json
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from harness import DATA, pipeline, run_again

import fastload as fl
from fastload.sources.listing import all_images

CLASSES, FILES_A_CLASS = 1000, 1300
PHOTOS, ANNOTATIONS = 137_000, 1_000_000  # as many objects a photo as COCO has
TRAIN = pipeline(fl.transforms)


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def over_epochs(folder: str) -> str:
    """Beyond imports."""
    before = megabytes()
    loader = fl.Loader(fl.Files(all_images(folder)), 64, True, transform=TRAIN)
    peaks = [max(megabytes() for _ in loader) - before for _ in range(50)]
    buffers = (loader.prefetch_factor + 2) * 64 * 3 * 224 * 224 * 4 / 1e6
    return (
        f"at most {max(peaks[:10]):.0f} MB in epochs 1 to 10 and {max(peaks[10:]):.0f} MB in 11 to "
        f"50, where batches may take {buffers:.0f} MB"
    )


def first_batch(kind: str, tree: str) -> str:
    """The memory includes the paths themselves, and leaves out imports and the batches."""
    before = megabytes()
    paths = paths_in(tree) if kind == "Files" else []
    start = time.perf_counter()
    source = fl.Files(paths, range(len(paths))) if paths else fl.ImageFolder(tree)
    batches = iter(fl.Loader(source, 4, True, transform=TRAIN))
    next(batches)
    seconds = time.perf_counter() - start
    return f"{len(source)} paths, first batch after {seconds:.2f} s, {megabytes() - before:.0f} MB"


def paths_in(tree: str) -> list[str]:
    return [
        f"{tree}/n{c:08}/n{c:08}_{i:05}.JPEG" for c in range(CLASSES) for i in range(FILES_A_CLASS)
    ]


def plant(tree: str, photo: str) -> None:
    """Hard links, so that the files take no room."""
    for number, path in enumerate(paths_in(tree)):
        if number % FILES_A_CLASS == 0:
            Path(path).parent.mkdir()
            original = shutil.copyfile(photo, path)
        else:
            os.link(original, path)


def write_coco(path: str) -> None:
    """Like COCO's own: polygons of 28 points on average, to two decimals, in no order."""
    rng = np.random.default_rng(0)
    images = [
        {"id": id, "file_name": f"{id:012}.jpg", "width": 640, "height": 480}
        for id in range(PHOTOS)
    ]
    categories = [{"id": id, "name": f"class {id}"} for id in range(1, 81)]
    with open(path, "w") as file:
        file.write(json.dumps({"images": images, "categories": categories})[:-1])
        for id in range(ANNOTATIONS):
            angles = np.linspace(0, 2 * np.pi, rng.integers(6, 51), endpoint=False)
            centre, radii = rng.uniform(100, 380, 2), rng.uniform(5, 100, 2)
            polygon = centre + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
            record = {
                "segmentation": [polygon.round(2).ravel().tolist()],
                "area": np.pi * radii.prod(),
                "iscrowd": 0,
                "image_id": int(rng.integers(PHOTOS)),
                "bbox": np.append(centre - radii, 2 * radii).round(2).tolist(),
                "category_id": int(rng.integers(1, 81)),
                "id": id,
            }
            file.write((", " if id else ', "annotations": [') + json.dumps(record))
        file.write("]}")


def load_coco(path: str, masks: bool) -> str:
    """The peak is the whole process's, imports too."""
    before, start = megabytes(), time.perf_counter()
    source = fl.Coco(os.path.dirname(path), path, masks=masks)
    seconds, held = time.perf_counter() - start, megabytes() - before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    count, start = 1000 if masks else 20_000, time.perf_counter()
    for index in range(count):
        source[index]
    each = (time.perf_counter() - start) / count
    return (
        f"{os.path.getsize(path) / 1e6:.0f} MB of JSON in {seconds:.1f} s, {peak / 1e6:.0f} MB at "
        f"the peak, {held:.0f} MB held, {each * 1e6:.0f} µs a sample"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=str(DATA / "photos"))
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--coco", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.coco:
        print(json.dumps(load_coco(options.coco[0], options.coco[1] == "True")))
    elif options.one:
        print(json.dumps(first_batch(*options.one)))
    else:
        with tempfile.NamedTemporaryFile() as annotations:  # first: a child inherits our peak
            write_coco(annotations.name)
            for masks in ("False", "True"):
                print(f"Coco, masks={masks}:", run_again("--coco", annotations.name, masks))
        print("Epochs:", over_epochs(options.folder))
        with tempfile.TemporaryDirectory() as planted:
            plant(planted, all_images(options.folder)[0])
            for name in ("Files", "ImageFolder"):
                print(f"{name}:", run_again("--one", name, planted))
